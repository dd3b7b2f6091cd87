//! What `apply` shows before it asks: the plan as it would run on the cluster of now.

use std::time::Duration;

use ballast_check::{Rule, Severity};
use ballast_diagnose::Assessment;
use ballast_executor::Preparation;
use ballast_formats::units::rough_duration;
use serde_json::{Value, json};

use crate::cuts::Cuts;
use crate::layout::{Style, Tone, count, paragraphs, section};
use crate::verdict::Judged;

/// Enough to recognise a colleague's work by.
const MOST_FOREIGN: usize = 8;

pub fn preview_text(assessment: &Assessment<'_>, preparation: &Preparation, style: Style) -> String {
    let judged = Judged::of(assessment);
    let (tone, ruling) = ruling(judged, preparation);
    let mut top = judged.headline(style, tone, &ruling);
    if preparation.plan.is_empty() && preparation.refusals.is_empty() {
        return top;
    }
    top += &judged.job_line(style);
    if let Some(age) = age(assessment) {
        top += &style.wrap("  Planned  ", &format!("{} ago", rough_duration(age)));
    }
    if !judged.verdict.copies.is_empty() {
        top += &(style.wrap("  Copies   ", &judged.copying()) + &judged.rack_line(style));
    }
    top += &judged.duration_line(style);
    let breaks = |of_cuts| judged.verdict.errors().any(|finding| (finding.rule == Rule::UnsafeCut) == of_cuts);
    let errors = match (breaks(true), breaks(false)) {
        _ if !preparation.refusals.is_empty() => "Errors",
        (true, true) => "Changed since the plan was made: these will wait, be reduced, or be skipped",
        (true, false) => "Changed since the plan was made: these cuts will be reduced or skipped",
        (false, _) => "Changed since the plan was made: these moves will wait, or be skipped",
    };
    let cuts = Cuts::of(judged);
    paragraphs([
        top + &cuts.lines(style) + &judged.goal_lines(style) + &judged.leader_line(style),
        judged.findings_of(Severity::Error, errors, style),
        judged.findings_of(Severity::Warning, "Warnings", style),
        cuts.sections(style),
        judged.unplanned_section(style),
        judged.moves(style),
        judged.changes(style),
        judged.leader_table(style),
        judged.disks(style),
        foreign(preparation, style),
    ])
}

/// All that the JSON of a check holds, and what speaks against the run.
pub fn preview_json(assessment: &Assessment<'_>, preparation: &Preparation) -> Value {
    let mut view = Judged::of(assessment).json();
    view["age_seconds"] = json!(age(assessment).map(|age| age.as_secs()));
    view["refills"] = json!(assessment.refills);
    view["refused"] = json!(!preparation.refusals.is_empty());
    view["foreign_moves"] = json!(preparation.foreign_moves);
    view["foreign_throttles"] = preparation.foreign_throttles.iter().map(ToString::to_string).collect();
    view
}

/// None for a file from elsewhere, and for a plan from a clock that is ahead.
fn age(Assessment { snapshot, plan, .. }: &Assessment<'_>) -> Option<Duration> {
    let planned_at = plan.info.as_ref()?.planned_at?;
    u64::try_from(snapshot.taken_at.as_second() - planned_at.as_second()).ok().map(Duration::from_secs)
}

fn ruling(judged: Judged<'_>, Preparation { plan, verdict, refusals, .. }: &Preparation) -> (Tone, String) {
    let mut lists = format!("{} {}", judged.subject(), judged.contents());
    if let in_place @ 1.. = judged.in_place().len() {
        lists += &format!(", with {in_place} already in place");
    }
    let (tone, claim) = match verdict.warnings().count() {
        _ if !refusals.is_empty() => {
            return (Tone::Bad, format!("This plan is refused: {}.", count(verdict.errors().count(), "error")));
        }
        _ if plan.is_empty() && judged.leaves_all_well() => {
            (Tone::Good, "Nothing to do: the plan lists no partitions".to_owned())
        }
        _ if plan.is_empty() => (Tone::Warning, format!("{} is empty", judged.subject())),
        _ if verdict.has_errors() => (Tone::Warning, format!("{lists}, but the cluster has changed since")),
        0 => (Tone::Good, format!("{lists}, and breaks no rule")),
        warnings => (Tone::Warning, format!("{lists}, and has {}", count(warnings, "warning"))),
    };
    judged.qualified(tone, claim, judged.misses("it"))
}

fn foreign(preparation: &Preparation, style: Style) -> String {
    let moves: Vec<_> = preparation.foreign_moves.iter().map(|name| format!("{name} is moving")).collect();
    let throttles: Vec<_> = preparation.foreign_throttles.iter().map(|setting| format!("{setting} is set")).collect();
    let mut body = style.bullets(&moves, MOST_FOREIGN, "moves") + &style.bullets(&throttles, MOST_FOREIGN, "throttles");
    if !throttles.is_empty() && preparation.job.limits.throttle.is_none() {
        body +=
            &style.wrap("  ", "A broker that has a rate keeps it, which changes the time. --throttle overrides it.");
    }
    section(style, "Someone else's work", &body)
}
