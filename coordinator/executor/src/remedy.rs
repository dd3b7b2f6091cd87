//! Decides how to free a stuck follower without copying. A follower's fetcher restarts on a new leader epoch, so
//! each remedy brings one about. Only when all have failed does the task's own move replace the replica.

use std::fmt;

use ballast_model::{BrokerId, Partition, Snapshot, StuckFollower};
use serde::{Deserialize, Serialize};

use crate::admit::{is_recreated, surely_in_sync};
use crate::{Job, Outcome, Task};

/// Resubmitting, then an election.
const FREE_REMEDIES: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Resubmit,
    /// `stand_in` is put first and elected in place of `leader`.
    Election {
        leader: BrokerId,
        stand_in: BrokerId,
    },
}

/// What came of a remedy. It takes effect once the partition is back as it was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Freed,
    /// The next remedy is due.
    Failed(String),
    /// No other remedy is to be tried.
    Over(Outcome),
}

/// What a task with stuck followers does when its turn comes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Rung {
    Try(Remedy),
    PassOver(String),
    End(Outcome),
}

/// None once only the task's own move is left. `failures` has one entry for each remedy that is behind it.
pub(crate) fn next_rung(job: &Job, task: &Task, failures: &[String], view: &Snapshot) -> Option<Rung> {
    let skip = |reason: String| Some(Rung::End(Outcome::Skipped(reason)));
    let first = task.stuck.first()?.broker;
    let Some(partition) = find(task, view) else { return skip("its topic was deleted".to_owned()) };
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
        return (task.to == task.from).then(|| Rung::End(Outcome::Skipped(reason())));
    }
    let name = if failures.is_empty() { "resubmitting its list" } else { "an election" };
    if let Some(full) = out.iter().find(|it| lacks_room(job, partition, it.broker, view)) {
        let broker = full.broker;
        return Some(Rung::PassOver(format!("{name} is not tried, since broker {broker} has no room to catch up")));
    }
    if failures.is_empty() {
        return Some(Rung::Try(Remedy::Resubmit));
    }
    // In the list's order, so the first replica stands in if it can, and nothing is reordered.
    let stand_in = surely_in_sync(partition, view).find(|&broker| Some(broker) != partition.leader);
    Some(match partition.leader.zip(stand_in) {
        Some((leader, stand_in)) => Rung::Try(Remedy::Election { leader, stand_in }),
        None => Rung::PassOver(format!("{name} is not tried, since no follower is in sync")),
    })
}

pub(crate) fn find<'a>(task: &Task, view: &'a Snapshot) -> Option<&'a Partition> {
    view.topic(&task.name.topic).filter(|topic| !is_recreated(task, topic))?.partition(task.name.partition)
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

/// A follower that is freed fetches all that it lacks, and nothing can call that off.
fn lacks_room(job: &Job, partition: &Partition, broker: BrokerId, view: &Snapshot) -> bool {
    let overflows = || {
        let replica = partition.replica(broker)?;
        let disk = view.broker(broker)?.disk_of(replica.log_dir.as_ref()?)?;
        let lacking = partition.copy_bytes()?.saturating_sub(replica.copy_bytes()?);
        Some(lacking > job.options.hard_limit.of(disk.capacity_bytes?).saturating_sub(disk.used_bytes?))
    };
    overflows().unwrap_or(false)
}

impl Remedy {
    /// The replica list that it needs.
    pub fn list(self, task: &Task) -> Vec<BrokerId> {
        let mut list = task.from.clone();
        if let Self::Election { stand_in, .. } = self {
            list.sort_by_key(|&broker| broker != stand_in);
        }
        list
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resubmit => f.write_str("resubmitting its list"),
            Self::Election { stand_in, .. } => write!(f, "an election of broker {stand_in}"),
        }
    }
}

/// Such as `broker 3`.
pub(crate) fn brokers(ids: impl Iterator<Item = BrokerId>) -> String {
    let ids: Vec<BrokerId> = ids.collect();
    format!("{} {}", if ids.len() == 1 { "broker" } else { "brokers" }, BrokerId::list(&ids))
}
