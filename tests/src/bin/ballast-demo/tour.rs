//! The steps that the demo shows.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use ballast_tests::{CannotMount, Cluster, uneven};

pub(crate) struct Demo {
    pub(crate) cluster: Cluster,
    /// What every `ballast` command needs here, besides the bootstrap server.
    pub(crate) flags: Vec<String>,
}

pub(crate) fn run() -> Result<Demo> {
    heading("1. Start Apache Kafka: four brokers in three racks, each with an agent")?;
    let demo = Demo::start()?;

    heading("2. Fill it unevenly, and look")?;
    uneven::fill(&demo.cluster)?;
    demo.show(&["status"])?;

    heading("3. Plan")?;
    demo.show(&["plan", "-o", "plan.json"])?;

    heading("4. Carry the plan out, slowly enough to watch")?;
    demo.show(&["apply", "plan.json", "--yes", "--throttle", "3MiB/s"])?;
    demo.cluster.wait_for_deletions()?;

    heading("5. Look again")?;
    demo.show(&["status"])?;
    Ok(demo)
}

impl Demo {
    fn start() -> Result<Self> {
        let (cluster, capacity) = match Cluster::start(&uneven::recipe()) {
            Err(error) if error.is::<CannotMount>() => {
                say("This system allows no mounts, so folders and --capacity stand in for small disks.")?;
                let capacity = format!("--capacity={}MiB", uneven::DISK_SIZE.0 >> 20);
                (Cluster::start(&uneven::recipe().without_mounts())?, Some(capacity))
            }
            started => (started?, None),
        };
        for broker in cluster.brokers() {
            let (id, rack, agent) = (broker.id, broker.rack, broker.agent_address()?);
            say(&format!("broker {id}  rack {rack}  {}  agent {agent}  {} disk", broker.address, uneven::DISK_SIZE))?;
        }
        let flags = cluster.agent_flags()?.into_iter().chain(capacity).collect();
        Ok(Self { cluster, flags })
    }

    /// Runs `ballast` on the viewer's own terminal.
    fn show(&self, arguments: &[&str]) -> Result<()> {
        say(&format!("$ ballast {}\n", arguments.join(" ")))?;
        let status = self.cluster.ballast(arguments)?.args(&self.flags).status()?;
        ensure!(status.success(), "ballast {} failed ({status})", arguments.join(" "));
        Ok(())
    }
}

pub(crate) fn heading(text: &str) -> Result<()> {
    let bold = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    say(&if bold { format!("\n\x1b[1m== {text}\x1b[0m\n") } else { format!("\n== {text}\n") })
}

/// Unlike `println!`, does not panic when the reader has gone.
pub(crate) fn say(line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}
