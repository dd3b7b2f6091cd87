//! `ballast-agent scan`.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::support::{LogDir, UNIQUE_ID, agent, du, finish, restrict};

fn scan(args: &[&str], expected_code: i32) -> Value {
    let scan = finish(agent(&["scan", "--json"]).args(args));
    assert_eq!(scan.code, expected_code, "{}", scan.stderr);
    serde_json::from_str(&scan.stdout).unwrap()
}

fn refusal(args: &[&str]) -> String {
    let run = finish(&mut agent(args));
    assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{}", run.stderr);
    run.stderr
}

#[test]
fn sizes_equal_du_with_sparse_files_links_and_nesting() {
    let dir = LogDir::of_broker(3);
    let sparse = dir.folder("sparse-0", 5000);
    File::create(sparse.join("0.index")).unwrap().set_len(10 << 20).unwrap();
    let linked = dir.folder("linked-0", 300_000);
    fs::hard_link(linked.join("0.log"), linked.join("again.log")).unwrap();
    fs::hard_link(linked.join("0.log"), sparse.join("shared.log")).unwrap();
    dir.folder(&format!("nested-0/{}", "deeper/".repeat(40)), 70_000);
    let symlinks = dir.folder("symlinks-0", 1);
    symlink(&linked, symlinks.join("folder")).unwrap();
    symlink("nowhere/".repeat(30), symlinks.join("dangling")).unwrap();
    symlink(&linked, dir.join("elsewhere-0")).unwrap();
    fs::create_dir(dir.join("empty-0")).unwrap();

    let report = scan(&["--log-dir", dir.path()], 0);
    let log_dir = &report["log_dirs"][0];
    let partitions = log_dir["partitions"].as_array().unwrap();
    assert_eq!(partitions.len(), 5);
    for partition in partitions {
        assert_eq!(partition["bytes"], du(dir.join(&format!("{}-0", partition["topic"].as_str().unwrap()))));
    }
    assert!(partitions.is_sorted_by_key(|partition| -partition["bytes"].as_i64().unwrap()));
    let link = json!({"name": "elsewhere-0", "kind": "other", "bytes": du(dir.join("elsewhere-0"))});
    assert!(log_dir["others"].as_array().unwrap().contains(&link));
    assert_eq!(log_dir["bytes"], du(dir.path()));
    assert_eq!([&report["version"], &report["broker"], &report["cluster_id"]], [&json!(1), &json!(3), &json!("c1")]);
}

#[test]
fn everything_that_is_not_a_partition_is_named_by_kind() {
    let dir = LogDir::unformatted();
    let live = dir.folder("eu.orders-v2-12", 1);
    let suffixed = ["future", "delete", "stray"].map(|kind| (format!("a.b-0.{UNIQUE_ID}-{kind}"), kind));
    let plain = [("__cluster_metadata-0".to_owned(), "metadata"), ("lost+found".to_owned(), "other")];
    let others = suffixed.into_iter().chain(plain).zip((1..6).rev()).map(
        |((name, kind), size)| json!({"bytes": du(dir.folder(&name, size * 100_000)), "name": name, "kind": kind}),
    );
    let others: Value = others.collect();

    let log_dir = &scan(&["--log-dir", dir.path()], 0)["log_dirs"][0];
    assert_eq!(log_dir["others"], others);
    assert_eq!(log_dir["partitions"], json!([{"topic": "eu.orders-v2", "partition": 12, "bytes": du(live)}]));
}

#[test]
fn log_dirs_on_one_filesystem_are_one_disk_whose_account_adds_up() {
    let (a, b) = (LogDir::of_broker(1), LogDir::of_broker(1));
    a.folder("a-0", 50_000);
    let report = scan(&["--log-dir", a.path(), b.path()], 0);
    let [disk] = &report["disks"].as_array().unwrap()[..] else { panic!("{report}") };
    let bytes = |key: &str| disk[key].as_u64().unwrap();
    assert_eq!(disk["log_dirs"], json!([a.path(), b.path()]));
    assert_eq!(bytes("log_dir_bytes"), du(a.path()) + du(b.path()));
    assert_eq!(bytes("used_bytes"), bytes("log_dir_bytes") + bytes("reserved_bytes") + bytes("unseen_bytes"));
    let df = finish(Command::new("df").args(["-B1", "--output=size", a.path()])).stdout;
    assert_eq!(df.split_whitespace().last().unwrap(), bytes("capacity_bytes").to_string());
}

