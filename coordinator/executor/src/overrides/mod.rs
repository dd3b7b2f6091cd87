//! Keeps Kafka's settings at what the moves and cuts need, and gives each back when they no longer do.

mod memo;
mod needs;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{BrokerId, Rate, Snapshot};

use self::memo::{Memo, Write};
pub(crate) use self::needs::{Needs, add_needs};
use crate::Cluster;
use crate::recorder::Recorder;
use crate::settings::Want;
use crate::timing::{LONGEST_DOUBT, LONGEST_LAG};
use crate::{Claim, Key, Owner, Reading, Record, RequestError, Setting, State, Value};

#[derive(Debug, Default)]
pub(crate) struct Overrides {
    memos: BTreeMap<Setting, Memo>,
    /// Those that the last look was about.
    active: BTreeSet<Setting>,
    /// The last thing that kept a setting from being read or written.
    pub trouble: Option<RequestError>,
    /// Until then a value may be one that an earlier process has already taken out.
    stale_until: Duration,
    /// When the last reading was asked for. It is no newer for the time that the writes after it take.
    read_at: Duration,
}

impl Overrides {
    /// The writes of a process that crashed may not show yet, or even have landed.
    pub(crate) fn resuming(state: &State, now: Duration) -> Self {
        let doubt_until = now + LONGEST_DOUBT;
        let memo = |claim: &Claim| (claim.setting.clone(), Memo::in_doubt_until(doubt_until));
        Self {
            memos: state.owed().map(memo).collect(),
            stale_until: now + LONGEST_LAG,
            read_at: now,
            ..Self::default()
        }
    }

    /// A new `--throttle` outranks what others set before it.
    pub(crate) fn reclaim_rates(&mut self) {
        self.memos.values_mut().for_each(|memo| memo.yielded = false);
    }

    pub(crate) fn rate(&self, broker: BrokerId, key: Key) -> Option<Rate> {
        self.memos.get(&Setting { owner: Owner::Broker(broker), key })?.rate
    }

    pub(crate) fn may_have_lowered(&self, recorder: &Recorder<'_>, setting: &Setting) -> bool {
        self.memos.get(setting).is_some_and(|memo| memo.may_have_lowered(recorder, setting))
    }

    /// Whether the settings show what is needed, and no late write can still undo that.
    pub(crate) fn is_in_force(&self, needs: &Needs) -> bool {
        let is_certain = |setting| self.memos.get(setting).is_some_and(|memo| self.read_at >= memo.doubt_until);
        self.shows(needs) && needs.keys().all(is_certain)
    }

    pub(crate) fn shows(&self, needs: &Needs) -> bool {
        needs.iter().all(|(setting, needed)| match self.memos.get(setting).and_then(Memo::in_force) {
            Some(Want::Entries(listed)) => needed.is_subset(listed),
            provided => provided.is_some(),
        })
    }

    /// Reads every setting that is needed or owed, and writes those that are not as they should be.
    /// A broker that is down cannot be asked. With no view, only retention is seen to.
    pub(crate) fn reconcile(&mut self, recorder: &mut Recorder<'_>, needs: &Needs, view: Option<&Snapshot>) {
        let owed = recorder.state.owed().map(|claim| &claim.setting);
        let is_due = |setting: &&Setting| view.map_or(setting.key.is_retention(), |view| is_reachable(setting, view));
        let settings: BTreeSet<Setting> = needs.keys().chain(owed).filter(is_due).cloned().collect();
        for setting in std::mem::take(&mut self.active).difference(&settings) {
            let memo = self.memo(setting);
            memo.distrust();
            memo.rate = None;
        }
        let mut owners: Vec<Owner> = settings.iter().map(|setting| setting.owner.clone()).collect();
        owners.dedup();
        self.read_at = recorder.now();
        let readings = if owners.is_empty() { Vec::new() } else { recorder.cluster().read_settings(&owners) };
        let readings: BTreeMap<&Owner, Reading> = owners.iter().zip(readings).collect();
        self.trouble = None;
        // Retention goes first: while it is lowered, each moment can cost records.
        let (retention, others): (Vec<_>, Vec<_>) = settings.iter().partition(|it| it.key.is_retention());
        for group in [retention, others] {
            for &setting in &group {
                if let Some(Reading::Failed(fault)) = readings.get(&setting.owner) {
                    self.note_fault(recorder, setting, fault.clone(), needs);
                }
            }
            let mut writes = Vec::new();
            for setting in group {
                // One of those faults may have just stopped the run, and nothing is deleted then.
                let needed =
                    needs.get(setting).filter(|_| !setting.key.is_retention() || recorder.state.stopping().is_none());
                match readings.get(&setting.owner) {
                    Some(Reading::Values(values)) => {
                        writes.extend(self.settle(recorder, setting, values.get(&setting.key), needed))
                    }
                    Some(Reading::Gone) => writes.extend(self.settle(recorder, setting, None, None)),
                    Some(Reading::Failed(_)) | None => {}
                }
            }
            self.write(recorder, writes, needs);
        }
        self.active = settings;
    }

    fn write(&mut self, recorder: &mut Recorder<'_>, writes: Vec<Write>, needs: &Needs) {
        let (mut allowed, mut new) = (Vec::new(), Vec::new());
        for write in writes {
            // Taking something out needs no record, so it goes ahead when the journal fails.
            match recorder.state.claim(&write.claim.setting) {
                Some(known) if *known == write.claim => allowed.push(write),
                Some(known) if known.held && known.ours == write.claim.ours => {
                    recorder.record(Record::Claimed { claim: write.claim.clone() });
                    allowed.push(write);
                }
                _ => new.push(write),
            }
        }
        if !new.is_empty() && recorder.announce(new.iter().map(|write| Record::Claimed { claim: write.claim.clone() }))
        {
            allowed.extend(new);
        }
        let values: Vec<_> = allowed.iter().map(|write| (write.claim.setting.clone(), write.value.clone())).collect();
        let outcomes = if values.is_empty() { Vec::new() } else { recorder.cluster().write_settings(&values) };
        for ((write, (setting, _)), outcome) in allowed.into_iter().zip(&values).zip(outcomes) {
            self.memo(setting).note_write(write, &outcome, recorder);
            if let Err(fault) = outcome {
                self.note_fault(recorder, setting, fault, needs);
            }
        }
    }

    fn note_fault(&mut self, recorder: &mut Recorder<'_>, setting: &Setting, fault: RequestError, needs: &Needs) {
        self.memo(setting).note_fault(recorder, setting, &fault, needs.contains_key(setting));
        self.trouble = Some(fault);
    }

    fn memo(&mut self, setting: &Setting) -> &mut Memo {
        self.memos.entry(setting.clone()).or_default()
    }

    fn settle(
        &mut self,
        recorder: &mut Recorder<'_>,
        setting: &Setting,
        current: Option<&Value>,
        needed: Option<&BTreeSet<String>>,
    ) -> Option<Write> {
        let (now, may_be_stale) = (self.read_at, self.read_at < self.stale_until);
        let memo = self.memo(setting);
        memo.accept_reading(current, now, may_be_stale).then(|| memo.settle(recorder, setting, current, needed, now))?
    }
}

pub(crate) fn is_reachable(setting: &Setting, view: &Snapshot) -> bool {
    match setting.owner {
        Owner::Broker(broker) => view.is_alive(broker),
        Owner::Topic(_) => true,
    }
}
