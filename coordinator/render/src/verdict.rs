//! The view of a check, and the parts of it that the view of a plan shares: findings and moves.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_check::{DiskOutcome, Finding, ReplicaCopy, Rule, Severity, Standing, Verdict};
use ballast_diagnose::Assessment;
use ballast_formats::units::rough_duration;
use ballast_model::{BrokerId, Bytes, Goal, Options, Percent, Plan, PlanKind, Reason, Site, Snapshot, TopicPartition};
use serde_json::Value;

use crate::cuts::Cuts;
use crate::disks::share;
use crate::layout::{Align, Style, Table, Tone, count, paragraphs, section};
use crate::leaders::role_name;

/// The cap is for each rule, so that a thousand findings of one kind cannot hide one of another.
const MOST_FINDINGS_OF_A_RULE: usize = 5;
/// The list fits on one screen.
const MOST_MOVES: usize = 20;

/// An assessment with its main parts at hand. The pieces of every view of a plan are its methods.
#[derive(Clone, Copy)]
pub(crate) struct Judged<'a> {
    pub snapshot: &'a Snapshot,
    pub plan: &'a Plan,
    pub verdict: &'a Verdict,
    pub options: &'a Options,
    pub assessment: &'a Assessment<'a>,
}

impl<'a> Judged<'a> {
    pub(crate) fn of(assessment: &'a Assessment<'a>) -> Self {
        let &Assessment { snapshot, plan, verdict, options, .. } = assessment;
        Self { snapshot, plan, verdict, options, assessment }
    }
}

pub fn verdict_text(assessment: &Assessment<'_>, style: Style) -> String {
    let judged = Judged::of(assessment);
    let (tone, ruling) = ruling(judged);
    let mut top = judged.headline(style, tone, &format!("{ruling} {}", effect(judged))) + &judged.job_line(style);
    if !judged.verdict.copies.is_empty() {
        top += &(style.wrap("  Copies   ", &judged.copying()) + &judged.rack_line(style));
    }
    top += &judged.duration_line(style);
    let cuts = Cuts::of(judged);
    top += &(cuts.lines(style) + &judged.goal_lines(style) + &judged.leader_line(style) + &judged.traffic_line(style));
    paragraphs([top, judged.sections(&cuts, style)])
}

pub fn verdict_json(assessment: &Assessment<'_>) -> Value {
    Judged::of(assessment).json()
}

/// What [`verdict_text`] opens with.
pub fn verdict_ruling(assessment: &Assessment<'_>) -> String {
    let judged = Judged::of(assessment);
    judged.outage().into_iter().chain([ruling(judged).1]).collect::<Vec<_>>().join(" ")
}

pub(crate) fn ruling(judged: Judged<'_>) -> (Tone, String) {
    let passed = |tone, claim| judged.qualified(tone, claim, judged.misses("the plan"));
    match (judged.verdict.errors().count(), judged.verdict.warnings().count()) {
        (0, 0) => passed(Tone::Good, "No rule is broken".to_owned()),
        (0, warnings) => passed(Tone::Warning, format!("No errors, but {}", count(warnings, "warning"))),
        (errors, 0) => (Tone::Bad, format!("Do not run this plan: {}.", count(errors, "error"))),
        (errors, warnings) => {
            (Tone::Bad, format!("Do not run this plan: {} and {}.", count(errors, "error"), count(warnings, "warning")))
        }
    }
}

pub(crate) fn effect(judged: Judged<'_>) -> String {
    let verdict = judged.verdict;
    let idle = [(judged.in_place().len(), "already in place"), (verdict.under_way.len(), "already under way")];
    let idle: Vec<String> = idle.iter().filter(|(n, _)| *n > 0).map(|(n, state)| format!("{n} {state}")).collect();
    // After a sentence about a disk, "it" would be that disk.
    let it = if verdict.has_errors() || verdict.gaps.above_hard_limit.is_empty() { "It" } else { "The plan" };
    match judged.contents() {
        _ if judged.plan.is_empty() => "The file lists no partitions.".to_owned(),
        contents if idle.is_empty() => format!("{it} {contents}."),
        contents => format!("{it} {contents}, with {}.", idle.join(" and ")),
    }
}

impl<'a> Judged<'a> {
    /// What the views of a check and of a plan both say below their top lines.
    pub(crate) fn sections(self, cuts: &Cuts<'_>, style: Style) -> String {
        paragraphs([
            self.findings(style),
            cuts.sections(style),
            self.unplanned_section(style),
            self.moves(style),
            self.changes(style),
            self.leader_table(style),
            self.traffic_table(style),
            self.disks(style),
        ])
    }

    pub(crate) fn is_trim(self) -> bool {
        self.plan.kind() == Some(PlanKind::Trim)
    }

    /// Such as `cuts 1 topic and lists 3 partitions`.
    pub(crate) fn contents(self) -> String {
        let entries = self.plan.reassignments().count();
        let lists = format!("lists {}", count(entries, "partition"));
        match (self.plan.cuts().len(), entries) {
            (0, _) => lists,
            (cuts, 0) => format!("cuts {}", count(cuts, "topic")),
            (cuts, _) => format!("cuts {} and {lists} to move", count(cuts, "topic")),
        }
    }

