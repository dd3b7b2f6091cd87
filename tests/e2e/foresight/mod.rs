//! Rates and forecasts under a steady producer, on the cluster of `cutting`, with agents that have a short window.

mod gauge;
mod relief;

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::{Agent, Broker, Cluster, Program, Run, SteadyProducer, wait_until};
use serde_json::{Value, json};

use self::gauge::{Gauge, disk_bytes, log_bytes};
use crate::common::{Snapshot, find, items, partition_name, read_json};
use crate::cutting::lease;
use crate::operator::by_hand;

pub(crate) const WINDOW: Duration = Duration::from_secs(20);
/// To each of three partitions. Broker 1 holds them all, and would last for five minutes.
const RATE: Rate = Rate(48 << 10);
const IDLE_SIZE: Bytes = Bytes::mib(4);
/// How far off the level is that stands for a full disk.
const UNTIL_FULL: Duration = Duration::from_secs(20);

/// One test, since each step needs the same long watch.
#[test]
fn a_steady_producers_rate_is_measured_its_full_disk_foreseen_and_its_partition_moved_in_time() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_topic("idle", &[(&[1], IDLE_SIZE), (&[2], IDLE_SIZE), (&[3], IDLE_SIZE)])?;
    client.create_topic("hot", &[(&[1, 2], Bytes::ZERO), (&[2, 1], Bytes::ZERO), (&[3, 1], Bytes::ZERO)])?;
    client.set_topic_configs("hot", &[("segment.bytes", "1048576"), ("retention.ms", "3600000")])?;
    let (folder, dir) = (cluster.broker(1).log_dirs[0].file("hot-0"), cluster.broker(1).log_dirs[0].file(""));
    let (appended, used) = (Gauge::start(move || log_bytes(&folder)), Gauge::start(move || disk_bytes(&dir)));
    let producer = SteadyProducer::start(&client, "hot", 3, RATE)?;
    wait_until("the producer is under way", || Ok(appended.latest() > RATE.0))?;

    let agents = cluster.brokers().iter().map(|broker| watchful_agent(&cluster, broker)).collect::<Result<Vec<_>>>()?;
    let flags: Vec<_> = (1..).zip(&agents).map(|(id, agent)| format!("--agent={id}={}", agent.address)).collect();
    let began = Instant::now();
    wait_until("there is a first estimate", || {
        Ok(rate(&Snapshot::take(&cluster, &flags)?, "hot-0").is_ok_and(|it| it > 0.0))
    })?;
    wait_until("the agents have watched for a window", || Ok(began.elapsed() > WINDOW))?;

    let snapshot = the_rates_are_true(&cluster, &flags, &appended, &used)?;
    let keeping = &find(&snapshot.json["topics"], "name", "hot")?["keeping"];
    assert_eq!([&keeping["ms"], &keeping["segment_bytes"]], [3_600_000, 1_048_576]);
    only_a_horizon_moves_a_hot_partition(&cluster)?;
    the_time_until_full_comes_true(&cluster, &flags, &used)?;
    a_copy_that_now_leads_is_not_taken_for_writes(&cluster, &flags)?;
    producer.stop()
}

pub(crate) fn watchful_agent(cluster: &Cluster, broker: &Broker) -> Result<Agent> {
    let (properties, window) = (broker.server_properties().to_string_lossy(), format!("{}s", WINDOW.as_secs()));
    let flags = ["--server-properties", &properties, "--rate-window", &window];
    cluster.start_agent_with((Ipv4Addr::LOCALHOST, 0).into(), &flags)
}

fn rate(snapshot: &Snapshot, partition: &str) -> Result<f64> {
    snapshot.partition(partition)?["writes"]["rate"].as_f64().with_context(|| format!("{partition} has no rate"))
}

/// Each is what was reported over the truth. A machine that stalls upsets one measurement, and a wrong method most.
pub(crate) fn ensure_median_is_near_one(what: &str, mut ratios: Vec<f64>, tolerance: f64) -> Result<()> {
    ratios.sort_by(f64::total_cmp);
    let comparison = format!("{what}, over the truth: {ratios:.2?}");
    ensure!((ratios[ratios.len() / 2] - 1.0).abs() <= tolerance, comparison);
    println!("{comparison}");
    Ok(())
}

