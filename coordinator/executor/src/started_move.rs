//! Decides what to do next about a move that has started.

use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_model::{BrokerId, Bytes, Partition, Place, Snapshot, Topic};

use crate::admit::min_isr;
use crate::landing::{Landing, landing};
use crate::remedy::surely_in_sync;
use crate::watch::{Observed, Watch};
use crate::{Limits, Outcome, Task, Transfer};

/// A broker that keeps losing a move between its log dirs has something else at work on it.
const MOST_PINS: u32 = 5;
/// How long a run that is backing out waits for a cancel to become safe.
const LONGEST_HOLD_WHEN_STOPPING: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum MoveAction {
    Wait,
    Pin(Place),
    BackOut(String),
    /// The same, with nothing wrong but that this target is down.
    LoseTarget(BrokerId),
    Cancel,
    /// Ask for the log dir that the replica is in, which is how a move between log dirs is cancelled.
    Unpin(Place),
    /// It should be cancelled, but may not be.
    Hold(String),
    /// Send these brokers, which hold it already, in this order.
    Reorder(Vec<BrokerId>),
    Elect,
    Requeue,
    End(Outcome),
}

/// One started move and all that is known about it.
pub(crate) struct StartedMove<'a> {
    pub task: &'a Task,
    pub accepted: bool,
    pub backing_out: Option<&'a str>,
    /// Whether the whole run is backing out.
    pub stopping: bool,
    /// Whether it had been left running. It is then held for as long as the run stays for it.
    pub is_adopted: bool,
    /// The most that a copy can gain between a look and a cancel.
    pub burst: Bytes,
    pub watch: &'a Watch,
    pub view: &'a Snapshot,
    pub limits: &'a Limits,
    pub now: Duration,
}

