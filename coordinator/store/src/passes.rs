//! What unattended passes keep between them: their memory, their history, a pause, and the plan last proposed.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use ballast_autopilot::{Memory, Pass};
use ballast_model::Plan;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::store::{create_folder, replace_file};
use crate::{Error, LockId, Store};

const VERSION: u64 = 1;
const MEMORY: &str = "memory.json";
const HISTORY: &str = "history.json";
pub(crate) const PAUSE: &str = "pause.json";
pub(crate) const PASS_LOCK: &str = "pass.lock";
/// Passes that come to the same share an entry, so only a cluster that flaps for days reaches this.
const MOST_PASSES: usize = 2_000;

/// The right to make a pass. It is not the [`Lock`](crate::Lock), so a pass that only looks keeps no person waiting.
#[derive(Debug)]
pub struct PassLock {
    store: Store,
    _file: File,
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pause {
    pub since: Option<Timestamp>,
    pub reason: Option<String>,
    /// Whether it is a copy of the cluster's pause, which counts only while that cannot be read.
    #[serde(rename = "shared", skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    contents: T,
}

#[derive(Default, Serialize, Deserialize)]
struct Remembered {
    memory: Memory,
}

#[derive(Default, Serialize, Deserialize)]
struct History {
    passes: Vec<Pass>,
}

impl Store {
    /// None while another process makes a pass.
    pub fn lock_passes(&self) -> Result<Option<PassLock>, Error> {
        Ok(self.try_lock_file(PASS_LOCK)?.map(|file| PassLock { store: self.clone(), _file: file }))
    }

    pub fn pass_lock_id(&self) -> Option<LockId> {
        LockId::of(&self.folder.join(PASS_LOCK))
    }

    /// Whether a pass has ever been made with this state dir.
    pub fn has_passes(&self) -> bool {
        self.folder.join(PASS_LOCK).exists()
    }

    /// Oldest first.
    pub fn passes(&self) -> Result<Vec<Pass>, Error> {
        Ok(self.read::<History>(HISTORY)?.unwrap_or_default().passes)
    }

    /// A pause that cannot be read is a pause still, since root may have left it for a service.
    pub fn paused(&self) -> Option<Pause> {
        self.read(PAUSE).unwrap_or_else(|_| Some(Pause::default()))
    }

    pub fn pause(&self, pause: &Pause) -> Result<(), Error> {
        if !self.folder.is_dir() {
            self.require_owner()?;
            create_folder(&self.folder).map_err(Error::io("create", &self.folder))?;
        }
        self.write(PAUSE, pause)
    }

    /// Returns whether it was paused.
    pub fn unpause(&self) -> Result<bool, Error> {
        let path = self.folder.join(PAUSE);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(Error::io("remove", &path)),
        }
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        #[derive(Deserialize)]
        struct Nothing {}

        let path = self.folder.join(name);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(Error::io("read", &path))?,
        };
        let garbled = |error: serde_json::Error| Error::Garbled {
            path: path.clone(),
            problem: ballast_model::json_fault(&error, ""),
        };
        match serde_json::from_slice::<Versioned<Nothing>>(&bytes).map_err(garbled)?.version {
            version if version > VERSION => Err(Error::Newer { path, version }),
            _ => serde_json::from_slice(&bytes).map(Some).map_err(garbled),
        }
    }

    fn write(&self, name: &str, contents: &impl Serialize) -> Result<(), Error> {
        let path = self.folder.join(name);
        replace_file(&path, &Versioned { version: VERSION, contents }).map_err(Error::io("write", &path))
    }
}

impl PassLock {
    pub fn memory(&self) -> Result<Memory, Error> {
        Ok(self.store.read::<Remembered>(MEMORY)?.unwrap_or_default().memory)
    }

    pub fn remember(&self, memory: &Memory) -> Result<(), Error> {
        self.store.write(MEMORY, &Remembered { memory: memory.clone() })
    }

    /// Adds a pass, or brings its entry up to date, and drops those from before `keep_from`.
    pub fn record(&self, pass: &Pass, keep_from: Timestamp) -> Result<(), Error> {
        let (mut passes, mut pass) = (self.store.passes()?, pass.clone());
        // Its own entry may have been folded into earlier ones, which must still be counted.
        if let Some(own) = passes.pop_if(|last| last.at == pass.at).filter(|own| own.count > 1) {
            passes.push(Pass { count: own.count - 1, ..own });
        }
        if let Some(last) = passes.pop_if(|last| last.is_repeated_by(&pass)) {
            (pass.count, pass.first_at) = (last.count.saturating_add(1), last.first_at);
        }
        passes.retain(|old| old.at >= keep_from);
        passes.push(pass);
        passes.drain(..passes.len().saturating_sub(MOST_PASSES));
        self.store.write(HISTORY, &History { passes })
    }

    /// One that cannot be read is as good as none, since it can be planned again.
    pub fn proposed(&self) -> Option<Plan> {
        Plan::from_json(&fs::read_to_string(self.proposal()).ok()?).ok()
    }

    /// Saves a plan that was only reported, for `ballast apply`.
    pub fn propose(&self, plan: &Plan) -> Result<PathBuf, Error> {
        let path = self.proposal();
        replace_file(&path, plan).map_err(Error::io("write", &path))?;
        Ok(path)
    }

    /// A plan that is no longer called for must not lie around.
    pub fn withdraw_proposal(&self) {
        let _ = fs::remove_file(self.proposal());
    }

    /// Removes the runs that ended before then. The newest stays, since it carries the numbering and the settings still owed.
    pub fn prune_runs(&self, before: Timestamp) -> Result<(), Error> {
        let numbers = self.store.run_numbers()?;
        for &number in numbers.split_last().map_or(&[][..], |(_, older)| older) {
            // A damaged run is left for a person to look at.
            let Ok(run) = self.store.run(number) else { continue };
            if run.written_at >= before {
                break;
            }
            // Renamed first, so that a crash leaves no half of a run.
            let doomed = self.store.runs().join("pruned");
            let _ = fs::remove_dir_all(&doomed);
            let removed = fs::rename(run.folder.path(), &doomed).and_then(|()| fs::remove_dir_all(&doomed));
            removed.map_err(Error::io("remove", run.folder.path()))?;
        }
        Ok(())
    }

    fn proposal(&self) -> PathBuf {
        self.store.folder.join("proposed.json")
    }
}
