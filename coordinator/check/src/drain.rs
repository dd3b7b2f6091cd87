//! Whether a drain has emptied its brokers and log dirs. It looks at the whole cluster and not at the plan's entries,
//! since Kafka goes on placing new partitions on a broker that is being drained.

use ballast_model::{BrokerId, Disk, Leftover, LogDir, Partition, Replica, Site, Snapshot, TopicPartition};
use serde::{Deserialize, Serialize};

/// What is left on one drained broker or log dir. Scripts rely on the names here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remains {
    pub broker: BrokerId,
    pub log_dir: Option<LogDir>,
    pub alive: bool,
    pub evidence: Evidence,
    pub replicas: Vec<LeftReplica>,
    /// No partition depends on these.
    pub folders: Vec<Leftover>,
    /// Whether the broker has no replica at all, in this log dir or another.
    pub can_stop: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// An agent listed the folders, and Kafka the assignment.
    Agent,
    Kafka,
    /// The broker is down and no agent listed its folders, so only the assignment is known.
    Unseen,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftReplica {
    #[serde(flatten)]
    pub name: TopicPartition,
    pub state: Presence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Staying,
    Leaving,
    Arriving,
    /// It is on the broker, and nothing shows that it is in another log dir.
    Unlocated,
    /// It is on the disk, but the metadata does not list its partition.
    Unlisted,
}

impl Remains {
    pub fn is_empty(&self) -> bool {
        self.replicas.is_empty()
    }

    pub fn site(&self) -> Site {
        Site { broker: self.broker, log_dir: self.log_dir.clone() }
    }
}

/// One for each site, in their order. The snapshot must hold every topic.
pub fn remains(snapshot: &Snapshot, sites: &[Site]) -> Vec<Remains> {
    sites.iter().map(|site| remains_on(snapshot, site)).collect()
}

fn remains_on(snapshot: &Snapshot, site: &Site) -> Remains {
    let covers = |log_dir: &LogDir| site.log_dir.as_ref().is_none_or(|drained| drained == log_dir);
    let disks = snapshot.broker(site.broker).into_iter().flat_map(|broker| &broker.disks);
    let disks: Vec<&Disk> = disks.filter(|disk| disk.log_dirs.iter().any(covers)).collect();
    let alive = snapshot.is_alive(site.broker);
    let evidence = match (!disks.is_empty() && disks.iter().all(|disk| disk.unassigned.is_some()), alive) {
        (true, _) => Evidence::Agent,
        (false, true) => Evidence::Kafka,
        (false, false) => Evidence::Unseen,
    };
    let folders = disks.iter().flat_map(|disk| &disk.unassigned).flat_map(|found| &found.leftovers);
    let folders = folders.filter(|folder| covers(&folder.log_dir)).cloned().collect();

    let (mut replicas, mut can_stop) = (Vec::new(), true);
    for (topic, partition) in snapshot.partitions() {
        let Some(replica) = partition.replica(site.broker) else { continue };
        can_stop = false;
        if let Some(state) = presence(partition, replica, site.log_dir.as_ref()) {
            replicas.push(LeftReplica { name: TopicPartition::new(&topic.name, partition.id), state });
        }
    }
    for unlisted in snapshot.broker(site.broker).into_iter().flat_map(|it| &it.disks).flat_map(|it| &it.unlisted) {
        can_stop = false;
        if covers(&unlisted.log_dir) {
            replicas.push(LeftReplica { name: unlisted.name.clone(), state: Presence::Unlisted });
        }
    }
    Remains { broker: site.broker, log_dir: site.log_dir.clone(), alive, evidence, replicas, folders, can_stop }
}

/// None if it is in another log dir than the drained one.
fn presence(partition: &Partition, replica: &Replica, drained: Option<&LogDir>) -> Option<Presence> {
    let on_broker = match () {
        () if partition.removing.contains(&replica.broker) => Presence::Leaving,
        () if partition.adding.contains(&replica.broker) => Presence::Arriving,
        () => Presence::Staying,
    };
    let Some(drained) = drained else { return Some(on_broker) };
    match (&replica.log_dir, &replica.future_log_dir) {
        (_, Some(future)) if future == drained => Some(Presence::Arriving),
        (None, _) => Some(Presence::Unlocated),
        (Some(now), _) if now != drained => None,
        (Some(_), Some(_)) => Some(Presence::Leaving),
        (Some(_), None) => Some(on_broker),
    }
}
