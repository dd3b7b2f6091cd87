//! Which brokers and log dirs count as drained, by one run's state alone.

use ballast_model::Site;

use crate::{Outcome, Stage, State, StopReason, Task};

impl State {
    /// What earlier runs drained and this one has started no move onto, and what this one drains.
    ///
    /// A drain counts from its start and however it ends, since a pass would undo the part that was done. Only a
    /// person's cancel before anything has left the site takes it back.
    pub fn drained(&self) -> Vec<Site> {
        let job = self.job();
        let is_refilled = |site: &Site| {
            self.tasks().enumerate().any(|(number, (task, _))| self.has_started(number) && fills(task, site))
        };
        let mut drained: Vec<Site> = job.drained.iter().filter(|site| !is_refilled(site)).cloned().collect();

        let was_cancelled = matches!(self.stopping(), Some(StopReason::Cancel | StopReason::Interrupt));
        let has_shed = |site: &Site| self.tasks().any(|(task, stage)| may_have_moved(stage) && empties(task, site));
        for site in job.options.drain.iter().filter(|site| !was_cancelled || has_shed(site)) {
            if !drained.contains(site) {
                drained.push(site.clone());
            }
        }
        drained
    }

    /// A move that never reached Kafka waits again, and may then be skipped.
    fn has_started(&self, number: usize) -> bool {
        self.attempts(number) > 0 && !matches!(self.stage(number), Stage::Waiting | Stage::Ended(Outcome::Skipped(_)))
    }
}

fn may_have_moved(stage: &Stage) -> bool {
    !matches!(stage, Stage::Waiting | Stage::Ended(Outcome::Skipped(_) | Outcome::Cancelled(_)))
}

fn fills(task: &Task, site: &Site) -> bool {
    task.transfers
        .iter()
        .any(|it| site.gains_by(&Site { broker: it.to.broker, log_dir: Some(it.to.log_dir.clone()) }, it.is_local()))
}

/// A replica on a dead broker or a failed disk has no known log dir.
fn empties(task: &Task, site: &Site) -> bool {
    let is_here =
        |from: &Site| from.log_dir.as_ref().map_or(from.broker == site.broker, |dir| site.covers(from.broker, dir));
    task.moves.iter().filter_map(|it| it.from.as_ref()).any(is_here)
}
