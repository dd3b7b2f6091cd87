//! `ballast capacity` and `plan --add-broker`.
#![expect(clippy::unwrap_used, reason = "test helpers")]

mod adding;
mod cases;
mod property;

use ballast_model::Snapshot;
use ballast_test_support::Sketch;
use serde_json::Value;

use crate::page::holding;

const GIB: u64 = 1 << 30;

/// Brokers of 1000 GiB, with `count` partitions of a topic `t` dealt out in turn, each to `factor` neighbours.
fn even(racks: &[&str], factor: usize, count: usize, gib: u64) -> Sketch {
    (0..count).fold(Sketch::brokers(racks, 1000 * GIB), |sketch, number| {
        let brokers: Vec<_> = (number..number + factor).map(|it| (it % racks.len()) as i32 + 1).collect();
        sketch.partition("t", &brokers, gib * GIB)
    })
}

fn with_min_isr(sketch: Sketch, least: usize) -> Snapshot {
    let mut snapshot = sketch.build();
    snapshot.topics.iter_mut().for_each(|topic| topic.min_isr = Some(least));
    snapshot
}

#[track_caller]
fn answers(snapshot: &Snapshot, flags: &str) -> Value {
    holding(snapshot).run(&format!("capacity --snapshot s.json --json {flags}")).exits(0).json()
}

/// One field of each item.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
