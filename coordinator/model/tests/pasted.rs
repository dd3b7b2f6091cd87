//! Plans and snapshots with a terminal's text, or Kafka's headings, around them.
#![allow(clippy::unwrap_used)]

use ballast_model::sketch::Sketch;
use ballast_model::{BrokerId, Pasted, Plan, Reassignment, Snapshot, TopicPartition};
use fastrand::Rng;

const BEFORE: &str = r#"{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2]}]}"#;
const AFTER: &str = r#"{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,3]}]}"#;
const CURRENT: &str = "Current partition replica assignment";
const PROPOSED: &str = "Proposed partition reassignment configuration";
const ADVICE: &str = "Save this to use as the --reassignment-json-file option during rollback";

#[test]
fn of_generated_output_the_proposed_assignment_is_read_and_named() {
    let text = format!("$ reassign --generate\n{CURRENT}\n{BEFORE}\n\n{PROPOSED}\n{AFTER}\n");
    let read = Pasted::read(&text, Plan::from_json).unwrap();
    assert_eq!(read.value, Plan::from_json(AFTER).unwrap());
    assert_eq!(
        read.note.unwrap(),
        "is the output of --generate: read the proposed assignment on line 6, not the current one on line 3; \
         passed over the other text on line 1"
    );
}

#[test]
fn what_would_need_a_guess_is_refused_by_line() {
    let cases = [
        (format!("{CURRENT}\n\n{BEFORE}\n\n{ADVICE}\nSuccessfully started"), "before a move, on line 3"),
        (format!("\x1b[1m{}\x1b[0m\n{BEFORE}", CURRENT.replace(' ', "\x1b[K\t")), "before a move, on line 2"),
        (format!("{BEFORE}\n\n{ADVICE}"), "before a move, on line 1"),
        (format!("{CURRENT}\n{BEFORE}\n\n{PROPOSED}\n"), "before a move, on line 2"),
        (format!("{CURRENT}\n{BEFORE}\n\n{PROPOSED}\n{}", &AFTER[..30]), "is cut off at line 5"),
        (format!("{BEFORE}\n\n{AFTER}"), "more than one JSON object, on lines 1, 3"),
        (format!("{PROPOSED}\n{BEFORE}\n{PROPOSED}\n{AFTER}"), "more than one JSON object, on lines 2, 4"),
        (format!("{AFTER}\n,{{\"topic\":\"u\"}}]}}"), "text on line 2 that is outside"),
        (format!("\"topic\": \"u\"\n{AFTER}"), "text on line 1 that is outside"),
        (format!("{AFTER}{AFTER}"), "text on line 1 that is outside"),
        (format!("$ cat a\n\n{}", AFTER.replace("[1,3]", "[1,x]")), "at line 3 column 69"),
    ];
    for (text, expected) in cases {
        let message = Pasted::read(&text, Plan::from_json).unwrap_err().to_string();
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
        assert_eq!(Pasted::read(&pasted(rng, &json), Plan::from_json).unwrap().value, plan, "seed {seed}");
        let (start, end) = json.split_at(json.floor_char_boundary(rng.usize(1..json.trim().len())));
        for part in [start, end] {
            assert!(Pasted::read(&pasted(rng, part), Plan::from_json).is_err(), "seed {seed}");
        }
    }
}

#[test]
fn a_snapshot_reads_the_same_when_pasted() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let snapshot = Sketch::brokers(&["a", ""], 1000).partition("t", &[2, 1], rng.u64(..1000)).build();
        let text = pasted(rng, &serde_json::to_string_pretty(&snapshot).unwrap());
        assert_eq!(Pasted::read(&text, Snapshot::from_json).unwrap().value, snapshot, "seed {seed}");
    }
}
