//! Kafka's own config providers, which keep secrets in other files and in the environment.

use std::path::{Component, Path};

use ballast_formats::properties::{LARGEST_FILE, Properties};
use ballast_formats::references::{self, Reference};
use ballast_formats::text::{self, ReadError};
use regex_lite::Regex;

use super::error::{Problem, ProviderError};
use super::settings::{Setting, Settings};

const PACKAGE: &str = "org.apache.kafka.common.config.provider.";
/// Undeclared, Kafka would send a reference to one of these as the password itself.
const USUAL_NAMES: [&str; 4] = ["file", "directory", "dir", "env"];
const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) fn resolve(settings: &Settings, text: &str) -> Result<String, Problem> {
    references::replace(text, |reference| look_up(settings, &reference)).map_err(Problem::Provider)
}

fn look_up(settings: &Settings, reference: &Reference<'_>) -> Result<Option<String>, ProviderError> {
    let &Reference { provider, path, key } = reference;
    let own = |name| settings.get(&[&format!("config.providers.{provider}.{name}")]).map(Setting::text);
    let mut declared = settings.get(&["config.providers"]).into_iter().flat_map(|list| list.text().split(','));
    if !declared.any(|name| name.trim() == provider) {
        return if USUAL_NAMES.contains(&provider) { Err(ProviderError::Undeclared) } else { Ok(None) };
    }
    let allowed = own("param.allowed.paths");
    let value = match own("class").ok_or(ProviderError::NoClass)?.strip_prefix(PACKAGE) {
        Some("FileConfigProvider") => property(Path::new(path), key, allowed)?,
        Some("DirectoryConfigProvider") if key.contains('/') => return Err(ProviderError::NotAllowed),
        Some("DirectoryConfigProvider") => {
            let bytes = read(&Path::new(path).join(key), allowed)?;
            // An editor or `echo` ends the file with a line break, which no JAAS value can hold.
            str::from_utf8(&bytes).map_err(|_| ProviderError::NotText)?.trim_end_matches(['\r', '\n']).to_owned()
        }
        Some("EnvVarConfigProvider") => {
            let pattern = Regex::new(&format!("^(?:{})$", own("param.allowlist.pattern").unwrap_or(".*")));
            if !pattern.map_err(|_| ProviderError::BadPattern)?.is_match(key) {
                return Err(ProviderError::NotAllowed);
            }
            settings.environment.get(key).ok_or(ProviderError::NoVariable)?.to_owned()
        }
        _ => return Err(ProviderError::OtherClass),
    };
    Ok(Some(value))
}

/// Unlike the client's own file, Kafka reads this one as UTF-8.
fn property(path: &Path, key: &str, allowed: Option<&str>) -> Result<String, ProviderError> {
    let bytes = read(path, allowed)?;
    let marked = [UTF_8_MARK, bytes.strip_prefix(UTF_8_MARK).unwrap_or(&bytes)].concat();
    let properties = Properties::parse(&marked, path).map_err(|_| ProviderError::NotText)?;
    properties.untrimmed(key).map(str::to_owned).ok_or(ProviderError::NoKey)
}

fn read(path: &Path, allowed: Option<&str>) -> Result<Vec<u8>, ProviderError> {
    let climbs = path.components().any(|part| part == Component::ParentDir);
    let holds = |folder: &str| !folder.trim().is_empty() && path.starts_with(folder.trim());
    if allowed.is_some_and(|list| climbs || !list.split(',').any(holds)) {
        return Err(ProviderError::NotAllowed);
    }
    text::read_bytes(path, LARGEST_FILE).map_err(|error| match error {
        ReadError::Io { cause, .. } => ProviderError::Unreadable(cause),
        _ => ProviderError::NotText,
    })
}
