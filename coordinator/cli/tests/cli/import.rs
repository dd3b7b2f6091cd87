//! From pasted text to a plan.

use crate::Scratch;

const IMPORT: &str = "import --topics-file t.txt --log-dirs-file d.txt -o i.json";
const TOPICS: &str = "Topic: a\tPartitionCount: 2\tReplicationFactor: 1\tConfigs: min.insync.replicas=1
\tTopic: a\tPartition: 0\tLeader: 1\tReplicas: 1,2\tIsr: 1,2
\tTopic: a\tPartition: 1\tLeader: 1\tReplicas: 1,2\tIsr: 1,2
";

fn pasted() -> Scratch {
    let log = |id| serde_json::json!({"partition": format!("a-{id}"), "size": 400_000_000, "isFuture": false});
    let broker = |id, logs| serde_json::json!({"broker": id, "logDirs": [{"logDir": "/d", "partitions": logs}]});
    let brokers = [broker(1, vec![log(0), log(1)]), broker(2, vec![log(0), log(1)]), broker(3, vec![])];
    let scratch = Scratch::new();
    scratch.write("t.txt", TOPICS);
    scratch.write("d.txt", &serde_json::json!({"version": 1, "brokers": brokers}).to_string());
    scratch
}

#[test]
fn a_capacity_given_later_lifts_the_warning_and_gives_a_plan() {
    let scratch = pasted();
    let imported = scratch.run(IMPORT);
    assert_eq!(imported.stdout, "Wrote i.json (brokers: 3, partitions: 2).\n");
    assert!(imported.stderr.contains("the size of the disks of brokers 1-3 is unknown"), "{}", imported.stderr);
    let planned = scratch.run("plan --snapshot i.json --capacity 1GB --capacity 1=2GB -o p.json");
    assert!(!planned.stderr.contains("is unknown"), "{}", planned.stderr);
    assert_eq!(planned.code, Some(0), "{}", planned.stdout);
    assert!(scratch.read("p.json").split_whitespace().collect::<String>().contains("\"replicas\":[1,3]"));
}

#[test]
fn observers_are_healthy_whether_the_tool_names_them_or_only_the_constraint_does() {
    let racks =
        r#""replicas":[{"count":1,"constraints":{"rack":"a"}}],"observers":[{"count":1,"constraints":{"rack":"b"}}]"#;
    let constraint = format!("Configs: confluent.placement.constraints={{\"version\":1,{racks}}},");
    for (configs, isr, is_healthy) in [
        ("Configs: ", "Isr: 1\tOffline: \tObservers: 2", true),
        ("Configs: ", "Isr: 1\tOffline: \tLiveObservers: 2", true),
        (&constraint, "Isr: 1", true),
        (&constraint, "Isr: 1\tOffline: \tObservers: ", false),
        ("Configs: ", "Isr: 1", false),
    ] {
        let scratch = pasted();
        scratch.write("t.txt", &TOPICS.replace("Configs: ", configs).replace("Isr: 1,2", isr));
        scratch.write("b.csv", "broker,rack,capacity\n1,a,1GB\n2,b,1GB\n3,b,1GB\n");
        scratch.run(&format!("{IMPORT} --brokers-file b.csv")).exits(0);
        let status = scratch.run("status --snapshot i.json --json").json();
        assert_eq!(status["healthy"], is_healthy, "{configs} {isr}");
        assert_eq!(status["causes"] == serde_json::json!([]), is_healthy, "{configs} {isr}");
    }
}

#[test]
fn a_configured_capacity_is_not_applied_to_imported_files() {
    let scratch = pasted();
    let imported = scratch.command(IMPORT).env("BALLAST_CAPACITY", "1TB").output().unwrap();
    assert!(String::from_utf8_lossy(&imported.stderr).contains("brokers 1-3 is unknown"));
}

#[test]
fn utf_16_with_a_prompt_is_read_and_the_prompt_is_named() {
    let scratch = pasted();
    let text = format!("\u{feff}PS C:\\> kafka-topics --describe\n{TOPICS}").replace('\n', "\r\n");
    std::fs::write(scratch.path("t.txt"), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let imported = scratch.run(IMPORT);
    assert_eq!(imported.stdout, "Wrote i.json (brokers: 3, partitions: 2).\n");
    assert!(imported.stderr.contains("t.txt: skipped line 1"), "{}", imported.stderr);
}

#[test]
fn a_refusal_names_the_file_and_writes_nothing() {
    let scratch = pasted();
    let refusal = |flags: &str| {
        let ran = scratch.run(&format!("{IMPORT} {flags}"));
        assert_eq!((ran.code, scratch.path("i.json").exists()), (Some(2), false));
        ran.stderr
    };
    scratch.write("b.csv", "broker,log_dir,capacity\n1,/e,1TB\n");
    assert!(refusal("--brokers-file b.csv").contains("b.csv line 2: broker 1 has no log dir \"/e\""));
    assert!(refusal("--capacity 9=1TB").contains("broker 9"));
    std::fs::File::create(scratch.path("d.txt")).unwrap().set_len(3 << 30).unwrap();
    assert!(refusal("").contains("d.txt is larger than 2.0 GiB"));
    scratch.write("t.txt", &TOPICS[..TOPICS.len() - 10]);
    assert!(refusal("").contains("t.txt line 3: Isr: is missing"));
}
