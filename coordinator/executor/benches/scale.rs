//! Prints what ten times the moves cost, in a model of Kafka.

#[path = "../tests/scale/model.rs"]
mod model;

use model::{Cost, drain};

/// The quickest run is the least disturbed.
const RUNS: usize = 5;

fn main() {
    println!(
        "{:>6} {:>11} {:>9} {:>6} {:>16} {:>8}   Over the row above",
        "Moves", "Topics of", "Requests", "Syncs", "Partitions read", "CPU"
    );
    for topic_size in [1, 100, 40_000] {
        let mut last: Option<Cost> = None;
        for moves in [400, 4_000, 40_000] {
            let Some(cost) = (0..RUNS).map(|_| drain(moves, topic_size)).min_by_key(|cost| cost.cpu) else { continue };
            let Cost { requests, syncs, partitions_read, cpu } = cost;
            let ratios = last.replace(cost).map(|last| {
                format!(
                    "{:.1} times the requests, {:.1} times the CPU",
                    requests as f64 / last.requests as f64,
                    cpu.div_duration_f64(last.cpu)
                )
            });
            let (seconds, ratios) = (cpu.as_secs_f64(), ratios.unwrap_or_default());
            println!(
                "{moves:>6} {topic_size:>11} {requests:>9} {syncs:>6} {partitions_read:>16} {seconds:>6.2} s   {ratios}"
            );
        }
    }
}
