//! Picks a leader for each partition that a job changes, so that leadership ends as even as those allow.
//!
//! This is a minimum-cost flow. Each leadership flows to one of its partition's brokers, through that broker's count
//! for the topic and then its total, and each count costs its square. A greedy choice gets close. Cancelling the
//! negative cycles that Bellman-Ford finds does the rest, and when there are none, no choice is more even.

use std::ops::{Add, Sub};

use ballast_model::{BrokerId, Partition, Snapshot};
use rustc_hash::FxHashMap;

use crate::problem::Problem;

/// How many edges the exact search may look at: a fraction of a second. Only very large jobs use it up.
const MOST_WORK: usize = 20_000_000;
/// The greedy choice seldom changes after a few passes.
const GREEDY_PASSES: usize = 8;

/// A partition that the job changes, and the brokers that could lead it.
#[derive(Clone)]
pub(in crate::forced) struct Changed<'a> {
    /// A position in the plan's entries.
    pub entry: usize,
    pub topic: usize,
    pub partition: &'a Partition,
    /// Never empty, and the first is in its planned list.
    pub candidates: Vec<(usize, Candidacy)>,
}

/// What it takes to make a broker the leader, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forced) enum Candidacy {
    Leads,
    ListedFirst,
    InSync,
    New,
    /// It is not in the planned list, but could have been.
    Unlisted,
}

/// Each part gives way to those before it: a topic's leaders piled up, uneven totals, uneven topics, replicas placed
/// for leadership's sake, and changes of leader.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::forced) struct Cost([i64; 5]);

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|part| self.0[part] + other.0[part]))
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|part| self.0[part] - other.0[part]))
    }
}

/// How many of one topic's partitions one broker leads.
struct TopicCount {
    broker: usize,
    leads: i64,
    /// Any more are piled up. It is an even share rounded up, or what the broker had if that is more.
    most: i64,
}

impl TopicCount {
    fn cost_at(&self, leads: i64) -> Cost {
        Cost([(leads - self.most).max(0).pow(2), 0, leads.pow(2), 0, 0])
    }

    fn cost_of(&self, change: i64) -> Cost {
        self.cost_at(self.leads + change) - self.cost_at(self.leads)
    }
}

fn cost_of_total(total: i64, change: i64) -> Cost {
    Cost([0, (total + change).pow(2) - total.pow(2), 0, 0, 0])
}

#[derive(Clone, Copy)]
struct Choice {
    /// A position in [`Leadership::counts`].
    count: usize,
    cost: Cost,
    is_listed: bool,
}

/// A partition, and the position of one of its choices.
type Switch = (usize, usize);
/// The node that the shortest path comes from, and the change of leader on that edge if there is one.
type Parent = Option<(usize, Option<Switch>)>;

pub(in crate::forced) struct Leadership {
    counts: Vec<TopicCount>,
    totals: Vec<i64>,
    /// For each changed partition.
    choices: Vec<Vec<Choice>>,
    chosen: Vec<usize>,
    /// What the changed partitions add to the cost of the counts.
    unevenness: Cost,
}

