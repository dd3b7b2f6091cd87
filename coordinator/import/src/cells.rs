//! What one cell of the brokers file means: a column's name, a number as a spreadsheet prints it, or nothing.

use ballast_model::{BrokerId, Bytes};

use crate::reading::excerpt;

const UNITS: [&str; 20] = [
    "B", "KB", "KiB", "Ki", "K", "MB", "MiB", "Mi", "M", "GB", "GiB", "Gi", "G", "TB", "TiB", "Ti", "T", "PB", "PiB",
    "Pi",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Column {
    Broker,
    Rack,
    Capacity,
    LogDir,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Meaning {
    pub column: Column,
    /// Of a column such as `capacity (GiB)`.
    pub unit: Option<&'static str>,
    /// A name such as `size`, which counts only if no column has the proper one.
    pub is_loose: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum SizeError {
    #[error(
        "{0} is not a capacity, since it has no unit; add one, as in 500GiB, or name it in the heading, as in capacity_gib"
    )]
    NoUnit(String),
    #[error(
        "{cell} is not a capacity, since {mark:?} may mark its decimals or its thousands; write thousands without a mark, \
         and fewer or more than three decimals"
    )]
    Mark { cell: String, mark: char },
    #[error(
        "{cell} is not a capacity, since `df -h` counts {unit} in 1024s, and Kubernetes and vendors in 1000s; write \
         {unit}iB for df's, or else {unit}B, in the cell or in the heading"
    )]
    ShortUnit { cell: String, unit: String },
    #[error(
        "{0} is not a capacity; write a number above zero and a unit, such as 500GiB or 1.5TB, or nothing if it is unknown"
    )]
    Other(String),
}

pub(crate) fn column_named(name: &str) -> Option<Meaning> {
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    let (column, is_loose) = match name.as_str() {
        "broker" | "brokerid" | "nodeid" | "id" => (Column::Broker, false),
        "node" | "brokers" | "brokerno" | "brokernumber" | "kafkabroker" | "kafkaid" => (Column::Broker, true),
        "rack" | "brokerrack" | "rackid" => (Column::Rack, false),
        "zone"
        | "az"
        | "availabilityzone"
        | "zoneid"
        | "azid"
        | "rackname"
        | "failuredomain"
        | "topologykubernetesiozone" => (Column::Rack, true),
        "logdir" | "logdirs" => (Column::LogDir, false),
        "dir" | "directory" | "path" | "logdirectory" | "logpath" | "datadir" => (Column::LogDir, true),
        _ => return capacity_named(&name),
    };
    Some(Meaning { column, unit: None, is_loose })
}

fn capacity_named(name: &str) -> Option<Meaning> {
    const NAMES: [&str; 9] =
        ["capacity", "size", "disksize", "diskcapacity", "diskspace", "storage", "totalsize", "volumesize", "total"];
    let (unit, is_loose) = match name {
        // As `df` heads its sizes.
        "1bblocks" => (Some("B"), true),
        "1kblocks" | "1024blocks" => (Some("KiB"), true),
        "1mblocks" => (Some("MiB"), true),
        "1gblocks" => (Some("GiB"), true),
        _ => {
            let rest = NAMES.iter().find_map(|start| name.strip_prefix(start))?;
            let unit = match rest.strip_prefix("in").unwrap_or(rest) {
                "" => None,
                "bytes" => Some("B"),
                unit => Some(UNITS.into_iter().find(|it| it.eq_ignore_ascii_case(unit))?),
            };
            (unit, !name.starts_with(NAMES[0]))
        }
    };
    Some(Meaning { column: Column::Capacity, unit, is_loose })
}

/// What people and tools write for "none". `NA` is left out, since it also names a region.
pub(crate) fn is_placeholder(cell: &str) -> bool {
    const WORDS: [&str; 11] =
        ["null", "none", "nil", "nan", "n/a", "#n/a", "n.a.", "unknown", "unset", "no rack", "tbd"];
    let word = cell.trim_matches(['<', '>', '(', ')']);
    word.chars().all(|it| "-–—?".contains(it)) || WORDS.iter().any(|it| it.eq_ignore_ascii_case(word))
}

pub(crate) fn is_spreadsheet_error(text: &str) -> bool {
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"].iter().any(|it| text.starts_with(it))
}

/// Also `3.0` and `1,001`, as a number format prints them.
pub(crate) fn broker_id(cell: &str) -> Option<BrokerId> {
    let number = match plain_number(cell, true) {
        Ok(number) => number,
        // An id has no fraction, so only zeros could be decimals.
        Err(mark) if !cell.ends_with("000") => cell.replace(mark, ""),
        Err(_) => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    BrokerId::parse(whole).filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// `points_may_group` is for a file from where `1.500` may be fifteen hundred.
pub(crate) fn size(cell: &str, heading_unit: Option<&str>, points_may_group: bool) -> Result<Bytes, SizeError> {
    let digits = cell.trim_end_matches(char::is_alphabetic);
    let own_unit = Some(&cell[digits.len()..]).filter(|unit| !unit.is_empty());
    let number =
        plain_number(digits, points_may_group).map_err(|mark| SizeError::Mark { cell: excerpt(cell), mark })?;
    let other = || SizeError::Other(excerpt(cell));
    // Printing it again spells out an exponent, as in 2E+12.
    let number = number.parse::<f64>().ok().filter(|it| it.is_finite() && *it > 0.0).ok_or_else(other)?;
    let unit = own_unit.or(heading_unit).ok_or_else(|| SizeError::NoUnit(excerpt(cell)))?;
    let unit = if unit.eq_ignore_ascii_case("bytes") { "B" } else { unit };
    if ["K", "M", "G", "T", "P"].iter().any(|it| it.eq_ignore_ascii_case(unit)) {
        return Err(SizeError::ShortUnit { cell: excerpt(cell), unit: unit.to_uppercase() });
    }
    format!("{number}{unit}").parse().ok().filter(|&size| size > Bytes::ZERO).ok_or_else(other)
}

/// With a decimal point, and no marks between thousands. The error is a mark that could be either.
/// What is no number comes back as something that does not parse as one.
fn plain_number(text: &str, points_may_group: bool) -> Result<String, char> {
    let text = text.trim();
    let is_mark = |it: char| it.is_whitespace() || ",.'’".contains(it);
    let is_grouped = |whole: &str| {
        let mut groups = whole.split(is_mark);
        let first = groups.next().is_some_and(|it| (1..=3).contains(&it.len()) && !it.starts_with('0'));
        first && groups.all(|it| it.len() == 3 && it.bytes().all(|digit| digit.is_ascii_digit()))
    };
    let last = text.rfind([',', '.']).map(|at| (at, char::from(text.as_bytes()[at])));
    let (whole, fraction) = match last.filter(|&(_, mark)| text.matches(mark).count() == 1) {
        Some((_, mark))
            if text.matches(is_mark).count() == 1 && is_grouped(text) && (mark == ',' || points_may_group) =>
        {
            return Err(mark);
        }
        Some((at, _)) => (&text[..at], format!(".{}", &text[at + 1..])),
        None => (text, String::new()),
    };
    match whole.contains(is_mark) {
        true if !is_grouped(whole) => Ok(String::new()),
        _ => Ok(whole.replace(is_mark, "") + &fraction),
    }
}
