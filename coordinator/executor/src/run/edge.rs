//! The only way from a run to the outside, which keeps the state and the journal in step.

use crate::{Cluster, Host, Journal, Record, State};

pub(crate) struct Edge<'a> {
    pub state: State,
    pub cluster: &'a mut dyn Cluster,
    pub host: &'a mut dyn Host,
    journal: &'a mut dyn Journal,
    /// After a failed write the file may end in half a record, so nothing more is appended.
    journal_fault: Option<String>,
}

impl<'a> Edge<'a> {
    pub(crate) fn new(
        state: State,
        cluster: &'a mut dyn Cluster,
        journal: &'a mut dyn Journal,
        host: &'a mut dyn Host,
    ) -> Self {
        Self { state, cluster, host, journal, journal_fault: None }
    }

    pub(crate) fn journal_fault(&self) -> Option<&str> {
        self.journal_fault.as_deref()
    }

    /// Notes something that holds whether or not the journal takes it.
    pub(crate) fn record(&mut self, record: Record) {
        self.append(&record);
        self.state.apply(&record);
        self.host.tell(&record);
    }

    /// Notes something new that is about to be done. If this returns false, it must not be.
    pub(crate) fn announce(&mut self, record: Record) -> bool {
        let is_written = self.append(&record);
        if is_written {
            self.state.apply(&record);
            self.host.tell(&record);
        }
        is_written
    }

    pub(crate) fn stop(&mut self, reason: String) {
        if self.state.stopping().is_none() && !self.state.is_finished() {
            self.record(Record::Stopping { reason });
        }
    }

    fn append(&mut self, record: &Record) -> bool {
        if self.journal_fault.is_none()
            && let Err(fault) = self.journal.append(record)
        {
            let text = format!("the journal cannot be written ({fault}), so nothing new starts");
            self.host.tell(&Record::Notice { text });
            self.journal_fault = Some(fault);
        }
        self.journal_fault.is_none()
    }
}
