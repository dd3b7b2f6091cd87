//! What a plan that gave up on its horizon leaves to happen before then.

use std::time::Duration;

use ballast_model::{DiskTable, Forecast, Place, Plan, Snapshot};

/// The disk that is forecast to be full first, once a plan has run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FirstFull {
    pub disk: Place,
    pub full_in: Duration,
    /// Whether every disk would last longer without the plan.
    pub is_sooner: bool,
}

impl FirstFull {
    /// None unless the plan looks less far than it was asked to, and a disk fills within the time that was asked.
    pub fn after(snapshot: &Snapshot, plan: &Plan) -> Option<Self> {
        let asked = Duration::from_secs(plan.summary()?.asked_horizon_seconds?);
        let disks = DiskTable::new(snapshot);
        let forecast = Forecast::new(snapshot, &disks);
        let first = |plan: &Plan| {
            let shifts = plan.shifts(snapshot, &disks);
            let (used, forecast) = (disks.used_after(&shifts), forecast.after(&shifts));
            let times = disks.iter().filter_map(|(index, disk)| {
                Some((forecast.time_to_gain(index, disk.load?.capacity.saturating_sub(used[index.0]))?, index))
            });
            times.min()
        };
        let (full_in, disk) = first(plan).filter(|&(time, _)| time <= asked)?;
        let is_sooner = first(&Plan::default()).is_none_or(|(time, _)| full_in < time);
        Some(Self { disk: disks[disk].place(), full_in, is_sooner })
    }
}
