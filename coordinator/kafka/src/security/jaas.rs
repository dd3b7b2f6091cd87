//! Finds a client's login module: in `sasl.jaas.config`, or else in the JAAS file that Kafka's own tools would read.

use std::path::Path;

use ballast_formats::jaas;
use ballast_formats::properties::LARGEST_FILE;
use ballast_formats::text::{self, ReadError};

use super::error::{Problem, SettingError};
use super::settings::Settings;

const FILE_PROPERTY: &str = "java.security.auth.login.config";

pub(super) struct Module {
    pub(super) class: String,
    /// Its faults name the line or the file.
    pub(super) options: Settings,
}

/// A file's entry may have a module for each mechanism. `wanted` is how the name of this one's ends.
pub(super) fn find(settings: &Settings, wanted: &str) -> Result<Option<Module>, SettingError> {
    let module =
        |place, login: jaas::Login| Module { class: login.module, options: settings.within(place, login.options) };
    if let Some(line) = settings.get(&["sasl.jaas.config"]) {
        let login = jaas::parse(line.text()).map_err(|error| line.fault(Problem::Jaas(error)))?;
        return Ok(Some(module(&line.place, login)));
    }
    // These are librdkafka's, so the file was not written for Java.
    let has_login = settings.get(&["sasl.username", "sasl.kerberos.keytab"]).is_some();
    let Some((variable, path)) = settings.environment.java_path(FILE_PROPERTY).filter(|_| !has_login) else {
        return Ok(None);
    };
    let place = format!("the JAAS file in {variable}");
    let fault = |problem| SettingError { place: place.clone(), problem };
    let text = text::read(Path::new(path), LARGEST_FILE).map_err(|error| match error {
        ReadError::Io { cause, .. } => {
            SettingError { place: format!("-D{FILE_PROPERTY} in {variable}"), problem: Problem::Unreadable(cause) }
        }
        _ => fault(Problem::NotText),
    })?;
    let mut logins = jaas::parse_file(&text).map_err(|error| fault(Problem::Jaas(error)))?;
    let mut login = logins.swap_remove(logins.iter().position(|it| it.module.ends_with(wanted)).unwrap_or(0));
    for value in login.options.values_mut() {
        *value = settings.environment.expand(value).ok_or_else(|| fault(Problem::UnsetProperty))?;
    }
    Ok(Some(module(&place, login)))
}
