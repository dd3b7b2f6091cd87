//! Decides what to do next about a remedy that is being tried: apply it, watch the follower, and put all back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_model::wording::broker_list;
use ballast_model::{BrokerId, Bytes, Partition, Snapshot};

use crate::copy_progress::{CopyProgress, Sizes};
use crate::timing::{BURST, LONGEST_DELAY, LONGEST_DOUBT, LONGEST_LAG};
use crate::{Effect, Remedy};
use crate::{Outcome, RequestError, StopReason, Task, Warning};

/// A fetcher that has restarted shows it within this time, even if a throttle pauses it.
const LONGEST_STILLNESS: Duration = BURST.saturating_add(LONGEST_LAG);
/// For Kafka to carry out a remedy, or its undoing. It outlasts any doubt about one request.
const LONGEST_REQUEST: Duration = LONGEST_DOUBT.saturating_add(Duration::from_secs(25));
/// Kafka keeps a follower that fetches nothing in the ISR for up to 1.5 times `replica.lag.time.max.ms`, which is 30
/// seconds by default.
const LONGEST_STAY_IN_ISR: Duration = Duration::from_secs(45);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum RemedyAction {
    Wait,
    Ask(Request),
    Conclude(Effect),
    /// The partition is back as it was, or as near as can be.
    Leave(Effect),
    /// The same, with something that the operator should know.
    LeaveWarning(Effect, Warning),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Request {
    Assign(Vec<BrokerId>),
    Elect,
}

/// What the run has seen of one remedy. It is not stored, so after a crash the clocks start again.
#[derive(Debug, Default)]
pub(crate) struct Trial {
    /// When its applying, or its undoing, began.
    since: Duration,
    /// Until then, a request may take effect or show late.
    doubt_until: Duration,
    asked: Option<(Request, Duration)>,
    refusal: Option<String>,
    is_applied: bool,
    held: Option<Bytes>,
    /// When the followers last grew, or were not known to stand still.
    stirred_at: Duration,
    copy_progress: CopyProgress,
    gained_at: Duration,
    fetch_check: Option<FetchCheck>,
}

/// The followers are in the ISR, and the leader under which they were stuck leads again.
#[derive(Debug, Default)]
struct FetchCheck {
    since: Duration,
    sizes: BTreeMap<BrokerId, Bytes>,
    fetching: BTreeSet<BrokerId>,
}

impl FetchCheck {
    fn see(&mut self, task: &Task, partition: &Partition, now: Duration) {
        // Until every broker knows of the election, what arrives may come from the stand-in.
        if now < self.since + LONGEST_LAG {
            return;
        }
        for broker in task.stuck.iter().map(|it| it.broker) {
            let Some(size) = partition.replica(broker).and_then(|replica| replica.log_bytes) else { continue };
            if self.sizes.insert(broker, size).is_some_and(|before| size > before) {
                self.fetching.insert(broker);
            }
        }
    }

    fn is_passed(&self, task: &Task, now: Duration) -> bool {
        task.stuck.iter().all(|it| self.fetching.contains(&it.broker)) || now >= self.since + LONGEST_STAY_IN_ISR
    }
}

fn is_freed(task: &Task, partition: &Partition) -> bool {
    task.stuck.iter().all(|it| partition.isr.contains(&it.broker))
}

impl Trial {
    pub(crate) fn new(now: Duration) -> Self {
        Self { since: now, ..Self::default() }
    }

    /// The process may have died with a request on its way.
    pub(crate) fn resumed(now: Duration) -> Self {
        Self { doubt_until: now + LONGEST_DOUBT, ..Self::new(now) }
    }

    pub(crate) fn begin_undoing(&mut self, now: Duration) {
        (self.since, self.asked, self.refusal, self.fetch_check) = (now, None, None, None);
    }

    pub(crate) fn note_request(
        &mut self,
        remedy: Remedy,
        request: Request,
        reply: Result<(), RequestError>,
        now: Duration,
    ) {
        let delay = if matches!(reply, Err(RequestError::InDoubt(_))) { LONGEST_DELAY } else { Duration::ZERO };
        (self.doubt_until, self.asked) = (self.doubt_until.max(now + delay + LONGEST_LAG), Some((request, now)));
        self.is_applied |= remedy == Remedy::Resubmit && reply.is_ok();
        if let Err(RequestError::Refused(refusal)) = reply {
            self.refusal = Some(refusal);
        }
    }

    pub(crate) fn see(&mut self, task: &Task, remedy: Remedy, view: &Snapshot, now: Duration) {
        let Some(partition) = task.partition_in(view) else { return };
        let sizes = || task.stuck.iter().map(|it| partition.replica(it.broker)?.log_bytes);
        let held: Option<Bytes> = sizes().sum();
        let whole: Option<Bytes> = sizes().map(|_| partition.copy_bytes()).sum();
        if !self.is_applied || held.zip(self.held).is_none_or(|(now, before)| now > before) {
            self.stirred_at = now;
        }
        if !self.is_applied {
            self.copy_progress = CopyProgress::default();
        }
        let sizes = whole.zip(held).map(|(whole, held)| Sizes { leader: partition.leader, copies: 1, whole, held });
        if sizes.is_some_and(|sizes| self.copy_progress.see(sizes)) || !self.is_applied {
            self.gained_at = now;
        }
        self.held = held;
        self.is_applied |= matches!(remedy, Remedy::Election { stand_in, .. } if partition.leader == Some(stand_in));
        let leads_again = matches!(remedy, Remedy::Election { leader, .. } if partition.leader == Some(leader));
        if leads_again && is_freed(task, partition) {
            let begun = || FetchCheck { since: now, ..FetchCheck::default() };
            self.fetch_check.get_or_insert_with(begun).see(task, partition, now);
        } else {
            self.fetch_check = None;
        }
    }
}

/// One remedy under way and all that is known about it.
pub(crate) struct ActiveRemedy<'a> {
    pub task: &'a Task,
    pub remedy: Remedy,
    /// Known once it is being undone.
    pub effect: Option<&'a Effect>,
    pub stopping: Option<&'a StopReason>,
    pub stall_timeout: Duration,
    pub trial: &'a Trial,
    pub view: &'a Snapshot,
    pub now: Duration,
}

