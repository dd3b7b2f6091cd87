//! The way in for a cluster that only the stock tools can reach.

use std::fs;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Program, Run, Tool, uneven};
use serde_json::{Value, json};

use super::lease;
use crate::common::{Snapshot, items, read_json, run_with_stock_tool, without_agents};

#[test]
fn the_stock_tools_output_imports_as_the_live_snapshot_and_its_plan_runs() -> Result<()> {
    let cluster = lease()?;
    let (client, scratch) = (cluster.client()?, cluster.scratch());
    client.create_topic("a.b-1", &[(&[2, 1], Bytes::mib(4)), (&[3, 1], Bytes::mib(4))])?;
    client.create_topic("empty", &[(&[4, 2, 3], Bytes::ZERO)])?;
    // Every broker has taken the new topics in once it lists their logs.
    let live = wait_for_sizes(&cluster)?;
    for (tool, file) in [(Tool::TOPICS, "topics.txt"), (Tool::LOG_DIRS, "dirs.txt")] {
        fs::write(scratch.join(file), cluster.tool(tool).arg("--describe").succeed()?.output())?;
    }
    let row = |broker: &ballast_tests::Broker| format!("{},{},{}B\n", broker.id, broker.rack, uneven::DISK_SIZE.0);
    let rows: String = cluster.brokers().iter().map(row).collect();
    fs::write(scratch.join("brokers.csv"), format!("broker,rack,capacity\n{rows}"))?;
    let offline = |line: &str| Program::Ballast.command()?.current_dir(scratch).args(line.split(' ')).succeed();
    offline("import --topics-file topics.txt --log-dirs-file dirs.txt --brokers-file brokers.csv -o imported.json")?;
    assert_eq!(facts(&read_json(&scratch.join("imported.json"))?), facts(&live));

    offline("plan --snapshot imported.json --max-used 6 --split-waves -o imported-plan.json")?;
    run_with_stock_tool(&cluster, &scratch.join("imported-plan.json"))?;
    let mut followers: Vec<_> = client.placements()?.values().map(|it| it.replicas[1]).take(2).collect();
    followers.sort();
    assert_eq!(followers, [1, 4], "one of broker 1's two replicas went to the empty broker");
    Ok(())
}

fn wait_for_sizes(cluster: &ballast_tests::Cluster) -> Result<Value> {
    let mut live = Value::Null;
    ballast_tests::wait_until("every replica has a size", || {
        live = Snapshot::take(cluster, &without_agents())?.json;
        let partitions = items(&live["topics"]).iter().flat_map(|topic| items(&topic["partitions"]));
        Ok(partitions.flat_map(|it| items(&it["replicas"])).filter(|it| it["bytes"].is_u64()).count() >= 7)
    })?;
    Ok(live)
}

/// What both ways can know. Old releases print no topic ids and no default settings.
fn facts(snapshot: &Value) -> Value {
    let each = |list: &Value, fact: &dyn Fn(&Value) -> Value| Value::from_iter(items(list).iter().map(fact));
    let replica = |it: &Value| json!([it["broker"], it["log_dir"], it["bytes"]]);
    let partition = |it: &Value| {
        let mut isr: Vec<_> = items(&it["isr"]).iter().map(Value::as_i64).collect();
        isr.sort();
        json!([it["id"], it["leader"], isr, each(&it["replicas"], &replica)])
    };
    let topic = |it: &Value| json!([it["name"], it["internal"], each(&it["partitions"], &partition)]);
    let broker = |it: &Value| json!([it["id"], it["rack"], it["alive"], it["disks"][0]["log_dirs"]]);
    json!([each(&snapshot["brokers"], &broker), each(&snapshot["topics"], &topic)])
}
