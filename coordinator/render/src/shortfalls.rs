//! The disks that a plan leaves outside the band, each with its cause and its fix.

use ballast_diagnose::PlanCommand;
use ballast_formats::text::printable;
use ballast_model::{Plan, Shortfall, Side};
use serde_json::{Value, json};

use crate::layout::{Style, paragraphs, section};
use crate::stock::PlanFiles;

/// Together these keep the section on one screen.
const MOST_SHORTFALL_GROUPS: usize = 5;
const MOST_DISKS_OF_A_GROUP: usize = 4;

pub(crate) fn text(plan: &Plan, files: &PlanFiles, style: Style) -> String {
    let mut groups: Vec<Vec<&Shortfall>> = Vec::new();
    for shortfall in plan.summary().iter().flat_map(|summary| &summary.shortfalls) {
        let alike =
            |other: &Shortfall| (&other.blocked_by, &other.remedy) == (&shortfall.blocked_by, &shortfall.remedy);
        match groups.iter_mut().find(|group| alike(group[0])) {
            Some(group) => group.push(shortfall),
            None => groups.push(vec![shortfall]),
        }
    }
    let (shown, _) = style.capped(&groups, MOST_SHORTFALL_GROUPS);
    let left_out = groups[shown.len()..].iter().map(Vec::len).sum();
    let group = |group: &Vec<&Shortfall>| {
        let command = fix_command(plan, group[0], files).map(|line| format!("      {line}\n"));
        shortfall_group(group, style) + &command.unwrap_or_default()
    };
    let body = paragraphs(shown.iter().map(group).chain([style.more("  ", left_out, "disks")]));
    section(style, "Left outside the band", &body)
}

fn shortfall_group(group: &[&Shortfall], style: Style) -> String {
    let line = |shortfall: &&Shortfall| {
        let Shortfall { disk, used_percent, outside_bytes, .. } = shortfall;
        let side = if shortfall.side == Side::Above { "above" } else { "below" };
        style.wrap("  ", &format!("{disk} ends at {used_percent}, {outside_bytes} {side} the band"))
    };
    let (shown, left_out) = style.capped(group, MOST_DISKS_OF_A_GROUP);
    shown.iter().map(line).collect::<String>()
        + &style.more("  ", left_out, "disks")
        + &style.wrap("    Why:  ", &printable(&group[0].blocked_by))
        + &style.wrap("    Fix:  ", &printable(&group[0].remedy))
}

pub(crate) fn fix_command(plan: &Plan, shortfall: &Shortfall, files: &PlanFiles) -> Option<String> {
    let command = PlanCommand::for_fix(plan, shortfall.fix?)?;
    Some(files.flags.plan(&command))
}

pub(crate) fn json(plan: &Plan, shortfall: &Shortfall, files: &PlanFiles) -> Value {
    let fix = shortfall.fix.map(|fix| {
        json!({
            "flags": fix.flags.to_string().split_whitespace().collect::<Vec<_>>(),
            "used_percent": fix.used_percent,
            "command": fix_command(plan, shortfall, files),
        })
    });
    json!({
        "broker": shortfall.disk.broker,
        "log_dir": shortfall.disk.log_dir,
        "side": shortfall.side,
        "used_percent": shortfall.used_percent,
        "outside_bytes": shortfall.outside_bytes,
        "cause": shortfall.cause,
        "blocked_by": shortfall.blocked_by,
        "remedy": shortfall.remedy,
        "fix": fix,
    })
}
