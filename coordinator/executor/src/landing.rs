//! Tells whether a copy is in the log dir that it was meant for.

use ballast_model::{LogDir, Partition, Place};

use crate::{Task, Transfer};

/// Whether a transfer's replica is in its log dir.
#[derive(PartialEq, Eq)]
pub(crate) enum Landing {
    Landed,
    /// On its way from this log dir.
    Moving(Place),
    Misplaced,
    /// It landed just before our cancel arrived, which therefore started a copy back.
    Returning,
    /// Someone else is moving it to a third log dir.
    Diverted,
    Unseen,
}

pub(crate) fn landing(transfer: &Transfer, partition: &Partition) -> Landing {
    let is_origin =
        |log_dir: &LogDir| !transfer.is_local() || transfer.from.as_ref().is_some_and(|from| from.log_dir == *log_dir);
    let replica = partition.replica(transfer.to.broker).filter(|replica| replica.log_bytes.is_some());
    match replica.and_then(|replica| Some((replica.log_dir.as_ref()?, replica.future_log_dir.as_ref()))) {
        _ if !transfer.pinned => Landing::Landed,
        None => Landing::Unseen,
        Some((home, Some(future))) if *home == transfer.to.log_dir && is_origin(future) => Landing::Returning,
        Some((home, _)) if *home == transfer.to.log_dir => Landing::Landed,
        Some((home, Some(future))) if *future == transfer.to.log_dir => {
            Landing::Moving(Place { broker: transfer.to.broker, log_dir: home.clone() })
        }
        Some((_, Some(_))) => Landing::Diverted,
        Some((_, None)) => Landing::Misplaced,
    }
}

/// The transfers that need a move between their broker's log dirs.
pub(crate) fn off_their_dirs<'a>(task: &'a Task, partition: &'a Partition) -> impl Iterator<Item = &'a Transfer> {
    task.transfers.iter().filter(|transfer| match landing(transfer, partition) {
        Landing::Moving(_) | Landing::Misplaced | Landing::Returning => true,
        Landing::Unseen => transfer.is_local(),
        Landing::Landed | Landing::Diverted => false,
    })
}
