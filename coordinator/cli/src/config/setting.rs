//! One configured key, and the flags that it stands for.

use std::ffi::OsString;

use clap::Arg;

use crate::output;

/// One key's values, each of which its flag accepts. With none, it only overrides a weaker setting.
pub(super) struct Setting {
    pub(super) key: String,
    pub(super) values: Vec<OsString>,
    /// The file and line, or the variable.
    pub(super) origin: String,
}

impl Setting {
    pub(super) fn words(&self, flag: &Arg) -> Vec<OsString> {
        let word = |value: &OsString| {
            let mut word = OsString::from(format!("--{}", self.key));
            if flag.get_action().takes_values() {
                word.push("=");
                word.push(value);
            }
            word
        };
        self.values.iter().map(word).collect()
    }

    /// Whoever excludes one more broker rarely means to let the configured ones go.
    pub(super) fn warn_if_lifted(&self, given: Vec<&std::ffi::OsStr>) {
        let Self { key, values, origin } = self;
        let given: Vec<_> = given.iter().map(|value| value.to_string_lossy()).collect();
        let is_given = |item: &str| given.iter().flat_map(|list| list.split(',')).any(|it| it.trim() == item.trim());
        let lifted = values.iter().map(|value| value.to_string_lossy());
        let lifted: Vec<_> = lifted.filter(|list| !list.split(',').all(is_given)).collect();
        if (key.starts_with("exclude-") || *key == "keep-empty") && !lifted.is_empty() {
            output::warning(&format!(
                "--{key} replaces the list from {origin}; to go on excluding {}, give that too",
                lifted.join(", ")
            ));
        }
    }
}
