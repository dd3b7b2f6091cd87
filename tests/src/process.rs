//! Runs child processes that cannot outlive this one.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ballast_formats::text::shell_word;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::wait::wait_until;

/// Enough to reach back past a broker's shutdown to the error that caused it.
const LOG_TAIL_LINES: usize = 40;
/// How much too long [`Running::finish_within`] may make a command seem.
const TIMING_STEP: Duration = Duration::from_millis(10);

/// A prefix that has the kernel kill a program when the thread that spawned it ends.
pub(crate) const DIE_WITH_PARENT: [&str; 3] = ["setpriv", "--pdeathsig", "KILL"];

pub(crate) fn mortal(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(DIE_WITH_PARENT[0]);
    command.args(&DIE_WITH_PARENT[1..]).arg(program);
    command
}

/// Spawns from a thread that lasts as long as the process, since a shared cluster outlives the test that started it.
fn spawn_from_lasting_thread(command: Command) -> Result<Child> {
    type Order = (Command, mpsc::Sender<io::Result<Child>>);
    static ORDERS: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (orders, inbox) = mpsc::channel::<Order>();
        thread::spawn(move || inbox.into_iter().try_for_each(|(mut command, reply)| reply.send(command.spawn())));
        orders
    });
    let (reply, child) = mpsc::channel();
    ORDERS.send((command, reply)).map_err(|_| anyhow!("the thread that spawns processes has ended"))?;
    Ok(child.recv()??)
}

/// Kills its child with SIGKILL when dropped.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A background process that writes to a log file. Dropping it is `kill -9`.
pub(crate) struct Daemon {
    child: Owned,
    log: PathBuf,
}

impl Daemon {
    pub(crate) fn spawn(mut command: Command, log: PathBuf) -> Result<Self> {
        let file = File::options().create(true).append(true).open(&log)?;
        // In a group of its own, Ctrl-C does not set off a slow shutdown that races the clean-up.
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).process_group(0);
        let line = command_line(&command);
        let child = spawn_from_lasting_thread(command).with_context(|| format!("cannot run {line}"))?;
        Ok(Self { child: Owned(child), log })
    }

    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        match self.child.0.try_wait()? {
            None => Ok(()),
            Some(status) => bail!("a process ended early ({status}). {}", self.log_tail()),
        }
    }

    /// Sends SIGTERM, and waits for its end.
    pub(crate) fn shut_down(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.child.0), Signal::TERM)?;
        wait_until("it has shut down", || Ok(self.child.0.try_wait()?.is_some())).with_context(|| self.log_tail())
    }

    /// Sends SIGSTOP: it keeps its connections, and answers nothing.
    pub(crate) fn freeze(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child.0), Signal::STOP)?)
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub(crate) fn log_tail(&self) -> String {
        let log = self.log();
        // Stack frames and repeated retries would crowd out the cause.
        let mut lines: Vec<_> = log.lines().filter(|line| !line.starts_with('\t')).collect();
        lines.dedup();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        format!("The end of {}:\n{tail}", self.log.display())
    }
}

/// What a command left behind. It prints as the command, its status and all its output.
pub struct Finished {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn exited_with(self, code: i32) -> Result<Self> {
        ensure!(self.status.code() == Some(code), "expected exit status {code} from {self}");
        Ok(self)
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("expected JSON from {self}"))
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(f, "{command}\n({status})\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

/// A command that has been started. Dropping it is `kill -9`.
pub struct Running {
    command: String,
    child: Owned,
    // Files, unlike pipes, cannot fill up while we wait.
    stdout: File,
    stderr: File,
}

impl Running {
    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.0.try_wait()?.is_some())
    }

    /// Waits for something that must happen while the command runs.
    pub fn wait_until(&mut self, what: &str, mut is_so: impl FnMut() -> Result<bool>) -> Result<()> {
        let waited = wait_until(what, || {
            // Asked first, since what is awaited may be the command's last step.
            let has_ended = self.has_ended()?;
            let has_happened = is_so()?;
            ensure!(has_happened || !has_ended, "the command ended before {what}");
            Ok(has_happened)
        });
        waited.or_else(|error| Err(error.context(self.end()?.to_string())))
    }

    /// Waits until `find` finds something in all that it has written to standard error.
    pub fn wait_for_stderr<T>(&mut self, what: &str, find: impl Fn(&str) -> Option<T>) -> Result<T> {
        let (stderr, mut found) = (self.stderr.try_clone()?, None);
        self.wait_until(what, || {
            found = find(&text(&stderr)?);
            Ok(found.is_some())
        })?;
        found.context("it was never read")
    }

    /// What Ctrl-C sends.
    pub fn interrupt(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child.0), Signal::INT)?)
    }

    /// What systemd sends.
    pub fn terminate(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child.0), Signal::TERM)?)
    }

    /// As when a laptop's lid is closed.
    pub fn suspend(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child.0), Signal::STOP)?)
    }

    pub fn wake(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child.0), Signal::CONT)?)
    }

    pub fn id(&self) -> u32 {
        self.child.0.id()
    }

    pub fn stderr_so_far(&self) -> Result<String> {
        text(&self.stderr)
    }

    /// `kill -9`. It is an error if the command has already ended.
    pub fn kill(mut self) -> Result<()> {
        let killed = self.end()?;
        ensure!(killed.status.signal() == Some(Signal::KILL.as_raw()), "too late to kill {killed}");
        Ok(())
    }

    pub fn finish(self) -> Result<Finished> {
        self.finish_watching(|| Ok(()))
    }

    /// For a command that is timed, or that may take longer than any in a test.
    pub fn finish_within(mut self, longest: Duration) -> Result<Finished> {
        let deadline = Instant::now() + longest;
        while !self.has_ended()? {
            ensure!(Instant::now() < deadline, "waited {longest:?} in vain for the end of {}", self.end()?);
            thread::sleep(TIMING_STEP);
        }
        self.end()
    }

    /// Waits for its end, and calls `watch` again and again meanwhile.
    pub fn finish_watching(mut self, mut watch: impl FnMut() -> Result<()>) -> Result<Finished> {
        let ended = wait_until("it ends", || watch().and_then(|()| self.has_ended()));
        let finished = self.end()?;
        ended.with_context(|| finished.to_string())?;
        Ok(finished)
    }

    fn end(&mut self) -> Result<Finished> {
        self.child.0.kill()?;
        let status = self.child.0.wait()?;
        Ok(Finished { command: self.command.clone(), status, stdout: text(&self.stdout)?, stderr: text(&self.stderr)? })
    }
}

/// Runs a command with its output captured. Every wait for it has a time limit.
pub trait Run {
    /// Its output goes to these files, which must be open for reading too.
    fn start_writing_to(&mut self, stdout: File, stderr: File) -> Result<Running>;

    fn start(&mut self) -> Result<Running> {
        self.start_writing_to(tempfile::tempfile()?, tempfile::tempfile()?)
    }

    fn finish(&mut self) -> Result<Finished> {
        self.start()?.finish()
    }

    fn succeed(&mut self) -> Result<Finished> {
        self.finish()?.exited_with(0)
    }
}

impl Run for Command {
    fn start_writing_to(&mut self, stdout: File, stderr: File) -> Result<Running> {
        let command = command_line(self);
        self.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let child = Owned(self.spawn().with_context(|| format!("cannot run {command}"))?);
        Ok(Running { command, child, stdout, stderr })
    }
}

/// Leaves the file's position alone, since a child that is still writing shares it.
fn text(file: &File) -> Result<String> {
    let mut bytes = vec![0; file.metadata()?.len().try_into()?];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(crate) fn command_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| shell_word(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
