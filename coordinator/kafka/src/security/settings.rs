//! Looks up a client's settings.

use std::collections::BTreeMap;
use std::path::Path;

use ballast_formats::properties::{Properties, PropertiesError};
use ballast_formats::text::printable;

use super::Secret;
use super::error::{Problem, SettingError};

/// Only librdkafka knows these, by name or by prefix.
const OF_LIBRDKAFKA: [&str; 10] = [
    "metadata.broker.list",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.client.id",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.key.location",
    "ssl.key.pem",
    "enable.ssl.",
];
/// Only Java knows these, and librdkafka refuses a file that has one.
const OF_JAVA: [&str; 4] = ["sasl.jaas.config", "ssl.truststore.", "ssl.keystore.key", "ssl.keystore.type"];

pub(crate) struct Settings {
    file: String,
    values: BTreeMap<String, Setting>,
}

#[derive(Debug, Clone)]
pub(crate) struct Setting {
    value: Secret,
    /// The file, the line and the key.
    pub(super) place: String,
}

impl Settings {
    /// Reads the file as the tools would whose names it uses, so that both get the same password from it.
    pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Self, PropertiesError> {
        let (literal, is_malformed) = Properties::parse_literal(bytes);
        let has = |names: &[&str]| literal.keys().any(|key| names.iter().any(|name| key.starts_with(name)));
        let properties = match has(&OF_LIBRDKAFKA) && !has(&OF_JAVA) {
            true if is_malformed => {
                return Err(ballast_formats::text::ReadError::NotText { path: path.to_owned() }.into());
            }
            true => literal,
            false => Properties::parse(bytes, path)?,
        };
        let file = printable(&path.to_string_lossy()).into_owned();
        let setting = |key: &str| {
            let property = properties.get(key)?;
            let place = format!("{file}, line {}: {}", property.line, printable(key));
            Some((key.to_owned(), Setting { value: Secret(property.value.to_owned()), place }))
        };
        Ok(Self { values: properties.keys().filter_map(setting).collect(), file })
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

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>, SettingError> {
        let parse = |it: &Setting| it.text().to_lowercase().parse().map_err(|_| it.fault(Problem::NotASwitch));
        self.get(&[name]).map(parse).transpose()
    }

    pub(crate) fn fault(&self, problem: Problem) -> SettingError {
        SettingError { place: self.file.clone(), problem }
    }

    /// Otherwise the reference itself would be sent as a password.
    pub(super) fn refuse_providers(&self) -> Result<(), SettingError> {
        let declared = self.get(&["config.providers"]).map_or("", Setting::text).split(',').map(str::trim);
        let marks: Vec<_> = declared.chain(["file", "env", "dir"]).map(|name| format!("${{{name}:")).collect();
        let mut read = ["security.", "ssl.", "sasl."].into_iter().flat_map(|prefix| self.starting_with(prefix));
        match read.find(|(_, setting)| marks.iter().any(|mark| setting.text().contains(mark))) {
            Some((_, setting)) => Err(setting.fault(Problem::Provider)),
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

    pub(crate) fn fault(&self, problem: Problem) -> SettingError {
        SettingError { place: self.place.clone(), problem }
    }
}
