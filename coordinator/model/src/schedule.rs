//! How a run's moves follow one another, and how long they take. Every estimate and warning goes by this.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{BrokerId, Bytes, Move, MoveLimits, Origin, Partition, Rate, Snapshot, Topic};

/// Reading the cluster and opening the journal, and the last look at the end.
const PER_RUN: Duration = Duration::from_secs(1);
/// Creating its log, and its joining the ISR.
const PER_NEW_REPLICA: Duration = Duration::from_millis(4);
/// What that takes besides for each partition of its topic, since a throttle list is applied to all of them.
const PER_SIBLING: Duration = Duration::from_micros(4);
/// A new order, an election or a dropped replica.
const PER_OTHER_ENTRY: Duration = Duration::from_millis(1);
/// From a move's start until it is seen to have ended and the next can start, however little it copies.
const PER_ROUND: Duration = Duration::from_millis(1500);

/// Copies between one broker's own log dirs that run at a time, besides small ones.
const LOCAL_PER_BROKER: usize = 1;

/// One of a broker's three throttles. The copies in a lane share its rate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Sending(BrokerId),
    Receiving(BrokerId),
    Local(BrokerId),
}

/// One copy, as far as the schedule cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ScheduledCopy {
    /// None between a broker's own log dirs.
    pub sender: Option<BrokerId>,
    pub receiver: BrokerId,
    pub bytes: Bytes,
    pub writes: Rate,
}

/// How many there are, and how many of those are not [small](MoveLimits::is_small).
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct SizeCounts {
    pub all: usize,
    pub large: usize,
}

/// Counts of what a run has yet to do.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct WorkLeft {
    /// The entries that copy something.
    pub moves: SizeCounts,
    /// The copies that they make.
    pub new_replicas: usize,
    /// The partitions of each copy's topic, summed.
    pub siblings: usize,
    /// The entries that copy nothing.
    pub other_entries: usize,
    /// The most copies that one broker sends, or receives.
    pub through_one_broker: SizeCounts,
    /// The most copies between one broker's own log dirs.
    pub within_one_broker: SizeCounts,
}

/// Adds up a plan, entry by entry.
#[derive(Debug, Default, Clone)]
pub struct Schedule {
    work: WorkLeft,
    lanes: BTreeMap<Lane, (Bytes, SizeCounts)>,
    /// The sum of each move's largest copy, over all moves and over the large ones.
    move_bytes: Bytes,
    large_move_bytes: Bytes,
}

impl Lane {
    /// A copy between one broker's log dirs has no sender.
    pub fn of_copy(sender: Option<BrokerId>, receiver: BrokerId) -> impl Iterator<Item = Self> {
        let own = if sender.is_some() { Self::Receiving(receiver) } else { Self::Local(receiver) };
        sender.map(Self::Sending).into_iter().chain([own])
    }

    pub fn broker(self) -> BrokerId {
        let (Self::Sending(broker) | Self::Receiving(broker) | Self::Local(broker)) = self;
        broker
    }
}

impl ScheduledCopy {
    pub fn of(partition: Option<&Partition>, sender: Option<BrokerId>, receiver: BrokerId, bytes: Bytes) -> Self {
        let writes = partition.and_then(|it| it.writes.as_ref()).map(|writes| writes.rate).unwrap_or_default();
        Self { sender, receiver, bytes, writes }
    }

    fn is_large(self) -> bool {
        !MoveLimits::is_small(self.bytes, self.writes)
    }

    fn lanes(self) -> impl Iterator<Item = Lane> {
        Lane::of_copy(self.sender, self.receiver)
    }
}

impl SizeCounts {
    pub fn add(&mut self, is_large: bool) {
        self.all += 1;
        self.large += usize::from(is_large);
    }

    fn rounds(self, given: Option<usize>, large_by_default: usize) -> usize {
        given.map_or(self.large.div_ceil(large_by_default), |most| self.all.div_ceil(most.max(1)))
    }
}

