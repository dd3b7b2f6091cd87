//! The pieces that every part of the page is built from.

use std::fmt::Display;

use jiff::Timestamp;
use maud::{Markup, Render, html};

use super::prose::{prose, words};
use crate::history::text::moment;
use crate::layout::{Style, Tone, count};
use crate::status::UNKNOWN_CONNECTION;

/// The cap on a list that is always open. Several fit on a screen.
pub(super) const MOST_LISTED: usize = 10;

#[derive(Debug)]
pub(super) struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub body: Markup,
}

/// A column's heading, and the class of its cells.
pub(super) type Column<'a> = (&'a str, &'a str);

impl Tone {
    /// The style sheet gives each a mark as well as a colour.
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warning => "warn",
            Self::Bad => "bad",
            Self::Plain | Self::Heading | Self::Faint => "plain",
        }
    }
}

pub(super) fn marked(tone: Tone, text: impl Render) -> Markup {
    html! { span.mark.(tone.class()) { (text) } }
}

pub(super) fn time(time: Timestamp) -> Markup {
    html! { time datetime=(format!("{time:.0}")) { (moment(time)) } }
}

/// A dash for what is unknown.
pub(super) fn known(value: Option<impl Display>) -> String {
    value.map_or("–".to_owned(), |value| value.to_string())
}

/// One figure in a `dl.tiles`.
pub(super) fn tile(label: &str, figure: impl Display, detail: impl Render) -> Markup {
    html! { div { dt { (label) } dd { b { (figure) } " " span { (detail) } } } }
}

/// `name` is for screen readers, and `groups` are `tbody` elements.
pub(super) fn grouped_table(name: &str, columns: &[Column<'_>], groups: Markup) -> Markup {
    html! {
        table {
            caption.unseen { (name) }
            thead { tr { @for (heading, class) in columns { th scope="col" class=(class) { (heading) } } } }
            (groups)
        }
    }
}

pub(super) fn table(name: &str, columns: &[Column<'_>], rows: Markup) -> Markup {
    grouped_table(name, columns, html! { tbody { (rows) } })
}

pub(super) fn group_heading(columns: usize, heading: impl Render) -> Markup {
    html! { tr.group { th scope="rowgroup" colspan=(columns) { (heading) } } }
}

pub(super) fn fold(summary: &str, body: Markup) -> Markup {
    html! { details { summary { (summary) } (body) } }
}

/// Such as `3 moves`, or `2000 of 2500 moves`.
pub(super) fn some_of(shown: usize, all: usize, noun: &str) -> String {
    if shown == all { count(all, noun) } else { format!("{shown} of {}", count(all, noun)) }
}

/// Ends a capped list; empty if nothing was left out. `what` is a plural.
pub(super) fn more(left_out: usize, what: &str) -> Markup {
    html! {
        @if left_out > 0 {
            p.more { "… and " (left_out) " more " (what) ". " (prose("`ballast report --all` lists them.")) }
        }
    }
}

pub(super) fn bullets(items: &[String], what: &str, style: Style) -> Markup {
    let (shown, left_out) = style.capped(items, MOST_LISTED);
    html! { @if !shown.is_empty() { ul { @for item in shown { li { (prose(item)) } } } } (more(left_out, what)) }
}

/// Stands in for every command that deletes or cancels. A page is read long after the cluster was, and by then a
/// leftover may be a live replica, and a throttle that of a new run.
pub(super) fn ask_status(for_what: &str) -> Markup {
    html! { p { "Run " code { "ballast status" } " on the live cluster for " (for_what) ": it looks afresh." } }
}

/// One click selects it whole. Never one that deletes or cancels: see [`ask_status`].
pub(super) fn command(command: &str) -> Markup {
    html! { pre { (words(command)) } }
}

pub(super) fn commands(commands: &[String], most: usize, style: Style) -> Markup {
    let (shown, left_out) = style.capped(commands, most);
    html! {
        @if shown.iter().any(|it| it.contains(UNKNOWN_CONNECTION)) {
            p.note { "First set BOOTSTRAP_SERVER to a broker's address." }
        }
        @for it in shown { (command(it)) }
        (more(left_out, "commands"))
    }
}
