//! The JSON that Ballast writes and reads back.

use std::fs;
use std::path::Path;

use ballast_model::{Plan, Snapshot, find_json};
use ballast_store::Store;

use crate::accepted;

pub fn plan(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Some(read) = accepted(find_json(&text).and_then(|(_, json)| Plan::from_json(json))) else { return };
    assert_eq!(Plan::from_json(&read.to_json().unwrap()).unwrap().waves, read.waves);
}

pub fn snapshot(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Some(read) = accepted(find_json(&text).and_then(|(_, json)| Snapshot::from_json(json))) else { return };
    assert_eq!(read.clone().validated(), Ok(read));
}

pub fn journal(bytes: &[u8]) {
    let store = Store::new(Path::new("target/work/journal/state"), Some("cluster"));
    let folder = store.folder().join("runs/000001");
    fs::create_dir_all(&folder).unwrap();
    // A new file, since some filesystems flush one that is overwritten.
    let _ = fs::remove_file(folder.join("journal.jsonl"));
    fs::write(folder.join("journal.jsonl"), bytes).unwrap();
    if let Ok(run) = store.newest() {
        let run = run.unwrap();
        std::hint::black_box((run.has_work_left(), run.state.is_success(), run.state.rollback()));
    }
}
