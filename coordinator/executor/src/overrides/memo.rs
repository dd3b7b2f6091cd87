//! What this process knows of one setting, and what it does about each reading of it.
//!
//! ```text
//! Written:  Never ──► Refused ──► Pending ◄──► Shown     a write makes it pending, until a reading shows it
//! Seen:     Unknown ◄──► InForce, or Clean               each reading that is new enough sets it afresh
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{Rate, throttle};

use crate::recorder::Recorder;
use crate::settings::{Decision, Want, decide, entry_set};
use crate::timing::{LONGEST_DOUBT, LONGEST_LAG, further_lag};
use crate::{Claim, Record, RequestError, Setting, State, StopReason, Value, Warning};

/// Something that undoes a throttle this often will go on doing so, and the moves would run unthrottled between.
const MOST_REVERTS: usize = 3;

/// A change to make. The claim must be in the journal first.
pub(super) struct Write {
    pub claim: Claim,
    pub value: Option<String>,
    /// The entries that are needed, and in the list both before and after.
    kept: Option<Want>,
}

/// This process's last write.
#[derive(Debug, Default)]
enum Written {
    #[default]
    Never,
    /// It has tried, and that surely did not happen.
    Refused,
    /// Until it shows, or until then, a reading is too old to act on.
    Pending {
        value: Option<String>,
        until: Duration,
    },
    Shown {
        value: Option<String>,
    },
}

/// What the last reading amounted to.
#[derive(Debug, Default)]
enum Seen {
    #[default]
    Unknown,
    /// It provides this.
    InForce(Want),
    /// Nothing needs it, and it has held nothing of ours since then.
    Clean { since: Duration },
}

#[derive(Debug, Default)]
pub(super) struct Memo {
    written: Written,
    seen: Seen,
    /// Since when it has read as free of each of our list entries.
    absent_since: BTreeMap<String, Duration>,
    /// Until then an unanswered write may still land.
    pub doubt_until: Duration,
    pub rate: Option<Rate>,
    /// Someone else has set it during the run, and their value stands.
    pub yielded: bool,
}

impl Written {
    /// None if nothing was written, and then what was: a value, or its removal.
    fn value(&self) -> Option<Option<&str>> {
        match self {
            Self::Never | Self::Refused => None,
            Self::Pending { value, .. } | Self::Shown { value } => Some(value.as_deref()),
        }
    }
}

impl Memo {
    pub(super) fn in_doubt_until(doubt_until: Duration) -> Self {
        Self { doubt_until, ..Self::default() }
    }

    pub(super) fn in_force(&self) -> Option<&Want> {
        if let Seen::InForce(want) = &self.seen { Some(want) } else { None }
    }

    /// It can no longer be relied on to provide anything.
    pub(super) fn distrust(&mut self) {
        if self.in_force().is_some() {
            self.seen = Seen::Unknown;
        }
    }

    /// Whether a reading is new enough to act on. While it `may_be_stale`, only our own value is believed.
    pub(super) fn accept_reading(&mut self, current: Option<&Value>, now: Duration, may_be_stale: bool) -> bool {
        let own = current.and_then(Value::own);
        if may_be_stale && own.is_some() && own != self.written.value().flatten() {
            self.distrust();
            return false;
        }
        if let Written::Pending { value, until } = &mut self.written {
            let shows = value.as_deref() == own || (value.is_some() && current == Some(&Value::Hidden));
            if !shows && now < *until {
                return false;
            }
            self.written = Written::Shown { value: value.take() };
        }
        true
    }

