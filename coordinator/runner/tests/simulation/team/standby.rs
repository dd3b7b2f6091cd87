//! Two services on two machines: one makes the passes, and the other stands by.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ballast_autopilot::Hold;
use ballast_gather::Settings;
use ballast_model::{BrokerId, PlanKind};
use ballast_runner::{Monitor, Service, SharedLog, Stop};
use ballast_store::Pause;

use super::people::Person;
use super::scheduler::Scheduler;
use crate::kafka::{Millis, SECOND};
use crate::passes::{settings, with_an_empty_broker};

const MINUTE: Millis = 60 * SECOND;

/// The holds of each one's last pass.
struct Services {
    scheduler: Scheduler,
    holds: [Arc<Mutex<Vec<Hold>>>; 2],
}

impl Services {
    /// Process 0 is the active one, and starts to rebalance.
    fn start() -> Self {
        let services = Self { scheduler: Scheduler::new(with_an_empty_broker(0).world, 3), holds: Default::default() };
        for (machine, holds) in services.holds.iter().cloned().enumerate() {
            services.scheduler.start(machine, "serve", move |runner| serve(runner, &holds));
            services.scheduler.pass(2 * SECOND);
        }
        assert_eq!((services.drivers(), services.holds_of(1)), (vec![0], vec![Hold::Standby]));
        services
    }

    fn drivers(&self) -> Vec<usize> {
        let team = self.scheduler.team();
        team.living().into_iter().filter(|&it| team.processes[it].drives).collect()
    }

    fn holds_of(&self, service: usize) -> Vec<Hold> {
        self.holds[service].lock().expect("no pass panics").clone()
    }

    fn repairs_on(&self, machine: usize) -> usize {
        self.scheduler.team().machines[machine]
            .runs
            .iter()
            .filter(|it| it.state.job().kind == Some(PlanKind::Repair))
            .count()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.scheduler.shut_down();
    }
}

fn serve(runner: &Person, holds: &Mutex<Vec<Hold>>) -> ! {
    let service =
        Service { settings: settings(), stop: Stop::default(), monitor: Monitor::new(true, &Settings::default()) };
    loop {
        *holds.lock().expect("no pass panics") = service.pass(runner).pass.notes.iter().map(|note| note.hold).collect();
        for _ in 0..30 {
            runner.cluster.sleep(Duration::from_secs(2));
            if runner.state.news().is_some() {
                break;
            }
        }
    }
}

#[test]
fn the_standby_guards_within_a_minute_and_knows_the_run_afterwards() {
    let services = Services::start();
    services.scheduler.team().kill(0);
    services.scheduler.pass(25 * SECOND);
    assert!(services.drivers().is_empty());
    services.scheduler.pass(15 * SECOND);
    assert_eq!(services.drivers(), [1]);
    services.scheduler.pass(5 * MINUTE);
    let team = services.scheduler.team();
    assert!(team.machines[1].runs.len() == 1 && team.machines[1].runs[0].state.is_success());
    team.world.referee.judge_final_settings(&team.world.kafka);
}

#[test]
fn the_standby_goes_on_with_the_wait_for_a_dead_broker() {
    let services = Services::start();
    services.scheduler.pass(3 * MINUTE);
    services.scheduler.team().world.kafka.kill(BrokerId(1));
    services.scheduler.pass(4 * MINUTE);
    services.scheduler.team().kill(0);
    services.scheduler.pass(45 * SECOND);
    assert_eq!(services.holds_of(1), [Hold::Waiting]);
    // Had the wait of five minutes begun anew, it would last two more.
    services.scheduler.pass(2 * MINUTE + 15 * SECOND);
    assert_eq!(services.repairs_on(1), 1);
}

#[test]
fn a_persons_cancel_holds_the_service_on_another_machine() {
    let services = Services::start();
    services.scheduler.start(2, "cancel", super::people::cancel);
    services.scheduler.pass(2 * MINUTE);
    services.scheduler.team().kill(0);
    services.scheduler.pass(2 * MINUTE);
    assert_eq!(services.holds_of(1), [Hold::Cancelled]);
}

#[test]
fn with_the_topic_down_the_active_one_repairs_and_the_standby_does_nothing() {
    let services = Services::start();
    services.scheduler.pass(3 * MINUTE);
    services.scheduler.team().topic.down_until = Millis::MAX;
    services.scheduler.team().world.kafka.kill(BrokerId(1));
    services.scheduler.pass(10 * MINUTE);
    assert_eq!((services.repairs_on(0), services.holds_of(1)), (1, vec![Hold::Standby]));
    assert!(services.scheduler.team().machines[1].runs.is_empty());
}

#[test]
fn a_pause_from_elsewhere_holds_while_the_topic_is_down_and_is_lifted_from_elsewhere() {
    let services = Services::start();
    let set = |pause| services.scheduler.start(2, "pause", |runner| runner.state.set_pause(pause).map(drop));
    set(Some(Pause::default()));
    services.scheduler.pass(3 * MINUTE);
    let now = services.scheduler.team().now();
    services.scheduler.team().topic.down_until = now + 3 * MINUTE;
    services.scheduler.pass(2 * MINUTE);
    assert_eq!(services.holds_of(0), [Hold::Paused]);
    services.scheduler.pass(2 * MINUTE);
    set(None);
    services.scheduler.pass(2 * MINUTE);
    assert!(!services.holds_of(0).contains(&Hold::Paused) && services.scheduler.team().machines[0].pause.is_none());
}

#[test]
fn a_cancel_that_begins_while_the_topic_is_down_tells_it_once_it_is_back() {
    let services = Services::start();
    services.scheduler.team().kill(0);
    services.scheduler.team().kill(1);
    let now = services.scheduler.team().now();
    services.scheduler.team().topic.down_until = now + 20 * SECOND;
    let cancel = services.scheduler.start(0, "cancel", super::people::cancel);
    services.scheduler.pass(25 * SECOND);
    assert_eq!(services.scheduler.team().topic.holders["run"], cancel);
    services.scheduler.pass_until_all_have_ended();
    services.scheduler.start(2, "resume", super::people::resume);
    services.scheduler.pass_until_all_have_ended();
    assert!(services.scheduler.team().machines[2].runs.is_empty(), "the cancel was undone");
}
