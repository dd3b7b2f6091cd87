//! Settles each partition's write rate and each disk's growth from what the agents saw.

use ballast_model::{BrokerId, Bytes, Disk, Partition, Rate, Writes};

use crate::report::{DirGrowth, SeenWrites};

/// From the leader's agent, or else an in-sync follower's. Any other replica may be copying, or stuck.
pub(super) fn writes(partition: &Partition, seen_by: impl Fn(BrokerId) -> Option<SeenWrites>) -> Option<Writes> {
    let followers = partition.isr.iter().copied().filter(|id| Some(*id) != partition.leader);
    let mut witnesses = partition.leader.into_iter().chain(followers).filter_map(seen_by).peekable();
    let first = *witnesses.peek()?;
    if first.rate.is_some() && first.old_records_rate == Rate(0) {
        return writes_of(first, Rate(0));
    }
    let witnesses: Vec<_> = witnesses.collect();
    // A copy brings old records to one replica, and a producer that replays history brings them to all.
    let replayed = witnesses.iter().map(|seen| seen.old_records_rate).min().filter(|_| witnesses.len() > 1);
    witnesses.into_iter().find_map(|seen| writes_of(seen, replayed.unwrap_or_default()))
}

fn writes_of(seen: SeenWrites, replayed: Rate) -> Option<Writes> {
    let replayed = Some(replayed).filter(|rate| rate.0 > 0);
    Some(Writes {
        from_offsets: false,
        rate: seen.rate.max(replayed)?,
        estimated: seen.estimated || replayed > seen.rate,
        unshrunk_bytes: seen.unshrunk_bytes,
        net_rate: seen.net_rate,
    })
}

/// Of the log dirs of one disk together. None unless each has its own.
pub(super) fn of_dirs(dirs: impl Iterator<Item = Option<DirGrowth>>) -> Option<DirGrowth> {
    dirs.collect::<Option<Vec<_>>>()?.into_iter().reduce(|sum, dir| DirGrowth {
        dir_net: sum.dir_net.saturating_add(dir.dir_net),
        dir_other: Rate(sum.dir_other.0.saturating_add(dir.dir_other.0)),
        ..sum
    })
}

/// The growth is that of what counts as used: under a quota, the log dirs alone.
pub(super) fn set_growth(disk: &mut Disk, growth: DirGrowth, quota: Option<Bytes>) {
    let sharers = 1 + disk.shared_with.len() as i64;
    // What lies outside a broker's log dirs on a shared filesystem includes the other brokers' copies.
    let outside = if quota.is_none() && sharers == 1 { growth.disk_outside } else { Rate(0) };
    disk.net_growth = Some(if quota.is_some() { growth.dir_net } else { growth.disk_net / sharers });
    disk.other_growth = Some(Rate(growth.dir_other.0.saturating_add(outside.0)));
    // This tells `apply_capacities` that the figures allow for it already.
    disk.measured.get_or_insert_default().quota_bytes = quota;
}
