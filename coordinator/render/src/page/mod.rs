//! The HTML page of `report` and `serve`: one file, with no script, that loads nothing. Its figures and its sentences
//! come from the same views as the terminal's.

mod brokers;
mod capacity;
mod contents;
mod cuts;
mod disks;
mod document;
mod fullest;
mod gauge;
mod parts;
mod plan;
mod proposal;
mod prose;
mod run;
mod service;
mod top;
mod topics;
mod traffic;
mod trouble;

use ballast_diagnose::Assessment;
use ballast_model::Snapshot;
use jiff::Timestamp;
use maud::{Markup, html};

use self::document::Document;
pub use self::document::page_policy;
use self::parts::Section;
pub use self::proposal::ProposalPage;
pub use self::run::CurrentRun;
pub use self::service::{Records, ServicePage};
use crate::cuts::Cuts;
use crate::layout::{Style, Tone, count};
use crate::verdict::Judged;
use crate::{CapacityView, Notice, PlanFiles, Status};

/// A cluster, drawn. It borrows nothing, so `serve` can keep it long after the snapshot is freed.
#[derive(Debug)]
pub struct ClusterPage {
    id: Option<String>,
    taken_at: Timestamp,
    size: String,
    tone: Tone,
    is_only_uneven: bool,
    summary: String,
    tiles: Markup,
    fullest: Markup,
    notices: Vec<Notice>,
    advice: Markup,
    /// Whoever has a plan or a run needs no advice to make one.
    advice_beside_a_plan: Markup,
    /// What is broken comes before the disks.
    urgent: Vec<Section>,
    disks: Section,
    details: Vec<Section>,
}

impl ClusterPage {
    /// How many of each disk's largest partitions and topics a page lists.
    pub const LARGEST: usize = 5;

    /// `status` is of `snapshot`. `all` lifts the caps on long lists.
    pub fn new(snapshot: &Snapshot, status: &Status<'_>, all: bool) -> Self {
        let style = Style { all, ..Style::default() };
        let sizes = [
            (status.broker_count, "broker"),
            (status.found.disks.len(), "disk"),
            (status.partition_count, "partition"),
        ];
        let urgent = [trouble::recoveries(status, style), trouble::unhealthy(status, style)];
        let details = [
            contents::growth(status, style),
            traffic::of_cluster(status, style),
            contents::contents(snapshot, status, style),
            trouble::moves(status, style),
            trouble::leftovers(status, style),
            trouble::risks(status, style),
            trouble::warnings(status, style),
        ];
        Self {
            id: status.cluster_id.map(str::to_owned),
            taken_at: status.taken_at,
            size: sizes.map(|(number, noun)| count(number, noun)).join(", "),
            tone: status.tone(),
            summary: status.summary.clone(),
            is_only_uneven: top::is_only_uneven(status),
            tiles: top::tiles(status),
            fullest: fullest::contents(snapshot, status),
            notices: status.notices.clone(),
            advice: top::advice(status, true),
            advice_beside_a_plan: top::advice(status, false),
            urgent: urgent.into_iter().flatten().collect(),
            disks: disks::section(status, None, style),
            details: details.into_iter().flatten().collect(),
        }
    }

    fn facts(&self) -> Markup {
        html! { li { (self.size) } li { "Read at " (parts::time(self.taken_at)) } }
    }
}

/// The page that `report` writes.
pub fn report_page(
    snapshot: &Snapshot,
    status: &Status<'_>,
    plan: Option<(&Assessment<'_>, &PlanFiles)>,
    capacity: Option<CapacityView<'_>>,
    all: bool,
) -> String {
    let (cluster, style) = (ClusterPage::new(snapshot, status, all), Style { all, ..Style::default() });
    let plan = plan.map(|(assessment, files)| {
        let judged = Judged::of(assessment);
        let cuts = Cuts::of(judged);
        let needs_no_other = judged.needs_no_other(status.found.repair.is_some());
        (plan::card(judged, &cuts, files, style), plan::sections(judged, &cuts, style), needs_no_other)
    });
    let (card, of_plan, needs_no_other) = plan.unwrap_or_default();
    let caveats = top::Caveats::of(&cluster.notices);
    let advice = if needs_no_other || caveats.has_run { &cluster.advice_beside_a_plan } else { &cluster.advice };
    let sections = cluster.urgent.iter().chain(&of_plan).chain([&cluster.disks]).chain(&cluster.details);
    let capacity = capacity.map(capacity::section);
    let document = Document {
        cluster_id: cluster.id.as_deref(),
        facts: cluster.facts(),
        top: html! { (top::card(&cluster, &caveats, advice)) (top::notices(&cluster.notices)) (card) },
        sections: sections.chain(&capacity).collect(),
        refresh: None,
    };
    document.into_html()
}
