//! Runs several processes, each on a thread, but only one at a time and in an order that the seed fixes.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use ballast_autopilot::Memory;
use ballast_executor::Command;
use ballast_store::{Pause, Run};
use jiff::Timestamp;

use super::topic::TopicModel;
use crate::kafka::Millis;
use crate::rules::Sight;
use crate::wire::Crash;
use crate::world::World;

pub(super) struct Team {
    pub world: World,
    pub topic: TopicModel,
    pub machines: Vec<Machine>,
    pub processes: Vec<Process>,
    /// The run that the referee knows, and the machine that last drove one.
    pub driven: Option<(Timestamp, usize)>,
    /// The chance, in a thousand calls, that a process is suspended in the middle of one.
    pub suspensions: u32,
    pub changes: u32,
    /// Takes the executor's question about its lease out.
    pub has_no_lease_check: bool,
    pub ticks: Vec<Tick>,
    turn: Option<usize>,
    panic: Option<Box<dyn Any + Send>>,
}

/// A state dir, and the link from it to the topic.
#[derive(Default)]
pub(super) struct Machine {
    pub runs: Vec<Run>,
    pub memory: Memory,
    pub pause: Option<Pause>,
    pub lock: Option<usize>,
    /// How often the state dir has been lost.
    pub losses: u32,
    pub cut_off_until: Millis,
}

#[derive(Default)]
pub(super) struct Process {
    pub machine: usize,
    pub commands: VecDeque<Command>,
    /// None of its threads runs until then.
    pub suspended_until: Millis,
    pub is_dead: bool,
    pub has_ended: bool,
    /// Whether it runs the executor, and whether a person at it has cancelled.
    pub drives: bool,
    pub is_insisted: bool,
    pub sight: Sight,
    pub settings_shown: Millis,
    /// When the topic last failed it.
    pub failed_at: Option<Millis>,
    wakes_at: Millis,
}

pub(super) struct Tick {
    pub process: usize,
    pub due: Millis,
    pub every: Millis,
    pub call: Box<dyn FnMut() -> bool + Send>,
}

#[derive(Clone)]
pub(super) struct Scheduler(Arc<(Mutex<Team>, Condvar)>);

impl Team {
    pub(super) fn now(&self) -> Millis {
        self.world.kafka.now
    }

    pub(super) fn living(&self) -> Vec<usize> {
        (0..self.processes.len()).filter(|&it| !self.processes[it].has_ended && !self.processes[it].is_dead).collect()
    }

    pub(super) fn kill(&mut self, process: usize) {
        let it = &mut self.processes[process];
        (it.is_dead, it.wakes_at, it.suspended_until, it.drives) = (true, 0, 0, false);
        self.machines[it.machine].lock.take_if(|holder| *holder == process);
    }
}

impl Scheduler {
    pub(super) fn new(world: World, machines: usize) -> Self {
        let team = Team {
            world,
            topic: TopicModel::default(),
            machines: (0..machines).map(|_| Machine::default()).collect(),
            processes: Vec::new(),
            driven: None,
            suspensions: 0,
            changes: 0,
            has_no_lease_check: false,
            ticks: Vec::new(),
            turn: None,
            panic: None,
        };
        Self(Arc::new((Mutex::new(team), Condvar::new())))
    }

    pub(super) fn team(&self) -> MutexGuard<'_, Team> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `body` is given the process's number.
    pub(super) fn spawn(&self, machine: usize, body: impl FnOnce(usize) + Send + 'static) -> usize {
        let (mut team, scheduler) = (self.team(), self.clone());
        let number = team.processes.len();
        team.processes.push(Process { machine, ..Process::default() });
        std::thread::spawn(move || {
            let ending = catch_unwind(AssertUnwindSafe(|| {
                scheduler.await_turn(scheduler.team(), number);
                body(number);
            }));
            let mut team = scheduler.team();
            team.kill(number);
            (team.processes[number].has_ended, team.turn) = (true, None);
            team.panic = team.panic.take().or(ending.err().filter(|cause| !cause.is::<Crash>()));
            scheduler.0.1.notify_all();
        });
        number
    }

    /// Called by the process whose turn it is.
    pub(super) fn sleep(&self, process: usize, time: Millis) {
        let mut team = self.team();
        (team.processes[process].wakes_at, team.turn) = (team.now() + time, None);
        self.0.1.notify_all();
        self.await_turn(team, process);
    }

    /// It holds its locks meanwhile, as after SIGSTOP. A tick is never suspended halfway.
    pub(super) fn may_suspend(&self, process: usize) {
        let mut team = self.team();
        let chance = team.suspensions;
        if team.turn == Some(process) && !team.processes[process].is_dead && team.world.chance(chance) {
            let time = crate::scenario::pick(&mut team.world.rng, &[3_000, 15_000, 45_000, 90_000]);
            team.world.trace(format_args!("FAULT process {process} is suspended in a call for {time} ms"));
            team.processes[process].suspended_until = team.now() + time;
            drop(team);
            self.sleep(process, 0);
        }
    }

    pub(super) fn pass(&self, time: Millis) {
        let end = self.team().now() + time;
        while self.step(end) {}
    }

    pub(super) fn pass_until_all_have_ended(&self) {
        while !self.team().living().is_empty() {
            self.pass(2_000);
        }
    }

    /// Returns false once nothing is due by `end`. A process goes before its ticks, since it may hold their locks.
    fn step(&self, end: Millis) -> bool {
        let mut team = self.team();
        let ended: Vec<bool> = team.processes.iter().map(|it| it.is_dead).collect();
        team.ticks.retain(|tick| !ended[tick.process]);
        let now = team.now();
        let wake = |(number, it): (usize, &Process)| (it.wakes_at.max(it.suspended_until).max(now), false, number);
        let processes = team.processes.iter().enumerate().filter(|(_, it)| !it.has_ended).map(wake);
        let due = |(number, it): (usize, &Tick)| {
            (it.due.max(team.processes[it.process].suspended_until).max(now), true, number)
        };
        let next = processes.chain(team.ticks.iter().enumerate().map(due)).min().filter(|next| next.0 <= end);
        team.world.pass(next.map_or(end, |it| it.0).saturating_sub(now));
        let now = team.now();
        team.topic.land_late_writes(now);
        match next {
            None => return false,
            Some((_, true, number)) => {
                let mut tick = team.ticks.remove(number);
                drop(team);
                if (tick.call)() {
                    self.team().ticks.push(Tick { due: now + tick.every, ..tick });
                }
            }
            Some((_, false, number)) => {
                team.turn = Some(number);
                self.0.1.notify_all();
                let mut team =
                    self.0.1.wait_while(team, |it| it.turn.is_some()).unwrap_or_else(PoisonError::into_inner);
                if let Some(cause) = team.panic.take() {
                    drop(team);
                    resume_unwind(cause);
                }
            }
        }
        true
    }

    /// Ends every thread, whatever came of the seed.
    pub(super) fn shut_down(&self) {
        let living = self.team().living();
        living.into_iter().for_each(|process| self.team().kill(process));
        let _ = catch_unwind(AssertUnwindSafe(|| self.pass(0)));
    }

    fn await_turn(&self, team: MutexGuard<'_, Team>, process: usize) {
        let team = self.0.1.wait_while(team, |it| it.turn != Some(process)).unwrap_or_else(PoisonError::into_inner);
        if team.processes[process].is_dead {
            drop(team);
            resume_unwind(Box::new(Crash));
        }
    }
}
