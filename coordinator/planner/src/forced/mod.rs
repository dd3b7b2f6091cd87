//! Plans in which the job says which replicas leave or are added, and only their targets are to be chosen.

mod drain;
mod picked;
mod placer;
mod preferred;
mod repair;
mod replication;
mod stuck;

pub(crate) use drain::drain;
pub(crate) use picked::move_replicas;
pub(crate) use preferred::{demote, even_leaders};
pub use repair::Repair;
pub(crate) use repair::repair;
pub(crate) use replication::replication;
