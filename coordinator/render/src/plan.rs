//! The view of a plan that Ballast has made: what it achieves, what it costs, what is left, and how to run it.

use ballast_diagnose::Assessment;
use ballast_formats::text::printable;
use ballast_model::{Plan, PlanKind, Summary};
use serde_json::{Value, json};

use crate::cuts::Cuts;
use crate::layout::{Style, Tone, count, paragraphs, section};
use crate::leaders::LeaderAdvice;
use crate::shortfalls;
use crate::stock::{self, PlanFiles};
use crate::verdict::Judged;

pub fn plan_text(assessment: &Assessment<'_>, files: &PlanFiles, style: Style) -> String {
    let (judged, plan) = (Judged::of(assessment), assessment.plan);
    let (tone, outcome) = outcome(judged);
    let summary = plan.summary();
    let cost = summary.filter(|_| !judged.verdict.copies.is_empty()).map(|summary| cost(judged, summary, style));
    let top = judged.headline(style, tone, &outcome) + &cost.unwrap_or_default() + &judged.duration_line(style);
    let next_step = LeaderAdvice::of(judged, files).map(|advice| advice.text(style));
    let cuts = Cuts::of(judged);
    paragraphs([
        top + &cuts.lines(style) + &judged.goal_lines(style) + &judged.leader_line(style) + &judged.traffic_line(style),
        stock::about_outage(judged, files, style),
        judged.sections(&cuts, style),
        shortfalls::text(plan, files, style),
        judged.traffic_shortfalls(style),
        summary.map(|summary| notes(&summary.notes, style)).unwrap_or_default(),
        if assessment.imagined.is_empty() {
            stock::text(judged, files, next_step.unwrap_or_default(), style)
        } else {
            judged.imagined_section(style)
        },
    ])
}

/// All that the JSON of a check holds, and what only the planner knows.
pub fn plan_json(assessment: &Assessment<'_>, files: &PlanFiles) -> Value {
    let (judged, plan) = (Judged::of(assessment), assessment.plan);
    let summary = plan.summary();
    let mut view = judged.json();
    if let Some(summary) = summary {
        view["floor_bytes"] = json!(summary.floor_bytes);
    }
    view["copied_over_floor"] = json!(summary.and_then(Summary::ratio).filter(|_| judged.job().is_none()));
    view["reaches_goal"] = json!(summary.is_none_or(Summary::reaches_goal));
    let shortfalls = summary.iter().flat_map(|summary| &summary.shortfalls);
    view["shortfalls"] = shortfalls.map(|it| shortfalls::json(plan, it, files)).collect();
    view["traffic_shortfalls"] = json!(summary.map_or(&[][..], |summary| &summary.traffic_shortfalls));
    view["notes"] = summary.iter().flat_map(|summary| &summary.notes).cloned().collect();
    view["refills"] = json!(assessment.refills);
    view["files"] = files.written.iter().map(|path| path.to_string_lossy()).collect();
    view["apply_command"] = stock::apply_json(judged, files);
    view["leader_cure"] = json!(LeaderAdvice::of(judged, files).map(|advice| advice.json()));
    view["stock_commands"] = stock::json(judged, files);
    judged.add_imagined_to(&mut view);
    view
}

fn is_hand_picked(plan: &Plan) -> bool {
    plan.kind() == Some(PlanKind::Move)
}

fn outcome(judged: Judged<'_>) -> (Tone, String) {
    if let errors @ 1.. = judged.verdict.errors().count() {
        return (Tone::Bad, format!("Do not run this plan: its check found {}.", count(errors, "error")));
    }
    let (tone, claim) =
        judged.job().map_or_else(|| claim(judged), |job| crate::job::outcome(job, judged, &steps(judged)));
    judged.qualified(tone, claim, judged.uneven_traffic().map(|left| format!("it leaves {left}")))
}

/// What a plan that is no job does for the band, without a full stop.
fn claim(judged: Judged<'_>) -> (Tone, String) {
    let (it, moves, gaps) = (judged.subject(), steps(judged), &judged.verdict.gaps);
    if gaps.left_out > 0 {
        let left = count(gaps.left_out, "partition");
        return (Tone::Warning, format!("{} makes {moves} and leaves out {left}", judged.falling_short(it)));
    }
    if judged.plan.is_empty() {
        return why_empty(judged);
    }
    let leaves = format!("{} {} outside the band", judged.foresees("leave"), count(gaps.outside_band, "disk"));
    match gaps.outside_band {
        0 if judged.plan.kind() == Some(PlanKind::Rebalance) && judged.options.traffic && gaps.uneven_brokers == 0 => {
            (Tone::Good, format!("{it} {} every disk and evens the traffic with {moves}", judged.foresees("settle")))
        }
        0 => (Tone::Good, format!("{it} {} every disk with {moves}", judged.foresees("settle"))),
        _ if is_hand_picked(judged.plan) => (Tone::Warning, format!("{it} makes {moves}, as asked, and {leaves}")),
        _ => (Tone::Warning, format!("{} makes {moves} and {leaves}", judged.falling_short(it))),
    }
}

