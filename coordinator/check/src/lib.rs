//! Judges a plan against a snapshot, by the rules in `docs/reference/rules.md`.
//!
//! It shares no placement logic with the planner, so that a fault in one is caught by the other.

mod change;
mod controls;
mod cuts;
mod drain;
mod duration;
mod finding;
mod gaps;
mod growth;
mod leaders;
mod placement;
mod space;
mod spread;
mod traffic;
mod verdict;
mod verify;

use ballast_model::{Band, DiskTable, MoveLimits, Options, Plan, Snapshot};

pub use drain::{Evidence, LeftReplica, Presence, Remains, remains};
pub use finding::{Finding, Rule, Severity};
pub use gaps::Gaps;
pub use growth::{has_rates, too_fast_to_move};
pub use verdict::{Count, DiskOutcome, Leadership, ReplicaCopy, Role, Standing, TrafficChange, Verdict};
pub use verify::{Placement, Verification, verify};

use crate::finding::Findings;

/// Plays the plan out on the snapshot, wave by wave. `options` decide the band and the limits, whatever the plan stores.
pub fn check(snapshot: &Snapshot, plan: &Plan, options: &Options) -> Verdict {
    check_with_limits(snapshot, plan, options, MoveLimits::default())
}

/// The same for a run with these limits, which bear on the estimate and on the warnings of new writes.
pub fn check_with_limits(snapshot: &Snapshot, plan: &Plan, options: &Options, limits: MoveLimits) -> Verdict {
    let disks = DiskTable::at_horizon(snapshot, options);
    let band = Band::new(&disks, options);
    let mut findings = Findings::for_kind(plan.kind());

    let reading = change::read(snapshot, plan, &mut findings);
    for change in &reading.changes {
        placement::judge(snapshot, change, options, &mut findings);
    }
    let cuts = cuts::judge(snapshot, plan, options, &mut findings);
    let outcomes = space::play(&disks, &reading.changes, cuts::relief(plan, &cuts), &band, options, &mut findings);
    spread::judge(&disks, &reading.changes, &mut findings);
    let mut copies: Vec<ReplicaCopy> = reading.changes.iter().flat_map(change::Change::copies).collect();
    cuts::shrink(snapshot, &mut copies, &cuts);
    controls::judge(snapshot, &reading.changes, &copies, options, &mut findings);
    growth::judge(snapshot, &disks, &copies, options, limits, &mut findings);
    let traffic = traffic::judge(snapshot, plan, &reading.changes, options, &mut findings);

    Verdict {
        findings: findings.errors_first(),
        band,
        floor_bytes: band.floor(&disks, options),
        copied_bytes: verdict::total_bytes(&copies),
        cross_rack_bytes: verdict::cross_rack_bytes(snapshot, &copies),
        estimated_seconds: duration::schedule(snapshot, plan, &reading, &copies).seconds(options.throttle, limits),
        leaders: leaders::count(snapshot, plan, &reading, options),
        gaps: Gaps::of(plan, &outcomes, traffic.as_ref().map(|it| &it.after), options),
        traffic,
        disks: outcomes,
        copies,
        in_place: reading.in_place,
        under_way: reading.under_way,
    }
}
