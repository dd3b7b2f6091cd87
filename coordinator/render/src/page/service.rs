//! The page of `serve`: the cluster as the last pass saw it, with what the service is doing and has done.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_autopilot::Hold;
use ballast_autopilot::Pass;
use ballast_executor::Progress;
use ballast_formats::units::rough_duration;
use jiff::Timestamp;
use maud::{Markup, html};

use super::document::Document;
use super::parts::{Section, ask_status, marked, tile, time};
use super::prose::prose;
use super::{ClusterPage, CurrentRun, ProposalPage, disks, top};
use crate::history::RunRecord;
use crate::layout::{Style, Tone};
use crate::notice::{Notice, NoticeKind};
use crate::{Author, History, HistoryEntry, Status};

/// A reload shuts what the reader has unfolded, so it is frequent only while a run moves the figures.
const REFRESH: Duration = Duration::from_secs(30);
const REFRESH_IN_A_RUN: Duration = Duration::from_secs(10);

/// Past these, only entries with a run are shown, so that a day of waiting hides no run.
const NEWEST_ENTRIES: usize = 5;

/// What the state dir holds.
#[derive(Debug, Clone)]
pub struct Records {
    pub history: History,
    /// As `status` gives them.
    pub notices: Vec<Notice>,
    pub run: Option<CurrentRun>,
}

impl Records {
    /// Of the history, on the page.
    pub const MOST_ENTRIES: usize = 15;
}

/// All that `serve` knows at one moment.
#[derive(Debug, Clone, Copy)]
pub struct ServicePage<'a> {
    pub now: Timestamp,
    pub applies: bool,
    /// Whether the cluster answered the latest look.
    pub is_reachable: bool,
    pub cluster: Option<&'a ClusterPage>,
    /// The disks alone, which are read far more often than a pass is made.
    pub look: Option<&'a Status<'a>>,
    /// It may be on no record, if it could not connect.
    pub last_pass: Option<&'a Pass>,
    pub records: Option<&'a Records>,
    pub proposal: Option<&'a ProposalPage>,
    /// Of the run that this process drives.
    pub progress: Option<&'a Progress>,
    /// Whether the page reloads itself.
    pub refreshes: bool,
}

