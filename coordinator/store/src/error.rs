//! What can go wrong in the state dir.

use std::io;
use std::path::{Path, PathBuf};

use crate::Holder;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path}: {source}; {}", cure(.source))]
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

/// Another state dir is no cure for someone else's: the run to cancel or resume is not in it.
fn cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "run this as the state dir's owner, as with `sudo -u ballast`",
        _ => "check its disk and its free space, or give another --state-dir",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_dir_of_another_user_is_not_answered_with_a_new_one() {
        let said = |kind: io::ErrorKind| Error::io("open", Path::new("/state"))(kind.into()).to_string();
        let denied = said(io::ErrorKind::PermissionDenied);
        assert!(denied.contains("sudo -u ballast") && !denied.contains("--state-dir"), "{denied}");
        assert!(said(io::ErrorKind::StorageFull).contains("--state-dir"));
    }
}
