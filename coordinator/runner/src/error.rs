//! Why a run or a pass could not be made.

use std::io;
use std::path::PathBuf;

use ballast_executor::RunFailure;
use ballast_store::Holder;

use crate::TopicError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] ballast_store::Error),
    #[error(transparent)]
    Kafka(#[from] ballast_kafka::Error),
    #[error(transparent)]
    Gather(#[from] ballast_gather::Error),
    #[error(transparent)]
    Run(#[from] RunFailure),
    #[error(transparent)]
    NoSocket(std::sync::Arc<ballast_store::Error>),
    #[error("another cluster now answers at that address; if that is meant, start Ballast anew")]
    OtherCluster,
    #[error("the plan cannot be started, since {0}")]
    LacksRights(ballast_kafka::Lacks),
    #[error("the plan cannot be started, since {0}")]
    RightsUnknown(ballast_kafka::Error),
    #[error("the run's {flag} {text:?} is not valid; give {flag} anew")]
    StoredFlag { flag: &'static str, text: String },
    #[error("cannot start a thread: {0}; raise the limit on them")]
    Thread(io::Error),
    #[error("cannot catch signals: {0}; raise the limit on open files")]
    Signals(io::Error),
    #[error("cannot start the network threads: {0}; raise the limits on threads and open files")]
    Runtime(&'static io::Error),
    #[error(
        "{holder} does not answer{}; if it is suspended, wake it with `kill -CONT`, or else end it with `kill -9`, and \
         then run this again",
        cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default()
    )]
    SilentHolder { holder: Holder, cause: Option<io::Error> },
    /// In the words of the process that holds the run.
    #[error("{0}")]
    Refused(String),
    #[error(
        "run {0} on this cluster is unfinished; finish it with `ballast resume`, or back out with `ballast cancel`"
    )]
    Unfinished(u32),
    #[error(
        "run {0} is unfinished or has settings to restore; use `ballast resume` or `ballast cancel`, which put back the old values"
    )]
    HasWorkLeft(u32),
    #[error(
        "no run is under way in the cluster's shared state or in {}, so there is nothing to throttle; give --throttle \
         to `ballast apply`, or name the --state-dir of a run that is not shared",
        .0.display()
    )]
    NothingToThrottle(PathBuf),
    #[error("nothing was started, since {0}")]
    Unshared(TopicError),
    #[error("another process has been at work on this cluster meanwhile, so nothing was started; run this again")]
    RunCameBetween,
    #[error("{holder} holds the run, and may not have heard, since {cause}; try again, or on its machine")]
    OutOfReach { holder: Holder, cause: TopicError },
    #[error("{0} has yet to start its run; try again once it has")]
    NotStarted(Holder),
    #[error("{0} has not taken the new rate; `ballast status` shows whether its run goes on")]
    RateNotTaken(Holder),
    #[error("no process holds run {0}; take it over at the new rate with `ballast resume --throttle RATE`")]
    NobodyToThrottle(u32),
    #[error("the plan breaks a rule: {}; please report this", .0.message)]
    BrokenRule(Box<ballast_check::Finding>),
    #[error("run {0} failed; the next pass takes it up again")]
    RunFailed(u32),
}

impl Error {
    /// Whether it is the operator's doing, and not the cluster's or the machine's.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Kafka(error) => error.is_bad_input(),
            Self::Gather(error) => error.is_bad_input(),
            error => matches!(error, Self::StoredFlag { .. }),
        }
    }
}
