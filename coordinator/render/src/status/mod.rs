//! What `ballast status` knows. The field names here are its JSON, on which scripts rely: add, but never rename.

pub(crate) mod causes;
pub(crate) mod leftovers;
pub(crate) mod next;
pub(crate) mod recovery;
mod summary;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod throttles;

use ballast_diagnose::{Findings, Risk, RiskKind, TrafficSurvey};
pub(crate) use ballast_model::wording::UNKNOWN_CONNECTION;
use ballast_model::{Band, Percent, Site, Snapshot};
use jiff::Timestamp;
use serde::Serialize;

use self::causes::CauseStatus;
use self::leftovers::LeftoverStatus;
use self::next::{Paragraph, Suggestion};
use self::recovery::RecoveryStatus;
use self::throttles::ThrottleStatus;
use crate::{CommandFlags, Notice};

/// A cluster's disks and what is wrong with it. Serialize it for scripts, or call [`Status::text`].
#[derive(Debug, Serialize)]
pub struct Status<'a> {
    version: u64,
    pub(crate) cluster_id: Option<&'a str>,
    pub(crate) taken_at: Timestamp,
    /// The verdict, in a few sentences.
    pub(crate) summary: String,
    #[serde(with = "BandInPercent")]
    pub(crate) band: Band,
    #[serde(rename = "hard_limit_percent")]
    pub(crate) hard_limit: Percent,
    pub(crate) broker_count: usize,
    pub(crate) partition_count: usize,
    #[serde(flatten)]
    pub found: Findings<'a>,
    pub(crate) causes: Vec<CauseStatus<'a>>,
    pub(crate) recoveries: Vec<RecoveryStatus<'a>>,
    pub(crate) risks: Vec<RiskStatus<'a>>,
    pub(crate) leftovers: Vec<LeftoverStatus<'a>>,
    pub(crate) throttles: Vec<ThrottleStatus<'a>>,
    /// One for each retired broker.
    pub(crate) unregister_commands: Vec<String>,
    /// What the caller knows and the snapshot does not, such as a run that is unfinished.
    pub(crate) notices: Vec<Notice>,
    /// The newest run, while it has work left.
    run: Option<serde_json::Value>,
    /// Of the brokers that are up.
    drained: Vec<Site>,
    pub(crate) warnings: &'a [String],
    /// In the order to run them.
    pub(crate) suggestions: Vec<Suggestion>,
    pub(crate) next_command: Option<String>,
    /// For a view that ends with them, and for one that starts with them.
    #[serde(skip)]
    steps: [Vec<Paragraph>; 2],
}

#[derive(Debug, Serialize)]
pub(crate) struct RiskStatus<'a> {
    #[serde(flatten)]
    pub kind: RiskKind<'a>,
    pub commands: Vec<String>,
    /// What the first of them reaches.
    pub reaches: Option<String>,
}

/// Spelled as in the JSON of `plan` and `check`.
#[derive(Serialize)]
#[serde(remote = "Band")]
struct BandInPercent {
    #[serde(rename = "low_percent")]
    low: Percent,
    #[serde(rename = "high_percent")]
    high: Percent,
    #[serde(rename = "mean_percent")]
    mean: Percent,
}

impl<'a> Status<'a> {
    const VERSION: u64 = 1;

    pub fn new(snapshot: &'a Snapshot, mut found: Findings<'a>, flags: &CommandFlags) -> Self {
        let (summary, suggestions) = (summary::of(&found), next::suggestions(&found, flags));
        let steps = [false, true].map(|comes_first| next::steps(&found, &suggestions, comes_first));
        let throttles: Vec<_> = found.throttles.drain(..).map(|it| ThrottleStatus::new(it, &flags.stock())).collect();
        let cause = |group| {
            let (cure, commands) = causes::cure(&group, found.repair.as_ref(), &throttles, flags);
            CauseStatus { found: group, cure, commands }
        };
        let recovery =
            |it| RecoveryStatus { steps: recovery::steps(&it, snapshot.controller_silent, flags), found: it };
        let risk = |Risk { kind, cures }| RiskStatus {
            kind,
            commands: cures.iter().map(|cure| flags.plan(&cure.command)).collect(),
            reaches: cures.first().map(next::reach),
        };
        Self {
            version: Self::VERSION,
            cluster_id: snapshot.cluster_id.as_deref(),
            taken_at: snapshot.taken_at,
            summary,
            steps,
            band: found.band,
            hard_limit: found.hard_limit,
            broker_count: snapshot.brokers.len(),
            partition_count: snapshot.topics.iter().map(|topic| topic.partitions.len()).sum(),
            causes: found.causes.drain(..).map(cause).collect(),
            risks: std::mem::take(&mut found.risks).into_iter().map(risk).collect(),
            leftovers: found.leftovers.iter().map(LeftoverStatus::of).collect(),
            unregister_commands: found.retired_brokers.iter().map(|&id| flags.unregister(id)).collect(),
            notices: Vec::new(),
            run: None,
            drained: Vec::new(),
            warnings: &snapshot.warnings,
            // A script must not override the brake unawares.
            next_command: suggestions.iter().find(|it| !it.overrides_brake).map(|it| it.command.clone()),
            suggestions,
            recoveries: found.recoveries.drain(..).map(recovery).collect(),
            throttles,
            found,
        }
    }

    /// Light traffic is shown only to those who ask.
    pub(crate) fn traffic_to_show(&self) -> Option<&TrafficSurvey> {
        self.found.traffic.as_ref().filter(|it| it.was_asked_for() || !crate::traffic::is_light(&it.totals))
    }

    pub(crate) fn steps(&self, comes_first: bool) -> &[Paragraph] {
        &self.steps[usize::from(comes_first)]
    }

    /// Each is shown right under the verdict.
    #[must_use]
    pub fn with_notices(mut self, notices: Vec<Notice>) -> Self {
        self.notices.extend(notices);
        self
    }

    /// The findings must have been made with these kept empty.
    #[must_use]
    pub fn with_drained(self, drained: Vec<Site>) -> Self {
        let notice = Notice::of_drained(&drained);
        Self { drained, ..self }.with_notices(Vec::from_iter(notice))
    }

    #[must_use]
    pub fn with_run(self, run: Option<crate::RunStatus<'_>>) -> Self {
        Self { run: run.map(|run| run.json()), ..self }
    }
}
