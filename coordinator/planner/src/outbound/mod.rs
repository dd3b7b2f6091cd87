//! Evens out outbound traffic by choosing which replica each partition lists first, with as few changes as it can.
//!
//! A partition sends the same from any of its brokers, so this can follow the search for copies, and undo none of it.

mod search;

use ballast_model::{Direction, Partition, Traffic};
use fastrand::Rng;
use rustc_hash::FxHashMap;

use crate::problem::Problem;

/// A partition whose list may be reordered. Brokers are positions in [`Problem::brokers`].
pub(crate) struct Choice<'a> {
    pub topic: usize,
    pub partition: &'a Partition,
    /// Those that may lead it. The first does, unless that is changed.
    pub brokers: Vec<usize>,
}

/// One broker that may lead one partition.
#[derive(Clone, Copy)]
struct Candidate {
    choice: usize,
    broker: usize,
    /// A position in [`Leaders::topics`].
    topic: usize,
    is_original: bool,
    rate: f64,
}

/// One topic on one broker.
struct TopicLeaders {
    /// How many more it leads than an even share. Any above zero are piled.
    excess: i32,
    candidates: Vec<usize>,
}

/// A change is the position of the candidate that is to lead.
struct Leaders {
    /// Those of one choice are side by side.
    candidates: Vec<Candidate>,
    of_choice: Vec<std::ops::Range<usize>>,
    of_broker: Vec<Vec<usize>>,
    leader: Vec<usize>,
    topics: Vec<TopicLeaders>,
    /// None for a broker that does not count.
    loads: Vec<Option<f64>>,
    mean: f64,
    band: (f64, f64),
    /// Over all topics, and counted from how many there were before the plan.
    piled: i32,
    changed: i32,
    /// The changes that would take back those just made.
    undo: Vec<usize>,
    /// A choice that annealing leaves alone.
    fixed: Option<usize>,
    rng: Rng,
    work: u64,
}

/// Puts the broker that is to lead first in each of `choices`. `traffic` has them led by their first brokers, before
/// and after.
pub(crate) fn even_out(problem: &Problem<'_>, traffic: &mut Traffic, choices: &mut [Choice<'_>]) {
    if choices.is_empty() || !traffic.uneven().any(|it| it.1 == Direction::Outbound) {
        return;
    }
    let mut leaders = Leaders::new(problem, traffic, choices);
    leaders.search(traffic.band(Direction::Outbound).slack() as f64);
    for (choice, &candidate) in choices.iter_mut().zip(&leaders.leader) {
        let leader = leaders.candidates[candidate].broker;
        traffic.hand_over(choice.partition, problem.brokers[choice.brokers[0]].id, problem.brokers[leader].id);
        choice.brokers.sort_by_key(|&broker| broker != leader);
    }
}

