//! Orders moves into waves, so that no disk passes the hard limit even if all of a wave's copies arrive before
//! any of its sources is freed, and the log cleaner then works on the largest of them.

use crate::layout::{Layout, PlannedMove};

/// All the moves of one partition. They start together, since a partition appears in a plan once.
pub(crate) type Entry = Vec<PlannedMove>;

pub(crate) struct Schedule {
    pub waves: Vec<Vec<Entry>>,
    /// Entries that wait for room that never comes.
    pub stranded: Vec<Entry>,
}

pub(crate) fn schedule(layout: &Layout<'_>) -> Schedule {
    let problem = layout.problem;
    let source = |step: &PlannedMove| problem.item(step.item).disk as usize;
    let size = |step: &PlannedMove| problem.copy_size(problem.item(step.item), step.target);
    let cleaner_room = |step: &PlannedMove| problem.cleaner_room(problem.item(step.item), step.target);
    let mut room: Vec<f64> = problem.disks.iter().map(|disk| disk.limit - disk.used - disk.in_flight).collect();
    let mut waiting = entries(layout);
    // Moves that others wait for get the room first. Then come the fullest sources and the largest replicas.
    let urgency = |entry: &Entry| {
        let unblocks = entry.iter().any(|step| layout.fill(source(step)).is_tight(&problem.disks[source(step)]));
        let fullness = |step| problem.disks[source(step)].used / problem.disks[source(step)].capacity.max(1.0);
        (unblocks, entry.iter().map(fullness).fold(0.0, f64::max).to_bits(), size(&entry[0]).to_bits())
    };
    waiting.sort_by_cached_key(|entry| std::cmp::Reverse(urgency(entry)));
    let mut waves = Vec::new();
    loop {
        let mut kept = vec![0.0; room.len()];
        let takes_room = |entry: &mut Entry| {
            let needs = |step: &PlannedMove| size(step) + cleaner_room(step).max(kept[step.target]);
            let fits = entry.iter().all(|step| needs(step) <= room[step.target]);
            for step in entry.iter().filter(|_| fits) {
                room[step.target] -= size(step);
                kept[step.target] = cleaner_room(step).max(kept[step.target]);
            }
            fits
        };
        let wave: Vec<Entry> = waiting.extract_if(.., takes_room).collect();
        if wave.is_empty() {
            return Schedule { waves, stranded: waiting };
        }
        wave.iter().flatten().for_each(|step| room[source(step)] += problem.item(step.item).freed);
        waves.push(wave);
    }
}

/// Takes back the moves that fit in no wave.
pub(crate) fn drop_what_cannot_start(layout: &mut Layout<'_>) {
    while layout.totals().tight_disks > 0 {
        let stranded = schedule(layout).stranded;
        if stranded.is_empty() {
            return;
        }
        stranded.iter().for_each(|entry| layout.take_back(entry[0].item));
    }
}

/// In an order that does not depend on the order in which the moves were made.
fn entries(layout: &Layout<'_>) -> Vec<Entry> {
    let item = |step: &PlannedMove| layout.problem.item(step.item);
    let mut steps = layout.steps().to_vec();
    steps.sort_unstable_by_key(|step| item(step).slot);
    steps.chunk_by(|a, b| item(a).part == item(b).part).map(<[PlannedMove]>::to_vec).collect()
}
