//! What is unknown is said, and what is ambiguous is refused by its line.

use ballast_import::{parse_brokers, parse_log_dirs, parse_topics};
use ballast_model::{BrokerId, Bytes, Snapshot};
use serde_json::{Value, json};

use crate::import;

const HEADING: &str = "Topic: t\tPartitionCount: 1\tReplicationFactor: 2\tConfigs: min.insync.replicas=2\n";
const ROW: &str = "\tTopic: t\tPartition: 0\tLeader: 1\tReplicas: 1,2\tIsr: 1,2\n";

/// One broker's output. Each log takes 10 bytes, and a log dir called /bad is offline.
fn output(broker: i32, dirs: &[(&str, &[&str])]) -> String {
    let dirs = dirs.iter().map(|(path, logs)| {
        let logs = Value::from_iter(logs.iter().map(|name| json!({"partition": name, "size": 10, "isFuture": false})));
        json!({"logDir": path, "error": (*path == "/bad").then_some("KafkaStorageException"), "partitions": logs})
    });
    format!("{}\n", json!({"version": 1, "brokers": [{"broker": broker, "logDirs": Value::from_iter(dirs)}]}))
}

#[expect(clippy::unwrap_used, reason = "a test helper")]
fn with_second_broker(topics: &str, second: &str) -> Snapshot {
    import(topics, &(output(1, &[("/d", &["t-0"])]) + second), "", &[]).unwrap()
}

fn assert_warns(snapshot: &Snapshot, words: &str) {
    assert!(snapshot.warnings.iter().any(|it| it.contains(words)), "{words} in {:#?}", snapshot.warnings);
}

#[test]
fn a_broker_without_output_is_alive_only_if_it_is_in_sync_with_a_leader() {
    let snapshot = with_second_broker(ROW, "");
    assert!(snapshot.brokers[1].alive && snapshot.brokers[1].disks.is_empty());
    assert_eq!(snapshot.topics[0].partitions[0].replicas[1].bytes, None);
    assert_warns(&snapshot, "no log dirs for broker 2");
    assert_warns(&snapshot, "no heading for 1 topic");
    for row in [ROW.replace("Isr: 1,2", "Isr: 1"), ROW.replace("Leader: 1", "Leader: none")] {
        let snapshot = with_second_broker(&row, "");
        assert!(!snapshot.brokers[1].alive);
        assert_warns(&snapshot, "nothing shows broker 2 to be alive");
    }
}

#[test]
fn replicas_that_the_topics_file_lacks_are_used_space() {
    let deleted = ROW.replace("t\t", "old\t").replace('\n', "\tMarkedForDeletion: true\n");
    let snapshot = with_second_broker(&format!("{ROW}{deleted}"), &output(2, &[("/d", &["t-0", "u-0", "old-0"])]));
    let disk = &snapshot.brokers[1].disks[0];
    assert_eq!((disk.used_bytes, disk.unlisted.len(), disk.capacity_bytes), (Some(Bytes(30)), 2, None));
    assert_warns(&snapshot, "1 replica (10 B, first: u-0)");
    assert_warns(&snapshot, "(first: old) marked for deletion");
}

#[test]
fn a_filtered_log_dirs_output_leaves_used_space_unknown() {
    let snapshot = with_second_broker(ROW, &output(2, &[("/d", &[])]));
    assert_eq!(snapshot.brokers[1].disks[0].used_bytes, None);
    assert_warns(&snapshot, "the space used on broker 2 is unknown");
}

#[test]
fn an_offline_log_dir_is_not_empty_and_explains_a_missing_replica() {
    let snapshot = with_second_broker(&ROW.replace("Isr: 1,2", "Isr: 1"), &output(2, &[("/bad", &[]), ("/d", &[])]));
    let disks: Vec<_> = snapshot.brokers[1].disks.iter().map(|disk| (disk.is_offline(), disk.used_bytes)).collect();
    assert_eq!(disks, [(true, None), (false, Some(Bytes::ZERO))]);
    assert_warns(&snapshot, "offline on broker 2");
}

