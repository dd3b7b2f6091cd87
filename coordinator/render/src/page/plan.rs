//! A plan as `check` judges it: the ruling, the cost, every disk before and after, and the moves.

use std::collections::{BTreeMap, BTreeSet};

use ballast_check::{DiskOutcome, Leadership, ReplicaCopy, Rule, Severity, Standing};
use ballast_formats::units::rough_duration;
use ballast_model::PlanKind;
use ballast_model::{Bytes, Reason};
use maud::{Markup, html};

use super::brokers::{BrokerIndex, capped_disks};
use super::disks::{FEW_BARS, Level, MOST_BARS, MOST_ROWS, disk_table, rack_name, spread_table};
use super::gauge::{Fill, Scale};
use super::parts::{
    MOST_LISTED, Section, bullets, command, fold, group_heading, grouped_table, known, marked, more, some_of, table,
    tile,
};
use super::prose::{broker, ids, prose, words};
use super::top::settled_tile;
use super::{cuts, topics};
use crate::cuts::Cuts;
use crate::disks::{ABOVE_HARD_LIMIT, share, sort_fullest_first};
use crate::headline::capitalized;
use crate::layout::{Style, Tone, count};
use crate::leaders::{LeaderAdvice, differ_from_preferred, role_name};
use crate::stock::{PlanFiles, apply_line, missing_address};
use crate::verdict::{Judged, effect, finding_sentence, ruling};

/// More moves than this are folded.
pub(super) const MOST_OPEN_MOVES: usize = 30;
/// About half a megabyte.
const MOST_MOVES: usize = 2_000;
const OUTCOME: &str = "outcome";

impl Judged<'_> {
    /// Whether it does all that the plan which the page would advise is for.
    pub(super) fn needs_no_other(self, needs_repair: bool) -> bool {
        let Self { plan, verdict, .. } = self;
        let does_the_job = if needs_repair { self.job() == Some(PlanKind::Repair) } else { verdict.is_settled() };
        does_the_job && !verdict.has_errors() && !plan.is_empty() && verdict.gaps.is_empty()
    }

    /// Its names mean nothing here, so no figure of it would be true.
    fn is_of_another_cluster(self) -> bool {
        self.verdict.errors().any(|finding| finding.rule == Rule::OtherCluster)
    }
}

pub(super) fn card(judged: Judged<'_>, cuts: &Cuts<'_>, files: &PlanFiles, style: Style) -> Markup {
    let ((tone, ruling), alarm) = (ruling(judged), cuts::alarm(cuts));
    // A plan that deletes, or undoes a drain, is never ticked off as harmless.
    let deletes = !alarm.0.is_empty();
    let tone = if tone == Tone::Good && (deletes || judged.refill().is_some()) { Tone::Warning } else { tone };
    let of_a_rule = judged.verdict.findings.chunk_by(|a, b| (a.severity, a.rule) == (b.severity, b.rule));
    html! {
        section #plan .card.(tone.class()) {
            p.kicker {
                (marked(tone, "The plan"))
                @for file in &files.written { " " span.note { (file.to_string_lossy()) } }
            }
            @if let Some(outage) = judged.outage() { p.finding { (marked(Tone::Bad, "Outage")) " " span { (words(&outage)) } } }
            h2 { (words(&ruling)) " " (work(judged)) }
            @if let Some(purpose) = judged.purpose() { p { "It " (words(&purpose)) "." } }
            @if let Some(refill) = judged.refill() {
                p.finding { (marked(Tone::Warning, "Warning")) " " span { (words(&refill)) } }
            }
            @for findings in of_a_rule {
                @let (shown, left_out) = style.capped(findings, MOST_LISTED / 2);
                @for finding in shown {
                    @let (tone, word) = match finding.severity {
                        Severity::Error => (Tone::Bad, "Error"),
                        _ => (Tone::Warning, "Warning"),
                    };
                    p.finding { (marked(tone, word)) " " span { (prose(&finding_sentence(finding))) } }
                }
                (more(left_out, "like these"))
            }
            (alarm)
            @if !judged.is_of_another_cluster() {
                dl.tiles { (tiles(judged)) }
                @if !judged.verdict.copies.is_empty() { p.racks { (capitalized(&judged.rack_crossing())) "." } }
                @if let Some(facts) = judged.leader_facts() { p.leaders { (words(&capitalized(&facts))) "." } }
                @if let Some(facts) = judged.traffic_facts() { p { "Traffic: " (words(&facts)) "." } }
            }
            @if let Some(line) = apply_line(judged, files) {
                div.next {
                    h3 { "To run it" }
                    @if deletes {
                        p { "Give it to " code { "ballast apply" } ", which looks afresh and names the flag it needs." }
                    } @else {
                        (command(&line))
                        @if let Some(note) = missing_address(files) { p.note { (note) } }
                    }
                }
            }
            @if let Some(advice) = LeaderAdvice::of(judged, files) {
                div.next { h3 { (words(&advice.title)) } p { (advice.reach) } (command(&advice.command.line())) }
            }
        }
    }
}

