//! Runs the classes in Apache Kafka's jars.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{Run, mortal};

/// These processes are small and short-lived, so a quick start matters more than peak speed.
const JVM_FLAGS: [&str; 8] = [
    "-Xms64m",
    "-Xmx256m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    // Its files in /tmp would be left behind by `kill -9`.
    "-XX:-UsePerfData",
    "-XX:-PrintWarnings",
];

/// One of Kafka's stock command-line tools.
#[derive(Debug, Clone, Copy)]
pub struct Tool {
    /// What a Kafka release calls it.
    pub script: &'static str,
    pub(crate) class: &'static str,
}

impl Tool {
    pub const REASSIGN_PARTITIONS: Self = Self {
        script: "kafka-reassign-partitions.sh",
        class: "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    };
    pub const TOPICS: Self = Self { script: "kafka-topics.sh", class: "org.apache.kafka.tools.TopicCommand" };
    pub const CONFIGS: Self = Self { script: "kafka-configs.sh", class: "org.apache.kafka.tools.ConfigCommand" };
    pub(crate) const STORAGE: Self = Self { script: "kafka-storage.sh", class: "kafka.tools.StorageTool" };
}

pub(crate) struct Java {
    pub(crate) program: PathBuf,
    jars: PathBuf,
}

impl Java {
    /// Finds Kafka's jars, fetching them if need be.
    pub(crate) fn with_kafka() -> Result<Self> {
        let fetch = mortal(Path::new(env!("CARGO_MANIFEST_DIR")).join("kafka/fetch")).succeed()?;
        let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
        let program = home.map_or_else(|| "java".into(), |home| Path::new(&home).join("bin/java"));
        Ok(Self { program, jars: fetch.stdout.trim_end().into() })
    }

    /// Completes a `java` command. The log level is set for both loggers: Maven's jars use one, a release the other.
    pub(crate) fn run(&self, mut java: Command, class: &str, log_level: &str) -> Command {
        java.args(JVM_FLAGS).arg(format!("-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}"));
        java.arg(format!("-Dlog4j2.level={log_level}")).arg("-cp").arg(self.jars.join("*")).arg(class);
        java
    }
}
