//! The metrics file of a run that takes a long time.

use std::fs;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::BrokerId;

use crate::applying::lease;
use crate::common::assert_says;
use crate::operator::{Operator, settled};

#[test]
fn the_metrics_file_stays_fresh_during_a_run_and_tells_how_it_ended() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    let layout: [&[BrokerId]; 2] = [&[2, 1], &[3, 1]];
    let partitions: Vec<_> = layout.repeat(4).into_iter().map(|replicas| (replicas, Bytes::mib(5))).collect();
    client.create_topic("orders", &partitions)?;
    settled(&client)?;
    let file = cluster.scratch().join("slow-run.prom");
    let value = |name: &str| -> Option<f64> {
        fs::read_to_string(&file).ok()?.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
    };

    let mut run = operator.start(
        &cluster,
        &["run", "--apply", super::NO_FORECAST, "--throttle=32KiB/s", "--metrics-file=slow-run.prom"],
    )?;
    run.wait_until("the file shows the run", || Ok(value("ballast_owed_settings") > Some(0.0)))?;
    let first_look = value("ballast_disks_timestamp_seconds");
    run.wait_until("the disks are read again", || Ok(value("ballast_disks_timestamp_seconds") > first_look))?;
    assert_eq!((value("ballast_run_active"), value("ballast_cuts_in_force")), (Some(1.0), Some(0.0)));
    assert!(value("ballast_run_planned_bytes") > Some(0.0));
    assert_eq!(value(r#"ballast_broker_agent_up{broker="1"}"#), Some(1.0));

    run.terminate()?;
    println!("{}", run.finish()?.stderr);
    assert_eq!((value("ballast_run_active"), value("ballast_owed_settings")), (Some(0.0), Some(0.0)));
    assert_says(&fs::read_to_string(&file)?, r#"ballast_last_run_timestamp_seconds{kind="rebalance",result="#);
    Ok(())
}
