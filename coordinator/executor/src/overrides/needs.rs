//! Which settings a move needs.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{BrokerId, Snapshot, throttle};

use crate::landing::off_their_dirs;
use crate::{Key, Owner, Setting, Task};

/// The list entries that each setting needs, or a retention limit's one value. A rate has none.
pub(crate) type Needs = BTreeMap<Setting, BTreeSet<String>>;

/// Adds what one move needs. Any of its old replicas may come to lead, so all of them are listed as senders.
pub(crate) fn add_needs(needs: &mut Needs, task: &Task, view: &Snapshot, crosses_network: bool) {
    let mut need = |broker: BrokerId, rate: Key, list: Option<Key>| {
        if view.is_alive(broker) {
            needs.entry(Setting { owner: Owner::Broker(broker), key: rate }).or_default();
        }
        if let Some(key) = list {
            let setting = Setting { owner: Owner::Topic(task.name.topic.clone()), key };
            needs.entry(setting).or_default().insert(throttle::entry(task.name.partition, broker));
        }
    };
    if crosses_network && task.added().next().is_some() {
        task.from.iter().for_each(|&broker| need(broker, Key::LeaderRate, Some(Key::LeaderReplicas)));
        task.added().for_each(|broker| need(broker, Key::FollowerRate, Some(Key::FollowerReplicas)));
    }
    for transfer in view.partition(&task.name).into_iter().flat_map(|partition| off_their_dirs(task, partition)) {
        need(transfer.to.broker, Key::LogDirRate, None);
    }
}
