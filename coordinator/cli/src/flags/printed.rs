//! The flags that a command hands on to the commands that it prints.

use std::path::Path;

use ballast_render::CommandFlags;

use super::{LiveFlags, Source, StateFlag};

/// `words` are flags, each followed by its value.
pub(super) fn pairs(words: Vec<String>) -> impl Iterator<Item = (String, String)> {
    let mut words = words.into_iter();
    std::iter::from_fn(move || words.next().zip(words.next()))
}

pub(crate) fn absolute(path: impl AsRef<Path>) -> String {
    std::path::absolute(&path).as_deref().unwrap_or(path.as_ref()).to_string_lossy().into_owned()
}

impl Source {
    pub(crate) fn command_flags(&self, state: &StateFlag) -> CommandFlags {
        CommandFlags::default().with(pairs(self.words())).with(state.pair())
    }
}

impl LiveFlags {
    pub(crate) fn command_flags(&self) -> CommandFlags {
        CommandFlags::default().with(pairs(self.connection.words())).with(self.agents.pairs()).with(self.state.pair())
    }

    /// A service's log is read in another folder, and without its environment.
    pub(crate) fn command_flags_for_log(&self) -> CommandFlags {
        let connection = pairs(self.connection.words()).map(|(flag, value)| match flag.as_str() {
            "--config" | "--command-config" => (flag, absolute(value)),
            _ => (flag, value),
        });
        let state = self.state.root().ok().map(|root| ("--state-dir", absolute(root)));
        CommandFlags::default().with(connection).with(self.agents.pairs()).with(state)
    }
}
