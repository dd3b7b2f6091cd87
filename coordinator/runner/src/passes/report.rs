//! What came of a pass, and what calls for the next one early.

use std::collections::BTreeSet;

use ballast_autopilot::{Emergency, Hold, Note, Pass, Policy, emergencies, has_worsened};
use ballast_formats::text::printable;
use ballast_model::{BrokerId, Snapshot};
use ballast_render::RunSummary;
use jiff::Timestamp;
use tracing::{error, info, warn};

use crate::metrics::PassResult;

/// How a pass ended.
pub struct PassReport {
    pub pass: Pass,
    /// Of the runs that it drove.
    pub summaries: Vec<RunSummary>,
    /// As it last saw them.
    pub(crate) emergencies: Vec<Emergency>,
    /// The same. None if it never saw the cluster.
    live_brokers: Option<BTreeSet<BrokerId>>,
    /// When another pass may be able to do more.
    pub(super) recheck_at: Option<Timestamp>,
}

impl PassReport {
    pub(super) fn new(now: Timestamp) -> Self {
        Self {
            pass: Pass::new(now),
            summaries: Vec::new(),
            emergencies: Vec::new(),
            live_brokers: None,
            recheck_at: None,
        }
    }

    pub fn result(&self) -> PassResult {
        PassResult::of(&self.pass, &self.summaries)
    }

    /// What has changed since, if it is worth a pass before the next one is due. `now` need have no topics.
    pub(crate) fn news(&self, now: &Snapshot, policy: &Policy, is_paused: bool) -> Option<&'static str> {
        // A pass that failed is retried soon anyway, and one that saw nothing has nothing to compare.
        let were_live = self.live_brokers.as_ref().filter(|_| self.pass.failure.is_none())?;
        if has_worsened(&self.emergencies, &emergencies(now, policy)) {
            Some("a disk is past the emergency level")
        } else if *were_live != live_brokers(now) {
            // A restart that fell between two passes would leave no calm after it.
            Some("a broker has gone down or come up")
        } else if !is_paused && self.pass.notes.iter().any(|note| note.hold == Hold::Paused) {
            Some("the pause is lifted")
        } else {
            None
        }
    }

    /// A look and a pass may name a disk differently, and what woke this pass must not wake the next one too.
    pub(crate) fn was_woken_by(&mut self, seen: &[Emergency]) {
        self.emergencies.extend_from_slice(seen);
    }

    pub(super) fn see(&mut self, snapshot: &Snapshot, policy: &Policy) {
        self.emergencies = emergencies(snapshot, policy);
        self.live_brokers = Some(live_brokers(snapshot));
    }

    pub(super) fn hold(&mut self, hold: Hold, text: String) {
        if self.pass.notes.iter().any(|note| note.text == text) {
            return;
        }
        let (name, line) = (hold.name(), printable(&text));
        if hold.needs_a_person() {
            warn!(hold = name, "{line}")
        } else {
            info!(hold = name, "{line}")
        }
        self.pass.notes.push(Note { hold, text });
    }

    pub(super) fn fail(&mut self, message: String) {
        error!("{}", printable(&message));
        self.pass.failure.get_or_insert(message);
    }
}

fn live_brokers(snapshot: &Snapshot) -> BTreeSet<BrokerId> {
    snapshot.brokers.iter().filter(|broker| broker.alive).map(|broker| broker.id).collect()
}

#[cfg(test)]
mod tests {
    use ballast_test_support::Sketch;

    use super::*;

    #[test]
    fn an_emergency_that_only_a_look_sees_wakes_one_pass_until_it_worsens() {
        let policy = Policy::default();
        let filled = |used| Sketch::brokers(&["a"], 100).other(1, 0, used).build();
        let mut report = PassReport::new(Timestamp::now());
        report.see(&filled(50), &policy);
        assert!(report.news(&filled(90), &policy, false).is_some());
        report.was_woken_by(&emergencies(&filled(90), &policy));
        assert_eq!(report.news(&filled(90), &policy, false), None);
        assert!(report.news(&filled(92), &policy, false).is_some());
    }
}
