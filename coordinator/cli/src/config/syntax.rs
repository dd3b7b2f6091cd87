//! Says why a line is not TOML, in its writer's words. It quotes nothing, since a secret may have been pasted there.

/// The cause and the cure. `message` is the parser's, and `line` is where it stopped.
pub(super) fn fault(message: &str, line: &str) -> &'static str {
    let line = line.trim_matches([' ', '\t', '\r']);
    let (key, value) = line.split_once('=').map_or((line, None), |(key, it)| (key.trim_end(), Some(it.trim_start())));
    let starts = |marks: &[char]| value.is_some_and(|value| value.starts_with(marks));
    let first_word = value.and_then(|value| value.split_whitespace().next()).unwrap_or_default().to_lowercase();
    let is_key = !key.is_empty() && !key.contains([' ', '\t', ':']);
    if message.contains("duplicate") {
        "this key is set twice; keep one, and write several values as a list, such as [\"a\", \"b\"]"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "these quotes are curly, as a chat or a word processor makes them; type straight ones (\")"
    } else if line.contains(|it: char| it.is_whitespace() && !it.is_ascii() || ['\u{200b}', '\u{feff}'].contains(&it)) {
        "the line holds a no-break space or another character that does not show; type it again"
    } else if line.starts_with([';', '/']) {
        "this is neither a setting nor a comment; start a comment with #"
    } else if message.contains("array") {
        "a list lacks a comma or its closing bracket, or has a comma too many; write it as [\"a\", \"b\"]"
    } else if value.is_none() || !is_key {
        "this is not a setting; write key = \"value\", or start a comment with #"
    } else if value == Some("") || starts(&['#']) {
        "the value is missing; write one, or leave the line out"
    } else if ["true", "false", "yes", "no", "on", "off"].contains(&first_word.as_str()) {
        "the value is not understood; write a switch as true or false, in small letters, and put any other word in quotes"
    } else if message.contains("escape") {
        "a backslash has a meaning between double quotes; put the value in single quotes"
    } else if starts(&['[']) {
        "an item of the list lacks its quotes; write it as [\"a\", \"b\"]"
    } else if starts(&['"', '\'']) {
        "a quote is not closed, or more follows it; write one key = \"value\" a line, and several values as [\"a\", \"b\"]"
    } else {
        "the value lacks its quotes, which only plain numbers, true and false go without; write key = \"value\""
    }
}
