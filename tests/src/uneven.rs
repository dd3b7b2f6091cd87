//! The cluster that the demo and the main test both rebalance. Broker 1 is nearly full, and broker 4 nearly empty, as
//! if it had just been added.

use anyhow::Result;
use ballast_formats::units::Bytes;

use crate::cluster::Cluster;
use crate::recipe::{BrokerId, Recipe};

pub const DISK_SIZE: Bytes = Bytes::mib(100);

/// A partition's replicas, and its size in MiB, which is also its percentage of a disk.
type Partition = ([BrokerId; 2], u64);

/// The brokers come to 87, 53, 39 and 5 percent.
const TOPICS: [(&str, &[Partition]); 3] = [
    ("orders", &[([2, 1], 12), ([3, 1], 10), ([1, 2], 8), ([2, 1], 9), ([3, 1], 7), ([1, 3], 6)]),
    ("page-views", &[([2, 1], 6), ([3, 1], 5), ([1, 2], 6), ([1, 3], 4), ([2, 1], 4), ([4, 2], 3)]),
    ("audit.log-2", &[([2, 1], 3), ([3, 1], 3), ([2, 1], 2), ([3, 1], 2), ([4, 3], 2)]),
];

pub fn recipe() -> Recipe {
    Recipe::default().brokers_in_racks(&["a", "b", "c", "a"]).disk_size(DISK_SIZE).with_agents()
}

pub fn fill(cluster: &Cluster) -> Result<()> {
    let client = cluster.client()?;
    TOPICS.iter().try_for_each(|(topic, partitions)| {
        let partitions: Vec<_> = partitions.iter().map(|(replicas, mib)| (&replicas[..], Bytes::mib(*mib))).collect();
        client.create_topic(topic, &partitions)
    })
}