/// It counts moves, as `plan` does, unless some of the plan has been done or must not be.
fn work(judged: Judged<'_>) -> String {
    let verdict = judged.verdict;
    let is_begun = !judged.in_place().is_empty() || !verdict.under_way.is_empty();
    if is_begun || verdict.has_errors() || verdict.copies.is_empty() || judged.has_stuck() {
        return effect(judged);
    }
    format!("The plan makes {}.", crate::plan::steps(judged))
}

fn tiles(judged: Judged<'_>) -> Markup {
    let Judged { verdict, options, .. } = judged;
    let pace = if verdict.copies.is_empty() {
        "Nothing is copied".to_owned()
    } else {
        format!("At {} a broker", options.throttle)
    };
    let fullest = judged.fullest(|disk| disk.after_bytes);
    let when = options.horizon().map_or("after".to_owned(), |time| format!("in {}, forecast", rough_duration(time)));
    let counted = judged.counted_disks().count();
    let settled = counted - verdict.unsettled().count();
    let kept_empty = judged.counted_disks().filter(|disk| judged.is_kept_empty(disk)).count();
    let topics: BTreeSet<_> = verdict.copies.iter().map(|copy| &copy.partition.topic).collect();
    let moves = format!("In {} of {}", count(verdict.copies.len(), "move"), count(topics.len(), "topic"));
    let moves = if verdict.copies.iter().all(|copy| copy.bytes.is_some()) { moves } else { judged.copying() };
    html! {
        (tile(&format!("Fullest disk {when}"), known(fullest), judged.fullest_change().unwrap_or_default()))
        @if let Some(time) = judged.duration() { (tile("Takes about", time, pace)) }
        @if !verdict.copies.is_empty() {
            (tile("Copies", verdict.copied_bytes, moves))
        }
        @if judged.job().is_none() {
            @let band = format!("Band {} to {}", verdict.band.low, verdict.band.high);
            (settled_tile(&format!("Settled disks {when}"), settled, counted, kept_empty, &band))
        }
    }
}

pub(super) fn sections(judged: Judged<'_>, cuts: &Cuts<'_>, style: Style) -> Vec<Section> {
    if judged.is_of_another_cluster() {
        return Vec::new();
    }
    let sections = [
        ("cuts", "Cuts", cuts::list(judged, cuts, style)),
        (OUTCOME, "Before and after", outcome(judged, style)),
        ("left", "What the plan leaves", left(judged, style)),
        ("topics", "Topics", topics::list(judged)),
        ("moves", "Moves", moves(judged, style)),
        ("changes", "Changes that copy nothing", changes(judged, style)),
        ("leaders", "Leaders", leaders(judged, style)),
        ("traffic-after", "Traffic before and after", super::traffic::of_plan(judged, style)),
    ];
    sections.into_iter().filter(|it| !it.2.0.is_empty()).map(|(id, title, body)| Section { id, title, body }).collect()
}

fn outcome(judged: Judged<'_>, style: Style) -> Markup {
    let band = judged.job().is_none().then_some(judged.verdict.band);
    let scale = Scale { band, hard_limit: judged.options.hard_limit };
    let mut disks = judged.disks_by_urgency();
    disks.sort_by_key(|disk| level_after(judged, disk).1 != Fill::Over);
    let (mut shown, is_large) = (capped_disks(&disks, |it| it.disk.broker, style), disks.len() > MOST_BARS);
    sort_fullest_first(&mut shown, |disk| disk.before_bytes);
    if is_large {
        shown.sort_by_key(|it| it.disk.broker);
    }
    let mut index = BrokerIndex::new(OUTCOME);
    let all = outcome_table(judged, (!is_large).then_some(scale), by_rack(judged, &shown), Some(&mut index));
    html! {
        @if is_large {
            (scale.legend(true))
            (spread_table(scale, vec![
                ("Before".to_owned(), disks.iter().map(|disk| level_before(judged, disk)).collect()),
                ("After".to_owned(), disks.iter().map(|disk| level_after(judged, disk)).collect()),
            ]))
            h3 { "Those that most need a look" }
            (outcome_table(judged, Some(scale), vec![(String::new(), disks[..FEW_BARS].to_vec())], None))
            (index.links())
            (fold(&format!("{} before and after, by rack and broker", some_of(shown.len(), disks.len(), "disk")), all))
            (more(disks.len() - shown.len(), "disks"))
        } @else if !disks.is_empty() {
            (scale.legend(true))
            (index.links())
            (all)
        }
        @if let Some(note) = judged.uncounted_disks() { p.note { (note) } }
        @if let Some(time) = judged.options.horizon() {
            p.note { "All but Before are forecasts for " (rough_duration(time)) " from now. Unmoved is without this plan." }
        }
        @if disks.iter().any(|disk| disk.worst_case) {
            p.note { "* At worst: if every copy with no named log dir lands on this disk." }
        }
    }
}

