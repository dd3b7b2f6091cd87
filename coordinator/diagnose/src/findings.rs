//! All that one snapshot shows to be wrong.

use std::time::Duration;

use ballast_model::{Band, BrokerId, DiskTable, Options, Percent, Snapshot};
use serde::Serialize;

use crate::partitions::{Problem, diagnose};
use crate::{
    BusyPartition, CauseGroup, DiskAdvice, DiskState, DiskStatus, GiantPartition, GrowingCompacted, JudgedFolder,
    MoveUnderWay, Outage, OversizedReplica, Recovery, Relief, RepairAdvice, Risk, SOON, Throttle, TrafficCure,
    TrafficSurvey, Unhealthy, advise_on_disks, causes, disks, growth, health, leftovers, recovery, risks, throttles,
};

/// The names of the serialized fields are the JSON of `status`, on which scripts rely: add, but never rename.
#[derive(Debug, Serialize)]
pub struct Findings<'a> {
    /// Whether some disk counts and all that do are settled, once the moves under way have ended.
    pub settled: bool,
    /// Whether every broker and log dir is up, and every partition in sync.
    pub healthy: bool,
    pub outage: Outage,
    /// The retired ones too.
    pub dead_brokers: Vec<BrokerId>,
    /// Down, and holding no replica.
    pub retired_brokers: Vec<BrokerId>,
    /// Those that count, fullest first, and then the others.
    pub disks: Vec<DiskStatus<'a>>,
    pub busiest_partitions: Vec<BusyPartition<'a>>,
    /// None if no write rate is known.
    pub traffic: Option<TrafficSurvey>,
    pub giant_partitions: Vec<GiantPartition<'a>>,
    pub oversized_replicas: Vec<OversizedReplica<'a>>,
    pub growing_compacted_partitions: Vec<GrowingCompacted<'a>>,
    pub unhealthy_partitions: Vec<Unhealthy<'a>>,
    pub moves: Vec<MoveUnderWay<'a>>,
    #[serde(skip)]
    pub band: Band,
    #[serde(skip)]
    pub hard_limit: Percent,
    #[serde(skip)]
    pub causes: Vec<CauseGroup<'a>>,
    #[serde(skip)]
    pub recoveries: Vec<Recovery<'a>>,
    #[serde(skip)]
    pub leftovers: Vec<JudgedFolder<'a>>,
    #[serde(skip)]
    pub throttles: Vec<Throttle<'a>>,
    #[serde(skip)]
    pub risks: Vec<Risk<'a>>,
    /// None unless replicas are lost.
    #[serde(skip)]
    pub repair: Option<RepairAdvice>,
    #[serde(skip)]
    pub disk_advice: DiskAdvice,
    /// Tried only if Kafka was asked for rates.
    #[serde(skip)]
    pub traffic_cure: Option<TrafficCure>,
}

impl<'a> Findings<'a> {
    /// A run that has work left knows the values to go back to, so no throttle is called left over.
    #[must_use]
    pub fn beside_a_run(mut self, has_work_left: bool) -> Self {
        self.throttles.iter_mut().for_each(|throttle| throttle.left_over &= !has_work_left);
        self
    }

