//! What the replicas that a run has already brought will still add to their new disks.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_model::{Bytes, Growth, Place, Rate};

use crate::regrowth::Regrowth;
use crate::{Outcome, Stage, State, Task};

/// Kafka's default for `log.cleaner.backoff.ms`.
const CLEANER_BACKOFF: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub(crate) struct Landed {
    pub by_place: BTreeMap<Place, Arrived>,
    pub regrowth: Regrowth,
    /// The room that the cleaner may yet need, by the time at which it no longer does.
    cleaning: BTreeMap<(Duration, Place), Bytes>,
}

#[derive(Debug, Default)]
pub(crate) struct Arrived {
    /// As far as this process has seen their reported growth borne out.
    pub measured: Growths,
    /// As reported, for those that it never saw.
    pub reported: Growths,
}

/// Summed apart, since one replica that never levels off would lift the ceiling of all that do.
#[derive(Debug, Default)]
pub(crate) struct Growths {
    endless: Rate,
    levelling: Rate,
    most: Bytes,
}

impl Growths {
    fn add(&mut self, growth: Growth) {
        let rate = if growth.most.is_some() { &mut self.levelling } else { &mut self.endless };
        rate.0 = rate.0.saturating_add(growth.rate.0);
        self.most += growth.most.filter(|_| growth.rate.0 > 0).unwrap_or_default();
    }

    pub(crate) fn parts(&self) -> [Growth; 2] {
        [Growth { rate: self.endless, most: None }, Growth { rate: self.levelling, most: Some(self.most) }]
    }
}

impl Landed {
    pub(crate) fn of(state: &State) -> Self {
        let mut landed = Self::default();
        let done = state.tasks().filter(|(_, stage)| **stage == Stage::Ended(Outcome::Done));
        done.for_each(|(task, _)| landed.add(state, task, None));
        landed
    }

    /// `writes` is the partition's rate, if this process has measured it.
    pub(crate) fn add(&mut self, state: &State, task: &Task, writes: Option<Rate>) {
        let reported = state.job().outlook.of_partition(&task.name);
        for transfer in &task.transfers {
            let arrived = self.by_place.entry(transfer.to.clone()).or_default();
            self.regrowth.add(&task.name, &transfer.to, transfer.bytes, state.regrowth(&task.name) + transfer.grows_by);
            match writes {
                Some(writes) => arrived.measured.add(Growth { rate: reported.rate.min(writes), ..reported }),
                None => arrived.reported.add(reported),
            }
        }
    }

    /// The cleaner starts within its backoff, and what it replaces outlasts its work by the deletion delay.
    pub(crate) fn expect_cleaning(&mut self, place: &Place, room: Bytes, now: Duration, deletion_delay: Duration) {
        if room > Bytes::ZERO {
            let until = now + CLEANER_BACKOFF + deletion_delay.saturating_mul(2);
            *self.cleaning.entry((until, place.clone())).or_default() += room;
        }
    }

    pub(crate) fn forget_cleaning_before(&mut self, now: Duration) {
        self.cleaning.retain(|&(until, _), _| until > now);
    }

    pub(crate) fn cleaning(&self) -> impl Iterator<Item = (&Place, Bytes)> {
        self.cleaning.iter().map(|((_, place), &room)| (place, room))
    }
}
