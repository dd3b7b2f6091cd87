//! The growth that the agents reported when a run was approved, which stands in until its own meters know better.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_model::{
    Bytes, DiskTable, Forecast, Growth, LONGEST_FORECAST, Options, Place, Rate, Snapshot, TopicPartition,
};
use serde::{Deserialize, Serialize};

use crate::Task;

/// A disk's rate is its average over this, so that replicas about to level off count for little.
const NEAR_FUTURE: Duration = Duration::from_secs(60);

/// All lists are sorted. A run sees only its own topics, so it could not work a disk's growth out later.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    partitions: Vec<(TopicPartition, Growth)>,
    /// For each log dir that gets a copy, the growth of its whole disk.
    targets: Vec<(Place, Growth)>,
    /// The sources that would be full by the job's horizon, if nothing moved.
    #[serde(default)]
    filling: BTreeSet<Place>,
}

impl Outlook {
    /// `snapshot` has all topics.
    pub(crate) fn new(snapshot: &Snapshot, tasks: &[Task], options: &Options) -> Self {
        let disks = DiskTable::new(snapshot);
        let forecast = Forecast::new(snapshot, &disks);
        let of_partition = |name: &TopicPartition| {
            let (topic, partition) = snapshot.topic_and_partition(name)?;
            // A new replica gets every write, whatever the cleaner later makes of it.
            Some((name.clone(), Growth { rate: partition.writes.as_ref()?.rate, ..Growth::of(topic, partition)? }))
        };
        let of_target = |place: &Place| {
            let disk = disks.at(place)?;
            let rate = Rate(forecast.gain(disk, NEAR_FUTURE).0 / NEAR_FUTURE.as_secs());
            (rate.0 > 0).then(|| (place.clone(), Growth { rate, most: Some(forecast.gain(disk, LONGEST_FORECAST)) }))
        };
        let fills = |place: &&Place| {
            let full_in = || forecast.time_until_full(&disks, disks.at(place)?);
            options.horizon().is_some_and(|horizon| full_in().is_some_and(|time| time <= horizon))
        };
        let sources: BTreeSet<_> = tasks.iter().flat_map(|task| &task.transfers).flat_map(|it| &it.from).collect();
        let names: BTreeSet<_> = tasks.iter().map(|task| &task.name).collect();
        let places: BTreeSet<_> = tasks.iter().flat_map(|task| &task.transfers).map(|transfer| &transfer.to).collect();
        Self {
            partitions: names.into_iter().filter_map(of_partition).collect(),
            targets: places.into_iter().filter_map(of_target).collect(),
            filling: sources.into_iter().filter(fills).cloned().collect(),
        }
    }

    pub(crate) fn of_partition(&self, name: &TopicPartition) -> Growth {
        find(&self.partitions, name)
    }

    pub(crate) fn is_filling(&self, source: &Place) -> bool {
        self.filling.contains(source)
    }

    pub(crate) fn of_target(&self, place: &Place) -> Growth {
        find(&self.targets, place)
    }
}

fn find<K: Ord>(growths: &[(K, Growth)], key: &K) -> Growth {
    growths.binary_search_by(|(known, _)| known.cmp(key)).map(|index| growths[index].1).unwrap_or_default()
}

/// How far a reported rate is believed over a lower one that the run has measured itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Trust {
    /// It falls to nothing over this much watching, so a burst that has ended only delays a move.
    lasts: Duration,
}

impl Trust {
    pub(crate) const NONE: Self = Self { lasts: Duration::ZERO };
    /// Long enough to see a producer that writes in bursts.
    const LONGEST: Duration = Duration::from_secs(30);

    /// It ends well before a move that waits for it would be skipped.
    pub(crate) fn within(patience: Duration) -> Self {
        Self { lasts: Self::LONGEST.min(patience / 2) }
    }

    pub(crate) fn rate(self, reported: Rate, measured: Rate, watched: Duration) -> Rate {
        let share = if watched < self.lasts { 1.0 - watched.div_duration_f64(self.lasts) } else { 0.0 };
        Rate(measured.0.saturating_add((reported.0.saturating_sub(measured.0) as f64 * share) as u64))
    }

    /// The part of the reported growth that is believed, or borne out.
    pub(crate) fn gain(self, reported: Growth, measured: Rate, watched: Duration, time: Duration) -> Bytes {
        reported.within(time).min(self.rate(reported.rate, measured, watched).bytes_in(time))
    }
}
