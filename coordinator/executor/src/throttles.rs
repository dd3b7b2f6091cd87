//! Keeps Kafka's settings at what the moves and cuts need, and gives each back when they no longer do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{BrokerId, Rate, Snapshot};

use crate::landing::off_their_dirs;
use crate::run::Edge;
use crate::settings::{Decision, Want, decide, entries};
use crate::timing::{LONGEST_DELAY, LONGEST_LAG};
use crate::{Claim, Fault, Key, Owner, Reading, Record, Setting, State, Task, Value};

/// Something that undoes a throttle this often will go on doing so, and the moves would run unthrottled between.
const MOST_REVERTS: u32 = 3;

/// The list entries that each setting needs, or a retention limit's one value. A rate has none.
pub(crate) type Needs = BTreeMap<Setting, BTreeSet<String>>;

/// Adds what one move needs. Any of its old replicas may come to lead, so all of them are listed as senders.
pub(crate) fn add_needs(needs: &mut Needs, task: &Task, view: &Snapshot, crosses_network: bool) {
    let mut need = |broker: BrokerId, rate: Key, list: Option<Key>| {
        if view.is_alive(broker) {
            needs.entry(Setting { owner: Owner::Broker(broker), key: rate }).or_default();
        }
        if let Some(key) = list {
            let setting = Setting { owner: Owner::Topic(task.name.topic.clone()), key };
            needs.entry(setting).or_default().insert(format!("{}:{broker}", task.name.partition));
        }
    };
    if crosses_network && task.added().next().is_some() {
        task.from.iter().for_each(|&broker| need(broker, Key::LeaderRate, Some(Key::LeaderReplicas)));
        task.added().for_each(|broker| need(broker, Key::FollowerRate, Some(Key::FollowerReplicas)));
    }
    for transfer in view.partition(&task.name).into_iter().flat_map(|partition| off_their_dirs(task, partition)) {
        need(transfer.to.broker, Key::LogDirRate, None);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Throttles {
    memos: BTreeMap<Setting, Memo>,
    /// The last thing that kept a setting from being read or written.
    pub trouble: Option<Fault>,
    /// Until then a value may be one that an earlier process has already taken out.
    stale_until: Duration,
    /// When the last reading was asked for. It is no newer for the time that the writes after it take.
    read_at: Duration,
}

#[derive(Debug, Default)]
struct Memo {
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
    doubt_until: Duration,
    /// What it was last seen to provide.
    in_force: Option<Want>,
    rate: Option<Rate>,
    /// Someone else has set it during the run, and their value stands.
    yielded: bool,
    reverts: u32,
}

impl Throttles {
    /// The writes of a process that crashed may not show yet, or even have landed.
    pub(crate) fn resuming(state: &State, now: Duration) -> Self {
        let doubt_until = now + LONGEST_DELAY + LONGEST_LAG;
        let memo = |claim: &Claim| (claim.setting.clone(), Memo { doubt_until, ..Memo::default() });
        Self { memos: state.owed().map(memo).collect(), trouble: None, stale_until: now + LONGEST_LAG, read_at: now }
    }

    /// A new `--throttle` outranks what others set before it.
    pub(crate) fn reclaim_rates(&mut self) {
        self.memos.values_mut().for_each(|memo| memo.yielded = false);
    }

    pub(crate) fn rate(&self, broker: BrokerId, key: Key) -> Option<Rate> {
        self.memos.get(&Setting { owner: Owner::Broker(broker), key })?.rate
    }

    pub(crate) fn may_have_lowered(&self, edge: &Edge<'_>, setting: &Setting) -> bool {
        self.memos.get(setting).is_some_and(|memo| memo.may_have_lowered(edge, setting))
    }

    /// Whether the settings show what is needed, and no late write can still undo that.
    pub(crate) fn is_in_force(&self, needs: &Needs) -> bool {
        let is_certain = |setting| self.memos.get(setting).is_some_and(|memo| self.read_at >= memo.doubt_until);
        self.shows(needs) && needs.keys().all(is_certain)
    }

    pub(crate) fn shows(&self, needs: &Needs) -> bool {
        needs.iter().all(|(setting, needed)| match self.memos.get(setting).and_then(|memo| memo.in_force.as_ref()) {
            Some(Want::Entries(listed)) => needed.is_subset(listed),
            provided => provided.is_some(),
        })
    }

    /// Reads every setting that is needed or owed, and writes those that are not as they should be.
    /// A broker that is down cannot be asked, and with no view none is.
    pub(crate) fn reconcile(&mut self, edge: &mut Edge<'_>, needs: &Needs, view: Option<&Snapshot>) {
        let owed = edge.state.owed().map(|claim| &claim.setting);
        let settings: BTreeSet<Setting> =
            needs.keys().chain(owed).filter(|it| is_reachable(it, view)).cloned().collect();
        for (_, memo) in self.memos.iter_mut().filter(|(setting, _)| !settings.contains(setting)) {
            (memo.in_force, memo.rate) = (None, None);
        }
        let mut owners: Vec<Owner> = settings.iter().map(|setting| setting.owner.clone()).collect();
        owners.dedup();
        self.read_at = edge.host.now();
        let readings = if owners.is_empty() { Vec::new() } else { edge.cluster.read_settings(&owners) };
        let readings: BTreeMap<&Owner, Reading> = owners.iter().zip(readings).collect();
        let mut silent = None;
        self.trouble = None;
        // Retention goes first: while it is lowered, each moment can cost records.
        let (retention, others): (Vec<_>, Vec<_>) = settings.iter().partition(|it| it.key.is_retention());
        for setting in retention.into_iter().chain(others) {
            let outcome = match readings.get(&setting.owner) {
                // One time limit for each owner is enough, since the guard waits meanwhile.
                _ if silent == Some(&setting.owner) => {
                    self.memos.entry(setting.clone()).or_default().in_force = None;
                    Ok(())
                }
                Some(Reading::Values(values)) => {
                    self.settle(edge, setting, values.get(&setting.key), needs.get(setting))
                }
                Some(Reading::Gone) => self.settle(edge, setting, None, None),
                Some(Reading::Failed(fault)) => Err(fault.clone()),
                None => Ok(()),
            };
            if let Err(fault) = outcome {
                self.memos.entry(setting.clone()).or_default().in_force = None;
                silent = Some(&setting.owner).filter(|_| !matches!(fault, Fault::Refused(_)));
                if matches!(fault, Fault::Refused(_)) && needs.contains_key(setting) {
                    edge.stop(format!("{setting} cannot be set: {fault}"));
                }
                let memo = self.memos.entry(setting.clone()).or_default();
                let is_stuck = matches!(fault, Fault::Refused(_)) && setting.key.is_retention() && memo.has_written;
                if is_stuck && !std::mem::replace(&mut memo.has_warned, true) {
                    let command = edge.state.claim(setting).and_then(Claim::restore_command).unwrap_or_default();
                    edge.record(Record::Warning {
                        text: format!("{setting} cannot be restored ({fault}), and goes on deleting; run: {command}"),
                    });
                }
                self.trouble = Some(fault);
            }
        }
    }

    fn settle(
        &mut self,
        edge: &mut Edge<'_>,
        setting: &Setting,
        current: Option<&Value>,
        needed: Option<&BTreeSet<String>>,
    ) -> Result<(), Fault> {
        let (now, memo) = (self.read_at, self.memos.entry(setting.clone()).or_default());
        let is_foreign = current.and_then(Value::own).is_some_and(|own| Some(own) != memo.written.as_deref());
        if is_foreign && now < self.stale_until {
            memo.in_force = None;
            return Ok(());
        }
        if let Some((written, until)) = &memo.unseen {
            let shows = written.as_deref() == current.and_then(Value::own)
                || (written.is_some() && current == Some(&Value::Hidden));
            if !shows && now < *until {
                return Ok(());
            }
            memo.unseen = None;
        }
        if let Some(claim) = edge.state.claim(setting).filter(|claim| claim.is_overwritten_by(current)).cloned() {
            let value = current.and_then(Value::own).unwrap_or_default();
            edge.record(Record::Claimed { claim: Claim { original: Some(value.to_owned()), ..claim } });
            edge.record(Record::Warning {
                text: format!("someone else has set {setting} to {value}, and that is left as it is"),
            });
            memo.yielded = true;
        }
        memo.disown_removed_entries(edge, setting, current, now);
        let want = needed.map(|needed| match needed.first().and_then(|value| value.parse().ok()) {
            _ if setting.key.is_list() => Want::Entries(needed.clone()),
            Some(value) => Want::Number { value, overriding: !memo.yielded },
            None => Want::Number {
                value: edge.state.rate().0,
                overriding: edge.state.job().limits.throttle.is_some() && !memo.yielded,
            },
        });
        let (provided, clean_since) = (memo.in_force.take(), memo.clean_since.take());
        if setting.key.is_retention() && memo.yielded && want.is_some() {
            return Ok(());
        }
        match decide(setting, current, edge.state.claim(setting), want.as_ref()) {
            Decision::InForce => {
                memo.rate = current.and_then(Value::own).and_then(|rate| rate.trim().parse().ok()).map(Rate);
                memo.in_force = want;
                Ok(())
            }
            Decision::Clean => {
                // Unless we cleaned it ourselves, one broker that has yet to hear of the topic would read the same.
                let is_our_doing = memo.has_written && memo.written.as_deref() == current.and_then(Value::own);
                let since = *memo.clean_since.insert(clean_since.unwrap_or(now));
                let is_certain = now >= memo.doubt_until && (is_our_doing || now >= since + LONGEST_LAG);
                if let Some(claim) = edge.state.claim(setting).filter(|claim| claim.held && is_certain).cloned() {
                    edge.record(Record::Claimed { claim: Claim { held: false, ..claim } });
                }
                Ok(())
            }
            // Whoever has put a topic's retention back means it, so it is lowered once only. It is never raised.
            Decision::Write { value, .. }
                if setting.key.is_retention()
                    && want.is_some()
                    && (memo.may_have_lowered(edge, setting) || would_raise(current, value.as_deref())) =>
            {
                Ok(())
            }
            Decision::Write { claim, value } => {
                if now >= memo.doubt_until && was_reverted(provided.as_ref(), want.as_ref(), current) {
                    memo.note_revert(edge, setting);
                }
                memo.write(edge, claim, value)
            }
        }
    }
}

impl Memo {
    fn may_have_lowered(&self, edge: &Edge<'_>, setting: &Setting) -> bool {
        self.has_written || (!self.was_turned_down && edge.state.claim(setting).is_some())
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
        let (listed, written) = (entries(current.and_then(Value::own)), entries(self.written.as_deref()));
        // A late write of ours may have brought it back, so only an unbroken absence counts.
        self.absent_since.retain(|entry, _| !listed.contains(&entry.as_str()));
        let mut ours = claim.ours.clone();
        let is_past = |since: &Duration| now >= (*since + LONGEST_LAG).max(self.doubt_until);
        ours.retain(|entry| !self.absent_since.get(entry).map_or(!claim.held, is_past));
        self.absent_since.retain(|entry, _| ours.contains(entry));
        for entry in ours
            .iter()
            .filter(|entry| self.has_written && !listed.contains(&entry.as_str()) && !written.contains(&entry.as_str()))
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

    fn write(&mut self, edge: &mut Edge<'_>, claim: Claim, value: Option<String>) -> Result<(), Fault> {
        let (setting, known) = (claim.setting.clone(), edge.state.claim(&claim.setting));
        // Taking something out needs no record, so it goes ahead when the journal fails.
        let is_new = known.is_none_or(|known| !known.held || known.ours != claim.ours);
        if known != Some(&claim) {
            let record = Record::Claimed { claim };
            if !is_new {
                edge.record(record);
            } else if !edge.announce(record) {
                return Ok(());
            }
        }
        let outcome = edge.cluster.write_setting(&setting, value.as_deref());
        let now = edge.host.now();
        match outcome {
            Err(Fault::Refused(_) | Fault::Unavailable(_)) => {
                self.was_turned_down = true;
                return outcome;
            }
            Err(Fault::InDoubt(_)) => self.doubt_until = now + LONGEST_DELAY + LONGEST_LAG,
            Ok(()) => {}
        }
        (self.written, self.has_written) = (value.clone(), true);
        self.absent_since.retain(|entry, _| !entries(value.as_deref()).contains(&entry.as_str()));
        self.unseen = Some((value, now + LONGEST_LAG));
        outcome
    }
}

pub(crate) fn is_reachable(setting: &Setting, view: Option<&Snapshot>) -> bool {
    match setting.owner {
        Owner::Broker(broker) => view.is_some_and(|view| view.is_alive(broker)),
        Owner::Topic(_) => true,
    }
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
            let listed = entries(current.and_then(Value::own));
            listed != ["*"] && before.intersection(needed).any(|entry| !listed.contains(&entry.as_str()))
        }
        _ => provided.is_some() && provided == want,
    }
}
