//! Turns files into text, and text from outside into something safe to print.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::units::Bytes;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {cause}; check the path and its permissions", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is larger than {limit}, the limit for this kind of file; check that it is the right one", path.display())]
    TooLarge { path: PathBuf, limit: Bytes },
    #[error("{} is not text, or is in an encoding such as Windows-1252; save it as UTF-8, or check that it is the right file", path.display())]
    NotText { path: PathBuf },
}

/// Reads a file of at most `limit` bytes. Pipes work too.
pub fn read_bytes(path: &Path, limit: Bytes) -> Result<Vec<u8>, ReadError> {
    let io_error = |cause| ReadError::Io { path: path.to_owned(), cause };
    let too_large = || ReadError::TooLarge { path: path.to_owned(), limit };
    let file = File::open(path).map_err(io_error)?;
    let length = file.metadata().map_err(io_error)?.len();
    if length > limit.0 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(limit.0.saturating_add(1)).read_to_end(&mut bytes).map_err(io_error)?;
    if bytes.len() as u64 > limit.0 { Err(too_large()) } else { Ok(bytes) }
}

/// Reads a text file of at most `limit` bytes: UTF-8, or the encoding that its byte order mark names.
pub fn read(path: &Path, limit: Bytes) -> Result<String, ReadError> {
    match encoding_rs::UTF_8.decode(&read_bytes(path, limit)?) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(ReadError::NotText { path: path.to_owned() }),
    }
}

/// Spells out the characters that a terminal would act on, so that a name cannot move the cursor or fake a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_direction_mark = |c: char| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2066}'..='\u{2069}');
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}') || is_direction_mark(c);
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect())
}

/// The same for two spellings of one rack, such as `eu-1a` and `EU_1A`.
pub fn folded_rack(name: &str) -> String {
    name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "-")
}

/// Quotes one word of a command that a person will paste into a shell.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,=@%+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    let escaped = printable(word);
    if escaped == word {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    // Only `$'...'` can name a control character without printing it.
    let byte = |b: u8| if plain(b.into()) { char::from(b).to_string() } else { format!("\\x{b:02x}") };
    format!("$'{}'", word.bytes().map(byte).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_back(bytes: &[u8], limit: u64) -> Result<String, ReadError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), Bytes(limit))
    }

    #[test]
    fn a_byte_order_mark_picks_the_encoding() {
        assert_eq!(read_back(b"\xef\xbb\xbfa\xc3\xa4", 99).unwrap(), "aä");
        assert_eq!(read_back(b"\xff\xfea\0\xe4\0", 99).unwrap(), "aä");
        assert_eq!(read_back(b"\xfe\xff\0a\0\xe4", 99).unwrap(), "aä");
    }

    #[test]
    fn binary_and_oversized_files_are_refused() {
        assert!(matches!(read_back(b"a\nb\xff", 99), Err(ReadError::NotText { .. })));
        assert!(matches!(read_back(b"abcd", 3), Err(ReadError::TooLarge { .. })));
        assert!(matches!(read(Path::new("/dev/zero"), Bytes(1000)), Err(ReadError::TooLarge { .. })));
    }

    #[test]
    fn the_encoding_that_spreadsheets_save_in_is_named() {
        let error = read_back(b"id;rack\r\n1;z\xfcrich\r\n", 99).unwrap_err().to_string();
        assert!(error.contains("Windows-1252; save it as UTF-8"), "{error}");
    }

    #[test]
    fn a_byte_order_mark_does_not_hide_damage_and_utf_16_needs_one() {
        assert!(matches!(read_back(b"\xef\xbb\xbfa\n\xe4", 99), Err(ReadError::NotText { .. })));
        assert!(matches!(read_back(b"\xff\xfea\0b", 99), Err(ReadError::NotText { .. })));
        assert!(matches!(read_back(b"a\0b\0", 99), Err(ReadError::NotText { .. })));
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("rack-ä"), "rack-ä");
        assert_eq!(printable("a\x1b[2J\nb"), "a\\u{1b}[2J\\nb");
    }

    #[test]
    fn a_shell_reads_a_quoted_word_back_unchanged() {
        for word in ["plain/path-1", "", "a b", "it's $(here) `x` \\", "line\nbreak\x1b'ä"] {
            let command = format!("printf %s {}", shell_word(word));
            assert_eq!(printable(&command), command);
            let output = std::process::Command::new("bash").args(["-c", &command]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
    }
}