impl StartedMove<'_> {
    pub(crate) fn next_step(&self) -> MoveAction {
        if self.watch.sight == Observed::Hidden {
            return match self.backing_out {
                Some(_) => self.hold("its topic cannot be read, so neither can its ISR".to_owned()),
                None if self.has_stalled() => MoveAction::BackOut("its topic cannot be read".to_owned()),
                None => MoveAction::Wait,
            };
        }
        let found = self.view.topic_and_partition(&self.task.name);
        let Some((topic, partition)) = found.filter(|_| self.watch.sight != Observed::Gone) else {
            return self.once_certain(MoveAction::End(Outcome::Skipped("its topic was deleted".to_owned())));
        };
        if let (Some(_), Some(home)) = (self.backing_out, self.dir_move_to_cancel(partition)) {
            return self.watch.refusal.clone().map_or(MoveAction::Unpin(home), |refusal| self.hold(refusal));
        }
        match (self.watch.sight, self.backing_out) {
            (Observed::AtTarget, _) => self.at_target(partition),
            (Observed::Running, None) => self.carry_on(partition),
            (Observed::Running, Some(_)) => {
                let objection = self.objection_to_cancel(topic, partition).or_else(|| self.watch.refusal.clone());
                objection.map_or(MoveAction::Cancel, |objection| self.hold(objection))
            }
            (Observed::AtOrigin, None) if !self.accepted => self.once_certain(MoveAction::Requeue),
            (Observed::AtOrigin | Observed::Reordered, None) => {
                self.once_certain(MoveAction::BackOut("something else cancelled it".to_owned()))
            }
            (Observed::AtOrigin, Some(reason)) => {
                self.once_certain(MoveAction::End(self.backed_out(partition, reason)))
            }
            (Observed::Reordered, Some(reason)) => match &self.watch.refusal {
                None => MoveAction::Reorder(self.task.from.clone()),
                Some(refusal) => MoveAction::End(Outcome::Unfinished(format!(
                    "{reason}, and its replicas' order could not be restored: {refusal}"
                ))),
            },
            (Observed::Elsewhere | Observed::Gone | Observed::Hidden, _) => self.once_certain(self.give_up(partition)),
        }
    }

    fn carry_on(&self, partition: &Partition) -> MoveAction {
        let down = self.open_transfers(partition).map(|it| it.to.broker).find(|&broker| !self.view.is_alive(broker));
        let trouble = || self.trouble(partition).map(MoveAction::BackOut);
        down.map(MoveAction::LoseTarget).or_else(trouble).or_else(|| self.pin(partition)).unwrap_or(MoveAction::Wait)
    }

    fn open_transfers(&self, partition: &Partition) -> impl Iterator<Item = &Transfer> {
        self.task.transfers.iter().filter(|transfer| {
            (self.watch.sight == Observed::Running && !transfer.is_local())
                || landing(transfer, partition) != Landing::Landed
        })
    }

    /// Someone else's reassignment does not stop our moves between log dirs.
    fn give_up(&self, partition: &Partition) -> MoveAction {
        let replicas = BrokerId::list(&partition.brokers().collect::<Vec<_>>());
        let reason = format!("someone else has reassigned it, to {replicas}");
        if self.dir_move_to_cancel(partition).is_some() {
            return MoveAction::BackOut(reason);
        }
        MoveAction::End(self.out_of_reach(partition, &reason).unwrap_or(Outcome::Skipped(reason)))
    }

    /// A move between log dirs that cannot be seen cannot be cancelled, and its broker takes it up again later.
    fn out_of_reach(&self, partition: &Partition, reason: &str) -> Option<Outcome> {
        let is_hidden = |transfer: &&Transfer| match landing(transfer, partition) {
            Landing::Unseen => partition.replica(transfer.to.broker).is_some(),
            Landing::Misplaced => self.is_offline(&transfer.to),
            _ => false,
        };
        let broker = self.task.transfers.iter().filter(|transfer| transfer.is_local()).find(is_hidden)?.to.broker;
        Some(Outcome::LeftRunning(format!(
            "{reason}; broker {broker} cannot be told, and may go on copying when it is back"
        )))
    }

    fn is_offline(&self, place: &Place) -> bool {
        let disk = self.view.broker(place.broker).and_then(|broker| broker.disk_of(&place.log_dir));
        disk.is_some_and(|disk| disk.offline_dirs.contains(&place.log_dir))
    }

    fn once_certain(&self, step: MoveAction) -> MoveAction {
        if self.watch.is_certain(self.now) { step } else { MoveAction::Wait }
    }

    fn at_target(&self, partition: &Partition) -> MoveAction {
        let astray = self.task.transfers.iter().find(|transfer| landing(transfer, partition) != Landing::Landed);
        if astray.is_none() && !partition.brokers().eq(self.task.to.iter().copied()) {
            return self.once_certain(match &self.watch.refusal {
                None if !self.has_stalled() || !self.watch.was_asked_since_change() => {
                    MoveAction::Reorder(self.task.to.clone())
                }
                refusal => MoveAction::End(Outcome::Unfinished(format!(
                    "it has its new replicas, but their order could not be set: {}",
                    refusal.as_deref().unwrap_or("Kafka did not take it")
                ))),
            });
        }
        if let (None, Some(first)) = (astray, self.task.candidate(partition)) {
            return self.election(first, partition);
        }
        // A demoted broker may well be out of sync, and no reordering waits for it.
        let only_reorders = self.task.elect && self.task.only_reorders();
        let lagging = self.task.to.iter().find(|broker| !only_reorders && !partition.isr.contains(broker));
        match (astray, lagging, self.backing_out) {
            // A cancel that is still on its way would start a copy back.
            (None, None, Some(_)) if self.task.transfers.iter().any(|transfer| transfer.pinned) => {
                self.once_certain(MoveAction::End(Outcome::Done))
            }
            (None, None, _) => MoveAction::End(Outcome::Done),
            (None, Some(broker), _) if self.stopping || self.has_stalled() => self.once_certain(MoveAction::End(
                Outcome::Unfinished(format!("it has its new replicas, but broker {broker} is not in sync")),
            )),
            (None, Some(_), _) => MoveAction::Wait,
            (Some(_), _, None) => self.carry_on(partition),
            (Some(_), _, Some(reason)) => self.once_certain(MoveAction::End(self.backed_out(partition, reason))),
        }
    }

    /// The list is in place, but its first replica does not lead yet.
    fn election(&self, first: BrokerId, partition: &Partition) -> MoveAction {
        let unfinished = |cause: &str| {
            let reason = format!("broker {first} is its first replica, but does not lead: {cause}");
            self.once_certain(MoveAction::End(Outcome::Unfinished(reason)))
        };
        let is_in_sync = partition.isr.contains(&first) && self.view.is_alive(first);
        let may_yet_show = self.watch.elected_at.is_some_and(|asked| self.now < asked + self.watch.lag);
        match (self.backing_out, &self.watch.refusal) {
            (Some(reason), _) if self.task.to == self.task.from => {
                self.once_certain(MoveAction::End(Outcome::Cancelled(reason.to_owned())))
            }
            (Some(reason), _) => unfinished(reason),
            (None, Some(refusal)) => unfinished(refusal),
            _ if self.has_stalled() && !is_in_sync => unfinished("it is not in sync"),
            _ if self.has_stalled() && self.watch.elected_at.is_some() => {
                unfinished(&format!("its election has stalled for {}", rough_duration(self.limits.stall_timeout)))
            }
            _ if is_in_sync && !may_yet_show => MoveAction::Elect,
            _ => MoveAction::Wait,
        }
    }

    /// How a move stands once nothing of it runs that could be cancelled.
    fn backed_out(&self, partition: &Partition, reason: &str) -> Outcome {
        let transfers = || self.task.transfers.iter().map(|transfer| (transfer, landing(transfer, partition)));
        if let Some(outcome) = self.out_of_reach(partition, reason) {
            return outcome;
        }
        let has_new_brokers = self.watch.sight == Observed::AtTarget && self.task.to != self.task.from;
        if has_new_brokers || transfers().any(|(transfer, landing)| transfer.is_local() && landing == Landing::Landed) {
            return Outcome::Unfinished(format!(
                "{reason}; only some of its replicas are seen where they were planned"
            ));
        }
        Outcome::Cancelled(reason.to_owned())
    }

    fn dir_move_to_cancel(&self, partition: &Partition) -> Option<Place> {
        // Cancelling a running reassignment deletes a new replica from both log dirs.
        let stays = |transfer: &&Transfer| transfer.is_local() || self.watch.sight == Observed::AtTarget;
        self.task.transfers.iter().filter(stays).find_map(|transfer| match landing(transfer, partition) {
            Landing::Moving(home) => Some(home),
            Landing::Returning => Some(transfer.to.clone()),
            _ => None,
        })
    }

    /// A broker forgets the log dir that was asked for when it restarts, so it is repeated until the replica is there.
    fn pin(&self, partition: &Partition) -> Option<MoveAction> {
        let needs_pin = |transfer: &&Transfer| match landing(transfer, partition) {
            Landing::Misplaced => true,
            Landing::Unseen => !transfer.is_local() && self.watch.sight == Observed::Running,
            _ => false,
        };
        self.task.transfers.iter().find(needs_pin).map(|transfer| MoveAction::Pin(transfer.to.clone()))
    }

    fn has_stalled(&self) -> bool {
        self.watch.idle_for(self.now) >= self.limits.stall_timeout
    }

    /// Why the move cannot end. Room is judged for all moves together, in `space`.
    fn trouble(&self, partition: &Partition) -> Option<String> {
        let at_a_target = self.open_transfers(partition).find_map(|transfer| {
            let Place { broker, log_dir } = &transfer.to;
            if self.is_offline(&transfer.to) {
                return Some(format!("its target, {}, is offline", transfer.to));
            }
            match landing(transfer, partition) {
                Landing::Diverted | Landing::Returning => {
                    Some(format!("someone else is moving it to another log dir of broker {broker}"))
                }
                Landing::Misplaced
                    if transfer.is_local() && partition.leader == Some(*broker) && !self.task.moves_leader =>
                {
                    Some(format!("its replica on broker {broker} now leads"))
                }
                Landing::Misplaced if self.watch.pins >= MOST_PINS * self.task.transfers.len() as u32 => {
                    Some(format!("broker {broker} will not keep it in {log_dir}"))
                }
                _ => None,
            }
        });
        let is_lost = self.watch.unseen_since.is_some_and(|since| self.now >= since + self.limits.patience);
        let unseen = || {
            is_lost.then(|| format!("its target's disk has not been seen for {}", rough_duration(self.limits.patience)))
        };
        at_a_target.or_else(unseen).or_else(|| self.has_stalled().then(|| self.stall(partition)))
    }

    fn stall(&self, partition: &Partition) -> String {
        let lagging =
            self.task.to.iter().find(|broker| self.task.from.contains(broker) && !partition.isr.contains(broker));
        let cause = match (partition.leader, lagging, &self.watch.starvation) {
            (None, ..) => ", since it has no leader".to_owned(),
            (_, Some(broker), _) => format!(", and Kafka may be waiting for broker {broker}, which is out of sync"),
            (_, _, Some(starvation)) => format!(": {starvation}"),
            _ => String::new(),
        };
        let unbuilt = self.watch.building.filter(|_| partition.leader.is_some());
        let cause = unbuilt.map_or(cause, |(broker, _)| {
            format!(": broker {broker} has fetched nothing, so check that it can read remote storage and its metadata")
        });
        format!("it has stalled for {}{cause}", rough_duration(self.limits.stall_timeout))
    }

    /// A cancel deletes the new replicas, even if acknowledged messages rest on them. Kafka allows that, and then
    /// goes on counting the deleted replica as fit to lead.
    fn objection_to_cancel(&self, topic: &Topic, partition: &Partition) -> Option<String> {
        let staying = surely_in_sync(partition, self.view).filter(|broker| self.task.from.contains(broker)).count();
        // A repair's new copy that is in sync is worth keeping, even where one replica meets the minimum.
        let has_mended =
            !self.task.replaces_dead.is_empty() && self.task.added().any(|new| partition.isr.contains(&new));
        let needed = min_isr(self.task, topic).max(if has_mended { 2 } else { 1 });
        if staying >= needed {
            return None;
        }
        if partition.leader.is_none() {
            return Some("it has no leader, and its new copy may be all that is left of it".to_owned());
        }
        let may_be_in_sync = |broker: &BrokerId| {
            let held = partition.replica(*broker).and_then(|replica| replica.log_bytes);
            // A tiered copy may need much less than the leader holds, and how much is only an estimate.
            let may_skip = self.view.broker(*broker).is_some_and(|it| it.skips_uploaded) && partition.is_tiered()
                || self.task.transfers.iter().any(|it| it.to.broker == *broker && it.grows_by > Bytes::ZERO);
            // It may have caught up since the metadata was written, or do so before the cancel arrives.
            let is_close = may_skip
                || held
                    .zip(partition.copy_bytes())
                    .is_none_or(|(held, whole)| whole.saturating_sub(held) <= self.burst.max(Bytes(whole.0 / 10)));
            self.view.may_rely_on(partition, *broker) || (self.view.is_alive(*broker) && is_close)
        };
        let relied_on = self.task.added().find(may_be_in_sync)?;
        Some(format!(
            "it would delete the copy on broker {relied_on} and leave {staying} in sync, where {needed} are needed"
        ))
    }

    fn hold(&self, objection: String) -> MoveAction {
        let patience =
            if self.stopping { LONGEST_HOLD_WHEN_STOPPING.min(self.limits.patience) } else { self.limits.patience };
        if self.is_adopted || self.watch.held_since.is_none_or(|since| self.now.saturating_sub(since) < patience) {
            return MoveAction::Hold(objection);
        }
        let reason = self.backing_out.unwrap_or_default();
        MoveAction::End(Outcome::LeftRunning(format!(
            "{reason}, but it cannot be cancelled: {objection}. Bring its replicas back into sync; `ballast resume` \
             guards it meanwhile"
        )))
    }
}
