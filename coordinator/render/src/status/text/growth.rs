//! When the disks will be full, and which partitions are to blame.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_diagnose::{DiskStatus, ForecastBasis, SOON};
use ballast_formats::units::rough_duration;
use ballast_model::TopicPartition;

use super::disks::first_log_dir;
use super::{heading, phrases};
use crate::layout::{Align, Style, Table, Tone, count};
use crate::status::Status;

const MOST_DISKS: usize = 10;
const MOST_PARTITIONS: usize = 5;
const INDENT: &str = "  ";

/// It has an order of its own, so that a disk that fills soon leads it however empty that disk is.
pub(super) fn time_until_full(status: &Status<'_>, style: Style) -> String {
    let known = status.found.counted().iter().filter(|disk| disk.growth_bytes_per_second.is_some()).count();
    if known == 0 {
        return String::new();
    }
    let filling = status.found.filling();
    let (shown, left_out) = style.capped(&filling, MOST_DISKS);
    let columns = [
        ("full in", Align::Right),
        ("gains", Align::Right),
        ("used", Align::Right),
        ("broker", Align::Right),
        ("log dir", Align::Left),
    ];
    let mut table = Table::headed(style, &columns);
    for &(time, disk) in shown {
        table.row([
            style.paint(if time <= SOON { Tone::Bad } else { Tone::Plain }, &marked_time(time, disk)),
            disk.growth_bytes_per_second.unwrap_or_default().to_string(),
            disk.used_percent.map(|used| used.to_string()).unwrap_or_default(),
            disk.broker.to_string(),
            first_log_dir(disk),
        ]);
    }
    let mut text = heading(style, "Time until full: a forecast, at today's rates and retention");
    if !shown.is_empty() {
        text += &(fitted(&table, style) + &style.more(INDENT, left_out, "disks that fill later"));
        text.extend(footnotes(shown).map(|note| style.wrap(INDENT, &note)));
    }
    let others =
        [(known - filling.len(), "Not full within a year"), (status.found.counted().len() - known, "No rates")];
    for (number, finding) in others.into_iter().filter(|&(number, _)| number > 0) {
        text += &phrases(style, INDENT, &format!("{finding}: {}.", count(number, "disk")));
    }
    text
}

/// Why a time is not the free space over the rate beside it: a mark for the time, and the reason.
fn footnote(basis: ForecastBasis) -> (&'static str, &'static str) {
    match basis {
        ForecastBasis::Retention => ("*", "The gain slows before then, as retention levels partitions off."),
        ForecastBasis::MovesUnderWay => ("+", "Counted from where the moves under way leave the disk."),
        ForecastBasis::Pool => ("#", "Other disks take from the same free space."),
        ForecastBasis::RetentionAndMoves => {
            ("*+", "Counted from the end of the moves under way, and retention slows the gain.")
        }
    }
}

pub(crate) fn marked_time(time: Duration, disk: &DiskStatus<'_>) -> String {
    format!("{}{}", disk.until_full_differs_by.map_or("", |basis| footnote(basis).0), rough_time(time))
}

