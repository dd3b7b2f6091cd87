//! What `ballast status` knows. The field names here are its JSON, on which scripts rely: add, but never rename.

pub(crate) mod causes;
mod commands;
pub(crate) mod disks;
mod growth;
pub(crate) mod health;
pub(crate) mod leftovers;
pub(crate) mod recovery;
mod risks;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod throttles;

use std::time::Duration;

use ballast_formats::units::rough_duration;
pub(crate) use ballast_model::wording::UNKNOWN_CONNECTION;
use ballast_model::{Band, BrokerId, DiskTable, Options, Percent, Problem, Snapshot};
use jiff::Timestamp;
use serde::Serialize;

use self::causes::CauseStatus;
pub use self::commands::StatusFlags;
use self::disks::{DiskState, DiskStatus};
use self::growth::{BusyPartition, GrowingCompacted, OversizedReplica};
use self::health::{MoveUnderWay, Unhealthy};
use self::leftovers::LeftoverStatus;
use self::recovery::Recovery;
use self::risks::Risk;
use self::throttles::ThrottleStatus;
use crate::layout::count;

/// A cluster's disks and what is wrong with it. Serialize it for scripts, or call [`Status::text`].
#[derive(Debug, Serialize)]
pub struct Status<'a> {
    version: u64,
    pub(crate) cluster_id: Option<&'a str>,
    pub(crate) taken_at: Timestamp,
    /// The verdict, as a sentence.
    pub(crate) summary: String,
    /// Whether some disk counts and all that do are settled, once the moves under way have ended.
    settled: bool,
    /// Whether every broker and log dir is up, and every partition in sync.
    pub(crate) healthy: bool,
    #[serde(with = "BandInPercent")]
    pub(crate) band: Band,
    #[serde(rename = "hard_limit_percent")]
    pub(crate) hard_limit: Percent,
    pub(crate) broker_count: usize,
    pub(crate) partition_count: usize,
    dead_brokers: Vec<BrokerId>,
    pub(crate) disks: Vec<DiskStatus<'a>>,
    pub(crate) busiest_partitions: Vec<BusyPartition<'a>>,
    oversized_replicas: Vec<OversizedReplica<'a>>,
    growing_compacted_partitions: Vec<GrowingCompacted<'a>>,
    pub(crate) unhealthy_partitions: Vec<Unhealthy<'a>>,
    pub(crate) causes: Vec<CauseStatus>,
    pub(crate) recoveries: Vec<Recovery<'a>>,
    pub(crate) risks: Vec<Risk<'a>>,
    pub(crate) moves: Vec<MoveUnderWay<'a>>,
    pub(crate) leftovers: Vec<LeftoverStatus<'a>>,
    pub(crate) throttles: Vec<ThrottleStatus<'a>>,
    /// What the caller knows and the snapshot does not, such as a run that is unfinished.
    pub(crate) notices: Vec<String>,
    pub(crate) warnings: &'a [String],
    pub(crate) next_command: Option<String>,
    #[serde(skip)]
    pub(crate) needs_repair: bool,
}

/// Spelled as in the JSON of `plan` and `check`.
#[derive(Serialize)]
#[serde(remote = "Band")]
struct BandInPercent {
    #[serde(rename = "low_percent")]
    low: Percent,
    #[serde(rename = "high_percent")]
    high: Percent,
    #[serde(rename = "mean_percent")]
    mean: Percent,
}

impl<'a> Status<'a> {
    const VERSION: u64 = 1;
    /// A disk that fills within this time cannot be left for the next working day.
    pub(crate) const SOON: Duration = Duration::from_secs(24 * 60 * 60);

    /// Lists the `top` largest partitions of each disk.
    pub fn new(snapshot: &'a Snapshot, options: &Options, top: usize, flags: &StatusFlags) -> Self {
        let table = DiskTable::new(snapshot);
        let band = Band::new(&table, options);
        let needs_plan = table.counted(options).any(|(_, load)| !band.is_settled(load, load.settled));
        let disks = disks::survey(snapshot, &table, band, options.hard_limit, top);
        let dead_brokers: Vec<_> = snapshot.brokers.iter().filter(|b| !b.alive).map(|broker| broker.id).collect();
        let diagnoses = snapshot.diagnose();
        let unhealthy_partitions = health::unhealthy(snapshot, &diagnoses);
        let rulings = ballast_model::leftovers::judge(snapshot, &diagnoses);
        let throttles = throttles::survey(snapshot, &flags.stock);
        let dirs_are_up = disks.iter().all(|disk| disk.offline_dirs.is_empty());
        // A broker that was emptied and then stopped leaves nothing to repair.
        let needs_repair = !dirs_are_up && !unhealthy_partitions.is_empty()
            || snapshot.partitions().any(|(_, partition)| partition.brokers().any(|id| dead_brokers.contains(&id)));
        let mut status = Self {
            version: Self::VERSION,
            cluster_id: snapshot.cluster_id.as_deref(),
            taken_at: snapshot.taken_at,
            summary: String::new(),
            settled: !needs_plan && table.counted(options).next().is_some(),
            healthy: dirs_are_up && dead_brokers.is_empty() && unhealthy_partitions.is_empty(),
            band,
            hard_limit: options.hard_limit,
            broker_count: snapshot.brokers.len(),
            partition_count: snapshot.topics.iter().map(|topic| topic.partitions.len()).sum(),
            dead_brokers,
            disks,
            busiest_partitions: growth::busiest(snapshot),
            oversized_replicas: growth::oversized(snapshot),
            growing_compacted_partitions: growth::growing_compacted(snapshot),
            causes: causes::survey(snapshot, &diagnoses, &throttles, flags),
            recoveries: recovery::survey(snapshot, &rulings, flags),
            risks: risks::survey(snapshot, unhealthy_partitions.is_empty(), flags),
            leftovers: rulings.iter().map(LeftoverStatus::of).collect(),
            unhealthy_partitions,
            moves: health::moves(snapshot),
            throttles,
            notices: Vec::new(),
            warnings: &snapshot.warnings,
            next_command: None,
            needs_repair,
        };
        status.next_command = status.next_job(needs_plan, options).map(|job| flags.plan(job));
        let outage = crate::outage::sentence(&ballast_diagnose::Outage::from_diagnoses(snapshot, &diagnoses));
        let outage = outage.map(|sentence| sentence + " ").unwrap_or_default();
        status.summary = outage + &status.alarm().unwrap_or_default() + &status.summarize();
        status
    }

