//! What one snapshot cannot show: how long a broker has been down, and what it was like before.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{Broker, BrokerId, Percent, Snapshot};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// After a longer gap between passes, a broker that is down in both has probably been up in between.
const LONGEST_GAP: Duration = Duration::from_secs(48 * 60 * 60);

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    looked_at: Option<Timestamp>,
    brokers: BTreeMap<BrokerId, Known>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Known {
    pub rack: Option<String>,
    /// Its fullest disk, when it was last up.
    pub used_percent: Option<Percent>,
    pub down_since: Option<Timestamp>,
    /// When the number of its offline log dirs last grew.
    pub dir_failed_at: Option<Timestamp>,
    offline_dirs: usize,
    /// When it was first seen up after being down or absent.
    pub came_up_at: Option<Timestamp>,
    /// Since when it has had replicas out of sync. That is all that a restart between two passes leaves to see.
    pub behind_since: Option<Timestamp>,
}

impl Memory {
    /// Takes note of a snapshot of all topics, and gives each dead broker in it the rack that it had.
    pub fn observe(&mut self, snapshot: &mut Snapshot) {
        let now = snapshot.taken_at;
        let is_continuous = self.looked_at.is_some_and(|then| then <= now && since(then, now) <= LONGEST_GAP);
        let behind = brokers_behind(snapshot);
        let mut before = std::mem::take(&mut self.brokers);
        for broker in &mut snapshot.brokers {
            let known = before.remove(&broker.id);
            let is_new = known.is_none() && is_continuous;
            let mut known = known.unwrap_or_default();
            if !is_continuous {
                known = Known { rack: known.rack, used_percent: known.used_percent, ..Known::default() };
            }
            if broker.alive {
                known.see_up(broker, is_new, behind.contains(&broker.id), now);
            } else {
                known.down_since.get_or_insert(now);
                known.rack = broker.rack.take().or(known.rack);
                broker.rack.clone_from(&known.rack);
            }
            self.brokers.insert(broker.id, known);
        }
        self.looked_at = Some(now);
    }

    pub(crate) fn brokers(&self) -> impl Iterator<Item = (BrokerId, &Known)> {
        self.brokers.iter().map(|(&id, known)| (id, known))
    }

    pub(crate) fn of(&self, broker: BrokerId) -> Option<&Known> {
        self.brokers.get(&broker)
    }
}

impl Known {
    fn see_up(&mut self, broker: &Broker, is_new: bool, is_behind: bool, now: Timestamp) {
        if self.down_since.take().is_some() || is_new {
            self.came_up_at = Some(now);
        }
        let offline_dirs = broker.disks.iter().map(|disk| disk.offline_dirs.len()).sum();
        if offline_dirs > self.offline_dirs {
            self.dir_failed_at = Some(now);
        } else if offline_dirs == 0 {
            self.dir_failed_at = None;
        }
        let fullness = broker.disks.iter().filter_map(|disk| Some(disk.used_bytes?.percent_of(disk.capacity_bytes?)));
        let fullest = fullness.filter(|used| used.0.is_finite()).max_by(|a, b| a.0.total_cmp(&b.0));
        // An offline dir may have no figures, and how full it was is then the only clue to why it failed.
        if offline_dirs == 0 {
            self.used_percent = fullest.or(self.used_percent);
        }
        self.behind_since = is_behind.then(|| self.behind_since.unwrap_or(now));
        (self.offline_dirs, self.rack) = (offline_dirs, broker.rack.clone());
    }
}

fn brokers_behind(snapshot: &Snapshot) -> BTreeSet<BrokerId> {
    let partitions = snapshot.partitions().map(|(_, partition)| partition).filter(|it| it.leader.is_some());
    partitions.flat_map(|it| it.brokers().filter(|id| !it.isr.contains(id) && !it.adding.contains(id))).collect()
}

/// Zero if `then` is yet to come.
pub(crate) fn since(then: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}

pub(crate) fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
