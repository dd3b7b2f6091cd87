//! What passes keep in the state dir, on a real filesystem.
#![allow(clippy::unwrap_used)]

use std::fs;

use ballast_autopilot::{Hold, Memory, Note, Pass, Step};
use ballast_executor::{Limits, prepare};
use ballast_model::{Bytes, Options, Plan};
use ballast_store::{Error, Gathering, PassLock, Pause, Store};
use ballast_test_support::Sketch;
use jiff::Timestamp;
use serde_json::json;
use tempfile::TempDir;

fn locked() -> (TempDir, Store, PassLock) {
    let root = tempfile::tempdir().unwrap();
    let store = Store::new(root.path(), Some("c1"));
    let lock = store.lock_passes().unwrap().unwrap();
    (root, store, lock)
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn held(second: i64, hold: Hold) -> Pass {
    Pass { notes: vec![Note { hold, text: format!("At {second}.") }], ..Pass::new(at(second)) }
}

fn running(second: i64, run: u32) -> Pass {
    let (why, planned_bytes) = ("it was interrupted".to_owned(), Bytes(1));
    let step =
        Step { kind: None, resumes: true, why, is_emergency: false, partitions: 1, planned_bytes, run: Some(run) };
    Pass { steps: vec![step], ..Pass::new(at(second)) }
}

fn record(lock: &PassLock, passes: impl IntoIterator<Item = Pass>) {
    passes.into_iter().for_each(|pass| lock.record(&pass, Timestamp::MIN).unwrap());
}

/// Each entry's first and last second, and its count.
fn spans(store: &Store) -> Vec<(i64, i64, u64)> {
    store.passes().unwrap().iter().map(|it| (it.first_at.as_second(), it.at.as_second(), it.count)).collect()
}

/// Runs whose journals last grew at these seconds.
fn begin_runs(store: &Store, seconds: &[i64]) {
    let (snapshot, lock) = (Sketch::brokers(&["a"], 1000).build(), store.lock().unwrap());
    let plan = Plan { waves: Vec::new(), info: None };
    let mut job = prepare(&snapshot, &plan, &Options::default(), Limits::default(), Default::default()).job;
    for &second in seconds {
        job.started_at = at(second);
        assert_eq!(
            lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap().written_at,
            at(second)
        );
    }
}

#[test]
fn passes_in_a_row_that_come_to_the_same_share_an_entry_with_the_newest_words() {
    let (_root, store, lock) = locked();
    record(&lock, [1, 2, 3].map(|second| held(second, Hold::Waiting)));
    record(&lock, [held(4, Hold::Paused), held(5, Hold::Waiting), running(6, 1), running(7, 2)]);
    assert_eq!(spans(&store), [(1, 3, 3), (4, 4, 1), (5, 5, 1), (6, 6, 1), (7, 7, 1)]);
    assert_eq!(store.passes().unwrap()[0].notes[0].text, "At 3.");
}

#[test]
fn a_pass_that_is_recorded_twice_counts_once_and_forgets_none_that_it_was_folded_into() {
    let (_root, store, lock) = locked();
    record(&lock, [running(1, 1), running(2, 1), running(2, 1)]);
    assert_eq!(spans(&store), [(1, 2, 2)]);
    record(&lock, [running(3, 1), Pass { failure: Some("no".to_owned()), ..running(3, 1) }]);
    assert_eq!(spans(&store), [(1, 3, 2), (3, 3, 1)]);
}

#[test]
fn passes_are_dropped_by_age_and_by_number() {
    let (_root, store, lock) = locked();
    let passes: Vec<_> = (1..=2_000).map(|run| running(run.into(), run)).collect();
    fs::write(store.folder().join("history.json"), json!({"version": 1, "passes": passes}).to_string()).unwrap();
    record(&lock, [held(3_000, Hold::Busy)]);
    assert_eq!((spans(&store).len(), spans(&store)[0]), (2_000, (2, 2, 1)));
    lock.record(&held(3_001, Hold::Paused), at(3_000)).unwrap();
    assert_eq!(spans(&store), [(3_000, 3_000, 1), (3_001, 3_001, 1)]);
}

#[test]
fn old_runs_are_pruned_but_never_the_newest_or_a_damaged_one() {
    let (_root, store, lock) = locked();
    begin_runs(&store, &[10, 20, 30, 40, 50]);
    fs::write(store.run(2).unwrap().folder.journal(), "rubbish\nrubbish\n").unwrap();
    lock.prune_runs(at(40)).unwrap();
    assert_eq!(store.run_numbers().unwrap(), [2, 4, 5]);
    lock.prune_runs(Timestamp::MAX).unwrap();
    begin_runs(&store, &[60]);
    assert_eq!(store.run_numbers().unwrap(), [2, 5, 6]);
    assert_eq!(fs::read_dir(store.folder().join("runs")).unwrap().count(), 3);
}

#[test]
fn a_newer_or_garbled_file_is_named_and_never_overwritten() {
    let (_root, store, lock) = locked();
    let (history, memory) = (store.folder().join("history.json"), store.folder().join("memory.json"));
    for text in [r#"{"version": 2, "passes": 7}"#, "", "{", "[]", r#"{"version": 1, "passes": 7, "memory": 7}"#] {
        [&history, &memory].iter().for_each(|path| fs::write(path, text).unwrap());
        let errors = [lock.record(&running(1, 1), Timestamp::MIN).unwrap_err(), lock.memory().unwrap_err()];
        for (error, file) in errors.into_iter().zip([&history, &memory]) {
            match error {
                Error::Newer { path, version: 2 } if text.contains('2') => assert_eq!(&path, file),
                Error::Garbled { path, .. } if !text.contains('2') => assert_eq!(&path, file),
                other => panic!("{text}: {other}"),
            }
        }
        assert_eq!(fs::read_to_string(&history).unwrap(), text);
    }
}

#[test]
fn memory_reads_back_and_one_pass_keeps_out_another_but_not_a_person() {
    let (_root, store, lock) = locked();
    let mut memory = Memory::default();
    memory.observe(&mut Sketch::brokers(&["a", "b"], 1000).build(), &Default::default());
    lock.remember(&memory).unwrap();
    assert!(store.lock_passes().unwrap().is_none() && store.lock().is_ok());
    drop(lock);
    assert_eq!(store.lock_passes().unwrap().unwrap().memory().unwrap(), memory);
}

#[test]
fn a_pause_holds_until_it_is_lifted_even_if_it_cannot_be_read() {
    let root = tempfile::tempdir().unwrap();
    let (store, pause) =
        (Store::new(root.path(), Some("c1")), Pause { since: Some(at(1)), reason: Some("x".into()), is_shared: false });
    assert_eq!((store.paused(), store.unpause().unwrap()), (None, false));
    store.pause(&pause).unwrap();
    assert_eq!((store.paused(), store.has_passes()), (Some(pause), false));
    let path = store.folder().join("pause.json");
    for text in ["", r#"{"version": 2}"#] {
        fs::write(&path, text).unwrap();
        assert_eq!(store.paused(), Some(Pause::default()));
    }
    assert_eq!((store.unpause().unwrap(), store.paused()), (true, None));
    // Unlike a file's mode, this keeps root from reading it too.
    fs::create_dir(&path).unwrap();
    assert_eq!(store.paused(), Some(Pause::default()));
}

#[test]
fn only_folders_that_ballast_has_used_count_as_clusters() {
    let (root, store, _lock) = locked();
    fs::create_dir(root.path().join("backups")).unwrap();
    fs::write(root.path().join("ballast.prom"), "").unwrap();
    let found = Store::all_in(root.path()).unwrap();
    assert_eq!(found.iter().map(Store::folder).collect::<Vec<_>>(), [store.folder()]);
    assert!(Store::all_in(&root.path().join("absent")).unwrap().is_empty());
}

#[test]
fn trying_again_to_restore_a_setting_does_not_make_a_run_newer() {
    use ballast_executor::{Journal, Record};

    let (_root, store, _passes) = locked();
    begin_runs(&store, &[1]);
    let append = |record| {
        store.lock().unwrap().journal(&store.newest().unwrap().unwrap()).append(&[record]).unwrap();
        store.newest().unwrap().unwrap().written_at
    };
    let finished_at = append(Record::Finished);
    assert!(finished_at > at(1));
    assert_eq!(append(Record::Warning(ballast_executor::Warning::Text { text: "still owed".to_owned() })), finished_at);
}

#[test]
fn a_damaged_run_is_reported_among_the_recent_ones_until_its_file_is_old() {
    let (_root, store, _lock) = locked();
    begin_runs(&store, &[10, 20, 30, 40]);
    let journal = store.run_folder(3).journal();
    fs::write(&journal, "rubbish\nrubbish\n").unwrap();
    fs::File::open(journal).unwrap().set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(30)).unwrap();
    let since = |second| {
        let runs = store.runs_since(at(second)).unwrap();
        runs.into_iter().map(|run| Some(run.ok()?.folder.number())).collect::<Vec<_>>()
    };
    assert_eq!(since(15), [Some(2), None, Some(4)]);
    assert_eq!(since(35), [Some(4)]);
}
