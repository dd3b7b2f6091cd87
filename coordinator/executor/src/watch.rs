//! What the run has seen of each started move.

use std::time::Duration;

use ballast_model::{BrokerId, Bytes, Snapshot};

use crate::Task;
use crate::landing::off_their_dirs;
use crate::meter::Arrival;
use crate::timing::LONGEST_LAG;

/// Where a partition stands, as far as a view tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sight {
    Gone,
    /// Kafka is moving it to our target.
    Running,
    AtTarget,
    AtOrigin,
    /// On its first brokers but in another order, which is how a cancel leaves it.
    Reordered,
    /// Someone else has moved it, or is moving it.
    Elsewhere,
}

/// What the run has seen of one move. It is not stored, so after a crash the clocks start again.
#[derive(Debug, Clone)]
pub(crate) struct Watch {
    pub sight: Sight,
    since: Duration,
    /// Until then, a request may take effect or show late.
    doubt_until: Duration,
    pub arrivals: Vec<Arrival>,
    least_to_come: Bytes,
    advanced_at: Duration,
    pub held_since: Option<Duration>,
    /// Since when a target's disk has been out of sight.
    pub unseen_since: Option<Duration>,
    pub pins: u32,
    /// When its election was last asked for.
    pub elected_at: Option<Duration>,
    /// Why Kafka would not cancel it, reorder it, or elect its first replica.
    pub refusal: Option<String>,
    /// Why it cannot end at its throttle.
    pub starvation: Option<String>,
    pub told_of_starvation: bool,
    /// When Kafka was last sent a request about it.
    pub asked_at: Duration,
}

pub(crate) fn sight(task: &Task, view: &Snapshot) -> Sight {
    let Some(partition) = task.partition_in(view) else { return Sight::Gone };
    let settled: Vec<BrokerId> = partition.settled_brokers().collect();
    let has_only =
        |brokers: &[BrokerId], of: &[BrokerId]| brokers.len() == of.len() && brokers.iter().all(|it| of.contains(it));
    if partition.is_reassigning() {
        let is_ours = settled == task.to
            && has_only(&partition.adding, &task.added().collect::<Vec<_>>())
            && has_only(&partition.removing, &task.removed().collect::<Vec<_>>());
        if is_ours { Sight::Running } else { Sight::Elsewhere }
    } else if settled == task.to {
        Sight::AtTarget
    } else if settled == task.from {
        Sight::AtOrigin
    } else if has_only(&settled, &task.from) && is_as_a_cancel_leaves_it(task, &settled) {
        Sight::Reordered
    } else {
        Sight::Elsewhere
    }
}

/// The replicas that were to stay come first, in the target's order. Any other order is someone's choice.
fn is_as_a_cancel_leaves_it(task: &Task, replicas: &[BrokerId]) -> bool {
    let staying: Vec<BrokerId> = task.to.iter().copied().filter(|broker| task.from.contains(broker)).collect();
    task.added().chain(task.removed()).next().is_some() && replicas.starts_with(&staying)
}

impl Watch {
    pub(crate) fn new(task: &Task, now: Duration) -> Self {
        Self {
            sight: Sight::AtOrigin,
            since: now,
            doubt_until: now + LONGEST_LAG,
            arrivals: task.transfers.iter().map(Arrival::begun).collect(),
            least_to_come: Bytes(u64::MAX),
            advanced_at: now,
            held_since: None,
            unseen_since: None,
            pins: 0,
            elected_at: None,
            refusal: None,
            starvation: None,
            told_of_starvation: false,
            asked_at: now,
        }
    }

    pub(crate) fn see(&mut self, now: Duration, sight: Sight, arrivals: Vec<Arrival>) {
        let arrived = |arrivals: &[Arrival]| arrivals.iter().map(|arrival| arrival.arrived).sum::<Bytes>();
        let to_come: Bytes = arrivals.iter().map(Arrival::to_come).sum();
        // A compacted log's copy can outgrow its leader's while it still has some way to go.
        let grows_on =
            to_come == Bytes::ZERO && self.least_to_come == Bytes::ZERO && arrived(&arrivals) > arrived(&self.arrivals);
        if to_come < self.least_to_come || (grows_on && sight == Sight::Running) || sight != self.sight {
            (self.least_to_come, self.advanced_at) = (to_come, now);
        }
        if sight != self.sight {
            (self.sight, self.since, self.refusal) = (sight, now, None);
        }
        // What made Kafka refuse a cancel may have passed.
        self.refusal.take_if(|_| now >= self.asked_at + 2 * LONGEST_LAG);
        self.arrivals = arrivals;
    }

    /// Notes a request about the move, whose effect may take this long to show.
    pub(crate) fn doubt(&mut self, now: Duration, time: Duration) {
        self.doubt_until = self.doubt_until.max(now + time);
    }

    /// Whether what it shows has lasted too long to be a lagging view, or the eve of a late request.
    pub(crate) fn is_certain(&self, now: Duration) -> bool {
        now >= self.doubt_until.max(self.since + LONGEST_LAG)
    }

    pub(crate) fn idle_for(&self, now: Duration) -> Duration {
        now.saturating_sub(self.advanced_at)
    }

    pub(crate) fn is_ours(&self) -> bool {
        !matches!(self.sight, Sight::Gone | Sight::Elsewhere)
    }

    /// Whether cancelling it would spare a disk anything.
    pub(crate) fn is_copying(&self, task: &Task, view: &Snapshot) -> bool {
        let moves_dirs = || view.partition(&task.name).is_some_and(|it| off_their_dirs(task, it).next().is_some());
        self.sight == Sight::Running || (self.sight == Sight::AtTarget && moves_dirs())
    }
}
