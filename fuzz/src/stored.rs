//! The JSON that Ballast writes and reads back.

use std::fs;
use std::path::Path;

use ballast_model::{Pasted, Plan, Snapshot};
use ballast_store::Store;

use crate::accepted;

pub fn plan(bytes: &[u8]) {
    let Some(read) = accepted(Pasted::read(&String::from_utf8_lossy(bytes), Plan::from_json)) else { return };
    assert_eq!(Plan::from_json(&read.value.to_json().unwrap()).unwrap().waves, read.value.waves);
}

pub fn snapshot(bytes: &[u8]) {
    let Some(read) = accepted(Pasted::read(&String::from_utf8_lossy(bytes), Snapshot::from_json)) else { return };
    assert_eq!(read.value.clone().validated(), Ok(read.value));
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
