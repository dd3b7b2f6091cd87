//! The jobs to suggest for lost replicas and for risks. Each is planned first.

use ballast_model::{Bytes, Options, Reason, Snapshot, Unplanned};
use ballast_planner::PlanError;

use crate::command::{Job, PlanCommand};

/// A job whose plan changes something.
#[derive(Debug, Clone, PartialEq)]
pub struct Cure {
    pub command: PlanCommand,
    pub partitions: usize,
    pub copied_bytes: Bytes,
    /// The partitions that it should change, and cannot.
    pub left_out: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RepairAdvice {
    Repair(Cure),
    /// So many brokers are down that a repair needs `--force`. The text says which.
    Braked(String, Cure),
    /// With the first of the partitions that no repair helps, if the planner got that far.
    Impossible(Option<Unplanned>),
}

impl Cure {
    /// None if the planner refuses, or finds nothing that it can do.
    pub(crate) fn try_job(snapshot: &Snapshot, job: Job, options: &Options) -> Option<Self> {
        let command = PlanCommand::new(job, options);
        let plan = (!snapshot.controller_silent).then(|| command.plan(snapshot).ok())??;
        let summary = plan.summary()?;
        let spreads = |origin: &&ballast_model::Origin| origin.moves.iter().any(|it| it.reason == Reason::RackSpread);
        let partitions = plan.origins().iter().filter(|it| command.job != Job::SpreadRacks || spreads(it)).count();
        let (copied_bytes, left_out) = (summary.copied_bytes, summary.unplanned.len());
        (partitions > 0).then_some(Self { command, partitions, copied_bytes, left_out })
    }
}

impl RepairAdvice {
    /// For a cluster that has replicas on dead brokers or failed disks.
    pub fn new(snapshot: &Snapshot, options: &Options) -> Self {
        let job = |force| Job::Repair { force };
        if let Some(cure) = Cure::try_job(snapshot, job(false), options) {
            return Self::Repair(cure);
        }
        let first_left_out = |force| {
            let plan = PlanCommand::new(job(force), options).plan(snapshot)?;
            Ok(plan.summary().and_then(|summary| summary.unplanned.first().cloned()))
        };
        match first_left_out(false) {
            Err(PlanError::Brake(why)) => match Cure::try_job(snapshot, job(true), options) {
                Some(cure) => Self::Braked(why, cure),
                None => Self::Impossible(first_left_out(true).ok().flatten()),
            },
            left_out => Self::Impossible(left_out.ok().flatten()),
        }
    }

    pub fn cure(&self) -> Option<&Cure> {
        match self {
            Self::Repair(cure) | Self::Braked(_, cure) => Some(cure),
            Self::Impossible(_) => None,
        }
    }
}
