//! Every topic that a plan touches. This list has no cap, so a search of the page misses none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ballast_model::Bytes;
use maud::{Markup, html};

use super::parts::{MOST_LISTED, fold, table};
use super::plan::MOST_OPEN_MOVES;
use crate::layout::count;
use crate::verdict::Judged;

#[derive(Default)]
struct Touched {
    moves: usize,
    bytes: Bytes,
    has_unknown_size: bool,
    /// Those that copy nothing.
    changes: usize,
}

impl Touched {
    fn copied(&self) -> String {
        format!("{}{}", if self.has_unknown_size { "≥ " } else { "" }, self.bytes)
    }

    fn facts(&self) -> String {
        let moves = (self.moves > 0).then(|| format!("{}, {}", count(self.moves, "move"), self.copied()));
        let changes = (self.changes > 0).then(|| count(self.changes, "change"));
        moves.into_iter().chain(changes).collect::<Vec<_>>().join("; ")
    }
}

/// Empty if the plan is short enough to be read whole.
pub(super) fn list(judged: Judged<'_>) -> Markup {
    let (copies, changes) = (&judged.verdict.copies, judged.without_copies());
    if copies.len().max(changes.len()) <= MOST_OPEN_MOVES {
        return Markup::default();
    }
    let mut topics = BTreeMap::<&str, Touched>::new();
    for copy in copies {
        let topic = topics.entry(&copy.partition.topic).or_default();
        topic.moves += 1;
        topic.bytes += copy.bytes.unwrap_or_default();
        topic.has_unknown_size |= copy.bytes.is_none();
    }
    changes.iter().for_each(|change| topics.entry(&change.entry.name.topic).or_default().changes += 1);
    let mut largest: Vec<_> = topics.iter().filter(|(_, it)| it.moves > 0).collect();
    largest.sort_by_key(|(_, it)| Reverse(it.bytes));
    largest.truncate(MOST_LISTED);
    let rows = html! {
        @for (name, it) in &largest { tr { th scope="row" { (name) } td.n { (it.moves) } td.n { (it.copied()) } } }
    };
    let heading = if largest.len() < topics.len() { "Topics that copy most" } else { "Topic" };
    html! {
        @if !largest.is_empty() { div.narrow { (table(heading, &[(heading, ""), ("Moves", "n"), ("Copies", "n")], rows)) } }
        @if largest.len() < topics.len() || !changes.is_empty() {
            (fold(
                &format!("{} in all, by name", count(topics.len(), "topic")),
                html! { ul.names { @for (name, it) in &topics { li { (name) " " small { (it.facts()) } } } } },
            ))
        }
    }
}
