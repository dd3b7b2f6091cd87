//! The executor's ports for one process among several, and the rules on who may change what.

use std::cell::RefCell;
use std::panic::resume_unwind;
use std::time::Duration;

use ballast_executor::{
    Assignment, Cluster, Command, Host, Journal, Owner, Progress, Reading, Record, Report, RequestError, Setting,
    Stage, State,
};
use ballast_model::{CutOffset, Place, PlanKind, RetentionLimit, Snapshot, Topic, TopicPartition};
use ballast_runner::RunLease;
use ballast_store::Entry;

use super::ports::Port;
use super::scheduler::Team;
use crate::kafka::{Millis, SECOND};
use crate::wire::{Crash, Wire};

type Replies = Vec<Result<(), RequestError>>;

#[derive(Clone, Copy)]
struct Driver<'a> {
    port: &'a Port,
    is_shared: bool,
}

/// Asks nothing about the lease.
struct Trusting<'a>(&'a mut dyn Host);

pub(super) fn drive(port: &Port, lease: RunLease, state: State, commands: Vec<Command>) -> Report {
    let mut team = port.scheduler.team();
    let (machine, id) = (team.processes[port.process].machine, state.job().started_at);
    let is_shared = lease.is_shared();
    // Without the topic nothing keeps two processes apart, so its operator first makes sure that it is alone.
    let is_alone = team.processes.iter().all(|it| !it.drives) && team.driven == Some((id, machine));
    if !is_shared && !is_alone && state.job().kind != Some(PlanKind::Repair) {
        team.kill(port.process);
        drop(team);
        resume_unwind(Box::new(Crash));
    }
    let Team { world, driven, .. } = &mut *team;
    match driven.replace((id, machine)) {
        Some((known, from)) if known == id => world.reached.extend((from != machine).then_some("takeover")),
        _ => {
            world.referee.begin(&world.kafka);
            world.referee.cuts.begin(state.job());
        }
    }
    world.reached.extend((!is_shared).then_some("unshared"));
    world.trace(format_args!("process {} drives run {id}, shared: {is_shared}", port.process));
    let process = &mut team.processes[port.process];
    (process.drives, process.is_insisted) = (true, commands.iter().any(|it| matches!(it, Command::Cancel(_))));
    process.commands.extend(commands);
    let has_no_check = team.has_no_lease_check;
    drop(team);
    let driver = Driver { port, is_shared };
    let report = lease.execute(state, &mut { driver }, &mut { driver }, |state, journal, host| match has_no_check {
        true => ballast_executor::run(state, &mut { driver }, journal, &mut Trusting(host)),
        false => ballast_executor::run(state, &mut { driver }, journal, host),
    });
    let mut team = port.scheduler.team();
    team.processes[port.process].drives = false;
    team.world.reached.extend(report.state.is_handed_over().then_some("replaced while alive"));
    report
}

impl Driver<'_> {
    /// The referee judges by this process's journal, and by what it has seen.
    fn on_wire<T>(&self, call: impl FnOnce(Wire<'_, '_>) -> T) -> T {
        let mut team = self.port.scheduler.team();
        let Team { world, machines, processes, .. } = &mut *team;
        let process = &mut processes[self.port.process];
        let state = &mut machines[process.machine].runs.last_mut().expect("it drives one").state;
        world.journal = Some(state.clone());
        world.referee.swap_sight(&mut process.sight);
        world.settings_shown = process.settings_shown;
        let answer = call(Wire(&RefCell::new(&mut *world)));
        process.settings_shown = world.settings_shown;
        world.referee.swap_sight(&mut process.sight);
        world.referee.guard_since = None;
        answer
    }

    fn read<T>(&self, call: impl FnOnce(Wire<'_, '_>) -> T) -> T {
        self.port.scheduler.may_suspend(self.port.process);
        let answer = self.on_wire(call);
        self.port.scheduler.may_suspend(self.port.process);
        answer
    }

    fn holds(&self, team: &Team) -> bool {
        !self.is_shared || team.topic.holders.get("run") == Some(&self.port.process)
    }

    /// A process that has been replaced may still guard, or obey a person, but only if the topic has just failed it.
    fn change<T>(&self, guards: impl FnOnce(&State) -> bool, call: impl FnOnce(Wire<'_, '_>) -> T) -> T {
        let mut team = self.port.scheduler.team();
        team.changes += 1;
        if !self.holds(&team) {
            let (number, process) = (self.port.process, &team.processes[self.port.process]);
            let state = &team.machines[process.machine].runs.last().expect("it drives one").state;
            let is_in_doubt = process.failed_at.is_some_and(|then| team.now() <= then + 25 * SECOND);
            let may = process.is_insisted || state.job().kind == Some(PlanKind::Repair) || guards(state);
            assert!(is_in_doubt && may, "process {number} changes the cluster without the lease");
            team.world.reached.insert("change by a replaced process in doubt");
        }
        drop(team);
        self.on_wire(call)
    }
}