impl Leaders {
    fn new(problem: &Problem<'_>, traffic: &Traffic, choices: &[Choice<'_>]) -> Self {
        let (band, all) = (traffic.band(Direction::Outbound), &problem.snapshot.topics);
        let counted = traffic.brokers.iter().filter(|it| it.counts).count().max(1);
        let (mut topics, mut positions) = (Vec::new(), FxHashMap::default());
        let mut position = |topics: &mut Vec<TopicLeaders>, topic: usize, broker: usize| {
            *positions.entry((topic, broker)).or_insert_with(|| {
                let share = all[topic].partitions.len().div_ceil(counted) as i32;
                topics.push(TopicLeaders { excess: -share, candidates: Vec::new() });
                topics.len() - 1
            })
        };
        let mut count = |topics: &mut Vec<TopicLeaders>, topic: usize, broker: Option<usize>, change: i32| {
            let found = broker.map(|broker| position(topics, topic, broker));
            found.inspect(|&found| topics[found].excess += change).unwrap_or_default()
        };
        let piled = |topics: &[TopicLeaders]| topics.iter().map(|it| it.excess.max(0)).sum::<i32>();
        let first_of = |partition: &Partition| partition.settled_brokers().next().map(|id| problem.broker_index[&id]);
        for (number, topic) in all.iter().enumerate() {
            topic.partitions.iter().for_each(|partition| _ = count(&mut topics, number, first_of(partition), 1));
        }
        let piled_before = piled(&topics);

        let (mut candidates, mut of_choice) = (Vec::new(), Vec::new());
        let mut of_broker = vec![Vec::new(); problem.brokers.len()];
        for (choice, Choice { topic, partition, brokers }) in choices.iter().enumerate() {
            // The plan's copies may have given it another first replica already.
            count(&mut topics, *topic, first_of(partition), -1);
            of_choice.push(candidates.len()..candidates.len() + brokers.len());
            let rate = partition.traffic(Direction::Outbound, partition.replicas.len()).0 as f64;
            for &broker in brokers {
                let is_original = broker == brokers[0];
                let topic = count(&mut topics, *topic, Some(broker), i32::from(is_original));
                topics[topic].candidates.push(candidates.len());
                of_broker[broker].push(candidates.len());
                candidates.push(Candidate { choice, broker, topic, is_original, rate });
            }
        }
        Self {
            leader: of_choice.iter().map(|range| range.start).collect(),
            loads: traffic
                .brokers
                .iter()
                .map(|it| it.counts.then_some(it.rate(Direction::Outbound).0 as f64))
                .collect(),
            mean: band.mean.0 as f64,
            band: (band.low.0 as f64, band.high.0 as f64),
            piled: piled(&topics) - piled_before,
            changed: 0,
            undo: Vec::new(),
            fixed: None,
            rng: Rng::with_seed(0),
            work: 0,
            candidates,
            of_choice,
            of_broker,
            topics,
        }
    }

    /// Giving the partition away if the candidate leads it, and taking it if not.
    fn changes_of(&self, candidate: usize) -> impl Iterator<Item = usize> + use<> {
        let (leads, all) = (self.leads(candidate), self.of_choice[self.candidates[candidate].choice].clone());
        all.filter(move |&other| (other == candidate) != leads)
    }

    fn leads(&self, candidate: usize) -> bool {
        self.leader[self.candidates[candidate].choice] == candidate
    }

    /// The candidate that a change would replace.
    fn present(&self, change: usize) -> Candidate {
        self.candidates[self.leader[self.candidates[change].choice]]
    }

    /// How far a broker would be outside the band with this much more.
    fn outside(&self, broker: usize, more: f64) -> f64 {
        self.loads[broker].map_or(0.0, |load| (load + more - self.band.1).max(self.band.0 - load - more).max(0.0))
    }

    fn total_outside(&self) -> f64 {
        (0..self.loads.len()).map(|broker| self.outside(broker, 0.0)).sum()
    }

    fn gain(&self, change: usize) -> f64 {
        let (from, Candidate { broker: to, rate, .. }) = (self.present(change).broker, self.candidates[change]);
        self.outside(from, 0.0) + self.outside(to, 0.0) - self.outside(from, -rate) - self.outside(to, rate)
    }

    fn piling(&self, change: usize) -> i32 {
        i32::from(self.topics[self.candidates[change].topic].excess >= 0)
            - i32::from(self.topics[self.present(change).topic].excess > 0)
    }

    fn make(&mut self, change: usize) {
        let (old, new) = (self.present(change), self.candidates[change]);
        self.undo.push(std::mem::replace(&mut self.leader[new.choice], change));
        for (Candidate { broker, topic, is_original, rate, .. }, sign) in [(old, -1), (new, 1)] {
            self.changed -= sign * i32::from(is_original);
            self.loads[broker] = self.loads[broker].map(|load| load + f64::from(sign) * rate);
            let excess = &mut self.topics[topic].excess;
            self.piled += (*excess + sign).max(0) - (*excess).max(0);
            *excess += sign;
        }
    }

    fn undo_all(&mut self) {
        while let Some(change) = self.undo.pop() {
            self.make(change);
            self.undo.pop();
        }
    }
}
