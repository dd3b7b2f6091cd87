//! Waits for a person's answer, and still hears `ballast cancel`.

use std::time::{Duration, Instant};

use ballast_store::{Reply, Request};

use super::Control;
use super::host::Event;
use crate::{ClusterControl, Error, Result, RunLease};

/// Between looks for a cancel from another machine.
const POLL: Duration = Duration::from_millis(200);
/// A question that nobody answers must not keep another machine from guarding or repairing. The lease is claimed anew
/// after the answer.
const LONGEST_HOLD: Duration = Duration::from_secs(10);

impl ClusterControl<Control> {
    /// `ask` runs on another thread, and may block. None if a cancel comes first.
    pub fn await_answer<T: Send + 'static>(&mut self, ask: impl FnOnce() -> T + Send + 'static) -> Result<Option<T>> {
        let (asked_at, Self { local, lease, .. }) = (Instant::now(), &mut *self);
        let mut has_let_go = false;
        let answer = local.await_answer(ask, || {
            if asked_at.elapsed() > LONGEST_HOLD && matches!(lease, RunLease::Held(_)) {
                (*lease, has_let_go) = (RunLease::Unshared, true);
            }
            lease.is_cancelled()
        });
        self.is_pending |= has_let_go;
        answer
    }

    pub fn require_socket(&self) -> Result<()> {
        self.local.require_socket()
    }
}

impl Control {
    fn await_answer<T: Send + 'static>(
        &self,
        ask: impl FnOnce() -> T + Send + 'static,
        mut is_cancelled: impl FnMut() -> bool,
    ) -> Result<Option<T>> {
        let sender = self.sender.clone();
        let asking = std::thread::Builder::new().spawn(move || (ask(), sender.send(Event::Answered)).0);
        let asking = asking.map_err(Error::Thread)?;
        while !is_cancelled() {
            match self.events.recv_timeout(POLL) {
                Ok(Event::Answered) => return Ok(asking.join().ok()),
                Ok(Event::Call(Request::Throttle(_), mut caller)) => {
                    caller.send(&Reply::Refused("the run has yet to start; try again once it has".to_owned()));
                }
                Ok(Event::Call(Request::Cancel, mut caller)) => {
                    caller.send(&Reply::News("the other command had started nothing, and now will not".to_owned()));
                    break;
                }
                Ok(Event::Call(Request::Release, _) | Event::Command(_)) | Err(_) => {}
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use ballast_model::Rate;
    use ballast_store::Store;

    use super::*;

    #[test]
    fn a_cancel_ends_a_prompt_that_nobody_answers_and_a_throttle_does_not() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(root.path(), Some("c1"));
        let control = Control::take(&store).unwrap();
        let calls = [Request::Throttle(Rate(1)), Request::Cancel].map(|request| store.call(request).unwrap());
        let (_keyboard, keys) = mpsc::channel::<()>();
        let answer = control.await_answer(move || keys.recv(), || false);
        assert_eq!(answer.unwrap(), None);
        let [throttle, cancel] = calls.map(Vec::from_iter);
        assert!(matches!((&throttle[..], &cancel[..]), ([Reply::Refused(_)], [Reply::News(_)])));
    }
}
