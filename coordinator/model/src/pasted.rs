//! Finds a plan's or a snapshot's JSON among what a terminal or Kafka's own tool printed around it.

use std::collections::BTreeMap;

use ballast_formats::pasted::{is_log_line, is_prompt, name_lines};
use serde::de::IgnoredAny;

use crate::FormatError;

const CURRENT_HEADING: &str = "current partition replica assignment";
const PROPOSED_HEADING: &str = "proposed partition reassignment configuration";
/// `--execute` prints this below its only JSON.
const ROLLBACK_ADVICE: &str = "save this to use as the";

/// What a file held.
#[derive(Debug)]
pub struct Pasted<T> {
    pub value: T,
    /// What was passed over, for the operator to see. It reads on from the file's name.
    pub note: Option<String>,
}

/// What `kafka-reassign-partitions` calls a JSON object.
#[derive(Clone, Copy, PartialEq)]
enum Heading {
    Current,
    Proposed,
}

#[derive(Clone, Copy)]
struct Object<'a> {
    line: usize,
    /// From the start of its line, so that columns stay right.
    text: &'a str,
    heading: Option<Heading>,
}

#[derive(Default)]
struct Layout<'a> {
    objects: Vec<Object<'a>>,
    passed_over: Vec<usize>,
    /// The heading that still waits for its object.
    heading: Option<Heading>,
}

impl<T> Pasted<T> {
    /// Reads the one JSON object in `text` with `parse`. Of `--generate`'s two, it reads the proposed one.
    pub fn read(text: &str, parse: fn(&str) -> Result<T, FormatError>) -> Result<Self, FormatError> {
        let as_a_whole = match parse(text) {
            Ok(value) => return Ok(Self { value, note: None }),
            Err(error) => error,
        };
        let layout = Layout::of(text)?;
        let (object, note) = match layout.objects[..] {
            [] => return Err(as_a_whole),
            [only] if only.text.trim().len() == text.trim().len() => return Err(as_a_whole),
            [only] if only.heading == Some(Heading::Current) => return Err(FormatError::Rollback { line: only.line }),
            [only] => (only, format!("has JSON from line {}", only.line)),
            [Object { heading: Some(Heading::Current), line, .. }, proposed] if proposed.is_proposed() => {
                let taken = format!("read the proposed assignment on line {}", proposed.line);
                (proposed, format!("is the output of --generate: {taken}, not the current one on line {line}"))
            }
            ref all => {
                let lines: Vec<usize> = all.iter().map(|object| object.line).collect();
                return Err(FormatError::Several { lines: name_lines(&lines) });
            }
        };
        // The copy makes an error's line the file's own, and a sound file is spared it.
        let value = parse(object.text).or_else(|_| parse(&("\n".repeat(object.line - 1) + object.text)))?;
        let note = match &layout.passed_over[..] {
            [] => note,
            lines => format!("{note}; passed over the other text on {}", name_lines(lines)),
        };
        Ok(Self { value, note: Some(note) })
    }
}

impl Object<'_> {
    fn is_proposed(self) -> bool {
        self.heading == Some(Heading::Proposed)
    }
}

impl<'a> Layout<'a> {
    fn of(text: &'a str) -> Result<Self, FormatError> {
        let (mut layout, mut rest, mut number) = (Self::default(), text, 1);
        while !rest.is_empty() {
            if first_line(rest).trim_start().starts_with('{') {
                let (object, after) = rest.split_at(layout.add_object(rest, number));
                number += object.matches('\n').count();
                rest = after;
                // A file with no line break at its end has the next prompt right behind it.
                let behind = first_line(rest);
                if !behind.trim().is_empty() && !is_prompt(behind) {
                    return Err(FormatError::Outside { line: number });
                }
            }
            let line = first_line(rest);
            layout.add_other(line.trim(), number)?;
            (rest, number) = (&rest[line.len()..], number + 1);
        }
        Ok(layout)
    }

    /// Gives the object's length. A broken one takes all the rest, and parsing it will say what is wrong.
    fn add_object(&mut self, rest: &'a str, line: usize) -> usize {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<BTreeMap<String, IgnoredAny>>();
        let keys = stream.next().and_then(Result::ok);
        let length = if keys.is_some() { stream.byte_offset() } else { rest.len() };
        let is_log_entry = keys.is_some_and(|keys| {
            keys.contains_key("level") && !keys.contains_key("partitions") && !keys.contains_key("brokers")
        });
        if is_log_entry {
            self.passed_over.push(line);
        } else {
            self.objects.push(Object { line, text: &rest[..length], heading: self.heading.take() });
        }
        length
    }

    fn add_other(&mut self, line: &str, number: usize) -> Result<(), FormatError> {
        let words = plain_words(line);
        let says = |phrase: &str| words.contains(phrase) && !looks_like_json(line);
        if says(CURRENT_HEADING) {
            self.heading = Some(Heading::Current);
        } else if says(PROPOSED_HEADING) {
            self.heading = Some(Heading::Proposed);
        } else if let Some(object) = self.objects.last_mut().filter(|_| says(ROLLBACK_ADVICE)) {
            object.heading = Some(Heading::Current);
        } else if looks_like_json(line) {
            return Err(FormatError::Outside { line: number });
        } else if !line.is_empty() {
            self.passed_over.push(number);
        }
        Ok(())
    }
}

fn first_line(text: &str) -> &str {
    text.split_inclusive('\n').next().unwrap_or_default()
}

/// In lower case, with single spaces and no colour codes, so that no way of saving hides a heading.
fn plain_words(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let start = parts.next().unwrap_or_default();
    let rest: String = parts.map(|part| part.split_once(char::is_alphabetic).map_or("", |(_, text)| text)).collect();
    format!("{start}{rest}").to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Such a line may be moves that a stray bracket shut out, so it is never passed over.
fn looks_like_json(line: &str) -> bool {
    let has_key = line.split('"').skip(2).any(|after_quote| after_quote.trim_start().starts_with(':'));
    (line.starts_with(['}', ']', ',']) || line == "[" || has_key) && !is_log_line(line)
}
