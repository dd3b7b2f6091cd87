//! Times `gather` on 300 brokers of 10,000 replicas each. docs/benchmarks.md says what is in the figures.
//!
//! `cargo bench -p ballast-gather --bench gather [-- CASE...]`, where a case is receive, gather or hung.

#[path = "../tests/crowd/mod.rs"]
mod crowd;

use std::time::Instant;

use ballast_gather::{AgentAccess, gather};
use ballast_model::{Bytes, Snapshot};
use ballast_proto::WatchUsageRequest;
use ballast_proto::usage_chunk::Part;
use futures::future::try_join_all;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use self::crowd::{Crowd, FOLDER_BYTES, Shape};

/// As in `ballast`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SHAPE: Shape = Shape { brokers: 300, replicas_each: 10_000 };
/// Each with how often it is run.
const CASES: [(&str, usize); 3] = [("receive", 3), ("gather", 3), ("hung", 1)];

/// In seconds.
struct Clocks {
    wall: Instant,
    process: f64,
    fakes: f64,
}

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let (crowd, runtime) = (Crowd::start(SHAPE), tokio::runtime::Runtime::new().expect("a runtime"));
    println!("{:8} {:>8} {:>16} {:>11}", "case", "wall", "coordinator CPU", "fakes' CPU");
    for (case, times) in CASES.into_iter().filter(|(case, _)| chosen.is_empty() || chosen.iter().any(|it| it == case)) {
        (0..times).for_each(|_| runtime.block_on(measure(&crowd, case)));
    }
}

async fn measure(crowd: &Crowd, case: &str) {
    let (before, hung) = (Clocks::read(crowd).await, (case == "hung").then_some(0));
    let snapshot = if case == "receive" {
        assert_eq!(receive(crowd).await, SHAPE.brokers * SHAPE.replicas_each);
        None
    } else {
        Some(gather(&crowd.connect().await, &crowd.settings(hung), &|_| {}).await.expect("a snapshot"))
    };
    let after = Clocks::read(crowd).await;
    let (wall, fakes) = ((after.wall - before.wall).as_secs_f64(), after.fakes - before.fakes);
    println!("{case:8} {wall:>6.2} s {:>14.2} s {fakes:>9.2} s", after.process - before.process - fakes);
    if let Some(snapshot) = snapshot {
        let answering = SHAPE.brokers - usize::from(hung.is_some());
        assert_eq!(sized_by_agents(&snapshot), answering * SHAPE.replicas_each, "{:?}", snapshot.warnings);
    }
}

/// The peer: it decodes the same streams, keeps nothing and asks Kafka nothing. Returns how many folders came.
async fn receive(crowd: &Crowd) -> usize {
    let count = |address: String| async move {
        let mut chunks = AgentAccess::default().watch(&address, WatchUsageRequest::default()).await.expect("an agent");
        let mut folders = 0;
        while let Some(chunk) = chunks.message().await.expect("a chunk") {
            folders += if let Some(Part::Folders(batch)) = chunk.part { batch.folders.len() } else { 0 };
        }
        folders
    };
    let tasks = crowd.agents.iter().map(|address| tokio::spawn(count(address.clone())));
    try_join_all(tasks).await.expect("whole streams").into_iter().sum()
}

fn sized_by_agents(snapshot: &Snapshot) -> usize {
    let replicas = snapshot.partitions().flat_map(|(_, partition)| &partition.replicas);
    replicas.filter(|replica| replica.bytes == Some(Bytes(FOLDER_BYTES))).count()
}

impl Clocks {
    async fn read(crowd: &Crowd) -> Self {
        let fakes = crowd.fakes.spawn(async { cpu_seconds(UsageWho::RUSAGE_THREAD) }).await.expect("the fakes' thread");
        Self { wall: Instant::now(), process: cpu_seconds(UsageWho::RUSAGE_SELF), fakes }
    }
}

fn cpu_seconds(who: UsageWho) -> f64 {
    let usage = getrusage(who).expect("the CPU time");
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
}
