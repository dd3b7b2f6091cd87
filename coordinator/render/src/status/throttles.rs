//! The command that clears a throttle that no move is using.

use ballast_diagnose::{Throttle, ThrottleOwner};
use ballast_formats::text::shell_word;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub(crate) struct ThrottleStatus<'a> {
    #[serde(flatten)]
    pub found: Throttle<'a>,
    /// Clears exactly its settings. Only for one that is left over.
    pub command: Option<String>,
}

impl<'a> ThrottleStatus<'a> {
    /// `connection` is quoted already.
    pub(super) fn new(found: Throttle<'a>, connection: &str) -> Self {
        let (kind, name) = match found.owner {
            ThrottleOwner::Broker(id) => ("brokers", id.to_string()),
            ThrottleOwner::Topic(name) => ("topics", shell_word(name)),
        };
        let keys = found.settings.keys().copied().collect::<Vec<_>>().join(",");
        let command = format!(
            "kafka-configs.sh {connection} --alter --entity-type {kind} --entity-name {name} --delete-config {keys}"
        );
        Self { command: found.left_over.then_some(command), found }
    }
}
