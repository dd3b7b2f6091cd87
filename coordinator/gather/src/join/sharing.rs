//! Finds disks that draw on the same free space, so that it is counted once.

use std::collections::BTreeMap;

use ballast_kafka::Volume;
use ballast_model::{Bytes, Pool};

use super::disks::Draft;

/// Two readings of one busy filesystem differ by what was written between them: up to a thousandth of its size.
const DRIFT_DIVISOR: u64 = 1000;

pub(super) fn mark(drafts: &mut [Draft]) {
    let mut by_filesystem: BTreeMap<&str, Vec<&mut Draft>> = BTreeMap::new();
    for draft in drafts.iter_mut() {
        if let Some(filesystem) = draft.filesystem {
            by_filesystem.entry(filesystem).or_default().push(draft);
        }
    }
    by_filesystem.values_mut().for_each(|sharers| divide(sharers));

    drafts.sort_by_key(|it| (it.host, it.volume.map(|volume| (volume.total, volume.free))));
    for alike in drafts.chunk_by_mut(|a, b| a.host == b.host && look_alike(a.volume, b.volume)) {
        alike.sort_by(|a, b| (a.broker, &a.disk.log_dirs).cmp(&(b.broker, &b.disk.log_dirs)));
        let logs: Bytes = alike.iter().map(|draft| draft.log_bytes).sum();
        if alike[0].host.is_some() && fullest(alike.iter()).is_some_and(|volume| logs <= volume.used()) {
            pool(alike);
        } else {
            alike.chunk_by_mut(|a, b| a.broker == b.broker).for_each(pool);
        }
    }
}

/// Whether two readings could be of one filesystem.
pub(super) fn look_alike(a: Option<Volume>, b: Option<Volume>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a.total == b.total && a.free.0.abs_diff(b.free.0) <= a.total.0 / DRIFT_DIVISOR)
}

/// Gives each broker that an agent found on a filesystem an equal share of it.
fn divide(sharers: &mut [&mut Draft]) {
    let Some(volume) = fullest(sharers.iter().map(|draft| &**draft)) else { return };
    let brokers: Vec<_> = sharers.iter().map(|draft| draft.broker).collect();
    let share = |bytes: Bytes| Bytes(bytes.0 / brokers.len() as u64);
    let in_log_dirs: Option<Bytes> = sharers.iter().map(|draft| draft.du_bytes).sum();
    for Draft { broker, disk, .. } in sharers.iter_mut().map(|draft| &mut **draft) {
        disk.shared_with = brokers.iter().copied().filter(|other| other != broker).collect();
        disk.capacity_bytes = Some(share(volume.total));
        disk.used_bytes = Some(share(volume.total).saturating_sub(share(volume.free)));
        if let Some(unassigned) = &mut disk.unassigned {
            unassigned.unseen_bytes = in_log_dirs.map(|seen| share(volume.used().saturating_sub(seen)));
        }
    }
}

/// Pools disks that look alike, unless agents have named the filesystems of them all.
fn pool(alike: &mut [Draft]) {
    if alike.len() < 2 || alike.iter().all(|draft| draft.filesystem.is_some()) {
        return;
    }
    let Some(volume) = fullest(alike.iter()) else { return };
    let id = format!("{}:{}", alike[0].broker, alike[0].disk.log_dirs[0]);
    let pool = Pool { id, capacity_bytes: volume.total, used_bytes: volume.used() };
    alike.iter_mut().for_each(|draft| draft.disk.pool = Some(pool.clone()));
}

fn fullest<'d, 'a: 'd>(drafts: impl Iterator<Item = &'d Draft<'a>>) -> Option<Volume> {
    drafts.filter_map(|draft| draft.volume).min_by_key(|volume| volume.free)
}
