//! Whole passes: look, decide, start, and take up what a crash left. The rules are judged throughout.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_autopilot::{Hold, Policy};
use ballast_executor::{Command, Limits, Owner, Setting, StopReason};
use ballast_model::{BrokerId, Options, PlanKind, Rate, Retention, RetentionLimit, Site};
use ballast_runner::metrics::PassResult;
use ballast_runner::{PassReport, PassSettings};
use ballast_store::Pause;
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::kafka::{HOUR, MIB, SECOND};
use crate::seeds::{assert_all_reached, for_each, seeds};
use crate::service::Machine;
use crate::world::{Weather, World};

pub(crate) fn settings() -> PassSettings {
    let options = Options { throttle: Rate(10 * MIB), ..Options::default() };
    let minutes = |count: u64| Duration::from_secs(60 * count);
    let policy = Policy { options, dead_after: minutes(5), calm_after_restart: minutes(2), ..Policy::default() };
    let limits = Limits { stall_timeout: minutes(1), patience: minutes(3), ..Limits::default() };
    PassSettings { policy, applies: true, limits, keep_history: Duration::ZERO }
}

/// Brokers 1 to 3 hold 6 replicas each, and 4 holds none.
pub(crate) fn with_an_empty_broker(seed: u64) -> Machine {
    let lists = [[1, 2, 3], [2, 3, 1], [3, 1, 2]].repeat(2);
    let sketch = lists.iter().fold(Sketch::brokers(&[""; 4], 300 * MIB), |it, list| it.partition("t", list, 20 * MIB));
    Machine::new(World::new(&sketch.build(), Rng::with_seed(seed)))
}

fn holds(report: &PassReport) -> Vec<Hold> {
    report.pass.notes.iter().map(|note| note.hold).collect()
}

impl Machine {
    fn pass_after(&mut self, seconds: u64) -> PassReport {
        self.world.pass(seconds * SECOND);
        self.pass(settings()).expect("it does not crash")
    }

    fn crash_during_a_pass(&mut self, seconds: u64, settings: PassSettings) {
        self.world.after(seconds * SECOND, |world| world.crash_at_call = Some(world.calls + 1));
        assert!(self.pass(settings).is_none(), "it ended before the crash");
    }

    fn replicas_on(&self, broker: i32) -> usize {
        self.world.kafka.parts.iter().filter(|part| part.meta.replicas.contains(&BrokerId(broker))).count()
    }

    fn judge_the_end(&mut self) {
        self.world.pass(70 * SECOND);
        self.world.referee.judge_the_end(&self.world.kafka, self.world.state());
    }
}

#[test]
fn after_a_crash_at_any_call_the_next_pass_ends_with_one_run_done_and_its_reason_on_record() {
    let mut whole = with_an_empty_broker(0);
    assert_eq!(whole.pass_after(0).result(), PassResult::Done);
    assert!(whole.world.calls > 60 && whole.replicas_on(4) == 4, "{} calls", whole.world.calls);
    for call in 1..=whole.world.calls {
        let mut machine = with_an_empty_broker(0);
        machine.world.crash_at_call = Some(call);
        assert!(machine.pass(settings()).is_none());
        assert_eq!(machine.pass_after(5).result(), PassResult::Done, "call {call}");
        machine.judge_the_end();
        assert!(machine.runs.len() == 1 && machine.world.state().is_success(), "call {call}");
        assert_eq!(machine.replicas_on(4), 4, "call {call}");
        assert!(machine.history.iter().flat_map(|pass| &pass.steps).any(|step| step.run == Some(1)), "call {call}");
    }
}

#[test]
fn a_pass_that_only_reports_changes_nothing_and_proposes_the_plan() {
    let mut machine = with_an_empty_broker(0);
    let report = machine.pass(PassSettings { applies: false, ..settings() }).unwrap();
    assert_eq!((report.pass.steps.len(), machine.runs.len(), machine.replicas_on(4)), (1, 0, 0));
    let proposal = machine.proposal.clone().unwrap();
    assert_eq!(proposal.reassignments().count(), 4);

    // A plan made anew would at least have another time.
    machine.world.pass(60 * SECOND);
    machine.pass(PassSettings { applies: false, ..settings() }).unwrap();
    assert_eq!(machine.proposal, Some(proposal));
    machine.pause = Some(Pause::default());
    machine.pass(PassSettings { applies: false, ..settings() }).unwrap();
    assert_eq!(machine.proposal, None);
}

