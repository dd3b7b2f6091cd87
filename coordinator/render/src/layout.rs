//! The pieces that every terminal view is built from. Text must be `printable` before it gets here.

use anstyle::AnsiColor;
use ballast_model::Percent;
pub(crate) use ballast_model::wording::count;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding};
use textwrap::core::{Word, display_width};

use crate::command_flags::find_command;

/// How a view is drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// In columns.
    pub width: usize,
    pub color: bool,
    /// Lifts the caps on long lists.
    pub all: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { width: 80, color: false, all: false }
    }
}

/// What a colour means. The words must say it too, since colour is often off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Heading,
    Faint,
    Good,
    Warning,
    Bad,
}

impl Style {
    pub(crate) fn paint(self, tone: Tone, text: &str) -> String {
        let paint = match tone {
            _ if !self.color || text.is_empty() => anstyle::Style::new(),
            Tone::Plain => anstyle::Style::new(),
            Tone::Heading => anstyle::Style::new().bold(),
            Tone::Faint => anstyle::Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
        };
        format!("{paint}{text}{paint:#}")
    }

    /// `[#####.....]`, with `cells` between the brackets. Only a full disk fills them all.
    pub(crate) fn bar(self, used: Percent, cells: usize, tone: Tone) -> String {
        let nearest = (used.0 / 100.0 * cells as f64).round() as usize;
        let filled = if used.0 >= 100.0 { cells } else { nearest.min(cells.saturating_sub(1)) };
        format!("[{}{}]", self.paint(tone, &"#".repeat(filled)), self.paint(Tone::Faint, &".".repeat(cells - filled)))
    }

    /// A paragraph that ends in a newline. `lead`, such as `"  - "`, starts it, and later lines hang under its end.
    /// It breaks only at spaces, so that names and paths can be copied whole, and never in a command with flags.
    pub(crate) fn wrap(self, lead: &str, text: &str) -> String {
        let hanging = " ".repeat(display_width(lead));
        let options = textwrap::Options::new(self.width)
            .initial_indent(lead)
            .subsequent_indent(&hanging)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::Custom(words))
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(text, options) + "\n"
    }

    /// The items to show, and how many are left out. One item takes no more room than a line about it, so it stays.
    pub(crate) fn capped<T>(self, items: &[T], most: usize) -> (&[T], usize) {
        if self.all || items.len() <= most.saturating_add(1) {
            (items, 0)
        } else {
            (&items[..most], items.len() - most)
        }
    }

    /// A capped list with a dash before each item.
    pub(crate) fn bullets(self, items: &[String], most: usize, what: &str) -> String {
        let (shown, left_out) = self.capped(items, most);
        shown.iter().map(|item| self.wrap("  - ", item)).collect::<String>() + &self.more("    ", left_out, what)
    }

    /// The line that ends a capped list; empty if nothing was left out. `what` is a plural, such as `"moves"`.
    pub(crate) fn more(self, indent: &str, left_out: usize, what: &str) -> String {
        if left_out == 0 {
            return String::new();
        }
        self.wrap(indent, &format!("... and {left_out} more {what} (--all lists them)"))
    }
}

/// Each with the spaces that follow it.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut rest = line;
    Box::new(std::iter::from_fn(move || {
        let first = rest.split(' ').next().filter(|_| !rest.is_empty())?;
        let command = first.contains('`').then(|| find_command(rest)).flatten();
        let command = command.filter(|&(start, end)| start < first.len() && rest[start..end].contains(" --"));
        let whole = command.map_or(0, |(_, end)| end);
        let after = rest[whole..].trim_start_matches(|character| character != ' ').trim_start_matches(' ');
        let word = &rest[..rest.len() - after.len()];
        rest = after;
        Some(Word::from(word))
    }))
}

pub(crate) fn headline(style: Style, tone: Tone, text: &str) -> String {
    style.wrap("", text).lines().map(|line| style.paint(tone, line) + "\n").collect()
}

pub(crate) fn section(style: Style, title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{}\n{body}", style.paint(Tone::Heading, title)) }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

/// Columns as wide as their widest cell. Cells may be painted, and none is ever cut short.
#[derive(Debug, Clone)]
pub(crate) struct Table {
    columns: Vec<Align>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(columns: &[Align]) -> Self {
        Self { columns: columns.to_vec(), rows: Vec::new() }
    }

    /// A table whose first row is its headings.
    pub(crate) fn headed(style: Style, columns: &[(&str, Align)]) -> Self {
        let headings = columns.iter().map(|(heading, _)| style.paint(Tone::Faint, heading)).collect();
        Self { columns: columns.iter().map(|&(_, align)| align).collect(), rows: vec![headings] }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// The columns that its widest line takes.
    pub(crate) fn width(&self) -> usize {
        self.lines().iter().map(|line| display_width(line)).max().unwrap_or(0)
    }

    /// One line for each row, without its newline. A column that is empty throughout takes no room.
    pub(crate) fn lines(&self) -> Vec<String> {
        let mut builder = tabled::builder::Builder::default();
        let is_used = |column: &usize| self.rows.iter().any(|row| row.get(*column).is_some_and(|it| !it.is_empty()));
        let used: Vec<usize> = (0..self.columns.len()).filter(is_used).collect();
        for row in &self.rows {
            builder.push_record(used.iter().map(|&column| row.get(column).map_or("", String::as_str)));
        }
        let mut table = builder.build();
        table.with(tabled::settings::Style::empty()).with(Padding::new(0, 2, 0, 0));
        for (place, _) in used.iter().enumerate().filter(|&(_, &column)| self.columns[column] == Align::Right) {
            table.modify(Columns::one(place), Alignment::right());
        }
        table.to_string().lines().map(|line| line.trim_end().to_owned()).collect()
    }

    pub(crate) fn render(&self, indent: &str) -> String {
        self.lines().iter().map(|line| format!("{indent}{line}\n")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_disk_fills_its_bar() {
        let bar = |used| Style::default().bar(Percent(used), 4, Tone::Plain);
        assert_eq!(
            [bar(0.0), bar(50.0), bar(99.9), bar(100.0), bar(250.0)],
            ["[....]", "[##..]", "[###.]", "[####]", "[####]"]
        );
    }

    #[test]
    fn columns_line_up_despite_colour_and_wide_characters() {
        let red = Style { color: true, ..Style::default() }.paint(Tone::Bad, "a");
        let mut table = Table::new(&[Align::Left, Align::Left, Align::Right]);
        table.row([red.clone(), String::new(), "1".to_owned()]);
        table.row(["東京".to_owned(), String::new(), "22".to_owned()]);
        assert_eq!(table.render(" "), format!(" {red}      1\n 東京  22\n"));
        assert_eq!(table.width(), 8);
    }

    #[test]
    fn a_name_is_never_split_across_lines() {
        let style = Style { width: 12, ..Style::default() };
        assert_eq!(style.wrap("- ", "see app-logs/a-long-name now"), "- see\n  app-logs/a-long-name\n  now\n");
    }

    #[test]
    fn a_cap_never_hides_a_single_item_and_all_lifts_it() {
        let style = Style::default();
        assert_eq!(style.capped(&[1, 2, 3], 2), (&[1, 2, 3][..], 0));
        assert_eq!(style.capped(&[1, 2, 3], 1), (&[1][..], 2));
        assert_eq!(Style { all: true, ..style }.capped(&[1, 2, 3], 1).1, 0);
    }
}
