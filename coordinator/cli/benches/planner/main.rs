//! Runs `ballast plan` on generated clusters, beside planning by hand and beside only parsing the file.
//! `ballast capacity` is timed on each too.
//!
//! `cargo bench -p ballast --bench planner` runs every shape. After `--`, `lumpy` picks one and `lumpy:7` its seed.
//! `traffic` before those compares the flags for traffic and racks instead.
//! Each figure is one run of a whole process, and each plan's figures are the checker's.

mod by_hand;
mod measure;
mod shapes;
mod traffic;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ballast_check::DiskOutcome;
use ballast_model::{Bytes, Options, Plan, Snapshot};

use crate::measure::Usage;
use crate::shapes::{SHAPES, Shape};

/// The peers are this program in other roles, so that they are measured as `ballast` is.
const BY_HAND: &str = "--by-hand";
const PARSE: &str = "--parse";
const DEFAULT_SEED: u64 = 1;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [measure::ROLE, program, ref arguments @ ..] => measure::run_and_report(program, arguments),
        [PARSE, snapshot] => read(snapshot).map(std::mem::forget),
        [BY_HAND, shape, snapshot, output] => {
            let plan = by_hand::plan(&read(snapshot)?, &options(&case(shape)?.0));
            Ok(fs::write(output, plan.to_json()?)?)
        }
        ["traffic", ref names @ ..] => traffic::compare_all(&cases(names)?),
        ref names => compare_all(&cases(names)?),
    }
}

fn cases(names: &[&str]) -> Result<Vec<(Shape, u64)>> {
    match names {
        [] => Ok(SHAPES.map(|shape| (shape, DEFAULT_SEED)).to_vec()),
        names => names.iter().map(|name| case(name)).collect(),
    }
}

fn read(path: &str) -> Result<Snapshot> {
    Ok(Snapshot::from_json(&fs::read_to_string(path)?)?)
}

fn case(text: &str) -> Result<(Shape, u64)> {
    let (name, seed) = text.split_once(':').map_or((text, Ok(DEFAULT_SEED)), |(name, seed)| (name, seed.parse()));
    let known = || format!("{name:?} is no shape; pick from {}", SHAPES.map(|shape| shape.name).join(", "));
    let shape = SHAPES.into_iter().find(|shape| shape.name == name).with_context(known)?;
    Ok((shape, seed.with_context(|| format!("{text:?} has no seed; write a whole number, as in {name}:7"))?))
}

fn options(shape: &Shape) -> Options {
    Options { goal: shape.goal, ..Options::default() }
}

fn compare_all(cases: &[(Shape, u64)]) -> Result<()> {
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its times mean nothing.\n");
    }
    print_row("", ["copied", "x floor", "moves", "outside", "unsettled"].map(String::from), ["seconds", "peak memory"]);
    cases.iter().try_for_each(|(shape, seed)| compare(shape, *seed))
}

fn compare(shape: &Shape, seed: u64) -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let [input, output] = ["snapshot.json", "plan.json"].map(|name| folder.path().join(name).display().to_string());
    let (snapshot, options) = (shape.generate(seed), options(shape));
    fs::write(&input, serde_json::to_vec(&snapshot)?)?;
    let untouched = ballast_check::check(&snapshot, &Plan::default(), &options);
    println!(
        "{}:{seed}: {} disks, {} replicas, a file of {}, a floor of {}",
        shape.name,
        untouched.disks.len(),
        snapshot.partitions().map(|(_, partition)| partition.replicas.len()).sum::<usize>(),
        Bytes(fs::metadata(&input)?.len()),
        untouched.floor_bytes,
    );
    let goal = shape.goal_flag();
    let (ballast, this) = (Path::new(env!("CARGO_BIN_EXE_ballast")), std::env::current_exe()?);
    let usage = measure::run(ballast, &["plan", "--snapshot", &input, &goal, "-o", &output])?;
    print_result("ballast", quality(&snapshot, &output, &options)?, &usage);
    let usage = measure::run(&this, &[BY_HAND, shape.name, &input, &output])?;
    print_result("by hand", quality(&snapshot, &output, &options)?, &usage);
    print_result("parse only", Default::default(), &measure::run(&this, &[PARSE, &input])?);
    print_result("capacity", Default::default(), &measure::run(ballast, &["capacity", "--snapshot", &input])?);
    Ok(())
}

/// The figures of the plan in a file, which must keep every rule.
fn quality(snapshot: &Snapshot, path: &str, options: &Options) -> Result<[String; 5]> {
    let verdict = ballast_check::check(snapshot, &Plan::from_json(&fs::read_to_string(path)?)?, options);
    ensure!(verdict.findings.is_empty(), "a plan breaks a rule: {}", verdict.findings[0].message);
    let outside = |disk: &DiskOutcome| {
        disk.after_bytes.saturating_sub(verdict.band.high.of(disk.capacity_bytes))
            + verdict.band.low.of(disk.capacity_bytes).saturating_sub(disk.after_bytes)
    };
    let (copied, floor) = (verdict.copied_bytes, verdict.floor_bytes);
    Ok([
        copied.to_string(),
        if floor == Bytes::ZERO { "-".to_owned() } else { format!("{:.3}", copied.0 as f64 / floor.0 as f64) },
        verdict.copies.len().to_string(),
        verdict.disks.iter().map(outside).sum::<Bytes>().to_string(),
        verdict.unsettled().count().to_string(),
    ])
}

fn print_result(method: &str, quality: [String; 5], usage: &Usage) {
    print_row(method, quality, [&format!("{:.2}", usage.seconds), &usage.peak.to_string()]);
}

fn print_row(method: &str, [copied, ratio, moves, outside, unsettled]: [String; 5], [seconds, peak]: [&str; 2]) {
    println!("  {method:<10} {copied:>10} {ratio:>8} {moves:>6} {outside:>10} {unsettled:>9} {seconds:>7} {peak:>11}");
}
