//! What the phases share: the cluster under traffic, `serve`, and the checks that hold throughout.

use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ballast_tests::{Agent, Client, Cluster, Running};

use crate::clients::Clients;
use crate::clock::Clock;
use crate::disks::Disks;
use crate::evidence::Evidence;
use crate::journal::{Journal, Move, Restart};
use crate::scale::{FAST, SLOW, Scale};
use crate::topics::{self, Kind, NEW_BROKER};

const PAUSE: Duration = Duration::from_secs(1);
/// For what takes seconds, or one of Kafka's minutes.
pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(240);
/// Time enough for a setting's removal to reach every broker.
const SPREADING: Duration = Duration::from_secs(10);
/// Ballast's own long waits would fill the half hour, and disks this small are always forecast to fill.
const SERVE_FLAGS: [&str; 7] = [
    "--apply",
    "--listen=off",
    "--interval=20s",
    "--calm-after-restart=20s",
    "--cool-down=1m",
    "--emergency-within=0s",
    // Well under the time of a copy, or none could be taken for stalled.
    "--stall-timeout=2m",
];

pub(crate) struct Soak<'a> {
    pub(crate) cluster: &'a mut Cluster,
    pub(crate) client: Client,
    pub(crate) scale: Scale,
    pub(crate) clock: Clock,
    pub(crate) evidence: &'a Evidence,
    agents: Vec<Agent>,
    clients: Clients,
    disks: Disks,
    serve: Option<Running>,
    settings_at_first: Vec<String>,
    runs_ended: usize,
    acknowledged_before_run: usize,
}

impl<'a> Soak<'a> {
    pub(crate) fn load(cluster: &'a mut Cluster, scale: Scale, clock: Clock, evidence: &'a Evidence) -> Result<Self> {
        let (client, disks) = (cluster.client()?, Disks::watch(cluster, scale.segment));
        let streams = topics::create(&client, scale)?;
        let partitions = streams.len();
        let clients = Clients::start(&client, streams, scale.segment)?;
        let mut soak = Self {
            cluster,
            client,
            scale,
            clock,
            evidence,
            agents: Vec::new(),
            clients,
            disks,
            serve: None,
            settings_at_first: Vec::new(),
            runs_ended: 0,
            acknowledged_before_run: 0,
        };
        soak.wait("the first records are written and read", SHORT_WAIT, |soak| Ok(soak.clients.is_loaded()))?;
        let loaded = Instant::now();
        clock.say(format!("{partitions} partitions are loaded, and traffic goes on"));

        // Brokers that start together delete together, which those of a real cluster do not.
        soak.cluster.shut_down(NEW_BROKER)?;
        soak.cluster.restart(NEW_BROKER)?;
        soak.wait_until_in_sync()?;
        clock.say(format!("Broker {NEW_BROKER} has started afresh, so its timers run apart from the others'"));
        // The agents would otherwise take the loading for the partitions' usual rates.
        soak.wait("the loading is long past", SHORT_WAIT, |_| Ok(loaded.elapsed() > scale.rate_window))?;
        let window = format!("--rate-window={}s", scale.rate_window.as_secs());
        for broker in soak.cluster.brokers() {
            let flags = ["--server-properties", &broker.server_properties().to_string_lossy(), &window];
            soak.agents.push(soak.cluster.start_agent_with(([127, 0, 0, 1], 0).into(), &flags)?);
        }
        soak.settings_at_first = soak.client.dynamic_configs()?;
        soak.acknowledged_before_run = soak.clients.acknowledged();
        Ok(soak)
    }

    /// `ballast`, with the soak's state dir.
    fn ballast(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = self.cluster.ballast(arguments)?;
        command.arg("--state-dir").arg(self.evidence.state_dir()).current_dir(self.evidence.folder());
        Ok(command)
    }

    /// Starts a command that measures the disks.
    pub(crate) fn start(&self, arguments: &[&str]) -> Result<Running> {
        let agents = (1..).zip(&self.agents).map(|(id, agent)| format!("--agent={id}={}", agent.address));
        self.evidence.start(arguments[0], self.ballast(arguments)?.args(agents))
    }

    /// Runs a short command that reads no disk.
    pub(crate) fn command(&self, arguments: &[&str]) -> Result<()> {
        self.evidence.start(arguments[0], &mut self.ballast(arguments)?)?.finish()?.exited_with(0).map(drop)
    }

    pub(crate) fn start_serve(&mut self) -> Result<()> {
        self.serve = Some(self.start(&[&["serve", "--throttle", &SLOW.0.to_string()][..], &SERVE_FLAGS].concat())?);
        Ok(())
    }

