//! Makes the plan's retention cuts, and sees each to its end before the moves of its partitions start.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_model::{Cut, CutMethod, DiskTable, Freed, PartitionCut, PlanKind, Snapshot, Topic, TopicPartition};
use ballast_retention::{Effect, Objection, effect, endangered_group, review};

use super::Executor;
use crate::Cluster;
use crate::admit::{Admission, admit};
use crate::overrides::Needs;
use crate::timing::{FRESH, LONGEST_DOUBT, LONGEST_LAG, TICK};
use crate::{CutStage, Key, Outcome, Owner, Record, RequestError, Setting, Stage, Task};

const NOT_NEEDED: &str = "nothing needs it any more";

/// What this process knows of one cut.
pub(super) struct CutWatch {
    since: Duration,
    next_look: Duration,
    /// The topic just before the cut. It is empty after a crash.
    before: Topic,
    /// The last look found its setting still needed, and safe.
    keeps_setting: bool,
    /// When the setting was last seen in force, or first asked for.
    setting_seen_at: Option<Duration>,
    /// Kafka has taken every DeleteRecords.
    is_sent: bool,
}

fn setting_of(cut: &Cut) -> Option<Needs> {
    let (name, value) = cut.method.setting()?;
    let key = Key::OF_RETENTION.into_iter().find(|key| key.name() == name)?;
    Some([(Setting { owner: Owner::Topic(cut.topic.clone()), key }, [value.to_string()].into())].into())
}

