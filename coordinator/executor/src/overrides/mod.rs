//! Keeps Kafka's settings at what the moves and cuts need, and gives each back when they no longer do.

mod memo;
mod needs;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{BrokerId, Rate, Snapshot};

use self::memo::Memo;
pub(crate) use self::needs::{Needs, add_needs};
use crate::run::Edge;
use crate::settings::Want;
use crate::timing::{LONGEST_DOUBT, LONGEST_LAG};
use crate::{Claim, Fault, Key, Owner, Reading, Setting, State, Value};

#[derive(Debug, Default)]
pub(crate) struct Overrides {
    memos: BTreeMap<Setting, Memo>,
    /// The last thing that kept a setting from being read or written.
    pub trouble: Option<Fault>,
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
                    self.memo(setting).in_force = None;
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
                silent = Some(&setting.owner).filter(|_| !matches!(fault, Fault::Refused(_)));
                self.memo(setting).note_fault(edge, setting, &fault, needs.contains_key(setting));
                self.trouble = Some(fault);
            }
        }
    }

    fn memo(&mut self, setting: &Setting) -> &mut Memo {
        self.memos.entry(setting.clone()).or_default()
    }

    fn settle(
        &mut self,
        edge: &mut Edge<'_>,
        setting: &Setting,
        current: Option<&Value>,
        needed: Option<&BTreeSet<String>>,
    ) -> Result<(), Fault> {
        let (now, may_be_stale) = (self.read_at, self.read_at < self.stale_until);
        let memo = self.memo(setting);
        if memo.accept_reading(current, now, may_be_stale) {
            memo.settle(edge, setting, current, needed, now)
        } else {
            Ok(())
        }
    }
}

pub(crate) fn is_reachable(setting: &Setting, view: Option<&Snapshot>) -> bool {
    match setting.owner {
        Owner::Broker(broker) => view.is_some_and(|view| view.is_alive(broker)),
        Owner::Topic(_) => true,
    }
}
