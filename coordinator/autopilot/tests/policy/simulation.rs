//! Ninety days with the real policy, planner and checker. `SIM_SEEDS` and `SIM_FIRST` choose the seeds,
//! and `SIM_TRACE` prints each decision.

use std::collections::BTreeMap;
use std::ops::Range;

use ballast_autopilot::{PastRun, Policy};
use ballast_model::{BrokerId, Bytes, Direction, Plan, PlanKind, TopicPartition, Traffic};

use crate::support::{Pilot, minute, run, windows};
use crate::world::World;

const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;
const END: i64 = 90 * DAY;
const DAILY_BUDGET: Bytes = Bytes::gib(1024);

#[derive(Clone, Copy)]
enum Event {
    /// It lands on one broker of each rack, and grows fast.
    NewTopic,
    Stop(i32),
    Start(i32),
    Death(i32),
    /// The dead broker is replaced by an empty one, and each rack gains another.
    ScaleOut,
}

struct Simulation {
    seed: u64,
    world: World,
    pilot: Pilot,
    /// In minutes.
    now: i64,
    events: Vec<(i64, Event)>,
    dead: Option<i32>,
    /// The first rebalance after this minute has one of its targets die, which tempts the repair to undo it.
    death_after: Option<i64>,
    left_at: BTreeMap<(TopicPartition, BrokerId), i64>,
    fullest: f64,
    floors: Bytes,
    elections: usize,
    /// Each topic's rates over their daily mean, by the minute. None leaves them unknown.
    pace: Option<fn(usize, i64) -> f64>,
}

impl Simulation {
    fn new(seed: u64, gib_per_day: f64) -> Self {
        let windows = windows(&["01:00-05:00"], "UTC");
        let mut simulation = Self {
            seed,
            world: World::new(seed, gib_per_day),
            pilot: Pilot::with(Policy { windows, bytes_per_day: Some(DAILY_BUDGET), ..Policy::default() }),
            now: 0,
            events: Vec::new(),
            dead: None,
            death_after: None,
            left_at: BTreeMap::new(),
            fullest: 0.0,
            floors: Bytes::ZERO,
            elections: 0,
            pace: None,
        };
        for month in 0..3 {
            let start = (30 * month + simulation.world.rng.i64(2..28)) * DAY + simulation.world.rng.i64(0..DAY);
            for (id, at) in (1..=9).map(|id| (id, start + 12 * i64::from(id))) {
                simulation.events.extend([(at, Event::Stop(id)), (at + 6, Event::Start(id))]);
            }
        }
        simulation
    }

    fn eventful(seed: u64) -> Self {
        let mut simulation = Self { death_after: Some(20 * DAY), ..Self::new(seed, 0.08) };
        for day in [3, 25, 50] {
            simulation.events.push((day * DAY + simulation.world.rng.i64(0..5 * DAY), Event::NewTopic));
        }
        simulation
    }

    /// The eight first topics have 1 MiB/s a partition.
    fn with_traffic(seed: u64, pace: fn(usize, i64) -> f64) -> Self {
        let mut simulation = Self { pace: Some(pace), ..Self::new(seed, 0.0) };
        (0..8).for_each(|topic| simulation.world.set_writes(topic, 1.0));
        simulation.pilot.policy.options.traffic = true;
        simulation
    }

    fn add_busy_topic(&mut self, partitions: usize, gib: f64, mib: f64, width: usize) {
        self.world.add_topic(partitions, gib, 0.0, width);
        self.world.set_writes(self.world.topic_count() - 1, mib);
    }

    /// How far from the mean the furthest broker is, by the daily means.
    fn unevenness(&mut self) -> f64 {
        self.world.paces.fill(1.0);
        let traffic = Traffic::of(&self.world.snapshot(), &Default::default()).unwrap();
        let bands = Direction::ALL.map(|direction| traffic.band(direction));
        bands.iter().flat_map(|it| [it.least, it.most].map(|rate| (it.over_mean(rate) - 1.0).abs())).fold(0.0, f64::max)
    }

