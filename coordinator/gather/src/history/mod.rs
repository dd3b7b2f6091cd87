//! Fills in the history of the topics that may be cut. Whatever cannot be read marks the topic as unreadable.

pub(crate) mod rules;

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use ballast_kafka::{Action, Client, Error, Readers};
use ballast_model::{BrokerId, History, ReplicaLog, RetentionLimit, Snapshot, Topic, TopicPartition};
use ballast_retention::ages_to_mark;
use futures::{StreamExt, stream};
use globset::Glob;
use jiff::Timestamp;

use self::rules::Unreadable;
use crate::agent::AgentAnswer;
use crate::join::is_same;
use crate::observed::{Observed, Reading};
use crate::{HistoryRequest, Settings};

/// Each takes a client of its own, with a connection to every leader.
const TOPICS_AT_ONCE: usize = 4;

impl HistoryRequest {
    /// A pattern that is no glob matches nothing.
    fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let globs = self.topics.iter().filter_map(|pattern| Glob::new(pattern).ok());
        let globs: Vec<_> = globs.map(|glob| glob.compile_matcher()).collect();
        move |name| globs.iter().any(|glob| glob.is_match(name))
    }
}

/// The agents take exact names.
pub(crate) async fn chosen_topics(client: &Client, settings: &Settings) -> Result<Vec<String>, Error> {
    let Some(matches) = settings.history.as_ref().map(HistoryRequest::matcher) else { return Ok(Vec::new()) };
    let topics = client.metadata(settings.topics.as_deref()).await?.topics;
    Ok(topics.into_iter().map(|topic| topic.name).filter(|name| matches(name)).collect())
}

pub(crate) async fn fill(client: &Client, settings: &Settings, observed: &Observed, snapshot: &mut Snapshot) {
    let Some(request) = &settings.history else { return };
    let matches = request.matcher();
    let topics: Vec<&mut Topic> = snapshot.topics.iter_mut().filter(|topic| matches(&topic.name)).collect();
    let names: Vec<_> = topics.iter().map(|topic| topic.name.clone()).collect();
    let configs = client.topic_configs(&names, &rules::KEYS).await;
    let rules_of = |name: &str| match configs.as_ref().map_err(|error| Unreadable::Kafka(error.to_string()))?.get(name)
    {
        Some(Ok(configs)) => rules::of(configs),
        Some(&Err(code)) => {
            Err(Unreadable::Kafka(Error::Refused { action: Action::DESCRIBE_CONFIGS, code }.to_string()))
        }
        None => Err(Unreadable::Untold("settings")),
    };
    let reads: Vec<_> =
        topics.iter().map(|it| without_readers(client, it, rules_of(&it.name), observed, request.limit)).collect();
    let mut histories: Vec<History> = stream::iter(reads).buffered(TOPICS_AT_ONCE).collect().await;
    add_readers(client, &names, &mut histories).await;
    for (topic, history) in topics.into_iter().zip(histories) {
        topic.history = Some(Box::new(history));
    }
}

async fn without_readers(
    client: &Client,
    topic: &Topic,
    rules: Result<History, Unreadable>,
    observed: &Observed,
    limit: Option<RetentionLimit>,
) -> History {
    // A limit is judged by marks that lie exactly so long before this, so it cannot wait for the groups.
    let seen_at = Timestamp::now();
    let mut history = match rules {
        Ok(rules) => History { seen_at, ..rules },
        Err(cause) => return History { seen_at, unreadable: Some(cause.to_string()), ..History::default() },
    };
    if let Some(offline) = topic.partitions.iter().find(|partition| partition.leader.is_none()) {
        return History { unreadable: Some(format!("its partition {} has no leader", offline.id)), ..history };
    }
    let (mut logs, mut marked) = (BTreeMap::new(), Vec::new());
    for partition in &topic.partitions {
        let name = TopicPartition::new(&topic.name, partition.id);
        let log = |broker| replica_log(broker, observed.brokers.get(&broker)?, &name);
        let mut found: Vec<_> = partition.replicas.iter().filter_map(|replica| log(replica.broker)).collect();
        found.sort_by_key(|log| log.broker);
        marked.extend((found.len() < partition.replicas.len()).then_some(partition.id));
        logs.insert(partition.id, found);
    }
    match client.offsets(&topic.name, logs.keys().copied().collect(), marked, times_to_mark(seen_at, limit)).await {
        Ok(partitions) => history.partitions = partitions,
        Err(error) => history.unreadable = Some(error.to_string()),
    }
    history.partitions.iter_mut().for_each(|partition| partition.logs = logs.remove(&partition.id).unwrap_or_default());
    history
}

/// Only the log dir that Kafka names counts: a folder of that name in another may be a leftover.
fn replica_log(broker: BrokerId, reading: &Reading, name: &TopicPartition) -> Option<ReplicaLog> {
    let AgentAnswer::Report(report) = &reading.agent else { return None };
    let mut dirs = reading.log_dirs.as_ref()?.as_ref().ok()?.iter();
    let home =
        dirs.find(|dir| dir.error.is_none() && dir.logs.iter().any(|log| !log.future && log.partition == *name))?;
    let log = report.dirs.iter().find(|dir| is_same(&home.path, dir.path.as_str()))?.logs.get(name)?;
    let mut segments = log.segments.clone();
    segments.sort_by_key(|segment| segment.base_offset);
    (!log.is_partial && !segments.is_empty()).then_some(ReplicaLog {
        broker,
        segments,
        deleted_bytes: log.deleted_bytes,
    })
}

fn times_to_mark(seen_at: Timestamp, limit: Option<RetentionLimit>) -> Vec<i64> {
    let ages = ages_to_mark(limit).into_iter().filter_map(|age| i64::try_from(age.as_millis()).ok());
    ages.map(|age| seen_at.as_millisecond().saturating_sub(age)).collect()
}