impl ServicePage<'_> {
    pub fn page(self) -> String {
        let run = self.records.and_then(|records| records.run.as_ref());
        let worse = self.look.filter(|look| self.is_worse_than_the_pass(look));
        let fresh_disks = self
            .look
            .filter(|_| worse.is_some() || self.has_moved_since_the_pass())
            .map(|look| disks::section(look, Some(&format!("As read {}.", self.ago(look.taken_at))), Style::default()));
        let history = self.records.and_then(|records| history(&records.history));
        let (urgent, details) = self.cluster.map_or((&[][..], &[][..]), |it| (&it.urgent, &it.details));
        let disks = fresh_disks.as_ref().or(self.cluster.map(|cluster| &cluster.disks));
        let refresh = self.refreshes.then_some(if run.is_some() { REFRESH_IN_A_RUN } else { REFRESH });
        let top = html! {
            (self.gap())
            @if let Some(cluster) = self.cluster { (self.verdict(cluster, worse)) }
            (self.notices())
            @if let Some(run) = run { (run.card(self.progress)) }
            @if let Some(proposal) = self.proposal { (proposal.card) }
            (self.card(self.look))
        };
        let of_proposal = self.proposal.into_iter().flat_map(|it| &it.sections);
        let document = Document {
            cluster_id: self.cluster.map_or(self.look.and_then(|it| it.cluster_id), |it| it.id.as_deref()),
            facts: self.facts(refresh),
            top,
            sections: urgent.iter().chain(of_proposal).chain(disks).chain(&history).chain(details).collect(),
            refresh,
        };
        document.into_html()
    }

    /// A run that is under way has a card instead.
    fn notices(self) -> Markup {
        let of_records = self.records.iter().flat_map(|records| &records.notices);
        let of_cluster = self.look.map(|look| &look.notices).or(self.cluster.map(|cluster| &cluster.notices));
        let all = of_records.chain(of_cluster.into_iter().flatten());
        top::notices(all.filter(|notice| !matches!(notice.kind, NoticeKind::RunUnderWay(_))))
    }

    fn caveats(self, cluster: &ClusterPage) -> top::Caveats {
        top::Caveats {
            age: Some(format!("as a pass read it {}", self.ago(cluster.taken_at))),
            is_outdated: !self.is_reachable
                || self.last_pass.is_some_and(|pass| pass.failure.is_some())
                || self.has_a_run_stopped_since(cluster),
            ..self.records.map(|records| top::Caveats::of(&records.notices)).unwrap_or_default()
        }
    }

    /// Looks go on while passes fail, so only they may see a disk fill.
    fn is_worse_than_the_pass(self, look: &Status<'_>) -> bool {
        let Some(cluster) = self.cluster.filter(|cluster| cluster.taken_at < look.taken_at) else { return false };
        let caveats = self.caveats(cluster);
        let (shown, _) = caveats.urgency(cluster.tone, cluster.is_only_uneven);
        // A run makes the disks uneven on its way.
        let is_expected = look.tone() == Tone::Good || caveats.has_run && top::is_only_uneven(look);
        shown != Tone::Bad && !is_expected && look.tone() != shown
    }

    fn verdict(self, cluster: &ClusterPage, worse: Option<&Status<'_>>) -> Markup {
        if let Some(look) = worse {
            return top::card_of_look(look, &self.ago(look.taken_at), &self.ago(cluster.taken_at));
        }
        let caveats = self.caveats(cluster);
        if self.has_a_run_stopped_since(cluster) {
            let advice =
                html! { div.next { p { "A run has stopped since that pass." } (ask_status("the next step")) } };
            return top::card(cluster, &caveats, &advice);
        }
        let has_plan = self.proposal.is_some() || self.records.is_some_and(|records| records.run.is_some());
        top::card(cluster, &caveats, if has_plan { &cluster.advice_beside_a_plan } else { &cluster.advice })
    }

    /// If so, the pass's picture of the disks is out of date, perhaps by hours.
    fn has_moved_since_the_pass(self) -> bool {
        let Some(cluster) = self.cluster else { return true };
        self.look.is_some_and(|look| look.taken_at > cluster.taken_at)
            && self.runs().any(|run| run.under_way || run.written_at > cluster.taken_at)
    }

    /// With none under way, whose card would say that the figures are changing.
    fn has_a_run_stopped_since(self, cluster: &ClusterPage) -> bool {
        self.runs().all(|run| !run.under_way) && self.runs().any(|run| run.written_at > cluster.taken_at)
    }

    fn runs(&self) -> impl Iterator<Item = &RunRecord> {
        self.records.iter().flat_map(|it| &it.history.entries).flat_map(|entry| &entry.runs)
    }

    fn ago(self, time: Timestamp) -> String {
        let seconds = u64::try_from(self.now.duration_since(time).as_secs()).unwrap_or_default();
        format!("{} ago", rough_duration(Duration::from_secs(seconds)))
    }

    fn facts(self, refresh: Option<Duration>) -> Markup {
        html! {
            @if let Some(cluster) = self.cluster { (cluster.facts()) }
            li { "Shown at " (time(self.now)) }
            li.control {
                @match refresh {
                    Some(time) => { "Reloads every " (rough_duration(time)) " (" a href="?still" { "stop" } ")" }
                    None => a href="?" { "Reload" },
                }
            }
        }
    }

    /// Why there are no figures, or only old ones.
    fn gap(self) -> Markup {
        let (tone, text) = match self.cluster {
            Some(_) if self.is_reachable => return Markup::default(),
            Some(_) => (Tone::Bad, "The cluster could not be read. The figures below are the last that it gave."),
            None if self.is_reachable || self.last_pass.is_none() => (Tone::Plain, "No pass has read the cluster yet."),
            None => (Tone::Bad, "The cluster could not be read, so there are no figures yet. Ballast keeps trying."),
        };
        html! { div #gap .notice.(tone.class()) role="note" { p { (marked(tone, text)) } } }
    }

    fn card(self, look: Option<&Status<'_>>) -> Markup {
        let history = self.records.map(|records| &records.history);
        let (tone, mode, meaning) = match () {
            () if history.is_some_and(|it| it.paused.is_some()) => {
                (Tone::Warning, "Paused", "Passes look, and start nothing")
            }
            () if self.last_pass.is_some_and(|pass| pass.notes.iter().any(|note| note.hold == Hold::Standby)) => {
                (Tone::Plain, "Standby", "Another process makes the passes")
            }
            () if self.applies => (Tone::Plain, "Applying", "Passes carry their plans out"),
            () => (Tone::Plain, "Reporting", "Passes plan, and change nothing"),
        };
        let recorded = history.and_then(|it| it.entries.iter().rfind(|entry| entry.by == Author::Pass));
        let unrecorded = self.last_pass.filter(|pass| recorded.is_none_or(|entry| entry.at < pass.at));
        let unrecorded = unrecorded.map(|pass| HistoryEntry::of_pass(pass.clone(), &BTreeMap::new()));
        let last = unrecorded.as_ref().or(recorded);
        html! {
            section #service .card.(tone.class()) {
                h2.kicker { (marked(tone, "Unattended passes")) }
                dl.tiles {
                    (tile("Mode", mode, meaning))
                    @if let Some(last) = last { (tile("Last pass", self.ago(last.at), time(last.at))) }
                    @if let Some(look) = look {
                        (top::fullest(look, &format!("Fullest disk {}", self.ago(look.taken_at))))
                    }
                }
                @if let Some(last) = last { div.next { h3 { "What the last pass decided" } (step_views(last)) } }
            }
        }
    }
}

fn history(history: &History) -> Option<Section> {
    let entries = history.entries.iter().rev().enumerate();
    let entries = entries.filter(|(newer, entry)| *newer < NEWEST_ENTRIES || !entry.runs.is_empty());
    let shown: Vec<_> = entries.map(|(_, entry)| entry).take(Records::MOST_ENTRIES).collect();
    let body = html! {
        @for problem in &history.problems { p { (marked(Tone::Bad, prose(&format!("Left out: {problem}.")))) } }
        @for entry in &shown {
            div.entry { h3 { (time(entry.at)) " " small { (entry.who()) } } div { (step_views(entry)) } }
        }
        @if shown.len() < history.entries.len() {
            p.more { "Some are left out. " (prose("`ballast history --all` lists them.")) }
        }
    };
    (!body.0.is_empty()).then_some(Section { id: "history", title: "Past runs and passes", body })
}

fn step_views(entry: &HistoryEntry) -> Markup {
    html! {
        @for view in entry.step_views() {
            p { @if view.tone == Tone::Plain { (prose(&view.text)) } @else { (marked(view.tone, prose(&view.text))) } }
            @match view.run {
                Some(Ok(run)) => {
                    @let (tone, ruling) = run.ruling();
                    p { (marked(tone, prose(&ruling))) " " span.note { (prose(&run.facts())) } }
                }
                Some(Err(gone)) => p.note { (gone) },
                None => {}
            }
        }
    }
}
