//! Plans for brokers that do not exist.

use ballast_model::BrokerId;
use serde_json::json;

use super::{GIB, each, even};
use crate::Scratch;
use crate::page::holding;

#[test]
fn the_plan_is_the_one_that_real_brokers_would_get_and_marks_them() {
    let sketch = even(&["a", "b"], 2, 12, 60);
    let scratch = holding(&sketch.clone().build());
    let line = "plan --snapshot s.json --move-leaders --add-broker a:1000GiB,b:2x500Gi";
    let shown = scratch.run(&format!("{line} --json")).exits(0).json();
    let real = holding(&sketch.broker("a", &[1000 * GIB]).broker("b", &[500 * GIB; 2]).build());
    let real = real.run("plan --snapshot s.json --move-leaders --json").exits(0).json();
    assert_eq!([&shown["copied_bytes"], &shown["estimated_seconds"]], [&json!(720 * GIB), &real["estimated_seconds"]]);
    assert_eq!(each(&shown["disks"], "after_bytes"), each(&real["disks"], "after_bytes"));
    assert_eq!(each(&shown["disks"], "imagined"), json!([null, null, true, true, true]));
    assert_eq!(each(&shown["imagined_brokers"], "broker"), json!([3, 4]));
    assert_eq!((&shown["moves"][0]["to"]["imagined"], &shown["apply_command"]), (&json!(true), &json!(null)));

    let text = scratch.run(line).exits(0).stdout;
    assert!(text.starts_with("Brokers 3, 4 do not exist.") && text.contains("broker 3 (imagined)"), "{text}");
    assert!(!text.contains("ballast apply") && !text.contains("plan.json"), "{text}");
}

#[test]
fn a_new_rack_is_named_first_since_it_may_be_a_slip() {
    let text = crate::Scratch::new().run("plan --snapshot s.json --add-broker 3xa:2TB --add-broker b:2TB").stdout;
    assert!(text.starts_with("Brokers 7, 8 do not exist. Nor does rack 3xa. This only"), "{text}");
}

#[test]
fn a_drain_can_go_to_a_broker_that_does_not_exist_whatever_ids_are_taken() {
    let mut snapshot = even(&[""; 4], 3, 1, 60).build();
    snapshot.brokers[3].id = BrokerId(i32::MAX);
    snapshot.brokers[3].alive = false;
    let scratch = holding(&snapshot);
    scratch.run("plan drain 3 --snapshot s.json").exits(3);
    let shown = scratch.run("plan drain 3 --snapshot s.json --add-broker 2TB --json").exits(0).json();
    assert_eq!(shown["moves"][0]["to"], json!({"broker": 0, "log_dir": "/new/00", "imagined": true}));
}

#[test]
fn a_suggested_fix_imagines_the_same_brokers() {
    let sketch = (0..8).fold(even(&[""], 1, 0, 0), |sketch, _| sketch.partition("t", &[1], 110 * GIB));
    let scratch = holding(&sketch.build());
    let shown = scratch.run("plan --snapshot s.json --add-broker 1000GiB --json").exits(3).json();
    let fix = shown["shortfalls"][0]["fix"]["command"].as_str().unwrap();
    assert!(scratch.paste(fix).exits(0).stdout.contains("88.0% before, 44.0% after"), "{fix}");
}

#[test]
fn what_cannot_be_meant_is_refused_with_its_cure() {
    let scratch = Scratch::new();
    let cases = [
        ("--add-broker a:2TB -o p.json", "leave out -o"),
        ("drain 6 --add-broker a:2TB -o -", "leave out -o"),
        ("leaders --add-broker a:2TB", "--add-broker does not apply"),
        ("--add-broker A:2TB", r#"a slip for "a""#),
        ("--add-broker d-1:2TB --add-broker D_1:2TB", r#"a slip for "d-1""#),
        ("--add-broker 2TB", "such as a:2TB"),
        ("--add-broker a", "write RACK:SIZE"),
        ("--add-broker 2TB:a", "write RACK:SIZE"),
        ("--add-broker a:2T", "the whole unit"),
        ("--add-broker a:1,5TB", "decimal point"),
        ("--add-broker a:0TB", "from 1MiB"),
        ("--add-broker a:0x2TB", "from 1 to 100"),
    ];
    for (flags, cure) in cases {
        scratch.run(&format!("plan {flags} --snapshot s.json")).refuses(2, cure);
    }
    assert!(!scratch.path("p.json").exists());
}
