//! Reads the TOML file into settings.

use std::ffi::OsString;
use std::path::Path;

use ballast_formats::{terminal, text};
use ballast_model::Bytes;
use clap::Arg;
use toml::de::{DeTable, DeValue};

use super::error::{Error, Fault};
use super::keys::{self, Keys, Shape};
use super::setting::Setting;
use crate::output;

/// Room for a thousand brokers' addresses and sizes.
const LARGEST_FILE: Bytes = Bytes(256 << 10);

pub(super) fn read(path: &Path, keys: &Keys<'_>) -> Result<Vec<Setting>, Error> {
    let text = text::read(path, LARGEST_FILE)?.replace("\r\n", "\n").replace('\r', "\n");
    let is_added = |line: &&str| is_from_terminal(line, keys);
    if let Some(first) = text.lines().position(|line| is_added(&line)) {
        output::warning(&format!(
            "{}: passed over shell prompts or log output, first on line {}",
            path.display(),
            first + 1
        ));
    }
    // Emptied, as a chat's code fences are, so that the others keep their numbers.
    let lines: Vec<&str> =
        text.lines().map(|line| if is_added(&line) || line.starts_with("```") { "" } else { line }).collect();
    parse(&lines.join("\n"), path, keys)
}

/// A line that could be a mistyped setting, such as `> apply true`, stays and is refused.
fn is_from_terminal(line: &str, keys: &Keys<'_>) -> bool {
    let names_key = || line.split_whitespace().nth(1).is_some_and(|word| keys.find(word.trim_matches(':')).is_ok());
    terminal::is_log_line(line) || (terminal::is_prompt(line) && !line.contains('=') && !names_key())
}

pub(super) fn parse(text: &str, path: &Path, keys: &Keys<'_>) -> Result<Vec<Setting>, Error> {
    let place = |offset: usize| {
        format!("{}, line {}", path.display(), 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count())
    };
    let table = DeTable::parse(text).map_err(|error| {
        let place = error.span().map_or_else(|| path.display().to_string(), |span| place(span.start));
        let (before, _) = text.split_at(text.floor_char_boundary(error.span().map_or(0, |span| span.start)));
        let line = text[before.rfind('\n').map_or(0, |at| at + 1)..].lines().next().unwrap_or_default();
        Error::At { origin: place, fault: Fault::NotToml(super::syntax::fault(error.message(), line)) }
    })?;
    let whole_path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let folder = whole_path.parent().unwrap_or(&whole_path);
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    let setting = |(key, value): (&toml::Spanned<_>, &toml::Spanned<DeValue<'_>>)| {
        let (origin, key, value) = (place(key.span().start), format!("{}", key.get_ref()), value.get_ref());
        if value.is_table() {
            return Err(Error::At { origin, fault: Fault::Section { key } });
        }
        let flag = keys.find(&key).map_err(|fault| Error::At { origin: origin.clone(), fault })?;
        let values =
            values(flag, value, folder).map_err(|fault| Error::At { origin: format!("{origin}: {key}"), fault })?;
        Ok(Setting { key, values, origin })
    };
    entries.into_iter().map(setting).collect()
}

fn values(flag: &Arg, value: &DeValue<'_>, folder: &Path) -> Result<Vec<OsString>, Fault> {
    match (keys::shape(flag), value) {
        (Shape::Switch, DeValue::Boolean(is_on)) => Ok(is_on.then(OsString::new).into_iter().collect()),
        (Shape::Switch, _) => Err(Fault::NotASwitch),
        (Shape::List, DeValue::Array(items)) => items.iter().map(|item| one(flag, item.get_ref(), folder)).collect(),
        (Shape::List | Shape::One, _) => Ok(vec![one(flag, value, folder)?]),
    }
}

fn one(flag: &Arg, value: &DeValue<'_>, folder: &Path) -> Result<OsString, Fault> {
    let text = match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        other => {
            let form = flag.get_value_names().and_then(<[_]>::first).map_or("VALUE", |name| name.as_str());
            let found = match other {
                DeValue::Array(_) => "a list",
                DeValue::Boolean(_) => "true or false",
                DeValue::Datetime(_) => "a date or a time without quotes",
                _ => "a group of keys",
            };
            return Err(Fault::WrongType { found, form: form.to_owned() });
        }
    };
    keys::check(flag, text.as_ref())?;
    match keys::is_path(flag) {
        true if text.starts_with('~') => Err(Fault::Tilde),
        true => Ok(folder.join(text).into()),
        false => Ok(text.into()),
    }
}
