//! The view of a check, and the parts of it that the view of a plan shares: findings, moves and disks.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_check::{DiskOutcome, Finding, ReplicaCopy, Severity, Site, Standing, Verdict};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::{BrokerId, Bytes, Goal, Options, Percent, Plan, PlanKind, Reason, Snapshot, TopicPartition};
use serde_json::{Value, json};

use crate::cuts::Cuts;
use crate::job::Job;
use crate::layout::{Align, Style, Table, Tone, count};

/// The cap is for each rule, so that a thousand findings of one kind cannot hide one of another.
const MOST_FINDINGS_OF_A_RULE: usize = 5;
/// Each of these lists fits on one screen.
const MOST_MOVES: usize = 20;
const MOST_DISKS: usize = 20;
const BAR_CELLS: usize = 16;

/// A plan, with all that it was judged by.
#[derive(Clone, Copy)]
pub(crate) struct Judged<'a> {
    pub snapshot: &'a Snapshot,
    pub plan: &'a Plan,
    pub verdict: &'a Verdict,
    pub options: &'a Options,
}

pub fn verdict_text(snapshot: &Snapshot, plan: &Plan, verdict: &Verdict, options: &Options, style: Style) -> String {
    let judged = Judged { snapshot, plan, verdict, options };
    let (tone, ruling) = ruling(verdict);
    let mut top = headline(style, tone, &format!("{ruling} {}", effect(judged))) + &judged.job_line(style);
    if !verdict.copies.is_empty() {
        top += &style.wrap("  Copies   ", &judged.copying());
        top += &judged.duration_line(options.throttle.time_to_copy(verdict.busiest.bytes()), style);
    }
    let cuts = Cuts::of(judged);
    top += &(cuts.lines(style) + &judged.goal_lines(style));
    paragraphs([
        top,
        judged.findings(style),
        cuts.sections(style),
        judged.unplanned_section(style),
        judged.moves(style),
        judged.changes(style),
        judged.disks(style),
    ])
}

pub fn verdict_json(snapshot: &Snapshot, plan: &Plan, verdict: &Verdict, options: &Options) -> Value {
    Judged { snapshot, plan, verdict, options }.json()
}

fn ruling(verdict: &Verdict) -> (Tone, String) {
    match (verdict.errors().count(), verdict.warnings().count()) {
        (0, 0) => (Tone::Good, "No rule is broken.".to_owned()),
        (0, warnings) => (Tone::Warning, format!("No errors, but {}.", count(warnings, "warning"))),
        (errors, 0) => (Tone::Bad, format!("Do not run this plan: {}.", count(errors, "error"))),
        (errors, warnings) => {
            (Tone::Bad, format!("Do not run this plan: {} and {}.", count(errors, "error"), count(warnings, "warning")))
        }
    }
}

fn effect(judged: Judged<'_>) -> String {
    let verdict = judged.verdict;
    let idle = [(judged.in_place().len(), "already in place"), (verdict.under_way.len(), "already under way")];
    let idle: Vec<String> = idle.iter().filter(|(n, _)| *n > 0).map(|(n, state)| format!("{n} {state}")).collect();
    match judged.contents() {
        _ if judged.plan.is_empty() => "The file lists no partitions.".to_owned(),
        contents if idle.is_empty() => format!("It {contents}."),
        contents => format!("It {contents}, with {}.", idle.join(" and ")),
    }
}

pub(crate) fn headline(style: Style, tone: Tone, text: &str) -> String {
    style.wrap("", text).lines().map(|line| style.paint(tone, line) + "\n").collect()
}

