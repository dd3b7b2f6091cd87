//! Inbound traffic as a further dimension of the search: each broker has a load and a band, as each disk has.

use ballast_model::{BrokerTraffic, Direction, Partition, Traffic};

use crate::problem::{ItemId, Problem};

/// A byte a second outside the band is worth copying this many times what holds that rate on average.
const OUTSIDE: f64 = 30.0;
/// All that a plain plan would copy, as a share of its floor, to get from today's traffic to even traffic.
const FOR_EVENNESS: f64 = 0.01;
/// The surcharge on a copy that brings a broker with far too little outbound traffic nothing worth leading.
const NOTHING_TO_LEAD: f64 = 0.03;
/// A partition is worth leading in full if it sends this share of a broker's mean.
const WORTH_LEADING: f64 = 0.2;
/// Enough replicas to tell how hot the hot ones are.
const SAMPLE: usize = 20_000;

pub(crate) struct Inbound {
    /// By broker. One that does not count has none, and no replica moves to it.
    pub rates: Vec<Option<f64>>,
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    pub slack: f64,
    /// About what it takes in copying to shift a byte a second, by replicas that are worth picking for that.
    pub bytes_per_rate: f64,
    /// The penalty of a byte a second outside the band.
    pub weight: f64,
    /// Breaks ties between plans that only keep the busiest broker from getting busier.
    evenness: f64,
    /// By broker, the outbound rate that a partition needs to be worth leading. None if it has enough to lead.
    wants_to_lead: Vec<Option<f64>>,
    /// Each disk's items that are written to: the busiest last, and those that shift most for their cost first.
    pub by_rate: Vec<Vec<ItemId>>,
    pub by_value: Vec<Vec<ItemId>>,
}

impl Inbound {
    /// None if no replica that may move is written to.
    pub(crate) fn new(problem: &Problem<'_>, traffic: &Traffic) -> Option<Self> {
        let band = traffic.band(Direction::Inbound);
        let rates: Vec<_> =
            traffic.brokers.iter().map(|it| it.counts.then_some(it.rate(Direction::Inbound).0 as f64)).collect();
        let mean = (band.mean.0 as f64).max(1.0);
        let is_the_aim = problem.options.traffic && !band.is_light();
        let (low, high) =
            if is_the_aim { (band.low.0 as f64, band.high.0 as f64) } else { (0.0, band.ceiling().0 as f64) };

        let written =
            problem.items.iter().map(|item| (item.remote.max(1.0), problem.rate_of(item))).filter(|it| it.1 > 0.0);
        let mut sample: Vec<_> = written.step_by(problem.items.len().div_ceil(SAMPLE).max(1)).collect();
        sample.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
        let (bytes, rate) = sample.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        // The hottest third of the traffic is enough to even out nearly any cluster.
        let mut left = rate / 3.0;
        let typical = sample.iter().find(|it| {
            left -= it.1;
            left <= 0.0
        })?;
        let bytes_per_rate = typical.0 / typical.1;
        let unevenness: f64 = rates.iter().flatten().map(|rate| (rate / mean - 1.0).powi(2).max(0.01)).sum();
        let outbound = traffic.band(Direction::Outbound);
        let worth_leading =
            Some(WORTH_LEADING * outbound.mean.0 as f64).filter(|_| is_the_aim && traffic.knows(Direction::Outbound));
        let lacks = |it: &BrokerTraffic| outbound.low.0.saturating_sub(it.rate(Direction::Outbound).0) as f64;
        Some(Self {
            wants_to_lead: traffic.brokers.iter().map(|it| worth_leading.filter(|&rate| lacks(it) > rate)).collect(),
            weight: OUTSIDE * (bytes / rate).max(bytes_per_rate),
            evenness: if is_the_aim { 0.0 } else { FOR_EVENNESS * problem.floor.0 as f64 / unevenness.max(0.01) },
            slack: band.slack() as f64,
            by_rate: Vec::new(),
            by_value: Vec::new(),
            rates,
            mean,
            low,
            high,
            bytes_per_rate,
        })
    }

    pub(crate) fn sort_items(&mut self, problem: &Problem<'_>, per_move: f64) {
        let rate = |id: ItemId| problem.rate_of(problem.item(id));
        let sorted = |key: &dyn Fn(ItemId) -> f64| {
            let of_disk = problem.disks.iter().map(|disk| {
                let mut items: Vec<ItemId> = disk.items.clone().filter(|&id| rate(id) > 0.0).collect();
                items.sort_by_cached_key(|&id| key(id).to_bits());
                items
            });
            of_disk.collect()
        };
        (self.by_rate, self.by_value) = (sorted(&rate), sorted(&|id| (problem.item(id).remote + per_move) / rate(id)));
    }

    /// As a share of the copy. It saves changes of leader later, when outbound traffic is evened out.
    pub(crate) fn surcharge(&self, partition: &Partition, target: usize) -> f64 {
        let sends = || partition.traffic(Direction::Outbound, partition.replicas.len()).0 as f64;
        self.wants_to_lead[target].map_or(0.0, |enough| NOTHING_TO_LEAD * (1.0 - sends() / enough).max(0.0))
    }

    pub(crate) fn above(&self, rate: f64) -> f64 {
        (rate - self.high).max(0.0)
    }

    pub(crate) fn below(&self, rate: f64) -> f64 {
        (self.low - rate).max(0.0)
    }

    pub(crate) fn outside(&self, rate: f64) -> f64 {
        self.above(rate) + self.below(rate)
    }

    pub(crate) fn unevenness(&self, rate: f64) -> f64 {
        self.evenness * (rate / self.mean - 1.0).powi(2)
    }

    pub(crate) fn penalty(&self, rate: f64) -> f64 {
        self.weight * self.outside(rate) + self.unevenness(rate)
    }

    /// What each broker is outside the band by, as the bytes that it takes to mend.
    pub(crate) fn needs(&self) -> impl Iterator<Item = f64> {
        self.rates.iter().flatten().map(|&rate| self.bytes_per_rate * self.outside(rate))
    }
}
