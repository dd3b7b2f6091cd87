//! Disks that are about to be full, however much room they have today.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::Duration;

use ballast_model::{Bytes, DiskIndex, DiskTable, Forecast, Growth, Load, Place, Plan, Rate, Snapshot};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Policy;
use crate::memory::since;

/// However many disks take turns, they start no more than one pass in this time.
const LEAST_BETWEEN_CUES: Duration = Duration::from_secs(60);
/// A disk that has had its pass gets another only if its time has halved, or after this long.
const CUE_LASTS: Duration = Duration::from_secs(60 * 60);
/// By default an agent looks twice in this time, so forecasts this far apart rest on different samples.
pub(crate) const SECOND_LOOK: Duration = Duration::from_secs(60);
/// An older forecast saw another burst. This leaves room for a timer whose passes are an hour or two apart.
const FORECAST_LASTS: Duration = Duration::from_secs(3 * 60 * 60);

/// The disks whose trend has called for a pass. A trend knows nothing of retention or copies, so it decides nothing.
#[derive(Debug, Default)]
pub struct FillAlarms(BTreeMap<Place, FillAlarm>);

#[derive(Debug)]
struct FillAlarm {
    at: Timestamp,
    full_in: Duration,
}

/// How soon each disk was to be full, at the last two passes that were [`SECOND_LOOK`] apart.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Forecasts {
    made_at: Option<Timestamp>,
    latest_by_disk: Vec<(Place, Duration)>,
    earlier_by_disk: Vec<(Place, Duration)>,
}

/// A disk that fills soon enough to be an emergency.
pub(crate) struct Filling {
    pub full_in: Duration,
    pub disk: Place,
    /// By measured rates alone, or by an earlier pass too. An estimate may be one short burst.
    pub is_confirmed: bool,
}

/// What a pass expects of the disks.
pub(crate) struct Outlook<'a> {
    snapshot: &'a Snapshot,
    policy: &'a Policy,
    disks: DiskTable<'a>,
    forecast: Forecast,
}

impl FillAlarms {
    /// Whether this look calls for a pass, which it then takes as made. The snapshot need have no topics.
    pub fn call_for_a_pass(&mut self, snapshot: &Snapshot, policy: &Policy) -> bool {
        let (now, disks) = (snapshot.taken_at, DiskTable::new(snapshot));
        self.0.retain(|_, cue| cue.at <= now && since(cue.at, now) < CUE_LASTS);
        if self.0.values().any(|cue| since(cue.at, now) < LEAST_BETWEEN_CUES) {
            return false;
        }
        let mut is_called_for = false;
        for (disk, load) in disks.counted(&policy.options) {
            let Some(trend) = disks[disk].disk.net_growth.filter(|&trend| trend > 0) else { continue };
            let full_in = Rate(trend.unsigned_abs()).time_to_copy(load.capacity.saturating_sub(load.used));
            let place = disks[disk].place();
            if full_in < policy.emergency_within && self.0.get(&place).is_none_or(|cue| full_in < cue.full_in / 2) {
                self.0.insert(place, FillAlarm { at: now, full_in });
                is_called_for = true;
            }
        }
        is_called_for
    }
}

impl Forecasts {
    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        let now = snapshot.taken_at;
        if self.made_at.is_some_and(|then| then > now || since(then, now) > FORECAST_LASTS) {
            *self = Self::default();
        }
        if self.made_at.is_some_and(|then| since(then, now) < SECOND_LOOK) {
            return;
        }
        let disks = DiskTable::new(snapshot);
        let forecast = Forecast::new(snapshot, &disks);
        let timed = |disk| Some((disks[disk].place(), forecast.time_until_full(&disks, disk)?));
        let latest = snapshot.brokers.iter().flat_map(|broker| disks.of_broker(broker.id)).filter_map(timed).collect();
        (self.made_at, self.earlier_by_disk) = (Some(now), std::mem::replace(&mut self.latest_by_disk, latest));
    }
}

impl<'a> Outlook<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, policy: &'a Policy) -> Self {
        let disks = DiskTable::new(snapshot);
        Self { snapshot, policy, forecast: Forecast::new(snapshot, &disks), disks }
    }

    /// The disk that fills first, of those that are confirmed if any is.
    pub(crate) fn soonest(&self, past: &Forecasts) -> Option<Filling> {
        let measured = LazyCell::new(|| Forecast::measured(self.snapshot, &self.disks));
        let is_soon = |time: &Duration| *time < self.policy.emergency_within;
        let filling = |(index, _)| {
            let full_in = self.forecast.time_until_full(&self.disks, index).filter(is_soon)?;
            let disk = self.disks[index].place();
            let is_confirmed = past.earlier_by_disk.iter().any(|(place, time)| *place == disk && is_soon(time))
                || measured.time_until_full(&self.disks, index).as_ref().is_some_and(is_soon);
            Some(Filling { full_in, disk, is_confirmed })
        };
        self.disks.counted(&self.policy.options).filter_map(filling).min_by_key(|it| (!it.is_confirmed, it.full_in))
    }

    /// What the disks would have no room for after this time, with the plan carried out or with none.
    /// A move that only passes the trouble on to another disk does not lessen it.
    pub(crate) fn overflow(&self, plan: Option<&Plan>, time: Duration) -> Bytes {
        let mut shifts: BTreeMap<Option<DiskIndex>, (Bytes, Bytes)> = BTreeMap::new();
        let disk_of = |place: &Place| self.disks.at(place);
        for origin in plan.into_iter().flat_map(Plan::origins) {
            let found = self.snapshot.topic_and_partition(&origin.name);
            let Some((topic, partition)) = found else { continue };
            let gain = Growth::of(topic, partition).unwrap_or_default().within(time);
            let bytes = partition.copy_bytes().unwrap_or_default() + gain;
            for step in &origin.moves {
                shifts.entry(disk_of(&step.to)).or_default().0 += bytes;
                shifts.entry(step.from.as_ref().and_then(|site| disk_of(&site.place()?))).or_default().1 += bytes;
            }
        }
        let overflow = |(disk, load): (DiskIndex, &Load)| {
            let (arrives, leaves) = shifts.get(&Some(disk)).copied().unwrap_or_default();
            (load.unfreed() + self.forecast.gain(disk, time) + arrives).saturating_sub(load.capacity + leaves)
        };
        self.disks.counted(&self.policy.options).map(overflow).sum()
    }
}
