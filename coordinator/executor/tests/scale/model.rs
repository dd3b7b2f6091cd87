//! A healthy Kafka that holds tens of thousands of small partitions, and counts what a run asks of it.
//!
//! The simulation's own model judges every rule at every step, which is too slow at this size.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use ballast_executor::{
    Assignment, Cluster, Command, Host, Inheritance, Journal, Key, Limits, Owner, Progress, Reading, Record,
    RequestError, Setting, State, Value, prepare, run,
};
use ballast_model::{
    BrokerId, CutOffset, MoveLimits, Options, Place, Plan, Reassignment, Replica, RetentionLimit, Snapshot, Topic,
    TopicPartition, throttle,
};
use ballast_test_support::Sketch;

const LONGEST_VALUE: usize = 32_767;
const COPY_TIME: Duration = Duration::from_secs(1);
const LOOK_TIME: Duration = Duration::from_millis(100);

#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Cost {
    pub requests: usize,
    /// The partitions in all replies.
    pub partitions_read: usize,
    pub syncs: usize,
    /// The executor's own, without the model's.
    #[allow(dead_code, reason = "only the benchmark reads it")]
    pub cpu: Duration,
}

struct Kafka {
    all: Snapshot,
    /// When each running move ends.
    moving: BTreeMap<TopicPartition, Duration>,
    settings: BTreeMap<Setting, String>,
    now: Duration,
    cost: Cost,
    own_time: Duration,
}

#[derive(Clone, Copy)]
struct Port<'a>(&'a RefCell<Kafka>);

/// Drains broker 1 of so many partitions, in topics of that size.
pub(crate) fn drain(moves: usize, topic_size: usize) -> Cost {
    let followed = |sketch: Sketch, number: usize| {
        sketch.partition(
            &format!("t{:05}", number / topic_size),
            &[2 + number as i32 % 3, 1],
            1024 + number as u64 % 97,
        )
    };
    let all = (0..moves).fold(Sketch::brokers(&[""; 6], 1 << 40), followed).build();
    let entries = all.partitions().map(|(topic, it)| {
        let replicas = vec![it.replicas[0].broker, BrokerId(5 + it.id % 2)];
        Reassignment::to_brokers(TopicPartition::new(&topic.name, it.id), replicas)
    });
    let plan = Plan { waves: vec![entries.collect()], info: None };
    let (moving, settings, cost) = (BTreeMap::new(), BTreeMap::new(), Cost::default());
    let kafka = RefCell::new(Kafka { all, moving, settings, now: Duration::ZERO, cost, own_time: Duration::ZERO });
    let began = Instant::now();
    let job = prepare(&kafka.borrow().all, &plan, &Options::default(), Limits::default(), Inheritance::default()).job;
    let report = run(State::new(job), &mut Port(&kafka), &mut Port(&kafka), &mut Port(&kafka));
    let (elapsed, kafka) = (began.elapsed(), kafka.into_inner());
    assert!(report.state.is_success() && kafka.settings.is_empty(), "{:?}", report.failure);
    assert!(kafka.all.partitions().all(|(_, partition)| partition.replica(BrokerId(1)).is_none()));
    Cost { cpu: elapsed - kafka.own_time, ..kafka.cost }
}

impl Kafka {
    fn partition(&mut self, name: &TopicPartition) -> &mut ballast_model::Partition {
        let topic = self.all.topic_position(&name.topic).expect("it is sketched");
        &mut self.all.topics[topic].partitions[name.partition as usize]
    }

    fn end_moves(&mut self) {
        let now = self.now;
        for (name, _) in self.moving.extract_if(.., |_, end| *end <= now).collect::<Vec<_>>() {
            let partition = self.partition(&name);
            let old = partition.replicas.pop().expect("the one that leaves is last");
            partition.replicas[1] = Replica { broker: partition.replicas[1].broker, ..old };
            (partition.isr, partition.adding, partition.removing) = (partition.brokers().collect(), vec![], vec![]);
        }
    }

    fn view(&self, wanted: &[TopicPartition]) -> Snapshot {
        let names: Vec<_> = wanted.iter().chain(self.moving.keys()).collect::<BTreeSet<_>>().into_iter().collect();
        let topics = names.chunk_by(|a, b| a.topic == b.topic).map(|names| {
            let partitions = names.iter().filter_map(|name| self.all.partition(name).cloned()).collect();
            let id = self.all.topic(&names[0].topic).and_then(|topic| topic.id.clone());
            Topic { name: names[0].topic.clone(), id, min_isr: Some(1), partitions, ..Topic::default() }
        });
        self.all.with(self.all.brokers.clone(), topics.collect())
    }
}

