//! A throttled rebalance of large partitions, against the throttle's own limit: the most bytes that any broker sends
//! or receives, over the rate.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::{BrokerId, Cluster, wait_until};

use crate::plan::{Plan, run, seconds_of};
use crate::targets::{ESTIMATE_OVER_TIME, Misses, TIME_OVER_LIMIT, load_average};
use crate::topics::{self, Placements};

const RATE: Rate = Rate(5 << 20);
const TOPICS: [&str; 4] = ["clicks", "logs", "orders", "payments"];
const PARTITIONS: u64 = 10;
/// Under 16 MiB a move counts as small, and other limits apply to it.
const SMALLEST_MIB: u64 = 17;
/// A shorter run would mostly measure how a throttle starts and ends.
const SHORTEST_LIMIT: Duration = Duration::from_secs(60);
/// A throttle remembers this much of the past, and the second run must not pay for the first.
const THROTTLE_MEMORY: Duration = Duration::from_secs(11);

type Contender = fn(&Cluster, &Plan) -> Result<()>;

struct Ratios {
    time_over_limit: f64,
    estimate_over_time: f64,
}

pub(crate) fn compare(cluster: &Cluster, misses: &mut Misses) -> Result<()> {
    println!("\nLarge partitions, throttled to {RATE}");
    println!("Run by                         Moves Busiest broker    Limit     Took  Ratio  Estimate/took  Load");
    let ours = measure(cluster, "ballast apply", apply)?;
    misses.judge("large", "the time over the throttle's limit", ours.time_over_limit, TIME_OVER_LIMIT);
    misses.judge("large", "the estimate over the time", ours.estimate_over_time, ESTIMATE_OVER_TIME);
    measure(cluster, "kafka-reassign-partitions.sh", stock_tool).map(drop)
}

fn measure(cluster: &Cluster, name: &str, contender: Contender) -> Result<Ratios> {
    let client = cluster.client()?;
    fill(cluster)?;
    let before = client.placements()?;
    let plan = Plan::make(cluster, &["--throttle", &RATE.0.to_string()])?;
    let busiest = most_bytes_through_a_broker(cluster, &before, &plan.after)?;
    let limit = RATE.time_to_copy(busiest);
    ensure!(limit >= SHORTEST_LIMIT, "the plan has only {limit:?} of copying");
    thread::sleep(THROTTLE_MEMORY);

    let (took, limit) = (seconds_of(|| contender(cluster, &plan))?, limit.as_secs_f64());
    ensure!(client.placements()? == plan.after, "{name} did not carry the plan out");
    let (time_over_limit, estimate_over_time) = (took / limit, plan.estimated_seconds / took);
    let (moves, busiest, load) = (plan.moves, busiest.to_string(), load_average()?);
    println!(
        "{name:<30} {moves:>5} {busiest:>14} {limit:>6.1} s {took:>6.1} s {time_over_limit:>6.2} \
         {estimate_over_time:>14.2}  {load}"
    );
    // The stock tool's rates would otherwise stay for the next case.
    cluster.reassign(&plan.file, &["--verify"])?;
    topics::delete_all(cluster)?;
    Ok(Ratios { time_over_limit, estimate_over_time })
}

/// Until the command has ended, with its throttles removed.
fn apply(cluster: &Cluster, plan: &Plan) -> Result<()> {
    run(&mut plan.apply_command(cluster)?).map(drop)
}

/// Until the last move has ended. The `--verify` that removes its throttles is not counted.
fn stock_tool(cluster: &Cluster, plan: &Plan) -> Result<()> {
    let client = cluster.client()?;
    cluster.reassign(&plan.file, &["--execute", "--throttle", &RATE.0.to_string()])?;
    wait_until("the moves end", || Ok(client.placements()? == plan.after))
}

/// Broker 1 follows every partition, brokers 2 and 3 lead half each, and broker 4 is empty.
fn fill(cluster: &Cluster) -> Result<()> {
    let replicas = |id: u64| if id.is_multiple_of(2) { &[2, 1][..] } else { &[3, 1] };
    let partitions: Vec<_> = (0..PARTITIONS).map(|id| (replicas(id), Bytes::mib(SMALLEST_MIB + id % 9))).collect();
    TOPICS.iter().try_for_each(|topic| cluster.client()?.create_topic(topic, &partitions))
}

fn most_bytes_through_a_broker(cluster: &Cluster, before: &Placements, after: &Placements) -> Result<Bytes> {
    let (mut sent, mut received) = (BTreeMap::<BrokerId, Bytes>::new(), BTreeMap::<BrokerId, Bytes>::new());
    for (name, was) in before {
        let leader = was.leader.with_context(|| format!("{name} has no leader"))?;
        let size = Bytes(fs::metadata(cluster.broker(leader).log_dirs[0].segment(name))?.len());
        for &target in after[name].replicas.iter().filter(|broker| !was.replicas.contains(broker)) {
            *sent.entry(leader).or_default() += size;
            *received.entry(target).or_default() += size;
        }
    }
    sent.into_values().chain(received.into_values()).max().context("the plan moves nothing")
}
