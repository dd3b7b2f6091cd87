//! Rates, `plan --traffic` and `plan demote`, under steady producers and two groups. Broker 4 has just been added.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::{BrokerId, Cluster, Recipe, SteadyProducer, Traffic, wait_until};

use crate::common::{Snapshot, assert_says, plan, without_agents_on_disks_of};
use crate::foresight::{WINDOW, ensure_median_is_near_one, watchful_agent};
use crate::operator::Operator;

const DISK_SIZE: Bytes = Bytes::mib(200);
const PARTITIONS: i32 = 12;
/// Each topic, with the rate of each partition and the number of groups that read it.
const TOPICS: [(&str, Rate, u64); 2] = [("hot", Rate(48 << 10), 2), ("warm", Rate(16 << 10), 1)];
const MEASURED_FOR: Duration = Duration::from_secs(15);

/// One test, since each step needs the same long watch.
#[test]
fn rates_are_true_one_plan_brings_in_a_new_broker_and_a_demoted_one_leads_nothing() -> Result<()> {
    let cluster = Recipe::default().brokers_in_racks(&["a"; 4]).disk_size(DISK_SIZE).with_jmx().lease()?;
    let client = cluster.client()?;
    let lists: Vec<Vec<BrokerId>> = (0..PARTITIONS).map(|id| vec![1 + id % 3, 1 + (id + 1) % 3]).collect();
    client.create_topic("cold", &lists.iter().map(|list| (&list[..], Bytes::mib(5))).collect::<Vec<_>>())?;
    TOPICS.iter().try_for_each(|(topic, ..)| client.create_empty_topic(topic, &lists, &[]))?;
    let ledger = Traffic::start(&client)?;
    let groups = [client.keep_reading("both", &["hot", "warm"])?, client.keep_reading("hot-only", &["hot"])?];
    let producers = TOPICS.map(|(topic, rate, _)| SteadyProducer::start(&client, topic, PARTITIONS, rate));
    let producers = producers.into_iter().collect::<Result<Vec<_>>>()?;
    let agents = cluster.brokers().iter().map(|broker| watchful_agent(&cluster, broker)).collect::<Result<Vec<_>>>()?;
    let flags = (1..).zip(&agents).map(|(id, agent)| format!("--agent={id}={}", agent.address)).collect();
    let operator = Operator { agents: flags, state_dir: cluster.state_dir() };
    let began = Instant::now();
    wait_until("the agents have watched steady writes for a window", || {
        Ok(began.elapsed() > WINDOW && producers.iter().all(|it| it.has_kept_its_rate_for(WINDOW)))
    })?;

    the_rates_are_true(&cluster, &operator.agents, 0.1)?;
    the_rates_are_true(&cluster, &without_agents_on_disks_of(DISK_SIZE), 0.2)?;
    assert_says(&operator.run(&cluster, &["status", "--traffic"])?.stdout, "With --traffic, a plan leaves");

    let file = plan(&cluster, &operator.agents, &["plan", "--traffic"])?;
    operator.apply(&cluster, &file, &[])?.finish()?.exited_with(0)?;
    operator.verify(&cluster, &file)?.exited_with(0)?;
    the_brokers_count_even_traffic(&cluster)?;
    // The rates are measured anew, so they get the same allowance as the brokers' counters.
    let status = operator.run(&cluster, &["status", "--traffic", "--traffic-tolerance=15", "--json"])?.json()?;
    assert_eq!([&status["settled"], &status["traffic"]["even"]], [true, true], "{status}");

    operator.run(&cluster, &["plan", "demote", "2", "-o", "demote.json"])?.exited_with(0)?;
    operator.apply(&cluster, "demote.json".as_ref(), &[])?.finish()?.exited_with(0)?;
    wait_until("broker 2 leads nothing", || {
        Ok(client.placements()?.values().all(|it| it.leader != Some(2) && it.replicas[0] != 2))
    })?;

    producers.into_iter().try_for_each(SteadyProducer::stop)?;
    groups.into_iter().try_for_each(|group| group.stop())?;
    ledger.stop()?.ensure_none_is_lost()
}

fn the_rates_are_true(cluster: &Cluster, agents: &[String], tolerance: f64) -> Result<()> {
    let flags = ["--traffic".to_owned(), format!("--traffic-window={}s", WINDOW.as_secs())];
    let snapshot = Snapshot::take(cluster, &[agents, &flags].concat())?;
    let rate = |topic: &str, id, key: &str| {
        snapshot.partition(&format!("{topic}-{id}"))?[key]["rate"]
            .as_f64()
            .with_context(|| format!("no {key} of {topic}"))
    };
    for (topic, Rate(written), groups) in TOPICS {
        for (key, truth) in [("writes", written), ("reads", groups * written)] {
            let ratios = (0..PARTITIONS).map(|id| Ok(rate(topic, id, key)? / truth as f64)).collect::<Result<_>>()?;
            ensure_median_is_near_one(&format!("the {key} of {topic}"), ratios, tolerance)?;
        }
    }
    Ok(())
}

/// The ledger's consumer has no group that Kafka knows of, and reads each partition once more than is planned for.
fn the_brokers_count_even_traffic(cluster: &Cluster) -> Result<()> {
    let read = || cluster.brokers().iter().map(|broker| cluster.byte_counters(broker.id)).collect::<Result<Vec<_>>>();
    let (before, began) = (read()?, Instant::now());
    wait_until("the brokers have counted for a while", || Ok(began.elapsed() > MEASURED_FOR))?;
    let after = read()?;
    for (direction, name) in ["inbound", "outbound"].into_iter().enumerate() {
        let rates: Vec<_> =
            before.iter().zip(&after).map(|(a, b)| (b.1[direction] - a.1[direction]) / (b.0 - a.0)).collect();
        let mean = rates.iter().sum::<f64>() / rates.len() as f64;
        let shares: Vec<_> = rates.iter().map(|rate| rate / mean).collect();
        println!("{name} traffic, over the mean of {}: {shares:.2?}", Rate(mean as u64));
        // The band, and a twentieth for the measuring.
        ensure!(shares.iter().all(|share| (share - 1.0).abs() <= 0.15), "{name} traffic is uneven: {shares:.2?}");
    }
    Ok(())
}
