//! Reads and prints the values that several flags take.

use std::path::Path;
use std::time::Duration;

use ballast_formats::text::shell_word;
use ballast_formats::units::{BadValue, parse_count, parse_duration};

pub(super) fn positive_count(input: &str) -> Result<usize, BadValue> {
    match parse_count(input)? {
        0 => Err(BadValue::new(input, "would let nothing move", "1 or more")),
        count => Ok(count),
    }
}

pub(crate) fn positive_duration(input: &str) -> Result<Duration, BadValue> {
    match parse_duration(input)? {
        Duration::ZERO => Err(BadValue::new(input, "leaves no time to answer", "a longer one, such as 30s")),
        time => Ok(time),
    }
}

pub(super) fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// For a reader in another folder. Links stay links, since a renewal often repoints them.
pub(super) fn absolute(path: &Path) -> String {
    text(std::path::absolute(path).as_deref().unwrap_or(path))
}

pub(crate) fn quoted(path: &Path) -> String {
    shell_word(&text(path))
}

/// What one word of the command line lists. Under its own name, clap would take a `Vec` for several words.
pub(crate) type Listed<T> = Vec<T>;

/// Spells out `1,2=A,3=B` as `1=A`, `2=A` and `3=B`. Any other word stays whole.
pub(crate) fn per_broker(word: &str) -> Vec<String> {
    let (mut spelled, mut waiting) = (Vec::new(), Vec::new());
    for piece in word.split(',').map(str::trim).filter(|piece| !piece.is_empty()) {
        match piece.split_once('=') {
            Some((id, value)) => spelled.extend(waiting.drain(..).chain([id]).map(|id| format!("{id}={value}"))),
            None => waiting.push(piece),
        }
    }
    if waiting.is_empty() && !spelled.is_empty() { spelled } else { vec![word.to_owned()] }
}
