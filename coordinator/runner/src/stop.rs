//! Carries a request to stop, as from a signal, to the run that is under way or the next one.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ballast_executor::StopReason;

#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<Shared>, Condvar)>);

#[derive(Default)]
struct Shared {
    reason: Option<StopReason>,
    /// Cancels the latest run, and returns false if that has ended.
    cancel: Option<Box<dyn Fn(StopReason) -> bool + Send>>,
}

impl Stop {
    /// Returns false if the latest run has ended, so that none hears it.
    pub fn ask(&self, reason: StopReason) -> bool {
        let mut shared = self.shared();
        shared.reason = Some(reason.clone());
        self.0.1.notify_all();
        shared.cancel.as_ref().is_none_or(|cancel| cancel(reason))
    }

    pub fn is_asked(&self) -> bool {
        self.shared().reason.is_some()
    }

    /// Returns early, and false, if a stop is asked for.
    pub fn sleep(&self, time: Duration) -> bool {
        let waited = self.0.1.wait_timeout_while(self.shared(), time, |shared| shared.reason.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.reason.is_none()
    }

    /// From now on a stop calls `cancel`, and so does one that was asked for already.
    pub(crate) fn forward_to(&self, cancel: impl Fn(StopReason) -> bool + Send + 'static) {
        let mut shared = self.shared();
        shared.reason.clone().map(&cancel);
        shared.cancel = Some(Box::new(cancel));
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
