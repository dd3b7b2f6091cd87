//! `scan` for a person. Every disk's account comes before the long lists, so that `| head` shows what matters.

use std::io::{self, Write};
use std::sync::Arc;

use ballast_formats::text::printable;
use ballast_formats::units::Bytes;

use super::disks::{self, Disk, Kind};
use crate::rates::DirRates;
use crate::report::{DirReport, Entry, Report};

const ACCOUNT_LINES: [(Kind, &str); 6] = [
    (Kind::Partition, "partitions"),
    (Kind::Future, "-future folders, being copied from another log dir"),
    (Kind::Delete, "-delete folders, which Kafka is about to remove"),
    (Kind::Stray, "-stray folders, which Kafka never removes"),
    (Kind::Metadata, "the metadata log"),
    (Kind::Other, "other files in the log dirs"),
];

/// Kafka's own checkpoint files are smaller than this. They are counted, but would only clutter the list.
const SMALLEST_LISTED_FILE: Bytes = Bytes::mib(1);

pub(super) fn write(out: &mut impl Write, report: &Report, rates: &[Arc<DirRates>]) -> io::Result<()> {
    match (report.identity.broker, &report.identity.cluster) {
        (Some(broker), Some(cluster)) => writeln!(out, "Broker {broker} of cluster {}", printable(cluster))?,
        (Some(broker), None) => writeln!(out, "Broker {broker}")?,
        (None, _) => writeln!(out, "Unknown broker: no log dir has a readable meta.properties")?,
    }
    let disks = disks::of(report);
    for disk in &disks {
        write_account(out, disk)?;
    }
    let diskless = report.dirs.iter().filter(|dir| dir.filesystem.is_none());
    diskless.chain(disks.iter().flat_map(|disk| disk.dirs.iter().copied())).try_for_each(|dir| {
        let rates = report.dirs.iter().zip(rates).find(|(other, _)| other.path == dir.path);
        rates.map_or(Ok(()), |(_, rates)| write_entries(out, dir, rates))
    })
}

fn write_account(out: &mut impl Write, disk: &Disk) -> io::Result<()> {
    let filesystem = disk.filesystem;
    let (used, capacity) = (filesystem.used(), filesystem.capacity);
    let paths: Vec<_> = disk.dirs.iter().map(|dir| printable(&dir.path)).collect();
    writeln!(out, "\nDisk of {}", paths.join(", "))?;
    writeln!(out, "  {} used: {used} of {capacity}, with {} free", used.percent_of(capacity), filesystem.available)?;
    for (kind, label) in ACCOUNT_LINES {
        let entries: Vec<_> = disk.dirs.iter().flat_map(|dir| dir.entries()).filter(|e| Kind::of(e) == kind).collect();
        let known: Vec<Bytes> = entries.iter().filter_map(|entry| entry.bytes.as_ref().ok().copied()).collect();
        let bytes = (!known.is_empty()).then(|| known.iter().copied().sum());
        match entries.len() - known.len() {
            0 if entries.is_empty() => {}
            0 => write_row(out, bytes, label)?,
            unread => write_row(out, bytes, &format!("{label} ({unread} unreadable, not counted)"))?,
        }
    }
    if filesystem.reserved > Bytes::ZERO {
        write_row(out, Some(filesystem.reserved), "reserved for root")?;
    }
    write_row(out, disk.unseen_bytes(), "outside the log dirs, or deleted but still open")
}

fn write_entries(out: &mut impl Write, dir: &DirReport, rates: &DirRates) -> io::Result<()> {
    writeln!(out, "\nIn {}", printable(&dir.path))?;
    if let Some(error) = dir.error() {
        return write_row(out, None, &error);
    }
    let listed: Vec<_> = dir.entries().iter().filter(|entry| is_listed(entry)).collect();
    if listed.is_empty() {
        return writeln!(out, "  no folders");
    }
    listed.into_iter().try_for_each(|entry| match (&entry.bytes, Kind::of(entry)) {
        (Err(_), _) => write_row(out, None, &format!("{}  (unreadable)", entry.name)),
        (Ok(bytes), Kind::Other) => write_row(out, Some(*bytes), &format!("{}  (other)", entry.name)),
        (Ok(bytes), _) => match rates.writes(entry).and_then(|writes| writes.rate) {
            Some(rate) => write_row(out, Some(*bytes), &format!("{}  (written at {rate})", entry.name)),
            None => write_row(out, Some(*bytes), &entry.name),
        },
    })
}

fn is_listed(entry: &Entry) -> bool {
    entry.is_folder || !entry.bytes.as_ref().is_ok_and(|bytes| *bytes < SMALLEST_LISTED_FILE)
}

fn write_row(out: &mut impl Write, bytes: Option<Bytes>, label: &str) -> io::Result<()> {
    let size = bytes.map_or_else(|| "unknown".to_owned(), |bytes| bytes.to_string());
    writeln!(out, "  {size:>10}  {}", printable(label))
}
