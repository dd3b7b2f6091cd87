//! Keeps a record of a size over time, as the truth that forecasts are held against.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(100);

type Readings = Vec<(Instant, u64)>;

/// It reads until it is dropped.
pub(super) struct Gauge(Arc<Mutex<Readings>>);

impl Gauge {
    pub(super) fn start(read: impl Fn() -> u64 + Send + 'static) -> Self {
        let readings = Arc::new(Mutex::new(vec![(Instant::now(), read())]));
        let owner = Arc::downgrade(&readings);
        thread::spawn(move || {
            while let Some(readings) = owner.upgrade() {
                let size = read();
                readings.lock().unwrap_or_else(PoisonError::into_inner).push((Instant::now(), size));
                thread::sleep(PAUSE);
            }
        });
        Self(readings)
    }

    fn readings(&self) -> Readings {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn latest(&self) -> u64 {
        self.readings().last().map_or(0, |(_, size)| *size)
    }

    /// When it was first this large.
    pub(super) fn reached(&self, level: u64) -> Option<Instant> {
        self.readings().into_iter().find(|(_, size)| *size >= level).map(|(at, _)| at)
    }

    /// Bytes a second, over the span that has just passed.
    pub(super) fn rate_over(&self, span: Duration) -> f64 {
        let readings = self.readings();
        let (now, size) = readings[readings.len() - 1];
        let (then, before) = readings.iter().rev().find(|(at, _)| now - *at >= span).unwrap_or(&readings[0]);
        (size as f64 - *before as f64) / (now - *then).as_secs_f64()
    }
}

/// The length of a replica's segments.
pub(super) fn log_bytes(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let logs = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "log"));
    logs.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

/// As `du` counts, without a process for each reading.
pub(super) fn disk_bytes(path: &Path) -> u64 {
    let inside: u64 = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| disk_bytes(&entry.path())).sum();
    inside + fs::metadata(path).map_or(0, |file| file.blocks() * 512)
}
