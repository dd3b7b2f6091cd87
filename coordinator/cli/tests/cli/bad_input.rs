use std::net::TcpListener;

use crate::{EXAMPLE, Scratch};

#[test]
fn an_unreachable_broker_is_named_and_exits_1() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    Scratch::new().run(&format!("status --bootstrap-server {closed} --timeout 2s")).refuses(1, &closed);
}

#[test]
fn a_damaged_snapshot_gets_its_cause_and_cure() {
    let scratch = Scratch::new();
    let damaged = [
        (String::new(), "is empty"),
        (EXAMPLE[..EXAMPLE.len() / 2].to_owned(), "is cut off"),
        (EXAMPLE.replace(r#""broker": 6"#, r#""broker": 9"#), "broker 9, which is not listed"),
        (EXAMPLE.replace(r#""version": 1"#, r#""version": 2"#), "use a newer Ballast"),
        (r#"{"version": 1, "partitions": []}"#.to_owned(), "is a plan, not a snapshot"),
        (r#"{"version": 1}"#.to_owned(), "not a valid snapshot"),
    ];
    for (text, cause) in damaged {
        scratch.write("s.json", &text);
        scratch.run("status --snapshot s.json").refuses(2, cause);
        scratch.run("plan --snapshot s.json -o p.json").refuses(2, cause);
        assert!(!scratch.path("p.json").exists());
    }
}

#[test]
fn a_wrong_value_gets_its_cause_and_cure() {
    let scratch = Scratch::new();
    for (line, cause) in [
        ("plan --throttle 50x", r#"'--throttle <RATE>': "50x" is not a rate"#),
        ("plan --max-bytes 100", "is not a size"),
        ("plan --max-moves -1", "is not a count"),
        ("plan --tolerance -1", "is not a percentage"),
        ("plan --exclude-broker 1,x", "is not a broker id"),
        ("plan --exclude-topic [a", "is not a pattern"),
        ("plan --max-used 95", "--hard-limit 95"),
        ("plan --split-waves", "-o FILE"),
        ("plan move orders --from 2", "is not a partition"),
        ("plan move absent-0 --from 2", "absent"),
        ("status --timeout 0s", "leaves no time"),
        ("check absent.json", "cannot read absent.json"),
        ("check s.json", "is a snapshot, not a plan"),
    ] {
        scratch.run(&format!("--snapshot s.json {line}")).refuses(2, cause);
    }
    scratch.run("status --bootstrap-server no-port").refuses(2, r#"--bootstrap-server: "no-port" is not an address"#);
    scratch.run("status").refuses(2, "--bootstrap-server HOST:PORT or --snapshot FILE");
}

#[test]
fn wrong_usage_names_what_is_wrong_and_the_likely_cure() {
    let scratch = Scratch::new();
    for (line, words) in [
        ("plan --tolerence 3", "a similar argument exists: '--tolerance'"),
        ("plan --yes", "unexpected argument '--yes'"),
        ("plan --tolerance 3 --max-used 80", "'--tolerance <POINTS>' cannot be used with '--max-used <PERCENT>'"),
        ("plan --tolerance 3 --tolerance 4", "cannot be used multiple times"),
        ("plan --max-bytes -1GB", r#""-1GB" is not a size"#),
        ("status --snapshot s.json --bootstrap-server 127.0.0.1:1", "'--snapshot <FILE>' cannot be used with"),
        ("status --snapshot", "a value is required for '--snapshot <FILE>'"),
        ("run --log-format xml", "possible values: text, json"),
        ("plan move orders-0", "not provided:\n  --from <ID>"),
        ("throttle 50", r#""50" has no unit; write a size per second"#),
        ("stats", "a similar subcommand exists: 'status'"),
    ] {
        let ran = scratch.run(line).exits(2);
        assert!(ran.stdout.is_empty() && ran.stderr.contains(words), "{}", ran.stderr);
    }
    assert!(scratch.run("").exits(2).stderr.contains("\nExamples:\n"));
    assert!(scratch.run("--version").exits(0).stdout.starts_with("ballast "));
}

#[test]
fn under_json_an_error_is_json_on_standard_error() {
    let scratch = Scratch::new();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (line, code, words) in [
        ("check absent.json --snapshot s.json --json", 2, "cannot read absent.json"),
        ("--json status --config absent.toml", 2, "cannot read absent.toml"),
        ("plan --tolerence 3 --json", 2, "found; tip: a similar argument exists: '--tolerance'"),
        ("plan move a-0 --json", 2, "not provided: --from <ID>"),
        ("plan --json --throttle 50x", 2, r#""50x" is not a rate"#),
        (&format!("status --json --bootstrap-server {closed} --timeout 2s"), 1, &closed.to_string()),
    ] {
        let ran = scratch.run(line).exits(code);
        let printed: serde_json::Value = serde_json::from_str(&ran.stderr).unwrap();
        assert_eq!((ran.stdout.as_str(), ran.stderr.lines().count()), ("", 1));
        assert_eq!((&printed["version"], &printed["error"]["exit_code"]), (&1.into(), &code.into()));
        assert!(printed["error"]["message"].as_str().unwrap().contains(words), "{printed}");
    }
    assert!(scratch.run("status --json --help").exits(0).stdout.contains("Usage"));
}

#[test]
fn a_list_with_commas_means_the_same_as_its_items() {
    let scratch = Scratch::new();
    let example: serde_json::Value = serde_json::from_str(EXAMPLE).unwrap();
    let [a, b] = [0, 1].map(|it| example["topics"][it]["name"].as_str().unwrap());
    let [one, two] =
        [0, 1].map(|it| format!("{}:{}", it + 1, example["brokers"][it]["disks"][0]["log_dirs"][0].as_str().unwrap()));
    for (listed, apart) in [
        ("demote 1, 2".to_owned(), "demote 1 2".to_owned()),
        ("--exclude-broker 1,2,".to_owned(), "--exclude-broker 1 --exclude-broker 2".to_owned()),
        ("--capacity 1,2=9TB,3=8Ti".to_owned(), "--capacity 1=9TB --capacity 2=9TB --capacity 3=8TiB".to_owned()),
        (format!("--keep-empty 3,{one},{two}"), format!("--keep-empty 3 --keep-empty {one} --keep-empty {two}")),
        (format!("--exclude-topic {a},{{{b},x}}"), format!("--exclude-topic {a} --exclude-topic {{{b},x}}")),
    ] {
        let [listed, apart] = [listed, apart].map(|flags| {
            let ran = scratch.run(&format!("plan {flags} --snapshot s.json -o p.json"));
            assert!(matches!(ran.code, Some(0 | 3)), "{flags}: {}", ran.stderr);
            scratch.read("p.json")
        });
        assert_eq!(listed, apart);
    }
    scratch.run("plan move a-0, a-1 --from 1,2 --snapshot s.json").refuses(2, "names several brokers");
}

#[test]
fn what_json_printed_is_not_taken_for_a_plan_or_a_snapshot() {
    let scratch = Scratch::new();
    scratch.write("p.json", &scratch.run("plan --snapshot s.json --json").stdout);
    scratch.run("apply p.json --dry-run --snapshot s.json").refuses(2, "is what --json prints, not a plan");
    scratch.write("t.json", &scratch.run("status --snapshot s.json --json").stdout);
    scratch.run("status --snapshot t.json").refuses(2, "is what --json prints, not a snapshot");
}

#[test]
fn a_mistyped_key_in_a_plan_is_warned_of_once_with_the_likely_one() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o p.json").exits(0);
    assert_eq!(scratch.run("check p.json --snapshot s.json").exits(0).stderr, "");
    scratch.write("p.json", &scratch.read("p.json").replace(r#""log_dirs""#, r#""note": 1, "log_dir""#));
    for command in ["check", "verify", "apply --dry-run"] {
        let ran = scratch.run(&format!("{command} p.json --snapshot s.json"));
        let [slip, other] = ran.stderr.lines().collect::<Vec<_>>()[..] else { panic!("{}", ran.stderr) };
        assert!(slip.starts_with(r#"warning: p.json has the key "log_dir", first at "#), "{slip}");
        assert!(slip.ends_with(r#"did you mean "log_dirs"?"#) && other.contains("an entry's keys are"), "{other}");
        assert_ne!(ran.code, Some(2));
    }
}

#[test]
fn a_file_that_cannot_be_written_is_named_and_its_draft_is_not() {
    let ran = Scratch::new().run("snapshot --snapshot s.json -o /proc/s.json");
    assert!(!ran.stderr.contains(".ballast-"), "{}", ran.stderr);
    ran.refuses(1, "cannot write /proc/s.json");
}

#[test]
fn escape_characters_in_names_never_reach_the_terminal() {
    let scratch = Scratch::new();
    let mut text = EXAMPLE.replacen('{', r#"{"warnings": ["kafka"],"#, 1).replace(r#""rack": ""#, r#""rack": "\r"#);
    for name in ["clicks", "kafka", "example", "metrics"] {
        text = text.replace(name, &format!(r"\u001b[2J{name}"));
    }
    scratch.write("s.json", &text);
    for line in ["status", "plan -o \x1b.json", "check \x1b.json", "check \x1b.absent", "status --\x1b[2J\x07"] {
        let ran = scratch.run(&format!("{line} --snapshot s.json"));
        let printed = ran.stdout + &ran.stderr;
        assert!(matches!(ran.code, Some(0 | 2)) && !printed.is_empty(), "{printed}");
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
    }
}

#[test]
fn a_snapshot_taken_without_a_controller_is_shown_but_never_planned_from() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o p.json").exits(0);
    scratch.write("s.json", &scratch.read("s.json").replacen('{', r#"{"controller_silent": true,"#, 1));
    for line in ["status", "report -o r.html", "snapshot -o t.json"] {
        scratch.run(&format!("{line} --snapshot s.json")).exits(0);
    }
    let judging = ["check p.json", "verify p.json", "apply p.json --dry-run", "report --plan p.json -o r.html"];
    for line in ["plan", "plan repair", "plan drain 1", "plan leaders"].into_iter().chain(judging) {
        scratch.run(&format!("{line} --snapshot t.json")).refuses(2, "the controller did not answer");
    }
}
