//! The steps that bring back a broker or log dir that a full disk has stopped.

use ballast_diagnose::{PendingMove, Recovery};
use ballast_formats::text::shell_word;
use ballast_model::{BrokerId, Bytes, Disk, LogDir};
use serde::Serialize;

use super::leftovers::LeftoverStatus;
use crate::CommandFlags;
use crate::layout::count;

/// Enough to act on. The JSON has them all.
const MOST_NAMED: usize = 5;
/// The length of the id in a `-future` folder's name. A `*` for it could match another topic's folder.
const FOLDER_ID_LENGTH: usize = 32;

#[derive(Debug, Serialize)]
pub(crate) struct RecoveryStatus<'a> {
    #[serde(flatten)]
    pub found: Recovery<'a>,
    /// In order.
    pub steps: Vec<RecoveryStep>,
}

#[derive(Debug, Serialize)]
pub(crate) struct RecoveryStep {
    pub text: String,
    pub commands: Vec<String>,
}

pub(super) fn steps(recovery: &Recovery<'_>, is_controller_silent: bool, flags: &CommandFlags) -> Vec<RecoveryStep> {
    if is_controller_silent {
        return vec![controller_first(flags)];
    }
    let &Recovery { broker, alive, ref pending_moves, ref disks, .. } = recovery;
    let (arriving, local) = pending_moves.split_at(pending_moves.partition_point(|it| it.log_dir.is_none()));
    let steps = [
        cancel(arriving, flags),
        alive.then(|| stop(broker)),
        end_local_moves(broker, local),
        keep_local_moves(broker, local, flags),
        remove_deleted_files(broker, disks),
        Some(free_space(disks)),
        delete(broker, &Vec::from_iter(recovery.spare_folders.iter().map(LeftoverStatus::of))),
        Some(start(broker, flags)),
    ];
    steps.into_iter().flatten().collect()
}

fn controller_first(flags: &CommandFlags) -> RecoveryStep {
    let text = "Bring the controller back first, since a move that cannot be seen now would fill the disk again. \
                Then this gives the other steps:";
    RecoveryStep { text: text.to_owned(), commands: vec![flags.live_line("status")] }
}

