//! What takes a real cluster: snapshots, plans, state dirs, and what the commands that change a cluster print.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::interface::{self, Names, copy_folder};
use ballast_tests::{BrokerId, Cluster, Recipe, Run, Running, SteadyProducer, Tool, wait_until};

use crate::save;

/// A partition's replicas, and its size in MiB. Broker 1 is the fullest, and broker 2 leads the most.
const ORDERS: [([BrokerId; 2], u64); 7] =
    [([2, 1], 12), ([3, 1], 10), ([2, 1], 9), ([3, 1], 7), ([2, 3], 1), ([2, 3], 1), ([2, 4], 1)];
const CUT: &str = "--retention-topic logs --retention-time 12h";
const CRAWL: &str = "--throttle 32KiB/s";
const PASS: &str = "--emergency-within 0s --calm-after-restart 0s --cool-down 0s";

struct Recorder<'a> {
    cluster: Cluster,
    agents: Vec<String>,
    folder: &'a Path,
}

/// Returns the metrics of `serve`.
pub(crate) fn record(folder: &Path) -> Result<Names> {
    let cluster = Cluster::start(&Recipe::default().setting("replication.quota.window.num", "2"))?;
    let client = cluster.client()?;
    let orders: Vec<_> = ORDERS.iter().map(|(replicas, mib)| (&replicas[..], Bytes::mib(*mib))).collect();
    client.create_topic("orders", &orders)?;
    client.create_old_topic("logs", &[(&[2, 1], Bytes::mib(6)), (&[1, 3], Bytes::mib(6))], &[])?;
    client.commit("billing", "logs", 0..2, 78)?;
    client.create_topic("clicks", &[(&[2, 1], Bytes::ZERO)])?;
    let producer = SteadyProducer::start(&client, "clicks", 1, Rate(8 << 10))?;
    let (mut agents, mut flags) = (Vec::new(), Vec::new());
    for broker in cluster.brokers() {
        let properties = broker.server_properties().to_string_lossy();
        let arguments = ["--server-properties", &properties, "--rate-window", "20s"];
        let agent = cluster.start_agent_with((Ipv4Addr::LOCALHOST, 0).into(), &arguments)?;
        flags.push(format!("--agent={}={}", broker.id, agent.address));
        agents.push(agent);
    }
    for name in ["snapshots", "plans"] {
        fs::create_dir(cluster.scratch().join(name))?;
    }

    let mut recorder = Recorder { cluster, agents: flags, folder };
    recorder.snapshots()?;
    recorder.plans()?;
    let metrics = recorder.passes()?;
    producer.stop()?;
    recorder.runs()?;
    recorder.dead_broker()?;
    for name in ["snapshots", "plans"] {
        copy_folder(&recorder.cluster.scratch().join(name), &folder.join(name))?;
    }
    Ok(metrics)
}

