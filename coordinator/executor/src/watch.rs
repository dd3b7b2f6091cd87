//! What the run has seen of each started move.

use std::time::Duration;

use ballast_model::{BrokerId, Bytes, Partition, Snapshot};

use crate::copy_progress::{CopyProgress, Sizes};
use crate::landing::off_their_dirs;
use crate::meter::Arrival;
use crate::timing::LONGEST_LAG;
use crate::{Task, Transfer};

/// Where a partition stands, as far as a view tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Observed {
    Gone,
    /// Kafka refuses to describe its topic.
    Hidden,
    /// Kafka is moving it to our target.
    Running,
    /// On the target's brokers, perhaps still in the order that they had while copying.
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
    pub sight: Observed,
    since: Duration,
    /// Until then, a request may take effect or show late.
    doubt_until: Duration,
    /// How far a view may trail what is so.
    pub lag: Duration,
    pub arrivals: Vec<Arrival>,
    copy_progress: CopyProgress,
    advanced_at: Duration,
    pub held_since: Option<Duration>,
    /// Since when a target's disk has been out of sight.
    pub unseen_since: Option<Duration>,
    /// Whether it was left running, and would take a disk past the hard limit.
    pub lacks_room: bool,
    pub pins: u32,
    /// When its election was last asked for.
    pub elected_at: Option<Duration>,
    /// Why Kafka would not cancel it, reorder it, or elect its first replica.
    pub refusal: Option<String>,
    /// Why it cannot end at its throttle.
    pub starvation: Option<String>,
    pub told_of_starvation: bool,
    /// A target that seems to be building its state from remote storage, and since when one has.
    pub building: Option<(BrokerId, Duration)>,
    pub told_of_remote_state: bool,
    /// When Kafka was last sent a request about it.
    pub asked_at: Duration,
}

pub(crate) fn sight(task: &Task, view: &Snapshot) -> Observed {
    let Some(partition) = task.partition_in(view) else {
        return if view.hides(&task.name.topic) { Observed::Hidden } else { Observed::Gone };
    };
    let settled: Vec<BrokerId> = partition.settled_brokers().collect();
    let has_only =
        |brokers: &[BrokerId], of: &[BrokerId]| brokers.len() == of.len() && brokers.iter().all(|it| of.contains(it));
    if partition.is_reassigning() {
        let is_ours = settled == task.first_list()
            && has_only(&partition.adding, &task.added().collect::<Vec<_>>())
            && has_only(&partition.removing, &task.removed().collect::<Vec<_>>());
        if is_ours { Observed::Running } else { Observed::Elsewhere }
    } else if settled == task.to || settled == task.first_list() {
        Observed::AtTarget
    } else if settled == task.from {
        Observed::AtOrigin
    } else if has_only(&settled, &task.from) && is_as_a_cancel_leaves_it(task, &settled) {
        Observed::Reordered
    } else {
        Observed::Elsewhere
    }
}

impl Task {
    /// For a move that was left running. A broker that is down takes a copy between its log dirs up again later.
    pub fn may_still_run(&self, view: &Snapshot) -> bool {
        let is_unseen = |transfer: &Transfer| transfer.is_local() && !view.is_alive(transfer.to.broker);
        match sight(self, view) {
            Observed::Running | Observed::Hidden => true,
            Observed::Gone | Observed::Elsewhere => false,
            _ => view.partition(&self.name).is_some_and(Partition::is_moving) || self.transfers.iter().any(is_unseen),
        }
    }
}

/// The replicas that were to stay come first, in the target's order. Any other order is someone's choice.
fn is_as_a_cancel_leaves_it(task: &Task, replicas: &[BrokerId]) -> bool {
    let staying: Vec<BrokerId> =
        task.first_list().iter().copied().filter(|broker| task.from.contains(broker)).collect();
    task.added().chain(task.removed()).next().is_some() && replicas.starts_with(&staying)
}

impl Watch {
    pub(crate) fn new(task: &Task, now: Duration) -> Self {
        Self {
            sight: Observed::AtOrigin,
            since: now,
            doubt_until: now + LONGEST_LAG,
            arrivals: task.transfers.iter().map(Arrival::begun).collect(),
            copy_progress: CopyProgress::default(),
            lag: LONGEST_LAG,
            advanced_at: now,
            held_since: None,
            unseen_since: None,
            lacks_room: false,
            pins: 0,
            elected_at: None,
            refusal: None,
            starvation: None,
            told_of_starvation: false,
            building: None,
            told_of_remote_state: false,
            asked_at: now,
        }
    }

    pub(crate) fn see(&mut self, now: Duration, sight: Observed, leader: Option<BrokerId>, arrivals: Vec<Arrival>) {
        let (whole, held) = (arrivals.iter().map(|it| it.size).sum(), arrivals.iter().map(|it| it.arrived).sum());
        if sight != self.sight {
            self.copy_progress = CopyProgress::default();
        }
        if self.copy_progress.see(Sizes { leader, copies: arrivals.len(), whole, held }) {
            self.advanced_at = now;
        }
        if sight != self.sight {
            (self.sight, self.since, self.refusal) = (sight, now, None);
        }
        // What made Kafka refuse a cancel may have passed.
        self.refusal.take_if(|_| now >= self.asked_at + 2 * LONGEST_LAG);
        self.arrivals = arrivals;
    }

    /// A new replica of a tiered partition fetches nothing until it has read up on the remote segments. The time for a
    /// stall runs only after that, or after `patience`.
    pub(crate) fn allow_for_remote_state(&mut self, task: &Task, view: &Snapshot, now: Duration, patience: Duration) {
        let Some(partition) = task.partition_in(view) else { return };
        let mut new = task.added().filter_map(|broker| partition.replica(broker));
        let broker = new.find(|replica| partition.may_be_building_remote_state(replica)).map(|it| it.broker);
        let since = self.building.map_or(now, |(_, since)| since);
        // One look that misses a size or the offsets must not start the wait again.
        let is_empty = |id| self.arrivals.iter().any(|it| it.place.broker == id && it.arrived == Bytes::ZERO);
        let earlier = self.building.map(|(id, _)| id).filter(|&id| is_empty(id) && !partition.isr.contains(&id));
        self.building = broker.or(earlier).map(|broker| (broker, since));
        if self.building.is_some() && now < since + patience {
            (self.copy_progress, self.advanced_at) = (CopyProgress::default(), now);
        }
    }

    /// Notes a request about the move, whose effect may take this long to show.
    pub(crate) fn doubt(&mut self, now: Duration, time: Duration) {
        self.doubt_until = self.doubt_until.max(now + time);
    }

    /// Waiting to be certain can take longer than a stall, which must not cost a move its one request.
    pub(crate) fn was_asked_since_change(&self) -> bool {
        self.asked_at > self.since
    }

    /// Whether what it shows has lasted too long to be a lagging view, or the eve of a late request.
    pub(crate) fn is_certain(&self, now: Duration) -> bool {
        now >= self.doubt_until.max(self.since + self.lag)
    }

    pub(crate) fn idle_for(&self, now: Duration) -> Duration {
        now.saturating_sub(self.advanced_at)
    }

    pub(crate) fn is_ours(&self) -> bool {
        !matches!(self.sight, Observed::Gone | Observed::Elsewhere)
    }

    /// Whether cancelling it would spare a disk anything.
    pub(crate) fn is_copying(&self, task: &Task, view: &Snapshot) -> bool {
        let moves_dirs = || view.partition(&task.name).is_some_and(|it| off_their_dirs(task, it).next().is_some());
        self.sight == Observed::Running || (self.sight == Observed::AtTarget && moves_dirs())
    }
}
