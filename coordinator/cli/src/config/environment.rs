//! Reads the `BALLAST_` variables into settings. Those that name no key may be another program's, and are left alone.

use std::ffi::{OsStr, OsString};

use clap::Arg;

use super::error::{Error, Fault};
use super::keys::{self, CONSENT, Keys, Shape};
use super::setting::Setting;
use crate::output;

/// Between a list's values. Commas and spaces occur within windows and globs.
const SEPARATOR: char = ';';

pub(super) fn read(keys: &Keys<'_>) -> Result<Vec<Setting>, Error> {
    for key in CONSENT.into_iter().filter(|key| std::env::var_os(variable(key)).is_some()) {
        output::warning(&format!("{} is ignored, since consent is taken only from the flag --{key}", variable(key)));
    }
    let setting = |(key, flag): (&str, &Arg)| {
        let origin = variable(key);
        Some(match values(flag, &std::env::var_os(&origin)?) {
            Ok(values) => Ok(Setting { key: key.to_owned(), values, origin }),
            Err(fault) => Err(Error::At { origin, fault }),
        })
    };
    keys.all().into_iter().filter_map(setting).collect()
}

fn variable(key: &str) -> String {
    format!("BALLAST_{}", key.to_uppercase().replace('-', "_"))
}

fn values(flag: &Arg, value: &OsStr) -> Result<Vec<OsString>, Fault> {
    let checked = |value: &OsStr| keys::check(flag, value).map(|()| value.to_owned());
    let text = value.to_string_lossy();
    match keys::shape(flag) {
        _ if value.is_empty() => Ok(Vec::new()),
        Shape::One => Ok(vec![checked(value)?]),
        Shape::List => text.split(SEPARATOR).map(|item| checked(item.trim().as_ref())).collect(),
        Shape::Switch => match text.to_lowercase().as_str() {
            "true" | "1" => Ok(vec![OsString::new()]),
            "false" | "0" => Ok(Vec::new()),
            _ => Err(Fault::NotOnOrOff { text: text.into_owned() }),
        },
    }
}
