//! What happens with one ACL too few.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::security::Operation::{Alter, AlterConfigs, Delete, Describe, DescribeConfigs};
use ballast_tests::security::Resource::{Cluster, Group, Topic};
use ballast_tests::{Run, wait_until};
use serde_json::json;

use super::{CUTTING, LOOKING, MOVING, User, lease, state};
use crate::common::{assert_says, find, items, partition_name, read_json, without_agents};
use crate::operator::{by_hand, wait_for_replicas};

#[test]
fn with_one_acl_less_apply_names_it_and_changes_nothing() -> Result<()> {
    let cluster = lease()?;
    cluster.client()?.create_topic("orders", &[(&[1, 2], Bytes::mib(1))])?;
    let (before, file) = (state(&cluster)?, by_hand(&cluster, &[("orders-0", &[1, 3])])?);
    let file = file.to_string_lossy();
    for (lacking, words) in [
        ((Alter, Cluster), "lacks Alter on the cluster;"),
        ((AlterConfigs, Cluster), "lacks AlterConfigs on the cluster;"),
        ((AlterConfigs, Topic("*")), "lacks AlterConfigs on topic orders;"),
    ] {
        let acls: Vec<_> = LOOKING.into_iter().chain(MOVING).filter(|acl| *acl != lacking).collect();
        let user = User::with_rights(&cluster, &acls)?;
        assert_says(&user.run(&["apply", "--dry-run", &file])?.exited_with(0)?.stderr, words);
        assert_says(&user.run(&["apply", "--yes", &file])?.exited_with(1)?.stderr, words);
        assert_eq!(state(&cluster)?, before);
    }
    let blind = User::with_rights(&cluster, &LOOKING[1..])?;
    assert_says(&blind.run(&["status"])?.exited_with(1)?.stderr, "grant this user Describe on the cluster");
    Ok(())
}

#[test]
fn an_election_needs_no_right_to_configs_and_a_pass_checks_its_rights_too() -> Result<()> {
    let cluster = lease()?;
    cluster.client()?.create_topic("orders", &[(&[1, 2][..], Bytes::mib(8)); 4])?;
    let before = state(&cluster)?;
    let onlooker = User::with_rights(&cluster, &LOOKING)?;
    // Brokers 1 and 2 are then so full that a pass acts at once.
    let pass = onlooker.run(&["run", "--apply", "--state-dir=state", "--capacity=35MiB"])?.exited_with(1)?;
    assert_says(&pass.stderr, "lacks Alter on the cluster, and AlterConfigs on the cluster, and AlterConfigs on topic");
    onlooker.run(&["plan", "leaders", "-o", "plan.json"])?.exited_with(0)?;
    let plan = onlooker.home.join("plan.json");
    let apply = ["apply", "--yes", &plan.to_string_lossy()];
    assert_says(&onlooker.run(&apply)?.exited_with(1)?.stderr, "lacks Alter on the cluster;");
    assert_eq!(state(&cluster)?, before);

    let elector = User::with_rights(&cluster, &[&LOOKING[..], &[(Alter, Cluster)]].concat())?;
    let rights = "grant it Create, Describe, Read and Write there";
    assert_says(&elector.run(&[&apply[..], &["--shared-state=required"]].concat())?.exited_with(1)?.stderr, rights);
    assert_eq!(state(&cluster)?, before);
    assert_eq!(elector.run(&apply)?.exited_with(0)?.stderr.matches(rights).count(), 1);
    assert!(state(&cluster)?.placements.values().any(|placement| placement.leader == Some(2)));
    Ok(())
}

#[test]
fn a_cut_needs_its_acls_and_never_passes_a_group_that_it_cannot_see() -> Result<()> {
    let cluster = lease()?;
    cluster.client()?.create_old_topic("logs", &[(&[1, 2, 3], Bytes::mib(4))], &[])?;
    cluster.client()?.commit("audit", "logs", 0..1, 20)?;
    let start = || Ok::<_, anyhow::Error>(cluster.client()?.offsets("logs", 0)?.start);
    let with = |acls: &[_]| User::with_rights(&cluster, &[&LOOKING, acls].concat());
    let (cutter, onlooker) = (with(&CUTTING)?, with(&[(Describe, Group("*"))])?);
    let unaware = with(&[(Delete, Topic("*")), (Describe, Group("other"))])?;

    let trim = ["plan", "trim", "--retention-topic=logs", "--retention-time=12h", "--max-used=1", "-o", "plan.json"];
    let unseen = "group \"audit\" cannot be read: this user lacks Describe on that group";
    assert_says(&unaware.run(&trim)?.output(), unseen);
    let planned = onlooker.run(&trim)?;
    let plan = onlooker.home.join("plan.json");
    assert_eq!(items(&read_json(&plan)?["ballast"]["cuts"]).len(), 1, "{planned}");

    let apply = ["apply", "--yes", "--allow-deleting-data", &plan.to_string_lossy()];
    assert_says(&unaware.run(&apply)?.output(), unseen);
    assert_says(&onlooker.run(&apply)?.exited_with(1)?.stderr, "lacks Delete on topic logs;");
    assert_eq!(start()?, 0);
    cutter.run(&apply)?.exited_with(0)?;
    assert!((1..=20).contains(&start()?));
    Ok(())
}