type Group<'a> = (String, Vec<&'a DiskOutcome>);

fn by_rack<'a>(judged: Judged<'_>, disks: &[&'a DiskOutcome]) -> Vec<Group<'a>> {
    let mut racks = BTreeMap::<_, Vec<_>>::new();
    for &disk in disks {
        racks.entry(judged.snapshot.broker(disk.disk.broker).and_then(|it| it.rack.as_deref())).or_default().push(disk);
    }
    racks.into_iter().map(|(rack, disks)| (rack_name(rack), disks)).collect()
}

/// A verdict says where a disk ends against the band, and not where it began.
fn level_before(judged: Judged<'_>, disk: &DiskOutcome) -> Level {
    let used = share(disk, disk.before_bytes);
    match disk.before_bytes > judged.options.hard_limit.of(disk.capacity_bytes) {
        true => (used, Fill::Over, ABOVE_HARD_LIMIT),
        false => (used, Fill::Neutral, ""),
    }
}

fn level_after(judged: Judged<'_>, disk: &DiskOutcome) -> Level {
    let (tone, word) = judged.state(disk);
    let fill = match (tone, disk.standing) {
        (Tone::Bad, _) => Fill::Over,
        (Tone::Warning, Standing::Above) => Fill::Above,
        (Tone::Warning, _) => Fill::Below,
        _ if disk.standing == Standing::Excluded || judged.is_kept_empty(disk) => Fill::Aside,
        _ => Fill::Within,
    };
    (share(disk, disk.after_bytes), fill, word)
}

fn outcome_table(
    judged: Judged<'_>,
    scale: Option<Scale>,
    groups: Vec<Group<'_>>,
    mut index: Option<&mut BrokerIndex>,
) -> Markup {
    let peak = |disk: &DiskOutcome| Some(disk.peak_bytes).filter(|&it| it > disk.before_bytes.max(disk.after_bytes));
    let has_peaks = groups.iter().flat_map(|group| &group.1).any(|disk| peak(disk).is_some());
    let is_forecast = judged.options.horizon().is_some();
    let figures = [Some("Before"), is_forecast.then_some("Unmoved"), has_peaks.then_some("Peak"), Some("After")];
    let mut row = |disk: &DiskOutcome| {
        let (after, fill, word) = level_after(judged, disk);
        let cell = |bytes: Option<Bytes>| html! { td.n { (known(bytes.map(|bytes| share(disk, bytes)))) } };
        html! {
            tr id=[index.as_mut().and_then(|it| it.anchor(disk.disk.broker))] {
                th scope="row" { (broker(disk.disk.broker)) " " small { (disk.disk.log_dir) } }
                @if let Some(scale) = scale {
                    td.pic { (scale.bar(Some(share(disk, disk.before_bytes)), after, fill)) }
                }
                (cell(Some(disk.before_bytes)))
                @if is_forecast { (cell(disk.unmoved_bytes)) }
                @if has_peaks { (cell(peak(disk))) }
                td.n { b { @if disk.worst_case { "*" } (after) } }
                td.state.mark[!word.is_empty()].(fill.class()) { (word) }
            }
        }
    };
    let groups = groups.into_iter().map(|(name, disks)| (name, html! { @for disk in disks { (row(disk)) } }));
    let figures: Vec<_> = figures.into_iter().flatten().collect();
    disk_table("Each disk before and after the plan", scale, &figures, groups.collect())
}

/// What the planner said that it could not do, and why.
fn left(judged: Judged<'_>, style: Style) -> Markup {
    let Some(summary) = judged.plan.summary() else { return Markup::default() };
    let shortfalls = summary.shortfalls.iter().map(|it| {
        format!(
            "{} was planned to end at {}. Why: {} Fix: {}",
            it.disk,
            it.used_percent,
            stopped(&it.blocked_by),
            it.remedy
        )
    });
    let uneven = summary.traffic_shortfalls.iter().map(|it| {
        format!("{}. Why: {} Fix: {}", capitalized(&crate::traffic::shortfall(it)), it.blocked_by, it.remedy)
    });
    let unplanned = summary.unplanned.iter().map(|it| format!("{} is left out: {}", it.name, it.reason));
    html! {
        (bullets(&shortfalls.collect::<Vec<_>>(), "disks", style))
        (bullets(&uneven.collect::<Vec<_>>(), "brokers", style))
        (bullets(&unplanned.collect::<Vec<_>>(), "partitions", style))
        (bullets(&summary.notes, "notes", style))
    }
}

fn stopped(sentence: &str) -> String {
    format!("{}.", sentence.trim_end_matches('.'))
}

fn moves(judged: Judged<'_>, style: Style) -> Markup {
    let (reasons, waves) = (judged.reasons(), judged.plan.waves.len());
    let (shown, left_out) = style.capped(&judged.verdict.copies, MOST_MOVES);
    let why = if judged.options.horizon().is_some() { "Reason (forecast)" } else { "Reason" };
    let columns = [("Partition", ""), ("Size", "n"), ("From", "from"), ("To", "to"), (why, "long")];
    let columns = &columns[..columns.len() - usize::from(reasons.is_empty())];
    let row = |copy: &ReplicaCopy| {
        html! {
            tr {
                th scope="row" { (copy.partition) }
                td.n { (known(copy.bytes)) }
                td.from {
                    @if let Some(from) = &copy.from { (words(&judged.site(from))) } @else { "(new)" }
                    @if let Some(role) = copy.takes { " " (marked(Tone::Warning, role_name(role))) }
                }
                td.to { (words(&judged.site(&copy.to))) }
                @if !reasons.is_empty() {
                    td.long { (known(reasons.get(&(&copy.partition, copy.to.broker)).map(Reason::to_string))) }
                }
            }
        }
    };
    let groups = html! {
        @for wave in shown.chunk_by(|a, b| a.wave == b.wave) {
            tbody {
                @if judged.has_several_waves() {
                    (group_heading(columns.len(), format!("Wave {} of {waves}", wave[0].wave)))
                }
                @for copy in wave { (row(copy)) }
            }
        }
    };
    let list = grouped_table("The plan's moves", columns, groups);
    html! { (folded_if_long(shown.len(), left_out, "move", "in the plan's order", list)) (more(left_out, "moves")) }
}

fn changes(judged: Judged<'_>, style: Style) -> Markup {
    let changes = judged.without_copies();
    let (shown, left_out) = style.capped(&changes, MOST_MOVES);
    let rows = html! {
        @for change in shown {
            tr {
                th scope="row" { (change.entry.name) }
                td.ids { (ids(&change.before)) }
                td.ids { (ids(&change.entry.replicas)) }
                td.long { (words(&change.words())) }
            }
        }
    };
    let list = table(
        "Changes that copy nothing",
        &[("Partition", ""), ("From", "ids"), ("To", "ids"), ("Change", "long")],
        rows,
    );
    html! { (folded_if_long(shown.len(), left_out, "change", "in the plan's order", list)) (more(left_out, "changes")) }
}

fn leaders(judged: Judged<'_>, style: Style) -> Markup {
    let (shown, left_out) = judged.leader_counts(MOST_ROWS, style);
    let columns =
        [("Broker", ""), ("Before", "n"), ("After", "n"), ("Preferred before", "n"), ("Preferred after", "n")];
    let columns = &columns[..if differ_from_preferred(&shown) { 5 } else { 3 }];
    let rows = html! {
        @for Leadership { broker: id, leads, preferred, .. } in &shown {
            @let counts = [leads.before, leads.after, preferred.before, preferred.after];
            tr { th scope="row" { (broker(*id)) } @for count in &counts[..columns.len() - 1] { td.n { (count) } } }
        }
    };
    let list = table("The partitions that each broker leads", columns, rows);
    html! { (folded_if_long(shown.len(), left_out, "broker", "by id", list)) (more(left_out, "brokers")) }
}

fn folded_if_long(rows: usize, left_out: usize, noun: &str, order: &str, list: Markup) -> Markup {
    match rows {
        0 => Markup::default(),
        1..=MOST_OPEN_MOVES => list,
        _ => fold(&format!("{}, {order}", some_of(rows, rows + left_out, noun)), list),
    }
}
