//! One run's folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use ballast_executor::{Job, Record, State};
use ballast_model::{Plan, TopicPartition};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::store::{create_folder, pretty, replace_file, sync_folder};
use crate::{Error, Gathering, JournalFile, Lock, journal};

const JOURNAL: &str = "journal.jsonl";
const PLAN: &str = "plan.json";
/// A run's folder until it is whole. Only the lock's holder writes it, so one name is enough.
const DRAFT: &str = "draft";

/// A run, as its journal tells it.
#[derive(Debug, Clone)]
pub struct Run {
    pub folder: RunFolder,
    pub state: State,
    pub gathering: Gathering,
    /// When it finished, or else when its journal last grew. Later tries to restore a setting do not count.
    pub written_at: Timestamp,
    pub moves_ended_at: BTreeMap<TopicPartition, Timestamp>,
    /// By topic.
    pub cuts_ended_at: BTreeMap<String, Timestamp>,
    /// The journal's length without a torn end.
    pub sound_bytes: u64,
    pub entries: Vec<Entry>,
    /// Whether it was read from the cluster, and so is not in its folder yet.
    pub is_from_topic: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub record: Record,
}

/// A run to store: one that begins, or one that is taken over with its records.
#[derive(Debug, Clone, Copy)]
pub struct NewRun<'a> {
    /// It gets this number, or the next that is free.
    pub number: u32,
    pub job: &'a Job,
    pub gathering: &'a Gathering,
    pub plan: &'a Plan,
    pub entries: &'a [Entry],
}

#[derive(Debug, Clone)]
pub struct RunFolder {
    number: u32,
    path: PathBuf,
}

impl Run {
    pub fn new(folder: RunFolder, job: Job, gathering: Gathering) -> Self {
        Self {
            folder,
            written_at: job.started_at,
            state: State::new(job),
            gathering,
            moves_ended_at: BTreeMap::new(),
            cuts_ended_at: BTreeMap::new(),
            sound_bytes: 0,
            entries: Vec::new(),
            is_from_topic: false,
        }
    }

    pub fn apply(&mut self, entry: Entry) {
        if !self.state.is_finished() && !matches!(entry.record, Record::HandedOver | Record::Sharing { .. }) {
            self.written_at = entry.at;
        }
        self.state.apply(&entry.record);
        match &entry.record {
            Record::Ended { name, .. } => self.moves_ended_at.extend([(name.clone(), entry.at)]),
            Record::CutEnded { topic, .. } => self.cuts_ended_at.extend([(topic.clone(), entry.at)]),
            _ => {}
        }
        self.entries.push(entry);
    }

    /// Whether it has moves that have not ended, or settings to restore.
    pub fn has_work_left(&self) -> bool {
        !self.state.is_finished() || self.state.owed().next().is_some()
    }

    /// Whether it has ended, and left moves running because they could not be cancelled.
    pub fn has_left_moves(&self) -> bool {
        self.state.is_finished() && self.state.left_running().next().is_some()
    }

    /// Work, or moves that Kafka may still be making because they could not be cancelled.
    pub fn has_work_or_moves_left(&self) -> bool {
        self.has_work_left() || self.state.left_running().next().is_some()
    }
}

impl<'a> NewRun<'a> {
    pub fn of(job: &'a Job, gathering: &'a Gathering, plan: &'a Plan) -> Self {
        Self { number: 1, job, gathering, plan, entries: &[] }
    }
}

impl Lock {
    /// The run's folder appears whole or not at all.
    pub fn begin(&self, NewRun { number, job, gathering, plan, entries }: NewRun<'_>) -> Result<Run, Error> {
        let runs = self.store.runs();
        let folder = RunFolder::new(&runs, self.store.run_numbers()?.pop().unwrap_or(0).saturating_add(1).max(number));
        let draft = runs.join(DRAFT);
        let _ = fs::remove_dir_all(&draft);
        let create = || {
            create_folder(&draft)?;
            write_synced(&draft.join(JOURNAL), &journal::start(job, gathering, entries)?)?;
            write_synced(&draft.join(PLAN), &pretty(plan)?)?;
            sync_folder(&draft)?;
            fs::rename(&draft, &folder.path)?;
            sync_folder(&runs)
        };
        create().inspect_err(|_| drop(fs::remove_dir_all(&draft))).map_err(Error::io("create", &folder.path))?;
        folder.read()
    }

    /// Cuts off a torn last line. `run` must have been read under this lock.
    pub fn journal(&self, run: &Run) -> JournalFile {
        JournalFile::open(&run.folder.journal(), run.sound_bytes)
    }
}

impl RunFolder {
    pub(crate) fn new(runs: &Path, number: u32) -> Self {
        Self { number, path: runs.join(format!("{number:06}")) }
    }

    /// For a run that this state dir does not have.
    pub fn unstored(number: u32) -> Self {
        Self { number, path: PathBuf::new() }
    }

    pub fn read(self) -> Result<Run, Error> {
        let path = self.journal();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Error::Damaged { path, line: 1, problem: "the file is missing".to_owned() });
            }
            bytes => bytes.map_err(Error::io("read", &path))?,
        };
        journal::parse(&bytes, self)
    }

    pub fn number(&self) -> u32 {
        self.number
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }

    pub fn plan(&self) -> PathBuf {
        self.path.join(PLAN)
    }

    pub fn record(&self) -> PathBuf {
        self.path.join("record.txt")
    }

    pub fn rollback(&self) -> PathBuf {
        self.path.join("rollback.json")
    }

    /// Adds to the readable record.
    pub fn note(&self, text: &str) -> io::Result<()> {
        File::options().append(true).create(true).mode(0o600).open(self.record())?.write_all(text.as_bytes())
    }

    /// If it fails, the one before stays.
    pub fn write_rollback(&self, state: &State) -> io::Result<()> {
        replace_file(&self.rollback(), &state.rollback())
    }
}

fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}
