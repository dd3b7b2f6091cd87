//! Small clusters in gigabytes, and plans that have passed the checker.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ballast_check::{Standing, Verdict, check};
use ballast_model::{
    BrokerId, Bytes, Cause, Disk, Goal, Options, Partition, Percent, Plan, Reassignment, Replica, Side, Snapshot,
    Summary, TopicPartition,
};
use ballast_test_support::Sketch;

pub(crate) const GB: u64 = 1 << 30;

/// Brokers with one disk of 1000 GB each.
pub(crate) fn brokers(racks: &[&str]) -> Sketch {
    Sketch::brokers(racks, 1000 * GB)
}

pub(crate) trait Fill {
    /// One partition of each size, all on the same brokers. Each is a topic of its own, so rule 6 stays out of the way.
    fn each(self, prefix: &str, brokers: &[i32], sizes: &[u64]) -> Self;
    /// Partitions of one topic and one size, all on the same brokers.
    fn topic(self, name: &str, brokers: &[i32], count: usize, size: u64) -> Self;
    /// Other files on the first disk of brokers 1, 2 and so on.
    fn others(self, sizes: &[u64]) -> Self;
}

impl Fill for Sketch {
    fn each(self, prefix: &str, brokers: &[i32], sizes: &[u64]) -> Self {
        let add = |sketch: Self, (number, size)| sketch.partition(&format!("{prefix}{number}"), brokers, size * GB);
        sizes.iter().enumerate().fold(self, add)
    }

    fn topic(self, name: &str, brokers: &[i32], count: usize, size: u64) -> Self {
        (0..count).fold(self, |sketch, _| sketch.partition(name, brokers, size * GB))
    }

    fn others(self, sizes: &[u64]) -> Self {
        (1..).zip(sizes).fold(self, |sketch, (broker, size)| sketch.other(broker, 0, size * GB))
    }
}

pub(crate) fn move_leaders() -> Options {
    Options { move_leaders: true, ..Options::default() }
}

pub(crate) fn max_used(percent: f64, options: Options) -> Options {
    Options { goal: Goal::MaxUsed(Percent(percent)), ..options }
}

pub(crate) fn partition_mut<'a>(snapshot: &'a mut Snapshot, topic: &str) -> &'a mut Partition {
    &mut snapshot.topics.iter_mut().find(|known| known.name == topic).expect("a sketched topic").partitions[0]
}

pub(crate) struct Outcome {
    pub plan: Plan,
    pub summary: Summary,
    pub verdict: Verdict,
}

#[track_caller]
pub(crate) fn rebalance(snapshot: &Snapshot, options: &Options) -> Outcome {
    let outcome = checked(snapshot, options, ballast_planner::rebalance(snapshot, options).expect("a plan"));
    let above = |disk: &ballast_check::DiskOutcome| disk.standing == Standing::Above;
    let unsettled: BTreeMap<_, _> = outcome.verdict.unsettled().map(|disk| (&disk.disk, above(disk))).collect();
    let named = outcome.summary.shortfalls.iter().map(|short| (&short.disk, short.side == Side::Above)).collect();
    assert_eq!(unsettled, named, "the shortfalls are the disks that the checker finds unsettled");
    assert_eq!(outcome.summary.floor_bytes, outcome.verdict.floor_bytes);
    outcome
}

/// Asserts that the checker finds nothing, and that the plan's summary has the checker's figures.
#[track_caller]
pub(crate) fn checked(snapshot: &Snapshot, options: &Options, plan: Plan) -> Outcome {
    let verdict = check(snapshot, &plan, options);
    assert_eq!(verdict.findings, []);
    assert_eq!(verdict.in_place, [], "entries that change nothing");
    let summary = plan.summary().expect("a summary").clone();
    assert_eq!(
        (summary.band, summary.copied_bytes, summary.moves, summary.estimated_seconds),
        (verdict.band, verdict.copied_bytes, verdict.copies.len(), verdict.estimated_seconds)
    );
    Outcome { plan, summary, verdict }
}

impl Outcome {
    /// Each copy's source, target and gigabytes, sorted.
    pub(crate) fn moves(&self) -> Vec<(i32, i32, u64)> {
        let moves = self.verdict.copies.iter().map(|copy| {
            (copy.from.as_ref().expect("a source").broker.0, copy.to.broker.0, copy.bytes.expect("a size").0 / GB)
        });
        let mut moves: Vec<_> = moves.collect();
        moves.sort_unstable();
        moves
    }

    pub(crate) fn topics(&self) -> Vec<&str> {
        let mut topics: Vec<_> = self.plan.reassignments().map(|entry| entry.name.topic.as_str()).collect();
        topics.sort_unstable();
        topics
    }

    /// The gigabytes that each live disk of known size ends with.
    pub(crate) fn after(&self) -> Vec<u64> {
        self.verdict.disks.iter().map(|disk| disk.after_bytes.0 / GB).collect()
    }

