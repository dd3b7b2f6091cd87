//! The state dir on a real filesystem.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use ballast_executor::{Job, Journal, Limits, Record, prepare};
use ballast_model::{BrokerId, Options, Plan, Rate, Reassignment, TopicPartition};
use ballast_store::{Error, Gathering, Lock, Reply, Request, Run, Store, default_root};
use ballast_test_support::Sketch;
use tempfile::TempDir;

fn plan_and_job() -> (Plan, Job) {
    let snapshot = Sketch::brokers(&["a", "b", "b"], 1000).partition("t", &[1, 2], 100).build();
    let entry = Reassignment::to_brokers(TopicPartition::new("t", 0), vec![BrokerId(1), BrokerId(3)]);
    let plan = Plan { waves: vec![vec![entry]], info: None };
    let prepared = prepare(&snapshot, &plan, &Options::default(), Limits::default(), Default::default());
    (prepared.plan, prepared.job)
}

fn locked() -> (TempDir, Store, Lock) {
    let root = tempfile::tempdir().unwrap();
    let store = Store::new(&root.path().join("state"), Some("c1"));
    let lock = store.lock().unwrap();
    (root, store, lock)
}

fn warning(text: &str) -> Record {
    Record::Warning(ballast_executor::Warning::Text { text: text.to_owned() })
}

fn begin(lock: &Lock, warnings: &[&str]) -> Run {
    let (plan, job) = plan_and_job();
    let run = lock
        .begin(ballast_store::NewRun::of(
            &job,
            &Gathering { capacity: vec!["2TB".into()], ..Gathering::default() },
            &plan,
        ))
        .unwrap();
    let mut journal = lock.journal(&run);
    warnings.iter().for_each(|text| journal.append(&[warning(text)]).unwrap());
    run
}

fn warnings(store: &Store) -> Vec<String> {
    newest(store).state.warnings().iter().map(ToString::to_string).collect()
}

fn newest(store: &Store) -> Run {
    store.newest().unwrap().unwrap()
}

#[test]
fn a_run_reads_back_as_it_was_written() {
    let (_root, store, lock) = locked();
    let (begun, job) = (begin(&lock, &[]), plan_and_job().1);
    let (name, transfers) = (job.tasks[0].name.clone(), job.tasks[0].transfers.clone());
    let (mut journal, mut expected) = (lock.journal(&begun), begun.state.clone());
    for record in [Record::Starting { name, transfers }, Record::Throttle { rate: Rate(u64::MAX) }, Record::Finished] {
        assert!(newest(&store).has_work_left());
        journal.append(std::slice::from_ref(&record)).unwrap();
        expected.apply(&record);
    }
    let run = newest(&store);
    assert_eq!(begun.state.job(), &job);
    assert_eq!(format!("{:?}", run.state), format!("{expected:?}"));
    assert_eq!(run.gathering.capacity, ["2TB"]);
    assert!(!run.has_work_left());
    run.folder.write_rollback(&run.state).unwrap();
    assert_eq!(Plan::from_json(&fs::read_to_string(run.folder.rollback()).unwrap()).unwrap(), expected.rollback());
}

#[test]
fn a_journal_torn_at_any_byte_keeps_its_whole_records_and_takes_more() {
    let (_root, store, lock) = locked();
    let texts = ["one", "two\nlines", "東京"];
    let path = begin(&lock, &texts).folder.journal();
    let whole = fs::read(&path).unwrap();
    let ends: Vec<usize> = (0..whole.len()).filter(|&at| whole[at] == b'\n').collect();
    for length in 0..=whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let Some(kept) = ends.iter().filter(|&&end| end <= length).count().checked_sub(1) else {
            assert!(matches!(store.newest(), Err(Error::Damaged { line: 1, .. })), "{length}");
            continue;
        };
        lock.journal(&newest(&store)).append(&[warning("next")]).unwrap();
        assert_eq!(warnings(&store), [&texts[..kept], &["next"]].concat(), "{length}");
    }
}

#[test]
fn zeros_from_a_power_cut_are_a_torn_end() {
    let (_root, store, lock) = locked();
    let path = begin(&lock, &["one"]).folder.journal();
    let whole = fs::read(&path).unwrap();
    for tail in [&b"\0\0\0\0"[..], b"\0\0\0\0ed\"}\n"] {
        fs::write(&path, [&whole, tail].concat()).unwrap();
        lock.journal(&newest(&store)).append(&[warning("next")]).unwrap();
        assert_eq!(warnings(&store), ["one", "next"]);
    }
}

