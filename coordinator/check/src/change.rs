//! Reads a plan's entries against the snapshot: which replicas arrive and which leave, or why an entry cannot run.

use ballast_formats::text::printable;
use ballast_model::{
    Broker, BrokerId, Bytes, LogDir, Origin, Partition, Plan, Reassignment, Replica, Site, Snapshot, Topic,
    TopicPartition,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::finding::Findings;
use crate::{ReplicaCopy, Role, Rule};

#[derive(Default)]
pub(crate) struct Reading<'a> {
    /// In the order of the waves.
    pub changes: Vec<Change<'a>>,
    pub in_place: Vec<TopicPartition>,
    pub under_way: Vec<TopicPartition>,
}

/// An entry that Kafka could run, and that changes something.
pub(crate) struct Change<'a> {
    pub wave: usize,
    pub name: &'a TopicPartition,
    pub topic: &'a Topic,
    pub partition: &'a Partition,
    pub leader: BrokerId,
    /// The replica list once any move in flight has ended.
    pub before: Vec<BrokerId>,
    pub after: &'a [BrokerId],
    pub arrivals: Vec<Arrival<'a>>,
    /// The replicas that leave their broker or their log dir.
    pub departures: Vec<&'a Replica>,
}

/// One copy that a change makes.
pub(crate) struct Arrival<'a> {
    pub broker: &'a Broker,
    /// None if it is left to Kafka.
    pub named_dir: Option<&'a LogDir>,
    pub replaces: Option<&'a Replica>,
    /// What is fetched.
    pub bytes: Option<Bytes>,
    /// What a tiered replica gains after that, until it is as large as the others.
    pub grows_by: Bytes,
}

pub(crate) fn read<'a>(snapshot: &'a Snapshot, plan: &'a Plan, findings: &mut Findings) -> Reading<'a> {
    let mut reading = Reading::default();
    if let Some(message) = other_cluster(snapshot, plan) {
        // Names mean nothing across clusters, so any further finding would mislead.
        findings.add(Rule::OtherCluster, None, message);
        return reading;
    }
    let origins: FxHashMap<_, _> = plan.origins().iter().map(|origin| (&origin.name, origin)).collect();
    let mut seen = FxHashSet::default();
    for (wave, entries) in (1..).zip(&plan.waves) {
        for entry in entries {
            if seen.insert(&entry.name) {
                reading.add(snapshot, wave, entry, origins.get(&entry.name).copied(), findings);
            } else {
                findings.about(&entry.name, Rule::RepeatedPartition, "is in the plan twice; keep one entry for it");
            }
        }
    }
    reading
}

impl<'a> Reading<'a> {
    fn add(
        &mut self,
        snapshot: &'a Snapshot,
        wave: usize,
        entry: &'a Reassignment,
        origin: Option<&Origin>,
        findings: &mut Findings,
    ) {
        let name = &entry.name;
        let resolved = find(snapshot, name).and_then(|found| Ok((found, targets(snapshot, entry)?)));
        let ((topic, partition), targets) = match resolved {
            Ok(resolved) => resolved,
            Err((rule, fault)) => return findings.about(name, rule, fault),
        };
        let before: Vec<BrokerId> = partition.settled_brokers().collect();
        let (arrivals, departures) = difference(partition, &targets);
        if before == entry.replicas && arrivals.is_empty() {
            let list = if partition.is_moving() { &mut self.under_way } else { &mut self.in_place };
            return list.push(name.clone());
        }
        if let Some(fault) = origin.and_then(|origin| drift(origin, topic, &before)) {
            findings.about(name, Rule::Drift, fault);
        }
        let Some(leader) = partition.leader else {
            let holders = BrokerId::list(&before);
            let fault = format!(
                "has no leader to copy from, so its move would hang; first bring back a broker that holds it ({holders})"
            );
            return findings.about(name, Rule::NoLeader, fault);
        };
        let after = &entry.replicas;
        self.changes.push(Change { wave, name, topic, partition, leader, before, after, arrivals, departures });
    }
}

impl Change<'_> {
    pub(crate) fn copies(&self) -> impl Iterator<Item = ReplicaCopy> {
        self.arrivals.iter().enumerate().map(|(position, arrival)| ReplicaCopy {
            partition: self.name.clone(),
            wave: self.wave,
            from: arrival.replaces.map(|old| Site { broker: old.broker, log_dir: old.log_dir.clone() }),
            to: arrival.site(),
            sender: (!arrival.is_local()).then_some(self.leader),
            bytes: arrival.bytes,
            grows_by: arrival.grows_by,
            takes: self.role_taken(arrival, position == 0),
        })
    }

    /// An entry may also drop or demote a leader that no copy replaces. That is put down to its first copy.
    fn role_taken(&self, arrival: &Arrival<'_>, is_first: bool) -> Option<Role> {
        let replaced = |arrival: &Arrival<'_>| arrival.replaces.map(|old| old.broker);
        let dropped = Some(self.leader).filter(|leader| !self.after.contains(leader));
        let demoted = self.before.first().copied().filter(|first| self.after.first() != Some(first));
        let is_unclaimed = |&id: &BrokerId| is_first && self.arrivals.iter().all(|it| replaced(it) != Some(id));
        let of = |id| Role::of(self.partition, id);
        let roles = [
            replaced(arrival).and_then(of),
            dropped.filter(is_unclaimed).and_then(of),
            demoted.filter(is_unclaimed).map(|_| Role::PreferredLeader),
        ];
        roles.into_iter().flatten().min()
    }
}

