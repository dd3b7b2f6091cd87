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
        (r#"{"version": 1, "partitions": []}"#.to_owned(), "not a valid snapshot"),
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
        ("plan --throttle 50x", r#"--throttle: "50x" is not a rate"#),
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
        ("check s.json", "not a valid plan"),
    ] {
        scratch.run(&format!("--snapshot s.json {line}")).refuses(2, cause);
    }
    scratch.run("status").refuses(2, "--bootstrap-server HOST:PORT or --snapshot FILE");
}

#[test]
fn wrong_usage_exits_2_and_names_the_flag() {
    let scratch = Scratch::new();
    for (line, flag) in [
        ("plan --snapshot s.json --tolerence 3", "--tolerance"),
        ("plan --snapshot s.json --tolerance 3 --max-used 80", "--max-used"),
        ("status --snapshot s.json --bootstrap-server 127.0.0.1:1", "--bootstrap-server"),
        ("plan move orders-0 --snapshot s.json", "--from"),
        ("snapshot --snapshot s.json", "--output"),
    ] {
        let stderr = scratch.run(line).exits(2).stderr;
        assert!(stderr.starts_with("error: ") && stderr.contains(flag), "{stderr}");
    }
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