impl WorkLeft {
    /// For a run that is under way. `copying` is how long the bytes alone take, through the slowest throttle.
    pub fn time(&self, copying: Duration, limits: MoveLimits) -> Duration {
        let times = |cost: Duration, count: usize| cost.saturating_mul(u32::try_from(count).unwrap_or(u32::MAX));
        let entries = SizeCounts { all: self.moves.all + self.other_entries, ..self.moves };
        let rounds = (entries.rounds(limits.moves_in_cluster, MoveLimits::LARGE_IN_CLUSTER))
            .max(self.through_one_broker.rounds(limits.moves_per_broker, MoveLimits::LARGE_PER_BROKER))
            .max(self.within_one_broker.rounds(limits.moves_per_broker.and(Some(LOCAL_PER_BROKER)), LOCAL_PER_BROKER));
        // Other moves go on copying while one is started or seen to end, so the slower of the two sets the pace.
        (copying.max(times(PER_ROUND, rounds)))
            .saturating_add(times(PER_NEW_REPLICA, self.new_replicas))
            .saturating_add(times(PER_SIBLING, self.siblings))
            .saturating_add(times(PER_OTHER_ENTRY, self.other_entries))
    }
}

impl Schedule {
    /// For a plan just made from `snapshot`.
    pub fn of_origins<'a>(snapshot: &Snapshot, origins: impl IntoIterator<Item = &'a Origin>) -> Self {
        let mut schedule = Self::default();
        for origin in origins {
            let partition = snapshot.partition(&origin.name);
            let copy = |step: &Move| {
                let is_local = step.from.as_ref().is_some_and(|from| from.broker == step.to.broker);
                ScheduledCopy::of(partition, origin.leader.filter(|_| !is_local), step.to.broker, step.copied_bytes)
            };
            schedule.add_entry(snapshot.topic(&origin.name.topic), origin.moves.iter().map(copy));
        }
        schedule
    }

    /// One partition's change, with the copies that it makes, if any.
    pub fn add_entry(&mut self, topic: Option<&Topic>, copies: impl IntoIterator<Item = ScheduledCopy>) {
        let (mut largest, mut is_large) = (None, false);
        for copy in copies {
            self.add_copy(copy);
            self.work.siblings += topic.map_or(0, |topic| topic.partitions.len());
            largest = largest.max(Some(copy.bytes));
            is_large |= copy.is_large();
        }
        let Some(bytes) = largest else { return self.add_entries_without_copies(1) };
        self.work.moves.add(is_large);
        self.move_bytes += bytes;
        if is_large {
            self.large_move_bytes += bytes;
        }
    }

    pub fn add_entries_without_copies(&mut self, count: usize) {
        self.work.other_entries += count;
    }

    pub fn work(&self) -> WorkLeft {
        self.work
    }

    /// The whole run, rounded up. Zero only if there is nothing to do. Waiting for cuts or for room is not counted.
    pub fn seconds(&self, throttle: Rate, limits: MoveLimits) -> u64 {
        if self.work == WorkLeft::default() {
            return 0;
        }
        let time = self.work.time(throttle.time_to_copy(self.slowest_bytes(limits)), limits).saturating_add(PER_RUN);
        time.as_secs().saturating_add(u64::from(time.subsec_nanos() > 0))
    }

    /// No move is faster than one throttle, so the cluster's limit can hold a run up more than any broker does.
    fn slowest_bytes(&self, limits: MoveLimits) -> Bytes {
        let (bytes, at_once) = match limits.moves_in_cluster {
            Some(most) => (self.move_bytes, most.max(1)),
            None => (self.large_move_bytes, MoveLimits::LARGE_IN_CLUSTER),
        };
        self.lanes.values().map(|&(bytes, _)| bytes).fold(Bytes(bytes.0 / at_once as u64), Bytes::max)
    }

    fn add_copy(&mut self, copy: ScheduledCopy) {
        let work = &mut self.work;
        work.new_replicas += 1;
        for lane in copy.lanes() {
            let (bytes, counts) = self.lanes.entry(lane).or_default();
            *bytes += copy.bytes;
            counts.add(copy.is_large());
            let is_local = matches!(lane, Lane::Local(_));
            let most = if is_local { &mut work.within_one_broker } else { &mut work.through_one_broker };
            (most.all, most.large) = (most.all.max(counts.all), most.large.max(counts.large));
        }
    }
}