impl Leadership {
    /// The most even choice among the replicas of the planned lists.
    pub(in crate::forced) fn among_listed(problem: &Problem<'_>, changed: &[Changed<'_>]) -> Self {
        let mut leadership = Self::of_the_rest(problem, changed);
        (0..changed.len()).for_each(|partition| leadership.count(partition, 1));
        leadership.even_out(false);
        leadership
    }

    /// For a plan that is only about leaders: each topic is spread out, and then the totals are as even as that allows.
    pub(in crate::forced) fn evenest(problem: &Problem<'_>, changed: &[Changed<'_>]) -> Self {
        let mut leadership = Self::of_the_rest(problem, changed);
        (0..changed.len()).for_each(|partition| leadership.count(partition, 1));
        let live = problem.snapshot.brokers.iter().filter(|broker| broker.alive).count().max(1);
        for (choices, changed) in leadership.choices.iter().zip(changed) {
            let share = problem.snapshot.topics[changed.topic].partitions.len().div_ceil(live);
            choices.iter().for_each(|choice| leadership.counts[choice.count].most = share as i64);
        }
        let shares: Vec<i64> = leadership.counts.iter().map(|count| count.most).collect();
        let (unchanged, before) = (leadership.chosen.clone(), leadership.squares(&shares));
        (0..GREEDY_PASSES).take_while(|_| leadership.choose_greedily(false)).for_each(drop);
        // A topic that few brokers hold cannot get down to its share.
        leadership.counts.iter_mut().for_each(|count| count.most = count.most.max(count.leads));
        leadership.even_out(false);
        if leadership.squares(&shares) >= before {
            leadership.chosen = unchanged;
        }
        leadership
    }

    /// Lower is more even: of the leaders that are piled up, of the totals, and then of the topics.
    fn squares(&self, shares: &[i64]) -> [i64; 3] {
        [
            self.counts.iter().zip(shares).map(|(count, share)| (count.leads - share).max(0).pow(2)).sum(),
            self.totals.iter().map(|total| total.pow(2)).sum(),
            self.counts.iter().map(|count| count.leads.pow(2)).sum(),
        ]
    }

    /// The same, if the lists could be planned again to suit.
    pub(in crate::forced) fn among_all(mut self) -> Self {
        self.even_out(true);
        self
    }

    /// The broker that is to lead each changed partition.
    pub(in crate::forced) fn leaders(&self) -> impl Iterator<Item = usize> {
        (0..self.chosen.len()).map(|partition| self.counts[self.choice(partition).count].broker)
    }

    /// It can be compared between plans that change the same partitions.
    pub(in crate::forced) fn unevenness(&self) -> Cost {
        self.unevenness
    }

    /// Counts the partitions that do not change.
    fn of_the_rest(problem: &Problem<'_>, changed: &[Changed<'_>]) -> Self {
        let snapshot = problem.snapshot;
        let (mut counts, mut positions) = (Vec::new(), FxHashMap::default());
        let mut choices_of = |changed: &Changed<'_>| {
            let choice = |&(broker, candidacy): &(usize, Candidacy)| {
                let count = *positions.entry((changed.topic, broker)).or_insert_with(|| {
                    counts.push(TopicCount { broker, leads: 0, most: 0 });
                    counts.len() - 1
                });
                let is_listed = candidacy != Candidacy::Unlisted;
                // Placing a small replica elsewhere disturbs the disks least.
                let size = changed.partition.copy_bytes().unwrap_or_default().0;
                let placing = if is_listed { 0 } else { 1 + i64::from(size.max(1).ilog2()) };
                Choice { count, cost: Cost([0, 0, 0, placing, candidacy as i64]), is_listed }
            };
            changed.candidates.iter().map(choice).collect()
        };
        let choices = changed.iter().map(&mut choices_of).collect();

        let mut changed_ids = vec![Vec::new(); snapshot.topics.len()];
        changed.iter().for_each(|changed| changed_ids[changed.topic].push(changed.partition.id));
        let mut totals = vec![0; problem.brokers.len()];
        for ((number, topic), ids) in snapshot.topics.iter().enumerate().zip(&mut changed_ids) {
            ids.sort_unstable();
            let position = |broker: usize| if ids.is_empty() { None } else { positions.get(&(number, broker)) };
            for partition in &topic.partitions {
                let first = partition.brokers().next().and_then(|first| position(problem.broker_index[&first]));
                first.into_iter().for_each(|&count| counts[count].most += 1);
                let leader = lasting_leader(snapshot, partition).and_then(|leader| problem.broker_index.get(&leader));
                if let Some(&broker) = leader.filter(|_| ids.binary_search(&partition.id).is_err()) {
                    totals[broker] += 1;
                    position(broker).into_iter().for_each(|&count| counts[count].leads += 1);
                }
            }
        }
        let leaves = |id| problem.options.drain.iter().any(|site| site.broker == id && site.log_dir.is_none());
        let staying = snapshot.brokers.iter().filter(|broker| broker.alive && !leaves(broker.id)).count().max(1);
        for (&(topic, _), &count) in &positions {
            let share = snapshot.topics[topic].partitions.len().div_ceil(staying);
            counts[count].most = counts[count].most.max(share as i64);
        }
        Self { counts, totals, choices, chosen: vec![0; changed.len()], unevenness: Cost::default() }
    }

    fn choice(&self, partition: usize) -> Choice {
        self.choices[partition][self.chosen[partition]]
    }

    fn cost_of(&self, count: usize, change: i64) -> Cost {
        let count = &self.counts[count];
        count.cost_of(change) + cost_of_total(self.totals[count.broker], change)
    }

    /// Adds a partition's leader to the counts, or takes it out of them.
    fn count(&mut self, partition: usize, change: i64) {
        let count = self.choice(partition).count;
        self.unevenness = self.unevenness + self.cost_of(count, change);
        self.counts[count].leads += change;
        self.totals[self.counts[count].broker] += change;
    }

    fn even_out(&mut self, with_unlisted: bool) {
        for _ in 0..GREEDY_PASSES {
            if !self.choose_greedily(with_unlisted) {
                break;
            }
        }
        let nodes = self.counts.len() + self.totals.len() + 1;
        let edges = 2 * nodes + self.choices.iter().map(Vec::len).sum::<usize>();
        let (mut distances, mut parents) = (vec![Cost::default(); nodes], vec![None; nodes]);
        for _ in 0..MOST_WORK / edges {
            if !self.relax(with_unlisted, &mut distances, &mut parents) {
                return;
            }
            let switches = switches_on_cycles(&parents);
            for &(partition, choice) in &switches {
                self.count(partition, -1);
                self.chosen[partition] = choice;
                self.count(partition, 1);
            }
            if !switches.is_empty() {
                parents.fill(None);
            }
        }
    }

    /// Gives each partition in turn its cheapest leader, and says whether any changed.
    fn choose_greedily(&mut self, with_unlisted: bool) -> bool {
        let before = self.chosen.clone();
        for (partition, &old) in before.iter().enumerate() {
            self.count(partition, -1);
            let open = self.choices[partition].iter().enumerate().filter(|(_, it)| it.is_listed || with_unlisted);
            let cheapest = open.min_by_key(|&(position, it)| (it.cost + self.cost_of(it.count, 1), position != old));
            self.chosen[partition] = cheapest.map_or(old, |(position, _)| position);
            self.count(partition, 1);
        }
        self.chosen != before
    }

    /// One pass of Bellman-Ford, over the topic counts, then the brokers, then the sink. Says whether it got anywhere.
    fn relax(&self, with_unlisted: bool, distances: &mut [Cost], parents: &mut [Parent]) -> bool {
        let (brokers, sink) = (self.counts.len(), self.counts.len() + self.totals.len());
        let mut is_shorter = false;
        let mut edge = |from: usize, to: usize, cost: Cost, switch: Option<Switch>| {
            if distances[from] + cost < distances[to] {
                (distances[to], parents[to], is_shorter) = (distances[from] + cost, Some((from, switch)), true);
            }
        };
        for (broker, &total) in self.totals.iter().enumerate() {
            edge(sink, brokers + broker, cost_of_total(total, -1), None);
        }
        for (node, count) in self.counts.iter().enumerate() {
            edge(brokers + count.broker, node, count.cost_of(-1), None);
        }
        for (partition, choices) in self.choices.iter().enumerate() {
            let old = self.choice(partition);
            for (position, new) in choices.iter().enumerate().filter(|(_, it)| it.is_listed || with_unlisted) {
                edge(old.count, new.count, new.cost - old.cost, Some((partition, position)));
            }
        }
        for (node, count) in self.counts.iter().enumerate() {
            edge(node, brokers + count.broker, count.cost_of(1), None);
        }
        for (broker, &total) in self.totals.iter().enumerate() {
            edge(brokers + broker, sink, cost_of_total(total, 1), None);
        }
        is_shorter
    }
}

/// Any cycle among the parents lowers the cost, and no two of them share a node.
fn switches_on_cycles(parents: &[Parent]) -> Vec<Switch> {
    let (mut switches, mut seen_from) = (Vec::new(), vec![None; parents.len()]);
    let path = |start: usize| std::iter::successors(Some(start), |&node| Some(parents[node]?.0));
    for start in 0..parents.len() {
        let met = path(start).find(|&node| {
            let is_seen = seen_from[node].is_some();
            seen_from[node].get_or_insert(start);
            is_seen
        });
        if let Some(first) = met.filter(|&node| seen_from[node] == Some(start)) {
            let cycle = std::iter::once(first).chain(path(first).skip(1).take_while(|&node| node != first));
            switches.extend(cycle.filter_map(|node| parents[node]?.1));
        }
    }
    switches
}

/// Kafka hands leadership back to the first replica, unless that cannot lead.
fn lasting_leader(snapshot: &Snapshot, partition: &Partition) -> Option<BrokerId> {
    let can_lead =
        |first: &BrokerId| partition.adding.contains(first) || snapshot.in_sync(partition).any(|it| it == *first);
    partition.settled_brokers().next().filter(can_lead).or(partition.leader)
}
