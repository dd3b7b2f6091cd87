//! Tells a follower that is stuck from one that is catching up, by watching whether its log grows.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_kafka::{Client, TopicInfo};
use ballast_model::{BrokerId, Bytes, FollowerWatch, Laggard, Pace, Snapshot, TopicPartition};
use tokio::time::{Instant, sleep};

use crate::{AgentMode, Error, Settings, Watcher};

/// A throttle can hold a healthy follower still for 11 seconds.
pub const SHORTEST_WATCH: Duration = Duration::from_secs(12);
/// Retention shrinks a log, so growth shows only between looks that are close together.
const PAUSE: Duration = Duration::from_secs(1);

type Follower = (TopicPartition, BrokerId);

#[derive(Clone, Copy)]
struct Sample {
    leader: BrokerId,
    bytes: Option<Bytes>,
    pace: Pace,
}

/// The followers that were out of sync at the last look.
pub(crate) struct Tracker {
    time: Duration,
    followers: BTreeMap<Follower, Sample>,
}

/// Returns after `time`, or once no follower can turn out to be stuck.
pub(crate) async fn watch(client: &Client, settings: &Settings, time: Duration) -> Result<Tracker, Error> {
    let metadata = client.metadata(settings.topics.as_deref()).await?;
    let topics: Vec<String> =
        metadata.topics.into_iter().filter(TopicInfo::has_short_isr).map(|topic| topic.name).collect();
    let time = time.max(SHORTEST_WATCH);
    if topics.is_empty() {
        return Ok(Tracker { time, followers: BTreeMap::new() });
    }
    let through_kafka = Settings { agents: AgentMode::Off, capacities: Vec::new(), ..settings.clone() };
    let watcher = Watcher::new(client.clone(), through_kafka);
    let mut tracker = Tracker::new(&watcher.glance(&topics).await?, time);
    let began = Instant::now();
    while began.elapsed() < time && tracker.has_suspects() {
        sleep(PAUSE).await;
        tracker.see(&watcher.glance(&topics).await?);
    }
    Ok(tracker)
}

impl Tracker {
    fn new(first: &Snapshot, time: Duration) -> Self {
        Self { time, followers: samples(first).collect() }
    }

    fn has_suspects(&self) -> bool {
        self.followers.values().any(|sample| matches!(sample.pace, Pace::Stuck | Pace::Throttled))
    }

    fn see(&mut self, view: &Snapshot) {
        let judged = samples(view).map(|(follower, now)| {
            let pace = self.followers.get(&follower).map_or(Pace::Unknown, |before| before.then(now));
            (follower, Sample { pace, ..now })
        });
        self.followers = judged.collect();
    }

    /// The snapshot that will carry the verdicts is the last look.
    pub(crate) fn conclude(mut self, last: &Snapshot) -> FollowerWatch {
        self.see(last);
        let laggard = |((name, broker), sample): (Follower, Sample)| Laggard { name, broker, pace: sample.pace };
        FollowerWatch { seconds: self.time.as_secs(), followers: self.followers.into_iter().map(laggard).collect() }
    }
}

impl Sample {
    /// Only a follower that looks stuck at every look is so.
    fn then(self, now: Self) -> Pace {
        let has_grown = self.bytes.zip(now.bytes).is_some_and(|(before, now)| now > before);
        match self.pace {
            _ if has_grown => Pace::Fetching,
            Pace::Stuck if self.leader != now.leader => Pace::Unknown,
            Pace::Stuck => now.pace,
            settled => settled,
        }
    }
}

/// Each has the pace that it would have if its log stayed as it is.
fn samples(view: &Snapshot) -> impl Iterator<Item = (Follower, Sample)> {
    let resting = view.partitions().filter(|(_, partition)| partition.is_under_replicated() && !partition.is_moving());
    resting.flat_map(move |(topic, partition)| {
        let lagging = partition.replicas.iter().filter(|it| !partition.isr.contains(&it.broker));
        lagging.filter(|replica| view.is_alive(replica.broker)).filter_map(move |replica| {
            let pace = match replica.log_bytes.and(partition.copy_bytes()) {
                None => Pace::Unknown,
                Some(_) if topic.may_throttle(partition, replica.broker) => Pace::Throttled,
                Some(_) => Pace::Stuck,
            };
            let sample = Sample { leader: partition.leader?, bytes: replica.log_bytes, pace };
            Some(((TopicPartition::new(&topic.name, partition.id), replica.broker), sample))
        })
    })
}

#[cfg(test)]
mod tests {
    use ballast_model::Topic;
    use ballast_model::sketch::Sketch;

    use super::*;

    /// Broker 3 is out of sync, and holds this much.
    fn look(bytes: Option<u64>) -> Snapshot {
        let mut view = Sketch::brokers(&[""; 3], 1000).partition("t", &[1, 2, 3], 100).build();
        let partition = &mut view.topics[0].partitions[0];
        partition.isr.truncate(2);
        partition.replicas[2].log_bytes = bytes.map(Bytes);
        view
    }

    fn paces(looks: &[Snapshot]) -> Vec<Pace> {
        let mut tracker = Tracker::new(&looks[0], SHORTEST_WATCH);
        looks.iter().for_each(|look| tracker.see(look));
        tracker.conclude(&looks[looks.len() - 1]).followers.iter().map(|it| it.pace).collect()
    }

    #[test]
    fn only_a_log_that_never_grows_is_stuck_whatever_retention_takes_from_it() {
        assert_eq!(paces(&[50, 50, 20].map(Some).map(look)), [Pace::Stuck]);
        assert_eq!(paces(&[50, 20, 30, 30].map(Some).map(look)), [Pace::Fetching]);
        assert_eq!(paces(&[Some(50), None, Some(50)].map(look)), [Pace::Unknown]);
    }

    #[test]
    fn a_follower_is_throttled_only_by_a_list_that_names_its_end_or_its_leaders() {
        let cases = [(0, "1:1,0:1", true), (0, "0:3", false), (1, "0:3", true), (1, "*", true), (1, "0:33", false)];
        for (key, list, is_throttled) in cases {
            let mut listed = look(Some(50));
            listed.topics[0].throttles.insert(Topic::THROTTLES[key].to_owned(), list.to_owned());
            let expected = if is_throttled { Pace::Throttled } else { Pace::Stuck };
            assert_eq!(paces(&[listed, look(Some(50))]), [expected], "{list}");
        }
    }

    #[test]
    fn a_follower_that_was_in_sync_or_had_another_leader_is_not_called_stuck() {
        let (mut healthy, mut elected) = (look(Some(50)), look(Some(50)));
        healthy.topics[0].partitions[0].isr.push(BrokerId(3));
        elected.topics[0].partitions[0].leader = Some(BrokerId(2));
        assert_eq!(paces(&[healthy.clone(), look(Some(50))]), [Pace::Unknown]);
        assert_eq!(paces(&[look(Some(50)), elected]), [Pace::Unknown]);
        assert_eq!(paces(&[look(Some(50)), healthy]), []);
    }
}
