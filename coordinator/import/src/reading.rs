//! What the three parsers share: their results, and an account of the lines that they pass over.

use std::borrow::Cow;

/// Enough to recognise a line by.
const LONGEST_EXCERPT: usize = 60;

/// What a file holds.
#[derive(Debug, Clone, PartialEq)]
pub struct Parsed<T> {
    pub content: T,
    /// What was passed over. Each reads on from the file's name and a colon.
    pub notes: Vec<String>,
}

/// Reads on from the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct ParseError {
    pub line: Option<usize>,
    pub cause: String,
}

impl ParseError {
    pub(crate) fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    pub(crate) fn whole(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }
}

/// Prompts, log lines and titles.
#[derive(Default)]
pub(crate) struct Skipped {
    count: usize,
    first: Option<(usize, String)>,
}

impl Skipped {
    pub(crate) fn add(&mut self, number: usize, line: &str) {
        self.count += 1;
        self.first.get_or_insert_with(|| (number, excerpt(line)));
    }

    pub(crate) fn note(&self) -> Option<String> {
        let (number, line) = self.first.as_ref()?;
        Some(match self.count {
            1 => format!("skipped line {number}, which holds no data: {line}"),
            count => format!("skipped {count} lines that hold no data, first line {number}: {line}"),
        })
    }

    /// The error for a file in which nothing was found.
    pub(crate) fn nothing_but(&self, wanted: &str, cure: &str) -> ParseError {
        ParseError::whole(match &self.first {
            Some((number, line)) => format!("has no {wanted} (line {number} is {line}); {cure}"),
            None => format!("has no {wanted}; {cure}"),
        })
    }
}

/// Ends every line with LF, and drops the byte order marks that joining files leaves in the middle.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    let text = if text.contains('\u{feff}') { Cow::Owned(text.replace('\u{feff}', "")) } else { Cow::Borrowed(text) };
    if text.contains('\r') { Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n")) } else { text }
}

/// Short, quoted and safe to print.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(LONGEST_EXCERPT) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// By Kafka's own rule.
pub(crate) fn is_topic_name(name: &str) -> bool {
    (1..=249).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
