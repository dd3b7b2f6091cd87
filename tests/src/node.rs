//! One Kafka process, broker or controller: its settings, its port and its life.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::java::{Java, Tool};
use crate::process::{Daemon, Run};
use crate::sandbox::Sandbox;

pub(crate) const CONTROLLER_ID: i32 = 100;

/// Below the range that the kernel gives to outgoing connections, so that none takes a stopped broker's port.
const PORTS: Range<u16> = 20_000..32_000;

/// Kafka's defaults are for production: with these, what takes minutes there takes a moment.
const QUICK_SETTINGS: [(&str, &str); 19] = [
    ("auto.create.topics.enable", "false"),
    ("auto.leader.rebalance.enable", "false"),
    ("background.threads", "2"),
    ("broker.heartbeat.interval.ms", "500"),
    // Long enough that a busy machine does not make a broker look dead and move its leaders.
    ("broker.session.timeout.ms", "6000"),
    ("replica.lag.time.max.ms", "10000"),
    ("log.cleaner.dedupe.buffer.size", "2097152"),
    ("log.initial.task.delay.ms", "100"),
    ("log.retention.check.interval.ms", "500"),
    ("log.segment.delete.delay.ms", "200"),
    // An idle cluster then writes nothing, so sizes hold still to be compared.
    ("metadata.max.idle.interval.ms", "0"),
    ("num.io.threads", "2"),
    ("num.network.threads", "1"),
    ("offsets.topic.num.partitions", "1"),
    ("offsets.topic.replication.factor", "1"),
    ("replica.fetch.backoff.ms", "100"),
    // Small fetches keep a throttle smooth.
    ("replica.fetch.max.bytes", "65536"),
    ("controller.listener.names", "CONTROLLER"),
    ("listener.security.protocol.map", "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT"),
];

/// Listens on a port that is free, to keep it so until the node that will use it starts.
pub(crate) fn reserve_port() -> Result<TcpListener> {
    let mut listeners = PORTS.map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, fastrand::u16(PORTS))));
    listeners.find_map(Result::ok).with_context(|| format!("no port in {PORTS:?} is free on loopback"))
}

/// What all of a cluster's nodes have in common.
pub(crate) struct Site {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) java: Java,
    pub(crate) cluster_id: String,
    pub(crate) controller: SocketAddr,
}

pub(crate) struct Node {
    site: Arc<Site>,
    pub(crate) properties: PathBuf,
    reserved_port: Option<TcpListener>,
    pub(crate) process: Option<Daemon>,
}

impl Node {
    pub(crate) fn configure(site: &Arc<Site>, name: &str, port: TcpListener, own: &[(&str, &str)]) -> Result<Self> {
        let voters = format!("{CONTROLLER_ID}@{}", site.controller);
        let mut settings = BTreeMap::from(QUICK_SETTINGS);
        settings.insert("controller.quorum.voters", &voters);
        settings.extend(own.iter().copied());
        let properties = site.sandbox.folder().join(format!("{name}.properties"));
        fs::write(&properties, settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect::<String>())?;
        Ok(Self { site: site.clone(), properties, reserved_port: Some(port), process: None })
    }

    pub(crate) fn format(&self) -> Result<()> {
        let Site { sandbox, java, cluster_id, .. } = &*self.site;
        let mut format = java.run(sandbox.command(&java.program), Tool::STORAGE.class, "warn");
        format.args(["format", "--cluster-id", cluster_id, "--config"]).arg(&self.properties).succeed()?;
        Ok(())
    }

    pub(crate) fn start(&mut self) -> Result<()> {
        let Site { sandbox, java, .. } = &*self.site;
        let mut kafka = java.run(sandbox.command(&java.program), "kafka.Kafka", "warn");
        kafka.arg(&self.properties);
        self.reserved_port = None;
        self.process = Some(Daemon::spawn(kafka, self.properties.with_extension("log"))?);
        Ok(())
    }
}
