//! The lines that tell how a run is going.

use ballast_executor::{Progress, Stage, State};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;

use crate::layout::count;

/// Such as `1.0 GiB of 4.0 GiB, 50.0 MiB/s, 1m 1s left, 2 of 9 moves ended`.
pub fn progress_line(progress: &Progress) -> String {
    let mut parts = vec![format!("{} of {}", progress.copied, progress.total)];
    if progress.waiting_for.is_none() && progress.copied < progress.total {
        parts.extend(progress.rate.map(|rate| rate.to_string()));
        parts.extend(progress.time_left.map(|time| format!("{} left", rough_duration(time))));
    }
    parts.push(format!("{} of {} ended", progress.ended_moves, count(progress.total_moves, "move")));
    parts.extend(progress.waiting_for.iter().map(|reason| format!("waiting: {}", printable(reason))));
    parts.join(", ")
}

/// What `status` says of the newest run. `holder` is the process that has the lock, and `flags` reach the cluster.
pub fn run_notice(number: u32, state: &State, holder: Option<&str>, flags: &str) -> Option<String> {
    let ended = state.tasks().filter(|(_, stage)| matches!(stage, Stage::Ended(_))).count();
    let moves = format!("{ended} of {} ended", count(state.job().tasks.len(), "move"));
    let (resume, cancel) = (format!("\nballast resume {flags}"), format!("\nballast cancel {flags}"));
    let news = match (state.is_finished(), holder) {
        (false, Some(holder)) => format!("is under way in {holder}, with {moves}. To back out:{cancel}"),
        (false, None) => {
            format!(
                "was interrupted with {moves}, and nothing guards its moves. Finish it, or back out:{resume}{cancel}"
            )
        }
        (true, _) => {
            let mut owed = state.owed();
            let (first, others) = (&owed.next()?.setting, owed.count());
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            format!("has yet to restore {first}{others}. Once the brokers are up:{resume}")
        }
    };
    Some(format!("Run {number} {news}"))
}
