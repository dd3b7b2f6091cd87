//! The sections that appear only when something is down, out of sync, moving or left behind.

use ballast_diagnose::FolderAction;
use ballast_diagnose::PartitionCause;
use ballast_diagnose::{DiskState, MoveUnderWay};
use ballast_formats::text::printable;
use ballast_model::{Broker, BrokerId, Bytes, LogDir, Topic, TopicPartition};

use super::disks::first_log_dir;
use super::heading;
use crate::layout::{Align, Style, Table, count};
use crate::status::Status;
use crate::status::leftovers::LeftoverStatus;

/// Enough to see a pattern, and few enough to keep the other sections on the screen.
const MOST_LISTED: usize = 10;
const NO_RESTART_NOW: &str = "Not now: a restart could take unhealthy partitions offline.";

pub(crate) fn outage_lines(status: &Status<'_>) -> Vec<String> {
    let dirs = |dirs: &[LogDir]| dirs.iter().map(LogDir::to_string).collect::<Vec<_>>().join(", ");
    let mut lines: Vec<String> =
        status.found.outage.dead_brokers.iter().map(|id| format!("broker {id} is dead")).collect();
    let live = || status.found.disks.iter().filter(|disk| disk.state != DiskState::Dead);
    for disk in live().filter(|disk| !disk.offline_dirs.is_empty()) {
        lines.push(format!("broker {} {} is offline until the broker restarts", disk.broker, dirs(disk.offline_dirs)));
    }
    for disk in live().filter(|disk| disk.state == DiskState::UnknownSize) {
        lines.push(format!("broker {} {} is of unknown size", disk.broker, first_log_dir(disk)));
    }
    for disk in live().filter(|disk| !disk.cordoned_dirs.is_empty()) {
        lines.push(format!("broker {} {} is cordoned", disk.broker, dirs(disk.cordoned_dirs)));
    }
    lines
}

pub(super) fn outages(status: &Status<'_>, style: Style) -> String {
    let lines = outage_lines(status);
    if lines.is_empty() {
        return String::new();
    }
    let (shown, left_out) = style.capped(&lines, MOST_LISTED);
    let list: String = shown.iter().map(|line| style.wrap("  ", line)).collect();
    heading(style, "Cannot take replicas") + &list + &style.more("  ", left_out, "disks or brokers")
}

pub(super) fn moves(status: &Status<'_>, style: Style) -> String {
    if status.found.moves.is_empty() {
        return String::new();
    }
    let (shown, left_out) = style.capped(&status.found.moves, MOST_LISTED);
    let mut table = Table::new(&[Align::Right, Align::Left, Align::Left]);
    for moving in shown {
        let name = TopicPartition::new(moving.topic, moving.partition);
        table.row([size(moving.bytes), name.to_string(), route(moving)]);
    }
    let title = format!("Moves under way: {}{}", status.found.moves.len(), throttling(status));
    let mut text = heading(style, &title) + &table.render("  ") + &style.more("  ", left_out, "moves");
    if let Some(only) = status.causes.iter().find(|it| it.found.cause == PartitionCause::MoveUnderWay) {
        let partitions = count(only.found.partition_count, "partition");
        text += &style.wrap("  ", &format!("Monitoring may call {partitions} under-replicated only for that. Wait."));
    }
    text
}

pub(crate) fn route(moving: &MoveUnderWay<'_>) -> String {
    let brokers = [("leaving", moving.removing), ("joining", moving.adding)];
    let brokers = brokers.iter().filter(|(_, ids)| !ids.is_empty());
    let brokers = brokers.map(|(verb, ids)| format!("{verb} broker {}", BrokerId::list(*ids)));
    let dirs = moving.log_dir_moves.iter().map(|dir| format!("to {} on broker {}", dir.to, dir.broker));
    brokers.chain(dirs).collect::<Vec<_>>().join(", ")
}

/// A move between brokers needs both a rate and its topic's list to be throttled, and one between log dirs a rate.
pub(crate) fn throttling(status: &Status<'_>) -> &'static str {
    let in_use = || status.throttles.iter().filter(|throttle| !throttle.found.left_over);
    let has = |keys: &[&str]| in_use().any(|throttle| keys.iter().any(|key| throttle.found.settings.contains_key(key)));
    let [leader, follower, log_dir] = Broker::THROTTLES;
    let is_local = status.found.moves.iter().any(|moving| !moving.log_dir_moves.is_empty());
    let is_throttled = (has(&[leader, follower]) && has(&Topic::THROTTLES)) || (is_local && has(&[log_dir]));
    if is_throttled { ", throttled" } else { "" }
}

pub(super) fn leftovers(status: &Status<'_>, style: Style) -> String {
    if status.leftovers.is_empty() {
        return String::new();
    }
    let total: Bytes = status.leftovers.iter().filter_map(|leftover| leftover.bytes).sum();
    let mut text = heading(style, &format!("Leftovers: {total} in {}", count(status.leftovers.len(), "folder")));
    for group in status.leftovers.chunk_by(|a, b| a.action == b.action) {
        let action = group[0].action;
        text += &style.wrap("  ", group[0].steps());
        if action.needs_restart() && !status.found.healthy {
            text += &style.wrap("  ", NO_RESTART_NOW);
        }
        let (shown, left_out) = style.capped(group, MOST_LISTED / 2);
        text.extend(shown.iter().map(folder));
        text += &style.more("    ", left_out, "folders");
    }
    text
}

/// A command gets a line of its own, so that it can be copied whole.
fn folder(leftover: &LeftoverStatus<'_>) -> String {
    let place = format!("    {} on broker {}", size(leftover.bytes), leftover.broker);
    match (&leftover.command, leftover.action) {
        (Some(command), _) => format!("{place}:\n      {command}\n"),
        (None, FolderAction::Wait) => format!("{place} in {}\n", leftover.log_dir),
        (None, _) => format!("{place} in {}:\n      {}\n", leftover.log_dir, printable(leftover.name)),
    }
}

pub(crate) fn size(bytes: Option<Bytes>) -> String {
    bytes.map_or("unknown size".to_owned(), |bytes| bytes.to_string())
}
