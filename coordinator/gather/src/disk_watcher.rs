//! The disks alone, for a caller that looks every few seconds for as long as it lives.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_kafka::{BrokerInfo, Client, Cluster, LogDirInfo, Metadata};
use ballast_model::{BrokerId, Snapshot};
use futures::future::join_all;
use futures::lock::Mutex;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::agent::{AgentAnswer, Pace, Streams, choose, identify};
use crate::collect::apply_known_capacities;
use crate::join::{is_same, join};
use crate::observed::{Observed, Reading};
use crate::report::ScannedDir;
use crate::watch::LONGEST_SURVEY;
use crate::{AgentMode, Error, Settings};

/// Free space costs an agent one system call for each log dir.
const FREE_SPACE_INTERVAL: Duration = Duration::from_secs(2);
/// For `--capacity` it walks every folder.
const WALK_INTERVAL: Duration = Duration::from_secs(10);
/// Between questions to a broker whose agent gives no figures, and so the oldest that Kafka's figures get.
const KAFKA_INTERVAL: Duration = Duration::from_secs(10);
/// An agent cannot tell that a log dir is offline or unused, and a full one of those is no emergency.
const LAYOUT_INTERVAL: Duration = Duration::from_secs(60);

/// Holds the agents' streams open from the first look until it is dropped.
pub struct DiskWatcher {
    client: Client,
    settings: Settings,
    held: Mutex<Held>,
}

struct Held {
    streams: Streams,
    /// Of the live brokers.
    answers: BTreeMap<BrokerId, Answer>,
}

/// What Kafka last said of one broker's log dirs.
struct Answer {
    at: Instant,
    /// Whether every partition's size was asked for.
    has_logs: bool,
    dirs: Result<Vec<LogDirInfo>, String>,
}

impl DiskWatcher {
    pub fn new(client: Client, settings: Settings) -> Self {
        let settings = Settings { topics: Some(Vec::new()), ..settings };
        let disks_only = settings.skims_disks();
        let interval = if disks_only { FREE_SPACE_INTERVAL } else { WALK_INTERVAL };
        let streams =
            Streams::new(Pace { interval, patience: settings.timeout, disks_only }, settings.agent_access.clone());
        let held = Mutex::new(Held { streams, answers: BTreeMap::new() });
        Self { client: client.with_short_timeout(LONGEST_SURVEY), settings, held }
    }

    /// Every broker and disk, with no topics, cordons or throttles. It waits for no agent.
    pub async fn look(&self) -> Result<Snapshot, Error> {
        let Cluster { id, brokers } = self.client.cluster().await?;
        let Held { streams, answers } = &mut *self.held.lock().await;
        let wanted = brokers.iter().filter(|_| self.settings.agents != AgentMode::Off);
        streams.follow(wanted.flat_map(|it| self.settings.agent_candidates(it.id, Some(&it.address.host))));

        let (taken_at, mut before) = (Timestamp::now(), std::mem::take(answers));
        let read = brokers
            .iter()
            .map(|broker| self.read(broker, self.agent_of(broker, id.as_deref(), streams), before.remove(&broker.id)));
        let mut readings = BTreeMap::new();
        for (broker, (reading, answer)) in brokers.iter().zip(join_all(read).await) {
            readings.insert(broker.id, reading);
            answers.extend(answer.map(|answer| (broker.id, answer)));
        }
        let live = brokers.into_iter().filter(|broker| broker.alive).collect();
        let observed = Observed {
            taken_at,
            metadata: Metadata { cluster: Cluster { id, brokers: live }, ..Metadata::default() },
            brokers: readings,
            some_topics_only: true,
            disks_skimmed: self.settings.skims_disks(),
            ..Observed::default()
        };
        let mut snapshot = join(&observed).map_err(Error::Inconsistent)?;
        apply_known_capacities(&mut snapshot, &self.settings.capacities)?;
        Ok(snapshot)
    }

    fn agent_of(&self, broker: &BrokerInfo, cluster_id: Option<&str>, streams: &Streams) -> AgentAnswer {
        if self.settings.agents == AgentMode::Off {
            return AgentAnswer::NotAsked;
        }
        let candidates = self.settings.agent_candidates(broker.id, Some(&broker.address.host));
        choose(candidates.iter().map(|it| identify(streams.latest(it), cluster_id, broker.id, it)).enumerate())
    }