/// Such as `1 cut and 3 moves in 2 waves`.
pub(crate) fn steps(judged: Judged<'_>) -> String {
    let waves = match (judged.has_several_waves(), judged.all_moves_wait(), judged.plan.waves.len()) {
        (false, ..) => String::new(),
        (true, false, waves) => format!(" in {waves} waves"),
        (true, true, waves) => format!(" in {waves} waves (the first only cuts)"),
    };
    let moves = count(judged.verdict.copies.len(), "move") + &waves;
    let moves = match judged.plan.origins().iter().filter(|it| it.elect).count() {
        elections @ 1.. if judged.job().is_none() => format!("{moves} and {} of leader", count(elections, "change")),
        _ => moves,
    };
    match judged.plan.cuts().len() {
        0 => moves,
        cuts if judged.is_trim() => format!("{} and no moves", count(cuts, "retention cut")),
        cuts => format!("{} and {moves}", count(cuts, "retention cut")),
    }
}

fn why_empty(judged: Judged<'_>) -> (Tone, String) {
    if judged.counted_disks().next().is_none() {
        let text = "Nothing can be planned: every disk is down, excluded or of unknown size. \
                    For sizes, run the agents or give --capacity";
        return (Tone::Warning, text.to_owned());
    }
    let in_flight = || judged.snapshot.partitions().any(|(_, partition)| partition.is_moving());
    let will_change = judged.verdict.disks.iter().any(|disk| disk.before_bytes != disk.after_bytes);
    let is_all_up = judged.snapshot.brokers.iter().all(|broker| broker.alive);
    let all = if is_all_up { "every disk" } else { "every live disk" };
    let why = match judged.verdict.unsettled().count() {
        0 if judged.options.horizon().is_some() => format!("{all} is forecast to be settled at the horizon"),
        0 if will_change && in_flight() => format!("the moves in flight will leave {all} settled"),
        0 if will_change => format!("{all} is settled once Kafka has freed what it is deleting"),
        0 => format!("{all} is settled"),
        left => {
            let (it, leaves, left) = (judged.subject(), judged.foresees("leave"), count(left, "disk"));
            let step = if judged.is_trim() { "cut" } else { "move" };
            let text =
                format!("{it} is empty and {leaves} {left} outside the band: it found no allowed {step} that helps");
            return (Tone::Warning, text);
        }
    };
    let is_even = judged.options.traffic && judged.verdict.gaps.uneven_brokers == 0;
    (Tone::Good, judged.nothing_to_do(&if is_even { format!("{why}, and traffic is even") } else { why }))
}

fn cost(judged: Judged<'_>, summary: &Summary, style: Style) -> String {
    let Summary { copied_bytes, floor_bytes, .. } = summary;
    // The floor is that of a whole rebalance, which hand-picked moves and jobs do not attempt.
    let copies = match summary
        .ratio()
        .filter(|_| !is_hand_picked(judged.plan) && judged.job().is_none() && !judged.options.traffic)
    {
        Some(_) if judged.options.horizon().is_some() => {
            format!("{copied_bytes} at today's sizes (by the forecast, {floor_bytes} must be shifted)")
        }
        // It is enough all the same, where a cut helps, a move frees more than it copies, or a disk ends at the edge.
        Some(..1.0) if judged.verdict.is_settled() => format!("{copied_bytes}, to make up a gap of {floor_bytes}"),
        Some(ratio) => format!("{copied_bytes}, {} is needed ({floor_bytes})", share_in_words(ratio)),
        None => copied_bytes.to_string(),
    };
    style.wrap("  Copies   ", &copies) + &judged.rack_line(style)
}

/// Reads on into "is needed".
fn share_in_words(ratio: f64) -> String {
    const FRACTIONS: [(f64, &str); 6] = [
        (0.1, "a tenth"),
        (0.25, "a quarter"),
        (1.0 / 3.0, "a third"),
        (0.5, "half"),
        (2.0 / 3.0, "two thirds"),
        (0.75, "three quarters"),
    ];
    /// As a share of the fraction.
    const NEAR: f64 = 0.05;

    let percent = ratio * 100.0;
    match FRACTIONS.iter().find(|(fraction, _)| (ratio / fraction - 1.0).abs() <= NEAR) {
        Some((_, name)) => format!("about {name} of what"),
        None if percent < 1.0 => "under 1% of what".to_owned(),
        None if percent < 99.0 => format!("{percent:.0}% of what"),
        None if percent < 100.0 => "nearly all that".to_owned(),
        None if percent < 101.0 => "about the least that".to_owned(),
        None if percent < 200.0 => format!("{:.0}% more than the least that", percent - 100.0),
        None => format!("{ratio:.1} times the least that"),
    }
}

fn notes(notes: &[String], style: Style) -> String {
    section(style, "Notes", &notes.iter().map(|note| style.wrap("  - ", &printable(note))).collect::<String>())
}
