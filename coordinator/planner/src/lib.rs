//! Turns a snapshot and the operator's options into a plan. No I/O, no clock.
//!
//! A `problem` is derived from the snapshot, the `search` changes a `layout` of it one move at a time, and
//! `assemble` turns the best layout into a plan. docs/architecture.md explains the method.

mod assemble;
mod constraints;
mod cost;
mod cuts;
mod error;
mod explain;
mod explain_traffic;
mod forced;
mod horizon;
mod inbound;
mod layout;
mod leaders;
mod ledger;
mod negligible;
mod notes;
mod outbound;
mod pins;
mod problem;
mod propose;
mod rack_trades;
mod racks;
mod rules;
mod search;
mod shares;
mod to_lead;
mod trim;
mod waves;

use std::collections::BTreeSet;

use ballast_model::{BrokerId, Options, Place, Plan, Snapshot, TopicPartition};

use crate::assemble::Explanation;
use crate::cuts::AllowedCuts;
pub use crate::error::PlanError;
pub use crate::forced::Repair;
use crate::horizon::within_reach;
use crate::layout::Layout;
use crate::problem::Problem;
pub use crate::search::Effort;

/// Plans the least copying that brings every disk into the band, or as near to it as the rules allow. A horizon that
/// cannot be met gives way to the longest that can.
pub fn rebalance(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    rebalance_with(snapshot, options, Effort::Full)
}

pub fn rebalance_with(snapshot: &Snapshot, options: &Options, effort: Effort) -> Result<Plan, PlanError> {
    within_reach(snapshot, options, effort, |options, effort| search_for_plan(snapshot, options, effort))
}

/// The same for exactly the horizon given, however little of the goal it then reaches.
pub fn rebalance_at_horizon(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    search_for_plan(snapshot, options, Effort::Full)
}

fn search_for_plan(snapshot: &Snapshot, options: &Options, effort: Effort) -> Result<Plan, PlanError> {
    let allowed = AllowedCuts::new(snapshot, options)?;
    let problem = Problem::new(snapshot, options, &allowed.savings())?;
    if options.traffic && problem.traffic.is_none() {
        return Err(PlanError::NoRates("write"));
    }
    // Traffic gives way to the disks, so it has no bearing on what they can reach.
    let is_rough = effort == Effort::Quick && !options.traffic;
    let unchanged = if is_rough { Layout::weighing(&problem, None) } else { Layout::new(&problem) };
    let (mut layout, short_of_budget) =
        if unchanged.is_settled() { (unchanged, false) } else { search::solve(unchanged, effort) };
    let leadership = to_lead::choose_leaders(&mut layout);
    let (shortfalls, notes) = explain::shortfalls(&layout, short_of_budget);
    Ok(Explanation { shortfalls, notes, short_of_budget }.assemble(&layout, leadership, &allowed))
}

/// Plans to bring every disk down to `--max-used`, or else the hard limit, by retention cuts alone. Nothing is
/// deleted on the strength of a forecast, so a horizon is ignored.
pub fn trim(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    trim::trim(snapshot, options, None)
}

/// The same, deleting nothing for the sake of any other disk.
pub fn trim_disks(snapshot: &Snapshot, options: &Options, disks: &[Place]) -> Result<Plan, PlanError> {
    trim::trim(snapshot, options, Some(disks))
}

/// Plans to take these partitions' replicas off a broker. One that fits nowhere stays, with the reason.
pub fn move_replicas(
    snapshot: &Snapshot,
    options: &Options,
    partitions: &[TopicPartition],
    from: BrokerId,
) -> Result<Plan, PlanError> {
    within_reach(snapshot, options, Effort::Full, |options, _| {
        forced::move_replicas(snapshot, options, partitions, from)
    })
}

/// Plans to replace the replicas on dead brokers and failed disks.
pub fn repair(snapshot: &Snapshot, options: &Options, scope: Repair) -> Result<Plan, PlanError> {
    repair_avoiding(snapshot, options, scope, BTreeSet::new())
}

/// The same, but a partition goes to a broker that it is paired with only if no other keeps its racks as well spread.
pub fn repair_avoiding(
    snapshot: &Snapshot,
    options: &Options,
    scope: Repair,
    avoided: BTreeSet<(TopicPartition, BrokerId)>,
) -> Result<Plan, PlanError> {
    // A forecast must not keep a lost replica from a disk that has room today.
    forced::repair(snapshot, &Options { horizon_seconds: None, ..options.clone() }, scope, avoided)
}

/// Plans to empty the brokers and log dirs in `options.drain`.
pub fn drain(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    within_reach(snapshot, options, Effort::Full, |options, _| forced::drain(snapshot, options))
}

/// Plans to give every partition of a topic this many replicas.
pub fn replication(snapshot: &Snapshot, options: &Options, topic: &str, factor: usize) -> Result<Plan, PlanError> {
    within_reach(snapshot, options, Effort::Full, |options, _| forced::replication(snapshot, options, topic, factor))
}

/// Plans the reordering and the elections that even out leadership.
pub fn even_leaders(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    forced::even_leaders(snapshot, options)
}

/// Plans to take all leadership off the brokers in `options.demote`, which copies nothing.
pub fn demote(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    forced::demote(snapshot, options)
}