    /// Asserts that all the work is done in the first two weeks, and returns the unevenness before and after.
    fn settle_traffic(&mut self, name: &str) -> (f64, f64) {
        self.advance_to(0);
        let before = self.unevenness();
        self.fly_until(14 * DAY);
        let first_runs = self.pilot.runs.len();
        self.fly_until(END);
        let (seed, copied, after) = (self.seed, self.copied(PlanKind::Rebalance, 0), self.unevenness());
        let (runs, elections) = (self.pilot.runs.len(), self.elections);
        println!("seed {seed}, {name}: {runs} runs, {copied}, {elections} elections, from {before:.2} to {after:.2}");
        assert!(first_runs > 0 && runs == first_runs, "seed {seed}: {first_runs} runs at first, and {runs} in all");
        (before, after)
    }

    fn advance_to(&mut self, time: i64) {
        self.world.grow((time - self.now) as f64 / DAY as f64);
        self.now = time;
        self.world.paces =
            self.pace.iter().flat_map(|pace| (0..self.world.topic_count()).map(|it| pace(it, time))).collect();
        self.events.sort_by_key(|&(at, _)| at);
        for (_, event) in self.events.extract_if(.., |(at, _)| *at <= time) {
            match event {
                Event::NewTopic => self.world.add_topic(9, 1.0, 0.5, 1),
                Event::Stop(id) => self.world.down.push(id),
                Event::Start(id) => self.world.down.retain(|&down| down != id || self.dead == Some(id)),
                Event::Death(id) => {
                    self.world.down.push(id);
                    self.dead = Some(id);
                }
                Event::ScaleOut => {
                    assert!(self.dead.is_some_and(|id| self.world.is_empty(id)), "seed {}: no repair", self.seed);
                    let dead = self.dead.take();
                    self.world.down.retain(|&id| Some(id) != dead);
                    self.world.brokers += 3;
                }
            }
        }
        self.fullest = self.fullest.max(self.world.fullest(&[]));
    }

    /// A pass every two hours, at each event, and when a hold ends.
    fn fly_until(&mut self, end: i64) {
        while self.now < end {
            let decision = self.pilot.pass_at(minute(self.now), self.world.snapshot());
            if std::env::var_os("SIM_TRACE").is_some() {
                let why = decision.action.iter().map(|action| &action.why);
                why.chain(decision.notes.iter().map(|note| &note.text))
                    .for_each(|text| println!("{}: {text}", minute(self.now)));
            }
            let recheck = decision.recheck_at.map(|at| (at.as_second() + 59) / 60);
            let next = self.events.iter().map(|&(at, _)| at).chain(recheck).fold(self.now + 2 * HOUR, i64::min);
            match decision.action {
                Some(action) => self.carry_out(&action.plan),
                None => self.advance_to(next),
            }
        }
    }

    fn carry_out(&mut self, plan: &Plan) {
        let (seed, began) = (self.seed, self.now);
        let (kind, summary) = (plan.info.as_ref().unwrap().kind, plan.summary().unwrap());
        assert!(self.world.down.iter().all(|&id| self.dead == Some(id)), "seed {seed}: a run began in a restart");
        self.pilot.memory.note_departures(plan, &self.pilot.policy);
        self.advance_to(began + 1 + summary.estimated_seconds as i64 / 60);
        for wave in &plan.waves {
            self.fullest = self.fullest.max(self.world.fullest(wave));
            for entry in wave {
                for broker in self.world.arrivals(entry) {
                    let left_at = self.left_at.get(&(entry.name.clone(), broker));
                    assert!(left_at.is_none_or(|at| began - at >= DAY), "seed {seed}: {} went back", entry.name);
                    if self.death_after.take_if(|after| began > *after).is_some() {
                        let at = self.now + HOUR;
                        self.events.extend([(at, Event::Death(broker.0)), (at + DAY / 2, Event::ScaleOut)]);
                    }
                }
                let left = self.world.reassign(entry);
                self.left_at.extend(left.into_iter().map(|broker| ((entry.name.clone(), broker), self.now)));
            }
        }
        let moved = plan.reassignments().map(|entry| entry.name.clone()).collect();
        self.pilot.runs.push(PastRun { moved, copied: summary.copied_bytes, ..run(kind, self.now, 0) });
        self.elections += plan.origins().iter().filter(|it| it.elect).count();
        self.floors += summary.floor_bytes;
        assert!(self.copied(PlanKind::Rebalance, self.now - DAY) <= DAILY_BUDGET, "seed {seed}: over budget");
    }

