//! Jobs on many near-empty partitions, where the time goes into requests and not into copying.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ballast_tests::{BrokerId, Client, Cluster, ConnectionLog, Placement, Tool, wait_until};
use futures::executor::block_on;
use futures::future::try_join_all;
use rdkafka::producer::{FutureProducer, FutureRecord};

use crate::plan::{Plan, run, seconds_of};
use crate::targets::{CONNECTIONS_TO_A_BROKER, ESTIMATE_OVER_TIME, Misses, TIME_OVER_STOCK, load_average};
use crate::topics::{self, Placements};

/// Every pair of brokers. With the lower id first, broker 1 leads half of the partitions and broker 4 none.
const PAIRS: [[BrokerId; 2]; 6] = [[1, 2], [3, 4], [1, 3], [2, 4], [1, 4], [2, 3]];
pub(crate) const FEWEST: usize = 4 * PAIRS.len();
const RECORD: [u8; 1024] = [b'x'; 1024];
/// Ballast's default, in bytes a second. Both contenders set it and remove it.
const THROTTLE: &str = "52428800";
/// For the brokers to finish what creating the topics set off.
const REST: Duration = Duration::from_secs(3);
/// Minutes of them: only moves that hang should reach it.
const MOST_VERIFIES: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Job {
    Drain,
    Factor,
    Leaders,
}

impl Job {
    pub(crate) const ALL: [Self; 3] = [Self::Drain, Self::Factor, Self::Leaders];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Drain => "drain",
            Self::Factor => "factor",
            Self::Leaders => "leaders",
        }
    }

    /// A change of factor is planned for one topic.
    fn partitions_of_a_topic(self) -> usize {
        if self == Self::Factor { usize::MAX } else { 50 }
    }

    fn plan(self, cluster: &Cluster) -> Result<Plan> {
        match self {
            Self::Drain => Plan::make(cluster, &["drain", "4", "--throttle", THROTTLE]),
            Self::Factor => Plan::make(cluster, &["replication", "small00", "3", "--throttle", THROTTLE]),
            Self::Leaders => Plan::make(cluster, &["leaders"]),
        }
    }
}

pub(crate) fn compare(cluster: &Cluster, jobs: &[Job], partitions: usize, misses: &mut Misses) -> Result<()> {
    println!("\n{partitions} near-empty partitions");
    warm_up(cluster, partitions)?;
    println!("Job      Moves     apply     Stock  Ratio  Estimate  Estimate/took  Connections by broker  Load");
    jobs.iter().try_for_each(|job| measure(cluster, *job, partitions, misses).context(job.name()))
}

/// Whoever went first would otherwise pay for the brokers' compiling of their code.
fn warm_up(cluster: &Cluster, partitions: usize) -> Result<()> {
    fill(&cluster.client()?, partitions, Job::Drain.partitions_of_a_topic())?;
    stock_tools(cluster, Job::Drain, &Job::Drain.plan(cluster)?)?;
    topics::delete_all(cluster)
}

fn measure(cluster: &Cluster, job: Job, partitions: usize, misses: &mut Misses) -> Result<()> {
    let (client, log) = (cluster.client()?, ConnectionLog::new()?);
    fill(&client, partitions, job.partitions_of_a_topic())?;
    let plan = job.plan(cluster)?;
    let mut apply = log.trace(&plan.apply_command(cluster)?);
    let ours = seconds_of(|| run(&mut apply).map(drop))?;
    wait_until("the metadata shows what `apply` did", || Ok(client.placements()? == plan.after))?;
    let connections = cluster.brokers().iter().map(|broker| log.count(broker.address)).collect::<Result<Vec<_>>>()?;
    let most = connections.iter().copied().max().unwrap_or_default();
    ensure!(most > 0, "strace saw no connection, so its log was misread");
    topics::delete_all(cluster)?;

    fill(&client, partitions, job.partitions_of_a_topic())?;
    let stock = seconds_of(|| stock_tools(cluster, job, &plan))?;
    // The stock tool leaves a leader that stays in the list to the next election.
    let is_as_planned = |now: Placements| match job {
        Job::Leaders => now == plan.after,
        Job::Drain | Job::Factor => now.values().map(|it| &it.replicas).eq(plan.after.values().map(|it| &it.replicas)),
    };
    wait_until("the metadata shows what the stock tools did", || client.placements().map(is_as_planned))?;

    let (name, estimate, load) = (job.name(), plan.estimated_seconds, load_average()?);
    let connections = connections.iter().map(usize::to_string).collect::<Vec<_>>().join(" ");
    println!(
        "{name:<8} {:>5} {ours:>7.1} s {stock:>7.1} s {:>6.2} {estimate:>7.0} s {:>14.2}  {connections:<21}  {load}",
        plan.moves,
        ours / stock,
        estimate / ours
    );
    misses.judge(name, "the time over the stock tools'", ours / stock, TIME_OVER_STOCK);
    misses.judge(name, "the estimate over the time", estimate / ours, ESTIMATE_OVER_TIME);
    misses.judge(name, "the most connections to one broker", most as f64, CONNECTIONS_TO_A_BROKER);
    topics::delete_all(cluster)
}

/// From `--execute` to the end of the `--verify` that finds all complete, and then of the election.
fn stock_tools(cluster: &Cluster, job: Job, plan: &Plan) -> Result<()> {
    let reassign = |flags: &[&str]| {
        run(cluster.tool(Tool::REASSIGN_PARTITIONS).args(flags).arg("--reassignment-json-file").arg(&plan.file))
    };
    reassign(if job == Job::Leaders { &["--execute"] } else { &["--execute", "--throttle", THROTTLE] })?;
    let mut verifies = 1;
    while reassign(&["--verify"])?.matches(" is complete").count() < plan.moves {
        verifies += 1;
        ensure!(verifies <= MOST_VERIFIES, "the stock tool's moves do not end");
    }
    if job == Job::Leaders {
        run(cluster.tool(Tool::LEADER_ELECTION).args(["--election-type", "preferred", "--all-topic-partitions"]))?;
    }
    Ok(())
}

/// Makes the same topics each time, with two replicas and one record in each partition.
fn fill(client: &Client, partitions: usize, of_a_topic: usize) -> Result<()> {
    let lists: Vec<Vec<BrokerId>> = PAIRS.iter().cycle().take(partitions).map(|pair| pair.to_vec()).collect();
    let topics: Vec<_> = (0..).map(|id| format!("small{id:02}")).zip(lists.chunks(of_a_topic)).collect();
    topics.iter().try_for_each(|(topic, lists)| client.create_empty_topic(topic, lists, &[]))?;

    let producer: FutureProducer = client.config().set("acks", "all").create()?;
    let (mut expected, mut deliveries) = (BTreeMap::new(), Vec::new());
    for (topic, lists) in &topics {
        for (id, replicas) in (0..).zip(*lists) {
            expected.insert(format!("{topic}-{id}"), Placement::healthy(replicas));
            let record = FutureRecord::<(), _>::to(topic).partition(id).payload(&RECORD);
            deliveries.push(producer.send_result(record).map_err(|(error, _)| error)?);
        }
    }
    for delivery in block_on(try_join_all(deliveries))? {
        delivery.map_err(|(error, _)| error)?;
    }
    wait_until("every partition is in sync, and led by its first replica", || Ok(client.placements()? == expected))?;
    thread::sleep(REST);
    Ok(())
}
