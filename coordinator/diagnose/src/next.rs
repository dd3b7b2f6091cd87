//! What the operator should do next, in order.

use ballast_model::{Bytes, Shortfall, Unplanned};

use crate::{DiskState, DiskStatus, Findings, RepairAdvice};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NextStep<'a> {
    BringBackController,
    Recover,
    BringBackBrokers,
    SeeToSilentBrokers,
    /// What is down holds no replica.
    NoRepairNeeded,
    CurePartitions,
    NoRepairPossible(&'a Unplanned),
    GiveSizes,
    DecideOnThrottles,
    AwaitFreeing(Bytes),
    /// No plan does better for this disk.
    Stuck(&'a Shortfall),
    /// The repair and the rebalance that were tried, as far as there are any.
    RunPlans,
    AddCapacity,
    AwaitMoves,
    AwaitDeletions,
    SlowWrites,
    NoPlanEvensOut,
    NoPlanEvensTraffic,
}

impl Findings<'_> {
    pub fn next_steps(&self) -> Vec<NextStep<'_>> {
        let mut steps = Vec::from_iter(self.health_step());
        if let Some(RepairAdvice::Impossible(Some(first))) = &self.repair {
            steps.push(NextStep::NoRepairPossible(first));
        }
        let is_unsized = |it: &DiskStatus<'_>| {
            it.state == DiskState::UnknownSize && !self.outage.silent_brokers.contains(&it.broker)
        };
        steps.extend(self.disks.iter().any(is_unsized).then_some(NextStep::GiveSizes));
        steps.extend(self.throttles.iter().any(|it| it.left_over).then_some(NextStep::DecideOnThrottles));
        let advice = &self.disk_advice;
        // A disk in danger that no plan touches comes before a plan for other disks.
        let is_untouched = |it: &&Shortfall| {
            advice
                .relief
                .as_ref()
                .is_some_and(|relief| relief.before_percent.0 <= self.hard_limit.0 && relief.disk != it.disk)
        };
        let (first, last): (Vec<_>, Vec<_>) = advice.stuck.iter().partition(is_untouched);
        steps.extend(advice.freeing.map(NextStep::AwaitFreeing));
        steps.extend(first.into_iter().map(NextStep::Stuck).chain([NextStep::RunPlans]));
        steps.extend(last.into_iter().map(NextStep::Stuck));
        steps.extend(self.without_a_plan());
        let is_traffic_stuck = self.has_uneven_traffic() && self.traffic_cure.is_none() && self.healthy;
        steps.extend(is_traffic_stuck.then_some(NextStep::NoPlanEvensTraffic));
        steps
    }

    fn health_step(&self) -> Option<NextStep<'static>> {
        Some(match () {
            () if self.outage.controller_silent => NextStep::BringBackController,
            () if !self.recoveries.is_empty() => NextStep::Recover,
            () if self.repair.is_some() => NextStep::BringBackBrokers,
            () if !self.outage.silent_brokers.is_empty() => NextStep::SeeToSilentBrokers,
            () if self.healthy => return None,
            () if self.unhealthy_partitions.is_empty() => NextStep::NoRepairNeeded,
            () => NextStep::CurePartitions,
        })
    }

    /// Why no rebalance is suggested, where a reader would expect one.
    fn without_a_plan(&self) -> Option<NextStep<'static>> {
        let over: Vec<_> = self.disks.iter().filter(|disk| disk.state == DiskState::AboveHardLimit).collect();
        let comes_down = |disk: &&DiskStatus<'_>| {
            disk.used_bytes_after_moves.zip(disk.capacity_bytes).is_some_and(|(it, all)| it <= self.hard_limit.of(all))
        };
        Some(match () {
            () if self.outage.controller_silent || self.disk_advice != Default::default() => return None,
            () if !over.iter().all(comes_down) => NextStep::AddCapacity,
            () if !self.moves.is_empty() => NextStep::AwaitMoves,
            () if !over.is_empty() => NextStep::AwaitDeletions,
            () if !self.filling_soon().is_empty() => NextStep::SlowWrites,
            () if !self.settled && !self.counted().is_empty() => NextStep::NoPlanEvensOut,
            () => return None,
        })
    }
}
