//! What the cluster can lose, what it can do without, and how long its disks last.

use maud::{Markup, html};

use super::parts::{Section, command, marked, table};
use super::prose::prose;
use crate::CapacityView;
use crate::capacity::Part;
use crate::layout::Tone;

pub(super) fn section(view: CapacityView<'_>) -> Section {
    let body = html! {
        @for (tone, ruling) in view.rulings() { p { (toned(tone, &ruling)) } }
        @for answer in view.answers() {
            h3 { (answer.title) }
            @for it in &answer.parts { (part(it)) }
        }
    };
    Section { id: "capacity", title: "Capacity", body }
}

fn part(part: &Part) -> Markup {
    match part {
        Part::Text(text) => html! { p { (prose(text)) } },
        Part::Bullets(items) => html! { ul { @for item in items { li { (prose(item)) } } } },
        Part::Command(line) => command(line),
        Part::Table { name, headings, rows } => {
            let classes = [""].into_iter().chain(std::iter::repeat("n"));
            let rows = html! {
                @for ((_, first), cells) in rows.iter().filter_map(|row| row.split_first()) {
                    tr { th scope="row" { (first) } @for (tone, cell) in cells { td.n { (toned(*tone, cell)) } } }
                }
            };
            table(name, &Vec::from_iter(headings.iter().copied().zip(classes)), rows)
        }
    }
}

fn toned(tone: Tone, text: &str) -> Markup {
    html! { @if tone == Tone::Plain { (prose(text)) } @else { (marked(tone, text)) } }
}
