//! The executor's ports, with all that can go wrong between it and Kafka.

use std::cell::RefCell;
use std::panic::resume_unwind;
use std::time::Duration;

use ballast_executor::{
    Assignment, Cluster, Command, Host, Journal, LONGEST_DELAY, Owner, Progress, Reading, Record, RequestError, Setting,
};
use ballast_model::{BrokerId, CutOffset, Place, RetentionLimit, Snapshot, Topic, TopicPartition};

use crate::kafka::{Actor, Controller, Millis, SECOND};
use crate::world::World;

/// Unwinds the executor's stack, as `kill -9` would end it.
pub(crate) struct Crash;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Fate {
    Answered,
    /// Answered after this long.
    Slow(Millis),
    Refused,
    Unsent,
    /// No reply, and it takes effect after this long, or never.
    Unanswered(Option<Millis>),
}

#[derive(Debug, Clone)]
pub(crate) enum Request {
    Reassign(usize, Vec<BrokerId>),
    Cancel(usize),
    Elect(usize),
    Pin(usize, BrokerId, usize),
    Write(Setting, Option<String>),
    /// DeleteRecords, before an offset.
    Delete(usize, u64),
}

impl Request {
    fn kind(&self) -> &'static str {
        match self {
            Self::Reassign(..) => "reassign",
            Self::Cancel(_) => "cancel",
            Self::Elect(_) => "elect",
            Self::Pin(..) => "pin",
            Self::Write(..) => "write",
            Self::Delete(..) => "delete",
        }
    }

    fn batch_kind(&self) -> Option<&'static str> {
        match self {
            Self::Reassign(..) => Some("batch of starts"),
            Self::Cancel(_) => Some("batch of cancels"),
            _ => None,
        }
    }

    /// The broker that must serve it itself.
    fn server(&self) -> Option<BrokerId> {
        match self {
            Self::Pin(_, broker, _) | Self::Write(Setting { owner: Owner::Broker(broker), .. }, _) => Some(*broker),
            _ => None,
        }
    }
}

impl World {
    pub(crate) fn may_crash(&mut self) {
        self.calls += 1;
        if self.crash_at_call == Some(self.calls) || self.chance(self.weather.crash) {
            self.reached.insert("crash");
            self.referee.cuts.hindered_at = self.kafka.now;
            resume_unwind(Box::new(Crash));
        }
    }

    fn may_be_slow(&mut self) {
        if self.chance(self.weather.slow_call) {
            let time = self.rng.u64(100..3 * SECOND);
            self.referee.cuts.hindered_at = self.kafka.now;
            self.pass(time);
        }
    }

    fn lagging_time(&mut self) -> Millis {
        let lag = if self.weather.lag_is_steady { self.weather.lag } else { self.rng.u64(..=self.weather.lag) };
        self.kafka.now.saturating_sub(lag)
    }

    /// `usual` is what becomes of the whole request.
    fn fate(&mut self, request: &Request, usual: Fate) -> Fate {
        let is_led = |part: usize| self.kafka.parts[part].meta.leader.is_some_and(|leader| self.kafka.is_up(leader));
        let lacks_leader = matches!(request, Request::Delete(part, _) if !is_led(*part));
        if lacks_leader || request.server().is_some_and(|broker| !self.kafka.is_up(broker)) {
            Fate::Unsent
        } else if let Some(index) = self.fates.iter().position(|(kind, _)| *kind == request.kind()) {
            self.fates.remove(index).1
        } else {
            usual
        }
    }

    fn chance_fate(&mut self) -> Fate {
        if !self.chance(self.weather.failed_request) {
            return Fate::Answered;
        }
        let late = Some(self.rng.u64(1..LONGEST_DELAY.as_millis() as Millis));
        [Fate::Unsent, Fate::Unanswered(Some(0)), Fate::Unanswered(late), Fate::Unanswered(None)][self.rng.usize(..4)]
    }

    /// The items of a batch mostly share their fate, but Kafka answers for each.
    fn send(&mut self, batch: Vec<Request>) -> Vec<Result<(), RequestError>> {
        self.may_crash();
        self.reached.extend((batch.len() > 1).then(|| batch[0].batch_kind()).flatten());
        let (shared, mut slowest) = (self.chance_fate(), 0);
        let mut send = |request| {
            let usual = if self.rng.u8(..4) == 0 { self.chance_fate() } else { shared };
            let fate = self.fate(&request, usual);
            slowest = slowest.max(if let Fate::Slow(time) = fate { time } else { 0 });
            self.send_one(request, fate)
        };
        let replies = batch.into_iter().map(&mut send).collect();
        self.pass(slowest);
        self.may_crash();
        self.may_be_slow();
        replies
    }

