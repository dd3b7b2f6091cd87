//! Reads the CSV of racks and capacities, as a person or a spreadsheet writes it.

use std::collections::BTreeMap;

use ballast_formats::terminal::{is_log_line, is_prompt};
use ballast_formats::text::folded_rack;
use ballast_model::{BrokerId, Bytes};
use csv::StringRecord;

use crate::cells::{self, Column, Meaning, SizeError, column_named};
use crate::reading::{ParseError, Parsed, Skipped, excerpt, plain};

const FORM: &str = "write a heading such as broker,rack,capacity and rows such as 1,eu-1a,2TB";
/// A space stands for any run of blanks, and is tried last.
const SEPARATORS: [char; 5] = [',', ';', '\t', '|', ' '];

#[derive(Debug, Default, Clone, PartialEq)]
pub struct BrokerSheet {
    pub(crate) brokers: BTreeMap<BrokerId, Entry>,
}

impl BrokerSheet {
    /// A thousand brokers with 24 log dirs each take about a megabyte.
    pub const LARGEST_FILE: Bytes = Bytes::mib(8);
}

#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Entry {
    pub rack: Option<Stated<String>>,
    /// By log dir. None is for each log dir that has no row of its own.
    pub capacities: BTreeMap<Option<String>, Stated<Bytes>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Stated<T> {
    pub value: T,
    pub line: usize,
}

struct Heading {
    separator: char,
    names: StringRecord,
    columns: Vec<Option<Column>>,
    /// Of a column such as `capacity (GiB)`.
    unit: Option<&'static str>,
}

#[derive(Debug, thiserror::Error)]
enum RowError {
    #[error("a quote is not closed; close it")]
    OpenQuote,
    #[error("the row cannot be split into cells; {FORM}")]
    Unreadable,
    #[error(
        "the row has {row} cells and the heading {heading}; give each column one cell, and quote any that holds {separator:?}"
    )]
    Cells { row: usize, heading: usize, separator: char },
    #[error("{0} is not a broker id; write a whole number")]
    Broker(String),
    #[error("line {first} gives broker {id} another {what}; keep one")]
    Differs { id: BrokerId, what: &'static str, first: usize },
    #[error("{0} is a spreadsheet's error, not a rack; mend its formula")]
    Rack(String),
    #[error(transparent)]
    Capacity(#[from] SizeError),
}

pub fn parse_brokers(text: &str) -> Result<Parsed<BrokerSheet>, ParseError> {
    let text = plain(text);
    let mut skipped = Skipped::default();
    let mut lines = (1..).zip(text.lines());
    let (heading_line, heading) = find_heading(&mut lines, &mut skipped)?;
    let mut rows = String::new();
    for (number, line) in lines {
        let opens_as_a_row = line.split_once('@').is_some_and(|(start, _)| start.trim().contains(heading.separator));
        if is_prompt(line) && opens_as_a_row && heading.separator != ' ' {
            return Err(ParseError::at(
                number,
                "a row and a shell prompt have run together; remove the prompt".to_owned(),
            ));
        } else if is_comment(line.trim()) || is_prompt(line) || is_log_line(line) {
            skipped.add(number, line);
        } else if heading.separator == ' ' {
            rows += &single_spaced(line);
        } else {
            rows += line;
        }
        rows.push('\n');
    }
    let mut sheet = BrokerSheet::default();
    for (lines_in, row) in records(&rows, heading.separator) {
        let line = heading_line + lines_in;
        let read = row.and_then(|row| heading.read_row(&row, line, &mut sheet));
        read.map_err(|cause| ParseError::at(line, cause.to_string()))?;
    }
    if sheet.brokers.is_empty() {
        return Err(ParseError::at(heading_line, format!("no rows follow the heading; {FORM}")));
    }
    require_distinct_racks(&sheet)?;
    Ok(Parsed { content: sheet, notes: skipped.note().into_iter().chain(heading.note()).collect() })
}

/// Two spellings would count as two racks, and a plan could then put all of a partition's replicas in one.
fn require_distinct_racks(sheet: &BrokerSheet) -> Result<(), ParseError> {
    let mut racks: Vec<&Stated<String>> = sheet.brokers.values().filter_map(|entry| entry.rack.as_ref()).collect();
    racks.sort_by_key(|rack| rack.line);
    let mut seen = BTreeMap::new();
    for rack in racks {
        let first = *seen.entry(folded_rack(&rack.value)).or_insert(rack);
        if first.value != rack.value {
            let (name, other, line) = (excerpt(&rack.value), excerpt(&first.value), first.line);
            let cause = format!(
                "the rack {name} is likely a slip for {other} of line {line}; spell one rack the same everywhere, or \
                 give two racks names that differ by more than letter case and punctuation"
            );
            return Err(ParseError::at(rack.line, cause));
        }
    }
    Ok(())
}

fn find_heading<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    skipped: &mut Skipped,
) -> Result<(usize, Heading), ParseError> {
    for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
        let mut separators = SEPARATORS.iter().filter(|&&separator| may_be_heading(line, separator));
        if let Some(heading) = separators.find_map(|&separator| Heading::of(line, separator)) {
            let mut known = heading.columns.iter().zip(&heading.names).filter(|(column, _)| column.is_some());
            let is_repeated = |column| heading.columns.iter().filter(|&other| other == column).count() > 1;
            return match known.find(|(column, _)| is_repeated(*column)) {
                Some((_, name)) => Err(ParseError::at(number, format!("two columns mean {}; keep one", excerpt(name)))),
                None => Ok((number, heading)),
            };
        }
        if line.split_once(SEPARATORS).is_some_and(|(first, _)| BrokerId::parse(first).is_some()) && !line.contains(' ')
        {
            return Err(ParseError::at(number, format!("no heading above this row names its columns; {FORM}")));
        }
        skipped.add(number, line);
    }
    Err(skipped.nothing_but("heading that names the column broker, and rack or capacity", FORM))
}

