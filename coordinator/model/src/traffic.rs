//! What each broker receives and sends, by the partitions' write and read rates.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BrokerId, Options, Partition, Percent, Rate, Side, Site, Snapshot};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// The write rate of every replica that a broker holds.
    Inbound,
    /// For each partition that lists it first, the read rate, and the write rate for each follower.
    Outbound,
}

/// What consumers fetch from a partition.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reads {
    pub rate: Rate,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

/// Every broker's traffic, with the moves in flight taken as done.
#[derive(Debug, Clone, PartialEq)]
pub struct Traffic {
    /// In the snapshot's order.
    pub brokers: Vec<BrokerTraffic>,
    /// The partitions that the rates leave out, since theirs is unknown.
    pub unknown_writes: usize,
    pub unknown_reads: usize,
    has_reads: bool,
    tolerance: Percent,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BrokerTraffic {
    pub broker: BrokerId,
    /// By [`Direction`].
    pub rates: [Rate; 2],
    /// Whether it should be even: it is up, stays, and is neither excluded nor demoted.
    pub counts: bool,
}

/// Where one direction's traffic is even.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TrafficBand {
    pub mean: Rate,
    pub low: Rate,
    pub high: Rate,
    pub least: Rate,
    pub most: Rate,
}

impl Direction {
    pub const ALL: [Self; 2] = [Self::Inbound, Self::Outbound];
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Inbound { "inbound" } else { "outbound" })
    }
}

impl Partition {
    /// What it adds to each broker that bears it, on this many replicas. Rates that are unknown are left out.
    pub fn traffic(&self, direction: Direction, replicas: usize) -> Rate {
        // No link is this fast, and sums of such rates stay exact.
        const FASTEST: u64 = 1 << 36;
        let writes = self.writes.as_ref().map_or(0, |it| it.rate.0.min(FASTEST));
        let reads = self.reads.as_ref().map_or(0, |it| it.rate.0.min(FASTEST));
        Rate(if direction == Direction::Inbound { writes } else { reads + writes * replicas.saturating_sub(1) as u64 })
    }
}

impl Traffic {
    /// While no broker carries this much in a direction, that direction is even.
    pub const LIGHT: Rate = Rate(256 << 10);

    /// None if no partition's write rate is known.
    pub fn of(snapshot: &Snapshot, options: &Options) -> Option<Self> {
        snapshot.partitions().find(|(_, partition)| partition.writes.is_some())?;
        let is_set_aside = |broker: BrokerId| {
            options.exclude_brokers.contains(&broker)
                || options.demote.contains(&broker)
                || options.drain.contains(&Site { broker, log_dir: None })
        };
        let idle = |it: &crate::Broker| BrokerTraffic {
            broker: it.id,
            rates: [Rate(0); 2],
            counts: it.alive && !is_set_aside(it.id) && !options.keeps_all_empty(it),
        };
        let (brokers, tolerance) = (snapshot.brokers.iter().map(idle).collect(), options.traffic_tolerance);
        let mut traffic = Self { brokers, unknown_writes: 0, unknown_reads: 0, has_reads: false, tolerance };
        let mut replicas = Vec::new();
        for (_, partition) in snapshot.partitions() {
            replicas.clear();
            replicas.extend(partition.settled_brokers());
            traffic.shift(partition, &[], &replicas);
            traffic.unknown_writes += usize::from(partition.writes.is_none());
            traffic.unknown_reads += usize::from(partition.reads.is_none());
            traffic.has_reads |= partition.reads.is_some();
        }
        Some(traffic)
    }

    /// Takes a partition from one list of replicas to another.
    pub fn shift(&mut self, partition: &Partition, before: &[BrokerId], after: &[BrokerId]) {
        for (replicas, change) in [(after, u64::saturating_add as fn(_, _) -> _), (before, u64::saturating_sub)] {
            for (position, id) in replicas.iter().enumerate() {
                let Ok(broker) = self.brokers.binary_search_by_key(id, |it| it.broker) else { continue };
                for direction in &Direction::ALL[..if position == 0 { 2 } else { 1 }] {
                    let rate = &mut self.brokers[broker].rates[*direction as usize];
                    rate.0 = change(rate.0, partition.traffic(*direction, replicas.len()).0);
                }
            }
        }
    }

