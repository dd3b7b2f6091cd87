//! Warns of what new writes will do while a plan runs, and of a forecast that lacks rates.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::Duration;

use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::throttle::{as_typed, enough_for, is_starved, left_for_copies};
use ballast_model::wording::count;
use ballast_model::{
    Bytes, DiskIndex, DiskTable, Forecast, Growth, Lane, Load, MoveLimits, Options, Rate, Schedule, ScheduledCopy,
    Site, Snapshot, TopicPartition,
};

use crate::finding::Findings;
use crate::{ReplicaCopy, Rule};

/// No broker copies faster, so no higher throttle is suggested.
const FASTEST_THROTTLE: Bytes = Bytes::gib(2);

/// A copy, with the writes that it has to outrun.
struct GrowingCopy<'a> {
    copy: &'a ReplicaCopy,
    bytes: Bytes,
    growth: Growth,
    writes: Rate,
    /// A leader's throttle also counts what it sends to these.
    in_sync_followers: u64,
    source: Source,
}

/// How the disk that a replica leaves stands, most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    OverLimit,
    /// It would be full by the horizon.
    Filling,
    Calm,
}

/// One disk while the copies onto it and off it run.
struct Projection<'a> {
    forecast: &'a Forecast,
    disk: DiskIndex,
    load: Load,
    limits: MoveLimits,
    deletion_delay: Duration,
    /// In the order that they run, each with whether it arrives here.
    growing: Vec<(&'a GrowingCopy<'a>, bool)>,
}

/// Copies that run together, as positions in a projection's order.
struct Batch {
    first: usize,
    end: usize,
    /// When the batch before has freed its space, and when this one has.
    from: Duration,
    until: Duration,
}

/// Whether the snapshot has any rate to forecast by.
pub fn has_rates(snapshot: &Snapshot) -> bool {
    snapshot.partitions().any(|(_, partition)| partition.watched_writes().is_some())
}

/// The partitions whose writes would starve even one copy to another broker.
pub fn too_fast_to_move(snapshot: &Snapshot, throttle: Rate) -> impl Iterator<Item = TopicPartition> {
    snapshot.partitions().filter_map(move |(topic, partition)| {
        // The leader sends to its in-sync followers, and to the new replica.
        let taken = Rate(partition.writes.as_ref()?.rate.0.saturating_mul(partition.isr.len() as u64));
        starves(taken, throttle).then(|| TopicPartition::new(&topic.name, partition.id))
    })
}

pub(crate) fn judge(
    snapshot: &Snapshot,
    disks: &DiskTable<'_>,
    copies: &[ReplicaCopy],
    options: &Options,
    limits: MoveLimits,
    findings: &mut Findings,
) {
    if options.horizon().is_some() {
        unknown_rates(snapshot, findings);
    }
    if copies.is_empty() || snapshot.partitions().all(|(_, partition)| partition.writes.is_none()) {
        return;
    }
    let growing: Vec<GrowingCopy<'_>> =
        copies.iter().filter_map(|copy| GrowingCopy::of(copy, snapshot, disks, options)).collect();
    for of_partition in growing.chunk_by(|a, b| a.copy.partition == b.copy.partition) {
        outruns_throttle(of_partition, options.throttle, findings);
    }
    if !has_rates(snapshot) {
        return;
    }
    let forecast = Forecast::new(snapshot, disks);
    let cuttable = LazyCell::new(|| cuttable_topics(snapshot, disks));
    for (disk, growing) in by_disk(disks, &growing) {
        let Some(load) = disks[disk].load else { continue };
        let (growing, deletion_delay) = (in_running_order(growing, options), disks[disk].broker.deletion_delay());
        let projection = Projection { forecast: &forecast, disk, load, limits, deletion_delay, growing };
        let Some(full_in) = projection.time_until_full(options.throttle).map(rough_duration) else { continue };
        let cure = match projection.fast_enough(options.throttle) {
            Some(rate) => format!("give {}, or slow its producers", throttle_flag(rate)),
            None => cure_without_throttle(cuttable.get(&disk).map(|&(_, topic)| topic)),
        };
        let (place, throttle) = (disks[disk].place(), options.throttle);
        let message = format!(
            "{place} is forecast to be full in about {full_in}, before its moves can finish at {throttle}; {cure}"
        );
        findings.add(Rule::FillsFirst, None, message);
    }
}

fn cure_without_throttle(cuttable_topic: Option<&str>) -> String {
    let last_resort = cuttable_topic.map(printable).map(|topic| {
        format!("; as a last resort, lower the retention of topic {topic}, which deletes its oldest records")
    });
    format!("no throttle is fast enough, so slow its producers or enlarge the disk{}", last_resort.unwrap_or_default())
}

