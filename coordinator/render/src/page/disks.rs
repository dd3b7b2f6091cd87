//! The disks by rack: a bar for each in a small cluster, and a spread for each rack in a large one.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_diagnose::{DiskState, DiskStatus};
use ballast_model::Percent;
use maud::{Markup, html};

use super::brokers::{BrokerIndex, capped_disks};
use super::gauge::{Fill, Scale};
use super::parts::{Section, bullets, fold, group_heading, grouped_table, known, more, some_of};
use super::prose::broker;
use crate::disks::{ABOVE_HARD_LIMIT, KEPT_EMPTY};
use crate::layout::{Style, count};
use crate::status::Status;
use crate::status::text::disks::{first_log_dir, free, remarks, source};
use crate::status::text::growth::rough_time;
use crate::status::text::trouble::outage_lines;

const ID: &str = "disks";
/// Up to this many disks each get a bar. More are a picture first, and a folded table after.
pub(super) const MOST_BARS: usize = 48;
/// Of a large cluster's disks, those that still get a bar.
pub(super) const FEW_BARS: usize = 10;
/// Enough for 300 brokers of 16 disks, in about a megabyte.
pub(super) const MOST_ROWS: usize = 5_000;
/// More racks than this are drawn as one.
const MOST_SPREADS: usize = 12;

type Group<'a> = (String, Vec<&'a DiskStatus<'a>>);

pub(super) fn section(status: &Status<'_>, note: Option<&str>, style: Style) -> Section {
    let scale = Scale { band: Some(status.band), hard_limit: status.hard_limit };
    let sources: Vec<_> = status.found.counted().iter().map(source).collect();
    let has_one_source = sources.iter().all(|source| Some(source) == sources.first());
    let has_times = status.found.counted().iter().any(|disk| disk.seconds_until_full.is_some());
    let drawn = Table { scale: Some(scale), has_times, names_source: !has_one_source };
    let (disks, outages) = (Vec::from_iter(&status.found.disks), outage_lines(status));
    let body = html! {
        @if let Some(note) = note { p.note { (note) } }
        @if !status.found.counted().is_empty() { (scale.legend(false)) }
        @if disks.len() > MOST_BARS {
            (spreads(status.found.counted(), scale))
            h3 { "The fullest" }
            (drawn.of(&[(String::new(), status.found.counted().iter().take(FEW_BARS).collect())], None))
            (listed(&disks, Table { scale: None, ..drawn }, style))
        } @else if !disks.is_empty() {
            @let mut index = BrokerIndex::new(ID);
            @let table = drawn.of(&by_rack(disks.iter().copied()), Some(&mut index));
            (index.links())
            (table)
        }
        @if let Some(Some(source)) = sources.first().filter(|_| has_one_source) {
            p.note { "All sizes are " (source) "." }
        }
        @if !outages.is_empty() { h3 { "Cannot take replicas" } (bullets(&outages, "disks or brokers", style)) }
    };
    Section { id: ID, title: "Disks by rack", body }
}