    /// An empty first wave, which stands for the cuts, has a number but does not make a second.
    pub(crate) fn has_several_waves(self) -> bool {
        self.plan.waves.iter().filter(|wave| !wave.is_empty()).count() > 1
    }

    pub(crate) fn all_moves_wait(self) -> bool {
        self.plan.waves.first().is_some_and(Vec::is_empty)
    }

    pub(crate) fn counted_disks(self) -> impl Iterator<Item = &'a DiskOutcome> {
        self.verdict.disks.iter().filter(|disk| disk.standing != Standing::Excluded)
    }

    pub(crate) fn has_several_log_dirs(self, broker: BrokerId) -> bool {
        self.snapshot.broker(broker).is_some_and(|broker| broker.log_dirs().nth(1).is_some())
    }

    pub(crate) fn copying(self) -> String {
        let copies = &self.verdict.copies;
        let text = format!("{} in {}", self.verdict.copied_bytes, count(copies.len(), "move"));
        match copies.iter().filter(|copy| copy.bytes.is_none()).count() {
            0 => text,
            unknown => format!("at least {text}, {unknown} of unknown size"),
        }
    }

    /// Kafka copies from the leader, so even a replica that stays in its rack may cross.
    pub(crate) fn rack_crossing(self) -> String {
        match self.verdict.cross_rack_bytes {
            Some(Bytes::ZERO) => "no copy crosses racks".to_owned(),
            Some(bytes) => format!("{bytes} crosses racks, since each copy comes from its leader"),
            None => "unknown how much crosses racks, since not every broker names one".to_owned(),
        }
    }

    pub(crate) fn rack_line(self, style: Style) -> String {
        style.wrap("  Racks    ", &self.rack_crossing())
    }

    /// None if there is nothing to do, or only to wait and see whether a stuck follower recovers.
    pub(crate) fn duration(self) -> Option<String> {
        let is_open_ended = self.verdict.copies.is_empty() && self.has_stuck();
        let seconds = Some(self.verdict.estimated_seconds).filter(|&seconds| seconds > 0 && !is_open_ended)?;
        Some(rough_duration(Duration::from_secs(seconds)))
    }

    pub(crate) fn duration_line(self, style: Style) -> String {
        let Some(time) = self.duration() else { return String::new() };
        let pace = (!self.verdict.copies.is_empty()).then(|| format!(" at {} a broker", self.options.throttle));
        style.wrap("  Takes    ", &format!("about {time}{}", pace.unwrap_or_default()))
    }

    /// Of every live disk, even one that is excluded or draining. None if no size is known.
    pub(crate) fn fullest(self, bytes: fn(&DiskOutcome) -> Bytes) -> Option<Percent> {
        self.verdict.disks.iter().map(|disk| share(disk, bytes(disk))).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// How the fullest disk fares.
    pub(crate) fn fullest_change(self) -> Option<String> {
        let (before, after) = self.fullest(|disk| disk.before_bytes).zip(self.fullest(|disk| disk.after_bytes))?;
        let unmoved = self.fullest(|disk| disk.unmoved_bytes.unwrap_or_default()).unwrap_or(after);
        Some(match self.options.horizon() {
            Some(_) if self.plan.is_empty() => format!("{before} now; forecast {after}"),
            Some(_) => format!("{before} now; forecast {after}, or {unmoved} without this plan"),
            None if before == after && self.plan.is_empty() => before.to_string(),
            None => format!("{before} before, {after} after"),
        })
    }

    pub(crate) fn goal_lines(self, style: Style) -> String {
        let Some(change) = self.fullest_change() else { return String::new() };
        let horizon = self.options.horizon().map(|time| {
            style.wrap("  Horizon  ", &format!("disks are judged by a forecast for {} from now", rough_duration(time)))
        });
        let horizon = horizon.unwrap_or_default();
        match self.job() {
            Some(job) if job.only_reorders() => return String::new(),
            Some(_) => {
                return horizon
                    + &style.wrap("  Fullest  ", &format!("{change} (hard limit {})", self.options.hard_limit));
            }
            None => {}
        }
        let band = self.verdict.band;
        let goal = match self.options.goal {
            Goal::Tolerance(_) => format!("{} to {}", band.low, band.high),
            Goal::MaxUsed(_) => format!("up to {}", band.high),
        };
        horizon
            + &style.wrap("  Fullest  ", &change)
            + &style
                .wrap("  Band     ", &format!("{goal} (mean {}, hard limit {})", band.mean, self.options.hard_limit))
    }

    pub(crate) fn findings(self, style: Style) -> String {
        let list = |severity, title| self.findings_of(severity, title, style);
        paragraphs([list(Severity::Error, "Errors"), list(Severity::Warning, "Warnings")])
    }

    pub(crate) fn findings_of(self, severity: Severity, title: &str, style: Style) -> String {
        let of_a_rule = self.verdict.findings.chunk_by(|a, b| (a.severity, a.rule) == (b.severity, b.rule));
        let lists = of_a_rule.filter(|findings| findings[0].severity == severity);
        section(style, title, &lists.map(|findings| finding_list(findings, style)).collect::<String>())
    }

    pub(crate) fn moves(self, style: Style) -> String {
        let reasons = self.reasons();
        let (shown, left_out) = style.capped(&self.verdict.copies, MOST_MOVES);
        let waves = self.plan.waves.len();
        let wave = |copies: &[ReplicaCopy]| {
            let title = if self.has_several_waves() {
                format!("Moves, wave {} of {waves}", copies[0].wave)
            } else {
                "Moves".into()
            };
            section(style, &title, &self.move_list(copies, &reasons, style))
        };
        paragraphs(shown.chunk_by(|a, b| a.wave == b.wave).map(wave)) + &style.more("  ", left_out, "moves")
    }

    pub(crate) fn reasons(self) -> Reasons<'a> {
        let origins = self.plan.origins().iter();
        origins
            .flat_map(|origin| origin.moves.iter().map(|step| ((&origin.name, step.to.broker), step.reason)))
            .collect()
    }

    fn move_list(self, copies: &[ReplicaCopy], reasons: &Reasons<'_>, style: Style) -> String {
        let forecast = if self.options.horizon().is_some() { " (forecast)" } else { "" };
        let why = if reasons.is_empty() { String::new() } else { format!("REASON{}", forecast.to_uppercase()) };
        let takes = if copies.iter().any(|copy| copy.takes.is_some()) { "TAKES" } else { "" };
        let left = |heading| (heading, Align::Left);
        let columns = [left("PARTITION"), ("SIZE", Align::Right), left("FROM"), left("TO"), left(takes), left(&why)];
        let mut table = Table::headed(style, &columns);
        let mut stacked = String::new();
        for copy in copies {
            let size = copy.bytes.map_or("unknown".to_owned(), |bytes| bytes.to_string());
            let from = copy.from.as_ref().map_or("(new)".to_owned(), |from| self.site(from));
            let to = self.site(&copy.to);
            let reason = reasons.get(&(&copy.partition, copy.to.broker)).map(Reason::to_string);
            let because = reason.as_ref().map(|reason| format!(", {reason}{forecast}")).unwrap_or_default();
            let role = copy.takes.map(role_name);
            let mark = role.map(|role| format!(", takes the {role}")).unwrap_or_default();
            stacked += &format!("  {} ({size})\n", copy.partition);
            stacked += &style.wrap("      ", &format!("{from} -> {to}{mark}{because}"));
            table.row([
                copy.partition.to_string(),
                size,
                from,
                to,
                role.unwrap_or_default().to_owned(),
                reason.unwrap_or_default(),
            ]);
        }
        if fits(&table, style) { table.render("  ") } else { stacked }
    }

    /// A log dir is named only where the broker has several.
    pub(crate) fn site(self, site: &Site) -> String {
        match (self.has_several_log_dirs(site.broker), &site.log_dir) {
            (false, _) => format!("broker {}", self.broker_id(site.broker)),
            (true, _) if self.is_imagined(site.broker) => format!("{site} (imagined)"),
            (true, None) => format!("{site} (any)"),
            (true, Some(_)) => site.to_string(),
        }
    }
}

