//! `--capacity`: a size for disks whose filesystem's total is not theirs to fill, or is unknown.

use std::collections::BTreeMap;
use std::str::FromStr;

use ballast_model::{BrokerId, Bytes, Disk, LogDir, Measured, Pool, Snapshot};
use rustc_hash::FxHashMap;

use crate::collect::require_broker;
use crate::error::ValueError;
use crate::settings::split_broker;
use crate::{Error, warnings};

/// `[ID=]SIZE`: the size of each disk of one broker, or of every broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capacity {
    pub broker: Option<BrokerId>,
    pub size: Bytes,
}

impl Capacity {
    /// A broker's own size beats the one for all, and a later one an earlier.
    pub(crate) fn of(broker: BrokerId, capacities: &[Self]) -> Option<Bytes> {
        let given = |owner| capacities.iter().rfind(|capacity| capacity.broker == owner);
        given(Some(broker)).or_else(|| given(None)).map(|capacity| capacity.size)
    }
}

impl FromStr for Capacity {
    type Err = ValueError;

    fn from_str(input: &str) -> Result<Self, ValueError> {
        let (broker, size) = split_broker(input)?;
        match size.parse::<Bytes>()? {
            Bytes::ZERO => Err(ValueError::NoRoom { input: input.to_owned() }),
            size => Ok(Self { broker, size }),
        }
    }
}

/// Gives disks their stated size.
pub fn apply_capacities(snapshot: &mut Snapshot, capacities: &[Capacity]) -> Result<(), Error> {
    if capacities.is_empty() {
        return Ok(());
    }
    for id in capacities.iter().filter_map(|capacity| capacity.broker) {
        require_broker(snapshot, "--capacity", id)?;
    }
    let outdated = warnings::about_sizes(snapshot);
    infer_measurements(snapshot);
    for broker in &mut snapshot.brokers {
        if let Some(size) = Capacity::of(broker.id, capacities) {
            broker.disks.iter_mut().for_each(|disk| resize(disk, size));
        }
    }
    pool_shared_space(snapshot);
    snapshot.warnings.retain(|warning| !outdated.contains(warning));
    snapshot.warnings.extend(warnings::about_sizes(snapshot));
    Ok(())
}

/// A file from elsewhere does not say what was measured, but its replicas and figures come close.
fn infer_measurements(snapshot: &mut Snapshot) {
    if snapshot.brokers.iter().flat_map(|broker| &broker.disks).all(|disk| disk.measured.is_some()) {
        return;
    }
    let mut held: FxHashMap<(BrokerId, LogDir), Bytes> = FxHashMap::default();
    for replica in snapshot.partitions().flat_map(|(_, partition)| &partition.replicas) {
        let copies = [(&replica.log_dir, replica.bytes), (&replica.future_log_dir, replica.future_bytes)];
        for (dir, bytes) in copies.into_iter().filter_map(|(dir, bytes)| dir.clone().zip(bytes)) {
            *held.entry((replica.broker, dir)).or_default() += bytes;
        }
    }
    for broker in &mut snapshot.brokers {
        for disk in broker.disks.iter_mut().filter(|disk| disk.measured.is_none()) {
            let replicas: Bytes =
                disk.log_dirs.iter().filter_map(|dir| held.get(&(broker.id, dir.clone()))).copied().sum();
            let others = disk.unassigned.iter().map(|it| {
                it.metadata_log_bytes + it.other_files_bytes + it.leftovers.iter().filter_map(|it| it.bytes).sum()
            });
            let unlisted: Bytes = disk.unlisted.iter().filter_map(|it| it.bytes).sum();
            let own_bytes = Some(replicas + unlisted + others.sum());
            let free_bytes = disk.capacity_bytes.zip(disk.used_bytes).map(|(total, used)| total.saturating_sub(used));
            disk.measured = Some(Measured { own_bytes, free_bytes, ..Measured::default() });
        }
    }
}

fn resize(disk: &mut Disk, size: Bytes) {
    let measured = disk.measured.get_or_insert_default();
    if measured.quota_bytes.replace(size).is_none() {
        // They are the whole filesystem's, and a saved snapshot does not say how much of them is the log dirs'.
        (disk.net_growth, disk.other_growth) = (None, None);
    }
    let reachable = measured.own_bytes.zip(measured.free_bytes).map(|(own, free)| own + free);
    disk.capacity_bytes = Some(reachable.map_or(size, |reachable| reachable.min(size)));
    disk.used_bytes = measured.own_bytes;
    if let Some(unassigned) = &mut disk.unassigned {
        // What lies outside the log dirs no longer counts as used.
        unassigned.unseen_bytes = unassigned.unseen_bytes.map(|_| Bytes::ZERO);
    }
}

/// Each disk on a shared filesystem now counts all its free bytes, so a pool must count them once.
fn pool_shared_space(snapshot: &mut Snapshot) {
    let mut groups: BTreeMap<String, Vec<&mut Disk>> = BTreeMap::new();
    for disk in snapshot.brokers.iter_mut().flat_map(|broker| &mut broker.disks) {
        let filesystem = || disk.measured.as_ref()?.filesystem.clone();
        if let Some(id) = disk.pool.as_ref().map(|pool| pool.id.clone()).or_else(filesystem) {
            groups.entry(id).or_default().push(disk);
        }
    }
    for (id, disks) in groups.into_iter().filter(|(_, disks)| disks.len() > 1) {
        let measured = || disks.iter().filter_map(|disk| disk.measured.as_ref());
        let has_quota = measured().any(|it| it.quota_bytes.is_some());
        let own: Bytes = measured().filter_map(|it| it.own_bytes).sum();
        if let Some(free) = measured().filter_map(|it| it.free_bytes).min().filter(|_| has_quota) {
            let pool = Pool { id, capacity_bytes: own + free, used_bytes: own };
            disks.into_iter().for_each(|disk| disk.pool = Some(pool.clone()));
        }
    }
}
