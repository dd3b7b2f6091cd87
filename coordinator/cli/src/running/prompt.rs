//! Waits for the operator's answer without going deaf to `ballast cancel`.

use std::io::{self, IsTerminal};

use ballast_store::{Reply, Request};

use super::{Control, Event, screen};
use crate::exit::{Failure, Result};
use crate::output;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Yes,
    No,
}

impl Answer {
    /// Anything but a yes is a no.
    pub(crate) fn from_terminal(question: &str) -> Result<Self> {
        if !io::stdin().is_terminal() {
            return Err(Failure::bad_input("there is no terminal to ask on; give --yes to go ahead, or --dry-run"));
        }
        output::aside(&format!("\n{question} [y/N] "));
        let mut line = String::new();
        let is_yes = io::stdin().read_line(&mut line).is_ok() && matches!(&*line.trim().to_lowercase(), "y" | "yes");
        Ok(if is_yes { Self::Yes } else { Self::No })
    }
}

impl Control {
    /// `ask` runs on another thread, and may block. A cancel that comes first counts as a no.
    pub(crate) fn await_answer(&self, ask: impl FnOnce() -> Result<Answer> + Send + 'static) -> Result<Answer> {
        let sender = self.sender.clone();
        screen::spawn(move || drop(sender.send(Event::Answer(ask()))))?;
        for event in &self.events {
            match event {
                Event::Answer(answer) => return answer,
                Event::Call(Request::Throttle(_), mut caller) => caller.send(&Reply::Refused(
                    "`ballast apply` has not started its run yet; try again once it has".to_owned(),
                )),
                Event::Call(Request::Cancel, mut caller) => {
                    caller.send(&Reply::News("`ballast apply` had started nothing, and now will not".to_owned()));
                    break;
                }
                Event::Call(Request::Release, _) => {}
                Event::Command(_) => break,
            }
        }
        Ok(Answer::No)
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
        let answer = control.await_answer(move || keys.recv().map(|()| Answer::Yes).map_err(Failure::failed));
        assert_eq!(answer.unwrap(), Answer::No);
        let [throttle, cancel] = calls.map(Vec::from_iter);
        assert!(matches!((&throttle[..], &cancel[..]), ([Reply::Refused(_)], [Reply::News(_)])));
    }
}
