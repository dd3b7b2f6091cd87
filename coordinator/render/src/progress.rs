//! The lines that tell how a run is going.

use ballast_executor::{Claim, CutStage, Key, Progress, Stage, State};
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

/// What `status` says of the newest run. `holder` is the process that has the lock.
pub fn run_notice(number: u32, state: &State, holder: Option<&str>, flags: &CommandFlags) -> Option<String> {
    let ended = state.tasks().filter(|(_, stage)| matches!(stage, Stage::Ended(_))).count();
    let cuts_ended = state.cuts().filter(|(_, stage)| matches!(stage, CutStage::Ended(_))).count();
    let (job, tally) = (state.job(), |ended, all, noun| format!("{ended} of {}", count(all, noun)));
    let (cuts, tasks) = (tally(cuts_ended, job.cuts.len(), "cut"), tally(ended, job.tasks.len(), "move"));
    let (moves, guarded) = match (job.cuts.len(), job.tasks.len()) {
        (0, _) => (format!("{tasks} ended"), "its moves"),
        (_, 0) => (format!("{cuts} ended"), "its cuts"),
        _ => (format!("{cuts} and {tasks} ended"), "them"),
    };
    let [resume, cancel] = ["resume", "cancel"].map(|command| format!("\n{}", flags.line(command)));
    let left = state.left_running().count();
    let news = match (state.is_finished(), holder) {
        (false, Some(holder)) => format!("is under way in {holder}, with {moves}. To back out:{cancel}"),
        (false, None) => {
            format!(
                "was interrupted with {moves}, and nothing guards {guarded}. Finish it, or back out:{resume}{cancel}"
            )
        }
        (true, Some(holder)) if left > 0 => {
            format!("left {} running, under the guard of {holder}.", count(left, "move"))
        }
        (true, None) if left > 0 => {
            format!("left {} running, with no guard. To guard what has yet to end:{resume}", count(left, "move"))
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
