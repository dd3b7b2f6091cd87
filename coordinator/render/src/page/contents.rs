//! What fills the disks, and how fast.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ballast_diagnose::{DiskStatus, SOON};
use ballast_model::{Bytes, DiskTable, Snapshot, TopicPartition};
use maud::{Markup, html};

use super::ClusterPage;
use super::disks::place;
use super::parts::{MOST_LISTED, Section, bullets, known, marked, more, table};
use super::prose::{prose, words};
use crate::layout::{Style, Tone, count};
use crate::status::Status;
use crate::status::text::disks::{besides_replicas, role_name};
use crate::status::text::growth::{compacted, footnotes, giants, marked_time, oversized};

/// Each takes a line while it is folded.
const MOST_CONTENTS: usize = 12;

type Topics<'a> = Vec<(Bytes, &'a str)>;

pub(super) fn contents(snapshot: &Snapshot, status: &Status<'_>, style: Style) -> Option<Section> {
    let has_contents = |disk: &&DiskStatus<'_>| !disk.largest.is_empty() || !besides_replicas(disk).is_empty();
    let disks: Vec<_> = status.found.disks.iter().filter(has_contents).collect();
    let (shown, left_out) = style.capped(&disks, MOST_CONTENTS);
    let body = html! {
        @for (position, (disk, topics)) in shown.iter().zip(largest_topics(snapshot, shown)).enumerate() {
            details open[position == 0] {
                summary {
                    (words(&place(disk))) " "
                    small {
                        (known(disk.used_percent)) " of " (known(disk.capacity_bytes)) "; " (disk.replica_bytes) " in "
                        (count(disk.replica_count, "replica")) ", " (count(disk.leader_count, "leader"))
                    }
                }
                (holdings(disk, &topics))
            }
        }
        (more(left_out, "disks"))
    };
    (!disks.is_empty()).then_some(Section { id: "contents", title: "What fills them", body })
}

fn holdings(disk: &DiskStatus<'_>, topics: &Topics<'_>) -> Markup {
    let others = besides_replicas(disk);
    html! {
        @if !disk.largest.is_empty() {
            div.pair {
                (table("Largest partitions", &[("Largest partitions", ""), ("Role", ""), ("Size", "n")], html! {
                    @for it in &disk.largest {
                        tr {
                            th scope="row" { (TopicPartition::new(it.topic, it.partition)) }
                            td { (role_name(it.role)) }
                            td.n { (it.bytes) }
                        }
                    }
                }))
                (table("Largest topics", &[("Largest topics", ""), ("Size", "n")], html! {
                    @for (bytes, topic) in topics { tr { th scope="row" { (topic) } td.n { (bytes) } } }
                }))
            }
        }
        @if !others.is_empty() { p { "Besides replicas: " (others.join("; ")) "." } }
    }
}

/// For each of `disks`, largest first. One walk serves them all.
pub(super) fn largest_topics<'a>(snapshot: &'a Snapshot, disks: &[&DiskStatus<'_>]) -> Vec<Topics<'a>> {
    let table = DiskTable::new(snapshot);
    let mut positions = vec![None; table.iter().len()];
    for (position, disk) in disks.iter().enumerate() {
        if let Some(index) = disk.log_dirs.first().and_then(|log_dir| table.find(disk.broker, log_dir)) {
            positions[index.0] = Some(position);
        }
    }
    let mut largest = vec![Topics::new(); disks.len()];
    for topic in &snapshot.topics {
        let mut sizes = BTreeMap::<usize, Bytes>::new();
        for replica in topic.partitions.iter().flat_map(|partition| &partition.replicas) {
            let position = table.holding(replica).and_then(|index| positions[index.0]);
            if let Some((position, bytes)) = position.zip(replica.bytes) {
                *sizes.entry(position).or_default() += bytes;
            }
        }
        for (position, bytes) in sizes {
            largest[position].push((bytes, &topic.name));
            largest[position].sort_by_key(|&(bytes, _)| Reverse(bytes));
            largest[position].truncate(ClusterPage::LARGEST);
        }
    }
    largest
}

pub(super) fn growth(status: &Status<'_>, style: Style) -> Option<Section> {
    let forecast = time_until_full(status, style);
    let title = if forecast.0.is_empty() { "Partitions to watch" } else { "Time until full" };
    let body = html! {
        (forecast)
        @if !status.found.busiest_partitions.is_empty() { h3 { "Busiest partitions" } (busiest(status)) }
        @for excess in [giants(status, false), giants(status, true), oversized(status), compacted(status)] {
            @if !excess.lines.is_empty() {
                h3 { (excess.title) }
                (bullets(&excess.lines, "partitions", style))
                p { (prose(excess.advice)) }
            }
        }
    };
    (!body.0.is_empty()).then_some(Section { id: "growth", title, body })
}

fn time_until_full(status: &Status<'_>, style: Style) -> Markup {
    let rated = status.found.counted().iter().filter(|disk| disk.growth_bytes_per_second.is_some()).count();
    let (filling, unrated) = (status.found.filling(), status.found.counted().len() - rated);
    let (shown, left_out) = style.capped(&filling, MOST_LISTED);
    let rows = html! {
        @for &(time, disk) in shown {
            tr {
                th scope="row" { (words(&place(disk))) }
                td.n { (known(disk.used_percent)) }
                td.n { (known(disk.growth_bytes_per_second)) }
                td.n { @if time <= SOON { (marked(Tone::Bad, marked_time(time, disk))) } @else { (marked_time(time, disk)) } }
            }
        }
    };
    html! {
        @if rated > 0 {
            p.note {
                "A forecast, at today's rates and retention."
                @if rated > filling.len() { " Not full within a year: " (count(rated - filling.len(), "disk")) "." }
                @if unrated > 0 { " No rates: " (count(unrated, "disk")) "." }
            }
        }
        @if !shown.is_empty() {
            (table("Disks that fill", &[("Disk", ""), ("Used", "n"), ("Gains", "n"), ("Full in", "n")], rows))
        }
        (more(left_out, "disks that fill later"))
        @for note in footnotes(shown) { p.note { (note) } }
    }
}

fn busiest(status: &Status<'_>) -> Markup {
    let columns = [("Partition", ""), ("Written", "n"), ("Size", "n"), ("Levels off at", "n")];
    let rows = html! {
        @for busy in &status.found.busiest_partitions {
            tr {
                th scope="row" { (TopicPartition::new(busy.topic, busy.partition)) }
                td.n { @if busy.estimated { "~" } (busy.bytes_per_second) }
                td.n { (known(busy.bytes)) }
                td.n { @if let Some(bytes) = busy.levels_off_at_bytes { (bytes) } @else { "no limit" } }
            }
        }
    };
    html! {
        (table("Busiest partitions", &columns, rows))
        @if status.found.busiest_partitions.iter().any(|busy| busy.estimated) {
            p.note { "~ is a first estimate, from the records' timestamps." }
        }
    }
}
