//! Reads a snapshot's verdicts on the followers that are alive but out of sync.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, LaggingFollower, Pace, Partition, Snapshot, StuckFollower, TopicPartition};

use crate::PlanError;

#[derive(Default)]
pub(super) struct LaggingFollowers<'a> {
    by_partition: BTreeMap<&'a TopicPartition, Vec<&'a LaggingFollower>>,
    /// None if the job does not look at them.
    watch_seconds: Option<u64>,
}

impl<'a> LaggingFollowers<'a> {
    pub(super) fn of(snapshot: &'a Snapshot) -> Result<Self, PlanError> {
        let watch = snapshot.follower_watch.as_ref().ok_or(PlanError::FollowersUnwatched)?;
        let mut found = Self { watch_seconds: Some(watch.seconds), ..Self::default() };
        for laggard in &watch.followers {
            found.by_partition.entry(&laggard.name).or_default().push(laggard);
        }
        Ok(found)
    }

    fn at(&self, name: &TopicPartition, pace: Pace) -> impl Iterator<Item = BrokerId> {
        self.by_partition.get(name).into_iter().flatten().filter(move |it| it.pace == pace).map(|it| it.broker)
    }

    /// A verdict on a replica that the snapshot shows as in sync, or not at all, is passed over.
    pub(super) fn stuck(&self, name: &TopicPartition, partition: &Partition) -> Vec<StuckFollower> {
        let is_stuck = |broker| !partition.isr.contains(&broker) && self.at(name, Pace::Stuck).any(|it| it == broker);
        let stuck = partition.replicas.iter().filter(|replica| is_stuck(replica.broker));
        stuck.filter_map(|it| Some(StuckFollower { broker: it.broker, log_bytes: it.copy_bytes()? })).collect()
    }

    /// Why a follower that may well be stuck is not treated so.
    pub(super) fn doubt(&self, name: &TopicPartition) -> Option<String> {
        let throttled = self.at(name, Pace::Throttled).next().map(|broker| {
            format!(
                "Its follower on broker {broker} stands still, but a throttle may be holding it back. Clear that, \
                 as `ballast status` shows, and plan again."
            )
        });
        throttled.or_else(|| {
            let broker = self.at(name, Pace::Unknown).next()?;
            Some(format!("Its follower on broker {broker} could not be watched for the whole time. Plan again."))
        })
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let count = |pace| self.by_partition.values().flatten().filter(|it| it.pace == pace).count();
        let stuck = match (self.watch_seconds, count(Pace::Stuck)) {
            (None, _) => None,
            (Some(_), 0) => Some("No follower was found to be stuck.".to_owned()),
            (Some(seconds), _) => Some(format!(
                "A stuck follower fetched nothing for {seconds} seconds. `ballast apply` first tries the remedies \
                 that copy nothing, one of which moves its leader for a while."
            )),
        };
        let fetching = match count(Pace::Fetching) {
            0 => None,
            1 => Some("1 follower is out of sync but fetching, and is left alone.".to_owned()),
            count => Some(format!("{count} followers are out of sync but fetching, and are left alone.")),
        };
        stuck.into_iter().chain(fetching)
    }
}
