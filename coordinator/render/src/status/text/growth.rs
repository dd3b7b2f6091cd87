//! When the disks will be full, and which partitions are to blame.

use std::time::Duration;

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
    let known = status.counted().iter().filter(|disk| disk.growth_bytes_per_second.is_some()).count();
    if known == 0 {
        return String::new();
    }
    let filling = status.filling();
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
            style.paint(if time <= Status::SOON { Tone::Bad } else { Tone::Plain }, &rough_time(time)),
            disk.growth_bytes_per_second.unwrap_or_default().to_string(),
            disk.used_percent.map(|used| used.to_string()).unwrap_or_default(),
            disk.broker.to_string(),
            first_log_dir(disk),
        ]);
    }
    let mut text = heading(style, "Time until full, at today's rates and retention");
    if !shown.is_empty() {
        text += &(fitted(&table, style) + &style.more(INDENT, left_out, "disks that fill later"));
    }
    let others = [(known - filling.len(), "Not full within a year"), (status.counted().len() - known, "No rates")];
    for (number, finding) in others.into_iter().filter(|&(number, _)| number > 0) {
        text += &phrases(style, INDENT, &format!("{finding}: {}.", count(number, "disk")));
    }
    text
}

pub(super) fn busiest(status: &Status<'_>, style: Style) -> String {
    if status.busiest_partitions.is_empty() {
        return String::new();
    }
    let columns = [
        ("written", Align::Right),
        ("size", Align::Right),
        ("levels off at", Align::Right),
        ("partition", Align::Left),
    ];
    let mut table = Table::headed(style, &columns);
    for busy in &status.busiest_partitions {
        table.row([
            format!("{}{}", if busy.estimated { "~" } else { "" }, busy.bytes_per_second),
            busy.bytes.map_or("unknown".to_owned(), |bytes| bytes.to_string()),
            busy.levels_off_at_bytes.map_or("no limit".to_owned(), |bytes| bytes.to_string()),
            TopicPartition::new(busy.topic, busy.partition).to_string(),
        ]);
    }
    let mut text = heading(style, "Busiest partitions") + &fitted(&table, style);
    if status.busiest_partitions.iter().any(|busy| busy.estimated) {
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

pub(crate) fn oversized(status: &Status<'_>) -> Excess {
    let lines = status.oversized_replicas.iter().map(|it| {
        let name = TopicPartition::new(it.topic, it.partition);
        format!("{name}: {} on broker {}, at most {} elsewhere", it.bytes, it.broker, it.sibling_bytes)
    });
    let advice = "That broker's log cleaner or retention may have stopped. Look for errors in its logs.";
    Excess { title: "Replicas far larger than their siblings", lines: lines.collect(), advice }
}

pub(crate) fn compacted(status: &Status<'_>) -> Excess {
    let lines = status.growing_compacted_partitions.iter().map(|it| {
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
fn fitted(table: &Table, style: Style) -> String {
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