fn cancel(moves: &[PendingMove<'_>], flags: &CommandFlags) -> Option<RecoveryStep> {
    let (safe, unsafe_moves): (Vec<_>, Vec<_>) = moves.iter().partition(|it| it.safe_to_cancel);
    let mut sentences = Vec::new();
    let mut commands = Vec::new();
    if !unsafe_moves.is_empty() {
        sentences.push(format!("Do NOT cancel the move of {}: that could delete the last copy.", named(&unsafe_moves)));
    }
    if !safe.is_empty() {
        sentences.push(format!(
            "First cancel the move of {}, or it fills the disk again. The first command is for Ballast's own run, \
             the second for a FILE that lists only these. The second can leave a list reordered, with a new \
             preferred leader. The third puts the order back, given the ORIGINAL lists that --execute printed; run \
             it only if the brokers are the same again, or it starts a copy. Then run status again: what had \
             arrived can be deleted.",
            named(&safe)
        ));
        commands.push(flags.live_line("cancel"));
        commands.push(format!(
            "kafka-reassign-partitions.sh {} --cancel --preserve-throttles --reassignment-json-file FILE",
            flags.stock()
        ));
        commands.push(execute("ORIGINAL", flags));
    }
    (!moves.is_empty()).then(|| RecoveryStep { text: sentences.join(" "), commands })
}

fn execute(file: &str, flags: &CommandFlags) -> String {
    format!("kafka-reassign-partitions.sh {} --execute --additional --reassignment-json-file {file}", flags.stock())
}

/// Only a running broker takes a cancel, and by then it is copying again.
fn end_local_moves(broker: BrokerId, moves: &[PendingMove<'_>]) -> Option<RecoveryStep> {
    let safe: Vec<_> = moves.iter().filter(|it| it.safe_to_cancel).collect();
    let remove = |it: &&PendingMove<'_>| {
        let stem = format!("{}/{}-{}.", it.log_dir?.as_str().trim_end_matches('/'), it.topic, it.partition);
        Some(format!("rm -r {}{}-future", shell_word(&stem), "?".repeat(FOLDER_ID_LENGTH)))
    };
    let text = format!(
        "End the move of {} between broker {broker}'s own log dirs, or it fills the disk again. Once the process has \
         ended, delete the unfinished copy; the replica stays where it was:",
        named(&safe)
    );
    (!safe.is_empty()).then(|| RecoveryStep { text, commands: safe.iter().filter_map(remove).collect() })
}

fn keep_local_moves(broker: BrokerId, moves: &[PendingMove<'_>], flags: &CommandFlags) -> Option<RecoveryStep> {
    let kept: Vec<_> = moves.iter().filter(|it| !it.safe_to_cancel).collect();
    let text = format!(
        "Do NOT delete the -future folder of {}: it may be the last copy. That move between log dirs goes on when \
         broker {broker} starts, so free room for all of it. Or, once the replica is seen in sync in its old log \
         dir, cancel it with a FILE that keeps the replicas and names that dir in log_dirs:",
        named(&kept)
    );
    (!kept.is_empty()).then(|| RecoveryStep { text, commands: vec![execute("FILE", flags)] })
}

fn named(moves: &[&PendingMove<'_>]) -> String {
    let names = moves.iter().take(MOST_NAMED).map(|it| shell_word(&format!("{}-{}", it.topic, it.partition)));
    let names = names.collect::<Vec<_>>().join(", ");
    match moves.len().saturating_sub(MOST_NAMED) {
        0 => names,
        more => format!("{names} and {more} more (--json lists them)"),
    }
}

fn stop(broker: BrokerId) -> RecoveryStep {
    let text = format!(
        "Stop broker {broker}, once what it still serves is in sync elsewhere. The log dir stays offline until a \
         restart, whatever is freed."
    );
    RecoveryStep { text, commands: Vec::new() }
}

/// A broker that stops unlinks nothing more, so what it had dropped in its last minute stays.
fn remove_deleted_files(broker: BrokerId, disks: &[&Disk]) -> Option<RecoveryStep> {
    let holding = || disks.iter().filter(|disk| disk.deleted_file_bytes() > Bytes::ZERO);
    let log_dirs = holding().flat_map(|disk| &disk.log_dirs).filter(|dir| dir.as_str().starts_with('/'));
    let remove = |dir: &LogDir| {
        let inside = shell_word(&format!("{}/", dir.as_str().trim_end_matches('/')));
        format!("find {inside} -mindepth 2 -maxdepth 2 -type f -name '*.deleted' -delete")
    };
    let commands: Vec<_> = log_dirs.map(remove).collect();
    let text = format!(
        "On broker {broker}, once its process has ended, delete the .deleted files ({}). Kafka has already dropped \
         them from its logs:",
        holding().map(|disk| disk.deleted_file_bytes()).sum::<Bytes>()
    );
    (!commands.is_empty()).then_some(RecoveryStep { text, commands })
}

fn free_space(disks: &[&Disk]) -> RecoveryStep {
    let outside: Bytes = disks.iter().filter_map(|disk| disk.unassigned.as_ref()?.unseen_bytes).sum();
    let seen = if outside > Bytes::ZERO { format!(" (up to {outside} outside the log dirs)") } else { String::new() };
    let text = format!(
        "Free space: grow the volume, or remove files that are not Kafka's{seen}. Never delete a replica's folder or \
         segments, which may be the last copy, nor __cluster_metadata-0."
    );
    RecoveryStep { text, commands: Vec::new() }
}

fn delete(broker: BrokerId, spare: &[LeftoverStatus<'_>]) -> Option<RecoveryStep> {
    let bytes: Bytes = spare.iter().filter_map(|it| it.bytes).sum();
    let text = format!(
        "On broker {broker}, once its process has ended, delete {} ({bytes}) of partitions that are whole elsewhere:",
        count(spare.len(), "leftover folder")
    );
    (!spare.is_empty())
        .then(|| RecoveryStep { text, commands: spare.iter().filter_map(|it| it.command.clone()).collect() })
}

fn start(broker: BrokerId, flags: &CommandFlags) -> RecoveryStep {
    let text = format!(
        "Start broker {broker}; it needs room for all that it has missed. Once it is in sync, this says how to \
         move data off it:"
    );
    RecoveryStep { text, commands: vec![flags.live_line("status")] }
}
