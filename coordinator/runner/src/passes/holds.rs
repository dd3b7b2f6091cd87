//! The reasons for which a pass stands back that lie outside the cluster.

use ballast_autopilot::{Hold, Note};
use ballast_store::{Holder, Pause, Run};

pub(super) fn paused(Pause { since, reason, .. }: Pause) -> Note {
    let since = since.map(|since| format!(" since {since:.0}")).unwrap_or_default();
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    Note { hold: Hold::Paused, text: format!("Paused{since}{reason}. `ballast unpause` lets passes act again.") }
}

pub(super) fn busy(holder: Holder) -> Note {
    Note { hold: Hold::Busy, text: format!("{holder} is at work on this cluster.") }
}

pub(super) fn unfinished(run: &Run) -> Note {
    let text = format!("Run {} is unfinished. Use `ballast resume`, or `ballast cancel`.", run.folder.number());
    Note { hold: Hold::Busy, text }
}

pub(super) fn standby(active: Option<Holder>) -> Note {
    let text = match active {
        Some(active) => format!("Standing by, since {active} makes the passes."),
        None => {
            "Standing by, since another process made the passes when the shared state could last be read.".to_owned()
        }
    };
    Note { hold: Hold::Standby, text }
}

pub(super) fn in_doubt(why: &str) -> Note {
    Note { hold: Hold::SharedState, text: format!("Only a repair may start: {why}.") }
}
