//! Tells a follower that is stuck from one that is catching up, by watching whether its log grows.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_kafka::{Client, TopicInfo};
use ballast_model::{
    BrokerId, Bytes, FollowerWatch, LaggingFollower, Pace, Partition, Replica, Snapshot, Topic, TopicPartition,
};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::{AgentMode, Error, Settings, Watcher};

/// As long as Kafka itself waits before it takes a follower to be out of sync.
pub const DEFAULT_WATCH: Duration = Duration::from_secs(30);
/// A throttle can hold a healthy follower still for 11 seconds.
pub const SHORTEST_WATCH: Duration = Duration::from_secs(12);
/// Retention shrinks a log, so growth shows only between looks that are close together.
const PAUSE: Duration = Duration::from_secs(1);

type Follower = (TopicPartition, BrokerId);
/// A leader and a broker that fetches from it. The leader serves the partitions that lag there in turn.
type Link = (BrokerId, BrokerId);

#[derive(Clone, Copy)]
struct Sample {
    leader: BrokerId,
    bytes: Option<Bytes>,
    pace: Pace,
    /// It takes its turns like any other, but gets no verdict.
    is_moving: bool,
}

/// The followers that were out of sync at the last look.
pub(crate) struct Tracker {
    time: Duration,
    followers: BTreeMap<Follower, Sample>,
    /// When a follower that lagged last got something over each link.
    served_at: BTreeMap<Link, Timestamp>,
}

/// Returns after `time`, or once no follower can turn out to be stuck.
pub(crate) async fn watch(client: &Client, settings: &Settings, time: Duration) -> Result<Tracker, Error> {
    let metadata = client.metadata(None).await?;
    let topics: Vec<String> =
        metadata.topics.into_iter().filter(TopicInfo::has_short_isr).map(|topic| topic.name).collect();
    let time = time.max(SHORTEST_WATCH);
    if topics.is_empty() {
        return Ok(Tracker { time, followers: BTreeMap::new(), served_at: BTreeMap::new() });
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
        Self { time, followers: samples(first).collect(), served_at: BTreeMap::new() }
    }

    fn has_suspects(&self) -> bool {
        self.followers.values().any(|sample| !sample.is_moving && matches!(sample.pace, Pace::Stuck | Pace::Throttled))
    }

    fn see(&mut self, view: &Snapshot) {
        let judged = samples(view).map(|(follower, now)| {
            let pace = self.followers.get(&follower).map_or(Pace::Unknown, |before| before.then(now));
            (follower, Sample { pace, ..now })
        });
        let judged: BTreeMap<_, _> = judged.collect();
        for (follower, before) in &self.followers {
            // One that is gone has caught up.
            if judged.get(follower).is_none_or(|now| now.has_grown_since(before)) {
                self.served_at.insert((before.leader, follower.1), view.taken_at);
            }
        }
        self.followers = judged;
    }

    /// The snapshot that will carry the verdicts is the last look.
    pub(crate) fn conclude(mut self, last: &Snapshot) -> FollowerWatch {
        self.see(last);
        // Once no other has been served for half the watch, there is no queue to wait in.
        let queue_ended_by = last.taken_at.checked_sub(self.time / 2).unwrap_or(Timestamp::MIN);
        let resting = self.followers.into_iter().filter(|(_, sample)| !sample.is_moving);
        let followers = resting.map(|((name, broker), sample)| {
            let is_queued = self.served_at.get(&(sample.leader, broker)).is_some_and(|&at| at >= queue_ended_by);
            let pace = if sample.pace == Pace::Stuck && is_queued { Pace::Fetching } else { sample.pace };
            LaggingFollower { name, broker, pace }
        });
        FollowerWatch { seconds: self.time.as_secs(), followers: followers.collect() }
    }
}

impl Sample {
    fn has_grown_since(&self, before: &Self) -> bool {
        before.bytes.zip(self.bytes).is_some_and(|(before, now)| now > before)
    }

    /// Only a follower that looks stuck at every look is so.
    fn then(self, now: Self) -> Pace {
        // Deletion or compaction may have taken more than a fetch brought.
        let has_shrunk = self.has_grown_since(&now);
        match self.pace {
            _ if now.has_grown_since(&self) => Pace::Fetching,
            Pace::Stuck if has_shrunk || self.is_moving || self.leader != now.leader => Pace::Unknown,
            Pace::Stuck => now.pace,
            settled => settled,
        }
    }
}

