//! Sums over a run's tasks, kept up as each changes its stage, so that no look has to go through all of them.

use std::collections::BTreeMap;

use ballast_model::{Bytes, Lane, Place};

use crate::{Outcome, Stage, Task};

#[derive(Debug, Default, Clone)]
pub(crate) struct Tally {
    pub ended: usize,
    pub done_bytes: Bytes,
    pub waiting_bytes: Bytes,
    pub waiting_copies: usize,
    /// What the waiting tasks have to copy.
    pub backlog: BTreeMap<Lane, Bytes>,
    /// How many copies wait for each log dir, by wave.
    waves: BTreeMap<Place, BTreeMap<usize, usize>>,
}

impl Tally {
    pub(crate) fn add(&mut self, task: &Task, stage: &Stage) {
        self.ended += usize::from(matches!(stage, Stage::Ended(_)));
        if *stage == Stage::Ended(Outcome::Done) {
            self.done_bytes += task.bytes();
        }
        for transfer in task.transfers.iter().filter(|_| *stage == Stage::Waiting) {
            self.waiting_bytes += transfer.bytes;
            self.waiting_copies += 1;
            transfer.lanes().for_each(|lane| *self.backlog.entry(lane).or_default() += transfer.bytes);
            *self.waves.entry(transfer.to.clone()).or_default().entry(task.wave).or_default() += 1;
        }
    }

    pub(crate) fn remove(&mut self, task: &Task, stage: &Stage) {
        self.ended -= usize::from(matches!(stage, Stage::Ended(_)));
        if *stage == Stage::Ended(Outcome::Done) {
            self.done_bytes = self.done_bytes.saturating_sub(task.bytes());
        }
        for transfer in task.transfers.iter().filter(|_| *stage == Stage::Waiting) {
            self.waiting_bytes = self.waiting_bytes.saturating_sub(transfer.bytes);
            self.waiting_copies -= 1;
            for lane in transfer.lanes() {
                self.backlog.entry(lane).and_modify(|bytes| *bytes = bytes.saturating_sub(transfer.bytes));
            }
            if let Some(waves) = self.waves.get_mut(&transfer.to) {
                waves.entry(task.wave).and_modify(|count| *count -= 1);
                waves.retain(|_, count| *count > 0);
            }
        }
    }

    /// Whether no earlier wave holds a waiting task back. A later wave must not take room that one still needs.
    pub(crate) fn is_due(&self, task: &Task) -> bool {
        let first_wave = |place| self.waves.get(place).and_then(|waves| waves.keys().next());
        task.transfers.iter().all(|transfer| first_wave(&transfer.to).is_none_or(|&wave| wave >= task.wave))
    }
}