#[test]
fn with_the_least_acls_a_cut_spares_a_live_group_that_has_not_committed() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_old_topic("logs", &[(&[1, 2, 3], Bytes::mib(4))], &[])?;
    client.create_topic("orders", &[(&[1], Bytes::ZERO)])?;
    let cutter = User::with_rights(&cluster, &[&LOOKING[..], &CUTTING].concat())?;
    let protocols = if cluster.release().is_before(4, 0) { &["classic"][..] } else { &["classic", "consumer"] };
    let elsewhere = protocols.iter().map(|protocol| client.join(&format!("orders-{protocol}"), protocol, "orders"));
    let _elsewhere = elsewhere.collect::<Result<Vec<_>>>()?;

    let trim = ["plan", "trim", "--retention-topic=logs", "--retention-time=12h", "--max-used=1", "-o", "plan.json"];
    let (planned, plan) = (cutter.run(&trim)?, cutter.home.join("plan.json"));
    assert_eq!(items(&read_json(&plan)?["ballast"]["cuts"]).len(), 1, "{planned}");
    let apply = ["apply", "--yes", "--allow-deleting-data", &plan.to_string_lossy()];
    for protocol in protocols {
        let group = format!("logs-{protocol}");
        let _member = client.join(&group, protocol, "logs")?;
        assert_says(&cutter.run(&apply)?.output(), &group);
        assert_eq!(client.offsets("logs", 0)?.start, 0);
    }
    cutter.run(&apply)?.exited_with(0)?;
    assert!(client.offsets("logs", 0)?.start > 0);
    Ok(())
}

#[test]
fn a_hidden_topic_is_neither_free_space_nor_a_leftover_and_is_warned_of() -> Result<()> {
    let cluster = lease()?;
    cluster.client()?.create_topic("orders", &[(&[1], Bytes::mib(1))])?;
    cluster.client()?.create_topic("payroll", &[(&[1], Bytes::mib(20))])?;
    let acls = [&LOOKING[..2], &[(Describe, Topic("orders")), (DescribeConfigs, Topic("orders"))]].concat();
    let mut user = User::with_rights(&cluster, &acls)?;

    // With a capacity, the use is summed from what each broker holds.
    let summed = vec!["--agents=off".to_owned(), "--capacity=50MiB".to_owned()];
    let alone = cluster.release().reports_capacity().then(without_agents);
    for agents in [cluster.agent_flags()?, summed].into_iter().chain(alone) {
        user.agents = agents;
        user.run(&["snapshot", "-o", "snapshot.json"])?.exited_with(0)?;
        let snapshot = read_json(&user.home.join("snapshot.json"))?;
        let disk = &find(&snapshot["brokers"], "id", 1)?["disks"][0];
        assert_eq!(items(&snapshot["topics"]).len(), 1);
        assert!(disk["used_bytes"].as_u64() >= Some(Bytes::mib(21).0), "{disk}");
        let unlisted = items(&disk["unlisted"]);
        assert!(unlisted.len() == 1 && unlisted[0]["bytes"].as_u64() >= Some(Bytes::mib(20).0), "{disk}");
        assert_eq!(partition_name(&unlisted[0]), "payroll-0");
        assert!([json!(null), json!([])].contains(&disk["unassigned"]["leftovers"]), "{disk}");
        for command in ["status", "plan"] {
            assert_says(&user.run(&[command])?.output(), "Kafka hides 1 topic from this user");
        }
    }
    Ok(())
}

#[test]
fn someone_elses_move_of_a_hidden_topic_blinds_neither_a_run_nor_its_cancel() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_topic("orders", &[(&[1], Bytes::mib(8))])?;
    client.create_topic("payroll", &[(&[2], Bytes::mib(8))])?;
    let of_orders = [Describe, DescribeConfigs, AlterConfigs].map(|operation| (operation, Topic("orders")));
    let user = User::with_rights(&cluster, &[&LOOKING[..2], &MOVING[..2], &of_orders].concat())?;
    let theirs = by_hand(&cluster, &[("payroll-0", &[2, 3])])?;
    cluster.reassign(&theirs, &["--execute", "--throttle", "10000"])?;
    let mut status = json!(null);
    wait_until("both of its brokers show their throttles", || {
        status = user.run(&["status", "--json"])?.exited_with(0)?.json()?;
        Ok(items(&status["throttles"]).len() == 2)
    })?;
    assert!(items(&status["throttles"]).iter().all(|it| it["command"].is_null()), "{status}");

    let file = by_hand(&cluster, &[("orders-0", &[1, 3])])?;
    let mut run = user.command(&["apply", "--yes", "--additional", &file.to_string_lossy()])?.start()?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 3])?;
    run.interrupt()?;
    assert_says(&run.finish()?.exited_with(3)?.output(), "orders-0 cancelled");
    let placements = client.placements()?;
    assert_eq!([&placements["orders-0"].replicas[..], &placements["payroll-0"].replicas], [&[1][..], &[2, 3]]);
    let said = user.run(&["cancel"])?.exited_with(1)?.stderr;
    assert_says(&said, "payroll-0");
    assert_says(&said, "Kafka hides 1 topic from this user");
    Ok(())
}
