//! The view of `verify`.

use ballast_check::{Placement, Verification};
use serde_json::{Value, json};

use crate::layout::{Style, Tone, count, headline, paragraphs, section};
use crate::{CommandFlags, drained};

/// Both lists fit on one screen.
const MOST_ENTRIES: usize = 10;
const CUTS_NOT_JUDGED: &str = "This judges only the moves, not the plan's retention cuts. The run's summary says how \
                               each cut ended, and `ballast status` warns of one that is still in force.";

pub fn verification_text(verification: &Verification, flags: &CommandFlags, style: Style) -> String {
    if let Some(problem) = &verification.other_cluster {
        return style.wrap("Error: ", problem);
    }
    let lines_of = |wanted: &str| -> Vec<String> {
        let entries = verification.entries.iter().map(|(name, placement)| (name, parts(placement)));
        let entries = entries.filter(|(_, (state, _))| *state == wanted);
        entries.map(|(name, (_, detail))| format!("{name} {}", detail.unwrap_or_default())).collect()
    };
    let (running, different, total) = (lines_of("running"), lines_of("different"), verification.entries.len());
    let done = format!("{} of {} in place", total - running.len() - different.len(), count(total, "partition"));
    let (tone, top) = match (running.len(), different.len()) {
        (0, 0) if !verification.is_drained() => (Tone::Bad, format!("Not drained: {done}, but replicas are left.")),
        _ if total == 0 => (Tone::Good, "The file lists no partitions.".to_owned()),
        (0, 0) => (Tone::Good, format!("Done: {done} and in sync.")),
        (0, different) => (Tone::Bad, format!("Not as planned: {done}, {different} different.")),
        (running, 0) => (Tone::Warning, format!("Still running: {done}, {running} running.")),
        (running, different) => {
            (Tone::Warning, format!("Still running: {done}, {running} running, {different} different."))
        }
    };
    paragraphs([
        headline(style, tone, &top),
        if verification.has_cuts { style.wrap("", &flags.complete(CUTS_NOT_JUDGED)) } else { String::new() },
        section(style, "Running", &style.bullets(&running, MOST_ENTRIES, "partitions")),
        section(style, "Different", &style.bullets(&different, MOST_ENTRIES, "partitions")),
        drained::text(&verification.drained, flags, style),
    ])
}

pub fn verification_json(verification: &Verification) -> Value {
    let entries = verification.entries.iter().map(|(name, placement)| {
        let (state, detail) = parts(placement);
        json!({"topic": name.topic, "partition": name.partition, "state": state, "detail": detail})
    });
    json!({
        "version": 1,
        "done": verification.is_done(),
        "running": verification.is_running(),
        "cuts_not_judged": verification.has_cuts,
        "other_cluster": verification.other_cluster,
        "drained": verification.drained,
        "partitions": entries.collect::<Value>(),
    })
}

fn parts(placement: &Placement) -> (&'static str, Option<&str>) {
    match placement {
        Placement::Done => ("done", None),
        Placement::Running(detail) => ("running", Some(detail)),
        Placement::Different(detail) => ("different", Some(detail)),
    }
}