#[test]
fn a_power_cut_may_tear_the_middle_of_the_last_batch_but_of_no_other() {
    let (_root, store, lock) = locked();
    let run = begin(&lock, &["before"]);
    let (path, mut journal) = (run.folder.journal(), lock.journal(&newest(&store)));
    let zeroed = || fs::read_to_string(&path).unwrap().replace("second", "\0\0\0\0\0\0");
    journal.append(&["first", "second", "third"].map(warning)).unwrap();
    let unsynced = zeroed();
    journal.append(&["later", "last"].map(warning)).unwrap();
    fs::write(&path, zeroed()).unwrap();
    assert!(matches!(store.newest(), Err(Error::Damaged { line: 4, .. })));
    fs::write(&path, unsynced).unwrap();
    assert_eq!(warnings(&store), ["before", "first"]);
}

#[test]
fn damage_to_a_whole_line_is_named_with_its_cure() {
    let (_root, store, lock) = locked();
    let path = begin(&lock, &["one", "two"]).folder.journal();
    let whole = fs::read_to_string(&path).unwrap();
    for (sound, damaged, line) in [("\"one\"", "\0\0", 2), ("\"two\"", "2", 3), ("warning", "novel", 2)] {
        fs::write(&path, whole.replace(sound, damaged)).unwrap();
        let message = store.newest().unwrap_err().to_string();
        assert!(message.starts_with(&format!("line {line} of")) && message.contains("ballast status"), "{message}");
    }
    fs::remove_file(&path).unwrap();
    assert!(store.newest().unwrap_err().to_string().contains("missing"));
}

#[test]
fn a_newer_version_is_refused_whatever_else_it_holds() {
    let (_root, store, lock) = locked();
    fs::write(begin(&lock, &[]).folder.journal(), "{\"version\":3,\"job\":[]}\nunknown\n").unwrap();
    assert!(matches!(store.newest(), Err(Error::Newer { version: 3, .. })));
}

#[test]
fn a_journal_that_cannot_be_opened_fails_each_append() {
    let (_root, _store, lock) = locked();
    let run = begin(&lock, &[]);
    fs::remove_file(run.folder.journal()).unwrap();
    assert!(lock.journal(&run).append(&[Record::Finished]).unwrap_err().to_string().contains("journal.jsonl"));
}

#[test]
fn a_half_made_run_and_strange_folders_are_not_runs() {
    let (_root, store, lock) = locked();
    begin(&lock, &["old"]);
    for name in ["draft", "7", "000009.damaged"] {
        let folder = store.folder().join("runs").join(name);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("journal.jsonl"), "{\"ver").unwrap();
    }
    assert_eq!(newest(&store).folder.number(), 1);
    begin(&lock, &["new"]);
    assert_eq!((newest(&store).folder.number(), warnings(&store)), (2, vec!["new".to_owned()]));
}

#[test]
fn reading_creates_nothing() {
    let root = tempfile::tempdir().unwrap();
    let store = Store::new(&root.path().join("state"), Some("c1"));
    assert!(store.newest().unwrap().is_none() && store.holder().is_none() && store.call(Request::Cancel).is_err());
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

#[test]
fn everything_is_private() {
    fn check(path: &Path) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        fs::read_dir(path).into_iter().flatten().for_each(|entry| check(&entry.unwrap().path()));
    }
    let (root, _store, lock) = locked();
    let (run, _listener) = (begin(&lock, &[]), lock.listen(|_, _| {}).unwrap());
    run.folder.note("a line\n").and_then(|()| run.folder.write_rollback(&run.state)).unwrap();
    check(&root.path().join("state"));
}

#[test]
fn every_cluster_id_gets_its_own_folder_inside_the_state_dir() {
    let root = tempfile::tempdir().unwrap();
    let long = ["/".repeat(300), "/".repeat(301)];
    let ids = ["..", ".", "../x", "/x", "%2Fx", "a\0b", "no.id", "", "Ab-_9", &long[0], &long[1]];
    let _locks = ids.map(|id| Store::new(root.path(), Some(id)).lock().unwrap());
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), ids.len());
    assert!(root.path().join("Ab-_9").is_dir());
}

#[test]
fn the_default_state_dir_is_the_first_absolute_one() {
    let root = |variables: &[(&str, &str)]| {
        default_root(|name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into()))
    };
    let all = [("STATE_DIRECTORY", "/a:/b"), ("XDG_STATE_HOME", "/x"), ("HOME", "/h")];
    let expected = ["/a", "/x/ballast", "/h/.local/state/ballast"].map(|path| Some(PathBuf::from(path)));
    assert_eq!([root(&all), root(&all[1..]), root(&all[2..])], expected);
    assert_eq!(root(&[("STATE_DIRECTORY", ""), ("XDG_STATE_HOME", "relative")]), None);
}

