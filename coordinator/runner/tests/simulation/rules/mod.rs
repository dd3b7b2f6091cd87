//! The safety rules, judged against the model's truth. A broken one panics.
//!
//! Kafka has no compare-and-set, so a request can meet a change that its sender could not have seen. Only such a
//! *race* excuses a broken rule, and only for that partition or setting.

mod cuts;
mod moves;
mod outcomes;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

use ballast_executor::{Setting, Stage, State, Task};
use ballast_model::BrokerId;

pub(crate) use self::moves::is_unsafe_to_cancel;
use crate::kafka::{Kafka, Millis};
use crate::wire::{Fate, Request};

#[derive(Default)]
pub(crate) struct Referee {
    /// Since when a process has been running and able to see.
    pub guard_since: Option<Millis>,
    pub settings_shown: Millis,
    looked_at: Millis,
    shown: Millis,
    /// Each log dir's `foreign_bytes` at the last look.
    foreign_bytes: Vec<[u64; 2]>,
    parts: Vec<PartNotes>,
    settings: BTreeMap<Setting, SettingNotes>,
    ever_theirs: BTreeSet<String>,
    pub races: u32,
    pub cuts: cuts::CutNotes,
}

/// What one of several processes last saw.
#[derive(Default)]
pub(crate) struct Sight(Millis, Millis, Millis, Vec<[u64; 2]>);

#[derive(Default)]
struct PartNotes {
    /// When someone else last reassigned it, moved it between log dirs, or deleted it.
    meddled_at: Option<Millis>,
    /// When someone else last changed it in any way.
    disturbed_at: Option<Millis>,
    is_raced: bool,
    /// When a request about it last failed, or a cancel would have been unsafe.
    hindered_at: Millis,
    is_left_running: bool,
    approved: Vec<BrokerId>,
    approved_at: Millis,
    /// Its leader when Ballast started to move it.
    sender: Option<BrokerId>,
}

#[derive(Default)]
struct SettingNotes {
    /// What it would be without Ballast.
    theirs: Option<String>,
    changed_at: Option<Millis>,
    is_raced: bool,
}

/// What a request's sender could know.
#[derive(Clone, Copy)]
pub(crate) struct Sent {
    pub at: Millis,
    looked_at: Millis,
    shown: Millis,
    settings_shown: Millis,
}

impl Referee {
    pub(crate) fn new(kafka: &Kafka) -> Self {
        Self { parts: kafka.parts.iter().map(|_| PartNotes::default()).collect(), ..Self::default() }
    }

    pub(crate) fn begin(&mut self, kafka: &Kafka) {
        for (notes, part) in self.parts.iter_mut().zip(&kafka.parts) {
            (notes.approved, notes.approved_at) = (part.meta.replicas.clone(), kafka.now);
            if part.meta.is_moving() {
                notes.meddled_at = Some(kafka.now);
            }
        }
    }

    pub(crate) fn note_look(&mut self, kafka: &Kafka, shown: Millis) {
        (self.looked_at, self.shown) = (kafka.now, shown);
        let of_dirs = |node: &crate::kafka::Node| [0, 1].map(|dir| node.dirs.get(dir).map_or(0, |it| it.foreign_bytes));
        self.foreign_bytes = kafka.nodes.iter().map(of_dirs).collect();
    }

    pub(crate) fn swap_sight(&mut self, other: &mut Sight) {
        let own = Sight(self.settings_shown, self.looked_at, self.shown, std::mem::take(&mut self.foreign_bytes));
        Sight(self.settings_shown, self.looked_at, self.shown, self.foreign_bytes) = std::mem::replace(other, own);
    }

    pub(crate) fn note_disturbance(&mut self, now: Millis, part: usize) {
        self.parts[part].disturbed_at = Some(now);
    }

    pub(crate) fn note_meddling(&mut self, now: Millis, part: usize) {
        (self.parts[part].meddled_at, self.parts[part].disturbed_at) = (Some(now), Some(now));
    }

    pub(crate) fn judge_sending(&mut self, kafka: &Kafka, journal: &State, request: &Request, fate: Fate) -> Sent {
        let sent =
            Sent { at: kafka.now, looked_at: self.looked_at, shown: self.shown, settings_shown: self.settings_shown };
        match request {
            Request::Write(setting, value) => {
                self.judge_write(kafka, journal, setting, value.as_deref(), sent);
                if !matches!(fate, Fate::Answered) {
                    self.cuts.hindered_at = kafka.now;
                }
            }
            Request::Delete(part, before) => self.judge_deletion(kafka, journal, *part, *before),
            Request::Reassign(part, _) | Request::Cancel(part) | Request::Elect(part) | Request::Pin(part, ..) => {
                self.judge_its_cut_is_over(kafka, journal, &kafka.parts[*part].name);
                self.judge_move_request(kafka, journal, *part, request, sent);
                if !matches!(fate, Fate::Answered) {
                    self.parts[*part].hindered_at = kafka.now;
                }
            }
        }
        sent
    }

    pub(crate) fn judge_landing(&mut self, kafka: &Kafka, journal: &State, request: &Request, sent: Sent) {
        match request {
            Request::Write(setting, value) => {
                self.note_write_landing(setting, sent);
                self.cuts.note_landing(setting, value.as_deref() == self.theirs(setting));
                if sent.at < kafka.now {
                    self.cuts.hindered_at = kafka.now;
                }
            }
            Request::Delete(..) | Request::Elect(_) => {}
            Request::Reassign(part, _) | Request::Cancel(part) | Request::Pin(part, ..) => {
                self.judge_move_landing(kafka, journal, *part, request, sent);
            }
        }
    }
}

fn task_of<'a>(journal: &'a State, kafka: &Kafka, part: usize) -> Option<(&'a Task, &'a Stage)> {
    journal.move_of(&kafka.parts[part].name)
}
