//! All that runs and passes need from outside. Kafka and the state dir implement it, and so does the simulation.

use std::path::PathBuf;
use std::time::Duration;

use ballast_autopilot::{Memory, Pass};
use ballast_executor::{Command, Job, Key};
use ballast_gather::Settings;
use ballast_model::{BrokerId, Plan, Snapshot};
use ballast_render::{CommandFlags, RunSummary};
use ballast_store::{Holder, LockId, NewRun, Pause, Run};
use jiff::Timestamp;

use crate::{Result, RunLease, Screen, Stop};

pub trait ClusterLink: Sync {
    /// The cluster as one run sees and changes it.
    type Session;

    fn snapshot(&self, settings: &Settings) -> Result<Snapshot>;

    /// Asks for write and read rates. What a broker has not told within `timeout` stays unknown.
    fn add_traffic(&self, snapshot: &mut Snapshot, window: Duration, timeout: Duration);

    fn live_brokers(&self) -> Result<Vec<BrokerId>>;

    /// Asks, without changing anything, whether the cluster would take each kind of call that the job makes.
    fn require_rights(&self, job: &Job) -> Result<()>;

    /// The longest that a live broker keeps a removed replica on its disk. None if no broker tells.
    fn deletion_delay(&self, snapshot: &Snapshot) -> Option<Duration>;

    /// What a topic has for a retention setting if it has no override. None if the brokers know no such setting.
    fn default_retention(&self, key: Key) -> Result<Option<i64>>;

    fn session(&self, settings: Settings) -> Self::Session;
}

/// What outlives a process on one machine: the runs, what passes remember, and who may change the cluster.
pub trait StateStore: Sync {
    /// The right to change the cluster. It ends when it is dropped, or with the process.
    type Control;
    /// The right to make a pass, which keeps no person waiting.
    type PassLock: Sync;
    /// What its runs act on.
    type Session;

    /// By the clock that its records are stamped with.
    fn now(&self) -> Timestamp;

    fn newest(&self) -> Result<Option<Run>>;

    /// Oldest first. One that cannot be read hides no other.
    fn runs_since(&self, time: Timestamp) -> Result<Vec<Result<Run, ballast_store::Error>>>;

    fn holder(&self) -> Option<Holder>;

    fn paused(&self) -> Option<Pause>;

    fn set_pause(&self, pause: Option<&Pause>) -> Result<()>;

    /// What tells the lock behind `Control` from any other, and the same for `PassLock`.
    fn lock_id(&self) -> Option<LockId>;

    fn pass_lock_id(&self) -> Option<LockId>;

    /// With `displaces`, a holder that only guards moves that were left running is asked to give way.
    fn take_control(&self, displaces: bool) -> Result<Self::Control, ballast_store::Error>;

    /// Stores a run as the newest, whole or not at all.
    fn begin(&self, control: &Self::Control, run: NewRun<'_>) -> Result<Run>;

    /// Notes in a run's journal that another process has taken it over.
    fn hand_over(&self, control: &Self::Control, run: &Run);

    /// Runs the executor on the run's journal until it returns, and gives control up.
    fn drive(
        &self,
        control: (Self::Control, RunLease),
        run: Run,
        session: Self::Session,
        operator: Operator<'_>,
        flags: &CommandFlags,
    ) -> RunSummary;

    /// None while another process makes a pass.
    fn lock_passes(&self) -> Result<Option<Self::PassLock>>;

    /// Changes what passes remember, and returns it once that is stored.
    fn remember(&self, lock: &Self::PassLock, change: impl FnOnce(&mut Memory)) -> Result<Memory>;

    /// Adds a pass to the history, or brings its entry up to date. Passes and runs from before `keep_from` go.
    fn record(&self, lock: &Self::PassLock, pass: &Pass, keep_from: Timestamp) -> Result<()>;

    /// Saves a plan that was only reported, for `ballast apply`.
    fn propose(&self, lock: &Self::PassLock, plan: &Plan) -> Result<PathBuf>;

    fn proposed(&self, lock: &Self::PassLock) -> Option<Plan>;

    fn withdraw_proposal(&self, lock: &Self::PassLock);
}

/// The person or the pass that a run answers to.
pub struct Operator<'a> {
    pub screen: Screen,
    pub stop: Stop,
    /// They are obeyed before anything moves.
    pub commands: Vec<Command>,
    /// For a run that only guards moves that were left running.
    pub other_work: Option<OtherWork<'a>>,
}

/// Asked beside the run, since a look may take longer than the guard can wait. Once it finds work, the run ends.
#[derive(Clone, Copy)]
pub struct OtherWork<'a> {
    pub every: Duration,
    pub is_found: &'a (dyn Fn() -> bool + Sync),
}
