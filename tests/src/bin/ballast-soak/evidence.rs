//! A folder of logs and journals, which outlasts a soak that fails.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::thread;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use ballast_tests::{Cluster, Run, Running};

use crate::clock::Clock;

#[derive(Clone)]
pub(crate) struct Evidence {
    folder: PathBuf,
    /// The cluster's own folder, which goes with it.
    scratch: PathBuf,
}

impl Evidence {
    pub(crate) fn of(cluster: &Cluster) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("soak-").tempdir()?.keep().canonicalize()?;
        Ok(Self { folder, scratch: cluster.scratch().to_owned() })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn state_dir(&self) -> PathBuf {
        self.folder.join("state")
    }

    /// Starts a command whose output goes to `NAME.out` and `NAME.err`.
    pub(crate) fn start(&self, name: &str, command: &mut Command) -> Result<Running> {
        let open = |ending: &str| {
            let path = self.folder.join(name).with_extension(ending);
            File::options().read(true).write(true).create(true).truncate(true).open(path)
        };
        command.start_writing_to(open("out")?, open("err")?)
    }

    /// Ends the process whatever it is waiting for, and its children with it.
    pub(crate) fn give_up_after(&self, time: Duration, clock: Clock) {
        let evidence = self.clone();
        thread::spawn(move || {
            thread::sleep(time);
            evidence.report(&anyhow!("time ran out in the step after the last line above"), clock);
            process::exit(1);
        });
    }

    pub(crate) fn report(&self, failure: &Error, clock: Clock) {
        clock.say(format!("The soak FAILED: {failure:#}"));
        let agents = self.scratch.join("agents");
        for (from, to) in [(&self.scratch, "kafka"), (&agents, "agents")] {
            if let Err(error) = copy_files(from, &self.folder.join(to)) {
                eprintln!("cannot keep the logs of {}: {error:#}", from.display());
            }
        }
        clock.say(format!("The logs and journals are kept in {}", self.folder.display()));
    }

    pub(crate) fn discard(self) -> Result<()> {
        Ok(fs::remove_dir_all(self.folder)?)
    }
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
