//! Frees space by retention alone, deleting no more than the goal needs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ballast_model::{
    Band, Bytes, Cause, Cut, DiskIndex, DiskTable, Goal, Load, Options, Place, Plan, PlanInfo, PlanKind, Shortfall,
    Side, Snapshot, Summary,
};
use ballast_retention::Ladder;

use crate::PlanError;
use crate::cuts::Offer;

/// What a cut frees on each disk that is above the band.
type Relief = BTreeMap<DiskIndex, Bytes>;

pub(crate) fn trim(snapshot: &Snapshot, options: &Options, only: Option<&[Place]>) -> Result<Plan, PlanError> {
    let most = if let Goal::MaxUsed(most) = options.goal { most } else { options.hard_limit };
    let options = Options { goal: Goal::MaxUsed(most), horizon_seconds: None, ..options.clone() };
    let (offer, disks) = (Offer::new(snapshot, &options)?, DiskTable::new(snapshot));
    let band = Band::new(&disks, &options);
    let mut full: Vec<(DiskIndex, Load)> = disks.counted(&options).map(|(disk, &load)| (disk, load)).collect();
    if full.is_empty() {
        return Err(PlanError::NoDiskCounts);
    }
    full.retain(|&(disk, _)| only.is_none_or(|only| only.contains(&disks[disk].place())));
    let all_settled = full.iter().all(|(_, load)| band.is_settled(load, load.settled));
    full.retain(|(_, load)| !all_settled && band.above(load, load.settled) > Bytes::ZERO);
    full.sort_by_key(|(_, load)| Reverse(load.settled.percent_of(load.capacity).0.to_bits()));

    let needs = full.iter().map(|(disk, load)| (*disk, band.above(load, load.settled))).collect();
    let mut trimmer =
        Trimmer { ladders: &offer.ladders, disks: &disks, needs, freed: Relief::new(), rungs: BTreeMap::new() };
    trimmer.deepen(full.iter().map(|&(disk, _)| disk));
    trimmer.ease();

    let left = |&(disk, load): &(DiskIndex, Load)| (disk, load, load.settled.saturating_sub(trimmer.freed_on(disk)));
    let unsettled = full.iter().map(left).filter(|(_, load, used)| !band.is_settled(load, *used));
    let shortfalls: Vec<Shortfall> =
        unsettled.map(|(disk, load, used)| shortfall(&disks, disk, &load, used, &band)).collect();
    let chosen = trimmer.rungs.iter().filter_map(|(&ladder, &rung)| offer.ladders[ladder].cut(rung));
    let for_disks_left =
        |cut: &Cut| trimmer.relief(cut).into_iter().filter(|&(disk, _)| !trimmer.is_met(disk)).map(|it| it.1).sum();
    let (cuts, mut notes) = offer.conclude(chosen, for_disks_left, "stay on the disks that are too full");
    if !cuts.is_empty() {
        notes.push(
            "The space grows back. Lower these topics' retention for good, or add capacity, before it does.".to_owned(),
        );
    }
    notes.extend(crate::racks::warning(snapshot));
    let floor_bytes = band.floor(&disks, &options);
    let summary = Summary {
        asked_horizon_seconds: None,
        band,
        moves: 0,
        copied_bytes: Bytes::ZERO,
        floor_bytes,
        estimated_seconds: 0,
        shortfalls,
        unplanned: Vec::new(),
        notes,
    };
    let info = PlanInfo { summary: Some(summary), cuts, ..PlanInfo::new(PlanKind::Trim, options, snapshot) };
    Ok(Plan { waves: Vec::new(), info: Some(info) })
}

struct Trimmer<'a> {
    ladders: &'a [Ladder<'a>],
    disks: &'a DiskTable<'a>,
    needs: Relief,
    freed: Relief,
    /// How deep each ladder is cut.
    rungs: BTreeMap<usize, usize>,
}

impl Trimmer<'_> {
    /// For each disk, takes from the ladders that can free most first, so that few partitions lose anything.
    fn deepen(&mut self, fullest_first: impl Iterator<Item = DiskIndex>) {
        let deepest: Vec<Relief> =
            (0..self.ladders.len()).map(|it| self.relief_at(it, self.ladders[it].depth())).collect();
        for disk in fullest_first {
            let mut ladders: Vec<usize> =
                (0..self.ladders.len()).filter(|&it| deepest[it].contains_key(&disk)).collect();
            ladders.sort_by_key(|&it| Reverse(deepest[it][&disk]));
            for ladder in ladders {
                if self.is_met(disk) {
                    break;
                }
                let shallowest = self.rungs.get(&ladder).copied().unwrap_or_default();
                self.shallowest_where(ladder, shallowest, self.ladders[ladder].depth(), |trimmer| trimmer.is_met(disk));
            }
        }
    }

    /// A cut made for one disk frees space on others too, which may make earlier ones needless.
    fn ease(&mut self) {
        for (ladder, rung) in self.rungs.clone() {
            let useful = |trimmer: &Self, disk: DiskIndex| trimmer.freed_on(disk).min(trimmer.needs[&disk]);
            let reached: Relief =
                self.relief_at(ladder, rung).into_keys().map(|disk| (disk, useful(self, disk))).collect();
            self.shallowest_where(ladder, 0, rung, |trimmer| {
                reached.iter().all(|(&disk, &bytes)| useful(trimmer, disk) >= bytes)
            });
        }
    }

    /// Leaves a ladder at the first rung of a range that is enough, or else at its last.
    fn shallowest_where(&mut self, ladder: usize, mut low: usize, mut high: usize, is_enough: impl Fn(&Self) -> bool) {
        while low < high {
            let middle = low.midpoint(high);
            self.set(ladder, middle);
            if is_enough(self) { high = middle } else { low = middle + 1 }
        }
        self.set(ladder, high);
    }

    fn set(&mut self, ladder: usize, rung: usize) {
        let earlier = self.rungs.insert(ladder, rung).unwrap_or_default();
        for (disk, bytes) in self.relief_at(ladder, earlier) {
            self.freed.insert(disk, self.freed_on(disk).saturating_sub(bytes));
        }
        for (disk, bytes) in self.relief_at(ladder, rung) {
            *self.freed.entry(disk).or_default() += bytes;
        }
    }

    fn relief_at(&self, ladder: usize, rung: usize) -> Relief {
        self.ladders[ladder].cut(rung).map(|cut| self.relief(&cut)).unwrap_or_default()
    }

    fn relief(&self, cut: &Cut) -> Relief {
        let mut relief = Relief::new();
        for freed in cut.freed() {
            if let Some(disk) = self.disks.at(&freed.place).filter(|it| self.needs.contains_key(it)) {
                *relief.entry(disk).or_default() += freed.bytes;
            }
        }
        relief
    }

    fn freed_on(&self, disk: DiskIndex) -> Bytes {
        self.freed.get(&disk).copied().unwrap_or_default()
    }

    fn is_met(&self, disk: DiskIndex) -> bool {
        self.freed_on(disk) >= self.needs[&disk]
    }
}

fn shortfall(disks: &DiskTable<'_>, disk: DiskIndex, load: &Load, used: Bytes, band: &Band) -> Shortfall {
    Shortfall {
        disk: disks[disk].place(),
        side: Side::Above,
        used_percent: used.percent_of(load.capacity),
        outside_bytes: band.above(load, used),
        cause: Cause::NothingLeftToCut,
        blocked_by: "The topics named have nothing more on it that may be cut.".to_owned(),
        remedy: "Add capacity. As a last resort, name more topics, or keep less of them.".to_owned(),
        fix: None,
    }
}
