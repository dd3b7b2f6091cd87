//! Results go to standard output; warnings, errors and progress go to standard error.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use ballast_formats::text::printable;
use ballast_gather::{Progress, Settings};
use ballast_render::News;
use ballast_render::Style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::exit::{Failure, Result};

/// Longer lines of prose are hard to follow.
const WIDEST: usize = 120;

pub(crate) fn style(all: bool) -> Style {
    let terminal = terminal_size::terminal_size_of(io::stdout());
    let width = terminal.map_or(Style::default().width, |(width, _)| usize::from(width.0).min(WIDEST));
    let color =
        io::stdout().is_terminal() && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    Style { width, color, all }
}

pub(crate) fn text(text: &str) -> Result<()> {
    to_stdout(|out| out.write_all(text.as_bytes()))
}

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    to_stdout(|out| write_json(out, value))
}

pub(crate) fn write_json(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut out, value)?;
    out.write_all(b"\n")
}

/// A reader that has seen enough, such as `head`, is no failure: the command goes on to its own exit status.
pub(crate) fn to_stdout(write: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<()>) -> Result<()> {
    match buffered(io::stdout().lock(), write) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to standard output: {error}; send it somewhere else")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn buffered(
    out: impl Write + 'static,
    write: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, Box::new(out) as Box<dyn Write>);
    write(&mut out)?;
    out.flush()
}

/// Text for standard error. If that fails there is nowhere left to say so.
pub(crate) fn aside(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(crate) fn warning(message: &str) {
    aside(&format!("warning: {}\n", printable(message)));
}

pub(crate) fn news(news: News) {
    if news.is_warning { warning(&news.text) } else { aside(&format!("{}\n", printable(&news.text))) }
}

pub(crate) fn error(message: &str) {
    aside(&format!("error: {}\n", printable(message)));
}

pub(crate) fn gathering_bar(settings: &Settings) -> Box<dyn Fn(Progress) + Sync> {
    let bar = bar(if settings.watch_followers.is_some() { "Watching the followers" } else { "Reading the cluster" });
    Box::new(move |Progress { done, total }| bar(done, total))
}

/// Takes the steps done, and their total. Drawn only if standard error is a terminal, and wiped when dropped.
pub(crate) fn bar(message: &'static str) -> Box<dyn Fn(usize, usize) + Sync> {
    if !io::stderr().is_terminal() {
        return Box::new(|_, _| ());
    }
    let style = ProgressStyle::with_template("{msg} [{bar:24}] {percent}% {elapsed}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("#.");
    let bar = ProgressBar::new(1).with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    Box::new(move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })
}

pub(crate) fn no_bar(_: &Settings) -> Box<dyn Fn(Progress) + Sync> {
    Box::new(drop)
}

/// The first few, for a message of one line. None if there are none.
pub(crate) fn named(what: &str, items: &[impl ToString]) -> Option<String> {
    const MOST_NAMED: usize = 3;
    let mut names: Vec<String> = items.iter().take(MOST_NAMED).map(ToString::to_string).collect();
    names.extend((items.len() > MOST_NAMED).then(|| format!("{} more", items.len() - MOST_NAMED)));
    (!items.is_empty()).then(|| format!("{what} ({})", names.join(", ")))
}
