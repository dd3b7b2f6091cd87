//! What this process knows of one setting, and what it does about each reading of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{Rate, throttle};

use crate::run::Edge;
use crate::settings::{Decision, Want, decide, entry_set};
use crate::timing::{LONGEST_DOUBT, LONGEST_LAG, further_lag};
use crate::{Claim, Fault, Record, Setting, State, Value};

/// Something that undoes a throttle this often will go on doing so, and the moves would run unthrottled between.
const MOST_REVERTS: u32 = 3;

/// A change to make. The claim must be in the journal first.
pub(super) struct Write {
    pub claim: Claim,
    pub value: Option<String>,
    /// The entries that are needed, and in the list both before and after.
    kept: Option<Want>,
}

#[derive(Debug, Default)]
pub(super) struct Memo {
    /// A write that has yet to show, and until when to wait for it. Until then a read is too old to act on.
    unseen: Option<(Option<String>, Duration)>,
    /// Since when it has read as free of each of our list entries, and of everything of ours.
    absent_since: BTreeMap<String, Duration>,
    clean_since: Option<Duration>,
    /// What this process last wrote.
    written: Option<String>,
    has_written: bool,
    has_warned: bool,
    /// Whether a write of this process surely did not happen.
    was_turned_down: bool,
    /// Until then an unanswered write may still land.
    pub doubt_until: Duration,
    /// What it was last seen to provide.
    pub in_force: Option<Want>,
    pub rate: Option<Rate>,
    /// Someone else has set it during the run, and their value stands.
    pub yielded: bool,
    reverts: u32,
}

impl Memo {
    pub(super) fn in_doubt_until(doubt_until: Duration) -> Self {
        Self { doubt_until, ..Self::default() }
    }

    /// Whether a reading is new enough to act on. While it `may_be_stale`, only our own value is believed.
    pub(super) fn accept_reading(&mut self, current: Option<&Value>, now: Duration, may_be_stale: bool) -> bool {
        let own = current.and_then(Value::own);
        if may_be_stale && own.is_some_and(|own| Some(own) != self.written.as_deref()) {
            self.in_force = None;
            return false;
        }
        if let Some((written, until)) = &self.unseen {
            let shows = written.as_deref() == own || (written.is_some() && current == Some(&Value::Hidden));
            if !shows && now < *until {
                return false;
            }
            self.unseen = None;
        }
        true
    }

    /// Returns the write that brings the setting to what is needed, or gives it back.
    pub(super) fn settle(
        &mut self,
        edge: &mut Edge<'_>,
        setting: &Setting,
        current: Option<&Value>,
        needed: Option<&BTreeSet<String>>,
        now: Duration,
    ) -> Option<Write> {
        self.yield_if_overwritten(edge, setting, current);
        self.disown_removed_entries(edge, setting, current, now);
        let want = needed.map(|needed| self.want(&edge.state, setting, needed));
        let (provided, clean_since) = (self.in_force.take(), self.clean_since.take());
        let lowers_retention = setting.key.is_retention() && want.is_some();
        if lowers_retention && self.yielded {
            return None;
        }
        match decide(setting, current, edge.state.claim(setting), want.as_ref()) {
            Decision::InForce => {
                self.rate = current.and_then(Value::own).and_then(|rate| rate.trim().parse().ok()).map(Rate);
                self.in_force = want;
            }
            Decision::Clean => {
                // Unless we cleaned it ourselves, one broker that has yet to hear of the topic would read the same.
                let is_our_doing = self.has_written && self.written.as_deref() == current.and_then(Value::own);
                let since = *self.clean_since.insert(clean_since.unwrap_or(now));
                let is_certain = now >= self.doubt_until && (is_our_doing || now >= since + lag(&edge.state));
                if let Some(claim) = edge.state.claim(setting).filter(|claim| claim.held && is_certain).cloned() {
                    edge.record(Record::Claimed { claim: Claim { held: false, ..claim } });
                }
            }
            // Whoever has put a topic's retention back means it, so it is lowered once only. It is never raised.
            Decision::Write { value, .. }
                if lowers_retention
                    && (self.may_have_lowered(edge, setting) || would_raise(current, value.as_deref())) => {}
            Decision::Write { claim, value } => {
                if now >= self.doubt_until && was_reverted(provided.as_ref(), want.as_ref(), current) {
                    self.note_revert(edge, setting);
                }
                let listed = entry_set(current.and_then(Value::own));
                let kept = needed.filter(|_| setting.key.is_list()).map(|needed| {
                    Want::Entries(needed.iter().filter(|entry| listed.contains(entry.as_str())).cloned().collect())
                });
                return Some(Write { claim, value, kept });
            }
        }
        None
    }

    /// After a read or a write that failed.
    pub(super) fn note_fault(&mut self, edge: &mut Edge<'_>, setting: &Setting, fault: &Fault, is_needed: bool) {
        self.in_force = None;
        if !matches!(fault, Fault::Refused(_)) {
            return;
        }
        if is_needed {
            edge.stop(format!("{setting} cannot be set: {fault}"));
        }
        if setting.key.is_retention() && self.has_written && !std::mem::replace(&mut self.has_warned, true) {
            let command = edge.state.claim(setting).and_then(Claim::restore_command).unwrap_or_default();
            edge.record(Record::Warning {
                text: format!("{setting} cannot be restored ({fault}), and goes on deleting; run: {command}"),
            });
        }
    }