    /// Gives a partition another first replica, among the brokers that it has.
    pub fn hand_over(&mut self, partition: &Partition, from: BrokerId, to: BrokerId) {
        let sent = partition.traffic(Direction::Outbound, partition.replicas.len());
        for (id, change) in [(to, u64::saturating_add as fn(_, _) -> _), (from, u64::saturating_sub)] {
            let Ok(broker) = self.brokers.binary_search_by_key(&id, |it| it.broker) else { continue };
            let rate = &mut self.brokers[broker].rates[Direction::Outbound as usize];
            rate.0 = change(rate.0, sent.0);
        }
    }

    /// Those that are known. Outbound traffic needs read rates.
    pub fn directions(&self) -> impl Iterator<Item = Direction> + use<> {
        Direction::ALL.into_iter().take(1 + usize::from(self.has_reads))
    }

    pub fn knows(&self, direction: Direction) -> bool {
        self.directions().any(|known| known == direction)
    }

    pub fn band(&self, direction: Direction) -> TrafficBand {
        let rates = || self.brokers.iter().filter(|it| it.counts).map(|it| it.rate(direction));
        let mean = rates().map(|rate| rate.0 as f64).sum::<f64>() / rates().count().max(1) as f64;
        let edge = |sign: f64| Rate((mean * (1.0 + sign * self.tolerance.0 / 100.0)) as u64);
        let (least, most) = (rates().min().unwrap_or_default(), rates().max().unwrap_or_default());
        TrafficBand { mean: edge(0.0), low: edge(-1.0), high: edge(1.0), least, most }
    }

    /// How far the brokers that are not settled lie outside their bands, summed in shares of the mean.
    pub fn excess(&self) -> f64 {
        let bands = Direction::ALL.map(|direction| self.band(direction));
        let distance = |(broker, direction, _): (&BrokerTraffic, Direction, Side)| {
            let (band, rate) = (bands[direction as usize], broker.rate(direction));
            band.over_mean(Rate(rate.0.abs_diff(rate.0.clamp(band.low.0, band.high.0))))
        };
        self.uneven().map(distance).sum()
    }

    /// The brokers that are not settled in some direction that is known.
    pub fn uneven(&self) -> impl Iterator<Item = (&BrokerTraffic, Direction, Side)> {
        self.directions().flat_map(|direction| {
            let (band, counted) = (self.band(direction), self.brokers.iter().filter(|it| it.counts));
            counted.filter_map(move |it| Some((it, direction, band.side(it.rate(direction))?)))
        })
    }
}

impl BrokerTraffic {
    pub fn rate(&self, direction: Direction) -> Rate {
        self.rates[direction as usize]
    }
}

impl TrafficBand {
    pub fn is_light(&self) -> bool {
        self.most < Traffic::LIGHT
    }

    /// A broker within a further percent of the mean is settled, so that ordinary drift calls for no new plan.
    pub fn slack(&self) -> u64 {
        self.mean.0 / 100
    }

    /// None if a broker at this rate is settled.
    pub fn side(&self, rate: Rate) -> Option<Side> {
        match rate.0 {
            _ if self.is_light() => None,
            rate if rate > self.high.0 + self.slack() => Some(Side::Above),
            rate => (rate + self.slack() < self.low.0).then_some(Side::Below),
        }
    }

    /// What no plan should take a broker past, unless a disk needs it.
    pub fn ceiling(&self) -> Rate {
        self.high.max(self.most).max(Traffic::LIGHT)
    }

    pub fn over_mean(&self, rate: Rate) -> f64 {
        if self.mean.0 == 0 { 1.0 } else { rate.0 as f64 / self.mean.0 as f64 }
    }
}
