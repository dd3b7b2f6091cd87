//! Runs `ballast plan` plainly, with `--traffic` and with `--copy-in-rack`, on the same clusters with rates.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ballast_model::{Direction, Plan, Rate, Reads, Snapshot, Writes};
use fastrand::Rng;

use crate::measure;
use crate::shapes::Shape;

const HOURS_KEPT: [u64; 5] = [12, 48, 168, 168, 720];
const GROUPS: [u64; 6] = [0, 1, 1, 2, 2, 5];
/// Producers spread a topic that would give one partition more than this share of a broker's writes.
const BUSIEST: f64 = 0.05;

pub(crate) fn compare_all(cases: &[(Shape, u64)]) -> Result<()> {
    print_row(["", "x floor", "crossing", "unsettled", "inbound", "outbound", "leaders", "seconds"]);
    cases.iter().try_for_each(|(shape, seed)| compare(shape, *seed))
}

fn compare(shape: &Shape, seed: u64) -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let [input, output] = ["snapshot.json", "plan.json"].map(|name| folder.path().join(name).display().to_string());
    let (snapshot, goal) = (with_rates(shape.generate(seed), seed), shape.goal_flag());
    fs::write(&input, serde_json::to_vec(&snapshot)?)?;
    println!("{}:{seed}", shape.name);
    for flag in [None, Some("--traffic"), Some("--copy-in-rack")] {
        let arguments: Vec<_> = ["plan", "--snapshot", &input, &goal, "-o", &output].into_iter().chain(flag).collect();
        let usage = measure::run(Path::new(env!("CARGO_BIN_EXE_ballast")), &arguments)?;
        let plan = Plan::from_json(&fs::read_to_string(&output)?)?;
        let verdict = ballast_check::check(&snapshot, &plan, &plan.info.as_ref().context("no options")?.options);
        ensure!(!verdict.has_errors(), "a plan breaks a rule: {:?}", verdict.errors().next());
        let traffic = &verdict.traffic.as_ref().context("no rates")?.after;
        let [inbound, outbound] = Direction::ALL.map(|direction| {
            let band = traffic.band(direction);
            format!("{:.2}-{:.2}", band.over_mean(band.least), band.over_mean(band.most))
        });
        let copied = verdict.copied_bytes.0 as f64;
        print_row([
            flag.unwrap_or("plain"),
            &format!("{:.3}", copied / verdict.floor_bytes.0 as f64),
            &format!("{:.0}%", 100.0 * verdict.cross_rack_bytes.context("no racks")?.0 as f64 / copied),
            &verdict.unsettled().count().to_string(),
            &inbound,
            &outbound,
            &plan.origins().iter().filter(|origin| origin.elect).count().to_string(),
            &format!("{:.2}", usage.seconds),
        ]);
    }
    Ok(())
}

/// A topic is written at its size over its retention, so a large one need not be busy.
fn with_rates(mut snapshot: Snapshot, seed: u64) -> Snapshot {
    let (mut rng, mut rated) = (Rng::with_seed(seed), Vec::new());
    for topic in &mut snapshot.topics {
        let (seconds, groups) = (3600 * HOURS_KEPT[rng.usize(..HOURS_KEPT.len())], GROUPS[rng.usize(..GROUPS.len())]);
        let partitions = topic.partitions.iter_mut();
        rated.extend(partitions.map(|it| (it.replicas[0].bytes.unwrap_or_default().0 / seconds, groups, it)));
    }
    let all: u64 = rated.iter().map(|(rate, _, partition)| rate * partition.replicas.len() as u64).sum();
    let most = (BUSIEST * all as f64 / snapshot.brokers.len() as f64) as u64;
    for (rate, groups, partition) in rated {
        let rate = rate.min(most);
        partition.writes = Some(Box::new(Writes { rate: Rate(rate), ..Writes::default() }));
        partition.reads = Some(Box::new(Reads { rate: Rate(rate * groups), estimated: true }));
    }
    snapshot
}

fn print_row([method, figures @ ..]: [&str; 8]) {
    println!("  {method:<14}{}", figures.map(|figure| format!("{figure:>11}")).concat());
}
