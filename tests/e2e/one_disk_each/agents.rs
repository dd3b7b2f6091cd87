//! Agents that are missing, or are not the ones that they should be.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use ballast_tests::{Agent, Cluster};
use serde_json::Value;
use tokio::net::TcpSocket;

use super::lease;
use crate::common::{Snapshot, assert_says, ballast};

/// The right agents for brokers 2 to 4, and this `--agent` value for broker 1.
fn agents_with_first(cluster: &Cluster, value: &str) -> Result<Vec<String>> {
    let mut flags = cluster.agent_flags()?;
    flags[0] = format!("--agent={value}");
    Ok(flags)
}

fn sources(snapshot: &Snapshot) -> Result<Vec<&Value>> {
    (1..=4).map(|id| Ok(&snapshot.disk(id)?["source"])).collect()
}

/// An agent for broker 1 of some other cluster.
fn foreign_agent(cluster: &Cluster) -> Result<Agent> {
    let dir = tempfile::tempdir_in(cluster.scratch())?.keep();
    fs::write(dir.join("meta.properties"), "version=1\nnode.id=1\ncluster.id=SomeOtherCluster00000A\n")?;
    cluster.start_agent("--log-dir", &dir)
}

/// Holds a port without listening on it, so that it refuses connections and nothing else can take it.
fn closed_port() -> Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
    Ok(socket)
}

#[test]
fn another_brokers_agent_at_a_given_address_is_an_error() -> Result<()> {
    let cluster = lease()?;
    let agents = agents_with_first(&cluster, &format!("1={}", cluster.broker(2).agent_address()?))?;
    let status = ballast(&cluster, &agents, &["status"])?.exited_with(2)?;
    assert_says(&status.stderr, "the agent given for broker 1 is the wrong one");
    assert_says(&status.stderr, "broker 2");
    assert_eq!(status.stdout, "");
    Ok(())
}

#[test]
fn another_clusters_agent_at_a_given_address_is_an_error() -> Result<()> {
    let cluster = lease()?;
    let foreign = foreign_agent(&cluster)?;
    let agents = agents_with_first(&cluster, &format!("1={}", foreign.address))?;
    let status = ballast(&cluster, &agents, &["status"])?.exited_with(2)?;
    assert_says(&status.stderr, "the agent given for broker 1 is the wrong one");
    assert_says(&status.stderr, "SomeOtherCluster00000A");
    assert_eq!(status.stdout, "");
    Ok(())
}

#[test]
fn another_brokers_agent_at_a_guessed_address_is_a_warning_and_is_not_used() -> Result<()> {
    let cluster = lease()?;
    let snapshot = Snapshot::take(&cluster, &[format!("--agent={}", cluster.broker(2).agent_address()?)])?;
    assert_eq!(sources(&snapshot)?, ["kafka", "agent", "kafka", "kafka"]);
    assert_says(&snapshot.stderr, "brokers 1, 3, 4 is another's and was not used");
    Ok(())
}

#[test]
fn another_clusters_agent_at_a_guessed_address_is_a_warning_and_is_not_used() -> Result<()> {
    let cluster = lease()?;
    let foreign = foreign_agent(&cluster)?;
    let snapshot = Snapshot::take(&cluster, &agents_with_first(&cluster, &foreign.address.to_string())?)?;
    assert_eq!(sources(&snapshot)?, ["kafka", "agent", "agent", "agent"]);
    assert_says(&snapshot.stderr, "broker 1 is another's and was not used");
    assert_says(&snapshot.stderr, "SomeOtherCluster00000A");
    Ok(())
}

#[test]
fn a_missing_agent_fails_the_command_when_agents_are_required() -> Result<()> {
    let (cluster, port) = (lease()?, closed_port()?);
    let agents = agents_with_first(&cluster, &format!("1={}", port.local_addr()?))?;
    let status = ballast(&cluster, &agents, &["status", "--agents", "required"])?.exited_with(1)?;
    assert_says(&status.stderr, "no agent answered for broker 1");
    assert_eq!(status.stdout, "");
    Ok(())
}

#[test]
fn by_default_kafka_stands_in_for_a_missing_agent_and_the_output_says_so() -> Result<()> {
    let (cluster, port) = (lease()?, closed_port()?);
    let snapshot = Snapshot::take(&cluster, &agents_with_first(&cluster, &format!("1={}", port.local_addr()?))?)?;
    assert_eq!(sources(&snapshot)?, ["kafka", "agent", "agent", "agent"]);
    assert_eq!(snapshot.disk(1)?["capacity_bytes"], cluster.broker(1).log_dirs[0].df()?.capacity.0);
    assert_says(&snapshot.stderr, "read broker 1 through Kafka");
    Ok(())
}
