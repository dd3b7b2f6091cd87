//! Decides how to free a stuck follower without copying. A follower's fetcher restarts on a new leader epoch, so
//! each remedy brings one about. Only when all have failed does the task's own move replace the replica.

use ballast_model::{BrokerId, Bytes, Partition, Place, Snapshot, StuckFollower};

use crate::space::{Space, with_indexes};
use crate::{Outcome, Remedy, Task};

/// Resubmitting, then an election.
const FREE_REMEDIES: usize = 2;

/// What a task with stuck followers does when its turn comes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum NextRemedy {
    Try(Remedy),
    PassOver(String),
    End(Outcome),
}

/// None once only the task's own move is left. `failures` has one entry for each remedy that is behind it.
pub(crate) fn next_remedy(task: &Task, failures: &[String], view: &Snapshot) -> Option<NextRemedy> {
    let skip = |reason: String| Some(NextRemedy::End(Outcome::Skipped(reason)));
    let first = task.stuck.first()?.broker;
    let Some(partition) = task.partition_in(view) else { return skip("its topic was deleted".to_owned()) };
    let (out, back): (Vec<&StuckFollower>, Vec<_>) =
        task.stuck.iter().partition(|it| !partition.isr.contains(&it.broker));
    if partition.is_moving() || !partition.brokers().eq(task.from.iter().copied()) {
        return skip("someone else has reassigned it".to_owned());
    }
    if let Some(back) = back.first().filter(|_| out.is_empty() || failures.len() >= FREE_REMEDIES) {
        return skip(format!("its follower on broker {} is back in sync", back.broker));
    }
    // Later, the growth and the throttles may be this run's own doing.
    let objection = out.iter().find_map(|it| not_stuck(task, it, partition, view, failures.is_empty()));
    if let Some(reason) = objection {
        return skip(reason);
    }
    if failures.len() >= FREE_REMEDIES {
        let reason =
            || format!("broker {first} is still stuck, and the plan has no replacement: {}", failures.join("; "));
        return (task.to == task.from).then(|| NextRemedy::End(Outcome::Skipped(reason())));
    }
    if failures.is_empty() {
        return Some(NextRemedy::Try(Remedy::Resubmit));
    }
    // In the list's order, so the first replica stands in if it can, and nothing is reordered.
    let stand_in = surely_in_sync(partition, view).find(|&broker| Some(broker) != partition.leader);
    Some(match partition.leader.zip(stand_in) {
        Some((leader, stand_in)) => NextRemedy::Try(Remedy::Election { leader, stand_in }),
        None => NextRemedy::PassOver("an election is not tried, since no follower is in sync".to_owned()),
    })
}

/// The replicas that are in sync and have just answered. The metadata alone may trail a death by seconds.
pub(crate) fn surely_in_sync<'a>(partition: &'a Partition, view: &'a Snapshot) -> impl Iterator<Item = BrokerId> + 'a {
    let answered =
        partition.replicas.iter().filter(|replica| replica.log_bytes.is_some() && view.is_alive(replica.broker));
    answered.map(|replica| replica.broker).filter(|broker| partition.isr.contains(broker))
}

fn not_stuck(
    task: &Task,
    it: &StuckFollower,
    partition: &Partition,
    view: &Snapshot,
    is_first: bool,
) -> Option<String> {
    let has_grown = partition.replica(it.broker)?.log_bytes > Some(it.log_bytes);
    let state = match () {
        () if !view.is_alive(it.broker) => "is down",
        () if partition.leader.is_none() => "has no leader to fetch from",
        () if is_first && has_grown => "has fetched since the plan was made",
        () if is_first && view.topic(&task.name.topic)?.may_throttle(partition, it.broker) => "is now throttled",
        () => return None,
    };
    Some(format!("its follower on broker {} {state}; plan again", it.broker))
}

/// Why a task's followers may not be freed now.
pub(crate) enum Shortage {
    /// This broker's disk could not take the backlog even with nothing else on its way.
    Lasting(BrokerId),
    Passing(String),
}

/// A follower that is freed fetches all that it lacks, and nothing can call that off.
pub(crate) fn shortage(task: &Task, view: &Snapshot, space: &Space) -> Option<Shortage> {
    let mut space = space.clone();
    backlogs(task, view).find_map(|(broker, place, bytes)| {
        let Some((room, place)) = place.and_then(|place| Some((space.room(&place)?, place))) else {
            return Some(Shortage::Passing(format!("the disk of its follower on broker {broker} cannot be seen")));
        };
        match bytes {
            None => Some(Shortage::Passing(format!("what its follower on broker {broker} lacks cannot be seen"))),
            Some(bytes) if bytes > room.now => Some(Shortage::Lasting(broker)),
            Some(bytes) if bytes > room.unpromised => {
                Some(Shortage::Passing(format!("the room on {place} is promised to other replicas")))
            }
            Some(bytes) => {
                space.promise(&place, bytes);
                None
            }
        }
    })
}

/// A backlog of unknown size may take all the room that is left.
pub(crate) fn promise_backlogs(task: &Task, view: &Snapshot, space: &mut Space) {
    for (place, bytes) in backlogs(task, view).filter_map(|(_, place, bytes)| Some((place?, bytes))) {
        let bytes = bytes.or_else(|| space.room(&place).map(|room| room.unpromised));
        space.promise(&place, bytes.unwrap_or_default());
    }
}

/// For each stuck follower that is out of sync, its log dir and the room that it needs to catch up, where known.
fn backlogs(task: &Task, view: &Snapshot) -> impl Iterator<Item = (BrokerId, Option<Place>, Option<Bytes>)> {
    let partition = task.partition_in(view);
    task.stuck.iter().filter_map(move |&StuckFollower { broker, .. }| {
        let partition = partition.filter(|partition| !partition.isr.contains(&broker))?;
        let replica = partition.replica(broker)?;
        let lacking = partition.copy_bytes().zip(replica.copy_bytes()).map(|(all, held)| all.saturating_sub(held));
        Some((broker, replica.log_dir.clone().map(|log_dir| Place { broker, log_dir }), lacking.map(with_indexes)))
    })
}
