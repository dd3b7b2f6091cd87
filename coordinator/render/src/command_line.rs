//! A command that a view of a plan prints, with the flags that lead it to the same cluster.

use ballast_formats::text::shell_word;
use ballast_model::Options;

use crate::command_flags::{CLIENT_FILE, CommandFlags, SERVER, SNAPSHOT};
use crate::layout::Style;

/// A snapshot does not hold its cluster's address.
pub(crate) const SOME_SERVER: &str = "HOST:PORT";

/// Each flag with its value, so that a line never breaks between the two.
pub(crate) struct CommandLine(Vec<Vec<String>>);

impl CommandLine {
    pub(crate) fn new(words: &[&str]) -> Self {
        Self(vec![words.iter().map(|&word| word.to_owned()).collect()])
    }

    pub(crate) fn switches<'a>(mut self, switches: impl IntoIterator<Item = &'a str>) -> Self {
        self.0.extend(switches.into_iter().map(|switch| vec![switch.to_owned()]));
        self
    }

    /// The flag once for each value.
    pub(crate) fn flags(mut self, flag: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.extend(values.into_iter().map(|value| match value.to_string() {
            // On its own it would be read as a flag.
            value if value.starts_with('-') => vec![format!("{flag}={value}")],
            value => vec![flag.to_owned(), value],
        }));
        self
    }

    pub(crate) fn options(mut self, options: &Options) -> Self {
        self.0.extend(options.flags(&Options::default()));
        self
    }

    pub(crate) fn server(self, flags: &CommandFlags) -> Self {
        self.flags(SERVER, [flags.value(SERVER).unwrap_or(SOME_SERVER)])
    }

    /// The flags that Kafka's own tools take too.
    pub(crate) fn connecting(self, flags: &CommandFlags) -> Self {
        self.server(flags).flags(CLIENT_FILE, flags.value(CLIENT_FILE))
    }

    /// For a command of Ballast's that needs the live cluster.
    pub(crate) fn reaching(self, flags: &CommandFlags) -> Self {
        self.connecting(flags).measuring(flags)
    }

    /// For one that reads what the plan was made from, which may be a file.
    pub(crate) fn reading(self, flags: &CommandFlags) -> Self {
        match flags.value(SNAPSHOT) {
            Some(file) => self.flags(SNAPSHOT, [file]).measuring(flags),
            None => self.reaching(flags),
        }
    }

    /// `apply` must see the disks as the plan did.
    fn measuring(self, flags: &CommandFlags) -> Self {
        let own = flags.given.iter().filter(|(flag, _)| ![SERVER, CLIENT_FILE, SNAPSHOT].contains(flag));
        own.fold(self, |line, (flag, value)| line.flags(flag, [value]))
    }

    pub(crate) fn words(&self) -> Vec<String> {
        self.0.concat()
    }

    pub(crate) fn line(&self) -> String {
        quoted(&self.words())
    }

    /// Broken with backslashes, so that it can be pasted as it stands.
    pub(crate) fn lines(&self, indent: &str, style: Style) -> String {
        const CONTINUED: &str = " \\";
        let mut lines: Vec<String> = Vec::new();
        for part in self.0.iter().map(|part| quoted(part)) {
            match lines.last_mut() {
                Some(line) if line.len() + 1 + part.len() + CONTINUED.len() <= style.width => {
                    *line += &format!(" {part}")
                }
                Some(_) => lines.push(format!("{indent}  {part}")),
                None => lines.push(format!("{indent}{part}")),
            }
        }
        lines.join(&format!("{CONTINUED}\n")) + "\n"
    }
}

fn quoted(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}