/// A CSV reader is slow to set up, and a wrong file has a great many lines.
fn may_be_heading(line: &str, separator: char) -> bool {
    let mut cells = line.split(|letter: char| letter == separator || separator == ' ' && letter.is_whitespace());
    cells.any(|cell| column_named(cell).is_some_and(|it| matches!(it.column, Column::Rack | Column::Capacity)))
}

/// A chat's code fence is one too, but a row that opens with a spreadsheet's error is not.
fn is_comment(line: &str) -> bool {
    line.starts_with('#') && !cells::is_spreadsheet_error(line) || line.starts_with("```")
}

fn single_spaced(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Each with the number of the line on which it starts.
fn records(text: &str, separator: char) -> impl Iterator<Item = (usize, Result<StringRecord, RowError>)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator as u8).buffer_capacity(256);
    let mut reader = builder.from_reader(text.as_bytes());
    std::iter::from_fn(move || {
        let (start, mut record) = (reader.position().clone(), StringRecord::new());
        let found = reader.read_record(&mut record);
        let raw = text.get(start.byte() as usize..reader.position().byte() as usize).unwrap_or_default();
        let line = start.line() as usize + raw.bytes().take_while(|&byte| byte == b'\n').count();
        match found {
            Ok(false) => None,
            // It would swallow the rows below.
            Ok(true) if raw.matches('"').count() % 2 == 1 => Some((line, Err(RowError::OpenQuote))),
            Ok(true) => Some((line, Ok(record))),
            Err(_) => Some((line, Err(RowError::Unreadable))),
        }
    })
}

/// The headings of `df` that name nothing that is read. `Mounted on` is one column.
const OTHERS_OF_DF: [&str; 7] = ["Filesystem", "Type", "Used", "Avail", "Available", "Use%", "Mounted"];

