//! What fills the fullest disk, for the top card.

use ballast_diagnose::Clutter;
use ballast_model::{Bytes, Snapshot};
use maud::{Markup, html};

use super::contents::largest_topics;
use super::parts::marked;
use super::prose::{prose, words};
use crate::layout::{Tone, count};
use crate::status::Status;
use crate::status::text::disks::{besides_replicas, first_log_dir};

/// They fit on one line.
const MOST_TOPICS: usize = 3;

pub(super) fn contents(snapshot: &Snapshot, status: &Status<'_>) -> Markup {
    let Some(disk) = status.found.counted().first() else { return Markup::default() };
    let topics = largest_topics(snapshot, &[disk]).concat();
    let topics: Vec<_> = topics.iter().take(MOST_TOPICS).map(|(bytes, name)| format!("{name} {bytes}")).collect();
    let replicas = (disk.replica_count > 0).then(|| {
        let largest =
            if topics.is_empty() { String::new() } else { format!(" (largest topics: {})", topics.join(", ")) };
        format!("{} in {}{largest}", disk.replica_bytes, count(disk.replica_count, "replica"))
    });
    let (clutter, mut parts) = (status.found.clutter(disk), besides_replicas(disk));
    parts.splice(0..0, replicas);
    html! {
        @if !parts.is_empty() {
            div #fullest {
                p { b { "What fills " (words(&format!("broker {} {}", disk.broker, first_log_dir(disk)))) ": " } (words(&parts.join("; "))) "." }
                @if let Some(clutter) = clutter { (warning(clutter, disk.unassigned.is_some())) }
            }
        }
    }
}

fn warning(clutter: Clutter, has_agent: bool) -> Markup {
    let Clutter { leftover_bytes, other_bytes, reserved_bytes, used_without, is_whole_excess } = clutter;
    let (has_leftovers, has_others) = (leftover_bytes > Bytes::ZERO, other_bytes > Bytes::ZERO);
    let what = match (has_leftovers, has_others) {
        _ if !has_agent => "files that are no known replica",
        (true, true) => "leftovers and other files",
        (true, false) => "leftovers",
        (false, _) => "other files",
    };
    let bytes = leftover_bytes + other_bytes;
    let ruling = if is_whole_excess { "Moves are the wrong cure." } else { "Moves are only part of the cure." };
    html! {
        p.clutter {
            b { (marked(Tone::Warning, ruling)) }
            (words(&format!(" No move frees its {bytes} of {what}, and without them it is at {used_without}.")))
            @if has_others && reserved_bytes > Bytes::ZERO {
                (words(&format!(" Another {reserved_bytes} may be the filesystem's reserve.")))
            }
        }
    }
}

/// The step that comes before any plan. None unless the card has the warning.
pub(super) fn cure(status: &Status<'_>) -> Option<Markup> {
    let disk = status.found.counted().first()?;
    let clutter = status.found.clutter(disk)?;
    Some(html! {
        p {
            @if clutter.leftover_bytes > Bytes::ZERO { "See to " a href="#leftovers" { "the leftovers" } ". " }
            @if clutter.other_bytes > Bytes::ZERO { "Look on the fullest disk for files that are not Kafka's. " }
            @if disk.unassigned.is_none() { (prose("With `ballast-agent` on its broker, Ballast finds the leftovers. ")) }
            "Move replicas only for what must stay."
        }
    })
}
