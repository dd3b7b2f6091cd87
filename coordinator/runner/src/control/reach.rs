//! Gets a cancel or a new rate to whoever can act on it: the lock's holder, or else this process.

use std::io::ErrorKind;
use std::time::Duration;

use ballast_model::Rate;
use ballast_render::RunSummary;
use ballast_store::{Call, Holder, Reply, Request, Run, Store};

use super::Control;
use crate::state::HAS_BEEN_TOLD;
use crate::{ClusterLink, ClusterState, Error, Fallback, Operator, Result, Runner, Screen};

/// A holder has no socket for an instant as it starts and as it ends. These add up to a few seconds.
const MOST_TRIES: u32 = 10;
const PAUSE: Duration = Duration::from_millis(100);

enum Reached {
    /// It has heard the request.
    Holder(Call),
    /// The lock was free, and is now ours.
    Nobody(Control),
}

impl Runner {
    /// A holder that hangs up without a summary has died or had no run, and leaves the work to this process.
    /// `tell` takes the holder's news.
    pub fn cancel<'a>(&self, operator: impl Fn() -> Result<Operator<'a>>, tell: impl Fn(&str)) -> Result<RunSummary> {
        if let Some(summary) = self.state.cancel_elsewhere(&tell)? {
            return Ok(summary.with_flags(&self.flags));
        }
        if !self.state.may_have_a_run() {
            return Ok(RunSummary::of_no_run());
        }
        reach(&self.state.local, Request::Cancel, |reached| match reached {
            Reached::Nobody(control) => Some(self.back_out(control, &operator)),
            Reached::Holder(call) => follow(call, &tell).map(|summary| Ok(summary.with_flags(&self.flags))),
        })
    }

    /// Returns whether a process guards the run's moves.
    pub fn throttle(&self, rate: Rate, screen: impl Fn() -> Result<Screen>) -> Result<bool> {
        let no_run = || Error::NothingToThrottle(self.state.local.folder().to_owned());
        if self.state.throttle_elsewhere(rate)? {
            return Ok(true);
        }
        if !self.state.may_have_a_run() {
            return Err(no_run());
        }
        let retune = |control: Control| {
            let control = self.state.add_lease(control, false, Fallback::Configured)?;
            let run = control.newest().filter(|run| !run.state.is_finished()).ok_or_else(no_run)?.clone();
            if run.is_from_topic {
                return Err(Error::NobodyToThrottle(run.folder.number()));
            }
            let mut session = self.cluster.session(self.access.or(&run.gathering).settings()?);
            let (control, lease) = control.publishing(&run);
            control.retune(lease, run, rate, &mut *session, screen()?, &self.flags).map(|()| false)
        };
        reach(&self.state.local, Request::Throttle(rate), |reached| match reached {
            Reached::Nobody(control) => Some(retune(control)),
            Reached::Holder(mut call) => match call.next()? {
                Reply::Refused(why) => Some(Err(Error::Refused(why))),
                _ => Some(Ok(true)),
            },
        })
    }
}

impl ClusterState<Store> {
    /// Whoever looks for a run in the wrong place must not be left with a new state dir.
    pub fn may_have_a_run(&self) -> bool {
        !matches!(self.local.folder().try_exists(), Ok(false))
            || self.newest().is_ok_and(|run| run.as_ref().is_some_and(Run::has_work_or_moves_left))
    }
}

fn follow(call: Call, tell: impl Fn(&str)) -> Option<RunSummary> {
    tell(HAS_BEEN_TOLD);
    for reply in call {
        match reply {
            Reply::News(text) | Reply::Refused(text) => tell(&text),
            Reply::Ended(summary) => return serde_json::from_value(summary).ok(),
            Reply::Done => {}
        }
    }
    None
}

pub(super) fn take_or_ask_to_give_way(store: &Store) -> Result<Control, ballast_store::Error> {
    let has_ended = |mut call: Call| call.any(|reply| matches!(reply, Reply::Ended(_)));
    match Control::take(store) {
        Err(ballast_store::Error::Held(_)) if store.call(Request::Release).is_ok_and(has_ended) => {
            let tries = (0..MOST_TRIES).map(|_| std::thread::sleep(PAUSE));
            tries.filter_map(|()| Control::take(store).ok()).next().map_or_else(|| Control::take(store), Ok)
        }
        control => control,
    }
}

/// `act` returns None if the holder hung up without an answer.
fn reach<T>(store: &Store, request: Request, act: impl Fn(Reached) -> Option<Result<T>>) -> Result<T> {
    let mut tries = 0;
    loop {
        tries += 1;
        // The socket comes first, since it needs nothing of the disk.
        let (reached, fault) = match store.call(request) {
            Ok(call) => (Ok(Reached::Holder(call)), None),
            Err(fault) => (Control::take(store).map(Reached::Nobody), Some(fault)),
        };
        let is_silent = fault.as_ref().is_some_and(|fault| fault.kind() == ErrorKind::WouldBlock);
        let holder = match reached.map(&act) {
            Ok(Some(result)) => return result,
            Ok(None) => Holder::default(),
            Err(ballast_store::Error::Held(holder)) => holder,
            Err(error) => return Err(error.into()),
        };
        if is_silent || tries == MOST_TRIES {
            return Err(Error::SilentHolder { holder, cause: fault.filter(|_| !is_silent) });
        }
        std::thread::sleep(PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_without_a_socket_is_named_and_not_waited_for() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(root.path(), Some("c1"));
        let lock = store.lock().unwrap();
        let is_ours = |reached| Some(Ok(matches!(reached, Reached::Nobody(_))));
        let message = reach(&store, Request::Cancel, is_ours).unwrap_err().to_string();
        assert!(message.contains(&format!("process {} does not answer", std::process::id())), "{message}");
        drop(lock);
        assert!(reach(&store, Request::Cancel, is_ours).unwrap());
    }
}
