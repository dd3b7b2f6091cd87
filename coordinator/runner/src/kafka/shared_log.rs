//! The shared state's topic on a real cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ballast_executor::Job;
use ballast_kafka::{Client, LogError, LogPage, LogRecord, Metadata, RequestError};
use ballast_model::BrokerId;
use jiff::Timestamp;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Handle;

use super::session::LONGEST_SILENCE;
use crate::shared::{SharedLog, TOPIC, TopicError};

/// The guard may have to wait for one such call.
const LONGEST_CALL: Duration = Duration::from_secs(3);
const LONGEST_CREATION: Duration = Duration::from_secs(10);
const MOST_REPLICAS: usize = 3;
const POLICY: (&str, &str) = ("cleanup.policy", "compact");
const CONFIGS: [(&str, &str); 10] = [
    POLICY,
    // It must take writes while brokers are down, which is when Ballast has most to do.
    ("min.insync.replicas", "1"),
    ("unclean.leader.election.enable", "false"),
    ("compression.type", "producer"),
    ("message.timestamp.type", "LogAppendTime"),
    ("max.message.bytes", "1048576"),
    // Only a closed segment is compacted.
    ("segment.bytes", "1048576"),
    ("segment.ms", "600000"),
    ("min.cleanable.dirty.ratio", "0.1"),
    ("delete.retention.ms", "3600000"),
];

pub(super) struct KafkaLog {
    runtime: Handle,
    client: Client,
    is_checked: AtomicBool,
}

impl KafkaLog {
    pub(super) fn new(runtime: Handle, client: &Client) -> Self {
        Self { runtime, client: client.with_short_timeout(LONGEST_SILENCE), is_checked: AtomicBool::new(false) }
    }

    fn call<T>(&self, limit: Duration, call: impl Future<Output = Result<T, LogError>>) -> Result<T, TopicError> {
        let answer = self.runtime.block_on(async { tokio::time::timeout(limit, call).await });
        answer.map_err(|_| TopicError::Unavailable(format!("no answer in {limit:?}")))?.map_err(|error| match error {
            LogError::Missing => TopicError::Missing,
            LogError::OutOfRange => TopicError::Truncated,
            LogError::Denied => TopicError::Denied,
            LogError::Partitions(count) => TopicError::Unfit(format!("has {count} partitions, and must have one")),
            LogError::Write(RequestError::Refused(why)) => TopicError::Refused(why),
            LogError::Read(_) | LogError::Write(_) => TopicError::Unavailable(error.to_string()),
        })
    }

    /// Any consumer that names the topic may have made Kafka create it, with a retention that would drop a run.
    fn require_compaction(&self) -> Result<(), TopicError> {
        if self.is_checked.load(Ordering::Relaxed) {
            return Ok(());
        }
        let read = async { Ok(self.client.topic_configs(&[TOPIC.to_owned()], &[POLICY.0]).await?) };
        let configs = self.call(LONGEST_CALL, read)?.remove(TOPIC).ok_or(TopicError::Missing)?;
        match configs.ok().and_then(|mut configs| configs.remove(POLICY.0)?.value) {
            Some(policy) if policy != POLICY.1 => Err(TopicError::Unfit("is not only compacted".to_owned())),
            _ => {
                self.is_checked.store(true, Ordering::Relaxed);
                Ok(())
            }
        }
    }
}

impl SharedLog for KafkaLog {
    fn create(&self, job: Option<&Job>) -> Result<(), TopicError> {
        self.call(LONGEST_CREATION, async {
            let replicas = replicas(&self.client.metadata_where_allowed(None).await?, job);
            self.client.create_log(TOPIC, &replicas, &CONFIGS).await
        })
    }

    fn append(&self, records: &[LogRecord]) -> Result<i64, TopicError> {
        self.require_compaction()?;
        self.call(LONGEST_CALL, self.client.append_to_log(TOPIC, records))
    }