impl MoveLimits {
    /// How many of one broker's next copies run together, and so end together. Never none, if there is one.
    ///
    /// A large copy that is urgent has its throttle to itself.
    pub fn batch_size(self, next: impl Iterator<Item = ScheduledCopy>, throttle: Rate, is_urgent: bool) -> usize {
        let (mut counts, mut local, mut small_bytes) = (SizeCounts::default(), 0, Bytes::ZERO);
        let fits = |copy: &ScheduledCopy| {
            counts.add(copy.is_large());
            local += usize::from(copy.sender.is_none() && (copy.is_large() || self.moves_per_broker.is_some()));
            if !copy.is_large() {
                small_bytes += copy.bytes;
            }
            let is_allowed = counts.rounds(self.moves_per_broker, Self::LARGE_PER_BROKER) <= 1
                && counts.rounds(self.moves_in_cluster, Self::LARGE_IN_CLUSTER) <= 1
                && local <= LOCAL_PER_BROKER
                && counts.all - counts.large <= Self::MOVES_PER_REQUEST
                && small_bytes <= Self::small_bytes_at_once(throttle);
            counts.all == 1 || (is_allowed && !(is_urgent && counts.large > 0))
        };
        next.take_while(fits).count()
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_n;

    use super::*;

    const THROTTLE: Rate = Rate(50 << 20);
    const DEFAULTS: MoveLimits = MoveLimits { moves_per_broker: None, moves_in_cluster: None };

    fn copy(sender: i32, receiver: i32, mib: u64) -> ScheduledCopy {
        let from = (sender != receiver).then_some(BrokerId(sender));
        ScheduledCopy::of(None, from, BrokerId(receiver), Bytes::mib(mib))
    }

    fn seconds(copies: impl IntoIterator<Item = ScheduledCopy>, limits: MoveLimits) -> u64 {
        let mut schedule = Schedule::default();
        copies.into_iter().for_each(|copy| schedule.add_entry(None, [copy]));
        schedule.seconds(THROTTLE, limits)
    }

    #[test]
    fn empty_partitions_and_entries_that_copy_nothing_take_time_but_an_empty_plan_takes_none() {
        assert_eq!(seconds([], DEFAULTS), 0);
        assert_eq!(seconds(repeat_n(copy(1, 2, 0), 1000), DEFAULTS), 1 + 4);
        let mut schedule = Schedule::default();
        schedule.add_entries_without_copies(1500);
        assert_eq!(schedule.seconds(THROTTLE, DEFAULTS), 1 + 2);
        assert_eq!(schedule.work().time(Duration::ZERO, DEFAULTS), Duration::from_millis(1500));
    }

    #[test]
    fn a_limit_that_is_given_counts_small_moves_too() {
        let empty = || repeat_n(copy(1, 2, 0), 1000);
        assert_eq!(seconds(empty(), MoveLimits { moves_per_broker: Some(5), ..DEFAULTS }), 5 + 300);
        assert_eq!(seconds(empty(), MoveLimits { moves_in_cluster: Some(100), ..DEFAULTS }), 5 + 15);
    }

    #[test]
    fn large_copies_within_a_broker_go_one_by_one() {
        assert_eq!(seconds(repeat_n(copy(1, 1, 16), 1000), DEFAULTS), 5 + 1500);
    }

    #[test]
    fn a_copy_takes_longer_in_a_topic_of_many_partitions() {
        let topic = Topic { partitions: vec![Partition::default(); 1500], ..Topic::default() };
        let mut schedule = Schedule::default();
        (0..1500).for_each(|_| schedule.add_entry(Some(&topic), [copy(1, 2, 0)]));
        assert_eq!(schedule.seconds(THROTTLE, DEFAULTS), 1 + 6 + 9);
    }

    #[test]
    fn large_copies_take_as_long_as_the_busiest_throttle_or_the_clusters_limit_needs() {
        let apart = |count| (0..count).map(|pair| copy(2 * pair, 2 * pair + 1, 5000));
        assert_eq!(seconds(repeat_n(copy(1, 2, 5000), 4), DEFAULTS), 2 + 400);
        assert_eq!(seconds(apart(4), DEFAULTS), 2 + 100);
        assert_eq!(seconds(apart(4), MoveLimits { moves_in_cluster: Some(2), ..DEFAULTS }), 2 + 200);
        assert_eq!(seconds(apart(150), DEFAULTS), 2 + 300);
    }

    #[test]
    fn a_batch_is_bounded_by_large_copies_by_small_bytes_and_by_a_given_limit() {
        let size =
            |limits: MoveLimits, mib, urgent| limits.batch_size(repeat_n(copy(1, 2, mib), 999), THROTTLE, urgent);
        assert_eq!([0, 10, 16].map(|mib| size(DEFAULTS, mib, false)), [400, 8, 5]);
        assert_eq!([0, 16].map(|mib| size(DEFAULTS, mib, true)), [400, 1]);
        assert_eq!([0, 16].map(|mib| size(MoveLimits { moves_per_broker: Some(7), ..DEFAULTS }, mib, false)), [7, 7]);
    }
}
