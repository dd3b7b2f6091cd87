//! Every rule, broken and kept, through the crate's one entry point.

mod controls;
mod entries;
mod growth;
mod jobs;
mod leaders;
mod placement;
mod space;

use ballast_check::{Rule, Severity, Verdict, check};
use ballast_model::{BrokerId, Options, Partition, Plan, PlanInfo, PlanKind, Reassignment, Snapshot};
use ballast_test_support::Sketch;

/// Racks a, b, c, a, b, c, with 1000 bytes each. `t-0` is 100 bytes, on brokers 1 and 2.
fn cluster() -> Sketch {
    Sketch::brokers(&["a", "b", "c", "a", "b", "c"], 1000).partition("t", &[1, 2], 100)
}

/// The same with a seventh broker, in rack b, that has two disks.
fn cluster_with_two_disks() -> Sketch {
    cluster().broker("b", &[1000, 1000])
}

fn ids(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}

fn first_partition(snapshot: &mut Snapshot) -> &mut Partition {
    &mut snapshot.topics[0].partitions[0]
}

fn entry(name: &str, brokers: &[i32]) -> Reassignment {
    Reassignment::to_brokers(name.parse().expect("a partition"), ids(brokers))
}

/// Names the log dir of the last replica.
fn entry_into(name: &str, brokers: &[i32], log_dir: &str) -> Reassignment {
    let mut entry = entry(name, brokers);
    entry.log_dirs[brokers.len() - 1] = Some(log_dir.into());
    entry
}

fn own(waves: Vec<Vec<Reassignment>>) -> Plan {
    let info = PlanInfo {
        cuts: Vec::new(),
        kind: PlanKind::Rebalance,
        options: Options::default(),
        cluster_id: Some("sketch".to_owned()),
        planned_at: None,
        summary: None,
        origins: Vec::new(),
    };
    Plan { waves, info: Some(info) }
}

fn judge(snapshot: &Snapshot, entries: &[Reassignment]) -> Verdict {
    judge_with(snapshot, entries, &Options::default())
}

fn judge_with(snapshot: &Snapshot, entries: &[Reassignment], options: &Options) -> Verdict {
    check(snapshot, &own(vec![entries.to_vec()]), options)
}

fn rules(verdict: &Verdict) -> Vec<Rule> {
    verdict.findings.iter().map(|finding| finding.rule).collect()
}

#[track_caller]
fn assert_kept(snapshot: &Snapshot, entries: &[Reassignment]) {
    assert_eq!(judge(snapshot, entries).findings, []);
}

/// The entries break this rule alone: an error in Ballast's own plan, and `elsewhere` in any other file.
#[track_caller]
fn assert_broken(snapshot: &Snapshot, entries: &[Reassignment], rule: Rule, elsewhere: Severity) {
    let foreign = Plan { waves: vec![entries.to_vec()], info: None };
    for (plan, severity) in [(own(foreign.waves.clone()), Severity::Error), (foreign, elsewhere)] {
        let verdict = check(snapshot, &plan, &Options::default());
        let found: Vec<_> = verdict.findings.iter().map(|finding| (finding.rule, finding.severity)).collect();
        assert_eq!(found, [(rule, severity)], "{:#?}", verdict.findings);
        assert_eq!(verdict.has_errors(), severity == Severity::Error);
        assert!(verdict.findings[0].message.contains("; "), "no cure in {:?}", verdict.findings[0].message);
    }
}

/// `t-0` is on its way from broker 2 to broker 5, where 30 of its 100 bytes have arrived.
fn start_moving(snapshot: &mut Snapshot) {
    let partition = first_partition(snapshot);
    let mut new = partition.replicas[1].clone();
    (new.broker, new.bytes) = (BrokerId(5), Some(ballast_model::Bytes(30)));
    partition.replicas.insert(1, new);
    (partition.adding, partition.removing) = (ids(&[5]), ids(&[2]));
    *snapshot.brokers[4].disks[0].used_bytes.get_or_insert_default() += ballast_model::Bytes(30);
}
