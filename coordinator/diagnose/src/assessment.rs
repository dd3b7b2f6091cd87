//! A plan, with all that the views of it show.

use ballast_check::Verdict;
use ballast_model::{BrokerId, NewBroker, Options, Plan, Site, Snapshot};

use crate::{CutPreviews, LeaderCure, Outage};

#[derive(Debug)]
pub struct Assessment<'a> {
    pub snapshot: &'a Snapshot,
    pub plan: &'a Plan,
    pub verdict: &'a Verdict,
    /// Those that it was judged by.
    pub options: &'a Options,
    pub outage: Outage,
    pub cuts: CutPreviews,
    pub leader_cure: Option<LeaderCure>,
    /// The drained brokers and log dirs that it puts replicas on.
    pub refills: Vec<Site>,
    /// The snapshot's brokers that do not exist.
    pub imagined: Vec<(BrokerId, NewBroker)>,
}

impl<'a> Assessment<'a> {
    pub fn new(snapshot: &'a Snapshot, plan: &'a Plan, verdict: &'a Verdict, options: &'a Options) -> Self {
        let (outage, cuts) = (Outage::of(snapshot), CutPreviews::of(snapshot, plan, verdict, options));
        Self {
            snapshot,
            plan,
            verdict,
            options,
            outage,
            cuts,
            leader_cure: None,
            refills: Vec::new(),
            imagined: Vec::new(),
        }
    }

    #[must_use]
    pub fn with_drained(self, drained: &[Site]) -> Self {
        Self { refills: self.verdict.receiving(drained), ..self }
    }

    /// It takes a further plan, so it is only for the views that advise.
    #[must_use]
    pub fn with_leader_cure(self) -> Self {
        Self { leader_cure: LeaderCure::tried(self.snapshot, self.plan, self.verdict, self.options), ..self }
    }
}
