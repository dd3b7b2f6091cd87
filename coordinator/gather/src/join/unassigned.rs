//! Accounts for what a disk holds besides its assigned replicas.

use ballast_model::{
    Bytes, DeletedFiles, Leftover, LeftoverKind, Snapshot, TopicPartition, Unassigned, UnlistedReplica,
};

use super::dirs::{BrokerDirs, Dir, Sighting};
use crate::observed::Observed;
use crate::report::{Folder, Kind};

enum Role {
    Replica,
    Unlisted,
    Leftover(LeftoverKind),
    MetadataLog,
    /// Also a folder that may be live. People delete what is called a leftover, so doubt never makes one.
    Other,
}

/// Judges the folders of one broker.
pub(super) struct Judge<'a> {
    pub(super) broker: &'a BrokerDirs<'a>,
    pub(super) observed: &'a Observed,
    pub(super) snapshot: &'a Snapshot,
}

impl<'a> Judge<'a> {
    /// None if no agent listed any of the dirs. Unseen bytes are left for when it is known who shares the disk.
    pub(super) fn unassigned(&self, dirs: &[&'a Dir<'a>]) -> Option<Unassigned> {
        let delay = self.observed.brokers.get(&self.broker.id).and_then(|reading| reading.folder_delete_delay);
        let mut found = None;
        for (dir, folders) in dirs.iter().filter_map(|&dir| Some((dir, dir.folders()?))) {
            let found: &mut Unassigned = found.get_or_insert_default();
            let mut listed = Bytes::ZERO;
            for folder in folders {
                let bytes = folder.bytes.as_ref().ok().copied();
                listed += bytes.unwrap_or_default();
                match self.role(dir, folder) {
                    Role::Replica | Role::Unlisted => {}
                    Role::MetadataLog => found.metadata_log_bytes += bytes.unwrap_or_default(),
                    Role::Other => found.other_files_bytes += bytes.unwrap_or_default(),
                    Role::Leftover(kind) => {
                        found.leftovers.push(Leftover {
                            log_dir: dir.path.clone(),
                            name: folder.name.clone(),
                            kind,
                            bytes,
                            overdue: folder.is_overdue(delay),
                        });
                    }
                }
            }
            // The log dir's own entry takes up blocks too.
            found.other_files_bytes += dir.agent.and_then(|it| it.bytes).unwrap_or_default().saturating_sub(listed);
        }
        found.as_mut()?.leftovers.sort_by(|a, b| (&a.log_dir, &a.name).cmp(&(&b.log_dir, &b.name)));
        found
    }

    /// None if there are none. Those in a folder that is itself about to go are not counted as freeing again.
    pub(super) fn deleted_files(&self, dirs: &[&'a Dir<'a>]) -> Option<DeletedFiles> {
        let mut found = DeletedFiles::default();
        for (dir, folders) in dirs.iter().filter_map(|&dir| Some((dir, dir.folders()?))) {
            for folder in folders.iter().filter(|folder| folder.deletions.is_some()) {
                found.bytes += folder.deleted_files().map(|(bytes, _)| bytes).sum::<Bytes>();
                if let Kind::Partition(name) = &folder.kind
                    && !matches!(self.role(dir, folder), Role::Leftover(_))
                {
                    found.freeing_bytes += dir.sighting(name, false).freeing_bytes(self.observed);
                }
            }
        }
        (found.bytes > Bytes::ZERO).then_some(found)
    }

    /// Kafka's word is enough for these, and so is the agent's.
    pub(super) fn unlisted(&self, dirs: &[&'a Dir<'a>]) -> Vec<UnlistedReplica> {
        let mut found = Vec::new();
        for dir in dirs {
            for (topic, partition, seen) in dir.unclaimed() {
                let is_listed = self.snapshot.topic(topic).is_some_and(|it| it.partition(partition).is_some());
                if !is_listed && !is_disowned(dir, seen) {
                    let name = TopicPartition::new(topic, partition);
                    found.push(UnlistedReplica { log_dir: dir.path.clone(), name, bytes: seen.bytes() });
                }
            }
        }
        found.sort();
        found
    }

    fn role(&self, dir: &Dir<'a>, folder: &'a Folder) -> Role {
        let (name, future) = match &folder.kind {
            Kind::Partition(name) if dir.is_claimed(name) => return Role::Replica,
            Kind::Partition(name) => (name, false),
            Kind::Future(name) => (name, true),
            Kind::Delete => return Role::Leftover(LeftoverKind::Delete),
            Kind::Stray => return Role::Leftover(LeftoverKind::Stray),
            Kind::Metadata => return Role::MetadataLog,
            Kind::Other => return Role::Other,
        };
        let abandoned = Role::Leftover(if future { LeftoverKind::Future } else { LeftoverKind::Orphan });
        let Some(partition) = self.snapshot.partition(name) else {
            return if is_disowned(dir, dir.sighting(name, future)) { abandoned } else { Role::Unlisted };
        };
        let Some(replica) = partition.replica(self.broker.id) else {
            return if self.has_just_left(name) { Role::Leftover(LeftoverKind::Delete) } else { abandoned };
        };
        let is_here = |place: &Option<_>| place.as_ref() == Some(dir.path);
        // A future folder in the replica's own dir has taken the replica's place since the scan.
        if is_here(&replica.log_dir) || (future && is_here(&replica.future_log_dir)) {
            return Role::Replica;
        }
        match self.broker.dirs.iter().find(|home| replica.log_dir.as_ref() == Some(home.path)) {
            None => Role::Other,
            Some(home) if future || home.sighting(name, false).folder.is_some() => abandoned,
            // The replica has moved to another dir since the scan, and Kafka is deleting this copy.
            Some(home) if home.folders().is_some() => Role::Leftover(LeftoverKind::Delete),
            Some(_) => Role::Other,
        }
    }

    /// Whether a move took the replica off this broker while the snapshot was being taken.
    fn has_just_left(&self, name: &TopicPartition) -> bool {
        self.observed.earlier_moves.get(name).is_some_and(|ended| ended.replicas.contains(&self.broker.id))
    }
}

/// ACLs may hide a topic, or the metadata may lag. Only the broker can say that it is not using a folder.
fn is_disowned(dir: &Dir, seen: Sighting) -> bool {
    dir.kafka.is_some_and(|it| it.error.is_none()) && seen.log.is_none()
}