fn is_backing_out(state: &State, name: &TopicPartition) -> bool {
    matches!(state.move_of(name), Some((_, Stage::Started { backing_out: Some(_), .. })))
}

impl Cluster for Driver<'_> {
    fn observe(&mut self, partitions: Option<&[TopicPartition]>) -> Result<Snapshot, RequestError> {
        self.read(|mut wire| wire.observe(partitions))
    }

    fn reassign(&mut self, all: &[Assignment]) -> Replies {
        self.change(|state| all.iter().all(|it| is_backing_out(state, &it.name)), |mut wire| wire.reassign(all))
    }

    fn cancel(&mut self, names: &[TopicPartition]) -> Replies {
        self.change(|_| true, |mut wire| wire.cancel(names))
    }

    fn elect(&mut self, names: &[TopicPartition]) -> Replies {
        self.change(|_| false, |mut wire| wire.elect(names))
    }

    fn uses_zookeeper(&mut self) -> Result<bool, RequestError> {
        self.read(|mut wire| wire.uses_zookeeper())
    }

    fn pin(&mut self, pins: &[(TopicPartition, Place)]) -> Replies {
        self.change(|state| pins.iter().all(|(name, _)| is_backing_out(state, name)), |mut wire| wire.pin(pins))
    }

    fn history(&mut self, topic: &str, limit: Option<RetentionLimit>) -> Result<Option<Topic>, RequestError> {
        self.on_wire(|mut wire| wire.history(topic, limit))
    }

    fn delete_records(&mut self, name: &TopicPartition, keep_from: CutOffset) -> Result<(), RequestError> {
        self.change(|_| false, |mut wire| wire.delete_records(name, keep_from))
    }

    fn read_settings(&mut self, owners: &[Owner]) -> Vec<Reading> {
        self.on_wire(|mut wire| wire.read_settings(owners))
    }

    fn write_settings(&mut self, writes: &[(Setting, Option<String>)]) -> Replies {
        let restores = |state: &State, (setting, value): &(Setting, Option<String>)| {
            setting.key.is_retention() && state.owed().any(|it| it.setting == *setting && it.original == *value)
        };
        self.change(|state| writes.iter().all(|it| restores(state, it)), |mut wire| wire.write_settings(writes))
    }
}

impl Journal for Driver<'_> {
    fn append(&mut self, records: &[Record]) -> std::io::Result<()> {
        let at = self.port.timestamp();
        self.port.machine(|machine| {
            let run = machine.runs.last_mut().expect("it drives one");
            records.iter().for_each(|record| run.apply(Entry { at, record: record.clone() }));
        });
        Ok(())
    }
}

impl Host for Driver<'_> {
    fn now(&self) -> Duration {
        Duration::from_millis(self.port.scheduler.team().now())
    }

    fn wait(&mut self, longest: Duration) -> Option<Command> {
        let next = || self.port.scheduler.team().processes[self.port.process].commands.pop_front();
        next().or_else(|| {
            self.port.scheduler.sleep(self.port.process, longest.as_millis() as Millis);
            next()
        })
    }

    /// What a replaced process says goes to nobody who relies on it.
    fn tell(&mut self, records: &[Record]) {
        let team = self.port.scheduler.team();
        if self.holds(&team) {
            drop(team);
            self.on_wire(|mut wire| wire.tell(records));
        } else {
            records.iter().for_each(|it| team.world.trace(format_args!("    (process {}: {it})", self.port.process)));
        }
    }

    fn show(&mut self, _: &Progress) {}
}

impl Host for Trusting<'_> {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn wait(&mut self, longest: Duration) -> Option<Command> {
        self.0.wait(longest)
    }

    fn tell(&mut self, records: &[Record]) {
        self.0.tell(records);
    }

    fn show(&mut self, progress: &Progress) {
        self.0.show(progress);
    }
}