    /// What keeps a broker's disk outside the band, and its two sentences.
    #[track_caller]
    pub(crate) fn why(&self, broker: i32) -> (Cause, String) {
        let short = self.summary.shortfalls.iter().find(|short| short.disk.broker.0 == broker).expect("a shortfall");
        (short.cause, format!("{} {}", short.blocked_by, short.remedy))
    }
}

/// The bytes above the hard limit, and those outside the band, of the disks that count.
pub(crate) fn harm(snapshot: &Snapshot, verdict: &Verdict, options: &Options) -> (Bytes, Bytes) {
    let (mut above_limit, mut outside) = (Bytes::ZERO, Bytes::ZERO);
    for disk in verdict.disks.iter().filter(|disk| disk.standing != Standing::Excluded) {
        let described = snapshot.broker(disk.disk.broker).and_then(|broker| broker.disk_of(&disk.disk.log_dir));
        above_limit += disk.after_bytes.saturating_sub(options.hard_limit.of(disk.capacity_bytes));
        outside += disk.after_bytes.saturating_sub(verdict.band.high.of(disk.capacity_bytes));
        if described.expect("a listed disk").cordoned_dirs.is_empty() {
            outside += verdict.band.low.of(disk.capacity_bytes).saturating_sub(disk.after_bytes);
        }
    }
    (above_limit, outside)
}

/// The cluster once Kafka has carried the plan out.
pub(crate) fn after(snapshot: &Snapshot, plan: &Plan) -> Snapshot {
    let mut next = snapshot.clone();
    for entry in plan.reassignments() {
        let old = snapshot.partition(&entry.name).expect("a known partition");
        let replicas: Vec<Replica> = (entry.targets())
            .map(|(broker, log_dir)| match (old.replica(broker), log_dir) {
                (Some(stays), None) => stays.clone(),
                (local, _) => Replica {
                    log_dir: log_dir.or_else(|| snapshot.broker(broker)?.log_dirs().next()).cloned(),
                    bytes: local.map_or(old.copy_bytes(), Replica::copy_bytes),
                    ..Replica::on(broker)
                },
            })
            .collect();
        for (replica, arrives) in
            old.replicas.iter().map(|old| (old, false)).chain(replicas.iter().map(|new| (new, true)))
        {
            if let Some(used) = disk_mut(&mut next, replica).and_then(|disk| disk.used_bytes.as_mut()) {
                let size = replica.bytes.unwrap_or_default();
                *used = if arrives { *used + size } else { used.saturating_sub(size) };
            }
        }
        let topic = next.topics.iter_mut().find(|topic| topic.name == entry.name.topic).expect("a known topic");
        let (leader, isr) = (entry.replicas.first().copied(), entry.replicas.clone());
        topic.partitions[entry.name.partition as usize] = Partition { leader, isr, replicas, ..old.clone() };
    }
    next.validated().expect("a consistent cluster")
}

/// How many named racks these brokers are in.
fn named_racks(snapshot: &Snapshot, brokers: impl Iterator<Item = BrokerId>) -> usize {
    brokers.filter_map(|id| snapshot.broker(id)?.rack.as_ref()).collect::<BTreeSet<_>>().len()
}

/// Whether an entry leaves its partition in fewer named racks.
pub(crate) fn loses_named_rack(snapshot: &Snapshot, entry: &Reassignment) -> bool {
    let before = snapshot.partition(&entry.name).expect("a known partition").brokers();
    named_racks(snapshot, entry.replicas.iter().copied()) < named_racks(snapshot, before)
}

pub(crate) fn disk_mut<'a>(snapshot: &'a mut Snapshot, replica: &Replica) -> Option<&'a mut Disk> {
    let broker = snapshot.brokers.iter_mut().find(|broker| broker.id == replica.broker)?;
    broker.disks.iter_mut().find(|disk| replica.log_dir.as_ref().is_some_and(|dir| disk.log_dirs.contains(dir)))
}

/// Marks a partition as on its way from one broker to another, where nothing has arrived yet.
pub(crate) fn start_move(partition: &mut Partition, from: BrokerId, to: BrokerId) {
    partition.replicas.push(Replica { log_dir: Some("/data/0".into()), bytes: Some(Bytes::ZERO), ..Replica::on(to) });
    (partition.adding, partition.removing) = (vec![to], vec![from]);
}

pub(crate) fn names(names: &[&str]) -> Vec<TopicPartition> {
    names.iter().map(|name| name.parse().expect("a partition")).collect()
}

/// `BALLAST_SEEDS=500` tries that many seeds, and `BALLAST_SEEDS=17..18` replays one.
pub(crate) fn seeds(by_default: u64) -> Range<u64> {
    let Ok(text) = std::env::var("BALLAST_SEEDS") else { return 0..by_default };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    let number = |text: &str| text.parse().expect("BALLAST_SEEDS is a count, such as 500, or a range, such as 17..18");
    number(first)..number(end)
}

/// Runs every seed, and then names all that failed.
pub(crate) fn for_each_seed(by_default: u64, test: fn(u64)) {
    let failed: Vec<u64> = seeds(by_default).filter(|&seed| std::panic::catch_unwind(|| test(seed)).is_err()).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed; replay seed N with BALLAST_SEEDS=N..N+1");
}
