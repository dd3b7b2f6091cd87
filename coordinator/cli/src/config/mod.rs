//! Settings from the configuration file and the environment. They become flags, so that both have one parser.

mod environment;
mod error;
mod file;
mod keys;
mod scope;
mod setting;
mod syntax;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use crate::exit::{Failure, Result};
use error::Error;
use keys::Keys;
use setting::Setting;

const DEFAULT_FILE: &str = "/etc/ballast/ballast.toml";

/// The settings in force, one for each key.
pub(crate) struct Config(Vec<Setting>);

impl Config {
    /// Checks every setting, whichever command will use it. `root` must have been built.
    pub(crate) fn load(root: &Command, named: Option<&Path>) -> Result<Self> {
        let keys = Keys::of(root);
        let path = choose_file(named, std::env::var_os("BALLAST_CONFIG"), Path::new(DEFAULT_FILE));
        let from_file = path.map(|path| file::read(&path, &keys)).transpose().map_err(Failure::bad_input)?;
        let from_environment = environment::read(&keys).map_err(Failure::bad_input)?;
        Self::layered(&keys, from_environment, from_file.unwrap_or_default()).map_err(Failure::bad_input)
    }

    fn layered(keys: &Keys<'_>, mut strong: Vec<Setting>, mut weak: Vec<Setting>) -> std::result::Result<Self, Error> {
        let clash = |one: &Setting, other: &Setting| {
            !one.values.is_empty() && !other.values.is_empty() && keys.conflict(&one.key, &other.key)
        };
        for layer in [&strong, &weak] {
            let mut pairs = layer.iter().flat_map(|one| layer.iter().map(move |other| (one, other)));
            if let Some((one, other)) = pairs.find(|(one, other)| clash(one, other)) {
                return Err(Error::Clash([one, other].map(|it| (it.key.clone(), it.origin.clone()))));
            }
        }
        weak.retain(|weak| !strong.iter().any(|strong| strong.key == weak.key || clash(strong, weak)));
        strong.extend(weak);
        Ok(Self(strong))
    }

    /// The flags to add to a command line. `name` is the command's words, such as `plan repair`.
    pub(crate) fn flags_for(&self, name: &str, command: &Command, line: &ArgMatches) -> Vec<OsString> {
        let is_given = |flag: &&Arg| line.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
        let given: Vec<&Arg> = command.get_arguments().filter(is_given).collect();
        let given_names: Vec<&str> = given.iter().filter_map(|flag| flag.get_long()).collect();
        let mut words = Vec::new();
        for setting in self.0.iter().filter(|setting| scope::applies(&setting.key, name, &given_names)) {
            let Some(flag) = keys::flag(command, &setting.key).filter(|flag| !flag.is_hide_set()) else { continue };
            if given.contains(&flag) {
                setting.warn_if_lifted(line.get_raw(flag.get_id().as_str()).into_iter().flatten().collect());
            } else if !given.iter().any(|given| keys::conflict(command, given, flag)) {
                words.extend(setting.words(flag));
            }
        }
        words
    }

    /// The flags that judge and pace a reassignment file which stores none of its own.
    pub(crate) fn flags_for_foreign_plans(&self, options: &Command) -> Vec<OsString> {
        self.flags_among(options, scope::is_for_foreign_plans)
    }

    /// The flags that a bare `ballast plan` gets.
    pub(crate) fn flags_for_a_rebalance(&self, options: &Command) -> Vec<OsString> {
        self.flags_among(options, |_| true)
    }

    fn flags_among(&self, command: &Command, is_wanted: impl Fn(&str) -> bool) -> Vec<OsString> {
        let settings = self.0.iter().filter(|setting| is_wanted(&setting.key));
        settings.filter_map(|setting| Some(setting.words(keys::flag(command, &setting.key)?))).flatten().collect()
    }
}

/// An empty variable means no file. A default that may exist, but cannot be seen, is not passed over.
fn choose_file(named: Option<&Path>, variable: Option<OsString>, default: &Path) -> Option<PathBuf> {
    match (named, variable) {
        (Some(path), _) => Some(path.to_owned()),
        (None, Some(path)) => (!path.is_empty()).then(|| path.into()),
        (None, None) => default.try_exists().unwrap_or(true).then(|| default.to_owned()),
    }
}

#[cfg(test)]
mod tests;
