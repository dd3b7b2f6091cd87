//! The `scan` command: one report, printed.

mod disks;
mod json;
mod text;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::measure::{Depth, Scanner};
use crate::outcome::{Exit, Failure, warn};
use crate::rates::{Rates, Window};
use crate::report::{DirError, Report};

/// Only a mount that hangs just after the walk takes this long. Its partitions then have no rates.
const LONGEST_ESTIMATE: Duration = Duration::from_secs(300);

pub(crate) async fn run(scanner: &Scanner, as_json: bool, with_rates: bool) -> Result<Exit, Failure> {
    let report = scanner.report(Depth::Folders { since: Instant::now() }).await.map_err(Failure::bad_input)?;
    let problems = report.problems();
    if report.dirs.iter().all(|dir| matches!(dir.contents, Err(DirError::Missing(_)))) {
        return Err(Failure::BadInput(all_missing(&report)));
    }
    let report = Arc::new(report);
    let rates = Rates::start(scanner, with_rates.then_some(Window::DEFAULT)).map_err(Failure::cannot_start)?;
    rates.note(&report);
    rates.first_estimates(LONGEST_ESTIMATE).await;
    let rates = rates.of(&report);
    let mut out = BufWriter::new(io::stdout().lock());
    let written = if as_json { json::write(&mut out, &report, &rates) } else { text::write(&mut out, &report, &rates) };
    match written.and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            return Err(Failure::Failed(format!("cannot write the report: {cause}; send it somewhere else")));
        }
        _ => problems.iter().for_each(warn),
    }
    if report.dirs.iter().all(|dir| dir.contents.is_err()) {
        return Err(Failure::Failed("no log dir could be read".to_owned()));
    }
    Ok(if problems.is_empty() { Exit::Done } else { Exit::Partial })
}

fn all_missing(report: &Report) -> String {
    let first = report.dirs.first().and_then(|dir| dir.error()).unwrap_or_default();
    match report.dirs.len() {
        0 | 1 => first,
        count => format!("none of the {count} log dirs is there: {first}"),
    }
}
