//! A broker's log dir, as `df` and `du` see it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ballast_formats::units::{Bytes, Percent};

use crate::process::{Run, file_name};
use crate::sandbox::Sandbox;

pub struct LogDir {
    path: PathBuf,
    sandbox: Arc<Sandbox>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Space {
    pub capacity: Bytes,
    pub used: Bytes,
}

impl Space {
    pub fn percent(self) -> Percent {
        self.used.percent_of(self.capacity)
    }
}

impl LogDir {
    pub(crate) fn create(sandbox: &Arc<Sandbox>, path: PathBuf) -> Result<Self> {
        fs::create_dir_all(sandbox.path_from_outside(&path))?;
        Ok(Self { path, sandbox: sandbox.clone() })
    }

    /// The path that Kafka and the agent use.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path by which a test reads or writes `name` in this dir.
    pub fn file(&self, name: &str) -> PathBuf {
        self.sandbox.path_from_outside(&self.path).join(name)
    }

    /// The names of all its files and folders, sorted.
    pub fn entries(&self) -> Result<Vec<String>> {
        let entries = fs::read_dir(self.file(""))?.map(|entry| Ok(file_name(&entry?.path())));
        let mut names = entries.collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    /// The file with a replica's records, unless its topic was made with small segments.
    pub fn segment(&self, partition: &str) -> PathBuf {
        self.file(partition).join("00000000000000000000.log")
    }

    pub fn df(&self) -> Result<Space> {
        let df = self.sandbox.command("df").args(["-B1", "--output=size,used"]).arg(&self.path).succeed()?;
        let figures: Vec<u64> = df.stdout.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let [capacity, used] = figures[..] else { bail!("expected two figures from {df}") };
        Ok(Space { capacity: Bytes(capacity), used: Bytes(used) })
    }

    /// What `du -sB1` prints for one of its entries.
    pub fn du(&self, name: &str) -> Result<Bytes> {
        let du = self.sandbox.command("du").arg("-sB1").arg(self.path.join(name)).succeed()?;
        let bytes = du.stdout.split_whitespace().next().and_then(|word| word.parse().ok());
        bytes.map(Bytes).with_context(|| format!("expected a size from {du}"))
    }
}
