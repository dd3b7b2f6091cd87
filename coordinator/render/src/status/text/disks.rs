//! The usage bars, and what fills the fullest disks.

use ballast_diagnose::{DiskState, DiskStatus, Role};
use ballast_formats::text::printable;
use ballast_model::{BrokerId, Bytes, DiskSource, TopicPartition};
use textwrap::core::display_width;

use super::{heading, phrases};
use crate::layout::{Align, Style, Table, Tone, count};
use crate::status::Status;

/// Up to this many bars are all shown. Past it, the two ends say what matters and fit one screen.
const MOST_BARS: usize = 40;
const FULLEST_BARS: usize = 15;
const EMPTIEST_BARS: usize = 5;
/// Up to this many disks all have their contents shown; past it, only the fullest.
const MOST_CONTENTS: usize = 12;
const FULLEST_CONTENTS: usize = 5;
/// Fewer cells than this show no difference between disks, and more add nothing.
const FEWEST_CELLS: usize = 10;
const MOST_CELLS: usize = 40;
const INDENT: &str = "  ";

pub(super) fn usage(status: &Status<'_>, style: Style) -> String {
    let disks = status.found.counted();
    let Some(first) = disks.first() else { return String::new() };
    let hidden = if style.all || disks.len() <= MOST_BARS { 0..0 } else { FULLEST_BARS..disks.len() - EMPTIEST_BARS };
    let shown: Vec<_> = disks[..hidden.start].iter().chain(&disks[hidden.end..]).collect();
    let one_source = disks.iter().all(|disk| disk.source == first.source);

    let (band, limit) = (status.band, status.hard_limit);
    let mut text = heading(style, "Disks, fullest first");
    text +=
        &style.wrap(INDENT, &format!("Mean {}, band {} to {}, hard limit {limit}.", band.mean, band.low, band.high));
    if let Some(source) = source(first).filter(|_| one_source) {
        text += &style.wrap(INDENT, &format!("All sizes are {source}."));
    }
    let (table, columns) = fitted_table(&shown, style);
    let mut lines = table.lines().into_iter();
    text += &format!("{INDENT}{}\n", lines.next().unwrap_or_default());
    for (position, (disk, line)) in shown.iter().zip(lines).enumerate() {
        if position == hidden.start {
            text += &between(&disks[hidden.clone()], style);
        }
        text += &format!("{INDENT}{line}\n");
        let mut remarks = remarks(disk, !one_source);
        if !columns.log_dirs {
            remarks.insert(0, first_log_dir(disk));
        }
        if !remarks.is_empty() {
            text += &style.wrap("          ", &remarks.join("; "));
        }
    }
    text
}

/// The columns that a narrow screen can do without.
#[derive(Clone, Copy)]
struct Columns {
    racks: bool,
    log_dirs: bool,
}

