//! Watches the disks: how full they get, and whether retention deletes a segment while its partition is copied.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, Worker};

use crate::clients::lock;
use crate::scale::HARD_LIMIT;
use crate::topics::{EXPIRING, EXPIRING_PARTITIONS, FACTOR};

/// At the fast throttle, a disk of the full soak gains a tenth of a point in this time.
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Default, Clone, Copy)]
pub(crate) struct Seen {
    pub(crate) fullest_percent: f64,
    pub(crate) deletions_mid_copy: usize,
}

pub(crate) struct Disks {
    worker: Option<Worker>,
    seen: Arc<Mutex<Seen>>,
}

impl Disks {
    pub(crate) fn watch(cluster: &Cluster, segment: Bytes) -> Self {
        let dirs: BTreeMap<BrokerId, PathBuf> =
            cluster.brokers().iter().map(|broker| (broker.id, broker.log_dirs[0].file(""))).collect();
        let seen = Arc::<Mutex<Seen>>::default();
        let (notes, mut copied) = (seen.clone(), BTreeMap::<usize, BTreeSet<PathBuf>>::new());
        let worker = Worker::repeat(move || {
            for (broker, dir) in &dirs {
                let percent = percent_used(dir)?;
                ensure!(percent <= HARD_LIMIT, "broker {broker}'s disk is at {percent:.1}%, past the hard limit");
                let mut notes = lock(&notes);
                notes.fullest_percent = notes.fullest_percent.max(percent);
            }
            for id in 0..EXPIRING_PARTITIONS {
                let replicas = dirs.values().map(|dir| dir.join(format!("{EXPIRING}-{id}"))).filter(|it| it.exists());
                let (replicas, before) = (replicas.collect::<Vec<_>>(), copied.remove(&id).unwrap_or_default());
                if replicas.len() > FACTOR {
                    // Retention renames a segment, while the end of a move renames its whole folder.
                    let is_deleted = |file: &&PathBuf| file.with_extension("log.deleted").exists();
                    lock(&notes).deletions_mid_copy += before.iter().filter(is_deleted).count();
                    copied.insert(id, replicas.iter().flat_map(|replica| large_segments(replica, segment)).collect());
                }
            }
            thread::sleep(PAUSE);
            Ok(())
        });
        Self { worker: Some(worker), seen }
    }

    pub(crate) fn seen(&self) -> Seen {
        *lock(&self.seen)
    }

    pub(crate) fn ensure_within_limit(&mut self) -> Result<()> {
        self.worker.take_if(|worker| worker.has_failed()).map_or(Ok(()), Worker::stop)
    }
}

fn percent_used(dir: &Path) -> Result<f64> {
    let disk = rustix::fs::statvfs(dir)?;
    Ok(100.0 * (disk.f_blocks - disk.f_bavail) as f64 / disk.f_blocks as f64)
}

/// Leaves out the empty one that a new copy drops at once. Files come and go meanwhile, so an error is routine.
fn large_segments(replica: &Path, segment: Bytes) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs::read_dir(replica).into_iter().flatten().flatten();
    let large = files.filter(move |file| file.metadata().is_ok_and(|it| it.len() > segment.0 / 2));
    large.map(|file| file.path()).filter(|path| path.extension().is_some_and(|ending| ending == "log"))
}
