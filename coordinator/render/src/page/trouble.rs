//! The sections that appear only when something is down, out of sync, moving, left behind or unseen.

use ballast_diagnose::{PartitionCause, Problem};
use ballast_model::{Bytes, TopicPartition};
use maud::{Markup, html};

use super::parts::{MOST_LISTED, Section, ask_status, bullets, commands, marked, more, table};
use super::prose::{ids, prose, words};
use crate::layout::{Style, Tone, count};
use crate::status::Status;
use crate::status::leftovers::LeftoverStatus;
use crate::status::text::{causes, trouble};

fn section(id: &'static str, title: &'static str, is_empty: bool, body: Markup) -> Option<Section> {
    (!is_empty).then_some(Section { id, title, body })
}

pub(super) fn recoveries(status: &Status<'_>, style: Style) -> Option<Section> {
    let (shown, left_out) = style.capped(&status.recoveries, MOST_LISTED);
    let body = html! {
        @for recovery in shown {
            @let (title, space) = causes::recovery_opening(recovery);
            h3 { (words(&title)) }
            p.note { (space) }
        }
        (more(left_out, "brokers with a full disk"))
        (ask_status("the steps, before you restart or delete anything"))
    };
    section("recovery", "Recovery steps", shown.is_empty(), body)
}

pub(super) fn unhealthy(status: &Status<'_>, style: Style) -> Option<Section> {
    let body = html! {
        p.note { (causes::problem_counts(status)) "." }
        @for cause in status.causes.iter().filter(|it| it.found.cause != PartitionCause::MoveUnderWay) {
            h3 { (words(&causes::cause_title(cause, style))) }
            @if let Some(needed) = causes::must_return(cause, style) { p { (prose(&needed)) } }
            p { (prose(cause.cure)) }
            @if cause.found.cause != PartitionCause::LeftoverThrottle {
                (commands(&cause.commands, MOST_LISTED, style))
            } @else if !cause.commands.is_empty() {
                (ask_status("the commands"))
            }
            @if let Some(hint) = causes::unseen(cause, style) { p.note { (prose(&hint)) } }
            (partitions_of(status, cause.found.cause, style))
        }
    };
    section("unhealthy", "Unhealthy partitions", status.found.unhealthy_partitions.is_empty(), body)
}

fn partitions_of(status: &Status<'_>, cause: PartitionCause, style: Style) -> Markup {
    let partitions: Vec<_> = status.found.unhealthy_partitions.iter().filter(|it| it.cause == cause).collect();
    let (shown, left_out) = style.capped(&partitions, MOST_LISTED);
    let rows = html! {
        @for it in shown {
            @let tone = if it.problem == Problem::UnderReplicated { Tone::Warning } else { Tone::Bad };
            tr {
                th scope="row" { (TopicPartition::new(it.topic, it.partition)) }
                td.problem { (marked(tone, causes::problem_name(it.problem))) }
                td.ids { (ids(&it.replicas)) }
                td.ids { @if it.in_sync.is_empty() { "none" } @else { (ids(&it.in_sync)) } }
            }
        }
    };
    let columns = [("Partition", ""), ("Problem", "problem"), ("Replicas", "ids"), ("In sync", "ids")];
    html! { (table("Unhealthy partitions", &columns, rows)) (more(left_out, "partitions")) }
}

pub(super) fn moves(status: &Status<'_>, style: Style) -> Option<Section> {
    let (shown, left_out) = style.capped(&status.found.moves, MOST_LISTED);
    let rows = html! {
        @for it in shown {
            tr {
                th scope="row" { (TopicPartition::new(it.topic, it.partition)) }
                td.n { (trouble::size(it.bytes)) }
                td.long { (words(&trouble::route(it))) }
            }
        }
    };
    let body = html! {
        p.note { (count(status.found.moves.len(), "partition")) (trouble::throttling(status)) "." }
        (table("Moves under way", &[("Partition", ""), ("Size", "n"), ("Route", "long")], rows))
        (more(left_out, "moves"))
    };
    section("moving", "Moves under way", shown.is_empty(), body)
}

pub(super) fn leftovers(status: &Status<'_>, style: Style) -> Option<Section> {
    let total: Bytes = status.leftovers.iter().filter_map(|leftover| leftover.bytes).sum();
    let body = html! {
        p.note { (total) " in " (count(status.leftovers.len(), "folder")) "." }
        @for group in status.leftovers.chunk_by(|a, b| a.action == b.action) {
            @let (shown, left_out) = style.capped(group, MOST_LISTED);
            @if group[0].action.deletes() {
                (ask_status("whether and how to delete these"))
            } @else {
                p { (prose(group[0].steps())) }
            }
            ul { @for leftover in shown { li { (folder(leftover)) } } }
            (more(left_out, "folders"))
        }
    };
    section("leftovers", "Leftovers", status.leftovers.is_empty(), body)
}

fn folder(leftover: &LeftoverStatus<'_>) -> Markup {
    html! {
        b { (trouble::size(leftover.bytes)) } (words(&format!(" on broker {}", leftover.broker)))
        " in " (leftover.log_dir) ": " code { (leftover.name) }
    }
}

pub(super) fn risks(status: &Status<'_>, style: Style) -> Option<Section> {
    let left_over = status.throttles.iter().filter(|throttle| throttle.found.left_over).count();
    let body = html! {
        @for risk in &status.risks { p { (prose(&causes::risk(risk, style))) } (commands(&risk.commands, 1, style)) }
        @if let Some(sentence) = causes::retired_sentence(status, style) {
            h3 { "Retired brokers" }
            p { (prose(&sentence)) }
            (ask_status("the command"))
        }
        @if left_over > 0 {
            h3 { "Throttles left over" }
            p { (count(left_over, "throttle")) " that no move was using can hold back a replica that must catch up." }
            (ask_status("whether and how to clear them"))
        }
    };
    section("risks", "Risks", body.0.is_empty(), body)
}

pub(super) fn warnings(status: &Status<'_>, style: Style) -> Option<Section> {
    section("warnings", "Warnings", status.warnings.is_empty(), bullets(status.warnings, "warnings", style))
}
