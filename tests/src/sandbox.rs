//! A scratch folder and a private mount namespace, both gone when this process is, however it ends.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;

use crate::process::{DIE_WITH_PARENT, Run, mortal};

/// Holds the namespace open until its input closes, which the kernel sees to even after `kill -9`, and then removes
/// the folder. Its arguments are the folder and the command that makes the namespace, if any.
const KEEPER: &str = r#"folder=$1; shift; "$@" sh -c 'echo $$; exec cat'; rm -rf -- "$folder""#;

/// This system does not let us make small filesystems.
#[derive(Debug)]
pub struct CannotMount(String);

impl fmt::Display for CannotMount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot mount the brokers' small disks: {}\nRun as root (in a container, with CAP_SYS_ADMIN), or allow \
             user namespaces: `sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu, \
             `sysctl user.max_user_namespaces=1000` elsewhere",
            self.0.trim()
        )
    }
}

impl std::error::Error for CannotMount {}

pub(crate) struct Sandbox {
    folder: PathBuf,
    keeper: Child,
    namespace: Option<Namespace>,
}

struct Namespace {
    holder_pid: u32,
    /// Without the right to mount, we get it as the root of a user namespace.
    has_own_users: bool,
}

impl Sandbox {
    pub(crate) fn with_mounts() -> Result<Self> {
        let has_own_users = mortal("unshare").args(["--mount", "true"]).succeed().is_err();
        let unshare: &[&str] =
            if has_own_users { &["unshare", "--map-root-user", "--mount"] } else { &["unshare", "--mount"] };
        let mut sandbox = Self::kept_by(unshare)?;
        let mut pid = String::new();
        BufReader::new(sandbox.keeper.stdout.as_mut().context("the keeper has no output")?).read_line(&mut pid)?;
        let Ok(holder_pid) = pid.trim().parse() else {
            let mut cause = String::new();
            sandbox.keeper.stderr.take().context("the keeper has no output")?.read_to_string(&mut cause)?;
            return Err(CannotMount(cause).into());
        };
        sandbox.namespace = Some(Namespace { holder_pid, has_own_users });
        Ok(sandbox)
    }

    pub(crate) fn without_mounts() -> Result<Self> {
        Self::kept_by(&[])
    }

    fn kept_by(unshare: &[&str]) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("ballast-").tempdir().context("cannot make a scratch folder")?;
        let folder = scratch.path().canonicalize()?;
        let mut keeper = Command::new("sh");
        keeper.args(["-c", KEEPER, "sh"]).arg(&folder).args(unshare);
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, it survives the Ctrl-C that it has to clean up after.
        let keeper = keeper.process_group(0).spawn().context("cannot run sh")?;
        let _ = scratch.keep();
        Ok(Self { folder, keeper, namespace: None })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes a folder that is a filesystem of its own, if this sandbox has mounts.
    pub(crate) fn make_disk(&self, path: &Path, size: Bytes) -> Result<()> {
        fs::create_dir_all(path)?;
        if self.namespace.is_some() {
            let mut mount = self.command("mount");
            let mount = mount.args(["-t", "tmpfs", "-o", &format!("size={}", size.0), "tmpfs"]).arg(path).finish()?;
            let cause = mount.stderr.clone();
            mount.exited_with(0).map_err(|_| CannotMount(cause))?;
        }
        Ok(())
    }

    /// A command that sees the disks.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let Some(namespace) = &self.namespace else { return mortal(program) };
        let mut command = Command::new("nsenter");
        command.args(["--target", &namespace.holder_pid.to_string(), "--mount"]);
        if namespace.has_own_users {
            command.args(["--user", "--preserve-credentials"]);
        }
        // Entering a user namespace would clear the death signal, so it is set afterwards.
        command.args(DIE_WITH_PARENT).arg(program);
        command
    }

    /// The path by which this process, which stays outside the namespace, reaches a file on a disk.
    pub(crate) fn path_from_outside(&self, path: &Path) -> PathBuf {
        let Some(namespace) = &self.namespace else { return path.to_owned() };
        Path::new(&format!("/proc/{}/root", namespace.holder_pid)).join(path.strip_prefix("/").unwrap_or(path))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.keeper.wait();
    }
}