    /// Fails as soon as a disk, a client or `serve` does.
    pub(crate) fn wait(
        &mut self,
        what: &str,
        longest: Duration,
        mut is_so: impl FnMut(&Self) -> Result<bool>,
    ) -> Result<()> {
        let deadline = Instant::now() + longest;
        loop {
            self.disks.ensure_within_limit()?;
            self.clients.ensure_running()?;
            ensure!(!self.serve.as_mut().map_or(Ok(false), Running::has_ended)?, "`serve` has ended; see serve.err");
            if is_so(self)? {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "waited {longest:?} in vain until {what}");
            thread::sleep(PAUSE);
        }
    }

    pub(crate) fn wait_until_in_sync(&mut self) -> Result<()> {
        self.wait("every replica is in sync", SHORT_WAIT, |soak| {
            Ok(soak.client.placements()?.values().all(|it| it.isr.len() == it.replicas.len()))
        })
    }

    fn next_run(&self) -> PathBuf {
        self.evidence.state_dir().join(self.cluster.id()).join(format!("runs/{:06}", self.runs_ended + 1))
    }

    /// Of the run that is under way, or about to be.
    pub(crate) fn journal(&self) -> Result<Journal> {
        Journal::read(&self.next_run())
    }

    /// Follows the run to its end, and returns the moves that it made and how many it had. It is sped up at
    /// `slow_until` on the clock.
    pub(crate) fn see_run_end(&mut self, slow_until: Duration, restart: Option<Restart>) -> Result<(Vec<Move>, usize)> {
        let mut is_fast = false;
        self.wait("the run ends", self.scale.longest, |soak| {
            let journal = soak.journal()?;
            let is_copying = journal.moves(restart)?.values().any(Move::is_running);
            if is_copying && !is_fast && soak.clock.elapsed() > slow_until {
                is_fast = true;
                soak.speed_up()?;
            }
            Ok(journal.is_finished())
        })?;
        let mut moves = self.journal()?.ended_moves(restart)?;
        let planned = moves.len();
        moves.retain(Move::is_done);
        self.ensure_no_setting_is_left()?;
        self.runs_ended += 1;
        Ok((moves, planned))
    }

    /// The same for a run that must move a large partition under traffic.
    pub(crate) fn see_run_through(&mut self, slow_until: Duration, restart: Option<Restart>) -> Result<Vec<Move>> {
        let (moves, planned) = self.see_run_end(slow_until, restart)?;
        let count = |kind| moves.iter().filter(|moved| Kind::of(&moved.topic) == kind).count();
        let (expiring, compacted) = (count(Kind::Expiring), count(Kind::Compacted));
        let (seen, written) = (self.disks.seen(), self.clients.acknowledged() - self.acknowledged_before_run);
        self.clock.say(format!(
            "The run has ended: {} of {planned} moves are done, {expiring} under retention and {compacted} compacted. \
             {written} messages were written. So far: {} segments deleted mid-copy, fullest disk {:.1}%",
            moves.len(),
            seen.deletions_mid_copy,
            seen.fullest_percent,
        ));
        ensure!(expiring + compacted > 0, "the run moved no large partition");
        ensure!(written > 0, "nothing was written during the run");
        self.acknowledged_before_run += written;
        Ok(moves)
    }

    fn speed_up(&self) -> Result<()> {
        let raised = self.start(&["throttle", &format!("{}B/s", FAST.0)])?.finish()?.exited_with(0);
        match raised {
            Ok(_) => self.clock.say(format!("The throttle is raised to {FAST}")),
            Err(error) if !self.journal()?.is_finished() => return Err(error),
            // The run ended just before the command reached it.
            Err(_) => {}
        }
        Ok(())
    }

    fn ensure_no_setting_is_left(&mut self) -> Result<()> {
        let mut differing = Vec::new();
        let restored = self.wait("the settings are as at first", SPREADING, |soak| {
            let (now, first) = (soak.client.dynamic_configs()?, &soak.settings_at_first);
            differing = now.iter().chain(first).filter(|it| now.contains(it) != first.contains(it)).cloned().collect();
            Ok(differing.is_empty())
        });
        restored.with_context(|| format!("these settings are left or lost: {differing:?}"))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        let serve = self.serve.take().context("`serve` never ran")?;
        serve.terminate()?;
        serve.finish()?.exited_with(0)?;
        ensure!(self.journal()?.lines() == 0, "`serve` began a run while it was paused");
        self.wait_until_in_sync()?;
        self.ensure_no_setting_is_left()?;
        self.clock.say("`serve` has stopped, and no setting is left. Reading every partition afresh");

        let tally = self.clients.stop_and_compare(&self.client)?;
        self.clock.say(format!(
            "No message is lost: {} are there, retention removed {} and compaction {}",
            tally.found, tally.expired, tally.compacted
        ));
        self.disks.ensure_within_limit()?;
        ensure!(tally.expired > 0, "retention deleted nothing");
        ensure!(tally.compacted > 0, "compaction removed nothing");
        ensure!(self.disks.seen().deletions_mid_copy > 0, "retention deleted no segment of a partition being copied");
        Ok(())
    }
}
