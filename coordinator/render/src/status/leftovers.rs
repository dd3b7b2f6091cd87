//! Folders that hold space for no replica, and what really frees each.

use ballast_diagnose::{FolderAction, JudgedFolder};
use ballast_formats::text::shell_word;
use ballast_model::{BrokerId, Bytes, Leftover, LeftoverKind, LogDir};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub(crate) struct LeftoverStatus<'a> {
    pub broker: BrokerId,
    pub log_dir: &'a LogDir,
    pub name: &'a str,
    pub kind: LeftoverKind,
    pub bytes: Option<Bytes>,
    pub action: FolderAction,
    /// To run on that broker, and only where the action is to delete.
    pub command: Option<String>,
}

impl<'a> LeftoverStatus<'a> {
    pub(super) fn of(judged: &JudgedFolder<'a>) -> Self {
        let &JudgedFolder { broker, folder, action, .. } = judged;
        let Leftover { log_dir, name, kind, bytes, .. } = folder;
        let path = format!("{}/{name}", log_dir.as_str().trim_end_matches('/'));
        let command = action.deletes().then(|| format!("rm -r {}", shell_word(&path)));
        Self { broker, log_dir, name, kind: *kind, bytes: *bytes, action, command }
    }

    /// The same for all that share its action.
    pub(crate) fn steps(&self) -> &'static str {
        match self.action {
            FolderAction::Keep => {
                "Keep these. Their partitions are unhealthy, so each may be the only copy of some records."
            }
            FolderAction::DeleteThenRestart => {
                "Kafka never deletes a stray folder, and holds its files open. Delete it, then restart its broker: \
                 the space returns only then."
            }
            FolderAction::StopThenDelete => {
                "These are open on a broker that has no use for them. If a fresh status still lists one, stop its \
                 broker, delete it, and start the broker."
            }
            FolderAction::DeleteBeforeStart => {
                "Their brokers are dead. Once the process has ended, deleting these frees the space."
            }
            FolderAction::Investigate => {
                "These belong to no partition that Ballast can see. The topic may be deleted, or new, or hidden from \
                 this user by ACLs: find out before you touch them."
            }
            FolderAction::Wait => {
                "A running broker removes -delete folders by itself, by default after a minute. One that stays far \
                 longer goes after the broker's next restart."
            }
        }
    }
}
