//! Builds small snapshots in a few lines, for every crate's tests.

use jiff::Timestamp;

use ballast_model::{
    Broker, BrokerId, Bytes, Disk, History, Keeping, Leftover, LeftoverKind, Partition, PartitionHistory, Rate, Reads,
    Replica, ReplicaLog, Segment, Snapshot, Tier, Topic, Writes,
};

/// Brokers are numbered from 1, and their log dirs are `/data/0`, `/data/1` and so on.
/// Every method panics on a broker or disk that was not sketched.
#[derive(Debug, Default, Clone)]
pub struct Sketch {
    brokers: Vec<Broker>,
    topics: Vec<Topic>,
}

impl Sketch {
    /// A broker with one disk for each rack named. An empty name is no rack.
    pub fn brokers(racks: &[&str], capacity: u64) -> Self {
        racks.iter().fold(Self::default(), |sketch, rack| sketch.broker(rack, &[capacity]))
    }

    pub fn broker(mut self, rack: &str, capacities: &[u64]) -> Self {
        let disk = |(number, &capacity): (usize, &u64)| Disk {
            log_dirs: vec![format!("/data/{number}").as_str().into()],
            capacity_bytes: Some(Bytes(capacity)),
            used_bytes: Some(Bytes::ZERO),
            ..Disk::default()
        };
        let id = BrokerId(self.brokers.len() as i32 + 1);
        let disks = capacities.iter().enumerate().map(disk).collect();
        self.brokers.push(Broker {
            id,
            rack: Some(rack.to_owned()),
            alive: true,
            disks,
            throttles: Default::default(),
            deletion_delay_ms: None,
            skips_uploaded: false,
        });
        self
    }

    /// The topic's next partition, in sync, led by its first replica, on each broker's first disk.
    pub fn partition(self, topic: &str, brokers: &[i32], bytes: u64) -> Self {
        self.partition_on(topic, &brokers.iter().map(|&broker| (broker, 0)).collect::<Vec<_>>(), bytes)
    }

    /// The same, with each replica's broker and disk.
    pub fn partition_on(mut self, topic: &str, places: &[(i32, usize)], bytes: u64) -> Self {
        let mut replicas = Vec::new();
        for &(broker, disk) in places {
            self = self.other(broker, disk, bytes);
            let log_dir = self.disk(broker, disk).log_dirs.first().cloned();
            replicas.push(Replica { log_dir, bytes: Some(Bytes(bytes)), ..Replica::on(BrokerId(broker)) });
        }
        let index = self.topics.iter().rposition(|known| known.name == topic).unwrap_or_else(|| {
            self.topics.push(Topic { name: topic.to_owned(), ..Topic::default() });
            self.topics.len() - 1
        });
        let partitions = &mut self.topics[index].partitions;
        let isr: Vec<BrokerId> = replicas.iter().map(|replica| replica.broker).collect();
        let id = partitions.len() as i32;
        partitions.push(Partition { id, leader: isr.first().copied(), isr, replicas, ..Partition::default() });
        self
    }

    /// Files that are no replica.
    pub fn other(mut self, broker: i32, disk: usize, bytes: u64) -> Self {
        *self.disk(broker, disk).used_bytes.get_or_insert_default() += Bytes(bytes);
        self
    }

    /// A `-delete` folder that is about to go.
    pub fn deleting(mut self, broker: i32, disk: usize, bytes: u64) -> Self {
        let holder = self.disk(broker, disk);
        let leftovers = &mut holder.unassigned.get_or_insert_default().leftovers;
        leftovers.push(Leftover {
            log_dir: holder.log_dirs[0].clone(),
            name: format!("gone-{}.{:032x}-delete", leftovers.len(), 0),
            kind: LeftoverKind::Delete,
            bytes: Some(Bytes(bytes)),
            overdue: false,
        });
        self.other(broker, disk, bytes)
    }

    /// Gives the topic's last partition a write rate and a read rate, in bytes a second.
    pub fn busy(mut self, topic: &str, writes: u64, reads: u64) -> Self {
        let topic = self.topics.iter_mut().find(|known| known.name == topic).expect("a sketched topic");
        let partition = topic.partitions.last_mut().expect("a partition");
        partition.writes = Some(Box::new(Writes { rate: Rate(writes), ..Writes::default() }));
        partition.reads = Some(Box::new(Reads { rate: Rate(reads), estimated: true }));
        self
    }

    /// Makes the topic's last partition tiered. Its leader has offsets 100 to 200, of which this many are uploaded.
    pub fn tiered(mut self, topic: &str, uploaded: i64) -> Self {
        let topic = self.topics.iter_mut().find(|known| known.name == topic).expect("a sketched topic");
        let tier = Tier { local_start_offset: 100, pending_upload_offset: 100 + uploaded, end_offset: 200 };
        topic.partitions.last_mut().expect("a partition").tier = Some(Box::new(tier));
        self
    }

    /// New replicas on the brokers so far fetch only what is not uploaded.
    pub fn skipping_uploaded(mut self) -> Self {
        self.brokers.iter_mut().for_each(|broker| broker.skips_uploaded = true);
        self
    }

    pub fn compacted(mut self, topic: &str) -> Self {
        let topic = self.topics.iter_mut().find(|known| known.name == topic).expect("a sketched topic");
        topic.keeping = Some(Keeping { compacted: true, ..Keeping::default() });
        self
    }

    /// Gives a topic a history, in which every replica has `count` equal segments of ten records. At the snapshot's
    /// time the newest record of the last is a moment old, and each earlier segment's is an hour older.
    pub fn segmented(mut self, topic: &str, count: u64) -> Self {
        let topic = self.topics.iter_mut().find(|known| known.name == topic).expect("a sketched topic");
        let log = |replica: &Replica| {
            let bytes = Bytes(replica.bytes.unwrap_or_default().0 / count);
            let segment = |number: i64| {
                let newest_ms = Some((number + 1 - count as i64) * 3_600_000 - 1);
                Segment {
                    base_offset: 10 * number,
                    log_bytes: bytes,
                    disk_bytes: bytes,
                    first_ms: newest_ms,
                    newest_ms,
                }
            };
            ReplicaLog {
                broker: replica.broker,
                segments: (0..count as i64).map(segment).collect(),
                deleted_bytes: Bytes::ZERO,
            }
        };
        let history = |partition: &Partition| PartitionHistory {
            id: partition.id,
            end_offset: 10 * count as i64,
            logs: partition.replicas.iter().map(log).collect(),
            ..PartitionHistory::default()
        };
        let partitions = topic.partitions.iter().map(history).collect();
        topic.history =
            Some(Box::new(History { cleanup_policy: "delete".to_owned(), partitions, ..History::default() }));
        self
    }

    pub fn build(self) -> Snapshot {
        let snapshot = Snapshot {
            version: Snapshot::VERSION,
            cluster_id: Some("sketch".to_owned()),
            taken_at: Timestamp::UNIX_EPOCH,
            brokers: self.brokers,
            topics: self.topics,
            elr_unknown: false,
            controller_silent: false,
            hidden_topics: Vec::new(),
            hidden_moves: Vec::new(),
            follower_watch: None,
            warnings: Vec::new(),
        };
        snapshot.validated().expect("a sketch is consistent")
    }

    fn disk(&mut self, broker: i32, disk: usize) -> &mut Disk {
        &mut self.brokers[broker as usize - 1].disks[disk]
    }
}
