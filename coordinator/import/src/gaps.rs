//! Words what the files leave unknown. Each kind of gap takes one line, however large the cluster.

use std::collections::BTreeSet;

use ballast_model::wording::{brokers, count, unknown_sizes};
use ballast_model::{Broker, BrokerId, Bytes, Disk, Snapshot, Topic, TopicPartition, UnlistedReplica};

use crate::{Inputs, LogDirListing};

const ALWAYS: &str = "imported: each log dir counts as a disk that holds only the logs listed, so other files, \
                      indexes, shared filesystems, cordons and brokers' throttles are not seen";

/// The replicas that their broker's output should list, and does not.
#[derive(Default)]
pub(crate) struct Gaps {
    pub brokers: BTreeSet<BrokerId>,
    /// Those with a log dir whose error does not mean offline.
    undescribed: Vec<BrokerId>,
    replica_count: usize,
    first: Option<TopicPartition>,
}

impl Gaps {
    pub(crate) fn find(topics: &[Topic], listing: &LogDirListing) -> Self {
        let failed =
            listing.brokers.iter().filter(|(_, dirs)| dirs.iter().any(|it| it.error.is_some() && !it.is_offline()));
        let mut gaps = Self { undescribed: failed.map(|(&id, _)| id).collect(), ..Self::default() };
        for (topic, partition) in topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it))) {
            for id in partition.replicas.iter().filter(|replica| replica.bytes.is_none()).map(|it| it.broker) {
                let Some(dirs) = listing.brokers.get(&id).filter(|dirs| !dirs.is_empty()) else { continue };
                let is_in_sync = partition.leader.is_some() && partition.isr.contains(&id);
                let may_be_offline = !is_in_sync && dirs.iter().any(|dir| dir.error.is_some());
                let may_not_exist = partition.adding.contains(&id) && !is_in_sync || partition.removing.contains(&id);
                if !may_be_offline && !may_not_exist {
                    gaps.brokers.insert(id);
                    gaps.replica_count += 1;
                    gaps.first.get_or_insert_with(|| TopicPartition::new(&topic.name, partition.id));
                }
            }
        }
        gaps
    }

    /// The gravest first.
    pub(crate) fn warnings(&self, snapshot: &Snapshot, inputs: &Inputs) -> Vec<String> {
        let unsized_replicas = self.first.as_ref().map(|first| {
            format!(
                "the log-dirs file lacks {} (first: {first}), so the space used on {} is unknown and nothing is \
                 copied there; save both outputs again, together and without --topic-list",
                count(self.replica_count, "replica"),
                brokers(&Vec::from_iter(self.brokers.iter().copied())),
            )
        });
        let undescribed = (!self.undescribed.is_empty()).then(|| {
            let who = brokers(&self.undescribed);
            format!("Kafka did not describe a log dir of {who}, so its use is unknown; see the broker's log")
        });
        let lines = undescribed.into_iter().chain(unsized_replicas).chain(unknown_sizes(snapshot));
        let lines = lines.chain(about_brokers(snapshot, inputs)).chain(about_unlisted(snapshot, inputs));
        lines.chain(about_topics(snapshot, inputs)).chain([ALWAYS.to_owned()]).collect()
    }
}

