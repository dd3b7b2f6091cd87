//! The history, for a terminal.

use std::time::Duration;

use ballast_autopilot::Step;
use ballast_formats::text::{printable, shell_word};
use ballast_formats::units::rough_duration;
use ballast_model::PlanKind;
use jiff::Timestamp;

use super::{Author, History, HistoryEntry, Paused, RunRecord};
use crate::CommandFlags;
use crate::layout::{Style, Tone, headline, paragraphs};

const INDENT: &str = "    ";

/// What `status` says of a pause. `flags` reach the cluster and its state dir.
pub fn pause_notice(paused: &Paused, flags: &CommandFlags) -> String {
    format!("{} To let them act again:\n{}", paused.sentence(), flags.line("unpause"))
}

impl Paused {
    pub fn sentence(&self) -> String {
        let since = self.since.map(|since| format!(" since {}", moment(since))).unwrap_or_default();
        let reason = self.reason.as_ref().map(|reason| format!(" ({})", printable(reason))).unwrap_or_default();
        format!("Unattended passes are paused{since}{reason}.")
    }
}

impl History {
    pub fn text(&self, style: Style) -> String {
        let top = match (self.entries.len(), self.earlier) {
            (0, 0) if self.problems.is_empty() => {
                format!("No pass or run is on record in {}\n", shell_word(&self.folder))
            }
            (_, 0) => String::new(),
            (shown, earlier) => style.wrap("", &format!("The last {shown} of {} (--all lists them).", shown + earlier)),
        };
        let entries = self.entries.iter().map(|entry| entry.text(style));
        let problem = |problem: &String| headline(style, Tone::Bad, &format!("Left out: {}.", printable(problem)));
        let paused = self.paused.iter().map(|paused| headline(style, Tone::Warning, &paused.sentence()));
        paragraphs([top].into_iter().chain(entries).chain(self.problems.iter().map(problem)).chain(paused))
    }
}

/// One thing that an entry tells of.
pub(crate) struct StepView<'a> {
    pub tone: Tone,
    pub text: String,
    /// The run that carried it out, or why that cannot be told.
    pub run: Option<Result<&'a RunRecord, String>>,
}

impl HistoryEntry {
    pub(crate) fn who(&self) -> String {
        match self.by {
            Author::Pass if self.count > 1 => format!("{} passes alike since {}", self.count, moment(self.first_at)),
            Author::Pass => "a pass".to_owned(),
            Author::Person => "a person's run".to_owned(),
            Author::Unknown => "a run from before the passes on record".to_owned(),
        }
    }

    /// Never empty.
    pub(crate) fn step_views(&self) -> Vec<StepView<'_>> {
        let said = |tone, text| StepView { tone, text, run: None };
        let applied = |run: &RunRecord| said(Tone::Plain, purpose(run.kind).to_owned());
        let mut step_views: Vec<_> = match self.by {
            Author::Pass => self.steps.iter().map(|step| self.step_view(step)).collect(),
            _ => self.runs.iter().map(|run| StepView { run: Some(Ok(run)), ..applied(run) }).collect(),
        };
        for note in &self.notes {
            let tone = if note.hold.needs_a_person() { Tone::Warning } else { Tone::Plain };
            step_views.push(said(tone, format!("Stood back: {}", note.text)));
        }
        step_views.extend(self.failure.iter().map(|failure| said(Tone::Bad, format!("Failed: {failure}"))));
        if step_views.is_empty() {
            step_views.push(said(Tone::Plain, "Nothing to do.".to_owned()));
        }
        step_views
    }

    fn step_view(&self, step: &Step) -> StepView<'_> {
        let Some(number) = step.run else {
            return StepView { tone: Tone::Plain, text: format!("Only reported that it would {step}."), run: None };
        };
        let run = self.runs.iter().find(|run| run.number == number);
        let run = run.ok_or_else(|| format!("The journal of run {number} is gone or cannot be read."));
        StepView { tone: Tone::Plain, text: format!("Set out to {step}."), run: Some(run) }
    }

    fn text(&self, style: Style) -> String {
        let mut text = format!("{}  {}\n", style.paint(Tone::Heading, &moment(self.at)), self.who());
        for view in self.step_views() {
            text += &item(style, view.tone, &view.text);
            text.extend(view.run.map(|run| run.map_or_else(|gone| style.wrap(INDENT, &gone), |run| run.text(style))));
        }
        text
    }
}

impl RunRecord {
    pub(crate) fn ruling(&self) -> (Tone, String) {
        let number = self.number;
        match () {
            () if self.summary.is_finished() => self.summary.ruling(number),
            () if self.under_way => (Tone::Plain, format!("Run {number} is under way.")),
            () => (Tone::Bad, format!("Run {number} was interrupted. {}", self.summary.way_on())),
        }
    }

    pub(crate) fn facts(&self) -> String {
        let took = Duration::try_from(self.written_at.duration_since(self.started_at)).unwrap_or_default();
        let took = self.summary.is_finished().then(|| format!("It took {}.", rough_duration(took)));
        self.summary.facts().into_iter().chain(took).collect::<Vec<_>>().join(" ")
    }

    fn text(&self, style: Style) -> String {
        let (tone, ruling) = self.ruling();
        // Never wrapped, so that it can be copied.
        let record = self.summary.record().map(|path| format!("{INDENT}Record: {}\n", shell_word(path)));
        style.wrap(INDENT, &style.paint(tone, &ruling))
            + &style.wrap(INDENT, &printable(&self.facts()))
            + &record.unwrap_or_default()
    }
}

fn purpose(kind: Option<PlanKind>) -> &'static str {
    match kind {
        Some(PlanKind::Rebalance) => "Applied a plan to rebalance.",
        Some(PlanKind::Move) => "Applied a plan to move chosen replicas.",
        Some(PlanKind::Trim) => "Applied a plan to delete old records.",
        Some(PlanKind::Repair) => "Applied a plan to repair.",
        Some(PlanKind::Drain) => "Applied a plan to drain.",
        Some(PlanKind::Replication) => "Applied a plan to change a replication factor.",
        Some(PlanKind::Demote) => "Applied a plan to take leadership off brokers.",
        Some(PlanKind::Leaders) => "Applied a plan to even out leadership.",
        None => "Applied a reassignment file from elsewhere.",
    }
}

fn item(style: Style, tone: Tone, text: &str) -> String {
    style.wrap("  - ", &style.paint(tone, &printable(text)))
}

pub(crate) fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
