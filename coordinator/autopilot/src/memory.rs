//! What one snapshot cannot show: how long a broker has been down, and what it was like before.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{Broker, BrokerId, Percent, Plan, Snapshot, TopicPartition};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::filling::Forecasts;
use crate::policy::DAY;
use crate::rates::Rates;
use crate::{PastRun, Policy, Told, is_pressing};

/// After a longer gap between passes, a broker that is down in both has probably been up in between.
const LONGEST_GAP: Duration = Duration::from_secs(48 * 60 * 60);

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    looked_at: Option<Timestamp>,
    /// When the clock was last found to have gone back.
    pub(crate) set_back_at: Option<Timestamp>,
    brokers: BTreeMap<BrokerId, Known>,
    departures: Vec<Departure>,
    pub(crate) forecasts: Forecasts,
    #[serde(skip_serializing_if = "Rates::is_empty")]
    pub(crate) rates: Rates,
    /// Brokers that a run demoted, and that have not been given leadership since.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) demoted: BTreeSet<BrokerId>,
    #[serde(skip_serializing_if = "Told::is_empty")]
    pub told: Told,
}

/// A broker that a pass took a partition from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Departure {
    name: TopicPartition,
    broker: BrokerId,
    forget_at: Timestamp,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Known {
    pub rack: Option<String>,
    /// Its fullest disk, when it was last seen.
    pub used_percent: Option<Percent>,
    pub down_since: Option<Timestamp>,
    /// When the number of its offline log dirs last grew.
    pub dir_failed_at: Option<Timestamp>,
    offline_dirs: usize,
    /// When it was first seen up after being down or absent.
    pub came_up_at: Option<Timestamp>,
    /// Since when it has had replicas out of sync. That is all that a restart between two passes leaves to see.
    pub behind_since: Option<Timestamp>,
}

impl Memory {
    /// Takes note of a snapshot of all topics, and gives each dead broker in it the rack that it had.
    pub fn observe(&mut self, snapshot: &mut Snapshot, policy: &Policy) {
        let now = snapshot.taken_at;
        let is_continuous = self.looked_at.is_some_and(|then| since(then, now) <= LONGEST_GAP);
        if self.looked_at.is_some_and(|then| then > now) {
            self.set_back_at = Some(now);
            self.brokers.values_mut().for_each(|known| known.bring_back_to(now));
        }
        self.departures.retain(|it| it.forget_at > now);
        self.forecasts.observe(snapshot);
        match self.looked_at.filter(|_| is_continuous && policy.options.traffic) {
            // Kafka is not asked then, and the last rates must not come to count as lasting.
            Some(_) if is_pressing(snapshot, policy) => {}
            Some(then) => self.rates.observe(snapshot, since(then, now), policy.traffic_period),
            None => self.rates = Rates::default(),
        }
        let behind = brokers_behind(snapshot);
        let mut before = std::mem::take(&mut self.brokers);
        for broker in &mut snapshot.brokers {
            let known = before.remove(&broker.id);
            let is_new = known.is_none() && is_continuous;
            let mut known = known.unwrap_or_default();
            if !is_continuous {
                known = Known { rack: known.rack, used_percent: known.used_percent, ..Known::default() };
            }
            if broker.alive {
                known.see_up(broker, is_new, behind.contains(&broker.id), now);
            } else {
                known.down_since.get_or_insert(now);
                known.used_percent = fullest(broker).or(known.used_percent);
                known.rack = broker.rack.take().or(known.rack);
                broker.rack.clone_from(&known.rack);
            }
            self.brokers.insert(broker.id, known);
        }
        self.looked_at = Some(now);
    }

    /// Takes note of a plan that is about to run, so that a repair does not send its partitions straight back.
    pub fn note_departures(&mut self, plan: &Plan, policy: &Policy) {
        let Some((info, now)) = plan.info.as_ref().zip(self.looked_at) else { return };
        // The cool-down counts from the run's end, and a day covers a run that is much slower than planned.
        let length = Duration::from_secs(plan.summary().map_or(0, |summary| summary.estimated_seconds));
        let forget_at = [length, DAY, policy.cool_down].into_iter().fold(now, after);
        for origin in &info.origins {
            let left = origin.moves.iter().filter_map(|it| Some(it.from.as_ref()?.broker));
            self.departures.extend(left.map(|broker| Departure { name: origin.name.clone(), broker, forget_at }));
        }
    }

    /// A demotion is over once the broker is first in half of its share of the lists, by whatever means.
    pub fn note_demotions(&mut self, runs: &[PastRun], snapshot: &Snapshot) {
        self.demoted.extend(runs.iter().flat_map(|run| &run.demoted));
        self.demoted.retain(|&broker| {
            let held = || snapshot.partitions().map(|it| it.1).filter(|it| it.replica(broker).is_some());
            let share: f64 = held().map(|it| 1.0 / it.replicas.len() as f64).sum();
            (held().filter(|it| it.brokers().next() == Some(broker)).count() as f64) < share / 2.0
        });
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        self.looked_at > other.looked_at
    }

    pub(crate) fn departures(&self) -> BTreeSet<(TopicPartition, BrokerId)> {
        self.departures.iter().map(|it| (it.name.clone(), it.broker)).collect()
    }

    pub(crate) fn brokers(&self) -> impl Iterator<Item = (BrokerId, &Known)> {
        self.brokers.iter().map(|(&id, known)| (id, known))
    }

    pub(crate) fn of(&self, broker: BrokerId) -> Option<&Known> {
        self.brokers.get(&broker)
    }
}

impl Known {
    /// A wait that seems to begin in the future begins again.
    fn bring_back_to(&mut self, now: Timestamp) {
        let times = [&mut self.down_since, &mut self.dir_failed_at, &mut self.came_up_at, &mut self.behind_since];
        times.into_iter().flatten().for_each(|time| *time = now.min(*time));
    }

    fn see_up(&mut self, broker: &Broker, is_new: bool, is_behind: bool, now: Timestamp) {
        if self.down_since.take().is_some() || is_new {
            self.came_up_at = Some(now);
        }
        let offline_dirs = broker.disks.iter().map(|disk| disk.offline_dirs.len()).sum();
        if offline_dirs > self.offline_dirs {
            self.dir_failed_at = Some(now);
        } else if offline_dirs == 0 {
            self.dir_failed_at = None;
        }
        // An offline dir may have no figures, and how full it was is then the only clue to why it failed.
        if offline_dirs == 0 {
            self.used_percent = fullest(broker).or(self.used_percent);
        }
        self.behind_since = is_behind.then(|| self.behind_since.unwrap_or(now));
        (self.offline_dirs, self.rack) = (offline_dirs, broker.rack.clone());
    }
}

fn fullest(broker: &Broker) -> Option<Percent> {
    let fullness = broker.disks.iter().filter_map(|disk| Some(disk.used_bytes?.percent_of(disk.capacity_bytes?)));
    fullness.filter(|used| used.0.is_finite()).max_by(|a, b| a.0.total_cmp(&b.0))
}

fn brokers_behind(snapshot: &Snapshot) -> BTreeSet<BrokerId> {
    let partitions = snapshot.partitions().map(|(_, partition)| partition).filter(|it| it.leader.is_some());
    partitions.flat_map(|it| it.lagging()).collect()
}

/// Zero if `then` is yet to come.
pub(crate) fn since(then: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}

pub(crate) fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
