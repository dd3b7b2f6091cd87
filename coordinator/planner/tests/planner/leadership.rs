//! Who leads after a drain, a repair or a change of factor.

use std::collections::BTreeMap;

use ballast_check::check;
use ballast_model::{BrokerId, Options, Plan, Snapshot, TopicPartition};
use ballast_planner::{Repair, drain, repair, replication};
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::jobs::{draining, lists, repaired, with_dead};
use crate::random::pick;
use crate::support::{Fill, GB, brokers, for_each_seed};

type Leaders = BTreeMap<TopicPartition, BrokerId>;

/// Who leads each partition once the plan has run. Asserts that in each one that changes, it is the first replica.
fn leaders(snapshot: &Snapshot, plan: &Plan) -> Leaders {
    let led =
        snapshot.partitions().filter_map(|(topic, it)| Some((TopicPartition::new(&topic.name, it.id), it.leader?)));
    let mut leaders: Leaders = led.collect();
    for (entry, origin) in plan.reassignments().zip(plan.origins()) {
        let (old, first) = (leaders[&entry.name], entry.replicas[0]);
        assert_eq!(origin.elect, old != first && entry.replicas.contains(&old), "{}", entry.name);
        leaders.insert(entry.name.clone(), first);
    }
    leaders
}

/// What each of these brokers leads, of the topics whose names start so.
fn counts(leaders: &Leaders, prefix: &str, brokers: impl IntoIterator<Item = i32>) -> Vec<usize> {
    let count = |id| leaders.iter().filter(|(name, leader)| name.topic.starts_with(prefix) && leader.0 == id).count();
    brokers.into_iter().map(count).collect()
}

fn is_even(counts: &[usize]) -> bool {
    counts.iter().all(|a| counts.iter().all(|b| a.abs_diff(*b) <= 1))
}

fn with_minimum_of_one(mut snapshot: Snapshot) -> Snapshot {
    snapshot.topics.iter_mut().for_each(|topic| topic.min_isr = Some(1));
    snapshot
}

#[test]
fn three_brokers_that_replace_three_lead_evenly_in_total_and_for_each_topic() {
    for_each_seed(300, |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut sketch = brokers(pick(&mut rng, &[&[""; 6], &["a", "b", "c", "a", "b", "c"]]));
        let (topics, most_bytes) = (rng.usize(1..=5), pick(&mut rng, &[0, GB, 20 * GB]));
        let factors = pick::<&[usize]>(&mut rng, &[&[1], &[2], &[3], &[1, 2, 3]]);
        for topic in 0..topics {
            let factor = pick(&mut rng, factors);
            for _ in 0..rng.usize(1..=9) {
                let mut ids = [1, 2, 3];
                rng.shuffle(&mut ids);
                sketch = sketch.partition(&format!("t{topic}"), &ids[..factor], rng.u64(..=most_bytes));
            }
        }
        let snapshot = sketch.build();
        let plan = drain(&snapshot, &draining(&[(1, None), (2, None), (3, None)])).unwrap();
        assert!(!check(&snapshot, &plan, &plan.info.as_ref().unwrap().options).has_errors(), "seed {seed}");
        assert_eq!(plan.origins().len(), snapshot.partitions().count(), "seed {seed}");
        let leaders = leaders(&snapshot, &plan);
        for prefix in (0..topics).map(|topic| format!("t{topic}")).chain([String::new()]) {
            let counts = counts(&leaders, &prefix, 4..=6);
            assert!(is_even(&counts), "seed {seed}: {prefix:?} is led {counts:?}");
        }
    });
}

/// Piled-up leaders, then the squares of the brokers' totals, then those of their counts for each topic.
fn unevenness(snapshot: &Snapshot, staying: usize, leaders: &Leaders) -> [usize; 3] {
    let ids = || snapshot.brokers.iter().map(|broker| broker.id.0);
    let mut sums = [0, counts(leaders, "", ids()).iter().map(|count| count * count).sum(), 0];
    for topic in &snapshot.topics {
        for (id, count) in ids().zip(counts(leaders, &topic.name, ids())) {
            let had = topic.partitions.iter().filter(|partition| partition.replicas[0].broker.0 == id).count();
            sums[0] += count.saturating_sub(had.max(topic.partitions.len().div_ceil(staying))).pow(2);
            sums[2] += count * count;
        }
    }
    sums
}

/// The least unevenness over every choice of leaders for these partitions.
fn least(
    leaders: &mut Leaders,
    open: &[(TopicPartition, Vec<BrokerId>)],
    judge: &dyn Fn(&Leaders) -> [usize; 3],
) -> [usize; 3] {
    let Some(((name, candidates), rest)) = open.split_first() else { return judge(leaders) };
    let with = |&leader: &BrokerId| {
        leaders.insert(name.clone(), leader);
        least(leaders, rest, judge)
    };
    candidates.iter().map(with).min().expect("a candidate")
}