#[test]
fn the_most_specific_capacity_wins() {
    let dirs =
        output(1, &[("/d", &["t-0"]), ("/e", &[])]) + &output(2, &[("/d", &["t-0"])]) + &output(3, &[("/d", &[])]);
    let sheet = "Broker ID;Log dir;Capacity (GiB)\n1;;1\n1;/e;2\n2;/d;3\n";
    let snapshot = import(ROW, &dirs, sheet, &[(Some(BrokerId(2)), Bytes::gib(4)), (None, Bytes::gib(5))]).unwrap();
    let sizes = snapshot.brokers.iter().flat_map(|it| &it.disks).filter_map(|disk| disk.capacity_bytes);
    assert_eq!(sizes.collect::<Vec<_>>(), [1, 2, 4, 5].map(Bytes::gib));
    assert_warns(&snapshot, "capacity for broker 1 is taken for each log dir");
}

#[test]
fn the_elr_is_unknown_unless_it_is_printed() {
    let is_unknown = |end| parse_topics(&ROW.replace('\n', end)).unwrap().content.elr_unknown;
    assert_eq!(["", "\tElr: N/A", "\tElr: "].map(is_unknown), [true, true, false]);
}

#[test]
fn a_compacted_topic_is_known_by_its_configs_and_an_internal_one_by_its_name() {
    let topic = |name: &str, configs: &str| {
        let text = format!("{HEADING}{ROW}").replace("min.insync.replicas=2", configs);
        parse_topics(&text.replace("Topic: t", &format!("Topic: {name}"))).unwrap().content.topics.remove(0)
    };
    let kept = |configs| topic("t", configs).keeping.map(|it| (it.compacted, it.ms, it.segment_bytes));
    assert_eq!(kept("retention.ms=5,cleanup.policy=compact,segment.bytes=9"), Some((true, None, Bytes(9))));
    assert_eq!(kept("cleanup.policy=delete,compact,retention.ms=5"), Some((true, Some(5), Bytes::gib(1))));
    assert_eq!((kept("cleanup.policy=delete,min.compaction.lag.ms=1"), kept("")), (None, None));
    let names = ["__consumer_offsets", "__transaction_state", "__share_group_state", "t"];
    assert_eq!(names.map(|name| topic(name, "").internal), [true, true, true, false]);
}

#[test]
fn whatever_is_passed_over_is_named() {
    let notes = parse_topics(&format!("$ ls\n{}", ROW.replace('\n', "\tTier: 3"))).unwrap().notes;
    assert_eq!(notes, ["skipped line 1, which holds no data: \"$ ls\"", "ignored the field \"Tier\" of line 2"]);
    let notes = parse_log_dirs(&format!("{}{{\"version\":\"x\"}}\nbye", output(1, &[]))).unwrap().notes;
    assert!(notes[0].starts_with("skipped 2 lines that hold no data, first line 2"), "{notes:?}");
    assert!(parse_brokers("broker,rack,used\n1,a,2TB").unwrap().notes[0].starts_with("ignored \"used\""));
}

