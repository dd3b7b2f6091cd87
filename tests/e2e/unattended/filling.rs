//! An emergency, with nobody awake.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::{BrokerId, SteadyProducer, Traffic};

use super::service::Service;
use crate::applying::lease;
use crate::common::assert_says;
use crate::foresight::watchful_agent;
use crate::operator::{Operator, settled};

const EMERGENCY: f64 = 60.0;
/// Broker 1 holds them all.
const LAYOUT: [&[BrokerId]; 8] = [&[2, 1], &[3, 1], &[2, 1], &[3, 1], &[2, 1], &[3, 1], &[2, 1], &[3, 1]];
/// Each adds a point to broker 1, which would go from 40% to 88%.
const WRITES: usize = 48;

#[test]
fn serve_wakes_outside_its_window_to_relieve_a_disk_that_a_producer_is_filling() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &LAYOUT.map(|replicas| (replicas, Bytes::mib(5))))?;
    let traffic = Traffic::start(&client)?;
    let before = settled(&client)?;
    let day = a_day_far_from_today()?;
    let config = format!("apply = true\ninterval = \"12h\"\nemergency = {EMERGENCY}\nwindow = [\"{day}\"]\n");
    fs::write(cluster.scratch().join("ballast.toml"), config)?;

    let mut service = Service::start(&cluster, &operator, &["--config=ballast.toml"])?;
    service.wait_for_line(&["hold=\"window\""])?;
    before.assert_holds(&client)?;
    assert_says(&service.get("/healthz")?, "200 OK");

    let mut writes = 0;
    service.process.wait_until("the producer has written everything", || {
        client.append("orders", LAYOUT.len(), Bytes(128 << 10))?;
        writes += 1;
        Ok(writes == WRITES)
    })?;
    service.wait_for_line(&["going to move", "emergency"])?;
    let disk = &cluster.broker(1).log_dirs[0];
    service.process.wait_until("the disk is out of danger", || Ok(disk.df()?.percent().0 < EMERGENCY))?;
    settled(&client)?;
    assert_says(&service.get("/healthz")?, "200 OK");
    let metrics = service.get("/metrics")?;
    assert_says(&metrics, "ballast_applying 1");
    assert_says(&metrics, "ballast_disk_used_bytes{broker=\"1\"");
    service.stop()?;

    let history = operator.run_without_agents(&cluster, &["history"])?.exited_with(0)?.stdout;
    println!("{history}");
    assert_says(&history, "emergency");
    let after = settled(&client)?;
    assert!(after.placements.iter().all(|(name, now)| now.leader == before.placements[name].leader), "{after:?}");
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn serve_wakes_for_a_disk_that_is_nearly_empty_but_filling_fast() -> Result<()> {
    let cluster = lease()?;
    let (client, agent) = (cluster.client()?, watchful_agent(&cluster, cluster.broker(1))?);
    let mut operator = Operator::of(&cluster)?;
    operator.agents[0] = format!("--agent=1={}", agent.address);
    let window = format!("--window={}", a_day_far_from_today()?);
    let mut service = Service::start_forecasting(&cluster, &operator, &["--interval=5s", &window])?;
    client.create_topic("orders", &[(LAYOUT[0], Bytes::ZERO); 4])?;
    let producer = SteadyProducer::start(&client, "orders", 4, Rate(32 << 10))?;
    service.process.wait_for_stderr("it wakes for a forecast", |log| {
        (log.contains("filling fast, so the next pass starts now") && log.contains("is forecast to be full in"))
            .then_some(())
    })?;
    assert!(cluster.broker(1).log_dirs[0].df()?.percent().0 < EMERGENCY);
    assert_says(&service.get("/metrics")?, "ballast_disk_until_full_seconds{broker=\"1\"");
    producer.stop()?;
    service.stop()
}

fn a_day_far_from_today() -> Result<&'static str> {
    // The epoch was a Thursday.
    let days = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() / (24 * 60 * 60);
    Ok(["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"][(days % 7) as usize])
}
