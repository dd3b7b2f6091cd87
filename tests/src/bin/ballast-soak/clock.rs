//! The time since the soak began.

use std::fmt::Display;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) struct Clock(Instant);

impl Clock {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn elapsed(self) -> Duration {
        self.0.elapsed()
    }

    pub(crate) fn say(self, text: impl Display) {
        let seconds = self.elapsed().as_secs();
        println!("{:02}:{:02}  {text}", seconds / 60, seconds % 60);
    }
}