    /// `options` are those of a bare `ballast plan`. Its exclusions limit the cures, and hide no disk.
    /// It lists the `top` largest partitions of each disk.
    pub fn new(snapshot: &'a Snapshot, options: &Options, top: usize) -> Self {
        // A configured horizon means nothing while no agent gives rates.
        let has_rates = || snapshot.partitions().any(|(_, partition)| partition.watched_writes().is_some());
        let options = &Options { horizon_seconds: options.horizon_seconds.filter(|_| has_rates()), ..options.clone() };
        // Planning takes as long as all the rest, and shares nothing with it.
        let mut found = std::thread::scope(|scope| {
            let advice = scope.spawn(|| advise_on_disks(snapshot, &Options { traffic: false, ..options.clone() }));
            let findings = Self::without_disk_advice(snapshot, options, top);
            Self { disk_advice: advice.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), ..findings }
        });
        if found.has_uneven_traffic() {
            let options = found.disk_advice.relief.as_ref().map_or(options, |relief| &relief.command.options);
            found.traffic_cure = TrafficCure::tried(snapshot, options);
        }
        found
    }

    pub fn has_uneven_traffic(&self) -> bool {
        self.traffic.as_ref().is_some_and(|it| it.was_asked_for() && !it.even)
    }

    /// The plan for the disks, unless that for the traffic does as well and nothing is urgent.
    pub fn relief(&self) -> Option<&Relief> {
        let is_needed = |relief: &&Relief| {
            let is_urgent = relief.is_for_growth || relief.before_percent.0 > self.hard_limit.0;
            is_urgent || self.traffic_cure.as_ref().is_none_or(|cure| cure.unsettled_disks > relief.unsettled_after)
        };
        self.disk_advice.relief.as_ref().filter(is_needed)
    }

    fn without_disk_advice(snapshot: &'a Snapshot, options: &Options, top: usize) -> Self {
        let whole = Options {
            goal: options.goal,
            hard_limit: options.hard_limit,
            traffic_tolerance: options.traffic_tolerance,
            keep_empty: options.keep_empty.clone(),
            ..Options::default()
        };
        let (table, diagnoses) = (DiskTable::keeping_empty(snapshot, &whole), diagnose(snapshot));
        let (band, outage) = (Band::new(&table, &whole), Outage::from_diagnoses(snapshot, &diagnoses));
        let unhealthy_partitions = health::unhealthy(snapshot, &diagnoses);
        let dead_brokers: Vec<_> = snapshot.brokers.iter().filter(|it| !it.alive).map(|it| it.id).collect();
        let has_lost_replicas = !snapshot.topics.is_empty()
            && (!outage.dead_brokers.is_empty() || outage.offline_log_dirs > 0 && !unhealthy_partitions.is_empty());
        let leftovers = leftovers::judge(snapshot, &diagnoses);
        let counted = || table.counted(&whole);
        Self {
            settled: counted().next().is_some() && counted().all(|(_, load)| band.is_settled(load, load.settled)),
            healthy: outage.is_empty() && dead_brokers.is_empty() && unhealthy_partitions.is_empty(),
            retired_brokers: snapshot.retired_brokers(),
            disks: disks::survey(snapshot, &table, band, &whole, top),
            busiest_partitions: growth::busiest(snapshot),
            traffic: TrafficSurvey::of(snapshot, &whole),
            traffic_cure: None,
            giant_partitions: growth::giants(snapshot, &table),
            oversized_replicas: growth::oversized(snapshot),
            growing_compacted_partitions: growth::growing_compacted(snapshot),
            moves: health::moves(snapshot),
            risks: risks::survey(snapshot, unhealthy_partitions.is_empty(), options),
            repair: has_lost_replicas.then(|| RepairAdvice::new(snapshot, options)),
            disk_advice: DiskAdvice::default(),
            outage,
            dead_brokers,
            unhealthy_partitions,
            band,
            hard_limit: options.hard_limit,
            causes: causes::survey(snapshot, &diagnoses),
            recoveries: recovery::survey(snapshot, &leftovers),
            throttles: throttles::throttles(snapshot),
            leftovers,
        }
    }

    pub fn disks_in(&self, state: DiskState) -> usize {
        self.disks.iter().filter(|disk| disk.state == state).count()
    }

    pub fn partitions_with(&self, problem: Problem) -> usize {
        self.unhealthy_partitions.iter().filter(|partition| partition.problem == problem).count()
    }

    /// The disks that the band applies to, fullest first.
    pub fn counted(&self) -> &[DiskStatus<'a>] {
        &self.disks[..self.disks.partition_point(|disk| disk.state.counts())]
    }

    /// Those of them that are forecast to be full, soonest first.
    pub fn filling(&self) -> Vec<(Duration, &DiskStatus<'a>)> {
        let timed = self.counted().iter().filter_map(|it| Some((Duration::from_secs(it.seconds_until_full?), it)));
        let mut filling: Vec<_> = timed.collect();
        filling.sort_by_key(|&(time, _)| time);
        filling
    }

    pub fn filling_soon(&self) -> Vec<(Duration, &DiskStatus<'a>)> {
        let mut filling = self.filling();
        filling.retain(|&(time, _)| time <= SOON);
        filling
    }

    /// Whether a partition is offline or under its minimum, or a disk over the hard limit. Without the controller,
    /// the first two cannot be ruled out.
    pub fn is_critical(&self) -> bool {
        let Outage { offline_partitions, under_min_isr_partitions, controller_silent, .. } = self.outage;
        controller_silent
            || offline_partitions + under_min_isr_partitions + self.disks_in(DiskState::AboveHardLimit) > 0
    }
}
