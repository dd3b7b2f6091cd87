//! The cheap questions about a log dir: its filesystem, the space left there, and whose dir it is.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::{fs, io, process};

use ballast_formats::units::Bytes;
use rustix::fs::{Mode, OFlags};

use crate::identity::{Identity, IdentityError};
use crate::outcome::warn;
use crate::report::Filesystem;

/// Drawn at random by the kernel when it boots. Containers share it with their host, unlike a host name.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Clone)]
pub(super) struct Probe {
    pub(super) filesystem: Filesystem,
    pub(super) identity: Result<Identity, IdentityError>,
}

pub(super) fn machine_id() -> String {
    fs::read_to_string(BOOT_ID).map(|id| id.trim().to_owned()).unwrap_or_else(|cause| {
        warn(format_args!("cannot read {BOOT_ID}: {cause}; a disk shared with another broker will not be noticed"));
        format!("agent-{:016x}", RandomState::new().hash_one(process::id()))
    })
}

/// `meta.properties` is read every time, since Kafka may format the dir after the agent has started.
pub(super) fn probe(log_dir: &Path, machine: &str) -> io::Result<Probe> {
    let dir = rustix::fs::open(log_dir, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let device = rustix::fs::fstat(&dir)?.st_dev;
    let space = rustix::fs::fstatvfs(&dir)?;
    let bytes = |blocks: u64| Bytes(blocks.saturating_mul(space.f_frsize));
    let filesystem = Filesystem {
        id: format!("{machine}/{}:{}", rustix::fs::major(device), rustix::fs::minor(device)),
        capacity: bytes(space.f_blocks),
        available: bytes(space.f_bavail),
        reserved: bytes(space.f_bfree.saturating_sub(space.f_bavail)),
    };
    Ok(Probe { filesystem, identity: Identity::read(log_dir) })
}