    /// Each is shown right under the verdict. Its later lines are kept whole, so they can hold commands.
    #[must_use]
    pub fn with_notices(self, notices: Vec<String>) -> Self {
        Self { notices, ..self }
    }

    pub(crate) fn disks_in(&self, state: DiskState) -> usize {
        self.disks.iter().filter(|disk| disk.state == state).count()
    }

    pub(crate) fn partitions_with(&self, problem: Problem) -> usize {
        self.unhealthy_partitions.iter().filter(|partition| partition.problem == problem).count()
    }

    /// The disks that the band applies to, fullest first.
    pub(crate) fn counted(&self) -> &[DiskStatus<'a>] {
        &self.disks[..self.disks.partition_point(|disk| disk.state.counts())]
    }

    /// Those of them that will be full, soonest first.
    pub(crate) fn filling(&self) -> Vec<(Duration, &DiskStatus<'a>)> {
        let timed = self.counted().iter().filter_map(|it| Some((Duration::from_secs(it.seconds_until_full?), it)));
        let mut filling: Vec<_> = timed.collect();
        filling.sort_by_key(|&(time, _)| time);
        filling
    }

    /// A sentence and a space, if a disk fills soon.
    fn alarm(&self) -> Option<String> {
        let filling = self.filling();
        let ((time, first), others) = filling[..filling.partition_point(|it| it.0 <= Self::SOON)].split_first()?;
        let also = match others.len() {
            0 => String::new(),
            number => format!(", and {} within a day", count(number, "more disk")),
        };
        Some(format!("Broker {} will be full in {}{also}. ", first.broker, rough_duration(*time)))
    }

    /// What follows `plan` in the command to run next.
    fn next_job(&self, needs_plan: bool, options: &Options) -> Option<&'static str> {
        match self.alarm() {
            _ if self.needs_repair => Some("repair"),
            Some(_) if options.horizon_seconds.is_none() => Some("--horizon 24h"),
            alarm => (needs_plan || alarm.is_some()).then_some(""),
        }
    }

    /// The worst about the disks, and the worst about the cluster's health.
    fn summarize(&self) -> String {
        let (over, unknown) = (self.disks_in(DiskState::AboveHardLimit), self.disks_in(DiskState::UnknownSize));
        let outside = self.disks_in(DiskState::AboveBand) + self.disks_in(DiskState::BelowBand);
        let disks = match self.counted().first().and_then(|disk| Some((disk.broker, disk.used_percent?))) {
            None => "No disk of known size is up".to_owned(),
            Some((broker, used)) => {
                let finding = match (over, outside, unknown) {
                    (0, 0, 0) if !self.moves.is_empty() => "Balanced once the moves end".to_owned(),
                    (0, 0, 0) => "Balanced".to_owned(),
                    (0, 0, _) => format!("{} of unknown size", count(unknown, "disk")),
                    (0, _, _) => format!("{} outside the band", count(outside, "disk")),
                    _ => format!("{} over the hard limit", count(over, "disk")),
                };
                format!("{finding} (fullest: broker {broker}, {used})")
            }
        };
        self.worst_health().map_or(format!("{disks}."), |health| format!("{disks}; {health}."))
    }

    fn worst_health(&self) -> Option<String> {
        let findings = [
            (self.partitions_with(Problem::Offline), "partition", "offline"),
            (self.recoveries.iter().filter(|it| !it.alive).count(), "broker", "down with a full disk"),
            (self.dead_brokers.len(), "broker", "dead"),
            (self.disks.iter().map(|disk| disk.offline_dirs.len()).sum(), "log dir", "offline"),
            (self.partitions_with(Problem::UnderMinIsr), "partition", "under min ISR"),
            (self.partitions_with(Problem::UnderReplicated), "partition", "out of sync"),
        ];
        let (number, noun, state) = findings.into_iter().find(|&(number, ..)| number > 0)?;
        Some(format!("{} {state}", count(number, noun)))
    }
}