    fn read(&self, from: Option<i64>) -> Result<LogPage, TopicError> {
        self.call(LONGEST_CALL, self.client.read_log(TOPIC, from))
    }

    /// The standard clock stands still while a laptop sleeps.
    fn now(&self) -> Duration {
        clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
    }

    fn time(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn repeat(&self, every: Duration, mut tick: Box<dyn FnMut() -> bool + Send>) -> Result<(), TopicError> {
        let ticking = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(every);
            while tick() {
                std::thread::sleep(every);
            }
        });
        ticking.map(drop).map_err(|cause| TopicError::Unavailable(format!("no thread to watch it on: {cause}")))
    }
}

/// It goes only where other replicas will be, and has no more than they have, so it stands in the way of no drain.
fn replicas(metadata: &Metadata, job: Option<&Job>) -> Vec<BrokerId> {
    let planned = job.iter().flat_map(|job| &job.tasks).map(|it| ((it.name.topic.as_str(), it.name.partition), &it.to));
    let planned: BTreeMap<_, _> = planned.collect();
    let lists = metadata.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|it| planned.get(&(topic.name.as_str(), it.id)).copied().unwrap_or(&it.replicas))
    });
    let (mut held, mut factor) = (BTreeMap::<BrokerId, usize>::new(), None);
    for list in lists {
        list.iter().for_each(|&broker| *held.entry(broker).or_default() += 1);
        factor = factor.max(Some(list.len()));
    }
    let is_leaving = |id: BrokerId| {
        job.is_some_and(|it| it.options.demote.contains(&id) || it.options.drain.iter().any(|site| site.broker == id))
    };
    let mut brokers: Vec<_> = metadata.cluster.brokers.iter().collect();
    brokers.sort_by_key(|it| (is_leaving(it.id), std::cmp::Reverse(held.get(&it.id)), it.id));
    let fit = brokers.iter().filter(|it| !is_leaving(it.id) && (held.is_empty() || held.contains_key(&it.id))).count();
    brokers.truncate(fit.max(1));
    let mut racks = BTreeSet::new();
    let (first, others): (Vec<_>, Vec<_>) = brokers.into_iter().partition(|it| racks.insert(&it.rack));
    first.into_iter().chain(others).map(|it| it.id).take(factor.unwrap_or(MOST_REPLICAS).min(MOST_REPLICAS)).collect()
}

#[cfg(test)]
mod tests {
    use ballast_kafka::{BrokerInfo, Cluster, PartitionInfo, TopicInfo};

    use super::*;

    fn placed(racks: &[&str], lists: &[&[i32]]) -> Vec<i32> {
        let broker = |(id, rack): (i32, &&str)| BrokerInfo {
            id: BrokerId(id),
            address: "a:1".parse().unwrap(),
            rack: Some((*rack).to_owned()),
            alive: true,
        };
        let partition = |list: &&[i32]| PartitionInfo {
            replicas: list.iter().copied().map(BrokerId).collect(),
            ..PartitionInfo::default()
        };
        let metadata = Metadata {
            cluster: Cluster { id: None, brokers: (1..).zip(racks).map(broker).collect() },
            topics: vec![TopicInfo { partitions: lists.iter().map(partition).collect(), ..TopicInfo::default() }],
            ..Metadata::default()
        };
        replicas(&metadata, None).into_iter().map(|it| it.0).collect()
    }

    #[test]
    fn its_replicas_are_on_different_racks_off_empty_brokers_and_no_more_than_other_topics_have() {
        assert_eq!(placed(&["a", "a", "b", "c", "d"], &[&[1, 2, 3, 4]]), [1, 3, 4]);
        assert_eq!(placed(&["a", "a", "b", "c"], &[&[1, 2, 3]]), [1, 3, 2]);
        assert_eq!(placed(&["a", "b", "c"], &[&[1, 2], &[2, 3]]), [2, 1]);
        assert_eq!(placed(&["a", "b"], &[]), [1, 2]);
    }
}
