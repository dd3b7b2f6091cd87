//! Broker 2 has two disks, and brokers 3 and 4 share one.

mod landing;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Lease, Recipe, Release};
use serde_json::{Value, json};

use crate::common::{Snapshot, assert_says, ballast, items, plan, read_json, run_with_stock_tool, without_agents};

const ONE_LOG_DIR: &str = "a KRaft broker has only one log dir before Kafka 3.7";

fn lease() -> Result<Lease> {
    let disks = if Release::under_test()?.allows_several_log_dirs() { 2 } else { 1 };
    Recipe::default().log_dirs(2, disks).sharing_a_disk(&[3, 4]).with_agents().lease()
}

#[test]
fn a_move_to_a_two_disk_broker_names_the_dir_with_room_and_lands_there() -> Result<()> {
    let release = Release::under_test()?;
    if !release.allows_several_log_dirs() {
        return release.not_applicable(ONE_LOG_DIR);
    }
    for has_agents in [true, false] {
        let cluster = lease()?;
        let agents = if has_agents { cluster.agent_flags()? } else { without_agents() };
        // Kafka deals replicas out by count, so these two land on different disks. Only one then has room.
        let (large, small) = ((&[2][..], Bytes::mib(80)), (&[2][..], Bytes::mib(1)));
        cluster.client()?.create_topic("filler", &[large])?;
        cluster.client()?.create_topic("small", &[small])?;
        cluster.client()?.create_topic("moved", &[(&[3, 1], Bytes::mib(15))])?;
        let dirs = &cluster.broker(2).log_dirs;
        let (full, roomy) = if dirs[0].file("filler-0").exists() { (&dirs[0], &dirs[1]) } else { (&dirs[1], &dirs[0]) };

        let file = plan(&cluster, &agents, &["plan", "move", "moved-0", "--from", "1", "--exclude-broker", "4"])?;
        let planned = &read_json(&file)?["partitions"][0];
        assert_eq!(planned["replicas"], json!([3, 2]));
        assert_eq!(planned["log_dirs"], json!(["any", roomy.path()]));

        run_with_stock_tool(&cluster, &file)?;
        assert!(roomy.du("moved-0")? >= Bytes::mib(15));
        assert!(!full.file("moved-0").exists());
    }
    Ok(())
}

#[test]
fn each_of_a_brokers_filesystems_is_a_disk() -> Result<()> {
    let release = Release::under_test()?;
    if !release.allows_several_log_dirs() {
        return release.not_applicable(ONE_LOG_DIR);
    }
    let cluster = lease()?;
    cluster.client()?.create_topic("filler", &[(&[2], Bytes::mib(10))])?;
    let dirs = &cluster.broker(2).log_dirs;
    for agents in [cluster.agent_flags()?, without_agents()] {
        let snapshot = Snapshot::take(&cluster, &agents)?;
        let disks: Vec<_> = items(&snapshot.broker(2)?["disks"]).iter().map(|disk| &disk["log_dirs"]).collect();
        assert_eq!(disks, [&json!([dirs[0].path()]), &json!([dirs[1].path()])]);
    }
    Ok(())
}

#[test]
fn brokers_that_share_a_filesystem_are_detected() -> Result<()> {
    let cluster = lease()?;
    // Without agents, equally full disks on one host cannot be told from a shared one, so broker 1's must differ.
    cluster.client()?.create_topic("filler", &[(&[3], Bytes::mib(20)), (&[1], Bytes::mib(10))])?;
    let snapshot = Snapshot::take(&cluster, &cluster.agent_flags()?)?;
    assert_eq!(snapshot.disk(3)?["shared_with"], json!([4]));
    assert_eq!(snapshot.disk(4)?["shared_with"], json!([3]));
    assert_eq!(snapshot.disk(1)?["shared_with"], Value::Null);
    assert_says(&snapshot.stderr, "brokers 3, 4 share filesystems");

    let through_kafka = Snapshot::take(&cluster, &without_agents())?;
    if cluster.release().reports_capacity() {
        assert_says(&through_kafka.stderr, "brokers 3, 4 seem to share filesystems");
    } else {
        assert!(!through_kafka.stderr.contains("share filesystems"), "nothing shows it: {}", through_kafka.stderr);
    }
    Ok(())
}

#[test]
fn the_free_space_of_a_shared_filesystem_is_not_counted_twice() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_topic("filler", &[(&[3], Bytes::mib(60))])?;
    client.create_topic("moved", &[10, 10, 20, 20].map(|mib| (&[1][..], Bytes::mib(mib))))?;
    let check = |targets: &[(i32, i32)]| {
        let moves = targets.iter().map(|(id, to)| json!({"topic": "moved", "partition": id, "replicas": [1, to]}));
        let file = json!({"version": 1, "partitions": moves.collect::<Vec<_>>()});
        std::fs::write(cluster.scratch().join("by-hand.json"), file.to_string())?;
        ballast(&cluster, &cluster.agent_flags()?, &["check", "by-hand.json"])
    };
    // The filesystem has 30 MiB of room below the hard limit. Counted for each broker, that would take 20 MiB twice.
    check(&[(0, 3), (1, 4)])?.exited_with(0)?;
    assert_says(&check(&[(2, 3), (3, 4)])?.exited_with(5)?.stdout, "hard limit");
    Ok(())
}
