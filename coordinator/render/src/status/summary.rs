//! The verdict: what is down, then the disks as they are, then what is forecast.

use ballast_diagnose::Problem;
use ballast_diagnose::{DiskState, Findings};
use ballast_formats::units::rough_duration;

use crate::layout::count;
use crate::outage;

pub(super) fn of(found: &Findings<'_>) -> String {
    let filled = found.recoveries.iter().filter(|it| !it.alive).count();
    let filled = (filled > 0).then(|| format!("{} down with a full disk.", count(filled, "broker")));
    let traffic = found.has_uneven_traffic().then(|| "Traffic is uneven.".to_owned());
    let sentences = [outage::sentence(&found.outage), filled, Some(disks(found)), forecast(found), traffic];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn disks(found: &Findings<'_>) -> String {
    let (over, unknown) = (found.disks_in(DiskState::AboveHardLimit), found.disks_in(DiskState::UnknownSize));
    let outside = found.disks_in(DiskState::AboveBand) + found.disks_in(DiskState::BelowBand);
    let disks = match found.counted().first().and_then(|disk| Some((disk.broker, disk.used_percent?))) {
        None => "No disk of known size is up".to_owned(),
        Some((broker, used)) => {
            let finding = match (over, outside, unknown) {
                (0, 0, 0) if !found.moves.is_empty() => "Balanced once the moves end".to_owned(),
                (0, 0, 0) => "Balanced".to_owned(),
                (0, 0, _) => format!("{} of unknown size", count(unknown, "disk")),
                (0, _, _) => format!("{} outside the band", count(outside, "disk")),
                _ => format!("{} above the hard limit", count(over, "disk")),
            };
            format!("{finding} (fullest: broker {broker}, {used})")
        }
    };
    match found.partitions_with(Problem::UnderReplicated) {
        0 => format!("{disks}."),
        behind => format!("{disks}; {} under-replicated.", count(behind, "partition")),
    }
}

fn forecast(found: &Findings<'_>) -> Option<String> {
    let filling = found.filling_soon();
    let ((time, first), others) = filling.split_first()?;
    let also = match others.len() {
        0 => String::new(),
        number => format!(", and {} within a day", count(number, "more disk")),
    };
    Some(format!("Forecast: broker {} is full in {}{also}.", first.broker, rough_duration(*time)))
}
