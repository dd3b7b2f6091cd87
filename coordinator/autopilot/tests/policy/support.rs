//! Sketched clusters, and passes over them.

use std::time::Duration;

use ballast_autopilot::{Decision, Hold, Memory, PastRun, Policy, Situation, Windows, decide};
use ballast_model::{BrokerId, Bytes, Plan, PlanKind, Site, Snapshot};
use ballast_test_support::Sketch;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Disks hold 100 of these, so that sizes read as percentages.
pub(crate) const GIB: u64 = 1 << 30;

/// Makes passes, and has the checker judge every plan.
#[derive(Default)]
pub(crate) struct Pilot {
    pub policy: Policy,
    pub memory: Memory,
    pub runs: Vec<PastRun>,
    pub drained: Vec<Site>,
}

impl Pilot {
    pub(crate) fn with(policy: Policy) -> Self {
        Self { policy, ..Self::default() }
    }

    pub(crate) fn pass(&mut self, minutes: i64, snapshot: &Snapshot) -> Decision {
        self.pass_at(minute(minutes), snapshot.clone())
    }

    pub(crate) fn pass_at(&mut self, taken_at: Timestamp, snapshot: Snapshot) -> Decision {
        let mut snapshot = Snapshot { taken_at, ..snapshot };
        self.memory.observe(&mut snapshot, &self.policy);
        self.memory.note_demotions(&self.runs, &snapshot);
        let Self { policy, memory, runs, drained } = &*self;
        let decision = decide(Situation { snapshot: &snapshot, memory, runs, drained, policy });
        if let Some(action) = &decision.action {
            let verdict = ballast_check::check(&snapshot, &action.plan, &action.plan.info.as_ref().unwrap().options);
            assert!(!verdict.has_errors(), "at {taken_at}: {:?}", verdict.findings);
        }
        decision
    }
}

/// Minute 0 is the midnight that begins Thursday 1 January 1970, in UTC.
pub(crate) fn minute(minutes: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes)
}

pub(crate) fn windows(texts: &[&str], zone: &str) -> Windows {
    let windows = texts.iter().map(|text| text.parse().unwrap()).collect();
    Windows { windows, time_zone: TimeZone::get(zone).unwrap() }
}

/// Three brokers, this full. Only the four followers of 5 GiB on broker 1 can usefully move, and only to broker 3.
pub(crate) fn filled(percent: [u64; 3]) -> Sketch {
    let sketch = Sketch::brokers(&["", "", ""], 100 * GIB);
    let sketch = (0..4).fold(sketch, |sketch, _| sketch.partition("logs", &[2, 1], 5 * GIB));
    sketch.other(1, 0, (percent[0] - 20) * GIB).other(2, 0, (percent[1] - 20) * GIB).other(3, 0, percent[2] * GIB)
}

/// Fifteen GiB must move.
pub(crate) fn uneven() -> Snapshot {
    filled([70, 50, 30]).build()
}

/// As Kafka shows dead brokers: with no rack and no disks.
pub(crate) fn without(snapshot: &Snapshot, ids: &[i32]) -> Snapshot {
    let mut snapshot = snapshot.clone();
    for &id in ids {
        let broker = &mut snapshot.brokers[id as usize - 1];
        (broker.alive, broker.rack, broker.disks) = (false, None, Vec::new());
        lose_replicas(&mut snapshot, id);
    }
    snapshot
}

pub(crate) fn lose_replicas(snapshot: &mut Snapshot, id: i32) {
    for partition in snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        partition.isr.retain(|&broker| broker != BrokerId(id));
        partition.leader = partition.isr.first().copied();
        for replica in partition.replicas.iter_mut().filter(|replica| replica.broker == BrokerId(id)) {
            (replica.log_dir, replica.bytes) = (None, None);
        }
    }
}

pub(crate) fn run(kind: PlanKind, ended_minute: i64, copied_gib: u64) -> PastRun {
    PastRun {
        started_at: jiff::Timestamp::UNIX_EPOCH,
        left_running: Vec::new(),
        kind: Some(kind),
        ended_at: minute(ended_minute),
        moved: Vec::new(),
        reordered: Vec::new(),
        demoted: Vec::new(),
        copied: Bytes::gib(copied_gib),
        made_cuts: false,
        deletion_delay: Duration::from_secs(60),
        was_cancelled_by_a_person: false,
    }
}

#[track_caller]
pub(crate) fn assert_held(decision: &Decision, holds: &[Hold]) {
    assert_eq!(decision.action.as_ref().map(|action| &action.why), None);
    assert_eq!(decision.notes.iter().map(|note| note.hold).collect::<Vec<_>>(), holds, "{:?}", decision.notes);
}

#[track_caller]
pub(crate) fn planned(decision: Decision, kind: PlanKind) -> Plan {
    let Some(action) = decision.action else { panic!("no plan: {:?}", decision.notes) };
    assert_eq!(action.plan.info.as_ref().unwrap().kind, kind);
    action.plan
}

#[track_caller]
pub(crate) fn rebalanced_gib(decision: Decision) -> u64 {
    planned(decision, PlanKind::Rebalance).summary().unwrap().copied_bytes.0 / GIB
}