#[test]
fn a_disks_id_is_the_same_through_a_symlink_and_differs_between_filesystems() {
    let (dir, links) = (LogDir::of_broker(1), LogDir::unformatted());
    dir.folder("a-0", 9000);
    let link = links.join("data");
    symlink(dir.path(), &link).unwrap();
    let in_memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let direct = scan(&["--log-dir", dir.path(), in_memory.path().to_str().unwrap()], 0);
    let linked = &scan(&["--log-dir", link.to_str().unwrap()], 0)["log_dirs"][0];
    assert_eq!((&linked["path"], &linked["bytes"]), (&json!(link), &json!(du(dir.path()))));
    assert_eq!(linked["disk"], direct["log_dirs"][0]["disk"]);
    assert_ne!(linked["disk"], direct["log_dirs"][1]["disk"]);
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    assert!(linked["disk"].as_str().unwrap().starts_with(boot_id.trim()));
}

#[test]
fn server_properties_and_a_path_map_give_kafkas_paths() {
    let host = LogDir::unformatted();
    let folder = host.folder("0/orders-1", 9000);
    fs::write(host.join("0/meta.properties"), "version=0\nbroker.id=4\n").unwrap();
    let file = host.join("server.properties");
    fs::write(&file, b"# f\xfcr Kafka\r\nlog.dirs = /kafka/0/\r\n").unwrap();
    let map = format!("/kafka={}", host.path());
    let report = scan(&["--server-properties", file.to_str().unwrap(), "--path-map", &map], 0);
    assert_eq!((&report["broker"], &report["log_dirs"][0]["path"]), (&json!(4), &json!("/kafka/0")));
    assert_eq!(report["log_dirs"][0]["partitions"][0]["bytes"], du(folder));
}

#[test]
fn an_unreadable_folder_has_an_error_and_no_size() {
    let dir = LogDir::of_broker(1);
    let open = dir.folder("open-0", 9000);
    let _closed = restrict(dir.folder("closed-0", 9000), 0o000);
    let _names_only = restrict(dir.folder("names-only-0", 9000), 0o400);
    let _within = restrict(dir.folder("partly-0/within", 9000), 0o000);

    let report = scan(&["--log-dir", dir.path()], 3);
    let partitions = report["log_dirs"][0]["partitions"].as_array().unwrap();
    for unread in &partitions[..3] {
        assert!(unread["bytes"].is_null() && unread["error"].as_str().unwrap().contains("Permission denied"));
    }
    assert_eq!(partitions[3]["bytes"], du(open));
    assert!(report["log_dirs"][0]["bytes"].is_null() && report["disks"][0]["unseen_bytes"].is_null());
    let text = finish(&mut agent(&["scan", "--log-dir", dir.path()]));
    assert!(text.stdout.contains("unknown  closed-0  (unreadable)"), "{}", text.stdout);
    assert!(text.stderr.contains("cannot read closed-0") && text.stderr.contains("2 more"), "{}", text.stderr);
}

#[test]
fn hung_closed_and_missing_dirs_do_not_hide_a_good_one() {
    let (hung, closed, good) = (LogDir::hung(), LogDir::of_broker(1), LogDir::of_broker(1));
    let _closed = restrict(closed.path(), 0o000);
    let missing = good.join("missing");
    let dirs = [hung.path(), closed.path(), missing.to_str().unwrap(), good.path()].join(",");
    let report = scan(&["--stall-timeout", "2s", "--log-dir", &dirs], 3);
    for (index, cause) in ["has not answered for 2s", "Permission denied", "is missing"].into_iter().enumerate() {
        let dir = &report["log_dirs"][index];
        assert!(dir["error"].as_str().unwrap().contains(cause) && dir["bytes"].is_null(), "{dir}");
    }
    assert_eq!(report["log_dirs"][3]["bytes"], du(good.path()));
    assert!(scan(&["--log-dir", closed.path()], 1)["log_dirs"][0]["used_bytes"].is_null());
}

#[test]
fn a_damaged_meta_properties_does_not_hide_the_sizes() {
    let dir = LogDir::unformatted();
    fs::write(dir.join("meta.properties"), "").unwrap();
    let report = scan(&["--log-dir", dir.path()], 3);
    assert_eq!((&report["broker"], &report["log_dirs"][0]["bytes"]), (&Value::Null, &json!(du(dir.path()))));
}

