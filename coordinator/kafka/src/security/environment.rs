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

    /// The variable that gives `-DNAME=VALUE`, and the value.
    fn java_option(&self, name: &str) -> Option<(&'static str, &str)> {
        JAVA_OPTIONS.into_iter().rev().find_map(|variable| {
            let mut words = self.get(variable)?.split_whitespace().rev();
            Some((variable, words.find_map(|word| word.strip_prefix("-D")?.strip_prefix(name)?.strip_prefix('='))?))
        })
    }

    /// The same for a path. Java also takes `==PATH` and `=file:PATH`.
    pub(super) fn java_path(&self, name: &str) -> Option<(&'static str, &str)> {
        let (variable, path) = self.java_option(name)?;
        let path = path.trim_start_matches('=').trim_matches(['"', '\'']);
        Some((variable, path.strip_prefix("file:").unwrap_or(path)))
    }

    /// With each `${PROPERTY}` replaced, as in a JAAS file. None if one is not set.
    pub(super) fn expand(&self, mut text: &str) -> Option<String> {
        let mut expanded = String::new();
        while let Some((before, (name, after))) =
            text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let built_in = match name {
                "/" | "file.separator" => Some("/"),
                "user.home" => self.get("HOME"),
                "user.name" => self.get("USER"),
                "user.dir" => self.get("PWD"),
                _ => None,
            };
            expanded.extend([before, self.java_option(name).map(|(_, value)| value).or(built_in)?]);
            text = after;
        }
        Some(expanded + text)
    }
}
