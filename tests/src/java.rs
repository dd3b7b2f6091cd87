//! Runs the classes in Apache Kafka's jars.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use ballast_formats::units::Bytes;

use crate::process::{Run, file_name, mortal};
use crate::release::Release;

/// These processes are small and short-lived, so a quick start matters more than peak speed.
const JVM_FLAGS: [&str; 7] = [
    "-Xms64m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    // Its files in /tmp would be left behind by `kill -9`.
    "-XX:-UsePerfData",
    "-XX:-PrintWarnings",
];

pub(crate) const USUAL_HEAP: Bytes = Bytes::mib(256);

/// One of Kafka's stock command-line tools.
#[derive(Debug, Clone, Copy)]
pub struct Tool {
    /// What a Kafka release calls it.
    pub script: &'static str,
    /// Without its package, which changes between releases.
    pub(crate) class: &'static str,
}

impl Tool {
    pub const REASSIGN_PARTITIONS: Self =
        Self { script: "kafka-reassign-partitions.sh", class: "ReassignPartitionsCommand" };
    pub const TOPICS: Self = Self { script: "kafka-topics.sh", class: "TopicCommand" };
    pub const LOG_DIRS: Self = Self { script: "kafka-log-dirs.sh", class: "LogDirsCommand" };
    pub const CONFIGS: Self = Self { script: "kafka-configs.sh", class: "ConfigCommand" };
    pub const LEADER_ELECTION: Self = Self { script: "kafka-leader-election.sh", class: "LeaderElectionCommand" };
    pub(crate) const STORAGE: Self = Self { script: "kafka-storage.sh", class: "StorageTool" };
}

pub(crate) struct Java {
    pub(crate) program: PathBuf,
    pub(crate) release: Release,
    jars: PathBuf,
    /// A folder of further jars.
    plugins: Option<PathBuf>,
    heap: Bytes,
    /// The full name of each tool's class, by its short one.
    tools: BTreeMap<String, String>,
}

impl Java {
    /// Finds Kafka's jars, fetching them if need be.
    pub(crate) fn with_kafka() -> Result<Self> {
        Self::fetched_by(&mut fetch())
    }

    /// The same for the default release, whichever one is under test.
    pub(crate) fn with_default_kafka() -> Result<Self> {
        Self::fetched_by(fetch().env_remove("KAFKA_VERSION").env_remove("KAFKA_HOME"))
    }

    fn fetched_by(fetch: &mut Command) -> Result<Self> {
        let jars = PathBuf::from(fetch.succeed()?.stdout.trim_end());
        let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
        let program = home.map_or_else(|| "java".into(), |home| Path::new(&home).join("bin/java"));
        Ok(Self {
            program,
            release: Release::of_jars(&jars)?,
            tools: find_tools(&jars)?,
            jars,
            plugins: None,
            heap: USUAL_HEAP,
        })
    }

    pub(crate) fn with_heap(self, heap: Bytes) -> Self {
        Self { heap, ..self }
    }

    /// Adds Kafka's test plugin for remote storage, fetching it if need be.
    pub(crate) fn with_tiered_storage(self) -> Result<Self> {
        let mut fetch = mortal(Path::new(env!("CARGO_MANIFEST_DIR")).join("kafka/tiered/fetch"));
        Ok(Self { plugins: Some(fetch.arg(&self.jars).succeed()?.stdout.trim_end().into()), ..self })
    }

    /// Completes a `java` command. The log level is set for both loggers: Maven's jars use one, a release the other.
    pub(crate) fn run(&self, java: Command, class: &str, log_level: &str) -> Command {
        self.run_with(java, None, class, log_level)
    }

    /// The same, with a folder of further classes.
    pub(crate) fn run_with(&self, mut java: Command, classes: Option<&Path>, class: &str, log_level: &str) -> Command {
        let mut class_path = self.jars.join("*").into_os_string();
        class_path.extend(classes.iter().flat_map(|folder| [":".as_ref(), folder.as_os_str()]));
        let class = self.tools.get(class).map_or(class, String::as_str);
        java.args(JVM_FLAGS).arg(format!("-Xmx{}", self.heap.0));
        java.arg(format!("-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}"));
        if let Some(plugins) = &self.plugins {
            class_path.push(":");
            class_path.push(plugins.join("*"));
        }
        java.arg(format!("-Dlog4j2.level={log_level}")).arg("-cp").arg(class_path).arg(class);
        java
    }
}

fn fetch() -> Command {
    mortal(Path::new(env!("CARGO_MANIFEST_DIR")).join("kafka/fetch"))
}

/// A jar compresses its files but not their names, so there is no need to unpack it.
fn find_tools(folder: &Path) -> Result<BTreeMap<String, String>> {
    let has_tools = |jar: &PathBuf| ["kafka_", "kafka-tools-"].iter().any(|start| file_name(jar).starts_with(start));
    let jars = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(has_tools);
    let pattern = r"(org/apache/)?kafka/(admin|tools)[a-z/]*/[A-Za-z]+(Command|Tool)\.class";
    let found = mortal("grep").env("LC_ALL", "C").args(["-aohE", pattern]).args(jars).succeed()?.stdout;
    let classes = found.lines().map(|path| path.trim_end_matches(".class").replace('/', "."));
    Ok(classes.filter_map(|class| Some((class.rsplit_once('.')?.1.to_owned(), class))).collect())
}
