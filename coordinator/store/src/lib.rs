//! The state dir, as docs/reference/files.md describes it. Reading needs only a [`Store`]; writing needs its [`Lock`].

mod control;
mod error;
mod gathering;
mod journal;
mod lock;
mod passes;
mod run;
mod store;

pub use ballast_model::Holder;
pub use control::{Call, Caller, Listener, Reply, Request};
pub use error::Error;
pub use gathering::Gathering;
pub use journal::JournalFile;
pub use lock::{Lock, LockId};
pub use passes::{PassLock, Pause};
pub use run::{Entry, NewRun, Run, RunFolder};
pub use store::{Store, default_root};