/// For each disk, the topic of its largest replica whose old records may be deleted.
fn cuttable_topics<'a>(snapshot: &'a Snapshot, disks: &DiskTable<'_>) -> BTreeMap<DiskIndex, (Bytes, &'a str)> {
    let mut largest = BTreeMap::<_, (Bytes, &str)>::new();
    // A topic whose settings are unknown may be compacted.
    let known = snapshot.topics.iter().filter(|topic| topic.keeping.is_some());
    for topic in known.filter(|topic| !topic.holds_state()) {
        let replicas = topic.partitions.iter().flat_map(|partition| &partition.replicas);
        for (disk, bytes) in replicas.filter_map(|replica| disks.holding(replica).zip(replica.bytes)) {
            let most = largest.entry(disk).or_default();
            *most = (*most).max((bytes, &topic.name));
        }
    }
    largest
}

fn unknown_rates(snapshot: &Snapshot, findings: &mut Findings) {
    let mut unknown = snapshot.partitions().filter(|(_, partition)| partition.watched_writes().is_none());
    let Some((topic, first)) = unknown.next() else { return };
    let first = TopicPartition::new(&topic.name, first.id);
    let subject = match unknown.count() {
        0 => format!("{first} has no write rate, so it is"),
        more => format!("{first} and {} have no write rate, so they are", count(more, "more partition")),
    };
    let message = format!("{subject} forecast not to grow by the horizon; run the agent on every broker");
    findings.add(Rule::UnknownRate, None, message);
}

fn starves(taken: Rate, throttle: Rate) -> bool {
    taken.0 > 0 && is_starved(throttle, taken)
}

fn outruns_throttle(growing: &[GrowingCopy<'_>], throttle: Rate, findings: &mut Findings) {
    let Some(taken) = lanes(growing.iter()).into_values().map(|(_, writes)| writes).max() else { return };
    if starves(taken, throttle) {
        let writes = growing[0].writes;
        let share = if taken > writes { format!(", which with its followers takes {taken}") } else { String::new() };
        let fault = format!(
            "is written at {writes}{share}, so at a throttle of {throttle} its move may never end; give {}",
            throttle_flag(enough_for(taken))
        );
        findings.about(&growing[0].copy.partition, Rule::OutrunsThrottle, fault);
    }
}

fn throttle_flag(rate: Rate) -> String {
    format!("--throttle {}", as_typed(rate))
}

fn by_disk<'a>(
    disks: &DiskTable<'_>,
    growing: &'a [GrowingCopy<'a>],
) -> BTreeMap<DiskIndex, Vec<(&'a GrowingCopy<'a>, bool)>> {
    let find = |site: &Site| disks.find(site.broker, site.log_dir.as_ref()?);
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for growing in growing {
        for (disk, arrives) in [(growing.copy.from.as_ref().and_then(find), false), (find(&growing.copy.to), true)] {
            if let Some(disk) = disk {
                found.entry(disk).or_default().push((growing, arrives));
            }
        }
    }
    found
}

/// What each lane has to copy, and what new writes take of it.
fn lanes<'a>(growing: impl Iterator<Item = &'a GrowingCopy<'a>>) -> BTreeMap<Lane, (Bytes, Rate)> {
    let mut lanes = BTreeMap::<Lane, (Bytes, Rate)>::new();
    let mut last = None;
    for growing in growing {
        let mut charge = |lane, streams: u64| {
            let (bytes, writes) = lanes.entry(lane).or_default();
            *bytes += growing.bytes;
            writes.0 = writes.0.saturating_add(growing.writes.0.saturating_mul(streams));
        };
        let Some(sender) = growing.copy.sender else {
            charge(Lane::Local(growing.copy.to.broker), 1);
            continue;
        };
        let is_first = last.replace(&growing.copy.partition) != Some(&growing.copy.partition);
        charge(Lane::Sending(sender), 1 + if is_first { growing.in_sync_followers } else { 0 });
        charge(Lane::Receiving(growing.copy.to.broker), 1);
    }
    lanes
}

impl Source {
    fn of(copy: &ReplicaCopy, disks: &DiskTable<'_>, options: &Options) -> Self {
        match copy.from.as_ref().and_then(|from| disks[disks.find(from.broker, from.log_dir.as_ref()?)?].load) {
            Some(load) if load.used > options.hard_limit.of(load.capacity) => Self::OverLimit,
            Some(load) if options.horizon().is_some() && load.settled >= load.capacity => Self::Filling,
            _ => Self::Calm,
        }
    }
}

impl<'a> GrowingCopy<'a> {
    fn of(copy: &'a ReplicaCopy, snapshot: &Snapshot, disks: &DiskTable<'_>, options: &Options) -> Option<Self> {
        let (topic, partition) = snapshot.topic_and_partition(&copy.partition)?;
        Some(Self {
            copy,
            bytes: copy.bytes?,
            growth: Growth::of(topic, partition).unwrap_or_default(),
            writes: partition.writes.as_ref().map(|writes| writes.rate).unwrap_or_default(),
            in_sync_followers: partition.isr.len().saturating_sub(1) as u64,
            source: Source::of(copy, disks, options),
        })
    }

    fn scheduled(&self) -> ScheduledCopy {
        ScheduledCopy { writes: self.writes, ..self.copy.scheduled(None) }
    }
}

