//! The rules for starting, running and cancelling a move.

use ballast_executor::{LONGEST_LAG, Stage, State, Task};
use ballast_model::{BrokerId, Bytes, MoveLimits, Place, Rate};

use super::{Referee, Sent, task_of};
use crate::kafka::{Actor, Kafka, Landing, Millis, Part, SECOND, without};
use crate::wire::Request;

/// How long the guard gets to notice what no trend foretold, and to act.
const REACTION: Millis = 15 * SECOND;

type Verdict = Result<(), String>;

fn require(holds: bool, complaint: &str) -> Verdict {
    if holds { Ok(()) } else { Err(complaint.to_owned()) }
}

/// Whether a cancel would drop a replica that is in sync or may lead, and leave fewer than the minimum.
pub(crate) fn is_unsafe_to_cancel(kafka: &Kafka, part: usize) -> bool {
    let Part { meta, min_isr, .. } = &kafka.parts[part];
    let stays = |broker: &&BrokerId| !meta.adding.contains(broker) && kafka.serving(part, **broker).is_some();
    meta.adding.iter().any(|broker| meta.isr.contains(broker) || meta.elr.contains(broker))
        && meta.isr.iter().filter(stays).count() < *min_isr
}

impl Referee {
    pub(crate) fn judge_step(&mut self, kafka: &Kafka, journal: &State, landings: &[Landing]) {
        for (part, (it, notes)) in kafka.parts.iter().zip(&mut self.parts).enumerate() {
            let lost = it.lost_messages;
            assert!(lost == 0 || notes.is_raced, "{} has lost {lost} acknowledged messages", it.name);
            let old = it.meta.isr.iter().filter(|&&broker| !it.meta.adding.contains(&broker));
            let answering = old.filter(|&&broker| kafka.serving(part, broker).is_some() && !kafka.node(broker).unseen);
            // Messages come before disks: a move that cannot be cancelled safely goes on.
            if it.meta.is_moving() && (answering.count() < it.min_isr || kafka.hidden.contains(&it.name.topic)) {
                notes.hindered_at = kafka.now;
            }
        }
        for &Landing { part, broker, dir } in landings {
            let (it, node, notes) = (&kafka.parts[part], kafka.node(broker), &mut self.parts[part]);
            if node.unseen {
                notes.hindered_at = kafka.now;
            }
            let Some(guard_since) = self.guard_since.filter(|_| !notes.is_left_running && !notes.is_raced) else {
                continue;
            };
            let able_since = guard_since.max(notes.hindered_at).max(node.dirs[dir].surprised_at);
            let limit = journal.job().options.hard_limit.of(Bytes(node.dirs[dir].capacity)).0;
            assert!(
                kafka.now < able_since + REACTION || kafka.used(broker, dir) <= limit,
                "the copy of {} takes log dir {dir} of broker {broker} past the hard limit",
                it.name
            );
        }
    }

    pub(super) fn judge_move_request(
        &mut self,
        kafka: &Kafka,
        journal: &State,
        part: usize,
        request: &Request,
        sent: Sent,
    ) {
        let name = &kafka.parts[part].name;
        if let Some((task, Stage::Trying { remedy, .. })) = task_of(journal, kafka, part) {
            let meta = &kafka.parts[part].meta;
            let is_harmless = match request {
                Request::Reassign(_, list) => !meta.is_moving() && [&task.from, &remedy.list(task)].contains(&list),
                Request::Elect(_) => meta.isr.contains(&meta.replicas[0]),
                _ => false,
            };
            return assert!(is_harmless, "{name}: {request:?} is no part of {remedy} on {meta:?}");
        }
        let Some((task, Stage::Started { backing_out, .. })) = task_of(journal, kafka, part) else {
            panic!("{request:?} is about {name}, which the journal does not show as started");
        };
        let verdict = match request {
            Request::Reassign(_, target) if target == task.first_list() => {
                self.may_start(kafka, journal, part, task, sent)
            }
            Request::Reassign(_, target) => may_reorder(&kafka.parts[part], task, target),
            Request::Pin(_, broker, dir) => self.may_pin(kafka, journal, task, (part, *broker, *dir), sent),
            Request::Elect(_) => may_elect(&kafka.parts[part], task, backing_out.is_some()),
            _ => may_cancel(kafka, part),
        };
        if let Err(complaint) = verdict {
            let part_now = &kafka.parts[part];
            assert!(self.is_raced(kafka, part, sent), "{name}: {complaint}: {request:?} on {:?}", part_now.meta);
            self.excuse(part);
        }
    }

