//! Times `ballast apply` beside Kafka's own tools on idle brokers, and fails if it misses a target.

mod large;
mod plan;
mod small;
mod targets;
mod topics;

use std::process::ExitCode;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::{Cluster, Recipe};

use crate::small::Job;
use crate::targets::Misses;

const USAGE: &str = "ballast-apply-bench [--partitions=COUNT] [large] [drain] [factor] [leaders]";

struct Choice {
    has_large: bool,
    jobs: Vec<Job>,
    /// Of the near-empty ones.
    partitions: usize,
}

fn main() -> ExitCode {
    match choose(env::args().skip(1)).and_then(|choice| run(&choice)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn choose(arguments: impl Iterator<Item = String>) -> Result<Choice> {
    let mut choice = Choice { has_large: false, jobs: Vec::new(), partitions: 1500 };
    for argument in arguments {
        if let Some(count) = argument.strip_prefix("--partitions=") {
            choice.partitions = count.parse().with_context(|| format!("{count:?} is no count; write {USAGE}"))?;
            ensure!(choice.partitions >= small::FEWEST, "give at least {} partitions", small::FEWEST);
        } else if let Some(job) = Job::ALL.into_iter().find(|job| job.name() == argument) {
            choice.jobs.push(job);
        } else if argument == "large" {
            choice.has_large = true;
        } else {
            bail!("unknown argument {argument:?}; write {USAGE}");
        }
    }
    if !choice.has_large && choice.jobs.is_empty() {
        (choice.has_large, choice.jobs) = (true, Job::ALL.to_vec());
    }
    Ok(choice)
}

fn run(choice: &Choice) -> Result<()> {
    let recipe = Recipe::default().brokers_in_racks(&["a", "b", "c", "d"]).disk_size(Bytes::mib(1024)).with_agents();
    // Fetches are as Kafka's defaults have them, not as small and quick as the tests'.
    let recipe = recipe.setting("replica.fetch.max.bytes", "1048576").setting("replica.fetch.backoff.ms", "1000");
    let cluster = Cluster::start(&recipe.setting("replica.lag.time.max.ms", "30000").heap(Bytes::mib(512)))?;
    println!("Four brokers on {} cores", thread::available_parallelism()?);
    let mut misses = Misses::default();
    if choice.has_large {
        large::compare(&cluster, &mut misses)?;
    }
    if !choice.jobs.is_empty() {
        small::compare(&cluster, &choice.jobs, choice.partitions, &mut misses)?;
    }
    misses.ensure_none()
}
