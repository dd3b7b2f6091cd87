//! What can go wrong in the state dir.

use std::io;
use std::path::{Path, PathBuf};

use crate::Holder;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path}: {source}; check its permissions and free space, or give another --state-dir")]
    Io { action: &'static str, path: PathBuf, source: io::Error },

    #[error("{0} is already at work on this cluster; wait for it, or stop it with `ballast cancel`")]
    Held(Holder),

    #[error(
        "line {line} of {path} is damaged ({problem}); restore the file from a backup, or move the runs folder \
         aside and run `ballast status`, which names the moves and throttles that are left"
    )]
    Damaged { path: PathBuf, line: usize, problem: String },

    #[error("{path} is damaged ({problem}); remove it, and the next pass starts it anew")]
    Garbled { path: PathBuf, problem: String },

    #[error(
        "{path} belongs to user {uid}, whose service could not read what root left there; \
         run this again with `sudo -u '#{uid}'`"
    )]
    OtherOwner { path: PathBuf, uid: u32 },

    #[error("{path} has format version {version}, which is newer than this Ballast; use the release that wrote it")]
    Newer { path: PathBuf, version: u64 },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source }
    }
}
