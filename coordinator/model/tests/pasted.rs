//! Plans and snapshots with a terminal's text, or Kafka's headings, around them.
#![allow(clippy::unwrap_used)]

use ballast_model::{BrokerId, FormatError, Plan, Reassignment, Snapshot, TopicPartition, find_json};
use ballast_test_support::Sketch;
use fastrand::Rng;

const BEFORE: &str = r#"{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2]}]}"#;
const AFTER: &str = r#"{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,3]}]}"#;
const CURRENT: &str = "Current partition replica assignment";
const PROPOSED: &str = "Proposed partition reassignment configuration";
const ADVICE: &str = "Save this to use as the --reassignment-json-file option during rollback";

#[test]
fn of_generated_output_the_proposed_assignment_is_read_and_named() {
    let text = format!("$ reassign --generate\n{CURRENT}\n{BEFORE}\n\n{PROPOSED}\n{AFTER}\n");
    assert_eq!(find_json(&text).unwrap(), (6, AFTER));
}

fn plan_in(text: &str) -> Result<Plan, FormatError> {
    let (line, json) = find_json(text)?;
    Plan::from_json(&("\n".repeat(line - 1) + json))
}

#[test]
fn what_would_need_a_guess_is_refused_by_line() {
    let cases = [
        (format!("{CURRENT}\n\n{BEFORE}\n\n{ADVICE}\nSuccessfully started"), "before a move, on line 3"),
        (format!("\x1b[1m{}\x1b[0m\n{BEFORE}", CURRENT.replace(' ', "\x1b[K\t")), "before a move, on line 2"),
        (format!("{BEFORE}\n\n{ADVICE}"), "before a move, on line 1"),
        (format!("{CURRENT}\n{BEFORE}\n\n{PROPOSED}\n"), "not a valid plan"),
        (format!("{CURRENT}\n{BEFORE}\n\n{PROPOSED}\n{}", &AFTER[..30]), "is cut off at line 5"),
        (format!("{BEFORE}\n\n{AFTER}"), "JSON on line 3 that is outside"),
        (format!("{PROPOSED}\n{BEFORE}\n{PROPOSED}\n{AFTER}"), "JSON on line 4 that is outside"),
        (format!("{AFTER}\n,{{\"topic\":\"u\"}}]}}"), "JSON on line 2 that is outside"),
        (format!("\"topic\": \"u\"\n{AFTER}"), "JSON on line 1 that is outside"),
        (format!("{AFTER}{AFTER}"), "JSON on line 1 that is outside"),
        (
            format!("$ cat a\n\n{}", AFTER.replace("[1,3]", "[1,x]")),
            "at line 3, column 69, a word lacks its double quotes",
        ),
    ];
    for (text, expected) in cases {
        let message = plan_in(&text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

fn pasted(rng: &mut Rng, json: &str) -> String {
    let above = ["", "me@k1:~$ cat a", "[2026-01-02 03:04:05,6] WARN {\"a\": 1}", r#"{"level":"INFO"}"#, "Our plan"];
    let above: String = (0..rng.u8(..4)).map(|_| format!("{}\n", rng.choice(above).unwrap())).collect();
    let below = rng.choice(["", "\n\n", "\n$ ", "[root@k1 ~]# "]).unwrap();
    let json = json.trim().replace("  ", rng.choice(["\t", " "]).unwrap());
    let text = format!("{above}{json}{below}");
    text.replace('\n', rng.choice(["\n", "\r\n", "\n\n"]).unwrap())
}

fn any_plan(rng: &mut Rng) -> Plan {
    let entry = |rng: &mut Rng, wave, partition| {
        let topic = format!("{}{wave}", rng.choice(["t", "a.b-", "{\"\n", "東京"]).unwrap());
        let replicas: Vec<_> = (0..rng.u8(1..4)).map(|_| BrokerId(rng.i32(0..))).collect();
        let log_dirs = replicas.iter().map(|_| rng.bool().then(|| "/d".into())).collect();
        Reassignment { name: TopicPartition::new(topic, partition), replicas, log_dirs }
    };
    let waves = (0..rng.u8(1..4)).map(|wave| (0..rng.i32(1..4)).map(|id| entry(rng, wave, id)).collect());
    Plan { waves: waves.collect(), info: None }
}

#[test]
fn any_plan_reads_the_same_when_pasted_and_is_refused_when_cut_short() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let plan = any_plan(rng);
        let json = plan.to_json().unwrap();
        assert_eq!(plan_in(&pasted(rng, &json)).unwrap(), plan, "seed {seed}");
        let (start, end) = json.split_at(json.floor_char_boundary(rng.usize(1..json.trim().len())));
        for part in [start, end] {
            assert!(plan_in(&pasted(rng, part)).is_err(), "seed {seed}");
        }
    }
}

#[test]
fn a_snapshot_reads_the_same_when_pasted() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let snapshot = Sketch::brokers(&["a", ""], 1000).partition("t", &[2, 1], rng.u64(..1000)).build();
        let text = pasted(rng, &serde_json::to_string_pretty(&snapshot).unwrap());
        assert_eq!(Snapshot::from_json(find_json(&text).unwrap().1).unwrap(), snapshot, "seed {seed}");
    }
}
