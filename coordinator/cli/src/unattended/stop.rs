//! What signals mean to an unattended process: back out of the run, if there is one, and end.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::exit::{Exit, Result};
use crate::flags::runtime;
use crate::running::{Control, Signals, Wish};

#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    is_asked: bool,
    /// Cancels the latest run. Nothing hears it once that has ended.
    interrupt: Option<Box<dyn Fn() + Send>>,
}

impl Stop {
    pub(crate) fn on_signals() -> Result<Self> {
        let runtime = runtime()?;
        let mut signals = Signals::listen(runtime)?;
        let (stop, asker) = {
            let stop = Self::default();
            (stop.clone(), stop)
        };
        runtime.spawn(async move {
            loop {
                if signals.next().await == Wish::Suspend {
                    continue;
                }
                if asker.is_asked() {
                    std::process::exit(Exit::Failed as i32);
                }
                asker.ask();
            }
        });
        Ok(stop)
    }

    pub(crate) fn is_asked(&self) -> bool {
        self.state().is_asked
    }

    /// Returns early, and false, if a stop is asked for.
    pub(crate) fn sleep(&self, time: Duration) -> bool {
        let waited = self.0.1.wait_timeout_while(self.state(), time, |state| !state.is_asked);
        !waited.unwrap_or_else(PoisonError::into_inner).0.is_asked
    }

    /// From now on a stop backs out of that run, and so does one that was asked for already.
    pub(super) fn guard(&self, control: &Control) {
        let (mut state, interrupt) = (self.state(), control.interrupter());
        if state.is_asked {
            interrupt();
        }
        state.interrupt = Some(Box::new(interrupt));
    }

    fn ask(&self) {
        let mut state = self.state();
        state.is_asked = true;
        state.interrupt.iter().for_each(|interrupt| interrupt());
        self.0.1.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
