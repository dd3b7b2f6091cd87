//! What a repair, a drain, a new replication factor and a change of leaders achieve. The band is not their goal.

use std::collections::BTreeSet;

use ballast_formats::text::printable;
use ballast_model::wording::broker_list;
use ballast_model::{BrokerId, Place, PlanKind, Reason, Unplanned};
use serde_json::{Value, json};

use crate::layout::{Style, Tone, count, paragraphs, section};
use crate::verdict::Judged;

/// Together these keep the section on one screen.
const MOST_REASONS: usize = 5;
const MOST_PARTITIONS_OF_A_REASON: usize = 8;

impl<'a> Judged<'a> {
    pub(crate) fn job(self) -> Option<PlanKind> {
        self.plan.kind().filter(|kind| !matches!(kind, PlanKind::Rebalance | PlanKind::Move | PlanKind::Trim))
    }

    pub(crate) fn unplanned(self) -> &'a [Unplanned] {
        self.plan.summary().map_or(&[], |summary| &summary.unplanned)
    }

    pub(crate) fn has_stuck(self) -> bool {
        self.plan.origins().iter().any(|origin| !origin.stuck.is_empty())
    }

    pub(crate) fn is_draining(self, place: &Place) -> bool {
        let disk = self.snapshot.broker(place.broker).and_then(|broker| broker.disk_of(&place.log_dir));
        self.options.drains(place.broker, disk.map_or(&[][..], |disk| disk.log_dirs.as_slice()))
    }

    /// What the job is for, for the views whose headline is a ruling.
    pub(crate) fn job_line(self, style: Style) -> String {
        self.purpose().map(|purpose| style.wrap("  Job      ", &purpose)).unwrap_or_default()
    }

    /// Reads on from "it".
    pub(crate) fn purpose(self) -> Option<String> {
        let job = self.job().filter(|_| !self.plan.is_empty())?;
        let left = match self.unplanned().len() {
            0 => String::new(),
            left => format!(", but leaves out {}", count(left, "partition")),
        };
        Some(achievement(job, self) + &left)
    }

    /// Every partition that is left out, grouped by reason, the largest group first.
    pub(crate) fn unplanned_section(self, style: Style) -> String {
        let mut left: Vec<&Unplanned> = self.unplanned().iter().collect();
        left.sort_by_key(|it| (&it.reason, &it.name));
        let mut groups: Vec<&[&Unplanned]> = left.chunk_by(|a, b| a.reason == b.reason).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let (shown, _) = style.capped(&groups, MOST_REASONS);
        let left_out = groups[shown.len()..].iter().map(|group| group.len()).sum();
        let group = |group: &&[&Unplanned]| {
            let (names, left_out) = style.capped(group, MOST_PARTITIONS_OF_A_REASON);
            style.wrap("  ", &names.iter().map(|it| it.name.to_string()).collect::<Vec<_>>().join(", "))
                + &style.more("  ", left_out, "partitions")
                + &style.wrap("    Why:  ", &printable(&group[0].reason))
        };
        let body = paragraphs(shown.iter().map(group).chain([style.more("  ", left_out, "partitions")]));
        section(style, "Left out of the plan", &body)
    }

    pub(crate) fn unplanned_json(self) -> Value {
        let entry =
            |it: &Unplanned| json!({"topic": it.name.topic, "partition": it.name.partition, "reason": it.reason});
        self.unplanned().iter().map(entry).collect()
    }
}

/// The headline of a plan, without its full stop. `steps` is such as `3 moves`.
pub(crate) fn outcome(job: PlanKind, judged: Judged<'_>, steps: &str) -> (Tone, String) {
    let means = match () {
        () if judged.verdict.copies.is_empty() && judged.plan.cuts().is_empty() => ", and copies nothing".into(),
        () if judged.has_stuck() => format!(" with at most {steps}"),
        () => format!(" with {steps}"),
    };
    let left = count(judged.unplanned().len(), "partition");
    let it = judged.subject();
    match (judged.plan.is_empty(), judged.unplanned().is_empty()) {
        (true, true) => (Tone::Good, judged.nothing_to_do(&why_empty(job, judged))),
        (true, false) => (Tone::Warning, format!("{it} is empty: it had to leave out {left}")),
        (false, true) => (Tone::Good, format!("{it} {}{means}", achievement(job, judged))),
        (false, false) => {
            (Tone::Warning, format!("{it} falls short by {left}. It {}{means}", achievement(job, judged)))
        }
    }
}