fn listed(disks: &[&DiskStatus<'_>], table: Table, style: Style) -> Markup {
    let (mut shown, mut index) = (capped_disks(disks, |disk| disk.broker, style), BrokerIndex::new(ID));
    shown.sort_by_key(|disk| disk.broker);
    let table = table.of(&by_rack(shown.iter().copied()), Some(&mut index));
    html! {
        (index.links())
        (fold(&format!("{}, by rack and broker", some_of(shown.len(), disks.len(), "disk")), table))
        (more(disks.len() - shown.len(), "disks"))
    }
}

/// Such as `Broker 2 /data/1`.
pub(super) fn place(disk: &DiskStatus<'_>) -> String {
    format!("Broker {} {}", disk.broker, first_log_dir(disk))
}

pub(super) fn rack_name(rack: Option<&str>) -> String {
    rack.map_or("No rack".to_owned(), |rack| format!("Rack {rack}"))
}

/// Keeps their order within each rack.
fn by_rack<'a>(disks: impl IntoIterator<Item = &'a DiskStatus<'a>>) -> Vec<Group<'a>> {
    let mut racks = BTreeMap::<_, Vec<_>>::new();
    disks.into_iter().for_each(|disk| racks.entry(disk.rack).or_default().push(disk));
    racks.into_iter().map(|(rack, disks)| (rack_name(rack), disks)).collect()
}

pub(super) fn is_kept_empty(disk: &DiskStatus<'_>) -> bool {
    disk.is_kept_empty && disk.state == DiskState::Settled
}

fn look(disk: &DiskStatus<'_>) -> (Option<Fill>, &'static str) {
    match disk.state {
        _ if is_kept_empty(disk) => (Some(Fill::Aside), KEPT_EMPTY),
        DiskState::AboveHardLimit => (Some(Fill::Over), ABOVE_HARD_LIMIT),
        DiskState::AboveBand => (Some(Fill::Above), "above band"),
        DiskState::Settled => (Some(Fill::Within), "settled"),
        DiskState::BelowBand => (Some(Fill::Below), "below band"),
        DiskState::Dead => (None, "dead"),
        DiskState::Offline => (None, "offline"),
        DiskState::UnknownSize => (None, "size unknown"),
    }
}

fn spreads(disks: &[DiskStatus<'_>], scale: Scale) -> Markup {
    let mut racks = by_rack(disks);
    if racks.len() > MOST_SPREADS {
        racks = vec![(format!("All {} racks", racks.len()), disks.iter().collect())];
    }
    let rows = racks.into_iter().map(|(name, disks)| {
        let looks = disks.iter().filter_map(|disk| Some((disk.used_percent?, look(disk).0?, look(disk).1)));
        (name, looks.collect())
    });
    spread_table(scale, rows.collect())
}

/// How full a disk is, how that is drawn, and the word for it.
pub(super) type Level = (Percent, Fill, &'static str);

/// A row for each group of disks, with its spread and how many are in each state.
pub(super) fn spread_table(scale: Scale, groups: Vec<(String, Vec<Level>)>) -> Markup {
    let tally = |levels: &[Level]| {
        let mut states = BTreeMap::<_, usize>::new();
        levels.iter().filter(|level| !level.2.is_empty()).for_each(|it| *states.entry((it.1, it.2)).or_default() += 1);
        html! { @for ((fill, word), number) in states { span.mark.(fill.class()) { (number) " " (word) } " " } }
    };
    html! {
        table.spreads {
            caption { "The taller a column, the more disks are that full." }
            thead { tr {
                th scope="col" { "Disks" }
                th.pic scope="col" { span.unseen { "Spread" } (scale.axis()) }
                th.n scope="col" { "Fullest" }
                th.tally scope="col" { "States" }
            } }
            tbody {
                @for (name, levels) in &groups {
                    tr {
                        th scope="row" { (name) " " small { (count(levels.len(), "disk")) } }
                        td.pic { (scale.spread(levels.iter().map(|level| (level.0, level.1)))) }
                        td.n { (known(levels.iter().map(|level| level.0).max_by(|a, b| a.0.total_cmp(&b.0)))) }
                        td.tally { (tally(levels)) }
                    }
                }
            }
        }
    }
}

/// A table with a row for each disk. `figures` head its columns of numbers, and without a scale it has no bars.
pub(super) fn disk_table(name: &str, scale: Option<Scale>, figures: &[&str], groups: Vec<(String, Markup)>) -> Markup {
    let columns = figures.len() + 2 + usize::from(scale.is_some());
    let groups = html! {
        @for (heading, rows) in groups {
            tbody { @if !heading.is_empty() { (group_heading(columns, heading)) } (rows) }
        }
    };
    let Some(scale) = scale else {
        let figures = figures.iter().map(|&figure| (figure, "n"));
        let columns: Vec<_> = [("Disk", "")].into_iter().chain(figures).chain([("State", "state")]).collect();
        return grouped_table(name, &columns, groups);
    };
    html! {
        table.bars {
            caption.unseen { (name) }
            thead { tr {
                th scope="col" { "Disk" }
                th.pic scope="col" { span.unseen { "Bar" } (scale.axis()) }
                @for figure in figures { th.n scope="col" { (figure) } }
                th.state scope="col" { "State" }
            } }
            (groups)
        }
    }
}

#[derive(Clone, Copy)]
struct Table {
    scale: Option<Scale>,
    has_times: bool,
    names_source: bool,
}

impl Table {
    fn of(self, groups: &[Group<'_>], mut index: Option<&mut BrokerIndex>) -> Markup {
        let figures = &["Used", "Free", "Full in, forecast"][..2 + usize::from(self.has_times)];
        let rows = |(name, disks): &Group<'_>| {
            (
                name.clone(),
                html! { @for disk in disks { (self.row(disk, index.as_mut().and_then(|it| it.anchor(disk.broker)))) } },
            )
        };
        disk_table("How full each disk is", self.scale, figures, groups.iter().map(rows).collect())
    }

    fn row(self, disk: &DiskStatus<'_>, anchor: Option<String>) -> Markup {
        let (fill, word) = look(disk);
        let class = fill.map_or(if disk.state == DiskState::UnknownSize { "warn" } else { "bad" }, Fill::class);
        let until_full = disk.seconds_until_full.map(|seconds| rough_time(Duration::from_secs(seconds)));
        html! {
            tr id=[anchor] {
                th scope="row" {
                    (broker(disk.broker)) " " small { (first_log_dir(disk)) }
                    @for remark in remarks(disk, self.names_source) { " " small.remark { (remark) } }
                }
                @if let Some(scale) = self.scale {
                    td.pic {
                        @if let Some(used) = disk.used_percent {
                            (scale.bar(None, used, fill.unwrap_or(Fill::Neutral)))
                        }
                    }
                }
                td.n { b { (known(disk.used_percent)) } }
                td.n { (known(free(disk))) }
                @if self.has_times { td.n { (known(until_full)) } }
                td.state.mark.(class) { (word) }
            }
        }
    }
}
