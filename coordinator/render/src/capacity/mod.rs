//! The views of `capacity`. The terminal and the page lay out the same parts.

mod json;
mod losses;
mod outlook;
mod retirement;

use ballast_diagnose::{Capacity, Caveat};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::wording::{brokers, sites};
use ballast_model::{Bytes, Snapshot};

use crate::CommandFlags;
use crate::headline::capitalized;
use crate::layout::{Align, Style, Table, Tone, count, headline, paragraphs, section};

/// `capacity` is of `snapshot`, and `flags` reach its cluster.
#[derive(Debug, Clone, Copy)]
pub struct CapacityView<'a> {
    pub snapshot: &'a Snapshot,
    pub capacity: &'a Capacity,
    pub flags: &'a CommandFlags,
}

/// One question, and its answer.
pub(crate) struct Answer {
    pub title: &'static str,
    pub parts: Vec<Part>,
}

/// Names in it are as the cluster gave them.
pub(crate) enum Part {
    Text(String),
    Bullets(Vec<String>),
    Command(String),
    /// The first column names each row, and the others hold figures.
    Table {
        name: &'static str,
        headings: &'static [&'static str],
        rows: Vec<Vec<(Tone, String)>>,
    },
}

impl CapacityView<'_> {
    pub fn text(self, style: Style) -> String {
        let line = |(tone, text): (Tone, String)| headline(style, tone, &printable(&text));
        let answer = |answer: Answer| {
            section(style, answer.title, &answer.parts.iter().map(|part| part.text(style)).collect::<String>())
        };
        let outage = crate::outage::sentence(&self.capacity.outage).map(|text| (Tone::Bad, text));
        let top = outage.into_iter().chain(self.rulings()).map(line).collect();
        paragraphs([top].into_iter().chain(self.answers().into_iter().map(answer)))
    }

    /// A sentence on each question.
    pub(crate) fn rulings(self) -> Vec<(Tone, String)> {
        [self.loss_ruling(), Some(self.retirement_ruling()), self.outlook_ruling()].into_iter().flatten().collect()
    }

    pub(crate) fn answers(self) -> Vec<Answer> {
        let notes = Some(self.notes()).filter(|notes| !notes.is_empty());
        let answers = [
            ("If a rack or a broker is lost", self.loss_parts()),
            ("Retiring brokers", self.retirement_parts()),
            ("How long the disks last", self.outlook_parts()),
            ("Notes", Vec::from_iter(notes.map(Part::Bullets))),
        ];
        answers
            .into_iter()
            .filter(|(_, parts)| !parts.is_empty())
            .map(|(title, parts)| Answer { title, parts })
            .collect()
    }

    fn notes(self) -> Vec<String> {
        let note = |caveat: &Caveat| match caveat {
            Caveat::NoRacks => {
                "No broker names a rack, so the loss of a zone cannot be judged. Set broker.rack.".to_owned()
            }
            Caveat::WithoutRack(ids) => {
                format!("No rack's loss includes {}, with no rack. Set broker.rack.", brokers(ids))
            }
            Caveat::UnknownSizes(ids) => {
                format!("The disks of {} are of unknown size. Run the agents, or give --capacity.", brokers(ids))
            }
            &Caveat::UnknownMinIsr { topics } => format!(
                "The min.insync.replicas of {} is unknown, so more may be under the minimum than shown.",
                count(topics, "topic")
            ),
            Caveat::HiddenTopics(ids) => format!(
                "Topics that ACLs hide have replicas on {}. No answer counts their loss, repair or growth. Grant Describe \
                 on every topic.",
                brokers(ids)
            ),
            &Caveat::MovesTakenAsDone { partitions } => format!(
                "The moves under way, of {}, are taken as done. Their brokers cannot be drained until then.",
                count(partitions, "partition")
            ),
            Caveat::KeptEmpty(kept) => format!(
                "Kept empty, after a drain or by --keep-empty: {}. No answer counts that as room, and such a broker is the \
                 first to be retired.",
                sites(kept)
            ),
            Caveat::SharedFilesystems(ids) => format!(
                "{} share filesystems, so they may well fail together. Each counts with its own share of the space.",
                capitalized(&brokers(ids))
            ),
        };
        self.capacity.caveats.iter().map(note).collect()
    }
}

impl Part {
    fn text(&self, style: Style) -> String {
        match self {
            Self::Text(text) => style.wrap("  ", &printable(text)),
            Self::Bullets(items) => items.iter().map(|item| style.wrap("  - ", &printable(item))).collect(),
            Self::Command(line) => format!("    {line}\n"),
            Self::Table { headings, rows, .. } => {
                let headings: Vec<_> = headings.iter().map(|heading| heading.to_uppercase()).collect();
                let aligns = [Align::Left].into_iter().chain(std::iter::repeat(Align::Right));
                let mut table = Table::headed(style, &Vec::from_iter(headings.iter().map(String::as_str).zip(aligns)));
                for row in rows {
                    table.row(row.iter().map(|(tone, cell)| style.paint(*tone, &printable(cell))));
                }
                table.render("  ")
            }
        }
    }
}

fn plain(cell: impl ToString) -> (Tone, String) {
    (Tone::Plain, cell.to_string())
}

/// Such as `copies 2.0 TiB in about 3h 5m`.
fn copying(bytes: Bytes, seconds: u64) -> String {
    match bytes {
        Bytes::ZERO => "copies nothing".to_owned(),
        _ => format!("copies {bytes} in about {}", rough_duration(std::time::Duration::from_secs(seconds))),
    }
}
