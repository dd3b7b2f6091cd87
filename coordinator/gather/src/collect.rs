//! Asks Kafka and the agents, in an order that keeps a changing cluster from misleading the join.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use ballast_kafka::{BrokerInfo, Client, Metadata};
use ballast_model::{BrokerId, Snapshot, TopicPartition};
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;

use crate::agent::{AgentAnswer, Agents, Backoff};
use crate::join::join;
use crate::observed::{Moves, Observed, Reading};
use crate::{AgentMode, Capacity, Error, Settings, apply_capacities, configs, followers, history, tiers, traffic};

/// Besides one for each broker: the metadata, and the topics' settings.
const OTHER_STEPS: usize = 2;

/// Steps of the gathering, most of which are one broker each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

/// Takes a snapshot. It changes nothing in the cluster.
pub async fn gather(
    client: &Client,
    settings: &Settings,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Snapshot, Error> {
    let tracker = match settings.watch_followers {
        Some(time) => Some(followers::watch(client, settings, time).await?),
        None => None,
    };
    let observed = observe(client, settings, None, progress).await?;
    let mut snapshot = join(&observed).map_err(Error::Inconsistent)?;
    if settings.topics.is_none() {
        check_named_brokers(client, settings, &mut snapshot).await?;
    }
    if settings.agents == AgentMode::Required {
        require_agents(&observed, &snapshot)?;
    }
    apply_known_capacities(&mut snapshot, &settings.capacities)?;
    snapshot.follower_watch = tracker.map(|tracker| tracker.conclude(&snapshot));
    if let Some(window) = settings.traffic_window {
        traffic::add_traffic(client, window, settings.timeout, &mut snapshot).await;
    }
    history::fill(client, settings, &observed, &mut snapshot).await;
    snapshot.count_deleted_files_in_histories();
    Ok(snapshot)
}

/// An id that the cluster lacks is a mistake, unless it may be that of a dead broker that has been emptied. Settings
/// that were right before a repair must still work after it.
async fn check_named_brokers(client: &Client, settings: &Settings, snapshot: &mut Snapshot) -> Result<(), Error> {
    let agents = settings.agent_addresses.iter().filter_map(|address| Some(("--agent", address.broker?)));
    let capacities = settings.capacities.iter().filter_map(|capacity| Some(("--capacity", capacity.broker?)));
    for (flag, id) in agents.chain(capacities) {
        let Err(unknown) = require_broker(snapshot, flag, id) else { continue };
        if client.describes_dead_brokers().await? {
            return Err(unknown);
        }
        snapshot.warnings.push(format!("{flag} names broker {id}, which is down and holds nothing, or does not exist"));
    }
    Ok(())
}

/// A dead broker may be known only from the replica lists of topics that were left out, or no longer at all.
pub(crate) fn apply_known_capacities(snapshot: &mut Snapshot, capacities: &[Capacity]) -> Result<(), Error> {
    let is_known = |capacity: &Capacity| capacity.broker.is_none_or(|id| snapshot.broker(id).is_some());
    let known: Vec<_> = capacities.iter().copied().filter(is_known).collect();
    apply_capacities(snapshot, &known)
}

pub(crate) async fn observe(
    client: &Client,
    settings: &Settings,
    backoff: Option<&Backoff>,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Observed, Error> {
    let taken_at = Timestamp::now();
    let mut lister = MoveLister { client, may_go_without: settings.allows_silent_controller, silence: None };
    let (cluster, mut earlier_moves, only, segment_topics) = tokio::try_join!(
        client.cluster(),
        lister.list(),
        chosen_partitions(client, settings),
        history::chosen_topics(client, settings)
    )?;
    let (done, total) = (AtomicUsize::new(0), cluster.brokers.len() + OTHER_STEPS);
    let step = || progress(Progress { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
    progress(Progress { done: 0, total });

    let agents = Agents::new(settings, cluster.id).with_segments_of(segment_topics).polled_with(backoff);
    let reader = Reader { client, agents, backoff, only };
    let readings = cluster.brokers.iter().map(|broker| async {
        let reading = reader.read(broker.id, Some(broker)).await;
        step();
        reading
    });
    let mut brokers: BTreeMap<_, _> = try_join_all(readings).await?.into_iter().collect();

    // The metadata cannot tell a move from a sick partition, so the moves are listed on both sides of it.
    earlier_moves.extend(lister.list().await?);
    let metadata = chosen_metadata(client, settings).await?;
    step();
    let latecomers = try_join_all(unread_brokers(&metadata, &brokers).map(|(id, live)| reader.read(id, live)));
    let (latecomers, topics, (elr, elr_warning)) =
        tokio::join!(latecomers, configs::of_topics(client, &metadata), eligible_leaders(client, &metadata));
    brokers.extend(latecomers?);
    brokers.extend(reader.read_forgotten(settings, &brokers).await?);
    let (tiers, tier_warning) = tiers::read(client, &metadata, &topics.tiered, &brokers).await;
    let moves = lister.list().await?;
    step();
    let refusal = metadata.refusal().map(|error| format!("some topics are left out: {error}"));
    Ok(Observed {
        taken_at,
        metadata,
        brokers,
        earlier_moves,
        moves,
        silent_controller: lister.silence,
        elr,
        elr_unknown: elr_warning.is_some(),
        min_isr: topics.min_isr,
        constraints: topics.constraints,
        keeping: topics.keeping,
        tiered: topics.tiered,
        tiers,
        file_delete_delays: topics.file_delete_delays,
        capacities: settings.capacities.clone(),
        throttles: topics.throttles,
        some_topics_only: settings.topics.is_some(),
        disks_skimmed: settings.skims_disks(),
        warnings: topics.warning.into_iter().chain(elr_warning).chain(tier_warning).chain(refusal).collect(),
    })
}

/// Waits for a silent controller only once.
struct MoveLister<'a> {
    client: &'a Client,
    may_go_without: bool,
    silence: Option<String>,
}

impl MoveLister<'_> {
    async fn list(&mut self) -> Result<Moves, ballast_kafka::Error> {
        if self.silence.is_none() {
            match self.client.reassignments().await {
                Err(error @ ballast_kafka::Error::ControllerSilent(_)) if self.may_go_without => {
                    self.silence = Some(error.to_string());
                }
                listed => return listed,
            }
        }
        Ok(Moves::new())
    }
}

struct Reader<'a> {
    client: &'a Client,
    agents: Agents<'a>,
    backoff: Option<&'a Backoff>,
    only: Option<Vec<TopicPartition>>,
}

impl Reader<'_> {
    async fn read(&self, id: BrokerId, info: Option<&BrokerInfo>) -> Result<(BrokerId, Reading), Error> {
        let host = info.map(|info| info.address.host.clone());
        let asking = self.agents.ask(id, host.as_deref());
        let agent = match self.backoff.filter(|_| self.agents.are_wanted()) {
            Some(backoff) => backoff.ask(id, asking).await,
            None => asking.await?,
        };
        let mut reading = Reading { host, rack: info.and_then(|info| info.rack.clone()), agent, ..Reading::default() };
        if info.is_some_and(|info| info.alive) {
            let (log_dirs, configs) =
                tokio::join!(self.client.log_dirs(id, self.only.as_deref()), configs::of_broker(self.client, id));
            reading.throttles = configs.as_ref().map(|it| it.throttles.clone()).unwrap_or_default();
            reading.folder_delete_delay = configs.as_ref().ok().and_then(|it| it.folder_delete_delay);
            reading.skips_uploaded = configs.as_ref().is_ok_and(|it| it.skips_uploaded);
            reading.log_dirs = Some(log_dirs.map_err(|error| error.to_string()));
            reading.cordoned = Some(configs.map(|it| it.cordoned).map_err(|error| error.to_string()));
        }
        Ok((id, reading))
    }

    /// Before 4.0, Kafka forgets a dead broker with its last replica, though its disk may still be full. The agent
    /// that was named for it can vouch for it.
    async fn read_forgotten(
        &self,
        settings: &Settings,
        read: &BTreeMap<BrokerId, Reading>,
    ) -> Result<Vec<(BrokerId, Reading)>, Error> {
        let named = settings.agent_addresses.iter().filter_map(|address| address.broker);
        let unread: BTreeSet<_> = named.filter(|id| !read.contains_key(id)).collect();
        if unread.is_empty() || settings.topics.is_some() || self.client.describes_dead_brokers().await? {
            return Ok(Vec::new());
        }
        // A retired broker's address may since have gone to another, so a stranger there is no error.
        let readings = join_all(unread.into_iter().map(|id| self.read(id, None))).await.into_iter().flatten();
        Ok(readings.filter(|(_, reading)| matches!(reading.agent, AgentAnswer::Report(_))).collect())
    }
}

