//! The commands that people run, each as a process of its own.

use std::time::Duration;

use ballast_executor::{Limits, prepare};
use ballast_model::{Options, Plan, Rate, Snapshot};
use ballast_runner::{Fallback, Operator, Result, Runner, Screen, StateStore, Stop, inheritance};

use super::ports::Port;
use super::scheduler::Scheduler;
use crate::kafka::MIB;

pub(super) type Person = Runner<Port, Port>;

#[derive(Clone)]
pub(super) struct Work {
    pub plan: Plan,
    pub options: Options,
    pub limits: Limits,
}

impl Scheduler {
    pub(super) fn start(
        &self,
        machine: usize,
        name: &'static str,
        command: impl FnOnce(&Person) -> Result<()> + Send + 'static,
    ) -> usize {
        let scheduler = self.clone();
        self.spawn(machine, move |process| {
            scheduler.team().world.trace(format_args!("process {process} on machine {machine}: {name}"));
            let outcome = command(&Port { scheduler: scheduler.clone(), process }.runner());
            let world = &mut scheduler.team().world;
            world.trace(format_args!("process {process} ends: {:?}", outcome.as_ref().map_err(ToString::to_string)));
            let is_held = matches!(outcome, Err(ballast_runner::Error::Store(ballast_store::Error::Held(_))));
            world.reached.extend((is_held && name == "apply").then_some("refused apply"));
        })
    }
}

fn operator() -> Result<Operator<'static>> {
    Ok(Operator { screen: Screen::open("", drop)?, stop: Stop::default(), commands: Vec::new(), other_work: None })
}

pub(super) fn apply(runner: &Person, Work { plan, options, limits }: Work) -> Result<()> {
    runner.state.require_no_unfinished_run()?;
    let control = runner.state.take_control(true, Fallback::Configured)?;
    let (port, owed) = (&runner.cluster, inheritance(control.newest())?);
    let taken_at = port.timestamp();
    let snapshot = Snapshot { taken_at, ..port.scheduler.team().world.snapshot_for(&options) };
    let preparation = prepare(&snapshot, &plan, &options, limits, owed);
    // Someone reads the plan before saying yes.
    ballast_runner::SharedLog::sleep(port, Duration::from_millis(300));
    if preparation.refusals.is_empty() {
        runner.apply(control, &preparation, operator()?)?;
    }
    Ok(())
}

pub(super) fn resume(runner: &Person) -> Result<()> {
    let control = runner.state.take_control(false, Fallback::Configured)?;
    if let Some(run) = control.newest().filter(|run| run.has_work_left()).cloned() {
        runner.resume(control, run, None, operator()?)?;
    }
    Ok(())
}

pub(super) fn cancel(runner: &Person) -> Result<()> {
    match runner.state.cancel_elsewhere(&|_| {})? {
        Some(_) => drop(runner.cluster.scheduler.team().world.reached.insert("cancel from elsewhere")),
        None => drop(runner.back_out(runner.state.local.take_control(false)?, operator)?),
    }
    Ok(())
}

pub(super) fn throttle(runner: &Person) -> Result<()> {
    if runner.state.throttle_elsewhere(Rate(30 * MIB))? {
        runner.cluster.scheduler.team().world.reached.insert("throttle from elsewhere");
    }
    Ok(())
}