impl<'a> Arrival<'a> {
    pub(crate) fn is_local(&self) -> bool {
        self.replaces.is_some_and(|old| old.broker == self.broker.id)
    }

    /// The log dirs that it may land in.
    pub(crate) fn landings(&self) -> Vec<&'a LogDir> {
        match self.named_dir {
            Some(log_dir) => vec![log_dir],
            None => self.broker.disks.iter().flat_map(|disk| disk.open_dirs()).collect(),
        }
    }

    pub(crate) fn site(&self) -> Site {
        let log_dir = if let [only] = self.landings()[..] { Some(only.clone()) } else { None };
        Site { broker: self.broker.id, log_dir }
    }
}

type Fault = (Rule, String);
type Target<'a> = (&'a Broker, Option<&'a LogDir>);

pub(crate) fn other_cluster(snapshot: &Snapshot, plan: &Plan) -> Option<String> {
    let (planned, found) = (plan.info.as_ref()?.cluster_id.as_ref()?, snapshot.cluster_id.as_ref()?);
    (planned != found).then(|| {
        let (planned, found) = (printable(planned), printable(found));
        format!("the plan is for cluster {planned}, but this is cluster {found}; use that cluster, or plan again here")
    })
}

fn find<'a>(snapshot: &'a Snapshot, name: &TopicPartition) -> Result<(&'a Topic, &'a Partition), Fault> {
    let missing = |why| (Rule::UnknownPartition, format!("does not exist: {why}; correct the entry, or remove it"));
    let topic = snapshot.topic(&name.topic).ok_or_else(|| missing("the cluster shows no such topic".to_owned()))?;
    let partition = topic
        .partition(name.partition)
        .ok_or_else(|| missing(format!("its topic's partition count is {}", topic.partitions.len())))?;
    Ok((topic, partition))
}

fn targets<'a>(snapshot: &'a Snapshot, entry: &'a Reassignment) -> Result<Vec<Target<'a>>, Fault> {
    let target = |(position, &id): (usize, &BrokerId)| {
        if entry.replicas[..position].contains(&id) {
            let fault = format!("would have two replicas on broker {id}; name another broker for one of them");
            return Err((Rule::RepeatedBroker, fault));
        }
        let broker = snapshot.broker(id).ok_or_else(|| {
            (Rule::UnknownBroker, format!("names broker {id}, which is not in the cluster; start it, or name another"))
        })?;
        let named = entry.log_dirs.get(position).and_then(Option::as_ref);
        // A broker that shows no disks may well have the dir. Rule 2 keeps copies off it.
        if let Some(log_dir) = named.filter(|log_dir| !broker.disks.is_empty() && broker.disk_of(log_dir).is_none()) {
            let known = broker.log_dirs().map(LogDir::to_string).collect::<Vec<_>>().join(", ");
            let fault =
                format!("names {log_dir}, which is not a log dir of broker {id}; name one of its own ({known})");
            return Err((Rule::UnknownLogDir, fault));
        }
        Ok((broker, named))
    };
    entry.replicas.iter().enumerate().map(target).collect()
}

/// New brokers replace the departing ones in the order of the two lists.
fn difference<'a>(partition: &'a Partition, targets: &[Target<'a>]) -> (Vec<Arrival<'a>>, Vec<&'a Replica>) {
    let is_dropped = |replica: &&Replica| targets.iter().all(|(broker, _)| broker.id != replica.broker);
    let mut departures: Vec<&Replica> = partition.replicas.iter().filter(is_dropped).collect();
    let mut replaced = departures.clone().into_iter();
    let mut arrivals = Vec::new();
    for &(broker, named_dir) in targets {
        match partition.replica(broker.id) {
            None => {
                let bytes = partition.copy_bytes().map(|whole| whole.saturating_sub(partition.skipped_bytes(broker)));
                let grows_by = partition.grown_bytes().unwrap_or_default().saturating_sub(bytes.unwrap_or_default());
                arrivals.push(Arrival { broker, named_dir, replaces: replaced.next(), bytes, grows_by });
            }
            Some(old) if named_dir.is_some_and(|log_dir| !ends_in(partition, old, broker, log_dir)) => {
                let (bytes, grows_by) = (old.copy_bytes(), partition.yet_to_grow(old));
                arrivals.push(Arrival { broker, named_dir, replaces: Some(old), bytes, grows_by });
                departures.push(old);
            }
            Some(_) => {}
        }
    }
    (arrivals, departures)
}

/// Whether a replica ends in `log_dir` with no further copy.
fn ends_in(partition: &Partition, replica: &Replica, broker: &Broker, log_dir: &LogDir) -> bool {
    match replica.settled_dir() {
        Some(known) => known == log_dir,
        None => partition.adding.contains(&broker.id) || broker.log_dirs().eq([log_dir]),
    }
}

fn drift(origin: &Origin, topic: &Topic, replicas: &[BrokerId]) -> Option<String> {
    if topic.is_recreated_since(origin.topic_id.as_deref()) {
        return Some("belongs to a topic that was deleted and created again since the plan; plan again".to_owned());
    }
    (origin.replicas != replicas).then(|| {
        let (found, planned) = (BrokerId::list(replicas), BrokerId::list(&origin.replicas));
        format!("is on brokers {found}, but was on {planned} when the plan was made; plan again")
    })
}
