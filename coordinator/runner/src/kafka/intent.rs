//! Which calls a job will make, so that a missing right is found before the first of them.

use ballast_executor::{Job, Task};
use ballast_kafka::Intent;
use ballast_model::CutMethod;

pub(super) fn intent_of(job: &Job) -> Intent {
    let mut intent = Intent::default();
    job.tasks.iter().for_each(|task| add_task(&mut intent, task));
    for cut in &job.cuts {
        intent.topics.insert(cut.topic.clone());
        if !job.withheld_cuts.contains_key(&cut.topic) {
            let is_by_config = cut.method != CutMethod::DeleteRecords;
            let topics = if is_by_config { &mut intent.configured_topics } else { &mut intent.deletes_from };
            topics.insert(cut.topic.clone());
        }
    }
    intent
}

fn add_task(intent: &mut Intent, task: &Task) {
    let crosses_network = task.to.iter().any(|broker| !task.from.contains(broker));
    // The remedies for a stuck follower reorder its list and elect.
    let has_remedies = !task.stuck.is_empty();
    intent.reassigns |= task.from != task.to || has_remedies;
    intent.elects |= task.elect || has_remedies;
    intent.pins_log_dirs |= task.transfers.iter().any(|transfer| transfer.pinned);
    intent.configures_brokers |= crosses_network || !task.transfers.is_empty();
    intent.topics.insert(task.name.topic.clone());
    intent.configured_topics.extend(crosses_network.then(|| task.name.topic.clone()));
}

#[cfg(test)]
mod tests {
    use ballast_executor::Transfer;
    use ballast_model::{BrokerId, Bytes, Place, TopicPartition};

    use super::*;

    fn task(from: [i32; 2], to: [i32; 2]) -> Task {
        Task {
            while_copying: None,
            name: TopicPartition::new("t", 0),
            wave: 0,
            topic_id: None,
            from: from.map(BrokerId).into(),
            to: to.map(BrokerId).into(),
            log_dirs: vec![None; 2],
            moves: Vec::new(),
            moves_leader: false,
            replaces_dead: Vec::new(),
            elect: false,
            stuck: Vec::new(),
            transfers: Vec::new(),
        }
    }

    fn of(task: &Task) -> Intent {
        let mut intent = Intent::default();
        add_task(&mut intent, task);
        intent
    }

    #[test]
    fn a_task_needs_just_the_calls_that_it_makes() {
        let looks = Intent { topics: ["t".to_owned()].into(), ..Intent::default() };
        assert_eq!(of(&task([1, 2], [1, 2])), looks);
        let election = Task { elect: true, ..task([1, 2], [2, 1]) };
        assert_eq!(of(&election), Intent { reassigns: true, elects: true, ..looks.clone() });

        let throttles = Intent { configures_brokers: true, ..looks.clone() };
        let copies = Intent { reassigns: true, configured_topics: looks.topics, ..throttles.clone() };
        assert_eq!(of(&task([1, 2], [1, 3])), copies);
        let to = Place { broker: BrokerId(2), log_dir: "/b".into() };
        let transfers =
            vec![Transfer { from: None, to, sender: None, bytes: Bytes::ZERO, grows_by: Bytes::ZERO, pinned: true }];
        assert_eq!(of(&Task { transfers, ..task([1, 2], [1, 2]) }), Intent { pins_log_dirs: true, ..throttles });
    }
}
