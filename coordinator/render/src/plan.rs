//! The view of a plan that Ballast has made: what it achieves, what it costs, what is left, and how to run it.

use std::time::Duration;

use ballast_check::Verdict;
use ballast_formats::text::printable;
use ballast_model::{Options, Plan, PlanKind, Snapshot, Summary};
use serde_json::{Value, json};

use crate::cuts::Cuts;
use crate::layout::{Style, Tone, count, headline, paragraphs, section};
use crate::shortfalls;
use crate::stock::{self, PlanFiles};
use crate::verdict::Judged;

pub fn plan_text(snapshot: &Snapshot, plan: &Plan, verdict: &Verdict, files: &PlanFiles, style: Style) -> String {
    let options = options_of(plan);
    let judged = Judged { snapshot, plan, verdict, options: &options };
    let (tone, outcome) = outcome(judged);
    let summary = plan.summary();
    let cost = summary.filter(|_| !verdict.copies.is_empty()).map(|summary| cost(judged, summary, style));
    let cuts = Cuts::of(judged);
    paragraphs([
        headline(style, tone, &outcome) + &cost.unwrap_or_default() + &cuts.lines(style) + &judged.goal_lines(style),
        judged.sections(&cuts, style),
        summary.map(|summary| shortfalls::text(&summary.shortfalls, style)).unwrap_or_default(),
        summary.map(|summary| notes(&summary.notes, style)).unwrap_or_default(),
        stock::text(judged, files, style),
    ])
}

/// All that the JSON of a check holds, and what only the planner knows.
pub fn plan_json(snapshot: &Snapshot, plan: &Plan, verdict: &Verdict, files: &PlanFiles) -> Value {
    let options = options_of(plan);
    let judged = Judged { snapshot, plan, verdict, options: &options };
    let summary = plan.summary();
    let mut view = judged.json();
    if let Some(summary) = summary {
        view["floor_bytes"] = json!(summary.floor_bytes);
        view["estimated_seconds"] = json!(summary.estimated_seconds);
    }
    view["copied_over_floor"] = json!(summary.and_then(Summary::ratio).filter(|_| judged.job().is_none()));
    view["reaches_goal"] = json!(summary.is_none_or(Summary::reaches_goal));
    view["shortfalls"] = summary.iter().flat_map(|summary| &summary.shortfalls).map(shortfalls::json).collect();
    view["notes"] = summary.iter().flat_map(|summary| &summary.notes).cloned().collect();
    view["files"] = files.written.iter().map(|path| path.to_string_lossy()).collect();
    view["apply_command"] = stock::apply_json(judged, files);
    view["stock_commands"] = stock::json(judged, files);
    view
}

fn options_of(plan: &Plan) -> Options {
    plan.info.as_ref().map(|info| info.options.clone()).unwrap_or_default()
}

fn is_hand_picked(plan: &Plan) -> bool {
    plan.kind() == Some(PlanKind::Move)
}

fn outcome(judged: Judged<'_>) -> (Tone, String) {
    let Judged { plan, verdict, .. } = judged;
    if verdict.has_errors() {
        return (
            Tone::Bad,
            format!("Do not run this plan: its check found {}.", count(verdict.errors().count(), "error")),
        );
    }
    if let Some(job) = judged.job() {
        return job.outcome(judged, &steps(judged));
    }
    if let left @ 1.. = judged.unplanned().len() {
        let (moves, left) = (steps(judged), count(left, "partition"));
        return (Tone::Warning, format!("This plan falls short: it makes {moves} and leaves out {left}."));
    }
    if plan.is_empty() {
        return why_empty(judged);
    }
    let moves = steps(judged);
    match verdict.unsettled().count() {
        0 => (Tone::Good, format!("This plan settles every disk with {moves}.")),
        left if is_hand_picked(plan) => (
            Tone::Good,
            format!("This plan makes {moves}, as asked, and leaves {} outside the band.", count(left, "disk")),
        ),
        left => (
            Tone::Warning,
            format!("This plan falls short: it makes {moves} and leaves {} outside the band.", count(left, "disk")),
        ),
    }
}

/// Such as `1 cut and 3 moves in 2 waves`.
fn steps(judged: Judged<'_>) -> String {
    let waves = match (judged.has_several_waves(), judged.all_moves_wait(), judged.plan.waves.len()) {
        (false, ..) => String::new(),
        (true, false, waves) => format!(" in {waves} waves"),
        (true, true, waves) => format!(" in {waves} waves (the first only cuts)"),
    };
    let moves = count(judged.verdict.copies.len(), "move") + &waves;
    match judged.plan.cuts().len() {
        0 => moves,
        cuts if judged.is_trim() => format!("{} and no moves", count(cuts, "retention cut")),
        cuts => format!("{} and {moves}", count(cuts, "retention cut")),
    }
}

fn why_empty(judged: Judged<'_>) -> (Tone, String) {
    if judged.counted_disks().next().is_none() {
        let text = "Nothing can be planned: every disk is down, excluded or of unknown size. \
                    For sizes, run the agents or give --capacity.";
        return (Tone::Warning, text.to_owned());
    }
    let in_flight = judged.verdict.disks.iter().any(|disk| disk.before_bytes != disk.after_bytes);
    match judged.verdict.unsettled().count() {
        0 if judged.options.horizon().is_some() => {
            (Tone::Good, "Nothing to do: every disk is expected to be settled at the horizon.".to_owned())
        }
        0 if in_flight => (Tone::Good, "Nothing to do: the moves in flight will leave every disk settled.".to_owned()),
        0 => (Tone::Good, "Nothing to do: every disk is settled.".to_owned()),
        left => {
            let (left, step) = (count(left, "disk"), if judged.is_trim() { "cut" } else { "move" });
            (
                Tone::Warning,
                format!(
                    "This plan is empty and leaves {left} outside the band: it found no allowed {step} that helps."
                ),
            )
        }
    }
}

fn cost(judged: Judged<'_>, summary: &Summary, style: Style) -> String {
    let Summary { copied_bytes, floor_bytes, .. } = summary;
    // The floor is that of a whole rebalance, which hand-picked moves and jobs do not attempt.
    let copies = match summary.ratio().filter(|_| !is_hand_picked(judged.plan) && judged.job().is_none()) {
        Some(_) if judged.options.horizon().is_some() => {
            format!("{copied_bytes} at today's sizes ({floor_bytes} must be shifted by the horizon)")
        }
        Some(ratio) => format!("{copied_bytes}, {ratio:.2} times the floor ({floor_bytes} must be shifted)"),
        None => copied_bytes.to_string(),
    };
    style.wrap("  Copies   ", &copies) + &judged.duration_line(Duration::from_secs(summary.estimated_seconds), style)
}

fn notes(notes: &[String], style: Style) -> String {
    section(style, "Notes", &notes.iter().map(|note| style.wrap("  - ", &printable(note))).collect::<String>())
}
