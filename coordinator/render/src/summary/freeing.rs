//! The space that a run has given up, and that the brokers have yet to free.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_executor::{CutStage, Outcome, Stage, State, Task};
use ballast_formats::units::rough_duration;
use ballast_model::{BrokerId, Bytes, CutMethod, TopicPartition};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::layout::{Style, section};

/// So that the summary of a wide run still fits on a screen.
const MOST_LINES: usize = 8;

/// When each of a run's moves and cuts ended.
#[derive(Debug, Clone, Copy)]
pub struct EndTimes<'a> {
    pub moves: &'a BTreeMap<TopicPartition, Timestamp>,
    pub cuts: &'a BTreeMap<String, Timestamp>,
}

/// What one broker has yet to delete, of one kind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToFree {
    pub broker: BrokerId,
    kind: Kind,
    /// None if the size of any part is unknown.
    bytes: Option<Bytes>,
    /// When the last of it goes. None for an unfinished cut, which waits for Kafka's next retention check.
    pub due_at: Option<Timestamp>,
    seconds_left: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    RemovedReplicas,
    CancelledCopies,
    CutSegments,
    UnfinishedCuts,
}

/// By broker. One that was down at the start is left out, since it deletes nothing.
pub fn still_to_free(state: &State, ended: EndTimes<'_>, now: Timestamp) -> Vec<ToFree> {
    let job = state.job();
    let due = |end: Option<&Timestamp>| end?.checked_add(job.limits.deletion_delay).ok();
    let mut sums = BTreeMap::<(BrokerId, Kind), (Option<Bytes>, Option<Timestamp>)>::new();
    let mut add = |broker, kind, bytes: Option<Bytes>, due_at: Option<Timestamp>| {
        if job.health.live_brokers.contains(&broker) && due_at.is_none_or(|due_at| due_at > now) {
            let (sum, latest) = sums.entry((broker, kind)).or_insert((Some(Bytes::ZERO), None));
            (*sum, *latest) = (sum.zip(bytes).map(|(sum, bytes)| sum + bytes), due_at.max(*latest));
        }
    };
    for (task, stage) in state.tasks() {
        let due_at = due(ended.moves.get(&task.name));
        match stage {
            Stage::Ended(Outcome::Done) => {
                removed(task).for_each(|(broker, bytes)| add(broker, Kind::RemovedReplicas, bytes, due_at));
            }
            Stage::Ended(Outcome::Cancelled(_)) => {
                task.transfers.iter().for_each(|copy| add(copy.to.broker, Kind::CancelledCopies, None, due_at));
            }
            _ => {}
        }
    }
    for (cut, stage) in state.cuts() {
        for freed in cut.partitions.iter().flat_map(|partition| &partition.freed) {
            match stage {
                // With agents, a cut is done only once its files are gone. Kafka does not show them.
                CutStage::Ended(Outcome::Done) if cut.rough => {
                    add(freed.place.broker, Kind::CutSegments, Some(freed.bytes), due(ended.cuts.get(&cut.topic)));
                }
                // A setting that is restored deletes no more, but records that were deleted take their segments along.
                CutStage::Ended(Outcome::Unfinished(_)) if cut.method == CutMethod::DeleteRecords => {
                    add(freed.place.broker, Kind::UnfinishedCuts, None, None);
                }
                _ => {}
            }
        }
    }
    let seconds_until = |due_at: Timestamp| due_at.duration_since(now).as_secs_f64().ceil() as u64;
    let entry = |((broker, kind), (bytes, due_at)): (_, (_, Option<Timestamp>))| ToFree {
        broker,
        kind,
        bytes,
        due_at,
        seconds_left: due_at.map(seconds_until),
    };
    sums.into_iter().map(entry).collect()
}

/// The job has no size for a replica that is dropped without a copy taking its place.
fn removed(task: &Task) -> impl Iterator<Item = (BrokerId, Option<Bytes>)> {
    let copied = || {
        task.transfers.iter().filter_map(|copy| Some((copy.from.as_ref()?.broker, Some(copy.bytes + copy.grows_by))))
    };
    let is_dropped = move |broker: &&BrokerId| !task.to.contains(broker) && copied().all(|(from, _)| from != **broker);
    copied().chain(task.from.iter().filter(is_dropped).map(|&broker| (broker, None)))
}

pub(super) fn text(space: &[ToFree], style: Style) -> String {
    if space.is_empty() {
        return style.wrap("", "Nothing is still to be freed.");
    }
    let line = |ToFree { broker, kind, bytes, seconds_left, .. }: &ToFree| {
        let what = match kind {
            Kind::RemovedReplicas => "removed replicas",
            Kind::CancelledCopies => "cancelled copies",
            Kind::CutSegments => "cut segments",
            Kind::UnfinishedCuts => "the segments of any records that were deleted",
        };
        let size = bytes.map(|bytes| format!("{bytes} of ")).unwrap_or_default();
        let when = seconds_left.map_or("after Kafka's next retention check".to_owned(), |seconds| {
            format!("in about {}", rough_duration(Duration::from_secs(seconds)))
        });
        format!("broker {broker}: {size}{what}, {when}")
    };
    let mut why = "They take up space until a running broker's log.segment.delete.delay.ms has passed.".to_owned();
    if space.iter().any(|it| matches!(it.kind, Kind::CutSegments | Kind::UnfinishedCuts)) {
        why += " For cuts, a topic's own file.delete.delay.ms takes its place.";
    }
    let lines = style.bullets(&space.iter().map(line).collect::<Vec<_>>(), MOST_LINES, "entries");
    section(style, "Still to be freed", &(lines + &style.wrap("  ", &why)))
}
