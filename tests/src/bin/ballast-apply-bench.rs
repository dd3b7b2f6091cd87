//! Times a throttled rebalance on idle Kafka, by `ballast apply` and by the stock tool, against the throttle's own
//! limit: the most bytes that any broker sends or receives, over the rate.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::{BrokerId, Cluster, PartitionName, Placement, Recipe, Run, wait_until};
use serde_json::Value;

const RATE: Rate = Rate(5 << 20);
const TOPICS: [&str; 4] = ["clicks", "logs", "orders", "payments"];
const PARTITIONS: u64 = 30;
const PLAN: &str = "plan.json";
/// A shorter run would mostly measure how a throttle starts and ends.
const SHORTEST_LIMIT: Duration = Duration::from_secs(60);
/// A throttle remembers this much of the past, and the second run must not pay for the first.
const THROTTLE_MEMORY: Duration = Duration::from_secs(11);

type Placements = BTreeMap<PartitionName, Placement>;
type Contender = fn(&Cluster, &Placements) -> Result<()>;

fn main() -> Result<()> {
    // Fetches are as Kafka's defaults have them, not as small and quick as the tests'.
    let recipe = Recipe::default().brokers_in_racks(&["a", "b", "c", "d"]).disk_size(Bytes::mib(1024)).with_agents();
    let recipe = recipe.setting("replica.fetch.max.bytes", "1048576").setting("replica.fetch.backoff.ms", "1000");
    let cluster = Cluster::start(&recipe)?;
    println!("Four brokers on {} cores, throttled to {RATE}\n", thread::available_parallelism()?);
    println!(
        "{:<30} {:>5} {:>14} {:>8} {:>8} {:>6}  Load",
        "Run by", "Moves", "Busiest broker", "Limit", "Took", "Ratio"
    );
    measure(&cluster, "ballast apply", apply)?;
    measure(&cluster, "kafka-reassign-partitions.sh", stock_tool)
}

fn measure(cluster: &Cluster, name: &str, contender: Contender) -> Result<()> {
    let client = cluster.client()?;
    fill(cluster)?;
    let before = client.placements()?;
    let (moves, after) = plan(cluster, &before)?;
    let busiest = most_bytes_through_a_broker(cluster, &before, &after)?;
    let limit = RATE.time_to_copy(busiest);
    ensure!(limit >= SHORTEST_LIMIT, "the plan has only {limit:?} of copying");
    thread::sleep(THROTTLE_MEMORY);

    let start = Instant::now();
    contender(cluster, &after)?;
    let (took, limit) = (start.elapsed().as_secs_f64(), limit.as_secs_f64());
    ensure!(client.placements()? == after, "{name} did not carry the plan out");
    let load = fs::read_to_string("/proc/loadavg")?;
    let (load, busiest) = (load.split(' ').next().unwrap_or_default(), busiest.to_string());
    println!("{name:<30} {moves:>5} {busiest:>14} {limit:>6.1} s {took:>6.1} s {:>6.2}  {load}", took / limit);

    client.delete_topics(&TOPICS)?;
    let is_replica = |entry: &String| TOPICS.iter().any(|topic| entry.starts_with(topic));
    cluster.log_dirs().try_for_each(|dir| wait_until("it is empty", || Ok(!dir.entries()?.iter().any(is_replica))))
}

/// Until the command has ended, with its throttles removed.
fn apply(cluster: &Cluster, _: &Placements) -> Result<()> {
    let mut apply = cluster.ballast(&["apply", PLAN, "--yes", "--throttle", &RATE.0.to_string()])?;
    apply.args(cluster.agent_flags()?).succeed().map(drop)
}

/// Until the last move has ended. The `--verify` that would remove its throttles is not counted.
fn stock_tool(cluster: &Cluster, after: &Placements) -> Result<()> {
    let client = cluster.client()?;
    cluster.reassign(&cluster.scratch().join(PLAN), &["--execute", "--throttle", &RATE.0.to_string()])?;
    wait_until("the moves end", || Ok(client.placements()? == *after))
}

/// Broker 1 follows every partition, brokers 2 and 3 lead half each, and broker 4 is empty.
fn fill(cluster: &Cluster) -> Result<()> {
    let partition = |id: u64| (if id.is_multiple_of(2) { &[2, 1][..] } else { &[3, 1] }, Bytes::mib(3 + id % 9));
    let partitions: Vec<_> = (0..PARTITIONS).map(partition).collect();
    TOPICS.iter().try_for_each(|topic| cluster.client()?.create_topic(topic, &partitions))
}

/// Writes the plan, and returns its number of moves and the placements that it leads to.
fn plan(cluster: &Cluster, before: &Placements) -> Result<(usize, Placements)> {
    cluster.ballast(&["plan", "-o", PLAN])?.args(cluster.agent_flags()?).succeed()?;
    let plan: Value = serde_json::from_slice(&fs::read(cluster.scratch().join(PLAN))?)?;
    ensure!(plan["ballast"]["later_waves"] == Value::Array(Vec::new()), "the stock tool runs only the first wave");
    let (moves, mut after) = (plan["partitions"].as_array().context("the plan has no partitions")?, before.clone());
    for moved in moves {
        let name = format!("{}-{}", moved["topic"].as_str().unwrap_or_default(), moved["partition"]);
        after.insert(name, Placement::healthy(&serde_json::from_value::<Vec<BrokerId>>(moved["replicas"].clone())?));
    }
    Ok((moves.len(), after))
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