#[test]
fn doubtful_topics_are_refused_by_line() {
    for (text, start) in [
        (HEADING.to_owned(), "line 1: topic t has PartitionCount 1, but partition 0 is missing"),
        (format!("{HEADING}{}", ROW.replace(": 0", ": 1")), "line 2: t-1 is beyond"),
        (format!("{ROW}{}", ROW.replace("Leader: 1", "Leader: 2")), "line 2: line 1 describes t-0 differently"),
        (format!("{HEADING}2,retention.ms=5\n{ROW}"), "line 2: \"2,retention.ms=5\" is part of a line"),
        (ROW.replace("Isr: 1,2", "Isr: 1\n,2"), "line 2: \",2\" is part of a line"),
        (ROW.replace("Isr: 1,2", "Isr: 1,"), "line 1: Isr: \"1,\" is not a list"),
        (ROW.replace("Isr: 1,2", "Isr: 3"), "line 1: Isr: names broker 3"),
        (format!("pod-0 {ROW}"), "line 1: \"pod-0"),
        (format!("{ROW}Error while executing topic command : Timed out"), "line 2: the tool failed"),
        (output(1, &[]), "has no line that starts with \"Topic:\""),
    ] {
        let error = parse_topics(&text).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn doubtful_log_dirs_are_refused_by_line() {
    let good = output(1, &[("/d", &["t-0"])]);
    for (text, start) in [
        (format!("\n{}\n", &good[..40]), "line 2: the JSON is cut off"),
        (format!("{good}{}", &good[30..]), "line 2: "),
        (format!("{good}{}", output(1, &[])), "line 2: line 1 describes broker 1 differently"),
        (format!("{good}Received log directory information from brokers 2"), "line 2: the JSON for broker 2"),
        (good.replace("\"version\":1", "\"version\":2"), "line 1: version \"2\" is not supported"),
        (good.replace("size", "weight"), "line 1: the JSON is not as the tool writes it: the key \"size\" is missing"),
        (output(1, &[("/d", &["t-0"]), ("/e", &["t-0"])]), "line 1: broker 1 lists t-0 twice"),
        (ROW.to_owned(), "has no JSON"),
    ] {
        let error = parse_log_dirs(&text).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn doubtful_sheets_are_refused_by_line() {
    for (text, start) in [
        ("1,a,2TB", "line 1: no heading"),
        ("broker,capacity\n\n1,2000", "line 3: \"2000\" is not a capacity"),
        ("broker,capacity\n1,0GB", "line 2: \"0GB\" is not a capacity"),
        ("broker;capacity\n1;1,500GB", "line 2: \"1,500GB\" is not a capacity"),
        ("broker,capacity\n1,1,5TB", "line 2: the row has 3 cells"),
        ("broker,rack\n1,a\n1,b", "line 3: line 2 gives broker 1 another rack"),
        ("broker,rack,note\n1,a,\"x\n2,b,", "line 2: a quote is not closed"),
        ("broker,rack\n# old\n```\n#REF!,a", "line 4: \"#REF!\" is not a broker id"),
        ("broker,capacity\n1,1.8T", "line 2: \"1.8T\" is not a capacity, since `df -h` counts T in 1024s"),
        ("broker,size (G)\n1,500", "line 2: \"500\" is not a capacity, since `df -h` counts G in 1024s"),
        ("broker,size\n1,500", "line 2: \"500\" is not a capacity, since it has no unit"),
        ("broker;size_gb\n1;1.500", "line 2: \"1.500\" is not a capacity, since '.' may mark its decimals or its"),
        ("broker;size_gb\n1;1,500", "line 2: \"1,500\" is not a capacity, since ',' may mark"),
        ("broker;size_gb\n1;1,5,0", "line 2: \"1,5,0\" is not a capacity;"),
        ("broker;size_gb\n1;2 4", "line 2: \"2 4\" is not a capacity;"),
        ("broker,rack\n1.5,a", "line 2: \"1.5\" is not a broker id"),
        ("broker,rack\n1.000,a", "line 2: \"1.000\" is not a broker id"),
        ("broker,rack\n1,#REF!", "line 2: \"#REF!\" is a spreadsheet's error"),
        ("broker,rack\n2,us-1b\n3,c\n1,US-1B", "line 4: the rack \"US-1B\" is likely a slip for \"us-1b\" of line 2"),
        ("broker,rack\n1,us-1b\n2,us_1b", "line 3: the rack \"us_1b\" is likely a slip"),
        ("broker,zone,az\n1,a,b", "line 1: two columns"),
        ("broker,id,rack\n1,2,a", "line 1: two columns"),
        ("broker,rack\nkafka-1,a", "line 2: \"kafka-1\" is not a broker id"),
    ] {
        let error = parse_brokers(text).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn a_sheet_as_people_type_it_reads_as_the_clean_one() {
    let read = |text: &str| parse_brokers(text).unwrap_or_else(|error| panic!("{text}: {error}")).content;
    for (typed, clean) in [
        ("broker,zone,size\n1,a,750Gi", "1,a,750GiB"),
        ("Node;Availability Zone;Disk size in TB\n1;a;2,5", "1,a,2.5TB"),
        ("broker,az,1K-blocks\n1,a,1048576", "1,a,1GiB"),
        ("broker,zone,rack,size (TB),capacity (GB)\n1,z,a,9,3", "1,a,3GB"),
        ("broker,rack,capacity\n1.0,a,\"1,500.5 GB\"", "1,a,1500.5GB"),
        ("broker,rack,capacity\n\"1,001\",a,1.250TB", "1001,a,1250GB"),
        ("broker;rack;capacity\n1;a;1.500,5 GB", "1,a,1500.5GB"),
        ("broker;rack;capacity\n1;a;0,125 TB", "1,a,125GB"),
        ("broker;rack;capacity\n1;a;2\u{202f}000\u{a0}GB", "1,a,2TB"),
        ("broker;rack;capacity\n1;a;2'000 GB", "1,a,2TB"),
        ("broker;rack;capacity_bytes\n1;a;2.000.000", "1,a,2MB"),
        ("broker;rack;capacity_bytes\n1;a;2,5E+12", "1,a,2.5TB"),
        ("broker,rack,capacity,path\n1,-,1TB,-\n2,null,n/a,\n3,<none>,?,\n4,N/A,,", "1,,1TB\n2,,\n3,,\n4,,"),
    ] {
        assert_eq!(read(typed), read(&format!("broker,rack,capacity\n{clean}")), "{typed}");
    }
}

const LAGGING: &str = "Topic: t Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1\n";

#[test]
fn a_wrapped_move_and_a_row_that_runs_into_a_prompt_are_refused() {
    let wrapped = ballast_import::parse_topics(&format!("{LAGGING}Adding Replicas: 2 Removing Replicas: 1\n"));
    assert!(wrapped.unwrap_err().to_string().contains("wrapped"));
    let glued = ballast_import::parse_brokers("broker,rack,capacity\n1,a,2TB\n3,c,500GBme@k1:~$ ");
    assert!(glued.unwrap_err().to_string().contains("run together"));
}

#[test]
fn files_that_look_filtered_or_hide_the_eligible_leaders_get_a_warning() {
    let log_dirs = r#"{"version":1,"brokers":[{"broker":1,"logDirs":[{"logDir":"/d","error":null,"partitions":[]}]}]}"#;
    let warnings = crate::import(LAGGING, log_dirs, "", &[]).unwrap().warnings.join("\n");
    assert!(warnings.contains("lack __consumer_offsets") && warnings.contains("shows no Elr"), "{warnings}");
}

#[test]
fn only_a_storage_error_means_offline() {
    let second = output(2, &[("/bad", &[]), ("/d", &["t-0"])]).replace("KafkaStorage", "UnknownServer");
    let snapshot = with_second_broker(ROW, &second);
    let disk = &snapshot.brokers[1].disks[0];
    assert_eq!((disk.is_offline(), disk.used_bytes), (false, None));
    assert_warns(&snapshot, "did not describe a log dir of broker 2");
}

#[test]
fn a_topic_with_remote_storage_is_tiered() {
    let is_tiered = |heading: &str| {
        let snapshot = with_second_broker(&format!("{heading}{ROW}"), &output(2, &[("/d", &["t-0"])]));
        snapshot.topics[0].partitions[0].is_tiered()
    };
    assert_eq!([HEADING, &HEADING.replace('\n', ",remote.storage.enable=true\n")].map(is_tiered), [false, true]);
}

#[test]
fn a_confluent_topic_without_its_heading_may_have_a_constraint() {
    let constraint = |text: &str| parse_topics(text).unwrap().content.topics.remove(0).constraint;
    let confluents = ROW.replace('\n', "\tOffline: \tObservers: \n");
    assert_eq!(constraint(&confluents), Some(Box::default()));
    assert_eq!([ROW, &format!("{HEADING}{confluents}")].map(constraint), [None, None]);
}

#[test]
fn the_output_of_df_with_a_column_of_brokers_gives_the_capacities() {
    let df = "broker Filesystem 1K-blocks Used Available Use% Mounted on\n1  /dev/sdb  2048  512  1536  25% /data\n";
    assert_eq!(parse_brokers(df).unwrap().content, parse_brokers("broker,capacity\n1,2MiB").unwrap().content);
}
