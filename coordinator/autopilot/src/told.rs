//! What people have been told, so that a state that lasts over many passes is told once.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{BrokerId, Plan};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::memory::since;
use crate::{Hold, Memory, Pass};

/// A shorter spell of failed passes is a restart or a slow broker, and ends by itself.
const FAILING_FOR: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    holds: BTreeMap<Hold, Severity>,
    proposal: Option<ProposalKey>,
    failed_run: Option<u32>,
    interrupted_run: Option<u32>,
    failing_since: Option<Timestamp>,
    is_failing: bool,
}

/// How bad things were when a hold was told. It is told again if they get worse.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Severity {
    down: BTreeSet<BrokerId>,
    has_emergency: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct ProposalKey {
    digest: String,
    is_urgent: bool,
}

/// What a pass has found so far.
#[derive(Clone, Copy)]
pub struct Findings<'a> {
    pub pass: &'a Pass,
    /// Until it has, what it has not found may still be so.
    pub has_ended: bool,
    pub has_emergency: bool,
    pub proposal: Option<&'a Plan>,
    pub failed_run: Option<u32>,
    /// One that is unfinished, and that no process drives.
    pub interrupted_run: Option<u32>,
}

/// A finding that people have not been told of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Untold {
    Hold(Hold),
    Proposal,
    FailedRun(u32),
    InterruptedRun(u32),
    FailingSince(Timestamp),
}

impl Memory {
    /// Returns what is new, and counts it as told.
    pub fn take_untold(&mut self, findings: Findings<'_>) -> Vec<Untold> {
        let down = self.brokers().filter(|(_, known)| known.down_since.is_some()).map(|(id, _)| id).collect();
        let told = &mut self.told;
        let mut untold = told.new_holds(findings, down);
        untold.extend(told.new_proposal(findings));
        untold.extend(new_run(&mut told.failed_run, findings.failed_run).map(Untold::FailedRun));
        // Whoever hears that a run has failed knows that it is unfinished.
        let interrupted = findings.interrupted_run.filter(|&run| told.failed_run != Some(run));
        untold.extend(new_run(&mut told.interrupted_run, interrupted).map(Untold::InterruptedRun));
        if findings.has_ended {
            untold.extend(told.new_failure(findings));
            told.forget_what_is_over(findings.pass);
        }
        untold
    }
}

impl Told {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn new_holds(&mut self, findings: Findings<'_>, down: BTreeSet<BrokerId>) -> Vec<Untold> {
        let mut untold = Vec::new();
        for hold in Hold::ALL.into_iter().filter(|&hold| hold.needs_a_person() && has(findings.pass, hold)) {
            let was_told = self.holds.contains_key(&hold);
            // A broker that may only be restarting makes nothing worse yet.
            let is_settled = !stood_back(findings.pass);
            let told = self.holds.entry(hold).or_default();
            if !was_told
                || (is_settled && !down.is_subset(&told.down))
                || (findings.has_emergency && !told.has_emergency)
            {
                told.down.extend(&down);
                told.has_emergency |= findings.has_emergency;
                untold.push(Untold::Hold(hold));
            }
        }
        untold
    }

    fn new_proposal(&mut self, findings: Findings<'_>) -> Option<Untold> {
        let is_urgent = findings.pass.steps.iter().any(|step| step.run.is_none() && step.is_urgent());
        let key = ProposalKey { digest: digest(findings.proposal?), is_urgent };
        if self.proposal.as_ref().is_some_and(|told| told.digest == key.digest && (told.is_urgent || !is_urgent)) {
            return None;
        }
        self.proposal = Some(key);
        Some(Untold::Proposal)
    }

    fn new_failure(&mut self, Findings { pass, failed_run, .. }: Findings<'_>) -> Option<Untold> {
        if pass.failure.is_none() {
            (self.failing_since, self.is_failing) = (None, false);
            return None;
        }
        let first = *self.failing_since.insert(self.failing_since.map_or(pass.at, |first| first.min(pass.at)));
        let is_new = !self.is_failing && failed_run.is_none() && since(first, pass.at) >= FAILING_FOR;
        self.is_failing |= is_new;
        is_new.then_some(Untold::FailingSince(first))
    }

    /// Only a pass that got as far as asking can tell that something is over.
    fn forget_what_is_over(&mut self, pass: &Pass) {
        if stood_back(pass) {
            return;
        }
        let limits = [Hold::Brake, Hold::ForeignMoves, Hold::Window, Hold::Budget, Hold::CoolDown];
        let has_planned =
            !limits.into_iter().any(|hold| has(pass, hold)) && pass.steps.iter().all(|step| step.run.is_none());
        self.holds.retain(|&hold, _| has(pass, hold) || (hold == Hold::OutOfReach && !has_planned));
        if has_planned && !pass.has_proposal() {
            self.proposal = None;
        }
    }
}

fn has(pass: &Pass, hold: Hold) -> bool {
    pass.notes.iter().any(|note| note.hold == hold)
}

/// Whether it stopped short of planning anything.
fn stood_back(pass: &Pass) -> bool {
    let holds =
        [Hold::Paused, Hold::Busy, Hold::Standby, Hold::Cancelled, Hold::StaleFigures, Hold::Waiting, Hold::Restarting];
    pass.failure.is_some() || holds.into_iter().any(|hold| has(pass, hold))
}

fn new_run(told: &mut Option<u32>, found: Option<u32>) -> Option<u32> {
    found.filter(|&run| told.replace(run) != Some(run))
}

/// Of what the plan does. One with cuts is made anew by every pass, so it counts as the same while its topics are.
fn digest(plan: &Plan) -> String {
    let mut lines: BTreeSet<String> = plan.cuts().iter().map(|cut| cut.topic.clone()).collect();
    if lines.is_empty() {
        for entry in plan.reassignments() {
            let targets = entry.targets().map(|(id, dir)| dir.map_or(format!(" {id}"), |dir| format!(" {id}:{dir}")));
            lines.insert(format!("{}{}", entry.name, targets.collect::<String>()));
        }
    }
    let hash = Sha256::digest(Vec::from_iter(lines).join("\n"));
    hash.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