/// Why a partition is copied to a broker.
pub(crate) type Reasons<'a> = BTreeMap<(&'a TopicPartition, BrokerId), Reason>;

pub(crate) fn finding_sentence(finding: &Finding) -> String {
    let rule = rule_name(finding.rule).map(|name| format!("{name}: ")).unwrap_or_default();
    format!("{rule}{}", finding.message)
}

/// The placement rules, each in the words of its name in JSON.
fn rule_name(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::FollowersOnly => "Followers only",
        Rule::RepeatedBroker => "Repeated broker",
        Rule::UnfitTarget => "Unfit target",
        Rule::EligibleLeaderTarget => "Eligible leader as target",
        Rule::ReplicationFactor => "Replication factor",
        Rule::RackSpread => "Rack spread",
        Rule::UnderReplicated => "Under-replicated",
        Rule::AlreadyMoving => "Already moving",
        Rule::UnmeasuredReplica => "Unmeasured replica",
        Rule::HardLimit => "Hard limit",
        Rule::UnmeasuredCopy => "Unmeasured copy",
        Rule::TopicSpread => "Topic spread",
        Rule::UnnamedLogDir => "Unnamed log dir",
        _ => return None,
    })
}

fn finding_list(findings: &[Finding], style: Style) -> String {
    let (shown, left_out) = style.capped(findings, MOST_FINDINGS_OF_A_RULE);
    let item = |finding: &Finding| style.wrap("  - ", &finding_sentence(finding));
    shown.iter().map(item).collect::<String>() + &style.more("    ", left_out, "like these")
}

pub(crate) fn fits(table: &Table, style: Style) -> bool {
    table.width() + "  ".len() <= style.width
}