    /// A request that lands late was right when it was sent, and nothing can call it back.
    pub(super) fn judge_move_landing(
        &mut self,
        kafka: &Kafka,
        journal: &State,
        part: usize,
        request: &Request,
        sent: Sent,
    ) {
        let has_met_a_change = self.parts[part].disturbed_at >= Some(sent.shown) && sent.at < kafka.now;
        let is_harmful = match request {
            Request::Cancel(_) => is_unsafe_to_cancel(kafka, part),
            Request::Reassign(_, target) => adds_eligible(&kafka.parts[part], target),
            _ => false,
        };
        if has_met_a_change || (is_harmful && sent.at < kafka.now) {
            self.excuse(part);
        }
        if matches!(request, Request::Reassign(..)) {
            self.parts[part].sender = kafka.parts[part].meta.leader;
        }
        let is_open = matches!(task_of(journal, kafka, part), Some((_, Stage::Started { .. } | Stage::Trying { .. })));
        let changes = match request {
            Request::Reassign(_, target) => {
                let meta = &kafka.parts[part].meta;
                meta.topic_id.is_some() && *target != without(&meta.replicas, &meta.removing)
            }
            Request::Pin(_, broker, dir) => {
                kafka.parts[part].log(*broker).is_some_and(|log| log.future.map_or(log.dir, |it| it.dir) != *dir)
            }
            _ => kafka.parts[part].meta.is_moving(),
        };
        let notes = &self.parts[part];
        assert!(
            is_open || !changes || notes.is_raced || notes.is_left_running,
            "{request:?} lands after its move has ended"
        );
    }

    fn excuse(&mut self, part: usize) {
        self.races += 1;
        self.parts[part].is_raced = true;
    }

    /// Moves and deaths show at once, but the rest of the metadata only up to `shown`.
    pub(super) fn is_raced(&self, kafka: &Kafka, part: usize, sent: Sent) -> bool {
        let (it, notes) = (&kafka.parts[part], &self.parts[part]);
        let old = it.meta_at(sent.shown);
        let since_the_look = |time: Option<Millis>| time >= Some(sent.looked_at);
        if it.is_moved_by(Actor::Colleague) && !notes.is_raced {
            return since_the_look(notes.meddled_at);
        }
        notes.is_raced
            || notes.disturbed_at >= Some(sent.shown)
            || old.leader != it.meta.leader
            || it.meta.replicas.iter().any(|&broker| since_the_look(kafka.node(broker).died_at))
    }

    fn may_start(&self, kafka: &Kafka, journal: &State, part: usize, task: &Task, sent: Sent) -> Verdict {
        let it = &kafka.parts[part];
        require(it.meta.topic_id.map(|id| id.to_string()) == task.topic_id, "it is another topic")?;
        // No client can see a copy into a log dir that is offline, or on a broker that does not answer.
        let changes_dirs = it.logs.iter().any(|log| {
            let node = kafka.node(log.broker);
            let is_seen = kafka.serving(part, log.broker).is_some() && !node.unseen && node.started_at < sent.looked_at;
            is_seen && log.future.is_some_and(|future| !node.dirs[future.dir].offline)
        });
        require(!it.meta.is_moving() && !changes_dirs, "it is moving already")?;
        require(it.meta.replicas == task.from, "its replicas have changed")?;
        require(!adds_eligible(it, &task.to), "an eligible leader replica is added")?;
        let spares_leaders = task.to[0] == task.from[0] && it.meta.leader.is_none_or(|it| task.to.contains(&it));
        require(spares_leaders || task.moves_leader, "its leader or first replica is moved")?;
        let added = without(&task.to, &task.from);
        for &broker in &added {
            let is_held_back = it.meta.leader.is_none_or(|leader| kafka.is_throttled(part, leader, broker));
            require(is_held_back || self.has_lost_a_throttle(sent), "it starts unthrottled")?;
            let node = kafka.node(broker);
            let has_restarted = node.died_at.is_some() || node.started_at >= sent.looked_at;
            let dir = node.wishes.get(&part).copied().or((node.dirs.len() == 1).then_some(0));
            require(dir.is_some() || has_restarted, "its log dir is not pinned")?;
            dir.map_or(Ok(()), |dir| self.has_room(kafka, journal, broker, dir, it.size(), sent))?;
        }
        self.fits_the_window(kafka, journal, it, &added)
    }

    fn may_pin(
        &self,
        kafka: &Kafka,
        journal: &State,
        task: &Task,
        at: (usize, BrokerId, usize),
        sent: Sent,
    ) -> Verdict {
        let ((part, broker, dir), it) = (at, &kafka.parts[at.0]);
        let Some(log) = kafka.serving(part, broker) else { return Ok(()) };
        require(log.future.is_none_or(|future| future.mover == Actor::Ballast), "a colleague is moving it")?;
        if log.dir == dir || log.future.is_some_and(|future| future.dir == dir) {
            return Ok(());
        }
        let place = Place { broker, log_dir: kafka.node(broker).dirs[dir].path.clone() };
        require(task.transfers.iter().any(|transfer| transfer.to == place), "that log dir is not in the plan")?;
        let leads = task.from.contains(&broker) && (task.from[0] == broker || it.meta.leader == Some(broker));
        require(!leads || task.moves_leader, "its leader or first replica changes disks")?;
        require(kafka.throttles_dir_moves(broker) || self.has_lost_a_throttle(sent), "it changes disks unthrottled")?;
        self.has_room(kafka, journal, broker, dir, log.bytes, sent)
    }

