//! The brokers' own counts of the bytes that they receive and send.

use anyhow::{Context, Result};

use super::Cluster;
use crate::process::{Run, mortal};
use crate::recipe::BrokerId;

const METERS: [[&str; 2]; 2] =
    [["BytesInPerSec", "ReplicationBytesInPerSec"], ["BytesOutPerSec", "ReplicationBytesOutPerSec"]];

impl Cluster {
    /// The broker's time in seconds, and all that it has received and sent by then, replication included.
    pub fn byte_counters(&self, id: BrokerId) -> Result<(f64, [f64; 2])> {
        let (java, port) = (&self.site.java, self.broker(id).node.jmx_port.context("the recipe has no JMX")?);
        let name = |meter: &str| format!("kafka.server:type=BrokerTopicMetrics,name={meter}");
        let mut tool = java.run(mortal(&java.program), "JmxTool", "error");
        tool.args(["--one-time=true", "--attributes=Count", "--report-format=tsv"]);
        tool.arg(format!("--jmx-url=service:jmx:rmi:///jndi/rmi://127.0.0.1:{port}/jmxrmi"));
        tool.args(METERS.as_flattened().iter().map(|meter| format!("--object-name={}", name(meter))));
        let report = tool.succeed()?.stdout;
        let value = |key: &str| {
            let found = report.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<f64>().ok());
            found.with_context(|| format!("no {key} in {report}"))
        };
        let sum =
            |meters: [&str; 2]| meters.iter().map(|it| value(&format!("{}:Count", name(it)))).sum::<Result<f64>>();
        Ok((value("time")? / 1000.0, [sum(METERS[0])?, sum(METERS[1])?]))
    }
}
