//! The journals of the newest runs, each parsed again only when it has changed.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::SystemTime;

use ballast_store::{Error, Run, Store};

/// A journal's length and time of change.
type Stamp = (u64, SystemTime);

#[derive(Default)]
pub(super) struct Journals(BTreeMap<u32, (Option<Stamp>, Arc<Run>)>);

/// Oldest first. One that cannot be read hides no other.
pub(super) type Runs = Vec<Result<Arc<Run>, Error>>;

impl Journals {
    /// The `most` newest. It forgets the others.
    pub(super) fn read(&mut self, store: &Store, most: usize) -> Result<Runs, Error> {
        let (numbers, mut known) = (store.run_numbers()?, std::mem::take(&mut self.0));
        let mut read = |number| {
            // Taken first, so that a line that is added meanwhile is read the next time.
            let stamp = stamp(store, number);
            let run = match known.remove(&number) {
                Some((old, run)) if stamp.is_some() && old == stamp => run,
                _ => Arc::new(store.run(number)?),
            };
            self.0.insert(number, (stamp, Arc::clone(&run)));
            Ok(run)
        };
        Ok(numbers[numbers.len().saturating_sub(most)..].iter().map(|&number| read(number)).collect())
    }
}

fn stamp(store: &Store, number: u32) -> Option<Stamp> {
    let file = fs::metadata(store.run_folder(number).journal()).ok()?;
    Some((file.len(), file.modified().ok()?))
}

#[cfg(test)]
mod tests {
    use ballast_executor::{Journal, Limits, Record, prepare};
    use ballast_model::{Options, Plan};
    use ballast_store::Gathering;
    use ballast_test_support::Sketch;

    use super::*;

    #[test]
    fn a_journal_is_parsed_again_only_once_it_has_grown() {
        let folder = tempfile::tempdir().unwrap();
        let (store, plan) = (Store::new(folder.path(), None), Plan { waves: Vec::new(), info: None });
        let snapshot = Sketch::brokers(&["a"], 100).build();
        let job = prepare(&snapshot, &plan, &Options::default(), Limits::default(), Default::default()).job;
        let (lock, mut journals) = (store.lock().unwrap(), Journals::default());
        let run = lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap();
        let mut newest = || journals.read(&store, 1).unwrap().pop().unwrap().unwrap();
        assert!(Arc::ptr_eq(&newest(), &newest()));
        lock.journal(&run).append(&[Record::Finished]).unwrap();
        assert!(newest().state.is_finished());
    }
}
