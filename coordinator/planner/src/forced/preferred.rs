//! Evens out leadership by reordering replica lists, which copies nothing.

use std::collections::{BTreeMap, VecDeque};

use ballast_model::{Options, Partition, Plan, PlanKind, Snapshot};

use super::placer::{Placer, TargetPolicy, all_partitions};
use crate::PlanError;
use crate::cuts::{AllowedCuts, Savings};
use crate::problem::Problem;

pub(crate) fn even_leaders(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    let problem = Problem::of_brokers(snapshot, options)?;
    let mut placer = Placer::new(&problem, TargetPolicy::Strict, Savings::new());
    let excluded: Vec<bool> = snapshot.topics.iter().map(|topic| problem.pins.excludes_topic(&topic.name)).collect();
    let is_free = |&(topic, partition): &(usize, &Partition)| {
        let is_sound = partition.leader.is_some() && !partition.is_moving() && !partition.is_under_replicated();
        let is_reachable = partition.brokers().all(|it| snapshot.is_alive(it) && !problem.pins.is_cordoned(it));
        let first_is_excluded =
            partition.brokers().next().is_some_and(|first| options.exclude_brokers.contains(&first));
        is_sound && is_reachable && !excluded[topic] && !first_is_excluded
    };
    let free: Vec<(usize, &Partition)> = all_partitions(&problem).filter(is_free).collect();
    let holders = |&(_, partition): &(usize, &Partition)| {
        let included = partition.brokers().filter(|broker| !options.exclude_brokers.contains(broker));
        included.map(|broker| problem.broker_index[&broker]).collect()
    };
    let mut leaders = PreferredLeaders::new(free.iter().map(holders).collect(), placer.firsts.clone());
    leaders.even_out();
    for (&(topic, partition), &leader) in free.iter().zip(&leaders.first) {
        let first = problem.brokers[leader].id;
        if partition.brokers().next() != Some(first) || partition.leader != Some(first) {
            placer.reorder(topic, partition, first);
        }
    }
    Ok(placer.finish(PlanKind::Leaders, &AllowedCuts::default()))
}

/// Which broker is first in each partition.
struct PreferredLeaders {
    holders: Vec<Vec<usize>>,
    first: Vec<usize>,
    counts: Vec<usize>,
    /// For each broker, the partitions that it could hand to each other one. Those that it has lost are dropped lazily.
    offers: Vec<BTreeMap<usize, Vec<usize>>>,
}

impl PreferredLeaders {
    fn new(holders: Vec<Vec<usize>>, counts: Vec<usize>) -> Self {
        let first = holders.iter().map(|holders| holders[0]).collect();
        let mut leaders = Self { offers: vec![BTreeMap::new(); counts.len()], holders, first, counts };
        (0..leaders.first.len()).for_each(|partition| leaders.offer(partition));
        leaders
    }

    /// Passes one leadership at a time from the broker with most to one with at least two fewer, through others if it
    /// must. Once no such path is left, no order of the lists is more even.
    fn even_out(&mut self) {
        let mut open: Vec<usize> = (0..self.counts.len()).collect();
        while let Some(&from) = open.iter().max_by_key(|&&broker| self.counts[broker]) {
            match self.path_from(from) {
                Some(path) => path.into_iter().for_each(|(partition, to)| self.hand_over(partition, to)),
                None => open.retain(|&broker| broker != from),
            }
        }
    }

    /// The shortest, and among those the one to the broker with fewest.
    fn path_from(&mut self, start: usize) -> Option<Vec<(usize, usize)>> {
        let mut reached_by: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        let mut queue = VecDeque::from([start]);
        while let Some(from) = queue.pop_front() {
            let mut goal: Option<usize> = None;
            for (&to, partitions) in &mut self.offers[from] {
                while partitions.pop_if(|&mut partition| self.first[partition] != from).is_some() {}
                let Some(&partition) = partitions.last().filter(|_| to != start && !reached_by.contains_key(&to))
                else {
                    continue;
                };
                reached_by.insert(to, (from, partition));
                queue.push_back(to);
                if self.counts[to] + 2 <= self.counts[start]
                    && goal.is_none_or(|goal| self.counts[to] < self.counts[goal])
                {
                    goal = Some(to);
                }
            }
            if goal.is_some() {
                let brokers = std::iter::successors(goal, |to| Some(reached_by.get(to)?.0));
                return Some(brokers.filter_map(|to| Some((reached_by.get(&to)?.1, to))).collect());
            }
        }
        None
    }

    fn hand_over(&mut self, partition: usize, to: usize) {
        self.counts[std::mem::replace(&mut self.first[partition], to)] -= 1;
        self.counts[to] += 1;
        self.offer(partition);
    }

    fn offer(&mut self, partition: usize) {
        let from = self.first[partition];
        for &to in self.holders[partition].iter().filter(|&&to| to != from) {
            self.offers[from].entry(to).or_default().push(partition);
        }
    }
}