pub(crate) fn reason_for_time(disk: &DiskStatus<'_>) -> Option<&'static str> {
    disk.until_full_differs_by.map(|basis| footnote(basis).1)
}

pub(crate) fn footnotes(shown: &[(Duration, &DiskStatus<'_>)]) -> impl Iterator<Item = String> {
    let used: BTreeSet<_> = shown.iter().filter_map(|(_, disk)| disk.until_full_differs_by.map(footnote)).collect();
    used.into_iter().map(|(mark, reason)| format!("{mark} {reason}"))
}

pub(super) fn busiest(status: &Status<'_>, style: Style) -> String {
    if status.found.busiest_partitions.is_empty() {
        return String::new();
    }
    let columns = [
        ("written", Align::Right),
        ("size", Align::Right),
        ("levels off at", Align::Right),
        ("partition", Align::Left),
    ];
    let mut table = Table::headed(style, &columns);
    for busy in &status.found.busiest_partitions {
        table.row([
            format!("{}{}", if busy.estimated { "~" } else { "" }, busy.bytes_per_second),
            busy.bytes.map_or("unknown".to_owned(), |bytes| bytes.to_string()),
            busy.levels_off_at_bytes.map_or("no limit".to_owned(), |bytes| bytes.to_string()),
            TopicPartition::new(busy.topic, busy.partition).to_string(),
        ]);
    }
    let mut text = heading(style, "Busiest partitions") + &fitted(&table, style);
    if status.found.busiest_partitions.iter().any(|busy| busy.estimated) {
        text += &style.wrap(INDENT, "~ is a first estimate, from the records' timestamps.");
    }
    text
}

/// Partitions that hold more than they should, for one reason.
pub(crate) struct Excess {
    pub title: &'static str,
    pub lines: Vec<String>,
    pub advice: &'static str,
}

pub(crate) fn giants(status: &Status<'_>, compacted: bool) -> Excess {
    let lines = status.found.giant_partitions.iter().filter(|it| it.compacted == compacted).map(|it| {
        let name = TopicPartition::new(it.topic, it.partition);
        format!("{name}: {}, where its topic's median is {}", it.bytes, it.median_bytes)
    });
    let (title, advice) = if compacted {
        (
            "Compacted partitions far larger than the rest of their topic",
            "The log cleaner has probably stopped on them, or an open transaction holds it back. See log-cleaner.log \
             on their brokers.",
        )
    } else {
        (
            "Partitions far larger than the rest of their topic",
            "Their producers probably send a few keys far more than others. Such a partition moves only whole.",
        )
    };
    Excess { title, lines: lines.collect(), advice }
}

pub(crate) fn oversized(status: &Status<'_>) -> Excess {
    let lines = status.found.oversized_replicas.iter().map(|it| {
        let name = TopicPartition::new(it.topic, it.partition);
        format!("{name}: {} on broker {}, at most {} elsewhere", it.bytes, it.broker, it.sibling_bytes)
    });
    let advice = "That broker's log cleaner or retention may have stopped. Look for errors in its logs.";
    Excess { title: "Replicas far larger than their siblings", lines: lines.collect(), advice }
}

pub(crate) fn compacted(status: &Status<'_>) -> Excess {
    let lines = status.found.growing_compacted_partitions.iter().map(|it| {
        format!("{}: {}, written at {}", TopicPartition::new(it.topic, it.partition), it.bytes, it.bytes_per_second)
    });
    let advice =
        "Either their keys seldom repeat, or the cleaner is not cleaning them. See the leader's log-cleaner.log.";
    Excess { title: "Compacted partitions that only grow", lines: lines.collect(), advice }
}

impl Excess {
    pub(super) fn text(&self, style: Style) -> String {
        if self.lines.is_empty() {
            return String::new();
        }
        heading(style, self.title)
            + &style.bullets(&self.lines, MOST_PARTITIONS, "partitions")
            + &style.wrap(INDENT, self.advice)
    }
}

/// The last column is a name. Where it does not fit, it goes below its row.
pub(super) fn fitted(table: &Table, style: Style) -> String {
    let fit = |line: String| match line.rsplit_once("  ") {
        Some((figures, name)) if INDENT.len() + textwrap::core::display_width(&line) > style.width => {
            format!("{INDENT}{figures}\n{INDENT}{INDENT}{name}\n")
        }
        _ => format!("{INDENT}{line}\n"),
    };
    table.lines().into_iter().map(fit).collect()
}

/// Hours say nothing of a time that is weeks away.
pub(crate) fn rough_time(time: Duration) -> String {
    match time.as_secs() / 86_400 {
        days @ 10.. => format!("{days}d"),
        _ => rough_duration(time),
    }
}
