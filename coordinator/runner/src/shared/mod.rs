//! The state that machines share through the topic `__ballast`. docs/reference/shared-state.md has the rules.

mod copy;
mod format;
mod lease;
mod log;
mod topic;
mod view;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ballast_render::News;
use ballast_store::Holder;

pub(crate) use self::copy::{Checkpoint, RunCopy};
pub(crate) use self::format::{Ask, LeaseKind};
pub(crate) use self::lease::Lease;
pub(crate) use self::lease::doubt;
pub use self::log::{SharedLog, TOPIC, TopicError};
pub(crate) use self::topic::{BEAT_INTERVAL, Holding, Topic};
pub use self::topic::{LEASE_TIME, LONGEST_QUIET};
pub(crate) use self::view::Tenure;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Shared where the topic can be used.
    #[default]
    Auto,
    Required,
    Off,
}

/// This process's part in the shared state.
pub struct SharedState {
    /// None if sharing is off.
    pub(crate) topic: Option<Arc<Topic>>,
    pub(crate) is_required: bool,
    tell: Box<dyn Fn(News) + Send + Sync>,
    has_warned: AtomicBool,
}

impl SharedState {
    /// `me` is how others will name this process.
    pub fn new(
        log: Box<dyn SharedLog>,
        sharing: Sharing,
        me: Holder,
        tell: impl Fn(News) + Send + Sync + 'static,
    ) -> Self {
        let topic = (sharing != Sharing::Off).then(|| Arc::new(Topic::new(log, me)));
        Self {
            topic,
            is_required: sharing == Sharing::Required,
            tell: Box::new(tell),
            has_warned: AtomicBool::new(false),
        }
    }

    pub fn off() -> Self {
        Self { topic: None, is_required: false, tell: Box::new(drop), has_warned: AtomicBool::new(false) }
    }

    pub(crate) fn tell(&self, news: News) {
        (self.tell)(news);
    }

    /// Once for each process, so that a service without the rights does not fill its log.
    pub(crate) fn warn_of(&self, error: &TopicError) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            self.tell(News::warning(format!("this machine goes by its own state dir alone, since {error}")));
        }
    }
}
