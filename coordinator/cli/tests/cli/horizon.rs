//! `--horizon`

use ballast_model::{Rate, Writes};
use ballast_test_support::Sketch;
use insta::assert_snapshot;

use crate::Scratch;

const GIB: u64 = 1 << 30;

/// The disks are even today, but broker 2 follows both of the partitions that grow.
fn growing() -> Scratch {
    let sketch =
        Sketch::brokers(&[""; 4], 1000 * GIB).partition("hot", &[1, 2], GIB).partition("hot", &[3, 2], 2 * GIB);
    let mut snapshot =
        (1..=4).fold(sketch, |sketch, broker| sketch.other(broker, 0, 400 * GIB)).segmented("hot", 4).build();
    for partition in &mut snapshot.topics[0].partitions {
        partition.writes = Some(Box::new(Writes { rate: Rate(2 << 20), ..Writes::default() }));
    }
    let scratch = Scratch::new();
    scratch.write("g.json", &serde_json::to_string(&snapshot).expect("JSON"));
    scratch
}

#[test]
fn a_plan_and_its_check_show_the_same_forecast() {
    let scratch = growing();
    assert_eq!(scratch.run("plan --snapshot g.json --json").exits(0).json()["copied_bytes"], 0);
    assert_snapshot!(scratch.run("plan --snapshot g.json --horizon 24h").exits(0).stdout);
    let plan = scratch.run("plan --snapshot g.json --horizon 24h -o p.json --json").exits(0).json();
    let check = scratch.run("check p.json --snapshot g.json --json").exits(0).json();
    assert_eq!((&check["horizon_seconds"], &check["disks"]), (&86_400.into(), &plan["disks"]));
    let preview = scratch.run("apply p.json --snapshot g.json --dry-run").exits(0).stdout;
    assert!(preview.contains("a forecast for 1d 0h from now"), "{preview}");
}

#[test]
fn a_horizon_is_refused_without_rates_out_of_range_and_where_it_means_nothing() {
    let scratch = growing();
    scratch.run("plan --snapshot s.json --horizon 24h").refuses(2, "--horizon needs write rates");
    scratch.run("plan --snapshot s.json -o p.json").exits(0);
    scratch.run("check p.json --snapshot s.json --horizon 24h").refuses(2, "--horizon needs write rates");
    for time in ["0s", "366d"] {
        scratch.run(&format!("plan --snapshot g.json --horizon {time}")).refuses(2, "from 1s to 365d");
    }
    for kind in ["repair", "trim", "leaders"] {
        scratch.run(&format!("plan {kind} --snapshot g.json --horizon 24h")).refuses(2, "--horizon does not apply");
    }
}

#[test]
fn a_plan_that_may_delete_records_refuses_a_horizon_and_takes_none_from_the_configuration() {
    let (scratch, cut) = (growing(), "--retention-topic hot --retention-time 1h");
    scratch.run(&format!("plan --snapshot g.json --horizon 24h {cut}")).refuses(2, "do not go together");
    scratch.write("far.toml", "horizon = \"24h\"\n");
    let horizon = |flags: &str| {
        let line = format!("plan --snapshot g.json --config far.toml --json {flags}");
        scratch.run(line.trim()).exits(0).json()["horizon_seconds"].as_u64()
    };
    assert_eq!((horizon(""), horizon(cut)), (Some(86_400), None));
}