#[test]
fn files_and_folders_that_vanish_mid_scan_are_routine() {
    let dir = LogDir::of_broker(1);
    let steady = json!({"topic": "steady", "partition": 0, "bytes": du(dir.folder("steady-0", 9000))});
    thread::scope(|scope| {
        let scans = scope.spawn(|| {
            for _ in 0..30 {
                let report = scan(&["--log-dir", dir.path()], 0);
                assert!(report["log_dirs"][0]["partitions"].as_array().unwrap().contains(&steady));
            }
        });
        while !scans.is_finished() {
            let folders: Vec<_> = (0..20).map(|number| dir.folder(&format!("brief-{number}"), 1)).collect();
            for folder in folders {
                let doomed = folder.with_extension(format!("{UNIQUE_ID}-delete"));
                fs::rename(folder.join("0.log"), folder.join("0.log.deleted")).unwrap();
                fs::rename(folder, &doomed).unwrap();
                fs::remove_dir_all(doomed).unwrap();
            }
        }
    });
}

#[test]
fn a_scan_changes_nothing_in_a_log_dir() {
    let dir = LogDir::of_broker(1);
    dir.folder("a-0", 9000);
    let state = || finish(Command::new("find").args([dir.path(), "-printf", "%p %s %T@ %C@\n"])).stdout;
    let before = state();
    scan(&["--log-dir", dir.path()], 0);
    assert_eq!((before.lines().count(), state()), (4, before));
}

#[test]
fn the_text_lists_the_largest_first_and_keeps_names_harmless() {
    let dir = LogDir::of_broker(1);
    for (name, bytes) in [("small-0", 1), ("large-0", 900_000), ("odd\x1b[2J\n", 400_000)] {
        dir.folder(name, bytes);
    }
    let text = finish(&mut agent(&["scan", "--log-dir", dir.path()])).stdout;
    let places = ["Broker 1 of cluster c1", "% used", "large-0", r"odd\u{1b}[2J\n", "small-0"];
    assert!(places.map(|part| text.find(part).expect(part)).is_sorted(), "{text}");
}

#[test]
fn a_closed_pipe_is_success_and_a_full_disk_is_not() {
    let dir = LogDir::of_broker(1);
    for format in [&[][..], &["--json"]] {
        let (_, closed) = std::io::pipe().unwrap();
        let piped = finish(agent(&["scan", "--log-dir", dir.path()]).args(format).stdout(closed));
        assert_eq!((piped.code, piped.stderr.as_str()), (0, ""));
    }
    let full = File::create("/dev/full").unwrap();
    assert_eq!(finish(agent(&["scan", "--log-dir", dir.path()]).stdout(full)).code, 1);
}

#[test]
fn dirs_of_different_brokers_or_clusters_are_refused_by_name() {
    let (ours, theirs) = (LogDir::of_broker(1), LogDir::unformatted());
    for (broker, cluster, claims) in [(2, "c1", ["broker 1", "broker 2"]), (1, "c2", ["cluster c1", "cluster c2"])] {
        theirs.format(broker, cluster);
        for command in [&["scan"][..], &["serve", "--listen", "127.0.0.1:0"]] {
            let message = refusal(&[command, &["--log-dir", ours.path(), theirs.path()]].concat());
            for (dir, claim) in [&ours, &theirs].into_iter().zip(claims) {
                assert!(message.contains(&format!("{} belongs to {claim}", dir.path())), "{message}");
            }
        }
    }
}

#[test]
fn bad_usage_names_the_cure() {
    let dir = LogDir::of_broker(1);
    let missing = dir.join("missing");
    let (dir, missing) = (dir.path(), missing.to_str().unwrap());
    for (args, cure) in [
        (&["scan"][..], "<--log-dir <DIR>...|--server-properties <FILE>>"),
        (&["scan", "--log-dirs", dir], "a similar argument exists: '--log-dir'"),
        (&["scan", "--log-dir", dir, "--threads", "0"], "\"0\" is not a count of threads; write 1 to 64"),
        (&["serve", "--log-dir", dir, "--tls-key", "k"], "--tls-cert <FILE>"),
        (&["scan", "--log-dir", missing], "check the path"),
        (&["scan", "--server-properties", missing], "check the path"),
        (&["scan", "--log-dir", dir, "--path-map", "data"], "/var/lib/kafka=/host/kafka"),
        (&["scan", "--log-dir", dir, "--stall-timeout", "0s"], "such as 5s"),
        (&["serve", "--log-dir", dir, "--listen", "7645"], "such as 127.0.0.1:7645"),
        (&["serve", "--log-dir", dir, "--listen", "0.0.0.0:0"], "add --insecure"),
        (&["serve", "--log-dir", dir, "--metrics-listen", "0.0.0.0:0"], "add --insecure"),
    ] {
        let message = refusal(args);
        assert!(message.contains(cure), "{message}");
    }
}
