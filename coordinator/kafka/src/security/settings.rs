//! Looks up a client's settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use ballast_formats::properties::{Properties, PropertiesError};
use ballast_formats::text::printable;

use super::error::{Problem, SettingError};
use super::{Environment, Secret, providers};

/// Only librdkafka knows these, by name or by prefix.
const OF_LIBRDKAFKA: [&str; 12] = [
    "metadata.broker.list",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.client.id",
    "sasl.kerberos.keytab",
    "sasl.kerberos.principal",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.key.location",
    "ssl.key.pem",
    "enable.ssl.",
];
/// Only Java knows these, and librdkafka refuses a file that has one.
const OF_JAVA: [&str; 4] = ["sasl.jaas.config", "ssl.truststore.", "ssl.keystore.key", "ssl.keystore.type"];

/// How the names start of all that Ballast reads. A reference in any other setting is left alone.
const READ: [&str; 6] = ["bootstrap.servers", "metadata.broker.list", "security.", "ssl.", "sasl.", "https."];

pub(crate) struct Settings {
    /// The file, or the JAAS entry.
    place: String,
    pub(super) environment: Rc<Environment>,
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
        Ok(Self { values: properties.keys().filter_map(setting).collect(), place: file, environment: Rc::default() })
    }

    /// Puts in the values of the config providers.
    pub(crate) fn resolved(mut self, environment: Environment) -> Result<Self, SettingError> {
        self.environment = Rc::new(environment);
        let mut values = self.values.clone();
        for (_, setting) in values.iter_mut().filter(|(key, _)| READ.iter().any(|start| key.starts_with(start))) {
            let text = providers::resolve(&self, setting.text()).map_err(|problem| setting.fault(problem))?;
            if text != setting.text() {
                setting.value = Secret(text.trim_ascii().to_owned());
            }
        }
        Ok(Self { values, ..self })
    }

    /// The options of a login module, as settings of their own.
    pub(super) fn within(&self, place: &str, options: BTreeMap<String, String>) -> Self {
        let setting = |(key, value): (String, String)| {
            let place = format!("{place}'s {}", printable(&key));
            (key, Setting { value: Secret(value), place })
        };
        let values = options.into_iter().map(setting).collect();
        Self { place: place.to_owned(), environment: Rc::clone(&self.environment), values }
    }

    pub(super) fn none(&self) -> Self {
        self.within(&self.place, BTreeMap::new())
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
        SettingError { place: self.place.clone(), problem }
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
