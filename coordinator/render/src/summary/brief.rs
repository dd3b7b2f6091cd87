//! A run's summary for an event, with counts in place of its lists.

use ballast_model::wording::count;
use serde_json::{Map, Value, json};

use super::{Ending, RunSummary};
use crate::Style;

impl RunSummary {
    /// The number of the run, if it could not go on.
    pub fn failed_run(&self) -> Option<u32> {
        self.run.filter(|_| self.has_failed())
    }

    /// The gravest first, since a long list is cut.
    pub(crate) fn details(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.failure.iter().map(|failure| format!("Failure: {failure}")));
        if !self.finished {
            lines.push(self.way_on());
        } else if !self.owed.is_empty() {
            let (settings, resume) = (count(self.owed.len(), "setting"), self.flags.line("resume"));
            lines.push(format!("Still to restore: {settings}. Once the brokers answer, `{resume}` does it."));
        }
        if self.owed.iter().any(|owed| owed.restore_command.is_some()) {
            lines.push("RETENTION IS STILL CUT, and Kafka goes on deleting.".to_owned());
        }
        let drain = self.drain_text(Style { width: usize::MAX, ..Style::default() });
        let drain = drain.split_whitespace().collect::<Vec<_>>().join(" ");
        lines.extend([self.facts().join(" "), drain].into_iter().filter(|line| !line.is_empty()));
        lines.extend(self.warnings.iter().map(|warning| format!("Warning: {warning}")));
        lines
    }

    pub(crate) fn figures(&self) -> Value {
        let tally = |&(ending, ..): &(Ending, _, _)| {
            Some((json!(ending).as_str()?.to_owned(), json!(self.ended_as(ending).count())))
        };
        json!({
            "run": self.run,
            "success": self.success,
            "clean": self.is_clean(),
            "failure": self.failure,
            "stopped": self.stopped,
            "copied_bytes": self.copied_bytes,
            "move_counts": Ending::NAMES.iter().filter_map(tally).collect::<Map<_, _>>(),
            "owed_count": self.owed.len(),
        })
    }
}
