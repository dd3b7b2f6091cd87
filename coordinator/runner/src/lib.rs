//! The one path that starts, resumes and cancels runs and makes passes, whoever asks for them.
//!
//! It reaches outside through three traits, [`ClusterLink`], [`StateStore`] and [`SharedLog`], so whole passes run in
//! the simulation.

mod access;
mod control;
mod error;
mod freeing;
mod kafka;
mod monitor;
mod passes;
mod ports;
mod proof;
mod records;
mod runs;
mod screen;
mod shared;
mod state;
mod stop;
mod unexplained;
mod webhook;

pub use access::Access;
pub use control::Control;
pub use error::{Error, Result};
pub use freeing::recent_run_warning;
pub use kafka::{KafkaLink, ShowProgress, runtime};
pub use monitor::{Monitor, PageCache, metrics};
pub use passes::{PassReport, PassSettings, Service};
pub use ports::{ClusterLink, Operator, OtherWork, StateStore};
pub use records::{Overview, history_of, paused};
pub use runs::Runner;
pub use screen::{Screen, ScreenHandle, Update, Updates, log_news, stamped};
pub use shared::{LEASE_TIME, LONGEST_QUIET, SharedLog, SharedState, Sharing, TOPIC, TopicError};
pub use state::{ClusterControl, ClusterState, Fallback, PauseReach, RunLease, inheritance};
pub use stop::Stop;
pub use unexplained::{ThrottleValue, Unexplained};
pub use webhook::{AddressError, Driver, Webhook, WebhookAddress};
