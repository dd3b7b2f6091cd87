//! The table of the disks before and after a plan.

use ballast_check::{DiskOutcome, Standing};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::{Bytes, Percent, Place, Site};

use crate::layout::{Align, Style, Table, Tone, count, section};
use crate::verdict::{Judged, fits};

/// The table fits on one screen.
const MOST_DISKS: usize = 20;
const BAR_CELLS: usize = 16;

pub(crate) const ABOVE_HARD_LIMIT: &str = "above hard limit";
pub(crate) const KEPT_EMPTY: &str = "kept empty";

impl<'a> Judged<'a> {
    /// What a cap keeps is what needs a look: disks in trouble, then those that change, fullest first.
    pub(crate) fn disks_by_urgency(self) -> Vec<&'a DiskOutcome> {
        let mut disks: Vec<&DiskOutcome> = self.verdict.disks.iter().collect();
        sort_fullest_first(&mut disks, |disk| disk.peak_bytes);
        disks.sort_by_key(|disk| {
            let [above, below] =
                [Standing::Above, Standing::Below].map(|side| disk.standing == side && self.job().is_none());
            (!self.passes_hard_limit(disk), !self.is_draining(&disk.disk), !above, !below, is_untouched(disk))
        });
        disks
    }

    pub(crate) fn disks(self, style: Style) -> String {
        if self.job().is_some_and(|job| job.only_reorders() || self.plan.is_empty() && self.unplanned().is_empty()) {
            return String::new();
        }
        let disks = self.disks_by_urgency();
        let (shown, left_out) = style.capped(&disks, MOST_DISKS);
        let mut shown = shown.to_vec();
        sort_fullest_first(&mut shown, |disk| disk.before_bytes);

        let mut body = String::new();
        if !shown.is_empty() {
            let with_bars = self.disk_table(&shown, true, style);
            body +=
                &if fits(&with_bars, style) { with_bars } else { self.disk_table(&shown, false, style) }.render("  ");
        }
        body += &style.more("  ", left_out, "disks");
        if let Some(time) = self.options.horizon().map(rough_duration).filter(|_| !shown.is_empty()) {
            body += &style
                .wrap("  ", &format!("All but NOW are forecasts for {time} from now. UNMOVED is without this plan."));
        }
        if shown.iter().any(|disk| disk.worst_case) {
            body += &style.wrap("  * ", "At worst: if every copy with no named log dir lands on this disk.");
        }
        body.extend(self.uncounted_disks().map(|note| style.wrap("  ", &note)));
        section(style, "Disks", &body)
    }

    pub(crate) fn uncounted_disks(self) -> Option<String> {
        let all = self.snapshot.brokers.iter().map(|broker| broker.disks.len().max(1)).sum::<usize>();
        let unmeasured = all.saturating_sub(self.verdict.disks.len());
        (unmeasured > 0)
            .then(|| format!("Not counted: {} (down, offline or of unknown size).", count(unmeasured, "disk")))
    }

    /// Such a disk is settled however empty it is, which is not worth a tick.
    pub(crate) fn is_kept_empty(self, outcome: &DiskOutcome) -> bool {
        let Place { broker, log_dir } = &outcome.disk;
        let disk = self.snapshot.broker(*broker).and_then(|it| it.disk_of(log_dir));
        outcome.standing == Standing::Settled && disk.is_some_and(|disk| self.options.keeps_disk_empty(*broker, disk))
    }

    pub(crate) fn disk_name(self, disk: &DiskOutcome) -> String {
        self.site(&Site { broker: disk.disk.broker, log_dir: Some(disk.disk.log_dir.clone()) })
    }

    fn passes_hard_limit(self, disk: &DiskOutcome) -> bool {
        disk.peak_bytes > disk.before_bytes && disk.peak_bytes > self.options.hard_limit.of(disk.capacity_bytes)
    }

    fn disk_table(self, disks: &[&DiskOutcome], with_bars: bool, style: Style) -> Table {
        let rack = |disk: &DiskOutcome| self.snapshot.broker(disk.disk.broker)?.rack.as_deref();
        let has_peak = |disk: &DiskOutcome| disk.peak_bytes > disk.before_bytes.max(disk.after_bytes);
        let (racks, peaks) = (disks.iter().any(|disk| rack(disk).is_some()), disks.iter().any(|disk| has_peak(disk)));
        let is_forecast = self.options.horizon().is_some();
        let columns = [
            ("DISK", Align::Left),
            (if racks { "RACK" } else { "" }, Align::Left),
            (if is_forecast { "NOW" } else { "BEFORE" }, Align::Right),
            (if is_forecast { "UNMOVED" } else { "" }, Align::Right),
            (if peaks { "PEAK" } else { "" }, Align::Right),
            ("AFTER", Align::Right),
            ("", Align::Left),
            ("", Align::Left),
        ];
        let mut table = Table::headed(style, &columns);
        for disk in disks {
            let (tone, state) = self.state(disk);
            let after = share(disk, disk.after_bytes);
            table.row([
                self.disk_name(disk),
                printable(rack(disk).unwrap_or_default()).into_owned(),
                share(disk, disk.before_bytes).to_string(),
                disk.unmoved_bytes.map(|bytes| share(disk, bytes).to_string()).unwrap_or_default(),
                if has_peak(disk) { share(disk, disk.peak_bytes).to_string() } else { String::new() },
                format!("{}{after}", if disk.worst_case { "*" } else { "" }),
                if with_bars { style.bar(after, BAR_CELLS, tone) } else { String::new() },
                style.paint(tone, state),
            ]);
        }
        table
    }

    pub(crate) fn state(self, disk: &DiskOutcome) -> (Tone, &'static str) {
        match disk.standing {
            _ if disk.after_bytes > self.options.hard_limit.of(disk.capacity_bytes) => (Tone::Bad, ABOVE_HARD_LIMIT),
            _ if self.passes_hard_limit(disk) => (Tone::Bad, "passes hard limit"),
            Standing::Excluded if self.is_draining(&disk.disk) => (Tone::Plain, "draining"),
            _ if self.is_kept_empty(disk) => (Tone::Plain, KEPT_EMPTY),
            Standing::Above | Standing::Below | Standing::Settled if self.job().is_some() => (Tone::Plain, ""),
            Standing::Above => (Tone::Warning, "above band"),
            Standing::Below => (Tone::Warning, "below band"),
            Standing::Excluded => (Tone::Faint, "excluded"),
            Standing::Settled => (Tone::Good, "settled"),
        }
    }
}

pub(crate) fn share(disk: &DiskOutcome, bytes: Bytes) -> Percent {
    bytes.percent_of(disk.capacity_bytes)
}

pub(crate) fn sort_fullest_first(disks: &mut [&DiskOutcome], bytes: fn(&DiskOutcome) -> Bytes) {
    disks.sort_by(|a, b| share(b, bytes(b)).0.total_cmp(&share(a, bytes(a)).0).then_with(|| a.disk.cmp(&b.disk)));
}

fn is_untouched(disk: &DiskOutcome) -> bool {
    disk.unmoved_bytes
        .map_or(disk.before_bytes == disk.peak_bytes && disk.before_bytes == disk.after_bytes, |unmoved| {
            unmoved == disk.after_bytes
        })
}