    fn has_room(
        &self,
        kafka: &Kafka,
        journal: &State,
        broker: BrokerId,
        dir: usize,
        bytes: u64,
        sent: Sent,
    ) -> Verdict {
        let (node, disk) = (kafka.node(broker), &kafka.node(broker).dirs[dir]);
        let to_come = |(number, part): (usize, &Part)| match part.log(broker) {
            // No client can learn the size of a colleague's copy while its partition has no leader.
            _ if part.is_moved_by(Actor::Colleague) && part.meta.leader.is_none() => 0,
            _ if part.is_moved_by(Actor::Colleague) && kafka.hidden.contains(&part.name.topic) => 0,
            _ if self.parts[number].is_raced || self.parts[number].meddled_at >= Some(sent.shown) => 0,
            Some(log) if log.dir == dir && part.meta.adding.contains(&broker) => part.size().saturating_sub(log.bytes),
            Some(log) => {
                let future = log.future.filter(|future| future.dir == dir && future.mover == Actor::Ballast);
                future.map_or(0, |future| log.bytes.saturating_sub(future.bytes))
            }
            None if part.meta.adding.contains(&broker) && *node.wishes.get(&number).unwrap_or(&0) == dir => part.size(),
            None => 0,
        };
        let needed = kafka.used(broker, dir) + bytes + kafka.parts.iter().enumerate().map(to_come).sum::<u64>();
        let written = kafka.parts.iter().map(|part| part.writes).sum::<u64>() * (kafka.now - sent.looked_at) / SECOND;
        let unseen = disk.foreign_bytes - self.foreign_bytes[broker.0 as usize - 1][dir] + written;
        let limit = journal.job().options.hard_limit.of(Bytes(disk.capacity)).0;
        let complaint = format!("it starts without room, at {needed} of {limit} bytes on broker {broker}");
        require(needed <= limit + unseen || disk.surprised_at >= sent.looked_at, &complaint)
    }

    fn fits_the_window(&self, kafka: &Kafka, journal: &State, new: &Part, added: &[BrokerId]) -> Verdict {
        let given = journal.job().limits.moves;
        // The run may have seen fewer writes than there are, and so have taken a move for small.
        let counts = |part: &Part, limit: Option<usize>| {
            let sizes = journal.move_of(&part.name).into_iter().flat_map(|(task, _)| &task.transfers);
            limit.is_some() || sizes.into_iter().any(|transfer| !MoveLimits::is_small(transfer.bytes, Rate(0)))
        };
        let running = |limit| {
            let steered = kafka.parts.iter().zip(&self.parts).filter(|(_, it)| !it.is_left_running && !it.is_raced);
            let ours = steered.filter(|(it, _)| it.is_moved_by(Actor::Ballast) || it.changes_dirs_for(Actor::Ballast));
            ours.filter(move |(part, _)| counts(part, limit) && counts(new, limit))
        };
        let in_cluster = given.moves_in_cluster.unwrap_or(MoveLimits::LARGE_IN_CLUSTER);
        require(running(given.moves_in_cluster).count() < in_cluster, "too many moves run in the cluster")?;
        let (per_broker, running) =
            (given.moves_per_broker.unwrap_or(MoveLimits::LARGE_PER_BROKER), || running(given.moves_per_broker));
        for broker in added {
            let receiving = running().filter(|(part, _)| part.meta.adding.contains(broker)).count();
            require(receiving < per_broker, "a broker receives too many copies")?;
        }
        let lately = kafka.now.saturating_sub(LONGEST_LAG.as_millis() as Millis * 2);
        let is_sent_by_leader = |part: &Part, sender| {
            [sender, part.meta.leader, part.meta_at(lately).leader, part.meta_at(self.shown).leader]
                == [new.meta.leader; 4]
        };
        let sending: usize =
            running().filter(|(part, it)| is_sent_by_leader(part, it.sender)).map(|(it, _)| it.meta.adding.len()).sum();
        let fits = sending == 0 || added.is_empty() || sending + added.len() <= per_broker;
        require(fits, "a broker sends too many copies")
    }
}

fn adds_eligible(part: &Part, target: &[BrokerId]) -> bool {
    without(target, &part.meta.replicas).iter().any(|broker| part.meta.elr.contains(broker))
}

fn may_cancel(kafka: &Kafka, part: usize) -> Verdict {
    require(!kafka.parts[part].is_moved_by(Actor::Colleague), "a colleague's move is cancelled")?;
    require(!is_unsafe_to_cancel(kafka, part), "a cancel drops an in-sync replica and leaves fewer than the minimum")
}

fn may_elect(part: &Part, task: &Task, is_backing_out: bool) -> Verdict {
    require(task.elect && !is_backing_out, "an election is not wanted")?;
    require(part.meta.replicas == task.to, "an election comes before its list")?;
    require(part.meta.isr.contains(&task.to[0]), "a replica that is out of sync is put up for election")
}

fn may_reorder(part: &Part, task: &Task, target: &[BrokerId]) -> Verdict {
    require(target == task.from || target == task.to, "that is neither its target nor its origin")?;
    let has_the_same = part.meta.replicas.len() == target.len() && without(target, &part.meta.replicas).is_empty();
    require(has_the_same && !part.meta.is_moving(), "restoring its order starts a move")
}
