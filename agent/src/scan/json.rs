//! `scan --json`. Scripts rely on these names: add to them, but change none.

use std::io::{self, Write};
use std::sync::Arc;

use ballast_formats::folder::FolderName;
use ballast_formats::units::{Bytes, Rate};
use serde::Serialize;

use super::disks::{self, Disk, Kind};
use crate::rates::DirRates;
use crate::report::{DirReport, Entry, Filesystem, Report};

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    broker: Option<i32>,
    cluster_id: Option<&'a str>,
    disks: Vec<DiskJson<'a>>,
    log_dirs: Vec<LogDirJson<'a>>,
}

#[derive(Serialize)]
struct DiskJson<'a> {
    id: &'a str,
    log_dirs: Vec<&'a str>,
    capacity_bytes: Bytes,
    used_bytes: Bytes,
    log_dir_bytes: Option<Bytes>,
    reserved_bytes: Bytes,
    unseen_bytes: Option<Bytes>,
}

#[derive(Serialize)]
struct LogDirJson<'a> {
    path: &'a str,
    disk: Option<&'a str>,
    capacity_bytes: Option<Bytes>,
    used_bytes: Option<Bytes>,
    bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    partitions: Vec<EntryJson<'a>>,
    others: Vec<EntryJson<'a>>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    #[serde(flatten)]
    label: Label<'a>,
    bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    write_bytes_per_second: Option<Rate>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Label<'a> {
    Partition { topic: &'a str, partition: i32 },
    Other { name: &'a str, kind: Kind },
}

pub(super) fn write(out: &mut impl Write, report: &Report, rates: &[Arc<DirRates>]) -> io::Result<()> {
    let document = Document {
        version: VERSION,
        broker: report.identity.broker,
        cluster_id: report.identity.cluster.as_deref(),
        disks: disks::of(report).iter().map(disk).collect(),
        log_dirs: report.dirs.iter().zip(rates).map(|(dir, rates)| log_dir(dir, rates)).collect(),
    };
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}

fn disk<'a>(disk: &Disk<'a>) -> DiskJson<'a> {
    DiskJson {
        id: &disk.filesystem.id,
        log_dirs: disk.dirs.iter().map(|dir| dir.path.as_str()).collect(),
        capacity_bytes: disk.filesystem.capacity,
        used_bytes: disk.filesystem.used(),
        log_dir_bytes: disk.log_dir_bytes(),
        reserved_bytes: disk.filesystem.reserved,
        unseen_bytes: disk.unseen_bytes(),
    }
}

fn log_dir<'a>(dir: &'a DirReport, rates: &DirRates) -> LogDirJson<'a> {
    let filesystem = dir.filesystem.as_ref();
    let (partitions, others) = dir
        .entries()
        .iter()
        .map(|it| entry(it, rates))
        .partition(|entry| matches!(entry.label, Label::Partition { .. }));
    LogDirJson {
        path: &dir.path,
        disk: filesystem.map(|filesystem| filesystem.id.as_str()),
        capacity_bytes: filesystem.map(|filesystem| filesystem.capacity),
        used_bytes: filesystem.map(Filesystem::used),
        bytes: dir.bytes(),
        error: dir.error(),
        partitions,
        others,
    }
}

fn entry<'a>(entry: &'a Entry, rates: &DirRates) -> EntryJson<'a> {
    let label = match entry.kind() {
        FolderName::Partition { topic, partition } => Label::Partition { topic, partition },
        _ => Label::Other { name: &entry.name, kind: Kind::of(entry) },
    };
    let write_bytes_per_second = rates.writes(entry).and_then(|writes| writes.rate);
    EntryJson {
        label,
        bytes: entry.bytes.as_ref().ok().copied(),
        error: entry.bytes.as_ref().err().map(ToString::to_string),
        write_bytes_per_second,
    }
}
