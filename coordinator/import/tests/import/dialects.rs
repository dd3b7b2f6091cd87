//! Random clusters, printed as the releases of Kafka, terminals and spreadsheets print them.

use ballast_model::{Broker, BrokerId, Bytes, Disk, Keeping, Partition, Replica, Topic};
use fastrand::Rng;
use serde_json::{Value, json};

pub(crate) struct Cluster {
    pub brokers: Vec<Broker>,
    pub topics: Vec<Topic>,
    /// 0 is Kafka 2.0, 1 adds moves and topic ids, and 2 adds the ELR.
    era: u8,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Cluster {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        let brokers = (0..rng.i32(1..6)).map(|id| broker(rng, id * 7)).collect();
        let mut cluster = Self { brokers, topics: Vec::new(), era: rng.u8(..3) };
        for name in &["Isr", "Topic", "a-1", "b.c_d"][rng.usize(..4)..] {
            let throttle = rng.bool().then(|| (Topic::THROTTLES[0].to_owned(), "0:7,1:14".to_owned()));
            let topic = Topic {
                name: (*name).to_owned(),
                id: (cluster.era > 0).then(|| format!("Zx-_{:018}", rng.u32(..))),
                min_isr: rng.bool().then(|| rng.usize(1..4)),
                throttles: throttle.into_iter().collect(),
                keeping: Some(Keeping { compacted: true, segment_bytes: Bytes::gib(1), ..Keeping::default() }),
                partitions: (0..rng.i32(1..12)).map(|id| cluster.partition(rng, id)).collect(),
                ..Topic::default()
            };
            cluster.topics.push(topic);
        }
        cluster
    }

    fn partition(&self, rng: &mut Rng, id: i32) -> Partition {
        let mut hosts: Vec<_> = self.brokers.iter().collect();
        rng.shuffle(&mut hosts);
        hosts.truncate(rng.usize(1..4));
        let mut some = |era| hosts.iter().map(|it| it.id).filter(|_| self.era >= era && rng.bool()).collect::<Vec<_>>();
        let (isr, adding, removing, elr) = (some(0), some(1), some(1), some(2));
        let replica = |host: &&Broker| {
            let mut dirs: Vec<_> = host.log_dirs().cloned().collect();
            rng.shuffle(&mut dirs);
            let (log_dir, future_log_dir) = (dirs.pop(), dirs.pop().filter(|_| rng.bool()));
            let future_bytes = future_log_dir.as_ref().map(|_| Bytes(rng.u64(..99)));
            let bytes = Some(Bytes(rng.u64(..1 << 40)));
            Replica { log_dir, bytes, future_log_dir, future_bytes, ..Replica::on(host.id) }
        };
        let replicas = hosts.iter().map(replica).collect();
        Partition { id, leader: isr.first().copied(), isr, replicas, adding, removing, elr, ..Partition::default() }
    }

    pub(crate) fn topics_text(&self, rng: &mut Rng) -> String {
        let mut text = String::new();
        let space = if self.era == 0 { "" } else { " " };
        for topic in &self.topics {
            let (name, count) = (&topic.name, topic.partitions.len());
            let id = topic.id.as_ref().map(|id| format!("\tTopicId: {id}")).unwrap_or_default();
            let mut configs = vec!["cleanup.policy=compact,delete".to_owned()];
            configs.extend(topic.min_isr.map(|it| format!("min.insync.replicas={it}")));
            configs.extend(topic.throttles.iter().map(|(key, value)| format!("{key}={value}")));
            rng.shuffle(&mut configs);
            text += &format!("Topic:{space}{name}{id}\tPartitionCount:{space}{count}\tReplicationFactor:{space}3");
            text += &format!("\tConfigs:{space}{}\n", configs.join(","));
            text.extend(topic.partitions.iter().map(|partition| self.partition_line(rng, name, partition)));
        }
        let text = text.repeat(rng.usize(1..3)).replace('\t', pick(rng, &["\t", " ", "      ", "\u{a0}"]));
        pasted(rng, &text)
    }

