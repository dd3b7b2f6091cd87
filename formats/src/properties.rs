//! Properties files, read as the programs that they are written for read them: Kafka's, or librdkafka's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use java_properties::{LineContent, PropertiesIter};

use crate::text::{self, ReadError};
use crate::units::Bytes;

/// Room for an inline bundle of certificates, the largest thing that such a file holds.
pub const LARGEST_FILE: Bytes = Bytes::mib(1);

/// No message quotes the file, which may hold passwords.
#[derive(Debug, thiserror::Error)]
pub enum PropertiesError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{}, line {line}: \\u is not followed by a character's four hex digits; write a backslash as \\\\", path.display())]
    BadEscape { path: PathBuf, line: usize },
}

/// One setting. It has no `Debug`, so that a password cannot reach a log by accident.
#[derive(Clone, Copy)]
pub struct Property<'a> {
    /// Without the blanks around it, as Kafka reads its settings.
    pub value: &'a str,
    pub line: usize,
}

/// A file's settings. As in Java, the last of a repeated key wins, and a `#` after a value is part of the value.
pub struct Properties(BTreeMap<String, (String, usize)>);

impl Properties {
    pub fn read(path: &Path) -> Result<Self, PropertiesError> {
        Self::parse(&text::read_bytes(path, LARGEST_FILE)?, path)
    }

    /// As librdkafka's tools do: `KEY=VALUE` lines of UTF-8, in which a backslash is only a backslash.
    /// It also says whether any bytes were not UTF-8.
    pub fn parse_literal(bytes: &[u8]) -> (Self, bool) {
        let setting = |(number, line): (usize, &str)| {
            let (key, value) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#'))?;
            Some((key.trim().to_owned(), (value.to_owned(), number)))
        };
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        (Self((1..).zip(text.lines()).filter_map(setting).collect()), is_malformed)
    }

    /// As Java does, in Latin-1, unless a byte order mark says otherwise. `path` only names the file in errors.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self, PropertiesError> {
        let (text, _, is_malformed) = match Encoding::for_bom(bytes) {
            Some((encoding, _)) => encoding.decode(bytes),
            None => (encoding_rs::mem::decode_latin1(bytes), UTF_8, false),
        };
        if is_malformed || text.contains('\0') {
            return Err(ReadError::NotText { path: path.to_owned() }.into());
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_comment: Vec<bool> = text.lines().map(|line| line.trim_start().starts_with(['#', '!'])).collect();
        // The parser drops a last line that ends in a backslash, unless another follows.
        let text = join_surrogates(&text) + "\n";
        let mut settings = BTreeMap::new();
        for parsed in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            match parsed {
                Ok(line) => {
                    let number = line.line_number();
                    if let LineContent::KVPair(key, value) = line.consume_content() {
                        settings.insert(key, (value, number));
                    }
                }
                Err(error) => {
                    let line = error.line_number().unwrap_or(1);
                    // Unlike Java, the parser looks for escapes in comments too, such as `# C:\users`.
                    if is_comment.get(line.saturating_sub(1)) != Some(&true) {
                        return Err(PropertiesError::BadEscape { path: path.to_owned(), line });
                    }
                }
            }
        }
        Ok(Self(settings))
    }

    pub fn get(&self, key: &str) -> Option<Property<'_>> {
        self.0.get(key).map(|(value, line)| Property { value: value.trim_ascii(), line: *line })
    }

    /// The keys, in order of name.
    /// With the blanks at its end, as a config provider reads it.
    pub fn untrimmed(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|(value, _)| value.as_str())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

/// Java escapes a character above U+FFFF as two halves, each of which the parser would refuse.
fn join_surrogates(text: &str) -> String {
    const ESCAPE_BYTES: usize = r"\uD83D".len();
    let (mut joined, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        joined.push_str(before);
        let half = |at| u16::from_str_radix(escape.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok();
        let first =
            half(0).zip(half(ESCAPE_BYTES)).and_then(|(high, low)| char::decode_utf16([high, low]).next()?.ok());
        if let Some(whole) = first.filter(|first| first.len_utf16() == 2) {
            joined.push(whole);
            rest = &escape[2 * ESCAPE_BYTES..];
        } else {
            let (kept, after) = escape.split_at(if escape.starts_with(r"\\") { 2 } else { 1 });
            joined.push_str(kept);
            rest = after;
        }
    }
    joined + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Result<Properties, PropertiesError> {
        Properties::parse(bytes, Path::new("a.properties"))
    }

    fn value_of_key(bytes: &[u8]) -> String {
        parse(bytes).unwrap().get("key").unwrap().value.to_owned()
    }

    #[test]
    fn every_java_spelling_of_a_setting_reads_the_same() {
        let separators = ["key=a,b", " key : a,b \t", "key a,b\r\n", "#c\rkey=a,b\r", "key=x\n!c\nkey=a,b"];
        let escapes = ["key=a,\\\r\n   b", "key=\\u0061\\,b", "key=a,b\\", "# c \\\nkey=a,b"];
        for text in separators.into_iter().chain(escapes) {
            assert_eq!(value_of_key(text.as_bytes()), "a,b", "{text:?}");
        }
    }

    #[test]
    fn a_comment_may_hold_latin_1_or_a_windows_path() {
        assert_eq!(value_of_key(b"# gr\xf6\xdfer\n# C:\\users\\kafka\nkey=a"), "a");
    }

    #[test]
    fn values_are_latin_1_unless_a_byte_order_mark_says_otherwise() {
        assert_eq!(value_of_key("key=€".as_bytes()), "\u{e2}\u{82}\u{ac}");
        assert_eq!(value_of_key(b"key=\xe4"), "ä");
        assert_eq!(value_of_key(b"\xef\xbb\xbfkey=\xc3\xa4"), "ä");
        assert_eq!(value_of_key(b"\xff\xfek\0e\0y\0=\0\xe4\0"), "ä");
    }

    #[test]
    fn a_bad_escape_is_named_by_line_and_not_quoted() {
        let message = parse(b"a=1\r\npassword=se\\ucret").err().unwrap().to_string();
        assert!(message.starts_with("a.properties, line 2:") && !message.contains("cret"), "{message}");
    }

    #[test]
    fn a_surrogate_pair_is_one_character_and_half_of_one_is_refused() {
        assert_eq!(value_of_key(br"key=\u00e4\uD83D\ude00\\uD83D\\uDE00"), r"ä😀\uD83D\uDE00");
        assert!(matches!(parse(br"key=\uD83D\u0061"), Err(PropertiesError::BadEscape { line: 1, .. })));
    }

    #[test]
    fn librdkafkas_form_has_no_escapes_and_no_continued_lines() {
        let (properties, _) = Properties::parse_literal("# a=b\r\nkey=CORP\\ops\\u€=\\\r\nnext = 1".as_bytes());
        assert_eq!(properties.keys().collect::<Vec<_>>(), ["key", "next"]);
        assert_eq!(properties.get("key").map(|it| (it.value, it.line)), Some(("CORP\\ops\\u€=\\", 2)));
    }

    #[test]
    fn binary_data_is_refused() {
        assert!(matches!(parse(b"\xfe\xed\xfe\xed\0\0\0\x02"), Err(PropertiesError::Read(ReadError::NotText { .. }))));
    }
}