    pub(super) fn may_have_lowered(&self, edge: &Edge<'_>, setting: &Setting) -> bool {
        self.has_written || (!self.was_turned_down && edge.state.claim(setting).is_some())
    }

    fn want(&self, state: &State, setting: &Setting, needed: &BTreeSet<String>) -> Want {
        match needed.first().and_then(|value| value.parse().ok()) {
            _ if setting.key.is_list() => Want::Entries(needed.clone()),
            Some(value) => Want::Number { value, overriding: !self.yielded },
            None => Want::Number {
                value: state.rate().0,
                overriding: state.job().limits.throttle.is_some() && !self.yielded,
            },
        }
    }

    fn yield_if_overwritten(&mut self, edge: &mut Edge<'_>, setting: &Setting, current: Option<&Value>) {
        if let Some(claim) = edge.state.claim(setting).filter(|claim| claim.is_overwritten_by(current)).cloned() {
            let value = current.and_then(Value::own).unwrap_or_default();
            edge.record(Record::Claimed { claim: Claim { original: Some(value.to_owned()), ..claim } });
            edge.record(Record::Warning {
                text: format!("someone else has set {setting} to {value}, and that is left as it is"),
            });
            self.yielded = true;
        }
    }

    /// An entry that we took out a while ago is someone else's if it turns up again.
    fn disown_removed_entries(
        &mut self,
        edge: &mut Edge<'_>,
        setting: &Setting,
        current: Option<&Value>,
        now: Duration,
    ) {
        let Some(claim) = edge.state.claim(setting).filter(|_| setting.key.is_list()) else {
            return;
        };
        let (listed, written) = (entry_set(current.and_then(Value::own)), entry_set(self.written.as_deref()));
        // A late write of ours may have brought it back, so only an unbroken absence counts.
        self.absent_since.retain(|entry, _| !listed.contains(entry.as_str()));
        let mut ours = claim.ours.clone();
        let is_past = |since: &Duration| now >= (*since + lag(&edge.state)).max(self.doubt_until);
        ours.retain(|entry| !self.absent_since.get(entry).map_or(!claim.held, is_past));
        self.absent_since.retain(|entry, _| ours.contains(entry));
        for entry in ours
            .iter()
            .filter(|entry| self.has_written && !listed.contains(entry.as_str()) && !written.contains(entry.as_str()))
        {
            self.absent_since.entry(entry.clone()).or_insert(now);
        }
        if ours != claim.ours {
            edge.record(Record::Claimed { claim: Claim { ours, ..claim.clone() } });
        }
    }

    fn note_revert(&mut self, edge: &mut Edge<'_>, setting: &Setting) {
        self.reverts += 1;
        edge.record(Record::Warning { text: format!("something else removed {setting} during a move") });
        if self.reverts >= MOST_REVERTS {
            edge.stop(format!(
                "something keeps removing {setting}; pause whatever manages this cluster's settings, then apply again"
            ));
        }
    }

    pub(super) fn note_write(&mut self, write: Write, outcome: &Result<(), Fault>, edge: &Edge<'_>) {
        let now = edge.now();
        match outcome {
            Err(Fault::Refused(_) | Fault::Unavailable(_)) => return self.was_turned_down = true,
            Err(Fault::InDoubt(_)) => self.doubt_until = now + LONGEST_DOUBT,
            // A busy list changes at every look, and the moves that it covers already must not wait for it to rest.
            Ok(()) => self.in_force = write.kept,
        }
        let listed = entry_set(write.value.as_deref());
        self.absent_since.retain(|entry, _| !listed.contains(entry.as_str()));
        (self.written, self.has_written) = (write.value.clone(), true);
        self.unseen = Some((write.value, now + lag(&edge.state)));
    }
}

/// How long a write may take to show.
fn lag(state: &State) -> Duration {
    LONGEST_LAG + further_lag(state.started().len())
}

/// A negative limit is no limit, and does not parse.
fn would_raise(current: Option<&Value>, new: Option<&str>) -> bool {
    let (Some(Value::Set(current) | Value::Inherited(current)), Some(new)) = (current, new) else { return false };
    matches!((current.trim().parse::<u64>(), new.parse::<u64>()), (Ok(current), Ok(new)) if current < new)
}

/// Whether something that the setting provided, and that is still needed, has gone.
fn was_reverted(provided: Option<&Want>, want: Option<&Want>, current: Option<&Value>) -> bool {
    match (provided, want) {
        (Some(Want::Entries(before)), Some(Want::Entries(needed))) => {
            let listed = entry_set(current.and_then(Value::own));
            !listed.contains(throttle::EVERY_REPLICA)
                && before.intersection(needed).any(|entry| !listed.contains(entry.as_str()))
        }
        _ => provided.is_some() && provided == want,
    }
}
