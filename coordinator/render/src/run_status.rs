//! A run that has work left, as someone sees it who does not hold it.

use std::time::Duration;

use ballast_executor::{CutStage, Progress, Stage, State};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::{BrokerId, CutMethod, Holder};
use serde_json::{Value, json};

use crate::layout::{count, paragraphs, section};
use crate::notice::{Notice, NoticeKind};
use crate::{CommandFlags, Style, progress_line};

const MOST_LISTED: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    /// For this long, which is too short to tell.
    Silent(Duration),
    Dead,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RunHolder {
    pub holder: Holder,
    pub liveness: Liveness,
    /// As it last reported.
    pub progress: Option<Progress>,
}

#[derive(Debug, Clone, Copy)]
pub struct RunStatus<'a> {
    pub number: u32,
    pub state: &'a State,
    pub holder: Option<&'a RunHolder>,
}

impl RunHolder {
    pub fn is_alive(&self) -> bool {
        self.liveness == Liveness::Alive
    }
}

impl RunStatus<'_> {
    pub fn is_guarded(&self) -> bool {
        self.holder.is_some_and(RunHolder::is_alive)
    }

    /// What `status` says of it.
    pub fn notice(&self, flags: &CommandFlags) -> Option<Notice> {
        let state = self.state;
        let [resume, cancel] = ["resume", "cancel"].map(|command| format!("\n{}", flags.line(command)));
        let left = count(state.left_running().count(), "move");
        let news = match (state.is_finished(), self.holder.filter(|it| it.is_alive())) {
            (false, Some(RunHolder { holder, progress, .. })) => {
                let progress = progress.as_ref().filter(|_| state.job().cuts.is_empty());
                let progress = progress.map_or_else(|| self.tally(), |it| flags.complete(&progress_line(it)));
                format!(
                    "began at {:.0}, and is under way in {holder}: {progress}. To back out:{cancel}",
                    state.job().started_at
                )
            }
            (false, None) => format!("{} Finish it, or back out:{resume}{cancel}", self.interruption()),
            (true, Some(RunHolder { holder, .. })) if state.left_running().next().is_some() => {
                format!("left {left} running, under the guard of {holder}.")
            }
            (true, None) if state.left_running().next().is_some() => {
                format!("left {left} running, with no guard. To guard what has yet to end:{resume}")
            }
            (true, _) => {
                let mut owed = state.owed();
                let (first, others) = (&owed.next()?.setting, owed.count());
                let others = if others > 0 { format!(" and {others} more") } else { String::new() };
                format!("has yet to restore {first}{others}. Once the brokers are up:{resume}")
            }
        };
        let is_under_way = !state.is_finished() && self.is_guarded();
        let kind = if is_under_way { NoticeKind::RunUnderWay(self.number) } else { NoticeKind::NeedsALook };
        Some(Notice { text: format!("Run {} {news}", self.number), kind })
    }

    pub(crate) fn json(&self) -> Value {
        let (job, progress) = (self.state.job(), self.holder.and_then(|it| it.progress.as_ref()));
        json!({
            "number": self.number,
            "kind": job.kind,
            "started_at": job.started_at,
            "finished": self.state.is_finished(),
            "holder": self.holder.map(|it| &it.holder),
            "alive": self.is_guarded(),
            "ended_moves": self.ended_moves(),
            "total_moves": job.tasks.len(),
            "copied_bytes": progress.map(|it| it.copied),
            "total_bytes": progress.map(|it| it.total),
            "seconds_left": progress.filter(|_| self.is_guarded()).and_then(|it| Some(it.time_left?.as_secs())),
        })
    }

    /// What `resume` shows before it takes the run over.
    pub fn takeover_text(&self, style: Style) -> String {
        let list = |brokers: &[BrokerId]| brokers.iter().map(BrokerId::to_string).collect::<Vec<_>>().join(",");
        let moves = self.state.tasks().filter(|(_, stage)| !matches!(stage, Stage::Ended(_))).map(|(task, stage)| {
            let started = if *stage == Stage::Waiting { "" } else { ", started" };
            format!("{}: {} to {}, {}{started}", task.name, list(&task.from), list(&task.to), task.bytes())
        });
        let cuts = self.state.open_cuts().map(|(cut, _)| {
            let how = match cut.method.setting() {
                Some((key, value)) => format!("lowers {key} to {value}"),
                None => format!("deletes the oldest records of {}", count(cut.partitions.len(), "partition")),
            };
            let loss = if matches!(cut.method, CutMethod::LocalConfig(_)) { "" } else { ", for good" };
            format!("{}: {how}, and frees {}{loss}", printable(&cut.topic), cut.freed_bytes())
        });
        let (job, course) =
            (self.state.job(), if self.state.stopping().is_some() { " It was backing out." } else { "" });
        let head = format!(
            "Run {} began at {:.0} in another process, and has {}. It copies at {} a broker, and fills no disk past {}.{course}",
            self.number,
            job.started_at,
            self.tally(),
            self.state.rate(),
            job.options.hard_limit
        );
        let part = |title, items: Vec<String>, what| section(style, title, &style.bullets(&items, MOST_LISTED, what));
        paragraphs([
            style.wrap("", &head),
            part("Cuts left", cuts.collect(), "cut"),
            part("Moves left", moves.collect(), "move"),
        ])
    }

    fn interruption(&self) -> String {
        let (job, tally) = (self.state.job(), self.tally());
        let work = match (job.cuts.len(), job.tasks.len()) {
            (0, _) => "its moves",
            (_, 0) => "its cuts",
            _ => "them",
        };
        match self.holder {
            Some(RunHolder { holder, liveness: Liveness::Silent(length), .. }) => format!(
                "began at {:.0}, and has {tally}. Its holder, {holder}, has been silent for {} or more, so probably \
                 nothing guards {work}.",
                job.started_at,
                rough_duration(*length)
            ),
            Some(RunHolder { holder, .. }) => {
                format!("was interrupted with {tally} when {holder} died, and nothing guards {work}.")
            }
            None => format!("was interrupted with {tally}, and nothing guards {work}."),
        }
    }

    fn ended_moves(&self) -> usize {
        self.state.tasks().filter(|(_, stage)| matches!(stage, Stage::Ended(_))).count()
    }

    fn tally(&self) -> String {
        let (job, of) = (self.state.job(), |ended, all, noun| format!("{ended} of {}", count(all, noun)));
        let cuts_ended = self.state.cuts().filter(|(_, stage)| matches!(stage, CutStage::Ended(_))).count();
        let (cuts, moves) = (of(cuts_ended, job.cuts.len(), "cut"), of(self.ended_moves(), job.tasks.len(), "move"));
        match (job.cuts.len(), job.tasks.len()) {
            (0, _) => format!("{moves} ended"),
            (_, 0) => format!("{cuts} ended"),
            _ => format!("{cuts} and {moves} ended"),
        }
    }
}