impl Port<'_> {
    fn request<T>(self, serve: impl FnOnce(&mut Kafka) -> T) -> T {
        let (kafka, began) = (&mut *self.0.borrow_mut(), Instant::now());
        kafka.cost.requests += 1;
        let reply = serve(kafka);
        kafka.own_time += began.elapsed();
        reply
    }
}

impl Cluster for Port<'_> {
    fn observe(&mut self, partitions: Option<&[TopicPartition]>) -> Result<Snapshot, RequestError> {
        self.request(|kafka| {
            kafka.now += LOOK_TIME;
            kafka.end_moves();
            let view = partitions.map_or_else(|| kafka.all.clone(), |wanted| kafka.view(wanted));
            kafka.cost.partitions_read += view.partitions().count();
            Ok(view)
        })
    }

    fn reassign(&mut self, assignments: &[Assignment]) -> Vec<Result<(), RequestError>> {
        assert!(assignments.len() <= MoveLimits::MOVES_PER_REQUEST);
        self.request(|kafka| {
            for Assignment { name, replicas, .. } in assignments {
                let list =
                    &kafka.settings[&Setting { owner: Owner::Topic(name.topic.clone()), key: Key::FollowerReplicas }];
                let entry = throttle::entry(name.partition, replicas[1]);
                assert!(throttle::entries(list).any(|it| it == entry), "{name} starts unthrottled");
                let partition = kafka.partition(name);
                partition.replicas.insert(1, Replica::on(replicas[1]));
                (partition.adding, partition.removing) = (vec![replicas[1]], vec![BrokerId(1)]);
                kafka.moving.insert(name.clone(), kafka.now + COPY_TIME);
            }
            vec![Ok(()); assignments.len()]
        })
    }

    fn read_settings(&mut self, owners: &[Owner]) -> Vec<Reading> {
        self.request(|kafka| {
            let read = |owner: &Owner| {
                let keys = Key::OF_BROKERS.into_iter().chain(Key::OF_TOPICS);
                let value =
                    |key| Some((key, Value::Set(kafka.settings.get(&Setting { owner: owner.clone(), key })?.clone())));
                Reading::Values(keys.filter_map(value).collect())
            };
            owners.iter().map(read).collect()
        })
    }

    fn write_settings(&mut self, writes: &[(Setting, Option<String>)]) -> Vec<Result<(), RequestError>> {
        self.request(|kafka| {
            for (setting, value) in writes {
                assert!(value.as_ref().is_none_or(|value| value.len() <= LONGEST_VALUE), "{setting} is too long");
                kafka.settings.remove(setting);
                kafka.settings.extend(value.clone().map(|value| (setting.clone(), value)));
            }
            vec![Ok(()); writes.len()]
        })
    }

    fn cancel(&mut self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>> {
        panic!("{} is healthy, and is cancelled", names[0])
    }

    fn elect(&mut self, _: &[TopicPartition]) -> Vec<Result<(), RequestError>> {
        unreachable!("only followers move")
    }

    fn uses_zookeeper(&mut self) -> Result<bool, RequestError> {
        unreachable!("no follower is stuck")
    }

    fn pin(&mut self, _: &[(TopicPartition, Place)]) -> Vec<Result<(), RequestError>> {
        unreachable!("each broker has one log dir")
    }

    fn history(&mut self, _: &str, _: Option<RetentionLimit>) -> Result<Option<Topic>, RequestError> {
        unreachable!("nothing is cut")
    }

    fn delete_records(&mut self, _: &TopicPartition, _: CutOffset) -> Result<(), RequestError> {
        unreachable!("nothing is cut")
    }
}

impl Journal for Port<'_> {
    fn append(&mut self, _: &[Record]) -> std::io::Result<()> {
        self.0.borrow_mut().cost.syncs += 1;
        Ok(())
    }
}

impl Host for Port<'_> {
    fn now(&self) -> Duration {
        self.0.borrow().now
    }

    fn wait(&mut self, longest: Duration) -> Option<Command> {
        self.0.borrow_mut().now += longest;
        None
    }

    fn tell(&mut self, _: &[Record]) {}

    fn show(&mut self, _: &Progress) {}
}