/// The bars take the room that is left. If that is too little the racks give way, or else the log dirs go below.
fn fitted_table(disks: &[&DiskStatus<'_>], style: Style) -> (Table, Columns) {
    let room = |columns| style.width.saturating_sub(display_width(INDENT) + table(disks, style, columns, 0).width());
    let racks = disks.iter().any(|disk| disk.rack.is_some());
    let choices = [(racks, true), (false, true), (racks, false)].map(|(racks, log_dirs)| Columns { racks, log_dirs });
    let fitting = choices.into_iter().find(|&columns| room(columns) >= FEWEST_CELLS);
    let columns = fitting.unwrap_or(Columns { racks: false, log_dirs: false });
    (table(disks, style, columns, room(columns).clamp(FEWEST_CELLS, MOST_CELLS)), columns)
}

fn table(disks: &[&DiskStatus<'_>], style: Style, Columns { racks, log_dirs }: Columns, cells: usize) -> Table {
    let (left, right) = (Align::Left, Align::Right);
    let rack = if racks { "rack" } else { "" };
    let log_dir = if log_dirs { "log dir" } else { "" };
    let columns =
        [("broker", right), (rack, left), (log_dir, left), ("", left), ("used", right), ("free", right), ("", left)];
    let mut table = Table::headed(style, &columns);
    for disk in disks {
        let (Some(used), Some(free)) = (disk.used_percent, free(disk)) else { continue };
        let (tone, flag) = match disk.state {
            DiskState::AboveHardLimit => (Tone::Bad, "OVER LIMIT"),
            DiskState::AboveBand => (Tone::Warning, "above band"),
            DiskState::BelowBand => (Tone::Plain, "below band"),
            _ => (Tone::Good, ""),
        };
        table.row([
            disk.broker.to_string(),
            if racks { printable(disk.rack.unwrap_or("-")).into_owned() } else { String::new() },
            if log_dirs { first_log_dir(disk) } else { String::new() },
            style.bar(used, cells, tone),
            used.to_string(),
            free.to_string(),
            style.paint(tone, flag),
        ]);
    }
    table
}

pub(crate) fn free(disk: &DiskStatus<'_>) -> Option<Bytes> {
    Some(disk.capacity_bytes?.saturating_sub(disk.used_bytes?))
}

pub(crate) fn first_log_dir(disk: &DiskStatus<'_>) -> String {
    match disk.log_dirs {
        [] => String::new(),
        [only] => only.to_string(),
        [first, others @ ..] => format!("{first} +{}", others.len()),
    }
}

pub(crate) fn source(disk: &DiskStatus<'_>) -> Option<&'static str> {
    match disk.source? {
        DiskSource::Agent => None,
        DiskSource::Kafka => Some("from Kafka, with no agent"),
        DiskSource::Import => Some("imported"),
    }
}

pub(crate) fn remarks(disk: &DiskStatus<'_>, with_source: bool) -> Vec<String> {
    let mut remarks = Vec::new();
    if let (Some(after), Some(capacity)) = (disk.used_bytes_after_moves, disk.capacity_bytes)
        && Some(after) != disk.used_bytes
    {
        let only_frees = disk.freeing_bytes.map(|freeing| after + freeing) == disk.used_bytes;
        let when = match disk.counts_growing_replicas {
            _ if only_frees => "Kafka has freed what it is deleting",
            true => "all replicas have their full size",
            false => "the moves under way end",
        };
        remarks.push(format!("{} once {when}", after.percent_of(capacity)));
    }
    if !disk.shared_with.is_empty() {
        remarks.push(format!("filesystem shared with broker {}", BrokerId::list(disk.shared_with)));
    }
    remarks.extend(source(disk).filter(|_| with_source).map(|source| format!("sizes {source}")));
    remarks
}

/// The line that stands for the disks between the fullest and the emptiest.
fn between(disks: &[DiskStatus<'_>], style: Style) -> String {
    let used = |disk: Option<&DiskStatus<'_>>| disk?.used_percent;
    let (Some(most), Some(least)) = (used(disks.first()), used(disks.last())) else { return String::new() };
    let outside = disks.iter().filter(|disk| disk.state != DiskState::Settled).count();
    style.more(INDENT, disks.len(), &format!("at {least} to {most}, {outside} outside the band"))
}

pub(super) fn contents(status: &Status<'_>, style: Style) -> String {
    let disks: Vec<_> = status
        .found
        .disks
        .iter()
        .filter(|disk| !disk.largest.is_empty() || !besides_replicas(disk).is_empty())
        .collect();
    if disks.is_empty() {
        return String::new();
    }
    let (shown, left_out) =
        style.capped(&disks, if disks.len() <= MOST_CONTENTS { MOST_CONTENTS } else { FULLEST_CONTENTS });
    let mut table = Table::new(&[Align::Right, Align::Left, Align::Left]);
    for replica in shown.iter().flat_map(|disk| &disk.largest) {
        let role = role_name(replica.role);
        let name = TopicPartition::new(replica.topic, replica.partition);
        table.row([replica.bytes.to_string(), format!("{role:8}"), name.to_string()]);
    }
    let mut lines = table.lines().into_iter();
    let mut text = heading(style, "What fills them");
    for disk in shown {
        text += &phrases(style, INDENT, &overview(disk));
        text.extend(lines.by_ref().take(disk.largest.len()).map(|line| format!("    {line}\n")));
        let others = besides_replicas(disk);
        if !others.is_empty() {
            text += &phrases(style, "    also ", &others.join("; "));
        }
    }
    text + &style.more(INDENT, left_out, "disks")
}

pub(crate) fn role_name(role: Role) -> &'static str {
    match role {
        Role::Leader => "leader",
        Role::PreferredLeader => "preferred leader",
        Role::Follower => "follower",
    }
}

fn overview(disk: &DiskStatus<'_>) -> String {
    let of = disk.capacity_bytes.map(|capacity| format!(" of {capacity}")).unwrap_or_default();
    let (replicas, leaders) = (count(disk.replica_count, "replica"), count(disk.leader_count, "leader"));
    format!("broker {} {}: {}{of} in {replicas}, {leaders}", disk.broker, first_log_dir(disk), disk.replica_bytes)
}

/// Leaves out what is too small to show in the disk's percentage.
pub(crate) fn besides_replicas(disk: &DiskStatus<'_>) -> Vec<String> {
    let parts = match &disk.unassigned {
        Some(other) => vec![
            (other.leftover_bytes, "in leftover folders"),
            (other.unlisted_bytes, "in replicas of topics that Kafka does not list"),
            (other.metadata_log_bytes, "of metadata log"),
            (other.other_files_bytes, "of other files in the log dir"),
            (other.unseen_bytes.unwrap_or_default(), "outside the log dir, reserved, or deleted but still open"),
        ],
        None => vec![(disk.used_bytes.unwrap_or_default().saturating_sub(disk.replica_bytes), "in no known replica")],
    };
    let least = Bytes(disk.capacity_bytes.unwrap_or_default().0 / 1000);
    parts.into_iter().filter(|&(bytes, _)| bytes > least).map(|(bytes, what)| format!("{bytes} {what}")).collect()
}
