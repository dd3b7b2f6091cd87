//! The first screen: whether anything is on fire, which disk, when it is full, and what to do.

use ballast_diagnose::DiskState;
use maud::{Markup, html};

use super::ClusterPage;
use super::disks::{is_kept_empty, place};
use super::parts::{ask_status, command, known, marked, tile};
use super::prose::{prose, words};
use crate::disks::KEPT_EMPTY;
use crate::layout::{Tone, count};
use crate::notice::{Notice, NoticeKind};
use crate::status::Status;
use crate::status::text::causes::problem_counts;
use crate::status::text::disks::free;
use crate::status::text::growth::{reason_for_time, rough_time};

/// What the snapshot cannot tell, and the card must.
#[derive(Default)]
pub(super) struct Caveats {
    /// How old the figures are, on a page that is not read once and saved.
    pub age: Option<String>,
    /// The cluster is silent, the last pass failed, or a run has changed the cluster since.
    pub is_outdated: bool,
    pub needs_a_look: bool,
    /// One that is under way and guarded.
    pub has_run: bool,
}

impl Caveats {
    pub(super) fn of(notices: &[Notice]) -> Self {
        Self {
            needs_a_look: notices.iter().any(|it| it.kind == NoticeKind::NeedsALook),
            has_run: notices.iter().any(|it| matches!(it.kind, NoticeKind::RunUnderWay(_))),
            ..Self::default()
        }
    }

    /// What the card says of a cluster that was read in this state.
    pub(super) fn urgency(&self, tone: Tone, is_only_uneven: bool) -> (Tone, &'static str) {
        match tone {
            Tone::Bad => (Tone::Bad, "Needs action now"),
            _ if self.is_outdated => (Tone::Plain, "Last known"),
            _ if self.has_run && is_only_uneven && !self.needs_a_look => (Tone::Plain, "A run is under way"),
            Tone::Good if !self.needs_a_look => (Tone::Good, "All is well"),
            _ => (Tone::Warning, "Needs a look"),
        }
    }
}

/// Whether all that is amiss is what a run can be expected to mend.
pub(super) fn is_only_uneven(status: &Status<'_>) -> bool {
    status.tone() != Tone::Bad && status.found.disks_in(DiskState::UnknownSize) == 0
}

pub(super) fn card(cluster: &ClusterPage, caveats: &Caveats, advice: &Markup) -> Markup {
    let (tone, urgency) = caveats.urgency(cluster.tone, cluster.is_only_uneven);
    html! {
        section #verdict .card.(tone.class()) {
            p.kicker { (marked(tone, urgency)) @if let Some(age) = &caveats.age { " " span.note { (age) } } }
            h2 { (words(&cluster.summary)) }
            dl.tiles { (cluster.tiles) }
            (cluster.fullest)
            (advice)
        }
    }
}

/// Takes the place of [`card`] when the disks have got worse since the pass, whose advice then no longer holds.
pub(super) fn card_of_look(look: &Status<'_>, age: &str, age_of_pass: &str) -> Markup {
    let (tone, urgency) = Caveats::default().urgency(look.tone(), false);
    html! {
        section #verdict .card.(tone.class()) {
            p.kicker { (marked(tone, urgency)) " " span.note { "as the disks were read " (age) } }
            h2 { (words(&look.summary)) }
            p.note { "Last known: all but the disks is as a pass read it " (age_of_pass) "." }
            div.next { h3 { "What to do" } (ask_status("the next step")) }
        }
    }
}

/// A notice's later lines are commands, most of which cancel or undo.
pub(super) fn notices<'a>(notices: impl IntoIterator<Item = &'a Notice>) -> Markup {
    html! {
        @for notice in notices {
            @let tone = if notice.kind == NoticeKind::NeedsALook { Tone::Warning } else { Tone::Plain };
            @let mut lines = notice.text.lines();
            div.notice.(tone.class()) role="note" {
                @if let NoticeKind::RunUnderWay(number) = notice.kind {
                    p { (marked(tone, format!("Run {number} is under way, so these figures are changing."))) }
                } @else {
                    p { (marked(tone, prose(lines.next().unwrap_or_default()))) }
                    @if lines.next().is_some() { (ask_status("the command")) }
                }
            }
        }
    }
}

pub(super) fn tiles(status: &Status<'_>) -> Markup {
    let unhealthy = status.found.unhealthy_partitions.len();
    let problems = if unhealthy == 0 { "All are in sync".to_owned() } else { problem_counts(status) };
    html! {
        (fullest(status, "Fullest disk"))
        (first_to_fill(status))
        (settled(status))
        (tile("Unhealthy partitions", format!("{unhealthy} of {}", status.partition_count), problems))
    }
}

pub(super) fn fullest(status: &Status<'_>, label: &str) -> Markup {
    match status.found.counted().first() {
        Some(disk) => {
            tile(label, known(disk.used_percent), html! { (words(&place(disk))) br; (known(free(disk))) " free" })
        }
        None => tile(label, "Unknown", "No disk of known size is up"),
    }
}

fn first_to_fill(status: &Status<'_>) -> Markup {
    let unrated = status.found.counted().iter().filter(|disk| disk.growth_bytes_per_second.is_none()).count();
    let (figure, detail) = match status.found.filling().first() {
        Some((time, disk)) => {
            let reason = reason_for_time(disk).map(|reason| format!(". {reason}")).unwrap_or_default();
            (rough_time(*time), format!("{}, at {}{reason}", place(disk), known(disk.growth_bytes_per_second)))
        }
        None if unrated == status.found.counted().len() => {
            ("Unknown".into(), "No write rates; the agents measure them".into())
        }
        None if unrated > 0 => ("Over a year".into(), format!("But no rates for {}", count(unrated, "disk"))),
        None => ("Over a year".into(), "At today's rates and retention".into()),
    };
    tile("Time until full, forecast", figure, words(&detail))
}

fn settled(status: &Status<'_>) -> Markup {
    let (counted, settled) = (status.found.counted().len(), status.found.disks_in(DiskState::Settled));
    let band = if counted == 0 { String::new() } else { format!("Band {} to {}", status.band.low, status.band.high) };
    settled_tile(
        "Settled disks",
        settled,
        counted,
        status.found.disks.iter().filter(|it| is_kept_empty(it)).count(),
        &band,
    )
}

/// The disks that are kept empty are among the settled and the counted, and are shown as neither.
pub(super) fn settled_tile(label: &str, settled: usize, counted: usize, kept_empty: usize, band: &str) -> Markup {
    let detail = html! { (band) @if kept_empty > 0 { br; (kept_empty) " more " (KEPT_EMPTY) } };
    tile(label, format!("{} of {}", settled - kept_empty, counted - kept_empty), detail)
}

/// Without `with_plan`, it leaves out the steps that make a plan.
pub(super) fn advice(status: &Status<'_>, with_plan: bool) -> Markup {
    let steps: Vec<_> = status.steps(true).iter().filter(|step| with_plan || step.command.is_none()).collect();
    let clutter = super::fullest::cure(status).unwrap_or_default();
    // What is down or out of sync comes before any disk.
    let (first, last) = if status.found.healthy { (clutter, Markup::default()) } else { (Markup::default(), clutter) };
    let all = html! {
        (first)
        @for step in steps { p { (prose(&step.text)) } @if let Some(line) = &step.command { (command(line)) } }
        (last)
    };
    html! { @if !all.0.is_empty() { div.next { h3 { "What to do" } (all) } } }
}