impl Heading {
    fn of(line: &str, separator: char) -> Option<Self> {
        let line =
            if separator == ' ' { single_spaced(line).replace("Mounted on", "Mounted") } else { line.to_owned() };
        let names = records(&line, separator).next()?.1.ok()?;
        let mut meanings: Vec<Option<Meaning>> = names.iter().map(column_named).collect();
        let proper: Vec<Column> = meanings.iter().flatten().filter(|it| !it.is_loose).map(|it| it.column).collect();
        let has_other_words =
            names.iter().zip(&meanings).any(|(name, it)| it.is_none() && !OTHERS_OF_DF.contains(&name));
        for meaning in &mut meanings {
            meaning.take_if(|it| it.is_loose && proper.contains(&it.column));
        }
        let unit = meanings.iter().find_map(|meaning| meaning.as_ref()?.unit);
        let columns: Vec<_> = meanings.iter().map(|meaning| meaning.map(|it| it.column)).collect();
        let has = |column| columns.contains(&Some(column));
        // A title, too, may hold the words broker and capacity.
        let is_prose = separator == ' ' && (has_other_words || line.contains([',', ';', '|']));
        let is_heading = has(Column::Broker) && (has(Column::Rack) || has(Column::Capacity)) && !is_prose;
        is_heading.then_some(Self { separator, names, columns, unit })
    }

    fn note(&self) -> Option<String> {
        let ignored = self.names.iter().zip(&self.columns).filter(|(name, it)| it.is_none() && !name.is_empty());
        let names: Vec<_> = ignored.map(|(name, _)| name).collect();
        let known = "only broker, rack, capacity and log_dir are read";
        (!names.is_empty()).then(|| format!("ignored {}: {known}", excerpt(&names.join(", "))))
    }

    fn cell<'a>(&self, row: &'a StringRecord, column: Column) -> Option<&'a str> {
        let (cell, _) = row.iter().zip(&self.columns).find(|(_, it)| **it == Some(column))?;
        // The CSV reader leaves the quotes on a cell that has a blank before them.
        Some(cell.trim_matches('"').trim()).filter(|cell| column == Column::Broker || !cells::is_placeholder(cell))
    }

    fn read_row(&self, row: &StringRecord, line: usize, sheet: &mut BrokerSheet) -> Result<(), RowError> {
        if row.iter().all(str::is_empty) || *row == self.names {
            return Ok(());
        }
        let has_extra = row.iter().skip(self.names.len()).any(|cell| !cell.is_empty());
        if has_extra || self.separator == ' ' && row.len() < self.names.len() {
            return Err(RowError::Cells { row: row.len(), heading: self.names.len(), separator: self.separator });
        }
        let id = self.cell(row, Column::Broker).unwrap_or_default();
        let id = cells::broker_id(id).ok_or_else(|| RowError::Broker(excerpt(id)))?;
        let entry = sheet.brokers.entry(id).or_default();
        let differs = |what, first| RowError::Differs { id, what, first };
        if let Some(rack) = self.cell(row, Column::Rack) {
            if cells::is_spreadsheet_error(rack) {
                return Err(RowError::Rack(excerpt(rack)));
            }
            let first = entry.rack.get_or_insert_with(|| Stated { value: rack.to_owned(), line });
            if first.value != rack {
                return Err(differs("rack", first.line));
            }
        }
        if let Some(capacity) = self.cell(row, Column::Capacity) {
            // A spreadsheet that separates by semicolons has decimal commas.
            let value = cells::size(capacity, self.unit, self.separator == ';')?;
            let log_dir = self.cell(row, Column::LogDir).map(|path| path.trim_end_matches('/').to_owned());
            let first = entry.capacities.entry(log_dir).or_insert(Stated { value, line });
            if first.value != value {
                return Err(differs("capacity for the same log dir", first.line));
            }
        }
        Ok(())
    }
}
