//! Turns a snapshot and the operator's options into a plan. No I/O, no clock.
//!
//! A `problem` is derived from the snapshot, the `search` changes a `layout` of it one move at a time, and
//! `assemble` turns the best layout into a plan. docs/architecture.md explains the method.

mod assemble;
mod bound;
mod cost;
mod cuts;
mod dust;
mod explain;
mod horizon;
mod layout;
mod leaders;
mod ledger;
mod notes;
mod pins;
mod problem;
mod propose;
mod rack_trades;
mod racks;
mod rules;
mod search;
mod trim;
mod waves;

use std::collections::BTreeSet;

use ballast_formats::text::printable;
use ballast_model::{BrokerId, Options, Place, Plan, Site, Snapshot, TopicPartition};

use crate::assemble::Draft;
pub use crate::bound::Repair;
use crate::cuts::Offer;
use crate::horizon::within_reach;
use crate::layout::Layout;
use crate::problem::{LARGEST_DISK, Problem};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("{pattern:?} is not a topic pattern ({}); write a glob over the whole name, such as 'logs-*'", printable(.fault))]
    BadPattern { pattern: String, fault: String },
    #[error("no topic matches {0:?}; a pattern is a glob over the whole name, such as 'logs-*'")]
    PatternMatchesNothing(String),
    #[error("there is no broker {0} in this cluster; `ballast status` lists them")]
    UnknownBroker(BrokerId),
    #[error("there is no partition {0} in this cluster; check its topic's name and its number")]
    UnknownPartition(TopicPartition),
    #[error("{name} has no replica on broker {broker}; give --from one of {replicas}")]
    NotOnBroker { name: TopicPartition, broker: BrokerId, replicas: String },
    #[error("{name} cannot leave broker {broker}: {why}")]
    Pinned { name: TopicPartition, broker: BrokerId, why: &'static str },
    #[error("no live disk has a known size, so there is nothing to plan with; run the agents, or give --capacity")]
    NoDiskCounts,
    #[error("{0} claims more than {LARGEST_DISK}, which is too large to plan with; give its real size with --capacity")]
    TooLarge(Place),
    #[error("there is no topic {0:?} in this cluster; check its name")]
    UnknownTopic(String),
    #[error("there is no {site}; that broker's log dirs are: {known}")]
    UnknownLogDir { site: Site, known: String },
    #[error("{0}. They may well come back, and a repair would fill the others; wait for them, or give --force")]
    Brake(String),
    #[error("a replication factor of {factor} is not possible with {live} live brokers; give one from 1 to {live}")]
    ImpossibleFactor { factor: usize, live: usize },
    #[error(
        "{factor} replicas are fewer than the topic's min.insync.replicas of {least}, so acks=all writes would fail; lower that first"
    )]
    FactorBelowMinimum { factor: usize, least: usize },
    #[error(
        "the min.insync.replicas of {0:?} is unknown, so no replica may be dropped; see the warnings of `ballast status`"
    )]
    UnknownMinimum(String),
    #[error("the snapshot does not say which followers are stuck; take one with `ballast snapshot --stuck`")]
    FollowersUnwatched,
}

/// How long the search goes on improving a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Enough to tell roughly what can be reached.
    Quick,
    Full,
}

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
    let offer = Offer::new(snapshot, options)?;
    let problem = Problem::new(snapshot, options, &offer.savings())?;
    let unchanged = Layout::new(&problem);
    let (layout, short_of_budget) =
        if unchanged.is_settled() { (unchanged, false) } else { search::solve(unchanged, effort) };
    let (shortfalls, notes) = explain::shortfalls(&layout, short_of_budget);
    Ok(Draft { shortfalls, notes }.assemble(&layout, &offer))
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
        bound::move_replicas(snapshot, options, partitions, from)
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
    bound::repair(snapshot, &Options { horizon_seconds: None, ..options.clone() }, scope, avoided)
}

/// Plans to empty the brokers and log dirs in `options.drain`.
pub fn drain(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    within_reach(snapshot, options, Effort::Full, |options, _| bound::drain(snapshot, options))
}

/// Plans to give every partition of a topic this many replicas.
pub fn replication(snapshot: &Snapshot, options: &Options, topic: &str, factor: usize) -> Result<Plan, PlanError> {
    within_reach(snapshot, options, Effort::Full, |options, _| bound::replication(snapshot, options, topic, factor))
}

/// Plans the reordering and the elections that even out leadership.
pub fn even_leaders(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    bound::even_leaders(snapshot, options)
}
