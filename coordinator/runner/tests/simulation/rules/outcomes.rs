//! What a run says must be true: when it says it, and once everything has settled.

use ballast_executor::{Outcome, Record, Stage, State, Task};
use ballast_model::Place;

use super::{Referee, task_of};
use crate::kafka::{Actor, Kafka};

impl Referee {
    pub(crate) fn judge_record(&mut self, kafka: &Kafka, journal: &State, record: &Record) {
        if let Record::CutEnded { topic, outcome } = record {
            self.judge_cut_outcome(kafka, journal, topic, outcome);
        }
        let Record::Ended { name, outcome } = record else { return };
        let part = kafka.number(name);
        self.parts[part].is_left_running |= matches!(outcome, Outcome::LeftRunning(_));
        let (task, _) = task_of(journal, kafka, part).expect("only tasks end");
        if *outcome == Outcome::Done && !self.is_excused(part) {
            let was_in_sync = task.to.iter().all(|broker| kafka.parts[part].meta_at(self.shown).isr.contains(broker));
            let only_reorders = task.elect && task.to.iter().all(|it| task.from.contains(it));
            assert!(was_in_sync || only_reorders, "{name} is called done, but is not in sync");
            let leads = kafka.parts[part].meta_at(self.shown).leader == Some(task.to[0]);
            assert!(leads || !task.elect, "{name} is called done, but its first replica does not lead");
        }
        self.judge_outcome(kafka, part, task, outcome);
    }

    pub(crate) fn judge_the_end(&self, kafka: &Kafka, journal: &State) {
        assert!(journal.is_finished(), "the run is not finished");
        assert_eq!(journal.owed().next(), None, "a setting is still owed");
        self.judge_outcomes(kafka, journal);
        self.judge_final_settings(kafka);
    }

    pub(crate) fn judge_outcomes(&self, kafka: &Kafka, journal: &State) {
        for (task, stage) in journal.tasks() {
            let Stage::Ended(outcome) = stage else { panic!("{} has not ended", task.name) };
            self.judge_outcome(kafka, kafka.number(&task.name), task, outcome);
        }
    }

    fn is_excused(&self, part: usize) -> bool {
        let notes = &self.parts[part];
        notes.is_raced || notes.is_left_running || notes.meddled_at >= Some(notes.approved_at.saturating_sub(5000))
    }

    fn judge_outcome(&self, kafka: &Kafka, part: usize, task: &Task, outcome: &Outcome) {
        let (it, notes) = (&kafka.parts[part], &self.parts[part]);
        let runs = it.is_moved_by(Actor::Ballast) || it.changes_dirs_for(Actor::Ballast);
        let is_in_its_dir = |place: &Place| it.log(place.broker).map(|log| log.dir) == kafka.dir_number(place);
        let has_arrived = |transfer: &ballast_executor::Transfer| is_in_its_dir(&transfer.to);
        let is_true = match outcome {
            _ if notes.is_raced || notes.is_left_running => true,
            _ if runs => false,
            _ if self.is_excused(part) => true,
            Outcome::Done => it.meta.replicas == task.to && task.transfers.iter().all(has_arrived),
            Outcome::Freed(_) => {
                it.meta.replicas == task.from && task.stuck.iter().all(|stuck| it.meta.isr.contains(&stuck.broker))
            }
            Outcome::InPlace => it.meta.replicas == task.to,
            Outcome::Cancelled(_) => it.meta.replicas == task.from && !task.transfers.iter().any(has_arrived),
            Outcome::Skipped(_) => it.meta.replicas == notes.approved,
            Outcome::Unfinished(_) | Outcome::LeftRunning(_) => true,
        };
        assert!(is_true, "{} is called {outcome:?}, but is {:?} with {:?}", task.name, it.meta, it.logs);
    }
}
