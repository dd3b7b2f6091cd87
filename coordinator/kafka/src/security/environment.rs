//! The variables that Kafka's own tools would start with.

use std::collections::BTreeMap;

/// In the order in which Java reads them. The last value counts.
const JAVA_OPTIONS: [&str; 3] = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "KAFKA_OPTS"];

#[derive(Default)]
pub(crate) struct Environment(pub(super) BTreeMap<String, String>);

impl Environment {
    pub(crate) fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The variable that gives `-DNAME=PATH`, and the path. Java also takes `==PATH` and `=file:PATH`.
    pub(super) fn java_path(&self, name: &str) -> Option<(&'static str, &str)> {
        JAVA_OPTIONS.into_iter().rev().find_map(|variable| {
            let mut words = self.get(variable)?.split_whitespace().rev();
            let path = words.find_map(|word| word.strip_prefix("-D")?.strip_prefix(name)?.strip_prefix('='))?;
            let path = path.trim_start_matches('=').trim_matches(['"', '\'']);
            Some((variable, path.strip_prefix("file:").unwrap_or(path)))
        })
    }
}