pub(crate) fn section(style: Style, title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{}\n{body}", style.paint(Tone::Heading, title)) }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

impl<'a> Judged<'a> {
    pub(crate) fn is_trim(self) -> bool {
        self.plan.info.as_ref().is_some_and(|info| info.kind == PlanKind::Trim)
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

    pub(crate) fn duration_line(self, time: Duration, style: Style) -> String {
        let (time, throttle) = (rough_duration(time), self.options.throttle);
        style.wrap("  Takes    ", &format!("about {time} at {throttle} a broker"))
    }

    pub(crate) fn goal_lines(self, style: Style) -> String {
        let fullest = |bytes: fn(&DiskOutcome) -> Bytes| {
            self.counted_disks().map(|disk| share(disk, bytes(disk))).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let Some((before, after)) = fullest(|disk| disk.before_bytes).zip(fullest(|disk| disk.after_bytes)) else {
            return String::new();
        };
        let change = if before == after { before.to_string() } else { format!("{before} before, {after} after") };
        match self.job() {
            Some(Job::Leaders) => return String::new(),
            Some(_) => return style.wrap("  Fullest  ", &format!("{change} (hard limit {})", self.options.hard_limit)),
            None => {}
        }
        let band = self.verdict.band;
        let goal = match self.options.goal {
            Goal::Tolerance(_) => format!("{} to {}", band.low, band.high),
            Goal::MaxUsed(_) => format!("up to {}", band.high),
        };
        style.wrap("  Fullest  ", &change)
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

    fn reasons(self) -> Reasons<'a> {
        let origins = self.plan.info.iter().flat_map(|info| &info.origins);
        origins
            .flat_map(|origin| origin.moves.iter().map(|step| ((&origin.name, step.to.broker), step.reason)))
            .collect()
    }

    fn move_list(self, copies: &[ReplicaCopy], reasons: &Reasons<'_>, style: Style) -> String {
        let why = if reasons.is_empty() { "" } else { "REASON" };
        let left = |heading| (heading, Align::Left);
        let columns = [left("PARTITION"), ("SIZE", Align::Right), left("FROM"), left("TO"), left(why)];
        let mut table = Table::headed(style, &columns);
        let mut stacked = String::new();
        for copy in copies {
            let size = copy.bytes.map_or("unknown".to_owned(), |bytes| bytes.to_string());
            let from = copy.from.as_ref().map_or("(new)".to_owned(), |from| self.site(from));
            let to = self.site(&copy.to);
            let reason = reasons.get(&(&copy.partition, copy.to.broker)).map(Reason::to_string);
            let because = reason.as_ref().map(|reason| format!(", {reason}")).unwrap_or_default();
            stacked += &format!("  {} ({size})\n", copy.partition);
            stacked += &style.wrap("      ", &format!("{from} -> {to}{because}"));
            table.row([copy.partition.to_string(), size, from, to, reason.unwrap_or_default()]);
        }
        if fits(&table, style) { table.render("  ") } else { stacked }
    }

    /// A log dir is named only where the broker has several.
    pub(crate) fn site(self, site: &Site) -> String {
        match (self.has_several_log_dirs(site.broker), &site.log_dir) {
            (false, _) => format!("broker {}", site.broker),
            (true, None) => format!("{site} (any)"),
            (true, Some(_)) => site.to_string(),
        }
    }

    pub(crate) fn disks(self, style: Style) -> String {
        if self.job().is_some_and(|job| job == Job::Leaders || self.plan.is_empty() && self.unplanned().is_empty()) {
            return String::new();
        }
        let mut disks: Vec<&DiskOutcome> = self.verdict.disks.iter().collect();
        // What a cap keeps is what needs a look: disks in trouble, then those that change, fullest first.
        sort_fullest_first(&mut disks, |disk| disk.peak_bytes);
        disks.sort_by_key(|disk| {
            let [above, below] =
                [Standing::Above, Standing::Below].map(|side| disk.standing == side && self.job().is_none());
            (!self.passes_hard_limit(disk), !self.is_draining(&disk.disk), !above, !below, is_untouched(disk))
        });
        let (shown, left_out) = style.capped(&disks, MOST_DISKS);
        let mut shown = shown.to_vec();
        sort_fullest_first(&mut shown, |disk| disk.before_bytes);

        let mut body = String::new();
        if !shown.is_empty() {
            let with_bars = self.disk_table(&shown, true, style);
            body +=
                &if fits(&with_bars, style) { with_bars } else { self.disk_table(&shown, false, style) }.render("  ");
        }
        body += &style.more("  ", left_out, "disks");
        if shown.iter().any(|disk| disk.worst_case) {
            body += &style.wrap("  * ", "At worst: if every copy with no named log dir lands on this disk.");
        }
        let all = self.snapshot.brokers.iter().map(|broker| broker.disks.len().max(1)).sum::<usize>();
        if let unmeasured @ 1.. = all.saturating_sub(disks.len()) {
            body += &style
                .wrap("  ", &format!("Not counted: {} (down, offline or of unknown size).", count(unmeasured, "disk")));
        }
        section(style, "Disks", &body)
    }

    fn passes_hard_limit(self, disk: &DiskOutcome) -> bool {
        disk.peak_bytes > disk.before_bytes && disk.peak_bytes > self.options.hard_limit.of(disk.capacity_bytes)
    }

    fn disk_table(self, disks: &[&DiskOutcome], with_bars: bool, style: Style) -> Table {
        let rack = |disk: &DiskOutcome| self.snapshot.broker(disk.disk.broker)?.rack.as_deref();
        let has_peak = |disk: &DiskOutcome| disk.peak_bytes > disk.before_bytes.max(disk.after_bytes);
        let (racks, peaks) = (disks.iter().any(|disk| rack(disk).is_some()), disks.iter().any(|disk| has_peak(disk)));
        let columns = [
            ("DISK", Align::Left),
            (if racks { "RACK" } else { "" }, Align::Left),
            ("BEFORE", Align::Right),
            (if peaks { "PEAK" } else { "" }, Align::Right),
            ("AFTER", Align::Right),
            ("", Align::Left),
            ("", Align::Left),
        ];
        let mut table = Table::headed(style, &columns);
        for disk in disks {
            let (tone, state) = self.state(disk);
            let after = share(disk, disk.after_bytes);
            table.row([
                self.site(&Site { broker: disk.disk.broker, log_dir: Some(disk.disk.log_dir.clone()) }),
                printable(rack(disk).unwrap_or_default()).into_owned(),
                share(disk, disk.before_bytes).to_string(),
                if has_peak(disk) { share(disk, disk.peak_bytes).to_string() } else { String::new() },
                format!("{}{after}", if disk.worst_case { "*" } else { "" }),
                if with_bars { style.bar(after, BAR_CELLS, tone) } else { String::new() },
                style.paint(tone, state),
            ]);
        }
        table
    }

    fn state(self, disk: &DiskOutcome) -> (Tone, &'static str) {
        match disk.standing {
            _ if disk.after_bytes > self.options.hard_limit.of(disk.capacity_bytes) => (Tone::Bad, "above hard limit"),
            _ if self.passes_hard_limit(disk) => (Tone::Bad, "passes hard limit"),
            Standing::Excluded if self.is_draining(&disk.disk) => (Tone::Plain, "draining"),
            Standing::Above | Standing::Below | Standing::Settled if self.job().is_some() => (Tone::Plain, ""),
            Standing::Above => (Tone::Warning, "above band"),
            Standing::Below => (Tone::Warning, "below band"),
            Standing::Excluded => (Tone::Faint, "excluded"),
            Standing::Settled => (Tone::Good, "settled"),
        }
    }

    /// Spelled out field by field, so that renaming a type's field cannot break a script.
    pub(crate) fn json(self) -> Value {
        let Self { snapshot, verdict, options, .. } = self;
        let reasons = self.reasons();
        let band = verdict.band;
        let mut view = json!({
            "version": 1,
            "cluster_id": snapshot.cluster_id,
            "kind": self.plan.info.as_ref().map(|info| info.kind),
            "has_errors": verdict.has_errors(),
            "settled": verdict.is_settled(),
            "band": {"low_percent": band.low, "high_percent": band.high, "mean_percent": band.mean},
            "hard_limit_percent": options.hard_limit,
            "copied_bytes": verdict.copied_bytes,
            "floor_bytes": verdict.floor_bytes,
            "throttle_bytes_per_second": options.throttle,
            "estimated_seconds": options.throttle.time_to_copy(verdict.busiest.bytes()).as_secs(),
            "waves": self.plan.waves.len(),
            "findings": verdict.findings.iter().map(finding_json).collect::<Value>(),
            "moves": verdict.copies.iter().map(|copy| move_json(copy, &reasons)).collect::<Value>(),
            "disks": verdict.disks.iter().map(|disk| disk_json(disk, self.is_draining(&disk.disk))).collect::<Value>(),
            "in_place": self.in_place(),
            "under_way": verdict.under_way,
            "unplanned": self.unplanned_json(),
        });
        self.add_changes_to(&mut view);
        Cuts::of(self).add_to(&mut view);
        view
    }
}

/// Why a partition is copied to a broker.
type Reasons<'a> = BTreeMap<(&'a TopicPartition, BrokerId), Reason>;

fn finding_list(findings: &[Finding], style: Style) -> String {
    let (shown, left_out) = style.capped(findings, MOST_FINDINGS_OF_A_RULE);
    let item = |finding: &Finding| {
        let rule = finding.rule.number().map(|number| format!("Rule {number}: ")).unwrap_or_default();
        style.wrap("  - ", &format!("{rule}{}", finding.message))
    };
    shown.iter().map(item).collect::<String>() + &style.more("    ", left_out, "like these")
}

fn fits(table: &Table, style: Style) -> bool {
    table.width() + "  ".len() <= style.width
}

fn share(disk: &DiskOutcome, bytes: Bytes) -> Percent {
    bytes.percent_of(disk.capacity_bytes)
}

fn sort_fullest_first(disks: &mut [&DiskOutcome], bytes: fn(&DiskOutcome) -> Bytes) {
    disks.sort_by(|a, b| share(b, bytes(b)).0.total_cmp(&share(a, bytes(a)).0).then_with(|| a.disk.cmp(&b.disk)));
}

fn is_untouched(disk: &DiskOutcome) -> bool {
    disk.before_bytes == disk.peak_bytes && disk.before_bytes == disk.after_bytes
}

fn finding_json(finding: &Finding) -> Value {
    json!({
        "severity": finding.severity,
        "rule": finding.rule,
        "rule_number": finding.rule.number(),
        "topic": finding.partition.as_ref().map(|name| &name.topic),
        "partition": finding.partition.as_ref().map(|name| name.partition),
        "message": finding.message,
    })
}

fn move_json(copy: &ReplicaCopy, reasons: &Reasons<'_>) -> Value {
    let site = |site: &Site| json!({"broker": site.broker, "log_dir": site.log_dir});
    json!({
        "topic": copy.partition.topic,
        "partition": copy.partition.partition,
        "wave": copy.wave,
        "from": copy.from.as_ref().map(site),
        "to": site(&copy.to),
        "bytes": copy.bytes,
        "reason": reasons.get(&(&copy.partition, copy.to.broker)),
    })
}

fn disk_json(disk: &DiskOutcome, is_draining: bool) -> Value {
    json!({
        "broker": disk.disk.broker,
        "log_dir": disk.disk.log_dir,
        "capacity_bytes": disk.capacity_bytes,
        "before_bytes": disk.before_bytes,
        "peak_bytes": disk.peak_bytes,
        "after_bytes": disk.after_bytes,
        "worst_case": disk.worst_case,
        "standing": if is_draining { json!("draining") } else { json!(disk.standing) },
    })
}
