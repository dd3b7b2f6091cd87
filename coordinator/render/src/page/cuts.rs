//! What a plan deletes. None of it is folded, and no topic is left out.

use ballast_diagnose::{CutExtent, CutPreview};
use ballast_model::{Bytes, Cut, CutMethod, Site, TopicPartition};
use maud::{Markup, html};

use super::parts::{MOST_LISTED, marked, more, table};
use super::prose::{prose, words};
use crate::cuts::Cuts;
use crate::cuts::text::{method, roughly, span};
use crate::layout::{Style, Tone, count};
use crate::verdict::Judged;

const MOST_PARTITIONS: usize = 50;

/// For the top of the page. A cut that would be skipped now counts too, since it may not be when the plan is run.
pub(super) fn alarm(cuts: &Cuts<'_>) -> Markup {
    let all = cuts.previews.iter().map(|preview| &preview.cut);
    let losing: Vec<_> = all.filter(|cut| cut.method.loses_records()).collect();
    let partitions: usize = losing.iter().map(|cut| cut.partitions.len()).sum();
    let freed: Bytes = losing.iter().map(|cut| cut.freed_bytes()).sum();
    let topics = losing.iter().map(|cut| cut.topic.as_str()).collect::<Vec<_>>().join(", ");
    html! {
        @if !losing.is_empty() {
            div.deletes role="note" {
                p { strong { "This plan deletes data, for good" } }
                p {
                    @if partitions == 0 {
                        "It cuts " b { (topics) } ", though as the cluster is now that would be skipped. "
                    } @else {
                        "The oldest records of " (count(partitions, "partition")) " of " b { (topics) } ": " (freed)
                        (roughly(losing.iter().any(|cut| cut.rough))) " over all replicas. "
                        "No rollback brings them back. "
                    }
                    a href="#cuts" { "See what goes." }
                }
            }
        }
    }
}

pub(super) fn list(judged: Judged<'_>, cuts: &Cuts<'_>, style: Style) -> Markup {
    html! {
        @for preview in cuts.previews {
            @let cut = &preview.cut;
            h3 {
                @if cut.method.loses_records() {
                    (marked(Tone::Bad, "Deletes records of "))
                } @else {
                    "Drops local copies of "
                }
                (cut.topic)
            }
            @if let Some(caveat) = cuts.caveat(preview) { p { (marked(Tone::Warning, prose(&caveat))) } }
            @if !matches!(preview.extent, CutExtent::Skipped(_)) { (figures(judged, preview, style)) }
        }
    }
}

fn figures(judged: Judged<'_>, preview: &CutPreview, style: Style) -> Markup {
    let (cut, freed) = (&preview.cut, preview.freed());
    let (shown, left_out) = style.capped(&freed, MOST_LISTED);
    let disks = shown.iter().map(|(place, bytes)| {
        format!("{bytes} on {}", judged.site(&Site { broker: place.broker, log_dir: Some(place.log_dir.clone()) }))
    });
    html! {
        p { (prose(&method(cut.method))) }
        @if cut.method.loses_records() {
            (losses(cut, style))
        } @else {
            p { "It loses nothing: the topic is tiered, and its records stay in remote storage." }
        }
        p {
            @if preview.saved_copying > Bytes::ZERO { "It saves " (preview.saved_copying) " of copying. " }
            "It frees " (cut.freed_bytes()) (roughly(cut.rough)) ", until the partitions grow back: "
            (words(&disks.collect::<Vec<_>>().join(", "))) "."
        }
        (more(left_out, "disks"))
    }
}

fn losses(cut: &Cut, style: Style) -> Markup {
    // A setting takes from partitions that nobody picked, so none of them may be hidden.
    let most = if cut.method == CutMethod::DeleteRecords { MOST_PARTITIONS } else { usize::MAX };
    let (shown, left_out) = style.capped(&cut.partitions, most);
    let rows = html! {
        @for lost in shown {
            tr {
                th scope="row" { (TopicPartition::new(&cut.topic, lost.partition)) }
                td { (lost.start_offset) " to " (lost.keep_from.get() - 1) }
                td.n { (lost.saved_bytes) }
                td.long { (span(lost)) }
            }
        }
    };
    let columns = [("Partition", ""), ("Offsets deleted", ""), ("Size", "n"), ("Written (UTC)", "long")];
    html! { (table("The records that are deleted", &columns, rows)) (more(left_out, "partitions")) }
}
