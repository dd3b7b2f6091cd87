//! Each broker's traffic: as it is, and before and after a plan.

use maud::{Markup, html};

use super::disks::MOST_ROWS;
use super::parts::{Section, fold, marked, more, table};
use super::prose::{prose, words};
use crate::headline::capitalized;
use crate::layout::{Style, Tone, count};
use crate::status::Status;
use crate::traffic::{MOST_BROKERS, Rows, caveats, ruling};
use crate::verdict::Judged;

pub(super) fn of_cluster(status: &Status<'_>, style: Style) -> Option<Section> {
    let survey = status.traffic_to_show()?;
    let body = html! {
        p { (marked(if survey.even { Tone::Good } else { Tone::Warning }, prose(&ruling(survey)))) }
        (list("Each broker's traffic", &Rows::of_survey(survey, MOST_ROWS, style)))
        p.note { (prose(&caveats(survey))) }
    };
    Some(Section { id: "traffic", title: "Traffic", body })
}

pub(super) fn of_plan(judged: Judged<'_>, style: Style) -> Markup {
    html! { @if let Some(rows) = judged.traffic_rows(MOST_ROWS, style) { (list("Traffic before and after", &rows)) } }
}

fn list(name: &str, rows: &Rows) -> Markup {
    let headings: Vec<_> = rows.headings.iter().map(|it| capitalized(it)).collect();
    let class = |column| {
        if column == 0 {
            ""
        } else if rows.is_name(column) {
            "long"
        } else {
            "n"
        }
    };
    let columns: Vec<_> = headings.iter().enumerate().map(|(column, it)| (it.as_str(), class(column))).collect();
    let body = html! {
        @for cells in &rows.cells {
            tr {
                th scope="row" { (words(&format!("Broker {}", cells[0]))) }
                @for (column, cell) in cells.iter().enumerate().skip(1) { td class=(class(column)) { (cell) } }
            }
        }
    };
    let list = table(name, &columns, body);
    html! {
        @if rows.cells.len() > MOST_BROKERS { (fold(&count(rows.cells.len(), "broker"), list)) } @else { (list) }
        (more(rows.left_out, "brokers"))
    }
}
