//! The lines that a run prints as it goes. Its record has every event.

use ballast_executor::{Outcome, Record};
use ballast_model::{MoveLimits, Rate};

/// In a larger run, a small move that goes well shows only in the progress.
pub const MOST_MOVES_TOLD: usize = 100;
/// More moves than this that meet the same fate at once share a line.
const MOST_ALIKE: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct News {
    pub text: String,
    pub is_warning: bool,
}

impl News {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_warning: false }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_warning: true }
    }
}

impl From<&Record> for News {
    fn from(record: &Record) -> Self {
        Self { text: record.to_string(), is_warning: matches!(record, Record::Warning(_)) }
    }
}

impl std::fmt::Display for News {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", if self.is_warning { "warning: " } else { "" }, self.text)
    }
}

/// `records` were written together. `is_large` is whether the run has over [`MOST_MOVES_TOLD`] moves.
pub fn news(records: &[Record], is_large: bool) -> Vec<News> {
    let mut groups: Vec<(Option<Fate>, Vec<&Record>)> = Vec::new();
    for record in records.iter().filter(|record| record.is_news() && !(is_large && is_routine(record))) {
        let fate = fate(record);
        match groups.iter_mut().find(|(other, _)| fate.is_some() && *other == fate) {
            Some((_, group)) => group.push(record),
            None => groups.push((fate, vec![record])),
        }
    }
    let lines = groups.into_iter().flat_map(|(_, group)| match group.len() {
        0..=MOST_ALIKE => group.into_iter().map(News::from).collect(),
        all => vec![News::plain(format!("{}; and {} more like it", group[0], all - 1))],
    });
    lines.collect()
}

/// What befell a move, without the reason.
type Fate = (std::mem::Discriminant<Record>, Option<std::mem::Discriminant<Outcome>>);

fn fate(record: &Record) -> Option<Fate> {
    let kind = std::mem::discriminant(record);
    match record {
        Record::Ended { outcome, .. } => Some((kind, Some(std::mem::discriminant(outcome)))),
        Record::Starting { .. } | Record::Requeued { .. } | Record::BackingOut { .. } => Some((kind, None)),
        Record::Retrying { .. } | Record::Adopted { .. } | Record::Notice { .. } => Some((kind, None)),
        _ => None,
    }
}

fn is_routine(record: &Record) -> bool {
    match record {
        Record::Starting { transfers, .. } => transfers.iter().all(|it| MoveLimits::is_small(it.bytes, Rate(0))),
        Record::Ended { outcome, .. } => matches!(outcome, Outcome::Done | Outcome::InPlace),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use ballast_model::TopicPartition;

    use super::*;

    fn news(records: &[Record], is_large: bool) -> Vec<String> {
        super::news(records, is_large).iter().map(News::to_string).collect()
    }

    fn ended(count: i32, outcome: &Outcome) -> Vec<Record> {
        (0..count).map(|id| Record::Ended { name: TopicPartition::new("t", id), outcome: outcome.clone() }).collect()
    }

    #[test]
    fn a_large_run_tells_only_what_went_wrong_and_that_once() {
        let records = [ended(400, &Outcome::Done), ended(900, &Outcome::Skipped("its target is down".to_owned()))];
        assert_eq!(news(&records.concat(), true), ["t-0 skipped: its target is down; and 899 more like it"]);
        assert_eq!(news(&ended(2, &Outcome::Done), false), ["t-0 done", "t-1 done"]);
    }
}
