//! The only way from a run to the outside, which keeps the state and the journal in step.
//!
//! Records gather until the run next reaches outside, and then share one sync.

use std::time::Duration;

use crate::fence::{Fence, goes_on_in_doubt};
use crate::{Cluster, Command, Host, Journal, Progress, Record, RunFailure, Standing, State, StopReason};

pub(crate) struct Recorder<'a> {
    pub state: State,
    cluster: &'a mut dyn Cluster,
    host: &'a mut dyn Host,
    journal: &'a mut dyn Journal,
    /// In the state, and not yet in the journal.
    unwritten: Vec<Record>,
    /// After a failed write the file may end in half a record, so nothing more is appended.
    journal_fault: Option<std::io::Error>,
    /// Why nothing may start while the lease is in doubt.
    pub doubt: Option<String>,
    pub is_insisted: bool,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(
        state: State,
        cluster: &'a mut dyn Cluster,
        journal: &'a mut dyn Journal,
        host: &'a mut dyn Host,
    ) -> Self {
        Self {
            state,
            cluster,
            host,
            journal,
            unwritten: Vec::new(),
            journal_fault: None,
            doubt: None,
            is_insisted: false,
        }
    }

    pub(crate) fn now(&self) -> Duration {
        self.host.now()
    }

    pub(crate) fn cluster(&mut self) -> Fence<'_> {
        self.flush();
        Fence { cluster: self.cluster, host: self.host, state: &self.state, is_insisted: self.is_insisted }
    }

    pub(crate) fn check_standing(&mut self) -> Result<(), RunFailure> {
        self.flush();
        match self.host.standing() {
            Standing::Replaced(by) => return Err(RunFailure::Replaced(by)),
            Standing::InDoubt(why) => self.doubt = Some(why).filter(|_| !goes_on_in_doubt(&self.state)),
            // An order to back out stands to the end. One for a rate does not cover some later doubt.
            Standing::Holds => {
                (self.doubt, self.is_insisted) = (None, self.is_insisted && self.state.stopping().is_some())
            }
        }
        Ok(())
    }

    pub(crate) fn wait(&mut self, longest: Duration) -> Option<Command> {
        self.flush();
        self.host.wait(longest)
    }

    pub(crate) fn show(&mut self, progress: &Progress) {
        self.flush();
        self.host.show(progress);
    }

    pub(crate) fn journal_fault(&self) -> Option<&std::io::Error> {
        self.journal_fault.as_ref()
    }

    /// Notes something that holds whether or not the journal takes it.
    pub(crate) fn record(&mut self, record: Record) {
        self.state.apply(&record);
        self.unwritten.push(record);
    }

    /// Notes new things that are about to be done. If this returns false, they must not be.
    pub(crate) fn announce(&mut self, new: impl IntoIterator<Item = Record>) -> bool {
        let mut records = std::mem::take(&mut self.unwritten);
        let known = records.len();
        records.extend(new);
        let is_written = self.append(&records);
        records.truncate(if is_written { records.len() } else { known });
        records[known..].iter().for_each(|record| self.state.apply(record));
        if !records.is_empty() {
            self.host.tell(&records);
        }
        is_written
    }

    pub(crate) fn flush(&mut self) {
        self.announce([]);
    }

    pub(crate) fn stop(&mut self, reason: StopReason) {
        let has_moves = !self.state.is_finished() || self.state.left_running().next().is_some();
        if self.state.stopping().is_none() && has_moves {
            self.record(Record::Stopping { reason });
        }
    }

    fn append(&mut self, records: &[Record]) -> bool {
        if self.journal_fault.is_none()
            && !records.is_empty()
            && let Err(fault) = self.journal.append(records)
        {
            let text = format!("the journal cannot be written ({fault}), so nothing new starts");
            self.host.tell(&[Record::Notice { text }]);
            self.journal_fault = Some(fault);
        }
        self.journal_fault.is_none()
    }
}