fn about_brokers(snapshot: &Snapshot, inputs: &Inputs) -> Vec<String> {
    let mut lines = Vec::new();
    let mut tell = |matches: &dyn Fn(&Broker) -> bool, line: &str| {
        let ids: Vec<_> = snapshot.brokers.iter().filter(|it| matches(it)).map(|it| it.id).collect();
        lines.extend((!ids.is_empty()).then(|| line.replace("{}", &brokers(&ids))));
    };
    tell(
        &|broker| !broker.alive,
        "nothing shows {} to be alive (no log-dirs output, no replica in sync), so the snapshot says dead; \
         make sure of that before you plan a repair",
    );
    tell(
        &|broker| broker.alive && broker.disks.is_empty(),
        "the log-dirs file has no log dirs for {}, so sizes there are unknown and nothing is copied there; \
         run kafka-log-dirs without --broker-list",
    );
    tell(
        &|broker| broker.disks.iter().any(Disk::is_offline),
        "log dirs are offline on {}, so what they hold is unknown",
    );
    let is_overfull = |disk: &Disk| disk.used_bytes.zip(disk.capacity_bytes).is_some_and(|(used, size)| used > size);
    tell(
        &|broker| broker.disks.iter().any(is_overfull),
        "log dirs of {} hold more than the capacity given at import; check it",
    );
    let has_row_for_all = |id| inputs.sheet.brokers.get(&id).is_some_and(|it| it.capacities.contains_key(&None));
    tell(
        &|broker| broker.disks.len() > 1 && has_row_for_all(broker.id),
        "the brokers file's capacity for {} is taken for each log dir, not for all together; a log_dir column \
         gives each its own",
    );
    tell(
        &|broker| broker.rack.is_none(),
        "no rack is known for {}; if the cluster has racks, give them in --brokers-file, or a plan may put a \
         partition's replicas in one rack",
    );
    lines
}

fn about_unlisted(snapshot: &Snapshot, inputs: &Inputs) -> Vec<String> {
    let all = snapshot.brokers.iter().flat_map(|broker| &broker.disks).flat_map(|disk| &disk.unlisted);
    let all = all.filter(|it| inputs.topics.deleted.binary_search(&it.name.topic).is_err());
    let (unassigned, unknown): (Vec<_>, Vec<_>) = all.partition(|it| snapshot.partition(&it.name).is_some());
    let tally = |replicas: &[&UnlistedReplica]| {
        let bytes: Bytes = replicas.iter().filter_map(|it| it.bytes).sum();
        Some(format!("{} ({bytes}, first: {})", count(replicas.len(), "replica"), replicas.first()?.name))
    };
    let unknown = tally(&unknown).map(|tally| {
        format!(
            "the topics file lacks the partitions of {tally}, so it is filtered, cut off or limited by ACLs; \
             that space counts as used, and is not moved"
        )
    });
    let unassigned = tally(&unassigned).map(|tally| {
        format!("the log-dirs file has {tally} where the topics file assigns none; that space counts as used")
    });
    unknown.into_iter().chain(unassigned).collect()
}

fn about_topics(snapshot: &Snapshot, inputs: &Inputs) -> Vec<String> {
    let tally = |names: &[String]| Some(format!("{} (first: {})", count(names.len(), "topic"), names.first()?));
    let unsaid = snapshot.topics.iter().filter(|topic| topic.min_isr.is_none()).map(|topic| topic.name.clone());
    let is_at_risk = snapshot.partitions().any(|(_, partition)| partition.is_under_replicated());
    let lines = [
        snapshot.topic("__consumer_offsets").is_none().then(|| {
            "the files lack __consumer_offsets, which nearly every cluster has; if they were saved with --topic and \
             --topic-list, the other topics' space looks free and a plan may overfill a disk"
                .to_owned()
        }),
        (snapshot.elr_unknown && is_at_risk).then(|| {
            "the topics file shows no Elr; from Kafka 4.0 on, save it with that release's tool before you repair, \
             since adding a replica on a broker that is eligible to lead can lose messages"
                .to_owned()
        }),
        tally(&inputs.topics.partial).map(|topics| {
            format!("the topics file has no heading for {topics}, as after a filter, so partitions may be missing")
        }),
        tally(&inputs.topics.deleted)
            .map(|topics| format!("left out {topics} marked for deletion; that space counts as used")),
        tally(&unsaid.collect::<Vec<_>>()).map(|topics| format!("min.insync.replicas is not shown for {topics}")),
    ];
    lines.into_iter().flatten().collect()
}
