//! The lines that tell how a run is going.

use ballast_executor::{Progress, State};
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
pub fn run_notices(number: u32, state: &State, holder: Option<&str>, flags: &str) -> Vec<String> {
    let ended = state.tasks().filter(|(_, stage)| matches!(stage, ballast_executor::Stage::Ended(_))).count();
    let moves = format!("{ended} of {} ended", count(state.job().tasks.len(), "move"));
    let owed: Vec<String> = state.owed().map(|claim| claim.setting.to_string()).collect();
    match (state.is_finished(), holder) {
        (false, Some(holder)) => {
            vec![format!("Run {number} is under way in {holder}, with {moves}. To back out: ballast cancel {flags}")]
        }
        (false, None) => vec![format!(
            "Run {number} was interrupted with {moves}, and nothing guards its moves. To finish it: ballast resume \
             {flags} (`ballast cancel` backs out)"
        )],
        (true, _) => Vec::from_iter(owed.first().map(|first| {
            let others = if owed.len() > 1 { format!(" and {} more", owed.len() - 1) } else { String::new() };
            format!("Run {number} has yet to restore {first}{others}. Once the brokers are up: ballast resume {flags}")
        })),
    }
}