#[test]
fn a_second_lock_names_the_holder_until_it_lets_go() {
    let (_root, store, lock) = locked();
    let pid = Some(std::process::id());
    assert!(matches!(store.lock(), Err(Error::Held(holder)) if holder.pid == pid));
    assert_eq!(store.holder().unwrap().pid, pid);
    drop(lock);
    assert_eq!(store.holder(), None);
    store.lock().unwrap();
}

#[test]
fn a_call_reaches_the_holder_however_long_the_path() {
    for name in ["short".to_owned(), "long".repeat(50)] {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(&root.path().join(name), Some("c1"));
        let lock = store.lock().unwrap();
        let listener = lock.listen(|request, mut caller| caller.send(&Reply::News(format!("{request:?}")))).unwrap();
        let replies: Vec<_> = store.call(Request::Throttle(Rate(7))).unwrap().collect();
        assert_eq!(replies, [Reply::News("Throttle(Rate(7))".to_owned())]);
        drop(listener);
        assert!(store.call(Request::Cancel).is_err() && !store.folder().join("control").exists());
    }
}

#[test]
fn neither_a_dead_holders_socket_nor_a_garbled_request_gets_in_the_way() {
    let (_root, store, lock) = locked();
    let path = store.folder().join("control");
    drop(UnixListener::bind(&path).unwrap());
    assert!(store.call(Request::Cancel).is_err());
    let _listener = lock.listen(|_, mut caller| caller.send(&Reply::Done)).unwrap();
    UnixStream::connect(&path).unwrap().write_all(b"\xff{\n").unwrap();
    assert_eq!(store.call(Request::Cancel).unwrap().next(), Some(Reply::Done));
}

#[test]
fn a_caller_that_does_not_read_misses_news_but_gets_the_end() {
    let (_root, store, lock) = locked();
    let (deliver, callers) = mpsc::channel();
    let _listener = lock.listen(move |_, caller| deliver.send(caller).unwrap()).unwrap();
    let (call, mut caller) = (store.call(Request::Cancel).unwrap(), callers.recv().unwrap());
    (0..5000).for_each(|_| caller.send(&Reply::News("x".repeat(1000))));
    caller.send(&Reply::Done);
    let reader = std::thread::spawn(|| Vec::from_iter(call));
    drop(caller);
    let replies = reader.join().unwrap();
    assert!(replies.len() < 5000);
    assert_eq!(replies.last(), Some(&Reply::Done));
}

#[test]
fn any_records_read_back_up_to_a_tear_and_damage_is_named_by_its_line() {
    let (_root, store, lock) = locked();
    let run = begin(&lock, &[]);
    let (path, task) = (run.folder.journal(), &run.state.job().tasks[0]);
    let name = || task.name.clone();
    let records = [
        Record::Starting { name: name(), transfers: task.transfers.clone() },
        Record::Accepted { name: name() },
        Record::Requeued { name: name() },
        Record::BackingOut { name: name(), reason: "\"full\"\n".to_owned(), may_retry: false },
        Record::Ended { name: name(), outcome: ballast_executor::Outcome::Done },
        Record::Throttle { rate: Rate(7) },
        warning("東京"),
        Record::Finished,
    ];
    let mut journal = lock.journal(&run);
    records.chunks(1).for_each(|record| journal.append(record).unwrap());
    let written = fs::read_to_string(&path).unwrap();
    let lines: Vec<&str> = written.split_inclusive('\n').collect();
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut drawn, mut expected) = (vec![lines[0]], run.state.clone());
        for _ in 0..rng.u8(1..12) {
            let index = rng.usize(..records.len());
            drawn.push(lines[1 + index]);
            expected.apply(&records[index]);
        }
        let torn = &lines[1][..rng.usize(1..lines[1].len() - 1)];
        fs::write(&path, drawn.concat() + torn).unwrap();
        assert_eq!(format!("{:?}", newest(&store).state), format!("{expected:?}"), "seed {seed}");
        let before = rng.usize(1..drawn.len());
        drawn.insert(before, torn);
        fs::write(&path, drawn.concat()).unwrap();
        assert!(matches!(store.newest(), Err(Error::Damaged { line, .. }) if line == before + 1), "seed {seed}");
    }
}
