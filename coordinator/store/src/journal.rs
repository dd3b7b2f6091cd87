//! The journal's format: a line for the job, then a line for each record.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use ballast_executor::{Job, Journal, Record};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Entry, Error, Gathering, Run, RunFolder};

/// Version 1 reads as it is. It has no batches, retries or adopted moves, and its limits are always given.
const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Head<J> {
    version: u64,
    #[serde(default)]
    gathering: Gathering,
    job: J,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Line<R> {
    at: Timestamp,
    /// Where its batch starts in the file, unless it is the first line of that. A batch shares one sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    batch_at: Option<u64>,
    #[serde(flatten)]
    record: R,
}

pub(crate) fn start(job: &Job, gathering: &Gathering, entries: &[Entry]) -> io::Result<Vec<u8>> {
    let mut lines = json_line(&Head { version: VERSION, gathering: gathering.clone(), job })?;
    // A run that could not be resumed must not start.
    serde_json::from_slice::<Head<Job>>(&lines)?;
    for entry in entries {
        lines.extend(json_line(entry)?);
    }
    Ok(lines)
}

pub(crate) fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

pub(crate) fn parse(bytes: &[u8], folder: RunFolder) -> Result<Run, Error> {
    let path = &folder.journal();
    let damaged = |line, error: serde_json::Error| {
        let problem = ballast_model::json_fault(&error, "");
        Error::Damaged { path: path.to_owned(), line, problem }
    };
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    let Versioned { version } = serde_json::from_slice(first).map_err(|error| damaged(1, error))?;
    if version > VERSION {
        return Err(Error::Newer { path: path.to_owned(), version });
    }
    let head: Head<Job> = serde_json::from_slice(first).map_err(|error| damaged(1, error))?;
    let (mut run, mut sound) = (Run::new(folder, head.job, head.gathering), first.len());
    for (number, line) in (2..).zip(lines) {
        match serde_json::from_slice::<Line<Record>>(line) {
            Ok(Line { at, record, .. }) => run.apply(Entry { at, record }),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) if is_torn(line) && is_one_batch(&bytes[sound + line.len()..], sound) => break,
            Err(error) => return Err(damaged(number, error)),
        }
        sound += line.len();
    }
    Ok(Run { sound_bytes: sound as u64, ..run })
}

/// A crash cuts a write short, and a power cut may leave zeros in place of any of its blocks.
fn is_torn(line: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.contains(&0)
}

/// Whether all of `rest` belongs to the batch that was being written at `position`, and so was never synced.
fn is_one_batch(rest: &[u8], position: usize) -> bool {
    rest.split_inclusive(|&byte| byte == b'\n').all(|line| match serde_json::from_slice::<Line<Record>>(line) {
        Ok(line) => line.batch_at.is_some_and(|start| start <= position as u64),
        Err(_) => is_torn(line),
    })
}

/// A journal to append to. One that could not be opened fails each append, so that a cancel can go ahead without it.
#[derive(Debug)]
pub struct JournalFile(io::Result<File>);

impl JournalFile {
    pub(crate) fn open(path: &Path, sound_bytes: u64) -> Self {
        Self(open_at(path, sound_bytes).map_err(|error| io::Error::other(format!("{}: {error}", path.display()))))
    }
}

fn open_at(path: &Path, sound_bytes: u64) -> io::Result<File> {
    let mut file = File::options().read(true).append(true).open(path)?;
    file.set_len(sound_bytes)?;
    let mut last = [0];
    file.read_exact_at(&mut last, sound_bytes.saturating_sub(1))?;
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    // The last process may have died between a write and its sync, and this one is about to act on that record.
    file.sync_data()?;
    Ok(file)
}

fn append(file: &mut File, records: &[Record]) -> io::Result<()> {
    let (at, start, mut lines) = (Timestamp::now(), file.metadata()?.len(), Vec::new());
    for record in records {
        lines.extend(json_line(&Line { at, batch_at: (!lines.is_empty()).then_some(start), record })?);
    }
    file.write_all(&lines)?;
    file.sync_data()
}

impl Journal for JournalFile {
    fn append(&mut self, records: &[Record]) -> io::Result<()> {
        let copy = |fault: &io::Error| io::Error::other(fault.to_string());
        let file = self.0.as_mut().map_err(|fault| copy(fault))?;
        // Whatever followed half a line would turn a torn end into damage.
        append(file, records).inspect_err(|fault| self.0 = Err(copy(fault)))
    }
}
