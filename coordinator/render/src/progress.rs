//! The lines that tell how a run is going.

use ballast_executor::{Claim, Key, Progress, State};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;

use crate::CommandFlags;
use crate::layout::count;

/// Such as `1.0 GiB of 4.0 GiB, 50.0 MiB/s, 1m 1s left, 2 of 9 moves ended`.
pub fn progress_line(progress: &Progress) -> String {
    if progress.total_moves == 0 {
        return progress
            .waiting_for
            .as_ref()
            .map_or("no moves".to_owned(), |reason| format!("waiting: {}", printable(reason)));
    }
    let mut parts = vec![format!("{} of {}", progress.copied, progress.total)];
    if progress.waiting_for.is_none() && progress.copied < progress.total {
        parts.extend(progress.rate.map(|rate| rate.to_string()));
        parts.extend(progress.time_left.map(|time| format!("{} left", rough_duration(time))));
    }
    parts.push(format!("{} of {} ended", progress.ended_moves, count(progress.total_moves, "move")));
    parts.extend(progress.waiting_for.iter().map(|reason| format!("waiting: {}", printable(reason))));
    parts.join(", ")
}

/// What `status` says first: each retention setting that a run has lowered and not yet restored.
pub fn cut_notices(state: &State, is_alive: bool, flags: &CommandFlags) -> Vec<String> {
    let notice = |claim: &Claim| {
        let command = flags.complete(&claim.restore_command()?);
        let harm = match claim.setting.key {
            Key::LocalRetentionMs | Key::LocalRetentionBytes => "dropping local copies",
            _ => "deleting records",
        };
        let guard = if is_alive {
            "The run watches the consumer groups, and will restore it. To restore it now:"
        } else {
            "Nothing watches the consumer groups. Restore it now:"
        };
        Some(format!(
            "RETENTION IS STILL CUT: {} is lowered, and Kafka goes on {harm}. {guard}\n{command}",
            claim.setting
        ))
    };
    state.owed().filter_map(notice).collect()
}