    /// Returns the write that brings the setting to what is needed, or gives it back.
    pub(super) fn settle(
        &mut self,
        recorder: &mut Recorder<'_>,
        setting: &Setting,
        current: Option<&Value>,
        needed: Option<&BTreeSet<String>>,
        now: Duration,
    ) -> Option<Write> {
        self.yield_if_overwritten(recorder, setting, current);
        self.disown_removed_entries(recorder, setting, current, now);
        let want = needed.map(|needed| self.want(&recorder.state, setting, needed));
        let before = std::mem::take(&mut self.seen);
        let lowers_retention = setting.key.is_retention() && want.is_some();
        if lowers_retention && self.yielded {
            return None;
        }
        match decide(setting, current, recorder.state.claim(setting), want.as_ref()) {
            Decision::InForce => {
                self.rate = current.and_then(Value::own).and_then(|rate| rate.trim().parse().ok()).map(Rate);
                self.seen = want.map_or(Seen::Unknown, Seen::InForce);
            }
            Decision::Clean => {
                // Unless we cleaned it ourselves, one broker that has yet to hear of the topic would read the same.
                let is_our_doing = self.written.value() == Some(current.and_then(Value::own));
                let since = if let Seen::Clean { since } = before { since } else { now };
                self.seen = Seen::Clean { since };
                let is_certain = now >= self.doubt_until && (is_our_doing || now >= since + lag(&recorder.state));
                if let Some(claim) = recorder.state.claim(setting).filter(|claim| claim.held && is_certain).cloned() {
                    recorder.record(Record::Claimed { claim: Claim { held: false, ..claim } });
                }
            }
            // Whoever has put a topic's retention back means it, so it is lowered once only. It is never raised.
            Decision::Write { value, .. }
                if lowers_retention
                    && (self.may_have_lowered(recorder, setting) || would_raise(current, value.as_deref())) => {}
            Decision::Write { claim, value } => {
                if now >= self.doubt_until && was_reverted(&before, want.as_ref(), current) {
                    note_revert(recorder, setting);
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
    pub(super) fn note_fault(
        &mut self,
        recorder: &mut Recorder<'_>,
        setting: &Setting,
        fault: &RequestError,
        is_needed: bool,
    ) {
        self.distrust();
        if !matches!(fault, RequestError::Refused(_)) {
            return;
        }
        if is_needed {
            recorder.stop(StopReason::Fault(format!("{setting} cannot be set: {fault}")));
        }
        let is_told = |it: &Warning| matches!(it, Warning::StillDeleting { setting: told, .. } if told == setting);
        if setting.key.is_retention()
            && self.written.value().is_some()
            && !recorder.state.warnings().iter().any(is_told)
        {
            let command = recorder.state.claim(setting).and_then(Claim::restore_command).unwrap_or_default();
            let warning = Warning::StillDeleting { setting: setting.clone(), cause: fault.to_string(), command };
            recorder.record(Record::Warning(warning));
        }
    }

    pub(super) fn may_have_lowered(&self, recorder: &Recorder<'_>, setting: &Setting) -> bool {
        match self.written {
            // An earlier process may have.
            Written::Never => recorder.state.claim(setting).is_some(),
            Written::Refused => false,
            Written::Pending { .. } | Written::Shown { .. } => true,
        }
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

    fn yield_if_overwritten(&mut self, recorder: &mut Recorder<'_>, setting: &Setting, current: Option<&Value>) {
        if let Some(claim) = recorder.state.claim(setting).filter(|claim| claim.is_overwritten_by(current)).cloned() {
            let value = current.and_then(Value::own).unwrap_or_default();
            recorder.record(Record::Claimed { claim: Claim { original: Some(value.to_owned()), ..claim } });
            recorder
                .record(Record::Warning(Warning::Overwritten { setting: setting.clone(), value: value.to_owned() }));
            self.yielded = true;
        }
    }

    /// An entry that we took out a while ago is someone else's if it turns up again.
    fn disown_removed_entries(
        &mut self,
        recorder: &mut Recorder<'_>,
        setting: &Setting,
        current: Option<&Value>,
        now: Duration,
    ) {
        let Some(claim) = recorder.state.claim(setting).filter(|_| setting.key.is_list()) else {
            return;
        };
        let (listed, written) = (entry_set(current.and_then(Value::own)), self.written.value().map(entry_set));
        // A late write of ours may have brought it back, so only an unbroken absence counts.
        self.absent_since.retain(|entry, _| !listed.contains(entry.as_str()));
        let mut ours = claim.ours.clone();
        let is_past = |since: &Duration| now >= (*since + lag(&recorder.state)).max(self.doubt_until);
        ours.retain(|entry| !self.absent_since.get(entry).map_or(!claim.held, is_past));
        self.absent_since.retain(|entry, _| ours.contains(entry));
        for entry in ours.iter().filter(|entry| {
            !listed.contains(entry.as_str()) && written.as_ref().is_some_and(|it| !it.contains(entry.as_str()))
        }) {
            self.absent_since.entry(entry.clone()).or_insert(now);
        }
        if ours != claim.ours {
            recorder.record(Record::Claimed { claim: Claim { ours, ..claim.clone() } });
        }
    }

    pub(super) fn note_write(&mut self, write: Write, outcome: &Result<(), RequestError>, recorder: &Recorder<'_>) {
        let now = recorder.now();
        match outcome {
            Err(RequestError::Refused(_) | RequestError::Unavailable(_)) if self.written.value().is_some() => return,
            Err(RequestError::Refused(_) | RequestError::Unavailable(_)) => return self.written = Written::Refused,
            Err(RequestError::InDoubt(_)) => self.doubt_until = now + LONGEST_DOUBT,
            // A busy list changes at every look, and the moves that it covers already must not wait for it to rest.
            Ok(()) => self.seen = write.kept.map_or(Seen::Unknown, Seen::InForce),
        }
        let listed = entry_set(write.value.as_deref());
        self.absent_since.retain(|entry, _| !listed.contains(entry.as_str()));
        self.written = Written::Pending { value: write.value, until: now + lag(&recorder.state) };
    }
}

fn note_revert(recorder: &mut Recorder<'_>, setting: &Setting) {
    let warning = Warning::Removed { setting: setting.clone() };
    recorder.record(Record::Warning(warning.clone()));
    if recorder.state.warnings().iter().filter(|it| **it == warning).count() >= MOST_REVERTS {
        recorder.stop(StopReason::Fault(format!(
            "something keeps removing {setting}; pause whatever manages this cluster's settings, then apply again"
        )));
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
fn was_reverted(before: &Seen, want: Option<&Want>, current: Option<&Value>) -> bool {
    let Seen::InForce(provided) = before else { return false };
    match (provided, want) {
        (Want::Entries(before), Some(Want::Entries(needed))) => {
            let listed = entry_set(current.and_then(Value::own));
            !listed.contains(throttle::EVERY_REPLICA)
                && before.intersection(needed).any(|entry| !listed.contains(entry.as_str()))
        }
        _ => Some(provided) == want,
    }
}
