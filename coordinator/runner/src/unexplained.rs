//! Moves and throttles that no journal here explains.

use std::collections::BTreeSet;

use ballast_diagnose::{ThrottleOwner, throttles};
use ballast_executor::{Key, Owner, Setting};
use ballast_gather::{AgentMode, Settings};
use ballast_model::{Snapshot, TopicPartition};
use ballast_store::Run;

use crate::{ClusterControl, ClusterLink, Control, Error, Result, Runner};

#[derive(Debug, Default, PartialEq)]
pub struct Unexplained {
    pub moves: Vec<TopicPartition>,
    /// On brokers and topics of which nothing is moving.
    pub left_over: Vec<ThrottleValue>,
    /// The others.
    pub in_use: Vec<ThrottleValue>,
    /// What could not be seen.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ThrottleValue {
    pub setting: Setting,
    /// Empty if Kafka hides it.
    pub value: String,
}

impl Unexplained {
    /// For when no run has work left, so that none of it is a run's.
    fn of(snapshot: &Snapshot) -> Self {
        let moving = snapshot.partitions().filter(|(_, partition)| partition.is_moving());
        let moving = moving.map(|(topic, partition)| TopicPartition::new(&topic.name, partition.id));
        let moves: BTreeSet<_> = moving.chain(snapshot.hidden_moves.iter().map(|it| it.name.clone())).collect();
        let mut found = Self { moves: Vec::from_iter(moves), warnings: snapshot.warnings.clone(), ..Self::default() };
        for throttle in throttles(snapshot) {
            let owner = match throttle.owner {
                ThrottleOwner::Broker(id) => Owner::Broker(id),
                ThrottleOwner::Topic(name) => Owner::Topic(name.to_owned()),
            };
            let values = Key::OF_BROKERS.into_iter().chain(Key::OF_TOPICS).filter_map(|key| {
                let value = (*throttle.settings.get(key.name())?).to_owned();
                Some(ThrottleValue { setting: Setting { owner: owner.clone(), key }, value })
            });
            if throttle.left_over { &mut found.left_over } else { &mut found.in_use }.extend(values);
        }
        found
    }
}

impl Runner {
    /// A run that has work left would explain some of them, and knows the values to go back to.
    pub fn unexplained(&self) -> Result<Unexplained> {
        if let Some(run) = self.state.newest()?.filter(Run::has_work_left) {
            return Err(Error::HasWorkLeft(run.folder.number()));
        }
        Ok(Unexplained::of(&self.cluster.snapshot(&self.settings_without_agents()?)?))
    }

    /// Removes those of `agreed` that are still left over, with the same value. Each other one comes back with why.
    pub fn unthrottle(
        &self,
        _: &ClusterControl<Control>,
        agreed: &[ThrottleValue],
    ) -> Result<Vec<(ThrottleValue, Option<String>)>> {
        let still = self.unexplained()?.left_over;
        let (due, changed): (Vec<_>, Vec<_>) = agreed.iter().cloned().partition(|it| still.contains(it));
        let writes: Vec<_> = due.iter().map(|it| (it.setting.clone(), None)).collect();
        let replies = self.cluster.session(self.settings_without_agents()?).write_settings(&writes);
        let faults = replies.into_iter().map(|reply| reply.err().map(|error| error.to_string()));
        let spared =
            changed.into_iter().map(|it| (it, Some("it has changed, or a move has begun to use it".to_owned())));
        Ok(due.into_iter().zip(faults).chain(spared).collect())
    }

    fn settings_without_agents(&self) -> Result<Settings> {
        let timeout = self.access.settings()?.timeout;
        Ok(Settings { agents: AgentMode::Off, timeout, ..Settings::default() })
    }
}

#[cfg(test)]
mod tests {
    use ballast_model::{BrokerId, HiddenMove};
    use ballast_test_support::Sketch;

    use super::*;

    #[test]
    fn a_hidden_topics_move_and_unread_log_dirs_keep_a_brokers_throttle() {
        let mut snapshot = Sketch::brokers(&[""; 3], 100).build();
        for broker in &mut snapshot.brokers {
            broker.throttles.insert(Key::LogDirRate.name().to_owned(), "5".to_owned());
        }
        snapshot.brokers[1].disks.clear();
        snapshot.hidden_moves =
            vec![HiddenMove { name: TopicPartition::new("hidden", 0), replicas: vec![BrokerId(1)] }];
        let found = Unexplained::of(&snapshot);
        let left: Vec<_> = found.left_over.into_iter().map(|it| it.setting.owner).collect();
        assert_eq!((left, found.in_use.len(), found.moves.len()), (vec![Owner::Broker(BrokerId(3))], 2, 1));
    }
}
