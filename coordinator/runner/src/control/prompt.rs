//! Waits for a person's answer, and still hears `ballast cancel`.

use ballast_store::{Reply, Request};

use super::Control;
use super::host::Event;
use crate::{Error, Result};

impl Control {
    /// `ask` runs on another thread, and may block. None if a cancel comes first.
    pub fn await_answer<T: Send + 'static>(&self, ask: impl FnOnce() -> T + Send + 'static) -> Result<Option<T>> {
        let sender = self.sender.clone();
        let asking = std::thread::Builder::new().spawn(move || (ask(), sender.send(Event::Answered)).0);
        let asking = asking.map_err(Error::Thread)?;
        for event in &self.events {
            match event {
                Event::Answered => return Ok(asking.join().ok()),
                Event::Call(Request::Throttle(_), mut caller) => caller.send(&Reply::Refused(
                    "`ballast apply` has not started its run yet; try again once it has".to_owned(),
                )),
                Event::Call(Request::Cancel, mut caller) => {
                    caller.send(&Reply::News("`ballast apply` had started nothing, and now will not".to_owned()));
                    break;
                }
                Event::Call(Request::Release, _) | Event::Command(_) => {}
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
        let answer = control.await_answer(move || keys.recv());
        assert_eq!(answer.unwrap(), None);
        let [throttle, cancel] = calls.map(Vec::from_iter);
        assert!(matches!((&throttle[..], &cancel[..]), ([Reply::Refused(_)], [Reply::News(_)])));
    }
}