/// The groups come last, so that they are the freshest figure.
async fn add_readers(client: &Client, names: &[String], histories: &mut [History]) {
    let mut partitions = Vec::new();
    for (name, history) in names.iter().zip(&*histories) {
        partitions.extend(history.partitions.iter().map(|partition| TopicPartition::new(name, partition.id)));
    }
    if partitions.is_empty() {
        return;
    }
    let readers = client.readers(&partitions).await;
    for (name, history) in names.iter().zip(histories).filter(|(_, history)| history.unreadable.is_none()) {
        note_readers(name, history, readers.as_ref());
    }
}

fn note_readers(topic: &str, history: &mut History, readers: Result<&Readers, &Error>) {
    let readers = match readers {
        Ok(readers) => readers,
        Err(error) => return history.unreadable = Some(error.to_string()),
    };
    let live_groups = readers.live_groups_of(topic);
    for partition in &mut history.partitions {
        let committed = readers.committed.get(&TopicPartition::new(topic, partition.id));
        partition.committed = committed.cloned().unwrap_or_default();
        for &group in &live_groups {
            // Until it commits, it has read nothing.
            partition.committed.entry(group.to_owned()).or_insert(partition.start_offset);
        }
    }
    let unseen = |group| format!("share group {} may read it, and how far it has got is unknown", printable(group));
    history.unreadable = readers.share_group_of(topic).map(unseen);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use ballast_kafka::{Log, LogDirInfo};
    use ballast_model::PartitionHistory;
    use ballast_proto as wire;
    use ballast_proto::usage_chunk::Part;

    use super::*;
    use crate::report::Assembly;

    /// Each batch is a log dir's index, a base offset, and whether more follow. Kafka puts the replica in `/b`.
    fn bases(batches: &[(u32, i64, bool)]) -> Option<Vec<i64>> {
        let name = TopicPartition::new("t", 0);
        let (mut assembly, mut start) = (Assembly::default(), wire::ReportStart::default());
        start.log_dirs.resize_with(2, Default::default);
        (start.log_dirs[0].path, start.log_dirs[1].path) = ("/a".to_owned(), "/b".to_owned());
        assembly.add(Part::Start(start)).unwrap();
        for &(log_dir, base_offset, more) in batches {
            let segments = vec![wire::Segment { base_offset, ..Default::default() }];
            let batch = wire::SegmentBatch { log_dir, topic: "t".to_owned(), segments, more, ..Default::default() };
            assembly.add(Part::Segments(batch)).unwrap();
        }
        let report = assembly.add(Part::End(Default::default())).unwrap().unwrap();
        let dir = |path: &str, future| {
            let logs = vec![Log { partition: name.clone(), bytes: None, future }];
            LogDirInfo { path: path.into(), error: None, volume: None, logs }
        };
        let log_dirs = Some(Ok(vec![dir("/a", true), dir("/b", false)]));
        let reading = Reading { agent: AgentAnswer::Report(Arc::new(report)), log_dirs, ..Reading::default() };
        Some(replica_log(BrokerId(1), &reading, &name)?.segments.iter().map(|it| it.base_offset).collect())
    }

    #[test]
    fn segments_count_only_if_whole_and_in_the_log_dir_that_kafka_names() {
        assert_eq!(bases(&[(0, 1, false), (1, 5, true), (1, 9, false)]), Some(vec![5, 9]));
        assert_eq!(bases(&[(0, 1, false)]), None);
        assert_eq!(bases(&[(1, 5, true)]), None);
    }

    #[test]
    fn groups_that_cannot_be_read_do_not_pass_for_no_groups() {
        let noted = |readers: Result<&Readers, &Error>| {
            let mut history = History { partitions: vec![PartitionHistory::default()], ..History::default() };
            note_readers("t", &mut history, readers);
            (history.unreadable.is_some(), history.partitions[0].committed.get("g").copied())
        };
        let committed = [(TopicPartition::new("t", 0), [("g".to_owned(), 7)].into())].into();
        let readers = Readers { committed, ..Readers::default() };
        assert_eq!(noted(Ok(&readers)), (false, Some(7)));
        assert_eq!(noted(Ok(&Readers { share_groups: [("s".to_owned(), None)].into(), ..readers })), (true, Some(7)));
        assert_eq!(noted(Err(&Error::NoController)), (true, None));
    }

    #[test]
    fn a_live_group_that_has_not_committed_stands_at_the_start() {
        let reads = |topic: &str| Some([topic.to_owned()].into());
        let live = [("ahead", reads("t")), ("elsewhere", reads("u")), ("new", reads("t")), ("rebalancing", None)];
        let readers = Readers {
            committed: [(TopicPartition::new("t", 0), [("ahead".to_owned(), 7)].into())].into(),
            live_groups: live.map(|(name, topics)| (name.to_owned(), topics)).into(),
            ..Readers::default()
        };
        let partitions = vec![PartitionHistory { start_offset: 3, end_offset: 9, ..PartitionHistory::default() }];
        let mut history = History { partitions, ..History::default() };
        note_readers("t", &mut history, Ok(&readers));
        let places: Vec<_> = history.partitions[0].committed.iter().map(|(name, &at)| (name.as_str(), at)).collect();
        assert_eq!(places, [("ahead", 7), ("new", 3), ("rebalancing", 3)]);
    }

    #[test]
    fn a_time_limit_is_marked_to_the_millisecond() {
        let seen_at = Timestamp::from_millisecond(1_700_000_000_123).unwrap();
        assert!(times_to_mark(seen_at, Some(RetentionLimit::Ms(5000))).contains(&1_699_999_995_123));
    }
}
