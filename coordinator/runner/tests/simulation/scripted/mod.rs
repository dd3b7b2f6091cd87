//! One story for each trap and each promise. The simulation's rules are judged throughout each of them too.

mod batches;
mod crashes;
mod cuts;
mod drift;
mod elections;
mod guard;
mod leaders;
mod left_running;
mod log_dirs;
mod pace;
mod rates;
mod repairs;
mod restarts;
mod settings;
mod stuck;
mod tiered;
mod timers;
mod traps;

use std::time::Duration;

use ballast_executor::{Command, Key, Limits, Outcome, Owner, Record, Setting, Stage};
use ballast_model::{BrokerId, MoveLimits, Options, Plan, Rate, Reassignment, TopicPartition};
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::kafka::{MIB, Millis, SECOND};
use crate::world::World;

const DISK: u64 = 10_000 * MIB;

fn ids(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}

fn five_brokers() -> Sketch {
    Sketch::brokers(&[""; 5], DISK)
}

fn world_of(sketch: Sketch) -> World {
    let mut world = World::new(&sketch.build(), Rng::with_seed(0));
    world.is_traced = true;
    world
}

/// `t-0` on brokers 1, 2 and 3, which takes 30 seconds to copy.
fn one_partition() -> World {
    world_of(five_brokers().partition("t", &[1, 2, 3], 300 * MIB))
}

fn options() -> Options {
    Options { throttle: Rate(10 * MIB), ..Options::default() }
}

fn limits() -> Limits {
    Limits { stall_timeout: Duration::from_secs(60), patience: Duration::from_secs(200), ..Limits::default() }
}

fn at_most(moves: usize) -> Limits {
    Limits { moves: MoveLimits { moves_in_cluster: Some(moves), ..MoveLimits::default() }, ..limits() }
}

/// A target for each of the first partitions of `t`.
fn file(targets: &[&[i32]]) -> Plan {
    let entry = |(target, id): (&&[i32], i32)| Reassignment::to_brokers(TopicPartition::new("t", id), ids(target));
    Plan { waves: vec![targets.iter().zip(0..).map(entry).collect()], info: None }
}

fn rate_of(broker: i32, key: Key) -> Setting {
    Setting { owner: Owner::Broker(BrokerId(broker)), key }
}

fn list(key: Key) -> Setting {
    Setting { owner: Owner::Topic("t".to_owned()), key }
}

impl World {
    fn accept(&mut self, plan: &Plan) {
        self.approve(plan, &options(), limits()).expect("it is not refused");
    }

    /// Runs to the end, waits out any late request, and judges how all was left.
    fn finish(&mut self) {
        assert_eq!(self.run().expect("it does not crash").failure, None);
        self.pass(70 * SECOND);
        self.referee.judge_the_end(&self.kafka, self.state());
    }

    fn apply(&mut self, targets: &[&[i32]]) {
        self.accept(&file(targets));
        self.finish();
    }

    fn at(&mut self, seconds: Millis, event: impl FnOnce(&mut Self) + Send + 'static) {
        self.after(seconds * SECOND, event);
    }

    fn cancel_at(&mut self, seconds: Millis) {
        self.at(seconds, |world| world.commands.push_back(Command::Cancel("interrupted".to_owned().into())));
    }

    fn crash_at(&mut self, seconds: Millis) {
        self.at(seconds, |world| world.crash_at_call = Some(world.calls + 1));
        assert!(self.run().is_none(), "it ended before the crash");
    }

    /// Crashes at a call, and is then resumed or cancelled.
    fn crashed_and_finished(mut self, call: u32, cancels: bool) -> Self {
        self.crash_at_call = Some(call);
        assert!(self.run().is_none());
        self.commands.extend(cancels.then(|| Command::Cancel("by hand".to_owned().into())));
        self.finish();
        self
    }

    fn set(&mut self, setting: &Setting, value: &str) {
        self.set_by_hand(setting, Some(value), Some(value));
    }

    fn replicas(&self, part: usize) -> Vec<i32> {
        self.kafka.parts[part].meta.replicas.iter().map(|broker| broker.0).collect()
    }

    fn outcomes(&self) -> Vec<String> {
        let text = |stage: &Stage| if let Stage::Ended(outcome) = stage { outcome.to_string() } else { "open".into() };
        self.state().tasks().map(|(_, stage)| text(stage)).collect()
    }

    #[track_caller]
    fn assert_outcome(&self, kind: &str, words: &str) {
        let outcome = &self.outcomes()[0];
        assert!(outcome.starts_with(kind) && outcome.contains(words), "{outcome}");
    }

    /// The second at which the operator was first told these words.
    #[track_caller]
    fn told_at(&self, words: &str) -> Millis {
        let found = self.told.iter().find(|(_, record)| record.to_string().contains(words));
        found.unwrap_or_else(|| panic!("nothing says {words:?}")).0 / SECOND
    }

    fn has_started_a_move(&self) -> bool {
        self.told.iter().any(|(_, record)| matches!(record, Record::Starting { .. }))
    }

    fn is_all_done(&self) -> bool {
        self.state().tasks().all(|(_, stage)| *stage == Stage::Ended(Outcome::Done))
    }
}
