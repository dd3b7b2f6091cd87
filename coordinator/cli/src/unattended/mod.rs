//! What `run` and `serve` share: one pass, its log, and the way to stop it.

mod log;
mod pass;
mod past;
mod stop;

pub(crate) use self::log::LogFormat;
pub(crate) use self::pass::{Outcome, Pilot};
pub(crate) use self::stop::Stop;