/// One topic that cannot be read must not hide the others. Metadata comes only by the topic.
async fn chosen_metadata(client: &Client, settings: &Settings) -> Result<Metadata, ballast_kafka::Error> {
    let mut metadata = client.metadata_where_allowed(settings.topics.as_deref()).await?;
    if let Some(chosen) = &settings.partitions {
        for topic in &mut metadata.topics {
            let mut name = TopicPartition::new(&topic.name, 0);
            topic.partitions.retain(|partition| {
                name.partition = partition.id;
                chosen.binary_search(&name).is_ok()
            });
        }
    }
    Ok(metadata)
}

/// Log dirs are narrowed by partition, not by topic.
async fn chosen_partitions(
    client: &Client,
    settings: &Settings,
) -> Result<Option<Vec<TopicPartition>>, ballast_kafka::Error> {
    if !settings.skims_disks() {
        return Ok(None);
    }
    if let Some(partitions) = &settings.partitions {
        return Ok(Some(partitions.clone()));
    }
    let topics = chosen_metadata(client, settings).await?.topics;
    let names =
        topics.iter().flat_map(|topic| topic.partitions.iter().map(|it| TopicPartition::new(&topic.name, it.id)));
    Ok(Some(names.collect()))
}

/// Brokers that have only just come up, and dead ones that nothing but a replica list names.
fn unread_brokers<'a>(
    metadata: &'a Metadata,
    read: &BTreeMap<BrokerId, Reading>,
) -> impl Iterator<Item = (BrokerId, Option<&'a BrokerInfo>)> + use<'a> {
    let live = &metadata.cluster.brokers;
    let named = metadata.topics.iter().flat_map(|topic| &topic.partitions).flat_map(|partition| &partition.replicas);
    let mut unread: BTreeSet<_> = named.copied().filter(|id| id.0 >= 0 && !read.contains_key(id)).collect();
    unread.extend(live.iter().map(|it| it.id).filter(|id| read.get(id).is_none_or(|it| it.log_dirs.is_none())));
    unread.into_iter().map(|id| (id, live.iter().find(|broker| broker.id == id)))
}

/// Only a partition with a short ISR has any, so a healthy cluster is not asked at all.
async fn eligible_leaders(
    client: &Client,
    metadata: &Metadata,
) -> (BTreeMap<TopicPartition, Vec<BrokerId>>, Option<String>) {
    let names: Vec<_> =
        metadata.topics.iter().filter(|it| it.has_short_isr()).map(|topic| topic.name.clone()).collect();
    match client.eligible_leaders(&names).await {
        Ok(found) => (found, None),
        Err(error) => (BTreeMap::new(), Some(format!("eligible leader replicas are unknown: {error}"))),
    }
}

pub(crate) fn require_broker(snapshot: &Snapshot, flag: &'static str, id: BrokerId) -> Result<(), Error> {
    let unknown = || Error::UnknownBroker { flag, id, known: snapshot.brokers.iter().map(|it| it.id).collect() };
    snapshot.broker(id).map(drop).ok_or_else(unknown)
}

/// A dead broker's machine may be down too, so only live brokers must have an agent.
fn require_agents(observed: &Observed, snapshot: &Snapshot) -> Result<(), Error> {
    let failures = observed.brokers.iter().filter_map(|(&id, reading)| match &reading.agent {
        AgentAnswer::Missing(cause) | AgentAnswer::Stranger(cause) if snapshot.is_alive(id) => Some((id, cause)),
        _ => None,
    });
    let (without, causes): (Vec<_>, Vec<_>) = failures.unzip();
    causes.first().map_or(Ok(()), |&cause| Err(Error::AgentsMissing { without, cause: cause.clone() }))
}