impl Recorder<'_> {
    fn ballast(&self, line: &str) -> Result<Command> {
        eprintln!("ballast {line}");
        let mut command = self.cluster.ballast(&Vec::from_iter(line.split(' ')))?;
        command.args(&self.agents);
        Ok(command)
    }

    fn offline(&self, line: &str, status: i32) -> Result<()> {
        interface::run(self.cluster.scratch(), &format!("ballast {line}"))?.exited_with(status).map(drop)
    }

    fn keep_output(&self, name: &str, line: &str) -> Result<()> {
        save(self.folder, &format!("printed/{name}.json"), &self.ballast(&format!("{line} --json"))?.succeed()?.stdout)
    }

    fn keep_state(&self, name: &str) -> Result<()> {
        copy_folder(&self.cluster.scratch().join(name), &self.folder.join("state").join(name))
    }

    fn snapshots(&self) -> Result<()> {
        wait_until("the agents have measured the rates", || {
            let snapshot = self.ballast(&format!("snapshot {CUT} --stuck -o -"))?.succeed()?.stdout;
            save(self.cluster.scratch(), "snapshots/live.json", &snapshot)?;
            Ok(snapshot.contains("net_growth") && !snapshot.contains("\"estimated\""))
        })?;
        for (tool, file) in [(Tool::TOPICS, "import/topics.txt"), (Tool::LOG_DIRS, "import/dirs.txt")] {
            save(self.cluster.scratch(), file, &self.cluster.tool(tool).arg("--describe").succeed()?.stdout)?;
        }
        let rows = self.cluster.brokers().iter().map(|broker| format!("{},{},100MiB\n", broker.id, broker.rack));
        save(
            self.cluster.scratch(),
            "import/brokers.csv",
            &format!("broker,rack,capacity\n{}", String::from_iter(rows)),
        )?;
        copy_folder(&self.cluster.scratch().join("import"), &self.folder.join("import"))?;
        self.offline(&format!("{} -o snapshots/imported.json", crate::offline::IMPORT), 0)
    }

    fn plans(&self) -> Result<()> {
        let plans = [
            ("rebalance", "--max-used 40".to_owned(), 0),
            ("horizon", "--max-used 45 --horizon 10m".to_owned(), 0),
            ("falls-short", "--max-used 10".to_owned(), 3),
            ("move", "move orders-3 --from 1".to_owned(), 0),
            ("cuts", format!("move logs-0 --from 1 {CUT}"), 0),
            ("trim", format!("trim --max-used 48 {CUT} --retention-by-config"), 0),
            ("drain", "drain 4".to_owned(), 0),
            ("replication", "replication logs 3".to_owned(), 0),
            ("leaders", "leaders".to_owned(), 0),
        ];
        plans.iter().try_for_each(|(name, words, status)| {
            self.offline(&format!("plan {words} --snapshot snapshots/live.json -o plans/{name}.json"), *status)
        })
    }

    /// A pass that proposes, one whose run is backed out, another that proposes, and a pause.
    fn passes(&self) -> Result<Names> {
        let flags = format!("{PASS} --state-dir paused");
        self.keep_output("run", &format!("run {flags}"))?;
        let mut serve = self.ballast(&format!("serve {flags} --apply {CRAWL} --listen 127.0.0.1:0"))?.start()?;
        let mut metrics = String::new();
        wait_until("the metrics show a run", || {
            metrics = interface::scrape(&mut serve, "listening on ")?;
            Ok(metrics.contains("ballast_last_run_timestamp_seconds"))
        })?;
        serve.terminate()?;
        serve.finish()?.exited_with(0)?;
        wait_until("a pass proposes a plan", || {
            Ok(self.ballast(&format!("run {flags}"))?.finish()?.stderr.contains("proposed.json"))
        })?;
        self.offline("pause --state-dir paused --reason upgrade", 0)?;
        self.keep_state("paused")?;
        Ok(interface::metrics(&metrics))
    }

    /// Returns once the copy is under way.
    fn start_slow_move(&self, state_dir: &str) -> Result<Running> {
        let mut run = self.ballast(&format!("apply plans/move.json --yes {CRAWL} --state-dir {state_dir}"))?.start()?;
        let copy = self.cluster.broker(4).log_dirs[0].segment("orders-3");
        run.wait_until("the copy has begun", || Ok(copy.metadata().is_ok_and(|file| file.len() > 0)))?;
        Ok(run)
    }

    fn runs(&self) -> Result<()> {
        let client = self.cluster.client()?;
        let run = self.start_slow_move("interrupted")?;
        self.keep_output("throttle", "throttle 64KiB/s --state-dir interrupted")?;
        run.kill()?;
        self.keep_state("interrupted")?;
        self.keep_output("cancel", "cancel --state-dir interrupted")?;

        self.keep_output("apply-drain", "apply plans/drain.json --yes --state-dir finished")?;
        self.keep_output("apply-cuts", "apply plans/cuts.json --yes --allow-deleting-data --state-dir finished")?;
        self.keep_state("finished")?;

        let trim = format!("plan trim --max-used 5 {CUT} --retention-by-config -o trim.json");
        self.ballast(&trim)?.finish()?.exited_with(3)?;
        let mut run = self.ballast("apply trim.json --yes --allow-deleting-data --state-dir mid-cut")?.start()?;
        let is_lowered = |setting: &String| setting.contains("retention.ms=");
        run.wait_until("retention is lowered", || Ok(client.dynamic_configs()?.iter().any(is_lowered)))?;
        run.kill()?;
        self.keep_state("mid-cut")?;
        self.keep_output("resume", "resume --state-dir mid-cut")
    }

    /// A throttle cannot be taken off a broker that is down.
    fn dead_broker(&mut self) -> Result<()> {
        let run = self.start_slow_move("owing")?;
        self.cluster.kill(4)?;
        run.finish()?.exited_with(3)?;
        self.keep_state("owing")?;
        let resumed = self.ballast("resume --state-dir owing --json")?.finish()?.exited_with(3)?;
        save(self.folder, "printed/resume-owing.json", &resumed.stdout)?;
        self.ballast("snapshot -o snapshots/dead-broker.json")?.succeed()?;
        self.offline("plan repair --snapshot snapshots/dead-broker.json -o plans/repair.json", 0)
    }
}