/// `apply` makes urgent moves smallest first. Otherwise the largest go first. Unless the source is above the hard
/// limit, those that grow fast come before either.
fn in_running_order<'a>(
    mut growing: Vec<(&'a GrowingCopy<'a>, bool)>,
    options: &Options,
) -> Vec<(&'a GrowingCopy<'a>, bool)> {
    growing.sort_by_key(|(growing, _)| {
        let growth_urgency = growing.growth.growth_urgency(growing.bytes, options.horizon());
        let order = match growing.source {
            Source::OverLimit => (0, growing.bytes.0),
            Source::Filling => (!growth_urgency, growing.bytes.0),
            Source::Calm => (!growth_urgency, !growing.bytes.0),
        };
        (growing.copy.wave, growing.source, order)
    });
    growing
}

impl Projection<'_> {
    /// A higher throttle at which its moves finish in time.
    fn fast_enough(&self, throttle: Rate) -> Option<Rate> {
        let faster = std::iter::successors(Some(throttle.0.max(1)), |rate| rate.checked_mul(2)).skip(1);
        let mut faster = faster.take_while(|&rate| rate <= FASTEST_THROTTLE.0).map(Rate);
        faster.find(|&rate| self.time_until_full(rate).is_none())
    }

    /// None if each move frees its space in time. Other disks' moves are taken not to hold these up.
    fn time_until_full(&self, throttle: Rate) -> Option<Duration> {
        self.first_full(&self.batches(throttle))
    }

    fn batches(&self, throttle: Rate) -> Vec<Batch> {
        let (mut batches, mut copying) = (Vec::<Batch>::new(), Duration::ZERO);
        for mut group in self.growing.chunk_by(|(a, _), (b, _)| (a.copy.wave, a.source) == (b.copy.wave, b.source)) {
            while let Some((next, _)) = group.first() {
                let copies = group.iter().map(|(growing, _)| growing.scheduled());
                let size = self.limits.batch_size(copies, throttle, next.source != Source::Calm);
                copying = copying.saturating_add(time_to_copy(&group[..size], throttle, self.limits));
                let (first, from) = batches.last().map_or((0, Duration::ZERO), |last| (last.end, last.until));
                let until = copying.saturating_add(self.deletion_delay);
                batches.push(Batch { first, end: first + size, from, until });
                group = &group[size..];
            }
        }
        batches
    }

    /// A disk that would last even if these were one batch lasts through each, so most need no look of their own.
    fn first_full(&self, batches: &[Batch]) -> Option<Duration> {
        let (earliest, latest) = batches.first().zip(batches.last())?;
        let is_full = |time| self.is_full(earliest.first, latest.end, time);
        if !is_full(latest.until) {
            return None;
        }
        if let [only] = batches {
            return Some(first_second(only.from, only.until, is_full));
        }
        let (earlier, later) = batches.split_at(batches.len() / 2);
        self.first_full(earlier).or_else(|| self.first_full(later))
    }

    /// With so many of its copies ended, and so many begun. A disk that does not grow is left to rule 5.
    fn is_full(&self, ended: usize, begun: usize, time: Duration) -> bool {
        let sum = |growing: &[(&GrowingCopy<'_>, bool)],
                   arrives: bool,
                   size: &dyn Fn(&GrowingCopy<'_>) -> Bytes|
         -> Bytes { growing.iter().filter(|it| it.1 == arrives).map(|it| size(it.0)).sum() };
        let (arrived, left) = (&self.growing[..begun], &self.growing[..ended]);
        let (size, growth) =
            (|growing: &GrowingCopy<'_>| growing.bytes, |growing: &GrowingCopy<'_>| growing.growth.within(time));
        let held = (self.load.used + sum(arrived, true, &size)).saturating_sub(sum(left, false, &size));
        let gained = (self.forecast.gain(self.disk, time) + sum(arrived, true, &growth))
            .saturating_sub(sum(left, false, &growth));
        gained > Bytes::ZERO && held + gained >= self.load.capacity
    }
}

fn time_to_copy(batch: &[(&GrowingCopy<'_>, bool)], throttle: Rate, limits: MoveLimits) -> Duration {
    let time = |(bytes, writes): (Bytes, Rate)| left_for_copies(throttle, writes).time_to_copy(bytes);
    let copying = lanes(batch.iter().map(|it| it.0)).into_values().map(time).max().unwrap_or_default();
    let mut schedule = Schedule::default();
    batch.iter().for_each(|(growing, _)| schedule.add_entry(None, [growing.scheduled()]));
    schedule.work().time(copying, limits)
}

fn first_second(start: Duration, end: Duration, holds: impl Fn(Duration) -> bool) -> Duration {
    let (mut early, mut late) = (start.as_secs(), end.as_secs());
    while late - early > 1 {
        let middle = early.midpoint(late);
        (early, late) = if holds(Duration::from_secs(middle)) { (early, middle) } else { (middle, late) };
    }
    Duration::from_secs(late)
}
