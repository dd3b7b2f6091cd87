//! The rules for throttle and retention settings.

use std::collections::BTreeSet;

use ballast_executor::{Key, Owner, Setting, State};

use super::{Referee, Sent};
use crate::kafka::{Actor, Kafka, Millis, without};

fn items(value: Option<&str>) -> BTreeSet<&str> {
    value.into_iter().flat_map(|value| value.split(',')).collect()
}

impl Referee {
    pub(crate) fn theirs(&self, setting: &Setting) -> Option<&str> {
        self.settings.get(setting)?.theirs.as_deref()
    }

    pub(crate) fn note_setting(&mut self, now: Millis, setting: &Setting, value: Option<&str>) {
        self.cuts.note_change_by_hand(setting);
        self.ever_theirs.extend(items(value).into_iter().map(str::to_owned));
        let notes = self.settings.entry(setting.clone()).or_default();
        (notes.theirs, notes.changed_at) = (value.map(str::to_owned), Some(now));
    }

    pub(crate) fn note_deletion(&mut self, kafka: &Kafka, topic: &str) {
        kafka.parts_of(topic).into_iter().for_each(|part| self.note_meddling(kafka.now, part));
        for key in Key::OF_TOPICS.into_iter().chain(Key::OF_RETENTION) {
            self.note_setting(kafka.now, &Setting { owner: Owner::Topic(topic.to_owned()), key }, None);
        }
    }

    pub(super) fn has_lost_a_throttle(&self, sent: Sent) -> bool {
        self.settings.values().any(|notes| notes.changed_at >= Some(sent.settings_shown))
    }

    pub(super) fn note_write_landing(&mut self, setting: &Setting, sent: Sent) {
        if let Some(notes) = self.settings.get_mut(setting).filter(|it| it.changed_at >= Some(sent.settings_shown)) {
            notes.is_raced = true;
            self.races += 1;
        }
    }

    pub(super) fn judge_write(
        &self,
        kafka: &Kafka,
        journal: &State,
        setting: &Setting,
        value: Option<&str>,
        sent: Sent,
    ) {
        if let Some(value) = value.filter(|value| setting.key.is_retention() && !self.ever_theirs.contains(*value)) {
            return self.judge_lowering(kafka, journal, setting, value, sent);
        }
        let notes = self.settings.get(setting);
        if notes.is_some_and(|notes| notes.is_raced || notes.changed_at >= Some(sent.settings_shown)) {
            return;
        }
        let (theirs, written, now) = (items(self.theirs(setting)), items(value), items(kafka.setting(setting)));
        let claim = journal.owed().find(|claim| claim.setting == *setting);
        let is_journaled = |item: &&str| claim.is_some_and(|claim| claim.ours.contains(*item));
        assert!(written.difference(&theirs).all(is_journaled), "{setting} gets {value:?}, which is not in the journal");
        let may_replace = matches!(setting.owner, Owner::Broker(_))
            && journal.job().limits.throttle.is_some()
            && written.iter().any(is_journaled);
        assert!(may_replace || theirs.is_subset(&written), "{setting} gets {value:?}, and loses {theirs:?}");
        for (part, notes) in kafka.parts.iter().zip(&self.parts) {
            if !part.is_moved_by(Actor::Ballast) || notes.is_left_running || notes.is_raced {
                continue;
            }
            // One that was in sync a moment ago is rightly taken to need no throttle.
            for broker in without(&without(&part.meta.adding, &part.meta.isr), &part.meta_at(sent.shown).isr) {
                let entry = format!("{}:{broker}", part.name.partition);
                let is_lifted = match (&setting.owner, setting.key) {
                    (Owner::Topic(topic), Key::FollowerReplicas) => {
                        *topic == part.name.topic && now.contains(&*entry) && !written.contains(&*entry)
                    }
                    (Owner::Broker(owner), Key::FollowerRate) => *owner == broker && !now.is_empty() && value.is_none(),
                    _ => false,
                };
                assert!(!is_lifted, "{setting} is lifted while {} still copies", part.name);
            }
        }
    }

    /// After a race a colleague's value may be lost or brought back, but still nothing of Ballast's may stay.
    pub(crate) fn judge_final_settings(&self, kafka: &Kafka) {
        let settings = kafka.settings().map(|(setting, _)| setting).chain(self.settings.keys());
        for setting in settings {
            let (now, theirs) = (kafka.setting(setting), self.theirs(setting));
            let is_raced = self.settings.get(setting).is_some_and(|notes| notes.is_raced);
            let is_right =
                now == theirs || (is_raced && items(now).into_iter().all(|item| self.ever_theirs.contains(item)));
            assert!(is_right, "{setting} is left at {now:?}, and not {theirs:?}");
        }
    }
}
