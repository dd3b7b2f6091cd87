//! Each broker's traffic, what makes it, and the plan that evens it out.

use std::cmp::Reverse;

use ballast_check::check;
use ballast_model::{BrokerId, Bytes, Direction, Options, Percent, Rate, Side, Snapshot, Traffic};
use serde::Serialize;

use crate::{Job, PlanCommand};

/// Of each broker.
const BUSIEST: usize = 3;
/// Of the distance to even traffic. A plan that gains less is not worth suggesting.
const LEAST_GAIN: f64 = 0.1;

/// The names of the serialized fields are part of the JSON of `status`.
#[derive(Debug, Clone, Serialize)]
pub struct TrafficSurvey {
    /// In every direction that is known.
    pub even: bool,
    /// Whether some rate comes from offsets, timestamps or groups, and not from watching.
    pub estimated: bool,
    pub tolerance_percent: Percent,
    pub unknown_write_partitions: usize,
    pub unknown_read_partitions: usize,
    /// The live ones.
    pub brokers: Vec<BrokerLoad>,
    /// The partitions whose first replica does not lead, and is counted as if it did.
    pub led_elsewhere_partitions: usize,
    #[serde(skip)]
    pub totals: Traffic,
}

#[derive(Debug, Clone, Serialize)]
pub struct BrokerLoad {
    pub broker: BrokerId,
    pub inbound: Flow,
    /// None without read rates.
    pub outbound: Option<Flow>,
    /// By what they add to both directions together.
    pub busiest_partitions: Vec<PartitionLoad>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Flow {
    pub bytes_per_second: Rate,
    pub over_mean: f64,
    /// None if it is even.
    pub side: Option<Side>,
}

#[derive(Debug, Clone, Serialize)]
pub struct PartitionLoad {
    pub topic: String,
    pub partition: i32,
    pub bytes_per_second: Rate,
}

/// `plan --traffic`, as tried.
#[derive(Debug, Clone, PartialEq)]
pub struct TrafficCure {
    pub command: PlanCommand,
    pub moves: usize,
    pub copied_bytes: Bytes,
    pub elections: usize,
    pub after: Traffic,
    pub unsettled_disks: usize,
}

impl Flow {
    pub fn of(traffic: &Traffic, position: usize, direction: Direction) -> Option<Self> {
        let (band, broker) = (traffic.band(direction), traffic.brokers.get(position)?);
        let rate = broker.rate(direction);
        let side = band.side(rate).filter(|_| broker.counts);
        traffic.knows(direction).then(|| Self { bytes_per_second: rate, over_mean: band.over_mean(rate), side })
    }
}

impl TrafficSurvey {
    /// None if no write rate is known.
    pub fn of(snapshot: &Snapshot, options: &Options) -> Option<Self> {
        let totals = Traffic::of(snapshot, options)?;
        let mut busiest = vec![Vec::new(); snapshot.brokers.len()];
        let mut estimated = false;
        for (topic, partition) in snapshot.partitions() {
            estimated |= partition.writes.as_ref().is_some_and(|it| it.estimated) || partition.reads.is_some();
            let replicas = partition.settled_brokers().count();
            for (position, id) in partition.settled_brokers().enumerate() {
                let borne = totals.directions().filter(|&it| position == 0 || it == Direction::Inbound);
                let rate = Reverse(borne.map(|direction| partition.traffic(direction, replicas).0).sum::<u64>());
                let Ok(broker) = snapshot.brokers.binary_search_by_key(&id, |it| it.id) else { continue };
                let top: &mut Vec<(Reverse<u64>, &str, i32)> = &mut busiest[broker];
                if rate.0 > 0 && top.get(BUSIEST - 1).is_none_or(|last| rate < last.0) {
                    top.insert(top.partition_point(|it| it.0 <= rate), (rate, &topic.name, partition.id));
                    top.truncate(BUSIEST);
                }
            }
        }
        let live = snapshot.brokers.iter().zip(busiest).enumerate().filter(|(_, (broker, _))| broker.alive);
        let brokers = live.filter_map(|(position, (broker, busiest))| {
            let load = |(Reverse(rate), topic, partition): (_, &str, _)| PartitionLoad {
                topic: topic.to_owned(),
                partition,
                bytes_per_second: Rate(rate),
            };
            Some(BrokerLoad {
                broker: broker.id,
                inbound: Flow::of(&totals, position, Direction::Inbound)?,
                outbound: Flow::of(&totals, position, Direction::Outbound),
                busiest_partitions: busiest.into_iter().map(load).collect(),
            })
        });
        let even = totals.uneven().next().is_none();
        Some(Self {
            even,
            estimated,
            tolerance_percent: options.traffic_tolerance,
            unknown_write_partitions: totals.unknown_writes,
            unknown_read_partitions: totals.unknown_reads,
            led_elsewhere_partitions: snapshot
                .partitions()
                .filter(|(_, it)| it.leader.is_some_and(|id| it.settled_brokers().next() != Some(id)))
                .count(),
            brokers: brokers.collect(),
            totals,
        })
    }

    /// Whether Kafka was asked for rates. Without that, only the agents' write rates are known.
    pub fn was_asked_for(&self) -> bool {
        self.totals.knows(Direction::Outbound)
    }
}

impl TrafficCure {
    /// None if it does not help.
    pub(crate) fn tried(snapshot: &Snapshot, options: &Options) -> Option<Self> {
        let command = PlanCommand::new(Job::Rebalance, &Options { traffic: true, ..options.clone() });
        let plan = (!snapshot.controller_silent).then(|| command.plan(snapshot).ok())??;
        let verdict = check(snapshot, &plan, &plan.info.as_ref()?.options);
        let (moves, copied_bytes, unsettled_disks) =
            (verdict.copies.len(), verdict.copied_bytes, verdict.unsettled().count());
        let elections = plan.origins().iter().filter(|it| it.elect).count();
        let change = verdict.traffic.filter(|it| it.after.excess() < (1.0 - LEAST_GAIN) * it.before.excess())?;
        Some(Self { command, moves, copied_bytes, elections, after: change.after, unsettled_disks })
    }
}