impl Executor<'_> {
    pub(super) fn needs_of_cuts(&self) -> Needs {
        let needs = |(cut, _): (&Cut, _)| {
            let watch = self.cut_watches.get(&cut.topic).filter(|watch| watch.keeps_setting)?;
            // A lowering that was held back, as by a lease in doubt, waits for a new look at the groups.
            let is_fresh = self.now() <= watch.next_look + LONGEST_LAG;
            setting_of(cut)
                .filter(|it| is_fresh || it.keys().any(|it| self.overrides.may_have_lowered(&self.recorder, it)))
        };
        self.recorder.state.open_cuts().filter_map(needs).flatten().collect()
    }

    /// Tells why a move must wait for a cut. A lowered setting holds back its whole topic, since a new replica would
    /// apply it to its own segments, with nobody watching the groups.
    pub(super) fn held_by_cuts(&self) -> impl Fn(&Task) -> Option<String> {
        let state = &self.recorder.state;
        let open: BTreeMap<&str, &Cut> = state.open_cuts().map(|(cut, _)| (cut.topic.as_str(), cut)).collect();
        let lowered: Vec<&Setting> =
            state.owed().map(|claim| &claim.setting).filter(|it| it.key.is_retention()).collect();
        move |task| {
            let TopicPartition { topic, partition } = &task.name;
            let covers = |cut: &&&Cut| cut.method.limit().is_some() || cut.partition(*partition).is_some();
            let cut = open.get(topic.as_str()).filter(covers).map(|_| "its cut has yet to end".to_owned());
            let owed = lowered.iter().find(|setting| matches!(&setting.owner, Owner::Topic(name) if name == topic));
            cut.or_else(|| owed.map(|setting| format!("{setting} has yet to be restored")))
        }
    }

    pub(super) fn advance_cuts(&mut self, view: &Snapshot) {
        let mut open: Vec<(Cut, bool)> =
            self.recorder.state.open_cuts().map(|(cut, stage)| (cut.clone(), *stage == CutStage::Made)).collect();
        let (began, is_guarding) = (self.now(), !self.watches.is_empty());
        if is_guarding {
            open.sort_by_key(|(cut, _)| self.cut_watches.get(&cut.topic).map(|watch| watch.next_look));
        }
        for (cut, is_made) in open {
            // A setting is written in the tick that finds it safe, so no other cut's slow look may come between.
            let is_about_to_set =
                self.cut_watches.values().any(|watch| watch.keeps_setting && watch.setting_seen_at.is_none());
            // The cuts' looks take turns with the guard's.
            let is_guards_turn = is_guarding && self.now() - began >= TICK;
            if (is_about_to_set || is_guards_turn) && self.may_start() {
                break;
            }
            let needed = self.needs_of_cuts().len();
            if let Some(outcome) = self.advance_cut(&cut, is_made, view) {
                self.end_cut(cut.topic, outcome);
            }
            // Nor may one delay a restore.
            if self.needs_of_cuts().len() < needed && self.may_start() {
                break;
            }
        }
        let now = self.now();
        for watch in self.cut_watches.values_mut().filter(|watch| watch.keeps_setting) {
            watch.setting_seen_at.get_or_insert(now);
        }
    }

    fn end_cut(&mut self, topic: String, outcome: Outcome) {
        self.cut_watches.remove(&topic);
        self.recorder.record(Record::CutEnded { topic, outcome });
    }

    /// A lowered setting may not stay while the cluster cannot be seen, and restoring it may work all the same.
    pub(super) fn give_up_settings_unseen(&mut self) {
        let has_passed = self.now() - self.looked_at < LONGEST_LAG && self.may_start();
        if has_passed || !self.recorder.state.owed().any(|claim| claim.setting.key.is_retention()) {
            return;
        }
        let set = self
            .recorder
            .state
            .open_cuts()
            .filter(|(cut, stage)| **stage == CutStage::Made && cut.method.limit().is_some());
        for topic in set.map(|(cut, _)| cut.topic.clone()).collect::<Vec<_>>() {
            self.end_cut(
                topic,
                Outcome::Unfinished("the cluster cannot be read; what was deleted stays deleted".to_owned()),
            );
        }
        self.overrides.reconcile(&mut self.recorder, &Needs::new(), None);
    }

    /// Returns how the cut has ended, if it has. Its setting is restored as soon as nothing asks for it.
    fn advance_cut(&mut self, cut: &Cut, is_made: bool, view: &Snapshot) -> Option<Outcome> {
        let given_up = |reason: String| {
            Some(if is_made {
                Outcome::Unfinished(format!("{reason}; what was deleted stays deleted"))
            } else {
                Outcome::Skipped(reason)
            })
        };
        if let Some(reason) = self.recorder.state.stopping() {
            return given_up(reason.to_string());
        }
        if let Some(why) = self.recorder.state.job().withheld_cuts.get(&cut.topic) {
            return given_up(format!("the topic {why}"));
        }
        if self.recorder.journal_fault().is_some() {
            self.cut_watches.clear();
            return None;
        }
        let now = self.now();
        // The moves may never start while the cluster is unwell, so nothing is deleted for them yet.
        let decline = self.decline(view).filter(|_| !is_made && !self.recorder.state.waiting().is_empty());
        let decline = decline.or(self.recorder.doubt.clone().filter(|_| !is_made));
        let new = CutWatch {
            since: now,
            next_look: now,
            before: Topic::default(),
            keeps_setting: false,
            setting_seen_at: None,
            is_sent: false,
        };
        let watch = self.cut_watches.entry(cut.topic.clone()).or_insert(new);
        let timeout = self.recorder.state.job().limits.cut_timeout;
        if now < watch.next_look {
            return None;
        }
        let is_late = now - watch.since >= timeout;
        if let Some(decline) = decline {
            return is_late.then_some(Outcome::Skipped(decline));
        }
        let seen = self.recorder.cluster().history(&cut.topic, cut.method.limit());
        watch.next_look = self.recorder.now() + FRESH;
        let topic = match seen {
            Ok(Some(topic)) => topic,
            Ok(None) => return Some(Outcome::Skipped("its topic was deleted".to_owned())),
            // A setting may not stay in force while nobody can see the groups.
            Err(fault)
                if is_late
                    || matches!(fault, RequestError::Refused(_))
                    || (is_made && cut.method.limit().is_some()) =>
            {
                return given_up(format!("the topic cannot be read: {fault}"));
            }
            Err(_) => return None,
        };
        let ended = if is_made { self.follow_cut(cut, &topic, view) } else { self.make_cut(cut, topic, view).map(Ok) };
        match ended {
            Some(Ok(outcome)) => Some(outcome),
            Some(Err(reason)) => given_up(reason),
            None if is_late && is_made => {
                given_up(format!("its segments were still there after {}", rough_duration(timeout)))
            }
            None => None,
        }
    }

    fn ignored_groups(&self) -> &[String] {
        self.recorder.state.job().options.ignored_groups()
    }

    fn make_cut(&mut self, planned: &Cut, topic: Topic, view: &Snapshot) -> Option<Outcome> {
        let Some(needed) = self.needed_part(planned, view) else {
            let is_repeat = review(planned, &topic, self.ignored_groups()) == Err(Objection::NothingLeft);
            return Some(if is_repeat { Outcome::InPlace } else { Outcome::Skipped(NOT_NEEDED.to_owned()) });
        };
        let cut = match review(&needed, &topic, self.ignored_groups()) {
            Ok(cut) => cut,
            Err(Objection::NothingLeft) => return Some(Outcome::InPlace),
            Err(objection) => return Some(Outcome::Skipped(format!("the topic {objection}"))),
        };
        if !self.recorder.announce([Record::Cutting { cut: cut.clone() }]) {
            return None;
        }
        let refusal = self.delete_records(&cut).err();
        let (now, watch) = (self.now(), self.cut_watches.get_mut(&cut.topic)?);
        (watch.since, watch.before, watch.keeps_setting) = (now, topic, cut.method.limit().is_some());
        refusal.map(Outcome::Unfinished)
    }

    /// Nothing is deleted for a move that will not start, or for disks that have room again.
    fn needed_part(&self, cut: &Cut, view: &Snapshot) -> Option<Cut> {
        let (state, job) = (&self.recorder.state, self.recorder.state.job());
        let disks = DiskTable::new(view);
        if job.kind == Some(PlanKind::Trim) {
            let is_full = |freed: &Freed| {
                let load = disks.at(&freed.place).and_then(|disk| disks[disk].load);
                load.is_some_and(|load| job.band.is_none_or(|band| load.settled > band.high.of(load.capacity)))
            };
            let partitions: Vec<_> =
                cut.partitions.iter().filter(|lost| lost.freed.iter().any(is_full)).cloned().collect();
            return (!partitions.is_empty()).then(|| Cut { partitions, ..cut.clone() });
        }
        let will_start = |lost: &&PartitionCut| match state.find(&TopicPartition::new(&cut.topic, lost.partition)) {
            Some((number, Stage::Waiting)) => matches!(admit(state, number, view, &disks), Admission::Start(_)),
            _ => false,
        };
        let partitions: Vec<_> = cut.partitions.iter().filter(will_start).cloned().collect();
        (!partitions.is_empty()).then(|| Cut { partitions, ..cut.clone() })
    }

    /// The error is Kafka's refusal. A request that may not have arrived is sent again after the next review.
    fn delete_records(&mut self, cut: &Cut) -> Result<(), String> {
        let (began, mut is_sent) = (self.now(), true);
        for lost in cut.partitions.iter().filter(|_| cut.method == CutMethod::DeleteRecords) {
            let is_fresh = self.now() - began <= LONGEST_LAG;
            let name = TopicPartition::new(&cut.topic, lost.partition);
            match is_fresh.then(|| self.recorder.cluster().delete_records(&name, lost.keep_from)) {
                Some(Ok(())) => {}
                Some(Err(RequestError::Refused(refusal))) => return Err(refusal),
                _ => is_sent = false,
            }
        }
        self.cut_watches.entry(cut.topic.clone()).and_modify(|watch| watch.is_sent = is_sent);
        Ok(())
    }

    /// An error says why the cut must be given up.
    fn follow_cut(&mut self, cut: &Cut, topic: &Topic, view: &Snapshot) -> Option<Result<Outcome, String>> {
        let watch = self.cut_watches.get(&cut.topic)?;
        let effect = effect(cut, &watch.before, topic);
        if effect == Effect::Gone {
            return Some(Ok(Outcome::Done));
        }
        let Some(needs) = setting_of(cut) else {
            return match review(cut, topic, self.ignored_groups()) {
                _ if watch.is_sent => None,
                Ok(rest) => match self.needed_part(&rest, view) {
                    Some(needed) => self.delete_records(&needed).err().map(Err),
                    None => Some(Err(NOT_NEEDED.to_owned())),
                },
                Err(Objection::NothingLeft) => None,
                Err(objection) => Some(Err(format!("the topic {objection}"))),
            };
        };
        let is_lowered = needs.keys().any(|setting| self.overrides.may_have_lowered(&self.recorder, setting));
        if effect == Effect::Pending && !is_lowered && self.needed_part(cut, view).is_none() {
            return Some(Err(NOT_NEEDED.to_owned()));
        }
        let danger = endangered_group(cut, topic, self.ignored_groups());
        let (now, shows) = (self.now(), self.overrides.shows(&needs));
        let watch = self.cut_watches.get_mut(&cut.topic)?;
        watch.keeps_setting = effect == Effect::Pending;
        watch.setting_seen_at = watch.setting_seen_at.map(|seen_at| if shows { now } else { seen_at });
        let is_lost = watch.setting_seen_at.is_some_and(|seen_at| now - seen_at > LONGEST_DOUBT);
        let reason = danger
            .map(|danger| format!("the topic {danger}"))
            .or(is_lost.then(|| "its setting did not stay".to_owned()));
        reason.filter(|_| watch.keeps_setting).map(Err)
    }
}