#[test]
fn a_pause_leaves_an_interrupted_run_alone_and_says_that_it_is_there() {
    let mut machine = with_an_empty_broker(0);
    machine.crash_during_a_pass(3, settings());
    machine.pause = Some(Pause::default());
    assert_eq!(holds(&machine.pass_after(5)), [Hold::Paused, Hold::Busy]);
    assert!(!machine.world.state().is_finished());
    machine.pause = None;
    assert!(machine.pass_after(5).pass.steps[0].resumes && machine.world.state().is_success());
}

#[test]
fn a_persons_cancel_holds_the_next_pass_and_a_restart_of_the_service_does_not() {
    for (reason, runs) in [(StopReason::Cancel, 1), (StopReason::Interrupt, 1), (StopReason::Shutdown, 2)] {
        let mut machine = with_an_empty_broker(0);
        machine.world.after(2 * SECOND, |world| world.commands.push_back(Command::Cancel(reason)));
        machine.pass_after(0);
        let next = machine.pass_after(120);
        assert_eq!((machine.runs.len(), holds(&next).contains(&Hold::Cancelled)), (runs, runs == 1));
    }
}

/// Five brokers hold 6 replicas each, of different sizes, so that moves end at different times.
fn about_to_drain(broker: i32) -> (Machine, ballast_model::Plan) {
    let add =
        |it: Sketch, n: i32| it.partition("t", &[n, n + 1, n + 2].map(|id| id % 5 + 1), (10 + 2 * n as u64) * MIB);
    let machine =
        Machine::new(World::new(&(0..10).fold(Sketch::brokers(&[""; 5], 400 * MIB), add).build(), Rng::with_seed(0)));
    let drain = vec![Site { broker: BrokerId(broker), log_dir: None }];
    let plan = ballast_planner::drain(&machine.world.snapshot(), &Options { drain, ..settings().policy.options });
    (machine, plan.expect("there is room"))
}

#[test]
fn a_drained_broker_stays_empty_through_later_runs_until_a_persons_plan_uses_it() {
    let (mut machine, drain) = about_to_drain(5);
    machine.apply(&drain);
    let report = machine.pass_after(120);
    assert_eq!((holds(&report), machine.replicas_on(5)), (vec![], 0));

    machine.world.kafka.kill(BrokerId(1));
    (0..8).for_each(|_| _ = machine.pass_after(60));
    assert_eq!((machine.replicas_on(1), machine.replicas_on(5)), (0, 0));
    assert_eq!(machine.world.state().job().kind, Some(PlanKind::Repair));
    machine.runs.drain(..machine.runs.len() - 1);
    assert!(machine.pass_after(120).pass.steps.is_empty());

    let one_move = Options { max_moves: Some(1), ..settings().policy.options };
    machine.apply(&ballast_planner::rebalance(&machine.world.snapshot(), &one_move).unwrap());
    assert_eq!(machine.replicas_on(5), 1);
    machine.world.pass(120 * SECOND);
    let policy = Policy { cool_down: Duration::ZERO, ..settings().policy };
    machine.pass(PassSettings { policy, ..settings() }).unwrap();
    assert!(machine.replicas_on(5) > 1);
}

#[test]
fn a_cancelled_drain_counts_once_a_replica_has_left() {
    let mut seen = BTreeSet::new();
    for seconds in 0..20 {
        let (mut machine, drain) = about_to_drain(5);
        machine.world.after(seconds * SECOND, |world| world.commands.push_back(Command::Cancel(StopReason::Cancel)));
        machine.apply(&drain);
        let left = machine.replicas_on(5);
        assert_eq!(machine.world.state().drained().len(), usize::from(left < 6), "{seconds} s, {left} left");
        seen.insert(left);
    }
    assert!(seen.contains(&6) && seen.range(1..6).next().is_some(), "{seen:?}");
}

