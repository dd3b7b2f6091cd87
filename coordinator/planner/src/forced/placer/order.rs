//! Orders the planned lists so that leadership ends even, and places replicas anew where no order is enough.

use ballast_model::{BrokerId, Partition};
use rustc_hash::FxHashMap;

use super::leadership::{Candidacy, Changed, Leadership};
use super::{Placer, Request};
use crate::problem::DiskId;

/// For leadership's sake a disk may end this much fuller than the fullest target otherwise would, as a share of its
/// size. It also stays this far under the hard limit.
const LEEWAY: f64 = 0.05;

/// The brokers that should hold a replica so that they can lead it, as a first attempt at the job showed.
#[derive(Default, Clone)]
pub(super) struct Wanted {
    /// By the topic's position and the partition's number.
    leaders: FxHashMap<(usize, i32), BrokerId>,
    /// No disk is filled beyond this share for them.
    pub fullest: f64,
}

impl<'a> Placer<'a> {
    /// Runs a job, which places its requests, and evens out the leaders of the partitions that it changes.
    ///
    /// Targets are picked for the disks' sake. If other targets would allow more even leadership, the job is run again
    /// with those in mind, and that plan is taken if it is no worse in any other way.
    pub(in crate::forced) fn with_even_leaders(self, job: impl Fn(&mut Self)) -> Self {
        let (problem, mut first, mut second) = (self.problem, self.clone(), self);
        job(&mut first);
        second.wanted.fullest = first.fullest_for_leaders();
        first.add_other_targets(second.wanted.fullest);
        let leadership = first.order_lists();
        let unevenness = leadership.unevenness();
        let ideal = leadership.among_all();
        if ideal.unevenness() >= unevenness {
            return first;
        }
        let names = first.changed.iter().map(|changed| (changed.topic, changed.partition.id));
        second.wanted.leaders = names.zip(ideal.leaders().map(|broker| problem.brokers[broker].id)).collect();
        job(&mut second);
        let is_as_good = second.unplanned.iter().map(|it| &it.name).eq(first.unplanned.iter().map(|it| &it.name))
            && second.changed.len() == first.changed.len()
            && second.moves == first.moves
            && second.concessions <= first.concessions;
        if is_as_good && second.order_lists().unevenness() < unevenness { second } else { first }
    }

    /// The broker that should end with a replica of a partition, so that it can lead.
    pub(in crate::forced) fn wanted_leader(&self, topic: usize, partition: &Partition) -> Option<BrokerId> {
        self.wanted.leaders.get(&(topic, partition.id)).copied()
    }

    /// Notes that the partition just placed could as well have kept one of these replicas, which it drops.
    pub(in crate::forced) fn could_keep(&mut self, brokers: &[BrokerId]) {
        let open: Vec<BrokerId> = brokers.iter().copied().filter(|&broker| self.may_gain_leaders(broker)).collect();
        let unlisted = open.iter().map(|broker| (self.problem.broker_index[broker], Candidacy::Unlisted));
        if let Some(changed) = self.changed.last_mut().filter(|changed| changed.entry + 1 == self.entries.len()) {
            changed.candidates.extend(unlisted);
        }
    }

    /// Notes who could lead the partition just placed: a new replica, or one that stays and is in sync.
    pub(super) fn add_candidates(&mut self, request: &Request<'a>, other_targets: Vec<DiskId>) {
        let (problem, partition) = (self.problem, request.partition);
        let Some((entry, _)) = self.entries.last() else { return };
        // An unclean election takes the first live replica, and one that lags has more records than a new copy. Where
        // nobody in sync stays, though, a new copy has to lead.
        let has_laggard = partition.brokers().any(|it| problem.snapshot.is_alive(it) && !partition.isr.contains(&it))
            && problem.snapshot.in_sync(partition).any(|it| entry.replicas.contains(&it));
        let candidacy = |&broker: &BrokerId| {
            let candidacy = if partition.replica(broker).is_none() {
                if has_laggard {
                    return None;
                }
                Candidacy::New
            } else if !problem.snapshot.in_sync(partition).any(|it| it == broker) {
                return None;
            } else if partition.leader == Some(broker) {
                Candidacy::Leads
            } else if partition.brokers().next() == Some(broker) {
                Candidacy::ListedFirst
            } else {
                Candidacy::InSync
            };
            Some((problem.broker_index[&broker], candidacy))
        };
        let mut candidates: Vec<(usize, Candidacy)> = entry.replicas.iter().filter_map(candidacy).collect();
        let id = |&(broker, _): &(usize, Candidacy)| problem.brokers[broker].id;
        let first = candidates.first().map(id).filter(|&first| partition.brokers().next() == Some(first));
        // A move between log dirs takes leadership from nobody, and can be cancelled whole only if the list stays.
        if candidates.is_empty() || partition.brokers().eq(entry.replicas.iter().copied()) {
            return;
        }
        let is_open =
            |candidate: &(usize, Candidacy)| Some(id(candidate)) == first || self.may_gain_leaders(id(candidate));
        // An excluded broker keeps what it leads.
        let is_excluded = first.is_some_and(|first| problem.options.exclude_brokers.contains(&first));
        if is_excluded {
            candidates.truncate(1);
        } else if candidates.iter().any(is_open) {
            candidates.retain(is_open);
        }
        self.other_targets.push(if is_excluded || has_laggard { Vec::new() } else { other_targets });
        self.changed.push(Changed { entry: self.entries.len() - 1, topic: request.topic, partition, candidates });
    }

    fn may_gain_leaders(&self, broker: BrokerId) -> bool {
        !self.problem.options.exclude_brokers.contains(&broker) && !self.problem.pins.is_cordoned(broker)
    }

    fn fullest_for_leaders(&self) -> f64 {
        let problem = self.problem;
        let targets = (0..problem.disks.len()).filter(|&disk| self.ledger.fill(disk).arriving > 0.0);
        let fullest = targets.map(|disk| self.fullness(disk, 0.0)).fold(0.0, f64::max);
        (fullest + LEEWAY).max(problem.band.high.0 / 100.0).min(problem.options.hard_limit.0 / 100.0 - LEEWAY)
    }

    /// Makes candidates of the brokers that were passed over only for a disk with less on it.
    fn add_other_targets(&mut self, fullest: f64) {
        for (changed, targets) in self.changed.iter_mut().zip(std::mem::take(&mut self.other_targets)) {
            let size = changed.partition.grown_bytes().unwrap_or_default().0 as f64;
            for disk in targets.into_iter().map(|target| &self.problem.disks[target]) {
                let is_new = changed.candidates.iter().all(|&(broker, _)| broker != disk.broker);
                if is_new && disk.used + size <= fullest * disk.capacity {
                    changed.candidates.push((disk.broker, Candidacy::Unlisted));
                }
            }
        }
    }

    /// Kafka elects the first replica itself only when the leader leaves the list, so the others need an election.
    fn order_lists(&mut self) -> Leadership {
        let leadership = Leadership::among_listed(self.problem, &self.changed);
        for (changed, leader) in self.changed.iter().zip(leadership.leaders()) {
            let (entry, origin) = &mut self.entries[changed.entry];
            let first = self.problem.brokers[leader].id;
            if let Some(position) = entry.replicas.iter().position(|&broker| broker == first) {
                entry.replicas[..=position].rotate_right(1);
                entry.log_dirs[..=position].rotate_right(1);
            }
            origin.elect = origin.leader.is_some_and(|leader| leader != first && entry.replicas.contains(&leader));
        }
        leadership
    }
}
