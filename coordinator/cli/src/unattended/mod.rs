//! What `run` and `serve` share: one pass, its metrics and page, and the way to stop it.

mod journals;
mod monitor;
mod outcome;
mod pass;
mod past;
mod pinboard;
mod publish;
mod stop;

pub(crate) use ballast_telemetry::LogFormat;

use self::monitor::Monitor;
pub(crate) use self::outcome::Outcome;
pub(crate) use self::pass::Pilot;
pub(crate) use self::publish::{ListenFlags, MetricsFile};
pub(crate) use self::stop::Stop;