#[test]
fn a_pass_without_consent_backs_out_of_the_cut_that_a_crash_left() {
    let sketch = Sketch::brokers(&[""; 3], 700 * MIB).partition("t", &[1, 2, 3], 320 * MIB).partition(
        "t",
        &[1, 2, 3],
        320 * MIB,
    );
    let with_consent = || {
        let limit = RetentionLimit::Ms(6 * HOUR);
        let cuts = Some(Retention { limit, topics: vec!["t".to_owned()], ignore_groups: Vec::new(), by_config: false });
        PassSettings { policy: Policy { cuts, ..settings().policy }, ..settings() }
    };
    let start = || {
        let mut machine = Machine::new(World::new(&sketch.clone().build(), Rng::with_seed(0)));
        machine.world.kafka.keep_records(60 * SECOND);
        machine.world.pass(1);
        machine
    };
    let has_cut = |machine: &Machine| machine.world.kafka.parts.iter().any(|part| part.records.start > 0);
    let mut whole = start();
    whole.pass(with_consent()).unwrap();
    assert!(has_cut(&whole));

    let crashed = (1..).map(|call| {
        let mut machine = start();
        machine.world.crash_at_call = Some(call);
        assert!(machine.pass(with_consent()).is_none());
        machine
    });
    let mut backed_out = 0;
    for mut machine in crashed.take_while(|machine| !has_cut(machine)).filter(|machine| !machine.runs.is_empty()) {
        machine.pass_after(5);
        assert!(!has_cut(&machine) && machine.world.state().stopping() == Some(&StopReason::NoConsent));
        backed_out += 1;
    }
    assert!(backed_out > 3);
}

/// Passes come every minute through crashes and failed requests, while a broker restarts or dies.
fn simulate(seed: u64, is_traced: bool) -> BTreeSet<&'static str> {
    let mut machine = with_an_empty_broker(seed);
    let world = &mut machine.world;
    world.is_traced = is_traced;
    world.weather =
        Weather { crash: 15, journal_failure: 5, failed_read: 20, failed_request: 30, ..Weather::default() };
    let (victim, at, returns) = (BrokerId(world.rng.i32(1..=3)), world.rng.u64(1..90 * SECOND), world.rng.bool());
    world.after(at, move |world| world.kafka.kill(victim));
    if returns {
        world.after(at + 30 * SECOND, move |world| world.kafka.restart(victim));
    }
    for round in 0..24 {
        machine.world.weather = if round < 10 { machine.world.weather } else { Weather::default() };
        let wait = if machine.pass(settings()).is_some() { 60 } else { 5 };
        machine.world.pass(wait * SECOND);
    }

    let last = machine.pass_after(0);
    assert!(last.pass.steps.is_empty() && last.pass.failure.is_none(), "{:?}", last.pass);
    let repairs = machine.runs.iter().filter(|(run, _)| run.job().kind == Some(PlanKind::Repair)).count();
    assert!(
        if returns { repairs == 0 } else { machine.replicas_on(victim.0) == 0 },
        "{repairs} repairs, {:?}",
        last.pass
    );
    assert!(machine.world.kafka.parts.iter().all(|part| part.meta.isr.len() == 3 && !part.meta.is_moving()));
    let was_resumed = machine.history.iter().flat_map(|pass| &pass.steps).any(|step| step.resumes);
    let is_the_dead_brokers = |setting: &Setting| !returns && setting.owner == Owner::Broker(victim);
    if let Some(newest) = &machine.world.journal {
        machine.world.referee.judge_outcomes(&machine.world.kafka, newest);
        assert!(newest.is_finished() && newest.owed().all(|claim| is_the_dead_brokers(&claim.setting)));
    }
    assert!(machine.world.kafka.settings().all(|(setting, _)| is_the_dead_brokers(setting)));
    let mut reached = machine.world.reached;
    reached.extend([(repairs > 0).then_some("repair"), was_resumed.then_some("resumed")].into_iter().flatten());
    reached
}

#[test]
fn passes_that_crash_still_repair_a_dead_broker_and_never_one_that_restarted() {
    // Each of these plans many times, so it takes as long as dozens of single runs.
    let (first, count) = (seeds().start, seeds().count().div_ceil(25) as u64);
    assert_all_reached(
        &["repair", "resumed", "crash", "late request", "journal failure"],
        &for_each(first..first + count, simulate),
    );
}
