//! Log dirs to measure, and the agent to measure them with.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};

use rustix::fs::{CWD, Mode};
use tempfile::TempDir;

pub(crate) const AGENT: &str = env!("CARGO_BIN_EXE_ballast-agent");
pub(crate) const UNIQUE_ID: &str = "0123456789abcdef0123456789abcdef";

pub(crate) struct LogDir(TempDir);

impl LogDir {
    pub(crate) fn unformatted() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn of_broker(id: i32) -> Self {
        let dir = Self::unformatted();
        dir.format(id, "c1");
        dir
    }

    /// Opening a pipe that nobody writes to blocks in the kernel, as any call into a hung mount does.
    pub(crate) fn hung() -> Self {
        let dir = Self::unformatted();
        rustix::fs::mkfifoat(CWD, dir.join("meta.properties"), Mode::RWXU).unwrap();
        dir
    }

    pub(crate) fn format(&self, broker: i32, cluster: &str) {
        fs::write(self.join("meta.properties"), format!("version=1\nnode.id={broker}\ncluster.id={cluster}\n"))
            .unwrap();
    }

    pub(crate) fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes a folder that holds one segment.
    pub(crate) fn folder(&self, name: &str, bytes: usize) -> PathBuf {
        let folder = self.join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("0.log"), vec![7; bytes]).unwrap();
        folder
    }
}

/// Gives a folder a mode until dropped, so that it can still be cleaned up.
pub(crate) struct Restricted(PathBuf);

pub(crate) fn restrict(folder: impl Into<PathBuf>, mode: u32) -> Restricted {
    let folder = folder.into();
    fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
    Restricted(folder)
}

impl Drop for Restricted {
    fn drop(&mut self) {
        let _ = fs::set_permissions(&self.0, Permissions::from_mode(0o700));
    }
}

/// The agent with no capabilities, so that file modes bind it even when the tests run as root.
pub(crate) fn agent(args: &[&str]) -> Command {
    let mut command = Command::new(AGENT);
    if rustix::process::geteuid().is_root() {
        command = Command::new("setpriv");
        command.args(["--bounding-set=-all", "--inh-caps=-all", AGENT]);
    }
    command.args(args).env_remove("NOTIFY_SOCKET");
    command
}

pub(crate) struct Finished {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}; install it"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub(crate) fn du(path: impl AsRef<Path>) -> u64 {
    let du = finish(Command::new("du").arg("-sB1").arg(path.as_ref()));
    assert_eq!(du.code, 0, "{}", du.stderr);
    du.stdout.split('\t').next().unwrap().parse().unwrap()
}

/// A running `ballast-agent serve`, killed when dropped.
pub(crate) struct Server {
    pub(crate) address: String,
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Server {
    pub(crate) fn start(args: &[&str]) -> Self {
        Self::spawn(agent(&["serve"]).args(args))
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_metrics(command, "off")
    }

    pub(crate) fn spawn_with_metrics(command: &mut Command, listen: &str) -> Self {
        command.args(["--metrics-listen", listen]);
        let mut child = command.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let mut server = Self { address: String::new(), child, stderr };
        server.address = server.next_address();
        server
    }

    /// From the next line of the log, which must name one.
    pub(crate) fn next_address(&mut self) -> String {
        let mut line = String::new();
        self.stderr.read_line(&mut line).unwrap();
        line.trim().split_once("listening on ").expect(&line).1.to_owned()
    }

    pub(crate) fn wait_for_log(&mut self, words: &str) {
        assert!(self.stderr.by_ref().lines().any(|line| line.unwrap().contains(words)), "it ended without {words:?}");
    }

    pub(crate) fn threads(&self) -> usize {
        fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().count()
    }

    /// Stops it as a service manager would, expects a clean exit, and returns its log.
    pub(crate) fn terminate(mut self) -> String {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        let mut log = String::new();
        self.stderr.read_to_string(&mut log).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0), "{log}");
        log
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
