//! Frees space by retention alone, deleting no more than the goal needs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ballast_model::{
    Band, Bytes, Cause, Cut, DiskIndex, DiskTable, Goal, Load, Options, Place, Plan, PlanInfo, PlanKind, Shortfall,
    Side, Snapshot, Summary,
};
use ballast_retention::CutLevels;

use crate::PlanError;
use crate::cuts::AllowedCuts;

/// What a cut frees on each disk that is above the band.
type FreedByDisk = BTreeMap<DiskIndex, Bytes>;

pub(crate) fn trim(snapshot: &Snapshot, options: &Options, only: Option<&[Place]>) -> Result<Plan, PlanError> {
    let most = if let Goal::MaxUsed(most) = options.goal { most } else { options.hard_limit };
    let options = Options { goal: Goal::MaxUsed(most), horizon_seconds: None, ..options.clone() };
    let (allowed, disks) = (AllowedCuts::new(snapshot, &options)?, DiskTable::new(snapshot));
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
        Trimmer { targets: &allowed.targets, disks: &disks, needs, freed: FreedByDisk::new(), levels: BTreeMap::new() };
    trimmer.deepen(full.iter().map(|&(disk, _)| disk));
    trimmer.ease();

    let left = |&(disk, load): &(DiskIndex, Load)| (disk, load, load.settled.saturating_sub(trimmer.freed_on(disk)));
    let unsettled = full.iter().map(left).filter(|(_, load, used)| !band.is_settled(load, *used));
    let shortfalls: Vec<Shortfall> =
        unsettled.map(|(disk, load, used)| shortfall(&disks, disk, &load, used, &band)).collect();
    let chosen = trimmer.levels.iter().filter_map(|(&target, &level)| allowed.targets[target].cut(level));
    let for_disks_left =
        |cut: &Cut| trimmer.relief(cut).into_iter().filter(|&(disk, _)| !trimmer.is_met(disk)).map(|it| it.1).sum();
    let (cuts, mut notes) = allowed.conclude(chosen, for_disks_left, "stay on the disks that are too full");
    if !cuts.is_empty() {
        notes.push(
            "The space grows back. Lower these topics' retention for good, or add capacity, before it does.".to_owned(),
        );
    }
    notes.extend(crate::racks::warning(snapshot));
    let floor_bytes = band.floor(&disks, &options);
    let summary = Summary {
        asked_horizon_seconds: None,
        traffic_shortfalls: Vec::new(),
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
    targets: &'a [CutLevels<'a>],
    disks: &'a DiskTable<'a>,
    needs: FreedByDisk,
    freed: FreedByDisk,
    /// How deep each partition or topic is cut.
    levels: BTreeMap<usize, usize>,
}

impl Trimmer<'_> {
    /// For each disk, takes from the targets that can free most first, so that few partitions lose anything.
    fn deepen(&mut self, fullest_first: impl Iterator<Item = DiskIndex>) {
        let deepest: Vec<FreedByDisk> =
            (0..self.targets.len()).map(|it| self.relief_at(it, self.targets[it].depth())).collect();
        for disk in fullest_first {
            let mut targets: Vec<usize> =
                (0..self.targets.len()).filter(|&it| deepest[it].contains_key(&disk)).collect();
            targets.sort_by_key(|&it| Reverse(deepest[it][&disk]));
            for target in targets {
                if self.is_met(disk) {
                    break;
                }
                let shallowest = self.levels.get(&target).copied().unwrap_or_default();
                self.shallowest_where(target, shallowest, self.targets[target].depth(), |trimmer| trimmer.is_met(disk));
            }
        }
    }

    /// A cut made for one disk frees space on others too, which may make earlier ones needless.
    fn ease(&mut self) {
        for (target, level) in self.levels.clone() {
            let useful = |trimmer: &Self, disk: DiskIndex| trimmer.freed_on(disk).min(trimmer.needs[&disk]);
            let reached: FreedByDisk =
                self.relief_at(target, level).into_keys().map(|disk| (disk, useful(self, disk))).collect();
            self.shallowest_where(target, 0, level, |trimmer| {
                reached.iter().all(|(&disk, &bytes)| useful(trimmer, disk) >= bytes)
            });
        }
    }

    /// Leaves a target at the first level of a range that is enough, or else at its last.
    fn shallowest_where(&mut self, target: usize, mut low: usize, mut high: usize, is_enough: impl Fn(&Self) -> bool) {
        while low < high {
            let middle = low.midpoint(high);
            self.set(target, middle);
            if is_enough(self) { high = middle } else { low = middle + 1 }
        }
        self.set(target, high);
    }

    fn set(&mut self, target: usize, level: usize) {
        let earlier = self.levels.insert(target, level).unwrap_or_default();
        for (disk, bytes) in self.relief_at(target, earlier) {
            self.freed.insert(disk, self.freed_on(disk).saturating_sub(bytes));
        }
        for (disk, bytes) in self.relief_at(target, level) {
            *self.freed.entry(disk).or_default() += bytes;
        }
    }

    fn relief_at(&self, target: usize, level: usize) -> FreedByDisk {
        self.targets[target].cut(level).map(|cut| self.relief(&cut)).unwrap_or_default()
    }

    fn relief(&self, cut: &Cut) -> FreedByDisk {
        let mut relief = FreedByDisk::new();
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