#[test]
fn no_other_choice_of_leaders_is_more_even_and_none_is_dead_or_out_of_sync() {
    for_each_seed(400, |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut sketch = brokers(pick(&mut rng, &[&[""; 5], &["a", "b", "c", "a", "b"]]));
        for _ in 0..9 {
            let mut ids = [1, 2, 3, 4, 5];
            rng.shuffle(&mut ids[..pick(&mut Rng::with_seed(seed), &[3, 4, 5])]);
            sketch =
                sketch.partition(pick(&mut rng, &["a", "a", "b", "c"]), &ids[..rng.usize(1..=3)], rng.u64(..60) * GB);
        }
        let job = rng.u8(..3);
        let mut snapshot = with_minimum_of_one(with_dead(sketch, if job == 0 { &[1] } else { &[] }));
        for partition in snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
            if partition.isr.len() > 1 && rng.u8(..5) == 0 {
                partition.isr.remove(rng.usize(..partition.isr.len()));
                partition.leader = partition.isr.first().copied();
            }
        }
        let (plan, staying) = match job {
            0 => (repaired(&snapshot), 4),
            1 => (drain(&snapshot, &draining(&[(1, None)])).unwrap(), 4),
            _ => (replication(&snapshot, &Options::default(), &snapshot.topics[0].name, rng.usize(1..=3)).unwrap(), 5),
        };
        assert!(!check(&snapshot, &plan, &plan.info.as_ref().unwrap().options).has_errors(), "seed {seed}");
        let mut open = Vec::new();
        for entry in plan.reassignments() {
            let old = snapshot.partition(&entry.name).unwrap();
            let can_lead = |broker: &BrokerId| old.replica(*broker).is_none() || old.isr.contains(broker);
            assert!(can_lead(&entry.replicas[0]), "seed {seed}: {entry:?}");
            // A new copy is not put before a live replica that lags, unless nobody in sync stays.
            let has_laggard = old.brokers().any(|broker| snapshot.is_alive(broker) && !old.isr.contains(&broker))
                && entry.replicas.iter().any(|broker| old.isr.contains(broker));
            let may_lead = |broker: &BrokerId| if has_laggard { old.isr.contains(broker) } else { can_lead(broker) };
            open.push((entry.name.clone(), entry.replicas.iter().copied().filter(may_lead).collect()));
        }
        let (mut leaders, judge) = (leaders(&snapshot, &plan), |it: &Leaders| unevenness(&snapshot, staying, it));
        assert_eq!(judge(&leaders), least(&mut leaders, &open, &judge), "seed {seed}");
    });
}

#[test]
fn a_change_of_factor_shares_out_leaders_that_were_piled_up() {
    for (before, factor) in [(&[1, 2, 3][..], 1), (&[1, 2, 3], 2), (&[1], 2), (&[1], 3)] {
        let snapshot = with_minimum_of_one(brokers(&["a", "b", "c"]).topic("t", before, 6, 10).build());
        let plan = replication(&snapshot, &Options::default(), "t", factor).unwrap();
        assert_eq!(counts(&leaders(&snapshot, &plan), "", 1..=3), [2, 2, 2], "from {before:?} to {factor}");
    }
}

#[test]
fn leaders_that_are_even_already_stay_and_no_topic_is_piled_up_to_mend_the_totals() {
    let sketch = (1..=3).fold(brokers(&[""; 3]), |sketch, broker| sketch.topic("t", &[broker], 2, 10));
    let snapshot = sketch.topic("u", &[1], 9, 1).topic("v", &[2], 9, 1).build();
    let plan = replication(&snapshot, &Options::default(), "t", 3).unwrap();
    assert_eq!(leaders(&snapshot, &plan), leaders(&snapshot, &Plan::default()));
}

#[test]
fn a_repair_shares_out_the_leaders_that_all_failed_over_to_one_broker() {
    let snapshot = with_dead(brokers(&[""; 4]).topic("t", &[1, 2, 3], 6, 10), &[1]);
    assert_eq!(counts(&leaders(&snapshot, &repaired(&snapshot)), "", 2..=4), [2, 2, 2]);
    let sparing = Options { exclude_brokers: vec![BrokerId(3)], ..Options::default() };
    let plan = repair(&snapshot, &sparing, Repair::default()).unwrap();
    assert_eq!(counts(&leaders(&snapshot, &plan), "", 2..=4), [3, 0, 3]);
}

#[test]
fn a_full_disk_is_given_no_replica_for_the_sake_of_leadership() {
    let snapshot = brokers(&[""; 3]).each("t", &[1], &[10; 4]).others(&[0, 800]).build();
    assert_eq!(lists(&snapshot, &drain(&snapshot, &draining(&[(1, None)])).unwrap(), &[]), [[3]; 4]);
}

#[test]
fn thousands_of_partitions_end_evenly_led_too() {
    let mut rng = Rng::with_seed(1);
    let mut sketch = Sketch::brokers(&["a", "b", "c"].repeat(8), 10_000 * GB);
    for partition in 0..3600 {
        let mut ids = [1, 2, 3].map(|rack| rack + 3 * rng.i32(0..4));
        rng.shuffle(&mut ids);
        let topic = partition / 36;
        sketch = sketch.partition(&format!("t{topic:03}"), &ids[..1 + topic % 3], rng.u64(..GB));
    }
    let snapshot = sketch.build();
    let plan = drain(&snapshot, &draining(&(1..=12).map(|id| (id, None)).collect::<Vec<_>>())).unwrap();
    let leaders = leaders(&snapshot, &plan);
    assert_eq!(counts(&leaders, "", 13..=24), [300; 12]);
    assert!(snapshot.topics.iter().all(|topic| counts(&leaders, &topic.name, 13..=24) == [3; 12]));
}

#[test]
fn no_new_copy_is_put_before_a_live_replica_that_lags() {
    let mut snapshot = with_dead(brokers(&[""; 4]).topic("t", &[2, 3, 1], 4, 10), &[1]);
    snapshot.topics[0].partitions.iter_mut().for_each(|partition| partition.isr.truncate(1));
    assert_eq!(lists(&snapshot, &repaired(&snapshot), &[]), [[2, 3, 4]; 4]);
}