    async fn read(&self, broker: &BrokerInfo, agent: AgentAnswer, last: Option<Answer>) -> (Reading, Option<Answer>) {
        let needs_sizes = !self.settings.skims_disks();
        let scanned = if let AgentAnswer::Report(report) = &agent { report.dirs.as_slice() } else { &[] };
        let answer = match last {
            _ if !broker.alive => None,
            Some(last) if last.still_serves(scanned, needs_sizes) => Some(last),
            last => {
                let has_logs = needs_sizes && !last.map_or(!scanned.is_empty(), |it| it.is_covered_by(scanned, true));
                let dirs = self.client.log_dirs(broker.id, if has_logs { None } else { Some(&[]) }).await;
                let mut answer = Answer { at: Instant::now(), has_logs, dirs: dirs.map_err(|it| it.to_string()) };
                // The agent turns out to miss a log dir, which would otherwise seem empty.
                if answer.dirs.is_ok() && !answer.still_serves(scanned, needs_sizes) {
                    answer.dirs = self.client.log_dirs(broker.id, None).await.map_err(|it| it.to_string());
                    answer.has_logs = true;
                }
                Some(answer)
            }
        };
        let (host, rack) = (Some(broker.address.host.clone()), broker.rack.clone());
        let log_dirs = answer.as_ref().map(|answer| answer.dirs.clone());
        (Reading { host, rack, agent, log_dirs, ..Reading::default() }, answer)
    }
}

impl Answer {
    fn still_serves(&self, scanned: &[ScannedDir], needs_sizes: bool) -> bool {
        if self.is_covered_by(scanned, needs_sizes) {
            return self.at.elapsed() < LAYOUT_INTERVAL;
        }
        self.at.elapsed() < KAFKA_INTERVAL && (self.has_logs || !needs_sizes || self.dirs.is_err())
    }

    /// Whether the agent has figures for every working log dir, so that none of Kafka's is used.
    fn is_covered_by(&self, scanned: &[ScannedDir], needs_sizes: bool) -> bool {
        let has_figures = |dir: &ScannedDir| dir.volume.is_some() && (!needs_sizes || dir.error.is_none());
        let is_scanned =
            |dir: &LogDirInfo| scanned.iter().any(|it| is_same(&dir.path, it.path.as_str()) && has_figures(it));
        let is_covered = |dir: &LogDirInfo| dir.is_offline() || (dir.error.is_none() && is_scanned(dir));
        self.dirs.as_ref().is_ok_and(|dirs| dirs.iter().all(is_covered))
    }
}

#[cfg(test)]
mod tests {
    use ballast_proto::{Filesystem, LogDir, ReportStart};
    use tokio::time::advance;

    use super::*;
    use crate::report::Report;

    fn answer(paths: &[&str]) -> Answer {
        let dir = |&path: &&str| LogDirInfo { path: path.into(), error: None, volume: None, logs: Vec::new() };
        Answer { at: Instant::now(), has_logs: false, dirs: Ok(paths.iter().map(dir).collect()) }
    }

    fn scanned(path: &str) -> Vec<ScannedDir> {
        let filesystem = Some(Filesystem { capacity_bytes: 100, ..Filesystem::default() });
        let log_dirs = vec![LogDir { path: path.to_owned(), filesystem, ..LogDir::default() }];
        Report::from(ReportStart { log_dirs, ..ReportStart::default() }).dirs
    }

    #[tokio::test(start_paused = true)]
    async fn kafka_is_asked_again_soon_only_where_its_figures_are_used() {
        let (one, two, agent) = (answer(&["/a"]), answer(&["/a", "/b"]), scanned("/a/"));
        assert!(one.still_serves(&[], false) && two.still_serves(&agent, false));
        advance(KAFKA_INTERVAL).await;
        assert!(one.still_serves(&agent, false));
        assert!(!one.still_serves(&[], false) && !two.still_serves(&agent, false));
        advance(LAYOUT_INTERVAL).await;
        assert!(!one.still_serves(&agent, false));
    }

    #[tokio::test(start_paused = true)]
    async fn under_a_quota_an_answer_without_sizes_never_stands_in_for_an_agent() {
        assert!(answer(&["/a"]).still_serves(&scanned("/a"), true));
        assert!(!answer(&["/a"]).still_serves(&[], true));
        assert!(Answer { has_logs: true, ..answer(&["/a"]) }.still_serves(&[], true));
    }
}
