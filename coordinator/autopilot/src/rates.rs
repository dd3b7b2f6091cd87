//! The rates that have lasted: each partition's mean over a period, and then the median of the last five.
//!
//! The mean takes out a cycle as long as the period, and the median a burst, which can touch two.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_model::{Partition, Rate, Snapshot, Writes};
use serde::{Deserialize, Serialize};

const PERIODS: usize = 5;
/// A partition that is always lighter than this goes by its current rates, which keeps the memory small.
const LIGHTEST: f32 = 1024.0;

/// Of writes and of reads, in bytes a second.
type Pair = [f32; 2];

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rates {
    /// How much of the current period has been seen.
    seconds: f64,
    /// How many have ended, up to [`PERIODS`].
    periods: usize,
    /// By topic and partition: the mean of the current period so far, and then the earlier ones, newest first.
    means: BTreeMap<String, BTreeMap<i32, [Pair; PERIODS + 1]>>,
}

fn current(partition: &Partition) -> [Option<f32>; 2] {
    [partition.writes.as_ref().map(|it| it.rate), partition.reads.as_ref().map(|it| it.rate)]
        .map(|it| it.map(|it| it.0 as f32))
}

impl Rates {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The snapshot stands for all the time since the last one.
    pub(crate) fn observe(&mut self, snapshot: &Snapshot, elapsed: Duration, period: Duration) {
        let seconds = elapsed.min(period).as_secs_f64();
        if seconds == 0.0 {
            return;
        }
        self.seconds += seconds;
        let (weight, ends_period) = ((seconds / self.seconds) as f32, self.seconds >= period.as_secs_f64());
        let mut before = std::mem::take(&mut self.means);
        for topic in &snapshot.topics {
            let known = before.remove(&topic.name).unwrap_or_default();
            let updated = topic.partitions.iter().filter_map(|partition| {
                let mut means = known.get(&partition.id).copied().unwrap_or_default();
                for (kind, rate) in current(partition).into_iter().enumerate() {
                    // Unknown is not zero. At the start of a period, this is still the mean of the last.
                    let mean = &mut means[0][kind];
                    *mean = (*mean + weight * (rate.unwrap_or(*mean) - *mean)).max(0.0);
                }
                if ends_period {
                    means.copy_within(..PERIODS, 1);
                }
                let is_heavy = |rate: &f32| *rate >= LIGHTEST;
                let is_kept = means.as_flattened().iter().chain(current(partition).iter().flatten()).any(is_heavy)
                    || known.contains_key(&partition.id) && !ends_period;
                is_kept.then_some((partition.id, means))
            });
            let updated: BTreeMap<_, _> = updated.collect();
            self.means.extend((!updated.is_empty()).then(|| (topic.name.clone(), updated)));
        }
        if ends_period {
            (self.seconds, self.periods) = (0.0, PERIODS.min(self.periods + 1));
        }
    }

    /// The snapshot with those rates in place of its own. None until three periods have ended.
    pub(crate) fn lasting(&self, snapshot: &Snapshot) -> Option<Snapshot> {
        let mut snapshot = (self.periods > PERIODS / 2).then(|| snapshot.clone())?;
        for topic in &mut snapshot.topics {
            let Some(known) = self.means.get(&topic.name) else { continue };
            for partition in &mut topic.partitions {
                let Some([_, ended @ ..]) = known.get(&partition.id) else { continue };
                // A period that is yet to be seen counts as zero, which at first makes this the lowest of three.
                let median = |kind: usize| {
                    let mut rates = ended.map(|pair| pair[kind] as u64);
                    rates.sort_unstable();
                    Rate(rates[PERIODS / 2])
                };
                partition
                    .writes
                    .get_or_insert_with(|| Box::new(Writes { from_offsets: true, ..Writes::default() }))
                    .rate = median(0);
                partition.reads.get_or_insert_default().rate = median(1);
            }
        }
        Some(snapshot)
    }
}