fn samples(view: &Snapshot) -> impl Iterator<Item = (Follower, Sample)> {
    view.partitions().flat_map(move |(topic, partition)| {
        let lagging = partition.replicas.iter().filter(|it| !partition.isr.contains(&it.broker));
        let lagging = lagging.filter(|it| !partition.observers.contains(&it.broker));
        lagging.filter(|replica| view.is_alive(replica.broker)).filter_map(move |replica| {
            let (pace, is_moving) = (pace_if_still(topic, partition, replica), partition.is_moving());
            let sample = Sample { leader: partition.leader?, bytes: replica.log_bytes, pace, is_moving };
            Some(((TopicPartition::new(&topic.name, partition.id), replica.broker), sample))
        })
    })
}

fn pace_if_still(topic: &Topic, partition: &Partition, replica: &Replica) -> Pace {
    match replica.log_bytes.and(partition.copy_bytes()) {
        None => Pace::Unknown,
        Some(_) if partition.may_be_building_remote_state(replica) => Pace::Unknown,
        Some(_) if topic.may_throttle(partition, replica.broker) => Pace::Throttled,
        Some(_) => Pace::Stuck,
    }
}

#[cfg(test)]
mod tests {
    use ballast_test_support::Sketch;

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
    fn an_idle_observer_is_not_stuck() {
        let mut view = look(Some(50));
        view.topics[0].partitions[0].observers.push(BrokerId(3));
        assert_eq!(paces(&[view.clone(), view]), []);
    }

    #[test]
    fn only_a_log_whose_size_never_changes_is_stuck() {
        assert_eq!(paces(&[50, 50, 50].map(Some).map(look)), [Pace::Stuck]);
        assert_eq!(paces(&[50, 20, 20].map(Some).map(look)), [Pace::Unknown]);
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

    #[test]
    fn an_empty_follower_of_a_tiered_partition_is_not_called_stuck() {
        let pace = |bytes| {
            let mut view = look(Some(bytes));
            let tier = ballast_model::Tier { local_start_offset: 5, pending_upload_offset: 8, end_offset: 9 };
            view.topics[0].partitions[0].tier = Some(Box::new(tier));
            paces(&[view.clone(), view])[0]
        };
        assert_eq!([pace(0), pace(50)], [Pace::Unknown, Pace::Stuck]);
    }

    /// Broker 3 stands still on `t`, which broker 1 leads. Of `u` it holds so much, four seconds apart.
    fn beside(u_replicas: [i32; 3], is_moving: bool, sizes: [u64; 4]) -> Pace {
        let look = |(second, bytes): (i64, u64)| {
            let sketch = Sketch::brokers(&[""; 3], 1000).partition("t", &[1, 2, 3], 100);
            let mut view = sketch.partition("u", &u_replicas, 100).build();
            view.taken_at = Timestamp::from_second(second).unwrap();
            for (topic, bytes) in view.topics.iter_mut().zip([50, bytes]) {
                topic.partitions[0].isr.truncate(if bytes < 100 { 2 } else { 3 });
                topic.partitions[0].replicas[2].log_bytes = Some(Bytes(bytes));
            }
            view.topics[1].partitions[0].adding.extend(is_moving.then_some(BrokerId(3)));
            view
        };
        paces(&(0..).step_by(4).zip(sizes).map(look).collect::<Vec<_>>())[0]
    }

    #[test]
    fn a_follower_waits_its_turn_while_its_leader_serves_others_that_lag_on_its_broker() {
        for is_moving in [false, true] {
            assert_eq!(beside([1, 2, 3], is_moving, [10, 20, 30, 40]), Pace::Fetching);
        }
        assert_eq!(beside([1, 2, 3], false, [10, 10, 10, 100]), Pace::Fetching);
    }

    #[test]
    fn no_turn_is_waited_for_behind_another_leader_a_queue_that_has_ended_or_followers_in_sync() {
        assert_eq!(beside([2, 1, 3], false, [10, 20, 30, 40]), Pace::Stuck);
        assert_eq!(beside([1, 2, 3], false, [10, 100, 100, 100]), Pace::Stuck);
        assert_eq!(beside([1, 2, 3], false, [100, 110, 120, 130]), Pace::Stuck);
        assert_eq!(beside([1, 2, 3], false, [10; 4]), Pace::Stuck);
    }
}
