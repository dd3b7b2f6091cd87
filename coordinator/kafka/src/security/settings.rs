//! Looks up a client's settings, and words what is wrong with them.
//!
//! No message repeats a value, not even a path: a stray backslash can join a password onto any of them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use ballast_formats::properties::Properties;
use ballast_formats::text::printable;

use super::Secret;

/// Completes a refusal of what only Kafka's own tools can do.
pub(super) const USE_IMPORT: &str = "run Kafka's own tools with this file, and give their output to `ballast import`";

pub(crate) struct Settings {
    file: String,
    values: BTreeMap<String, Setting>,
}

#[derive(Debug, Clone)]
pub(crate) struct Setting {
    value: Secret,
    /// The file, the line and the key.
    place: String,
}

impl Settings {
    pub(crate) fn new(properties: &Properties, path: &Path) -> Self {
        let file = printable(&path.to_string_lossy()).into_owned();
        let setting = |key: &str| {
            let property = properties.get(key)?;
            let place = format!("{file}, line {}: {}", property.line, printable(key));
            Some((key.to_owned(), Setting { value: Secret(property.value.to_owned()), place }))
        };
        Self { values: properties.keys().filter_map(setting).collect(), file }
    }

    /// The options inside a JAAS line, as settings of their own.
    pub(super) fn within(&self, line: &Setting, options: BTreeMap<String, String>) -> Self {
        let setting = |(key, value): (String, String)| {
            let place = format!("{}'s {}", line.place, printable(&key));
            (key, Setting { value: Secret(value), place })
        };
        Self { file: self.file.clone(), values: options.into_iter().map(setting).collect() }
    }

    pub(super) fn none(&self) -> Self {
        Self { file: self.file.clone(), values: BTreeMap::new() }
    }

    /// The first of these names for one setting that has a value.
    pub(crate) fn get(&self, names: &[&str]) -> Option<&Setting> {
        names.iter().filter_map(|&name| self.values.get(name)).find(|setting| !setting.text().is_empty())
    }

    pub(super) fn even_if_empty(&self, name: &str) -> Option<&Setting> {
        self.values.get(name)
    }

    /// Each with the rest of its name.
    pub(super) fn starting_with<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Setting)> {
        self.values.iter().filter_map(move |(key, setting)| Some((key.strip_prefix(prefix)?, setting)))
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>, String> {
        let parse = |it: &Setting| it.text().to_lowercase().parse().map_err(|_| it.fault("must be true or false"));
        self.get(&[name]).map(parse).transpose()
    }

    pub(crate) fn fault(&self, rest: impl Display) -> String {
        format!("{} {rest}", self.file)
    }

    /// Otherwise the reference itself would be sent as a password.
    pub(super) fn refuse_providers(&self) -> Result<(), String> {
        let declared = self.get(&["config.providers"]).map_or("", Setting::text).split(',').map(str::trim);
        let marks: Vec<_> = declared.chain(["file", "env", "dir"]).map(|name| format!("${{{name}:")).collect();
        let mut read = ["security.", "ssl.", "sasl."].into_iter().flat_map(|prefix| self.starting_with(prefix));
        match read.find(|(_, setting)| marks.iter().any(|mark| setting.text().contains(mark))) {
            Some((_, setting)) => Err(setting.fault(format_args!(
                "refers to a config provider, which Ballast cannot run; write the value itself, or {USE_IMPORT}"
            ))),
            None => Ok(()),
        }
    }
}

impl Setting {
    pub(crate) fn text(&self) -> &str {
        self.value.expose()
    }

    pub(super) fn secret(&self) -> Secret {
        self.value.clone()
    }

    pub(crate) fn fault(&self, rest: impl Display) -> String {
        format!("{} {rest}", self.place)
    }
}
