//! How a log dir and its filesystem grow. No I/O, no clock.

use ballast_formats::folder::FolderName;
use ballast_formats::units::{Bytes, Rate};

use super::window::{LOOKS_PER_WINDOW, Meter, Window};
use crate::report::{DirReport, Report};

/// With fewer, one jump would be the median.
const FEWEST_STEPS: usize = 3;

/// The fields mean what those of the gRPC message do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Growth {
    pub(crate) disk_net: i64,
    pub(crate) disk_outside: Rate,
    pub(crate) dir_net: i64,
    pub(crate) dir_other: Rate,
}

/// What one look found, in bytes, for each figure of [`Growth`] in its order.
#[derive(Clone, Copy)]
pub(super) struct Sizes(pub(super) [f64; 4]);

impl Sizes {
    /// `None` unless all the log dirs on its filesystem were read in full.
    pub(super) fn of(dir: &DirReport, report: &Report) -> Option<Self> {
        let filesystem = dir.filesystem.as_ref()?;
        let neighbours =
            report.dirs.iter().filter(|it| it.filesystem.as_ref().is_some_and(|it| it.id == filesystem.id));
        let inside = neighbours.map(DirReport::bytes).sum::<Option<Bytes>>()?.0 as f64;
        // A replica's folder may be renamed to any of the other kinds, which is no growth.
        let others = dir.entries().iter().filter(|it| matches!(it.kind(), FolderName::Metadata | FolderName::Other));
        let other: Bytes = others.filter_map(|entry| entry.bytes.as_ref().ok().copied()).sum();
        let used = filesystem.used().0 as f64;
        Some(Self([used, used - inside, dir.bytes()?.0 as f64, other.0 as f64]))
    }
}

#[derive(Default)]
pub(super) struct DiskTrend {
    last: Option<(f64, Sizes)>,
    meters: [Meter<LOOKS_PER_WINDOW>; 4],
}

impl DiskTrend {
    pub(super) fn note(&mut self, sizes: Sizes, seconds: f64, window: Window) {
        let Some((then, before)) = self.last.replace((seconds, sizes)) else { return };
        for (meter, (before, now)) in self.meters.iter_mut().zip(before.0.into_iter().zip(sizes.0)) {
            meter.add(now - before, seconds - then, window);
        }
    }

    pub(super) fn growth(&self) -> Option<Growth> {
        let [disk, outside, dir, other] = &self.meters;
        (disk.rates().count() >= FEWEST_STEPS).then(|| Growth {
            disk_net: mean(disk).round() as i64,
            disk_outside: steady(outside),
            dir_net: mean(dir).round() as i64,
            dir_other: steady(other),
        })
    }
}

fn mean(meter: &Meter<LOOKS_PER_WINDOW>) -> f64 {
    meter.bytes() / meter.seconds()
}

/// The median passes over a jump, such as one large file, or a copy that went on between the reading of free space and
/// the walk. The mean passes over a saw-tooth, such as a log that is rotated. A trend shows in both.
fn steady(meter: &Meter<LOOKS_PER_WINDOW>) -> Rate {
    let mut rates: Vec<f64> = meter.rates().collect();
    rates.sort_by(f64::total_cmp);
    let median = rates.get(rates.len().saturating_sub(1) / 2).copied().unwrap_or_default();
    Rate(median.min(mean(meter)).round() as u64)
}