fn achievement(job: PlanKind, judged: Judged<'_>) -> String {
    let partitions = count(judged.plan.reassignments().count(), "partition");
    match job {
        PlanKind::Repair => {
            let origins = || judged.plan.origins().iter();
            let spread = origins().filter(|it| it.moves.iter().any(|it| it.reason == Reason::RackSpread)).count();
            let stuck = origins().filter(|it| !it.stuck.is_empty()).count();
            let others = match (origins().count().saturating_sub(spread + stuck), spread) {
                (0, 0) if stuck > 0 => None,
                (lost, 0) => Some(format!("replaces the lost replicas of {}", count(lost, "partition"))),
                (0, _) => Some(format!("spreads {} over the racks", count(spread, "partition"))),
                (lost, _) => Some(format!(
                    "replaces the lost replicas of {} and spreads {spread} more over the racks",
                    count(lost, "partition")
                )),
            };
            let frees = (stuck > 0).then(|| format!("frees the stuck followers of {}", count(stuck, "partition")));
            others.into_iter().chain(frees).collect::<Vec<_>>().join(", and ")
        }
        PlanKind::Drain if judged.unplanned().is_empty() => format!("empties {}", drained(judged)),
        PlanKind::Drain => format!("takes {partitions} off {}", drained(judged)),
        PlanKind::Replication => match judged.plan.reassignments().next() {
            Some(entry) => format!(
                "gives {partitions} of {} a replication factor of {}",
                printable(&entry.name.topic),
                entry.replicas.len()
            ),
            None => "changes no replication factor".to_owned(),
        },
        PlanKind::Demote => format!("takes leadership off {} by changing {partitions}", demoted(judged)),
        _ => format!("evens out the leaders by changing {partitions}"),
    }
}

fn why_empty(job: PlanKind, judged: Judged<'_>) -> String {
    let options = judged.options;
    let is_narrowed =
        !(options.include_topics.is_empty() && options.exclude_topics.is_empty() && options.exclude_brokers.is_empty());
    let scope = if is_narrowed { ", apart from what is excluded" } else { "" };
    match job {
        PlanKind::Repair if options.spread_racks => {
            let racks = if judged.snapshot.brokers.iter().any(|broker| broker.rack.is_some()) {
                "every partition that is in sync and at rest is spread as well as the usable racks allow"
            } else {
                "no broker names a rack to spread over"
            };
            format!("{racks}, and no replica is on a dead broker or a failed disk{scope}")
        }
        PlanKind::Repair => format!("no replica is on a dead broker or a failed disk{scope}"),
        PlanKind::Drain => format!("no replica is on {}", drained(judged)),
        PlanKind::Replication => "every partition has that many replicas, or is moving to that many".to_owned(),
        PlanKind::Demote => format!("no partition is led by {}, or prefers it{scope}", demoted(judged)),
        _ => format!(
            "no reordering or election of the partitions that are in sync and at rest makes the leaders more even{scope}"
        ),
    }
}

fn demoted(judged: Judged<'_>) -> String {
    broker_list(judged.options.demote.iter().copied())
}

/// Such as `brokers 1, 2 and broker 3 /data/1`.
fn drained(judged: Judged<'_>) -> String {
    let (whole, dirs): (Vec<_>, Vec<_>) = judged.options.drain.iter().partition(|site| site.log_dir.is_none());
    let whole: BTreeSet<BrokerId> = whole.iter().map(|site| site.broker).collect();
    let brokers = (!whole.is_empty()).then(|| broker_list(whole));
    brokers.into_iter().chain(dirs.iter().map(ToString::to_string)).collect::<Vec<_>>().join(" and ")
}
