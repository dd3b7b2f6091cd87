//! One process, be it a broker, a controller or ZooKeeper: its settings, its port and its life.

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
use crate::security::{self, KERBEROS_CONFIG};

pub(crate) const CONTROLLER_ID: i32 = 100;

/// Below the range that the kernel gives to outgoing connections, so that none takes a stopped broker's port.
const PORTS: Range<u16> = 20_000..32_000;

/// What every node has, so that several fit on a small machine.
const COMMON_SETTINGS: [(&str, &str); 9] = [
    ("auto.create.topics.enable", "false"),
    ("background.threads", "2"),
    ("log.cleaner.dedupe.buffer.size", "2097152"),
    ("num.io.threads", "2"),
    ("num.network.threads", "1"),
    ("offsets.topic.num.partitions", "1"),
    ("offsets.topic.replication.factor", "1"),
    ("controller.listener.names", "CONTROLLER"),
    ("listener.security.protocol.map", "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT"),
];

/// Kafka's defaults are for production: with these, what takes minutes there takes a moment.
const QUICK_SETTINGS: [(&str, &str); 10] = [
    ("auto.leader.rebalance.enable", "false"),
    ("broker.heartbeat.interval.ms", "500"),
    // Long enough that a busy machine does not make a broker look dead and move its leaders.
    ("broker.session.timeout.ms", "6000"),
    ("replica.lag.time.max.ms", "10000"),
    ("log.initial.task.delay.ms", "100"),
    ("log.retention.check.interval.ms", "500"),
    ("log.segment.delete.delay.ms", "200"),
    // An idle cluster then writes nothing, so sizes hold still to be compared.
    ("metadata.max.idle.interval.ms", "0"),
    ("replica.fetch.backoff.ms", "100"),
    // Small fetches keep a throttle smooth.
    ("replica.fetch.max.bytes", "65536"),
];

/// What a broker leaves out under ZooKeeper, by how the keys start.
const KRAFT_ONLY: [&str; 3] = ["controller.", "process.roles", "metadata.max.idle."];

/// A broker that is killed is missed, and may start again, once its session has timed out.
const UNDER_ZOOKEEPER: [(&str, &str); 2] =
    [("zookeeper.session.timeout.ms", "6000"), ("zookeeper.connection.timeout.ms", "180000")];

/// Sessions end on a tick. Nothing here has to survive a power cut.
const ZOOKEEPER_SETTINGS: &str = "tickTime=500\nmaxSessionTimeout=60000\nmaxClientCnxns=0\nforceSync=no\npreAllocSize=1024\nadmin.enableServer=false\n";

/// Listens on a port that is free, to keep it so until the node that will use it starts.
pub(crate) fn reserve_port() -> Result<TcpListener> {
    let mut listeners = PORTS.map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, fastrand::u16(PORTS))));
    listeners.find_map(Result::ok).with_context(|| format!("no port in {PORTS:?} is free on loopback"))
}

/// What all of a cluster's nodes have in common.
pub(crate) struct Site {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) java: Java,
    /// Of the KRaft controller, or of ZooKeeper.
    pub(crate) controller: SocketAddr,
    pub(crate) has_default_timers: bool,
    pub(crate) has_jmx: bool,
}

impl Site {
    pub(crate) fn zookeeper(&self) -> Option<SocketAddr> {
        self.java.release.uses_zookeeper().then_some(self.controller)
    }
}

pub(crate) struct Node {
    main_class: &'static str,
    site: Arc<Site>,
    pub(crate) properties: PathBuf,
    reserved_port: Option<TcpListener>,
    pub(crate) process: Option<Daemon>,
    pub(crate) jmx_port: Option<u16>,
}

impl Node {
    pub(crate) fn configure(site: &Arc<Site>, name: &str, port: TcpListener, own: &[(&str, &str)]) -> Result<Self> {
        let voters = format!("{CONTROLLER_ID}@{}", site.controller);
        let mut settings = BTreeMap::from(COMMON_SETTINGS);
        if !site.has_default_timers {
            settings.extend(QUICK_SETTINGS);
        }
        settings.insert("controller.quorum.voters", &voters);
        settings.extend(own.iter().copied());
        let zookeeper = site.zookeeper().map(|address| address.to_string());
        if let Some(zookeeper) = &zookeeper {
            settings.retain(|key, _| !KRAFT_ONLY.iter().any(|start| key.starts_with(start)));
            let id = settings.remove("node.id").context("a node needs an id")?;
            settings.extend(UNDER_ZOOKEEPER.into_iter().chain([("broker.id", id), ("zookeeper.connect", zookeeper)]));
        }
        let properties = site.sandbox.folder().join(format!("{name}.properties"));
        fs::write(&properties, settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect::<String>())?;
        Ok(Self {
            main_class: "kafka.Kafka",
            site: site.clone(),
            properties,
            reserved_port: Some(port),
            process: None,
            jmx_port: None,
        })
    }

    pub(crate) fn zookeeper(site: &Arc<Site>, port: TcpListener) -> Result<Self> {
        let (data, address) = (site.sandbox.folder().join("zookeeper"), port.local_addr()?);
        let properties = data.with_extension("properties");
        let own =
            format!("dataDir={}\nclientPortAddress={}\nclientPort={}\n", data.display(), address.ip(), address.port());
        fs::write(&properties, own + ZOOKEEPER_SETTINGS)?;
        let main_class = "org.apache.zookeeper.server.ZooKeeperServerMain";
        Ok(Self {
            main_class,
            site: site.clone(),
            properties,
            reserved_port: Some(port),
            process: None,
            jmx_port: None,
        })
    }

    pub(crate) fn format(&self, cluster_id: &str) -> Result<()> {
        let Site { sandbox, java, .. } = &*self.site;
        let mut format = java.run(sandbox.command(&java.program), Tool::STORAGE.class, "warn");
        format.args(["format", "--cluster-id", cluster_id, "--config"]).arg(&self.properties).succeed()?;
        Ok(())
    }

    pub(crate) fn start(&mut self) -> Result<()> {
        let Site { sandbox, java, .. } = &*self.site;
        let mut kafka = sandbox.command(&java.program);
        if self.site.has_jmx {
            let port = *self.jmx_port.insert(reserve_port()?.local_addr()?.port());
            let remote = format!("port={port} rmi.port={port} host=127.0.0.1 authenticate=false ssl=false");
            kafka.args(remote.split(' ').map(|setting| format!("-Dcom.sun.management.jmxremote.{setting}")));
            kafka.arg("-Djava.rmi.server.hostname=127.0.0.1");
        }
        let security = Some(sandbox.folder().join(security::FOLDER)).filter(|folder| folder.exists());
        if let Some(folder) = &security {
            kafka.arg(format!("-Djava.security.krb5.conf={}", folder.join(KERBEROS_CONFIG).display()));
        }
        let mut kafka = java.run_with(kafka, security.as_deref(), self.main_class, "warn");
        kafka.arg(&self.properties);
        self.reserved_port = None;
        self.process = Some(Daemon::spawn(kafka, self.properties.with_extension("log"))?);
        Ok(())
    }
}