    fn send_one(&mut self, request: Request, fate: Fate) -> Result<(), RequestError> {
        self.trace(format_args!("{request:?}: {fate:?}"));
        let sent = self.referee.judge_sending(&self.kafka, self.journal.as_ref().expect("it runs"), &request, fate);
        match fate {
            Fate::Answered | Fate::Slow(_) => {
                self.land(&request, sent).map_err(|error| RequestError::Refused(error.to_owned()))
            }
            Fate::Refused => Err(RequestError::Refused("CLUSTER_AUTHORIZATION_FAILED".to_owned())),
            Fate::Unsent => Err(RequestError::Unavailable("connection refused".to_owned())),
            Fate::Unanswered(delay) => {
                if let Some(delay) = delay {
                    self.reached.insert(if delay > 0 { "late request" } else { "lost reply" });
                    self.reached.extend((delay > 30 * SECOND).then_some("request over 30 seconds late"));
                    self.after(delay, move |world| world.land_late(&request, sent));
                    self.pass(0);
                }
                Err(RequestError::InDoubt("timed out".to_owned()))
            }
        }
    }

    fn land_late(&mut self, request: &Request, sent: crate::rules::Sent) {
        let is_still_there = |broker| self.kafka.is_up(broker) && self.kafka.node(broker).started_at <= sent.at;
        if request.server().is_none_or(is_still_there) {
            let reply = self.land(request, sent);
            self.trace(format_args!("{request:?} lands: {reply:?}"));
        }
    }