impl ActiveRemedy<'_> {
    pub(crate) fn next_step(&self) -> RemedyAction {
        let give_up =
            |reason: &str| self.once_certain(RemedyAction::Leave(Effect::Over(Outcome::Skipped(reason.to_owned()))));
        let Some(partition) = self.task.partition_in(self.view) else {
            let is_hidden = self.view.hides(&self.task.name.topic);
            return give_up(if is_hidden { "its topic cannot be read" } else { "its topic was deleted" });
        };
        let list: Vec<BrokerId> = partition.brokers().collect();
        if partition.is_reassigning() || (list != self.task.from && list != self.remedy.list(self.task)) {
            return give_up("someone else has reassigned it");
        }
        match self.effect {
            Some(effect) => self.undo(effect, partition, &list),
            None => self.effect(partition).map_or_else(|| self.apply(partition, &list), RemedyAction::Conclude),
        }
    }

    fn followers(&self) -> String {
        broker_list(self.task.stuck.iter().map(|it| it.broker))
    }

    fn has_lasted(&self, since: Duration, time: Duration) -> bool {
        self.now.saturating_sub(since) >= time
    }

    fn failed(&self, how: &str) -> Effect {
        Effect::Failed(format!("{} {how}", self.remedy))
    }

    fn effect(&self, partition: &Partition) -> Option<Effect> {
        let (trial, followers) = (self.trial, self.followers());
        match (is_freed(self.task, partition), self.stopping, &trial.refusal) {
            (true, ..) if trial.is_applied => Some(Effect::Freed),
            (true, ..) => Some(Effect::Over(Outcome::Skipped(format!("its follower on {followers} is back in sync")))),
            (_, Some(reason), _) => Some(Effect::Over(Outcome::Cancelled(reason.to_string()))),
            _ if self.task.stuck.iter().any(|it| !self.view.is_alive(it.broker)) => Some(self.failed("was cut short")),
            (_, _, Some(refusal)) => Some(self.failed(&format!("was refused ({refusal})"))),
            _ if !trial.is_applied => {
                self.has_lasted(trial.since, LONGEST_REQUEST).then(|| self.failed("could not be carried out"))
            }
            _ if self.has_lasted(trial.stirred_at, LONGEST_STILLNESS) => {
                Some(self.failed(&format!("did not free {followers}")))
            }
            // A new copy would be no faster.
            _ => self.has_lasted(trial.gained_at, self.stall_timeout.max(2 * LONGEST_STILLNESS)).then(|| {
                let (remedy, time) = (self.remedy, rough_duration(self.now - trial.gained_at));
                Effect::Over(Outcome::Unfinished(format!(
                    "after {remedy}, {followers} has not been seen to gain on its leader for {time}"
                )))
            }),
        }
    }

    fn apply(&self, partition: &Partition, list: &[BrokerId]) -> RemedyAction {
        let needed = self.remedy.list(self.task);
        match self.remedy {
            _ if self.trial.is_applied => RemedyAction::Wait,
            Remedy::Election { stand_in, .. } if !partition.isr.contains(&stand_in) => {
                RemedyAction::Conclude(self.failed("was given up, since that broker fell out of sync"))
            }
            Remedy::Election { .. } if list == needed => self.ask(Request::Elect),
            _ => self.ask(Request::Assign(needed)),
        }
    }

    /// Leadership goes back only to a first replica that had it.
    fn undo(&self, effect: &Effect, partition: &Partition, list: &[BrokerId]) -> RemedyAction {
        let from = &self.task.from;
        let timeout = || self.has_lasted(self.trial.since, LONGEST_REQUEST).then(|| "Kafka did not do it".to_owned());
        let obstacle = self.trial.refusal.clone().or_else(timeout);
        if list != from {
            let Some(obstacle) = obstacle else { return self.ask(Request::Assign(from.clone())) };
            let reason =
                format!("its replicas could not be put back in the order {}: {obstacle}", BrokerId::list(from));
            return self.once_certain(RemedyAction::Leave(Effect::Over(Outcome::Unfinished(reason))));
        }
        let effect = match effect {
            Effect::Freed if !is_freed(self.task, partition) => {
                self.failed(&format!("freed {} only briefly", self.followers()))
            }
            _ => effect.clone(),
        };
        let deposed = match self.remedy {
            Remedy::Election { leader, .. } if from.first() == Some(&leader) => Some(leader),
            _ => None,
        };
        let Some(leader) = deposed else { return self.once_certain(RemedyAction::Leave(effect)) };
        if partition.leader == Some(leader) {
            return self.leave_restored(effect);
        }
        match obstacle.or_else(|| (!partition.isr.contains(&leader)).then(|| "it is not in sync".to_owned())) {
            None => self.ask(Request::Elect),
            Some(obstacle) => {
                let warning = Warning::LeaderLost { broker: leader, name: self.task.name.clone(), cause: obstacle };
                self.once_certain(RemedyAction::LeaveWarning(effect, warning))
            }
        }
    }

    /// It may be this leader in particular that the followers cannot fetch from, which the ISR shows only later.
    fn leave_restored(&self, effect: Effect) -> RemedyAction {
        let is_proven = self.trial.fetch_check.as_ref().is_some_and(|it| it.is_passed(self.task, self.now));
        match self.stopping {
            _ if effect != Effect::Freed || is_proven => self.once_certain(RemedyAction::Leave(effect)),
            Some(reason) => {
                self.once_certain(RemedyAction::Leave(Effect::Over(Outcome::Cancelled(reason.to_string()))))
            }
            None => RemedyAction::Wait,
        }
    }

    /// A request is repeated only once it should have shown.
    fn ask(&self, request: Request) -> RemedyAction {
        let asked = self.trial.asked.as_ref();
        let may_yet_show = asked.is_some_and(|(last, at)| *last == request && !self.has_lasted(*at, LONGEST_LAG));
        if may_yet_show { RemedyAction::Wait } else { RemedyAction::Ask(request) }
    }

    fn once_certain(&self, step: RemedyAction) -> RemedyAction {
        if self.now >= self.trial.doubt_until { step } else { RemedyAction::Wait }
    }
}
