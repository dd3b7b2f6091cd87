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
fn a_secured_agent_is_used_with_the_right_files_and_says_why_not_without() -> Result<()> {
    let cluster = lease()?;
    let folder = tempfile::tempdir_in(cluster.scratch())?;
    let file = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::write(&path, text).map(|()| path.display().to_string())
    };
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let (cert, key) = (file("cert", &own.cert.pem())?, file("key", &own.signing_key.serialize_pem())?);
    let (right, wrong) = (file("right", "the-token-of-this-agent")?, file("wrong", "the-token-of-another")?);
    let dir = cluster.broker(1).log_dirs[0].path().to_string_lossy();
    let flags =
        ["--log-dir", &dir, "--tls-cert", &cert, "--tls-key", &key, "--client-ca", &cert, "--token-file", &right];
    let agent = cluster.start_agent_with((Ipv4Addr::LOCALHOST, 0).into(), &flags)?;
    let with = |token: &str| -> Result<Vec<String>> {
        let access = ["--agent-ca", &cert, "--agent-cert", &cert, "--agent-key", &key, "--agent-token-file", token];
        Ok([agents_with_first(&cluster, &format!("1={}", agent.address))?, access.map(String::from).into()].concat())
    };

    let snapshot = Snapshot::take(&cluster, &with(&right)?)?;
    assert_eq!(sources(&snapshot)?, ["agent", "kafka", "kafka", "kafka"]);
    assert_says(&snapshot.stderr, "it speaks plaintext");
    let refused = ballast(&cluster, &with(&wrong)?, &["status", "--agents=required"])?.exited_with(1)?;
    assert_says(&refused.stderr, "the token is wrong");
    let bare = ballast(&cluster, &[], &["status", "--agent-token-file", &right])?.exited_with(2)?;
    assert_says(&bare.stderr, "never sent without TLS");
    Ok(())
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
    if cluster.release().reports_capacity() {
        assert_eq!(snapshot.disk(1)?["capacity_bytes"], cluster.broker(1).log_dirs[0].df()?.capacity.0);
    } else {
        assert_eq!(snapshot.disk(1)?["capacity_bytes"], Value::Null);
        assert_says(&snapshot.stderr, "the size of the disks of broker 1 is unknown; run agents or give --capacity");
    }
    assert_says(&snapshot.stderr, "read broker 1 through Kafka");
    Ok(())
}
