//! The cuts, as an operator reads them before anything is deleted.

use ballast_diagnose::{CutExtent, CutPreview};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::{Bytes, Cut, CutMethod, PartitionCut, Place, RetentionLimit, Site, TopicPartition};
use jiff::Timestamp;

use super::Cuts;
use crate::layout::{Align, Style, Table, Tone, count, paragraphs, section};

/// With these a cut fits on one screen. No topic is ever left out, since each loses records.
const MOST_DISKS: usize = 6;
const MOST_PARTITIONS: usize = 10;

impl Cuts<'_> {
    /// For the top of a view.
    pub(crate) fn lines(&self, style: Style) -> String {
        let cuts = || self.previews.iter().map(|preview| &preview.cut).filter(|cut| !cut.partitions.is_empty());
        if cuts().next().is_none() {
            return String::new();
        }
        let rough = roughly(cuts().any(|cut| cut.rough));
        let losing: usize = cuts().filter(|cut| cut.method.loses_records()).map(|cut| cut.partitions.len()).sum();
        let loss = match losing {
            0 => "no records: they stay in remote storage".to_owned(),
            _ => style.paint(Tone::Warning, &format!("the oldest records of {}, for good", count(losing, "partition"))),
        };
        let freed: Bytes = cuts().map(Cut::freed_bytes).sum();
        let mut text = style.wrap("  Deletes  ", &loss)
            + &style.wrap("  Frees    ", &format!("{freed}{rough} over all replicas, until they grow back"));
        if self.saved_copying() > Bytes::ZERO {
            let (bytes, time) = (self.saved_copying(), rough_duration(self.judged.assessment.cuts.saved_time));
            text += &style.wrap("  Saves    ", &format!("{bytes}{rough} of copying, and about {time}"));
        }
        text
    }

    pub(crate) fn sections(&self, style: Style) -> String {
        paragraphs(self.previews.iter().map(|preview| {
            section(style, &format!("Cut of {}", printable(&preview.cut.topic)), &self.body(preview, style))
        }))
    }

    /// Why the cut may not be the one that was planned.
    pub(crate) fn caveat(&self, preview: &CutPreview) -> Option<String> {
        let stale = if self.judged.is_trim() { " The disks below count the whole cut." } else { "" };
        match &preview.extent {
            CutExtent::Skipped(reason) => Some(format!("It will be skipped: the topic {reason}.{stale}")),
            CutExtent::Reduced => Some(format!("It will be reduced to what is still safe, as shown here.{stale}")),
            CutExtent::Unchecked => Some("Not checked: these are the plan's own figures.".to_owned()),
            CutExtent::AsPlanned => None,
        }
    }

    fn body(&self, preview: &CutPreview, style: Style) -> String {
        let (cut, rough) = (&preview.cut, roughly(preview.cut.rough));
        let warn = |text: &str| style.wrap("  Now    ", &style.paint(Tone::Warning, text));
        let mut text = self.caveat(preview).map(|caveat| warn(&caveat)).unwrap_or_default();
        if matches!(preview.extent, CutExtent::Skipped(_)) {
            return text;
        }
        text += &style.wrap("  How    ", &method(cut.method));
        if cut.rough && cut.method.loses_records() {
            text += &style.wrap("  Rough  ", "No agent reports some of its segments, so these are estimates.");
        }
        if preview.saved_copying > Bytes::ZERO {
            text += &style.wrap("  Saves  ", &format!("{}{rough} of copying", preview.saved_copying));
        }
        text += &style.wrap("  Frees  ", &format!("{}{rough}", cut.freed_bytes()));
        text + &self.disks(&preview.freed(), style) + &losses(cut, style)
    }

    fn disks(&self, freed: &[(&Place, Bytes)], style: Style) -> String {
        let (shown, left_out) = style.capped(freed, MOST_DISKS);
        let mut table = Table::new(&[Align::Left, Align::Right]);
        for (place, bytes) in shown {
            let site = Site { broker: place.broker, log_dir: Some(place.log_dir.clone()) };
            table.row([self.judged.site(&site), bytes.to_string()]);
        }
        table.render("    ") + &style.more("    ", left_out, "disks")
    }
}

pub(crate) fn roughly(is_rough: bool) -> &'static str {
    if is_rough { " (rough)" } else { "" }
}

pub(crate) fn method(method: CutMethod) -> String {
    let sets = |limit: RetentionLimit| {
        let (key, value) = method.setting().unwrap_or_default();
        format!("Sets {key} to {value} ({limit}) for a while, and then restores it.")
    };
    match method {
        CutMethod::DeleteRecords => "DeleteRecords, once, on just these partitions.".to_owned(),
        CutMethod::Config(limit) => {
            let later = match limit {
                RetentionLimit::Ms(_) => "A time limit deletes more the later it is applied.",
                RetentionLimit::Bytes(_) => "A size limit deletes more as records arrive.",
            };
            format!("{} That reaches every partition of the topic. {later}", sets(limit))
        }
        CutMethod::LocalConfig(limit) => sets(limit),
    }
}

fn losses(cut: &Cut, style: Style) -> String {
    if !cut.method.loses_records() {
        return style.wrap("  Loses  ", "Nothing: the topic is tiered, and its records stay in remote storage.");
    }
    // A setting takes from partitions that nobody picked, so none of them may be hidden.
    let most = if cut.method == CutMethod::DeleteRecords { MOST_PARTITIONS } else { usize::MAX };
    let (shown, left_out) = style.capped(&cut.partitions, most);
    let left = |heading| (heading, Align::Left);
    let columns = [left("PARTITION"), left("OFFSETS"), ("SIZE", Align::Right), left("WRITTEN (UTC)")];
    let (mut table, mut stacked) = (Table::headed(style, &columns), String::new());
    for lost in shown {
        let name = TopicPartition::new(&cut.topic, lost.partition);
        let (offsets, span) = (format!("{} to {}", lost.start_offset, lost.keep_from.get() - 1), span(lost));
        stacked += &format!("    {name} ({})\n", lost.saved_bytes);
        stacked += &(style.wrap("        offsets ", &offsets) + &style.wrap("        written (UTC) ", &span));
        table.row([name.to_string(), offsets, lost.saved_bytes.to_string(), span]);
    }
    let list = if table.width() + "    ".len() <= style.width { table.render("    ") } else { stacked };
    style.wrap("  Loses  ", "These records, for good:") + &list + &style.more("    ", left_out, "partitions")
}

pub(crate) fn span(lost: &PartitionCut) -> String {
    let day = |time: Timestamp| time.strftime("%Y-%m-%d").to_string();
    let full = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M").to_string();
    match (lost.oldest, lost.newest) {
        (Some(from), Some(to)) if day(from) == day(to) => format!("{} to {}", full(from), to.strftime("%H:%M")),
        (Some(from), Some(to)) => format!("{} to {}", full(from), full(to)),
        (None, Some(to)) => format!("up to {}", full(to)),
        (Some(from), None) => format!("from {}", full(from)),
        (None, None) => "unknown".to_owned(),
    }
}