    fn partition_line(&self, rng: &mut Rng, topic: &str, partition: &Partition) -> String {
        let leader = partition.leader.map_or_else(|| pick(rng, &["none", "-1"]).to_owned(), |id| id.to_string());
        let replicas = BrokerId::list(&partition.brokers().collect::<Vec<_>>());
        let [isr, adding, removing, elr] =
            [&partition.isr, &partition.adding, &partition.removing, &partition.elr].map(BrokerId::list);
        let mut line = format!("\tTopic: {topic}\tPartition: {}\tLeader: {leader}", partition.id);
        line += &format!("\tReplicas: {replicas}\tIsr: {isr}");
        if partition.is_reassigning() {
            line += &format!("\tAdding Replicas: {adding}\tRemoving Replicas: {removing}");
        }
        if self.era == 2 {
            line += &format!("\tElr: {elr}\tLastKnownElr: ");
        }
        line + "\n"
    }

    pub(crate) fn log_dirs_text(&self, rng: &mut Rng) -> String {
        let mut text = String::new();
        for brokers in self.brokers.chunks(rng.usize(1..6)) {
            if rng.bool() {
                text += "Querying brokers for log directories information\n";
                let ids = BrokerId::list(brokers.iter().map(|broker| &broker.id));
                text += &format!("Received log directory information from brokers {ids}\n");
            }
            let json = json!({"version": 1, "brokers": Value::from_iter(brokers.iter().map(|it| self.json_of(it)))});
            text += &if rng.bool() { format!("{json}\n") } else { format!("{json:#}\n") };
        }
        pasted(rng, &text)
    }

    fn json_of(&self, broker: &Broker) -> Value {
        let dirs = broker.log_dirs().map(|dir| {
            let mut logs = Vec::new();
            for (topic, partition) in self.topics.iter().flat_map(|it| it.partitions.iter().map(move |p| (it, p))) {
                let Some(it) = partition.replica(broker.id) else { continue };
                let copies = [(&it.log_dir, it.bytes, false), (&it.future_log_dir, it.future_bytes, true)];
                for (_, size, future) in copies.into_iter().filter(|copy| copy.0.as_ref() == Some(dir)) {
                    let name = format!("{}-{}", topic.name, partition.id);
                    logs.push(json!({"partition": name, "size": size, "offsetLag": 0, "isFuture": future}));
                }
            }
            json!({"logDir": dir, "error": null, "partitions": logs})
        });
        json!({"broker": broker.id, "logDirs": Value::from_iter(dirs)})
    }

    pub(crate) fn sheet_text(&self, rng: &mut Rng) -> String {
        let names = ["broker", "rack", "capacity", "log_dir"];
        let mut rows = vec![names.map(if rng.bool() { str::to_uppercase } else { str::to_owned })];
        for (broker, disk) in self.brokers.iter().flat_map(|it| it.disks.iter().map(move |disk| (it, disk))) {
            let size = format!("{}{}", disk.capacity_bytes.unwrap_or_default().0 >> 30, pick(rng, &["GiB", "gib"]));
            let dir = format!("{}{}", disk.log_dirs[0], pick(rng, &["", "/"]));
            rows.push([broker.id.to_string(), broker.rack.clone().unwrap_or_default(), size, dir]);
        }
        let mut order = [0, 1, 2, 3];
        rng.shuffle(&mut order);
        let (separator, quote) = (pick(rng, &[",", ", ", ";", "\t", "|", "   "]), pick(rng, &["", "\""]));
        let line = |row: &[String; 4]| order.map(|at| format!("{quote}{}{quote}", row[at])).join(separator) + "\n";
        pasted(rng, &rows.iter().map(line).collect::<String>())
    }
}

fn broker(rng: &mut Rng, id: i32) -> Broker {
    let disks = (0..rng.u8(1..4)).map(|number| Disk {
        log_dirs: vec![format!("/data/{number}").as_str().into()],
        capacity_bytes: Some(Bytes::gib(rng.u64(1..9000))),
        ..Disk::default()
    });
    let (disks, rack) = (disks.collect(), Some(pick(rng, &["eu-1a", "Süd", "2"]).to_owned()));
    Broker {
        id: BrokerId(id),
        rack,
        alive: true,
        disks,
        throttles: Default::default(),
        deletion_delay_ms: None,
        skips_uploaded: false,
    }
}

fn pasted(rng: &mut Rng, text: &str) -> String {
    let noise = ["", "\n\n", "ops@bastion:~$ cat out.txt\n", "[2025-03-04 03:00:01,123] WARN Node 2: slow (x=1)\n"];
    let text = format!("{}{}{text}{}", pick(rng, &["", "\u{feff}"]), pick(rng, &noise), pick(rng, &noise));
    text.replace('\n', pick(rng, &["\n", "\r\n", "\r", "\n\n", "  \n"]))
}
