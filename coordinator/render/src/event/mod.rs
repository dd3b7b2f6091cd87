//! What a webhook is sent: typed fields for programs, and a `text` for chat tools.

mod chat;

use ballast_autopilot::{Hold, Note, Step};
use ballast_executor::{Job, Task};
use ballast_model::Holder;
use ballast_model::{Bytes, Plan, PlanKind};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::history::text::moment;
use crate::layout::count;
use crate::{CommandFlags, RunSummary};

#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// `step` is None for a person's run.
    RunStarted {
        run: u32,
        job: &'a Job,
        step: Option<&'a Step>,
    },
    RunEnded {
        run: u32,
        summary: &'a RunSummary,
    },
    RunFailed {
        run: u32,
        summary: &'a RunSummary,
    },
    PersonNeeded(Need<'a>),
    PlanProposed {
        step: &'a Step,
        plan: &'a Plan,
    },
}

#[derive(Clone, Copy)]
pub enum Need<'a> {
    /// `notes` are all of the pass's.
    Hold {
        hold: Hold,
        notes: &'a [Note],
    },
    InterruptedRun(u32),
    FailingPasses {
        since: Timestamp,
        failure: &'a str,
    },
}

struct Contents {
    /// Only Ballast's own words, and numbers.
    headline: String,
    /// These may hold names from the cluster.
    details: Vec<String>,
    fields: Value,
}

impl Event<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::RunStarted { .. } => "run_started",
            Self::RunEnded { .. } => "run_ended",
            Self::RunFailed { .. } => "run_failed",
            Self::PersonNeeded(_) => "person_needed",
            Self::PlanProposed { .. } => "plan_proposed",
        }
    }

    /// Its size does not grow with a plan's moves.
    pub fn json(
        self,
        id: &str,
        at: Timestamp,
        (cluster_id, sender): (Option<&str>, &Holder),
        flags: &CommandFlags,
    ) -> Value {
        let Contents { headline, details, mut fields } = match self {
            Self::RunStarted { run, job, step } => started(run, job, step),
            Self::RunEnded { run, summary } | Self::RunFailed { run, summary } => {
                Contents { headline: summary.ruling(run).1, details: summary.details(), fields: summary.figures() }
            }
            Self::PersonNeeded(need) => needed(need, flags),
            Self::PlanProposed { step, plan } => proposed(step, plan),
        };
        let origin = cluster_id.map_or_else(|| format!("From {sender}"), |id| format!("Cluster {id}, from {sender}"));
        let lines = std::iter::once(origin).chain(details);
        fields["text"] = json!(format!("Ballast: {headline}\n{}", chat::block(lines, flags)));
        fields["version"] = json!(1);
        fields["event"] = json!(self.name());
        fields["id"] = json!(id);
        fields["at"] = json!(at);
        fields["cluster_id"] = json!(cluster_id);
        fields["sender"] = json!(sender);
        fields
    }
}

fn started(run: u32, job: &Job, step: Option<&Step>) -> Contents {
    let (partitions, bytes) = (job.tasks.len(), job.tasks.iter().map(Task::bytes).sum::<Bytes>());
    let topics: Vec<&str> = job.cuts.iter().map(|cut| cut.topic.as_str()).collect();
    let purpose = match step {
        Some(step) => format!("A pass set out to {step}."),
        None => format!("A person applied {}: {}, {bytes} to copy.", a_plan(job.kind), count(partitions, "partition")),
    };
    Contents {
        headline: format!("Run {run} has started."),
        details: [purpose].into_iter().chain(cutting(&topics)).collect(),
        fields: json!({
            "run": run,
            "by": if step.is_some() { "pass" } else { "person" },
            "kind": job.kind,
            "why": step.map(|step| &step.why),
            "partitions": partitions,
            "planned_bytes": bytes,
            "cut_topics": topics,
        }),
    }
}

fn proposed(step: &Step, plan: &Plan) -> Contents {
    let topics: Vec<&str> = plan.cuts().iter().map(|cut| cut.topic.as_str()).collect();
    let way_on = "It is proposed.json, in the state dir and on the page of `ballast serve`. `ballast apply` runs it.";
    Contents {
        headline: format!("{} plan waits for a person.", if step.is_urgent() { "An urgent" } else { "A" }),
        details: [format!("A pass would {step}.")].into_iter().chain(cutting(&topics)).chain([way_on.into()]).collect(),
        fields: json!({
            "kind": step.kind,
            "why": step.why,
            "urgent": step.is_urgent(),
            "partitions": step.partitions,
            "planned_bytes": step.planned_bytes,
            "cut_topics": topics,
        }),
    }
}

fn needed(need: Need<'_>, flags: &CommandFlags) -> Contents {
    let (reason, run, details) = match need {
        Need::Hold { hold, notes } => {
            (hold.name(), None, notes.iter().filter(|it| it.hold == hold).map(|it| it.text.clone()).collect())
        }
        Need::InterruptedRun(run) => {
            let text = format!("Run {run} is unfinished, and unguarded. Use `ballast resume`, or `ballast cancel`.");
            ("interrupted_run", Some(run), vec![flags.complete(&text)])
        }
        Need::FailingPasses { since, failure } => {
            ("failing_passes", None, vec![format!("Every pass since {} has failed: {failure}", moment(since))])
        }
    };
    let fields = json!({"reason": reason, "run": run, "message": details.join(" ")});
    Contents { headline: "A person is needed.".to_owned(), details, fields }
}

fn cutting(topics: &[&str]) -> Option<String> {
    (!topics.is_empty()).then(|| format!("It cuts the retention of {}.", topics.join(", ")))
}

fn a_plan(kind: Option<PlanKind>) -> &'static str {
    match kind {
        Some(PlanKind::Rebalance) => "a rebalance",
        Some(PlanKind::Move) => "a move of chosen replicas",
        Some(PlanKind::Trim) => "a trim",
        Some(PlanKind::Repair) => "a repair",
        Some(PlanKind::Drain) => "a drain",
        Some(PlanKind::Replication) => "a change of replication factor",
        Some(PlanKind::Demote) => "a demotion",
        Some(PlanKind::Leaders) => "a change of leaders",
        None => "a reassignment file",
    }
}