    fn copied(&self, kind: PlanKind, after: i64) -> Bytes {
        let runs = self.pilot.runs.iter().filter(|run| run.kind == Some(kind) && run.ended_at > minute(after));
        runs.map(|run| run.copied).sum()
    }
}

fn seeds() -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("SIM_FIRST", 0);
    first..first + number("SIM_SEEDS", 1)
}

#[test]
fn ninety_eventful_days_fill_no_disk_and_send_no_partition_back() {
    for seed in seeds() {
        let mut untended = Simulation::eventful(seed);
        (1..=90).for_each(|day| untended.advance_to(day * DAY));
        assert!(untended.fullest > 1.0, "seed {seed} is too gentle to prove anything");

        let mut tended = Simulation::eventful(seed);
        tended.fly_until(END);
        assert!(tended.fullest < 1.0, "seed {seed}: a disk filled");
        assert_eq!(tended.world.brokers, 12, "seed {seed}: no death and no scale-out");
        println!(
            "seed {seed}: {} runs, rebalanced {}, repaired {}, floors {}, written {}, fullest {:.0}% ({:.0}% untended)",
            tended.pilot.runs.len(),
            tended.copied(PlanKind::Rebalance, 0),
            tended.copied(PlanKind::Repair, 0),
            tended.floors,
            Bytes(tended.world.written as u64),
            100.0 * tended.fullest,
            100.0 * untended.fullest,
        );
    }
}

#[test]
fn a_steady_cluster_gets_no_moves_once_it_is_even() {
    for seed in seeds() {
        let mut steady = Simulation::new(seed, 0.0);
        // So that it starts uneven, and ends its first rebalance at the very edge of the band.
        steady.world.add_topic(9, 25.0, 0.0, 1);
        steady.fly_until(2 * DAY);
        let first_runs = steady.pilot.runs.len();
        steady.fly_until(2 * DAY + END);
        assert!(first_runs > 0, "seed {seed} began even");
        assert_eq!(steady.pilot.runs.len(), first_runs, "seed {seed}");
    }
}

/// Every other topic peaks at night.
fn daily_cycle(topic: usize, minute: i64) -> f64 {
    1.0 + 0.8 * (std::f64::consts::TAU * (minute as f64 / DAY as f64 + topic as f64 / 2.0)).sin()
}

/// Every fourth day, another topic is written twenty times as fast for six hours, in the window for rebalancing.
fn with_bursts(topic: usize, minute: i64) -> f64 {
    let is_bursting = minute % (4 * DAY) < 6 * HOUR && minute / (4 * DAY) % 8 == topic as i64;
    daily_cycle(topic, minute) * if is_bursting { 20.0 } else { 1.0 }
}

#[test]
fn ninety_days_of_daily_cycles_and_bursts_move_nothing_once_traffic_is_even() {
    for (seed, (name, pace)) in seeds()
        .flat_map(|seed| [("cycles", daily_cycle as fn(_, _) -> _), ("bursts", with_bursts)].map(|case| (seed, case)))
    {
        let mut simulation = Simulation::with_traffic(seed, pace);
        simulation.add_busy_topic(18, 1.0, 2.0, 1);
        let (before, after) = simulation.settle_traffic(name);
        assert!(before > 0.4 && after < 0.2, "seed {seed}: from {before} to {after}");
    }
}

#[test]
fn ninety_days_of_disks_and_traffic_that_pull_opposite_ways_end_in_a_truce() {
    for seed in seeds() {
        let mut simulation = Simulation::with_traffic(seed, daily_cycle);
        // Every pass in a window plans in vain, which takes time.
        simulation.pilot.policy.windows = windows(&["Sun 01:00-05:00"], "UTC");
        // Whoever holds the one is too full to be given more, and whoever holds the other is too busy.
        simulation.add_busy_topic(1, 300.0, 0.0, 1);
        simulation.add_busy_topic(1, 1.0, 40.0, 3);
        let (before, after) = simulation.settle_traffic("opposed");
        assert!(after > 0.1 && after <= before, "seed {seed}: from {before} to {after}");
    }
}