fn the_rates_are_true(cluster: &Cluster, flags: &[String], appended: &Gauge, used: &Gauge) -> Result<Snapshot> {
    let (mut writes, mut growths) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        std::thread::sleep(WINDOW / 10);
        let snapshot = Snapshot::take(cluster, flags)?;
        writes.push(rate(&snapshot, "hot-0")? / appended.rate_over(WINDOW));
        growths
            .push(snapshot.disk(1)?["net_growth"].as_f64().context("the disk has no growth")? / used.rate_over(WINDOW));
        ensure!(rate(&snapshot, "idle-0")? == 0.0, "an idle partition has a rate");
    }
    ensure_median_is_near_one("the write rate", writes, 0.1)?;
    ensure_median_is_near_one("the disk's growth", growths, 0.1)?;
    let snapshot = Snapshot::take(cluster, flags)?;
    ensure!(snapshot.partition("hot-0")?["writes"]["estimated"].is_null(), "it is still an estimate");
    Ok(snapshot)
}

/// For the commands that read the snapshot last taken.
fn offline(cluster: &Cluster, arguments: &[&str]) -> Result<String> {
    let mut command = Program::Ballast.command()?;
    Ok(command.current_dir(cluster.scratch()).args(arguments).arg("--snapshot=snapshot.json").succeed()?.stdout)
}

/// The brokers hold three, two and one hot replicas, which are still far smaller than the idle ones.
fn only_a_horizon_moves_a_hot_partition(cluster: &Cluster) -> Result<()> {
    let moves = |flags: &[&str]| -> Result<Vec<(String, Value)>> {
        offline(cluster, &[&["plan", "--tolerance=15", "-o", "foresight.json"], flags].concat())?;
        let plan = read_json(&cluster.scratch().join("foresight.json"))?;
        Ok(items(&plan["partitions"]).iter().map(|it| (partition_name(it), it["replicas"].clone())).collect())
    };
    assert_eq!(moves(&[])?, []);
    let planned = moves(&["--horizon=200s"])?;
    ensure!(!planned.is_empty() && planned.iter().all(|(name, _)| name.starts_with("hot-")), "{planned:?}");
    assert!(planned.iter().any(|(_, replicas)| replicas[1] == json!(3)), "{planned:?}");
    Ok(())
}

fn the_time_until_full_comes_true(cluster: &Cluster, flags: &[String], used: &Gauge) -> Result<()> {
    let foresee = |_| -> Result<(u64, u64, f64)> {
        std::thread::sleep(WINDOW / 10);
        let level = used.latest() + 3 * RATE.bytes_in(UNTIL_FULL).0;
        let snapshot = Snapshot::take(cluster, &[flags, &[format!("--capacity=1={level}B")]].concat())?;
        let status: Value = serde_json::from_str(&offline(cluster, &["status", "--json"])?)?;
        let foreseen =
            find(&status["disks"], "broker", 1)?["seconds_until_full"].as_f64().context("no time is given")?;
        Ok((snapshot.disk(1)?["used_bytes"].as_u64().context("its use is unknown")?, level, foreseen))
    };
    let ratio = |(start, level, foreseen)| {
        wait_until("the disk reaches the level", || Ok(used.reached(level).is_some()))?;
        let (Some(start), Some(end)) = (used.reached(start), used.reached(level)) else {
            bail!("it never held {start}")
        };
        Ok(foreseen / (end - start).as_secs_f64())
    };
    let forecasts = (0..3).map(foresee).collect::<Result<Vec<_>>>()?;
    ensure_median_is_near_one("the seconds until full", forecasts.into_iter().map(ratio).collect::<Result<_>>()?, 0.2)
}

fn a_copy_that_now_leads_is_not_taken_for_writes(cluster: &Cluster, flags: &[String]) -> Result<()> {
    cluster.reassign(&by_hand(cluster, &[("idle-2", &[2])])?, &["--execute"])?;
    wait_until("the copy leads, and has a rate", || {
        let snapshot = Snapshot::take(cluster, flags)?;
        let (rate, other_growth) = (rate(&snapshot, "idle-2").ok(), &snapshot.disk(2)?["other_growth"]);
        ensure!(rate.is_none_or(|rate| rate == 0.0), "the copy is written at {rate:?}");
        // The metadata log grows a little. The copy would be 200 KiB/s over the window.
        ensure!(other_growth.as_u64().is_none_or(|it| it < 20 << 10), "other files grow at {other_growth}");
        Ok(rate.is_some() && snapshot.partition("idle-2")?["leader"] == 2)
    })
}
