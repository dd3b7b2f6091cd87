//! Says what is wrong with a JSON text in its writer's words, where the parser's would name Rust's types.

use ballast_formats::text::printable;
use serde_json::Error;
use serde_json::error::Category;

/// Enough to recognise a value by.
const LONGEST_QUOTE: usize = 40;
const UNQUOTED: &str = "a word lacks its double quotes, which only numbers, true, false and null go without";

/// The cause, without its line. `text` is what was parsed, or empty if that is not at hand.
pub fn json_fault(error: &Error, text: &str) -> String {
    let message = error.to_string();
    let message =
        message.strip_suffix(&format!(" at line {} column {}", error.line(), error.column())).unwrap_or(&message);
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let (before, rest) = text.split_at(text.floor_char_boundary((line_start + error.column()).saturating_sub(1)));
    let fault = match error.classify() {
        Category::Eof | Category::Io => "it ends too soon".to_owned(),
        Category::Syntax => of_syntax(message, rest),
        Category::Data => of_data(message, last_key(before)),
    };
    printable(&fault).into_owned()
}

/// `rest` starts where the parser stopped.
fn of_syntax(message: &str, rest: &str) -> String {
    let says = |words| message.contains(words);
    let fault = match rest.chars().next() {
        // It took a word for true, false or null, and stopped somewhere in or after it.
        _ if says("expected ident") => UNQUOTED,
        _ if says("control character") => "a quote is not closed, or a long line was wrapped",
        _ if says("escape") || says("surrogate") || says("unicode") => "a backslash inside quotes must be doubled",
        _ if says("trailing comma") => "a comma follows the last item, and JSON allows none there",
        _ if says("recursion") => "its brackets are nested too deeply",
        _ if says("number") => "a number has a leading zero, is unfinished, or is too large",
        Some('“' | '”' | '„' | '‘' | '’' | '«' | '»') => {
            "its quotes are curly, as a chat or a word processor makes them, and JSON needs straight ones (\")"
        }
        Some('\'') => "it has single quotes, and JSON needs double ones (\")",
        Some('/' | '#') => "it has a comment, and JSON allows none",
        Some('\\') => "it has a backslash outside quotes, as if copied from a string or a shell command",
        Some('.' | '…') if rest.starts_with("...") || rest.starts_with('…') => {
            "dots stand for a part that is left out"
        }
        Some(odd) if !odd.is_ascii() && !odd.is_alphanumeric() => {
            return format!("it has the character U+{:04X}, which may not show, outside quotes", u32::from(odd));
        }
        _ if says("trailing characters") => "more follows the closing bracket",
        _ if says("key must be") => "a key lacks its double quotes, or a comma is one too many",
        _ if says("`:`") => "a colon is missing after a key",
        _ if says("`,`") => "a comma or a closing bracket is missing",
        Some(',' | ']' | '}') => "a value is missing",
        _ => UNQUOTED,
    };
    fault.to_owned()
}

fn of_data(message: &str, key: Option<&str>) -> String {
    let named = |start| message.strip_prefix(start).map(|rest: &str| shortened(rest.split('`').next().unwrap_or(rest)));
    let subject = key.map_or("a value".to_owned(), |key| format!("\"{key}\""));
    if let Some(key) = named("missing field `") {
        format!("the key \"{key}\" is missing")
    } else if let Some(key) = named("duplicate field `") {
        format!("the key \"{key}\" is given twice")
    } else if let Some(word) = named("unknown variant `").or_else(|| named("unknown field `")) {
        format!("{subject} has \"{word}\", which this Ballast does not know")
    } else if let Some((found, wanted)) = message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid "))
    {
        format!("{subject} has {} where {} belongs", what_is_found(found), what_is_wanted(wanted))
    } else if key.is_some_and(|key| key.ends_with("_at")) || message.starts_with("failed to ") {
        format!("{subject} is not a time such as 2026-01-31T09:30:00Z")
    } else if message.starts_with("data did not match") {
        format!("{subject} has none of the forms that it may take")
    } else {
        // The rest are Ballast's own.
        message.to_owned()
    }
}

fn what_is_found(words: &str) -> String {
    let words = words.split_once(": ").map_or("sequence", |(_, found)| found);
    match (words, words.strip_prefix("string "), words.split('`').nth(1)) {
        ("sequence", ..) => "a list".to_owned(),
        ("map", ..) => "an object".to_owned(),
        (_, Some(text), _) => format!("the text {}", shortened(text)),
        (_, _, Some(value)) => shortened(value),
        _ => "null".to_owned(),
    }
}

fn what_is_wanted(words: &str) -> &'static str {
    match words {
        "i32" => "a whole number of up to nine digits, without quotes,",
        "i64" => "a whole number without quotes",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number from 0 up, without quotes,",
        "f64" => "a number without quotes",
        "a boolean" => "true or false",
        "a sequence" => "a list in [ ]",
        _ if words.contains("struct") || words.contains("map") || words.contains("tagged") => "an object in { }",
        _ => "text in quotes",
    }
}

/// The key whose value, or list of values, the text ends in.
fn last_key(text: &str) -> Option<&str> {
    let mut keys = text.rmatch_indices(':').filter_map(|(at, _)| text[..at].trim_end().strip_suffix('"'));
    let (start, key) = keys.next()?.rsplit_once('"')?;
    Some(key).filter(|_| key.len() <= LONGEST_QUOTE && !text[start.len()..].contains('}'))
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(LONGEST_QUOTE).map_or(text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