    fn land(&mut self, request: &Request, sent: crate::rules::Sent) -> Result<(), &'static str> {
        self.referee.judge_landing(&self.kafka, self.journal.as_ref().expect("it ran"), request, sent);
        match request {
            Request::Reassign(part, target) => self.kafka.reassign(*part, target, Actor::Ballast),
            Request::Cancel(part) => self.kafka.cancel(*part),
            Request::Elect(part) => self.kafka.elect_preferred(*part),
            Request::Pin(part, broker, dir) => self.kafka.pin(*part, *broker, *dir, Actor::Ballast),
            Request::Delete(part, before) => self.kafka.delete_records(*part, *before),
            Request::Write(setting, _) if self.kafka.read(&setting.owner, self.kafka.now) == Reading::Gone => {
                Err("UNKNOWN_TOPIC_OR_PARTITION")
            }
            Request::Write(setting, value) => {
                self.kafka.set(setting, value.as_deref());
                Ok(())
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Wire<'a, 'w>(pub &'a RefCell<&'w mut World>);

impl Cluster for Wire<'_, '_> {
    fn observe(&mut self, partitions: Option<&[TopicPartition]>) -> Result<Snapshot, RequestError> {
        let world = &mut **self.0.borrow_mut();
        world.may_crash();
        world.may_be_slow();
        world.pass(if partitions.is_some() { world.look_time } else { 0 });
        if world.is_blind || world.chance(world.weather.failed_read) {
            (world.referee.guard_since, world.referee.cuts.hindered_at) = (Some(world.kafka.now), world.kafka.now);
            return Err(RequestError::Unavailable("no broker answers".to_owned()));
        }
        let shown = world.lagging_time();
        if partitions.is_some() {
            world.referee.note_look(&world.kafka, shown);
        }
        Ok(world.kafka.view(partitions, shown))
    }

    fn reassign(&mut self, assignments: &[Assignment]) -> Vec<Result<(), RequestError>> {
        let world = &mut **self.0.borrow_mut();
        world.send(
            assignments.iter().map(|it| Request::Reassign(world.kafka.number(&it.name), it.replicas.clone())).collect(),
        )
    }

    fn cancel(&mut self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>> {
        let world = &mut **self.0.borrow_mut();
        world.send(names.iter().map(|name| Request::Cancel(world.kafka.number(name))).collect())
    }

    fn elect(&mut self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>> {
        let world = &mut **self.0.borrow_mut();
        world.send(names.iter().map(|name| Request::Elect(world.kafka.number(name))).collect())
    }

    fn uses_zookeeper(&mut self) -> Result<bool, RequestError> {
        let world = self.0.borrow();
        if world.fates.iter().any(|(kind, _)| *kind == "versions") {
            return Err(RequestError::Unavailable("no broker answers".to_owned()));
        }
        Ok(world.kafka.controller == Controller::ZooKeeper)
    }

    fn pin(&mut self, pins: &[(TopicPartition, Place)]) -> Vec<Result<(), RequestError>> {
        let world = &mut **self.0.borrow_mut();
        let pin = |(name, place): &(_, Place)| {
            let dir = world.kafka.dir_number(place).expect("plans name only sketched log dirs");
            Request::Pin(world.kafka.number(name), place.broker, dir)
        };
        world.send(pins.iter().map(pin).collect())
    }

    fn history(&mut self, name: &str, limit: Option<RetentionLimit>) -> Result<Option<Topic>, RequestError> {
        let world = &mut **self.0.borrow_mut();
        world.may_crash();
        world.may_be_slow();
        world.pass(world.look_time);
        if world.chance(world.weather.failed_read) {
            world.referee.cuts.hindered_at = world.kafka.now;
            return Err(RequestError::Unavailable("no broker answers".to_owned()));
        }
        let shown = world.lagging_time();
        world.referee.note_history(&world.kafka, name, shown);
        let mut topic = world.kafka.view(None, shown).topics.into_iter().find(|topic| topic.name == name);
        topic.iter_mut().for_each(|topic| world.kafka.add_history(topic, limit, shown));
        Ok(topic)
    }

    fn delete_records(&mut self, name: &TopicPartition, keep_from: CutOffset) -> Result<(), RequestError> {
        let world = &mut **self.0.borrow_mut();
        let before = keep_from.get().try_into().expect("a negative offset would delete everything");
        world.send(vec![Request::Delete(world.kafka.number(name), before)]).remove(0)
    }

    fn read_settings(&mut self, owners: &[Owner]) -> Vec<Reading> {
        let world = &mut **self.0.borrow_mut();
        world.may_crash();
        world.may_be_slow();
        world.settings_shown = world.lagging_time().max(world.settings_shown);
        world.referee.settings_shown = world.settings_shown;
        let mut read = |owner| {
            if world.chance(world.weather.failed_read) {
                world.referee.cuts.hindered_at = world.kafka.now;
                return Reading::Failed(RequestError::Unavailable("no answer".to_owned()));
            }
            world.kafka.read(owner, world.settings_shown)
        };
        owners.iter().map(&mut read).collect()
    }

    fn write_settings(&mut self, writes: &[(Setting, Option<String>)]) -> Vec<Result<(), RequestError>> {
        self.0
            .borrow_mut()
            .send(writes.iter().cloned().map(|(setting, value)| Request::Write(setting, value)).collect())
    }
}

impl Journal for Wire<'_, '_> {
    /// A crash before the sync, or a failed one, may leave any number of the first records.
    fn append(&mut self, records: &[Record]) -> std::io::Result<()> {
        let world = &mut **self.0.borrow_mut();
        let fails = world.journal_is_full || world.chance(world.weather.journal_failure);
        let kept =
            if fails { world.rng.usize(..=records.len()) * usize::from(!world.journal_is_full) } else { records.len() };
        for record in &records[..kept] {
            world.may_crash();
            world.journal.as_mut().expect("it runs").apply(record);
        }
        world.may_crash();
        if fails {
            world.reached.insert("journal failure");
            return Err(std::io::ErrorKind::StorageFull.into());
        }
        Ok(())
    }
}

impl Host for Wire<'_, '_> {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.borrow().kafka.now)
    }

    fn wait(&mut self, longest: Duration) -> Option<Command> {
        let world = &mut **self.0.borrow_mut();
        if world.commands.is_empty() {
            world.pass(longest.as_millis() as Millis);
        }
        world.commands.pop_front()
    }

    fn tell(&mut self, records: &[Record]) {
        let world = &mut **self.0.borrow_mut();
        for record in records {
            world.trace(format_args!("    {record}"));
            world.referee.judge_record(&world.kafka, world.journal.as_ref().expect("it runs"), record);
            world.told.push((world.kafka.now, record.clone()));
        }
    }

    fn show(&mut self, progress: &Progress) {
        assert!(progress.copied <= progress.total && progress.ended_moves <= progress.total_moves, "{progress:?}");
    }
}
