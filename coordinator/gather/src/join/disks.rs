//! Groups one broker's log dirs into disks.

use ballast_kafka::Volume;
use ballast_model::{BrokerId, Bytes, Disk, DiskSource, Measured, Snapshot};

use super::dirs::{BrokerDirs, Dir};
use super::rates;
use super::sharing::look_alike;
use super::unassigned::Judge;
use crate::observed::Observed;
use crate::report::DirGrowth;

/// A disk, with the evidence on whether it shares its filesystem.
pub(super) struct Draft<'a> {
    pub(super) broker: BrokerId,
    pub(super) host: Option<&'a str>,
    pub(super) filesystem: Option<&'a str>,
    pub(super) volume: Option<Volume>,
    /// The size of the logs that Kafka listed.
    pub(super) log_bytes: Bytes,
    /// What `du` prints for its log dirs, if the agent could read them all.
    pub(super) du_bytes: Option<Bytes>,
    pub(super) growth: Option<DirGrowth>,
    pub(super) disk: Disk,
}

pub(super) fn of_broker<'a>(broker: &BrokerDirs<'a>, observed: &Observed, snapshot: &Snapshot) -> Vec<Draft<'a>> {
    let judge = Judge { broker, observed, snapshot };
    let drafts = group(&broker.dirs, observed.disks_skimmed).into_iter().map(|dirs| {
        let unassigned = if observed.some_topics_only { None } else { judge.unassigned(&dirs) };
        let mut draft = draft(broker, &dirs, observed.disks_skimmed);
        draft.disk.unassigned = unassigned;
        draft.disk.deleted_files = judge.deleted_files(&dirs);
        if !observed.some_topics_only {
            draft.disk.unlisted = judge.unlisted(&dirs);
        }
        draft
    });
    drafts.collect()
}

fn group<'d, 'a>(dirs: &'d [Dir<'a>], skimmed: bool) -> Vec<Vec<&'d Dir<'a>>> {
    let (mut named, mut nameless): (Vec<_>, Vec<_>) = dirs.iter().partition(|dir| dir.filesystem().is_some());
    named.sort_by_key(|dir| dir.filesystem());
    nameless.sort_by_key(|dir| dir.volume().map(|volume| (volume.total, volume.free)));
    let mut groups: Vec<_> = named.chunk_by(|a, b| a.filesystem() == b.filesystem()).map(<[_]>::to_vec).collect();
    for alike in nameless.chunk_by(|a, b| look_alike(a.volume(), b.volume())) {
        if !skimmed && logs_show_one_filesystem(alike) {
            groups.push(alike.to_vec());
        } else {
            groups.extend(alike.iter().map(|&dir| vec![dir]));
        }
    }
    groups
}

/// Equal figures prove nothing: two empty disks have them, and so do two well balanced ones. But used bytes that
/// only the dirs' logs together can account for are one filesystem's.
fn logs_show_one_filesystem(dirs: &[&Dir]) -> bool {
    let used = dirs.iter().filter_map(|dir| dir.volume()).map(Volume::used).max().unwrap_or_default();
    let logs = || dirs.iter().filter_map(|dir| dir.log_bytes());
    let (together, largest): (Bytes, _) = (logs().sum(), logs().max().unwrap_or_default());
    // The others add under a tenth, which the indexes of the largest dir could account for as well.
    let one_explains_it = together.saturating_sub(largest).0 < together.0 / 10;
    together <= used && together.0 > used.0 / 2 && !one_explains_it
}

fn draft<'a>(broker: &BrokerDirs<'a>, dirs: &[&Dir<'a>], skimmed: bool) -> Draft<'a> {
    let paths =
        |matches: fn(&Dir) -> bool| dirs.iter().filter(|dir| matches(dir)).map(|dir| dir.path.clone()).collect();
    // The dirs were read moments apart, and the fullest reading is the safest.
    let volume = dirs.iter().filter_map(|dir| dir.volume()).min_by_key(|volume| volume.free);
    let filesystem = dirs.iter().find_map(|dir| dir.filesystem());
    let by_agent = dirs.iter().any(|dir| dir.kafka.is_none() || dir.agent.is_some_and(|it| it.volume.is_some()));
    let own_bytes = dirs.iter().filter_map(|dir| dir.own_bytes()).reduce(|a, b| a + b).filter(|_| !skimmed);
    let mut disk = Disk {
        log_dirs: paths(|_| true),
        capacity_bytes: volume.map(|volume| volume.total),
        used_bytes: volume.map(Volume::used),
        source: Some(if by_agent { DiskSource::Agent } else { DiskSource::Kafka }),
        cordoned_dirs: paths(|dir| dir.cordoned),
        offline_dirs: paths(|dir| dir.is_offline()),
        measured: Some(Measured {
            filesystem: filesystem.map(str::to_owned),
            free_bytes: volume.map(|volume| volume.free),
            own_bytes,
            quota_bytes: None,
        }),
        ..Disk::default()
    };
    if dirs.iter().any(|dir| dir.other_error().is_some()) {
        // The dir may be failing, which its agent cannot tell.
        disk.withhold_use();
    }
    let log_bytes = dirs.iter().filter_map(|dir| dir.log_bytes()).sum();
    let du_bytes = dirs.iter().map(|dir| dir.agent?.bytes).sum();
    let growth = rates::of_dirs(dirs.iter().map(|dir| dir.agent?.growth));
    Draft { broker: broker.id, host: broker.host, filesystem, volume, log_bytes, du_bytes, growth, disk }
}
