//! The status as a person reads it: the verdict, the disks, what is wrong, and what to do next.

pub(crate) mod causes;
pub(crate) mod disks;
pub(crate) mod growth;
mod throttles;
pub(crate) mod trouble;

use ballast_diagnose::DiskState;
use ballast_formats::text::printable;

use super::Status;
use super::next::Paragraph;
use crate::layout::{Style, Tone, count};
use crate::traffic;

impl Status<'_> {
    pub fn text(&self, style: Style) -> String {
        let sections = [
            self.opening(style),
            self.notices(style),
            causes::recoveries(self, style),
            disks::usage(self, style),
            growth::time_until_full(self, style),
            self.traffic(style),
            growth::busiest(self, style),
            growth::giants(self, false).text(style),
            growth::giants(self, true).text(style),
            growth::oversized(self).text(style),
            growth::compacted(self).text(style),
            disks::contents(self, style),
            trouble::outages(self, style),
            causes::retired(self, style),
            causes::unhealthy(self, style),
            trouble::moves(self, style),
            throttles::left_over(self, style),
            trouble::leftovers(self, style),
            causes::risks(self, style),
            self.next_steps(style),
        ];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn tone(&self) -> Tone {
        let found = &self.found;
        let is_sick = !found.outage.is_empty() || !found.unhealthy_partitions.is_empty();
        if is_sick || found.is_critical() || !found.filling_soon().is_empty() {
            Tone::Bad
        } else if !found.settled
            || !found.healthy
            || found.has_uneven_traffic()
            || found.disks_in(DiskState::UnknownSize) > 0
        {
            Tone::Warning
        } else {
            Tone::Good
        }
    }

    fn opening(&self, style: Style) -> String {
        let cluster = self.cluster_id.map_or("The cluster".to_owned(), |id| format!("Cluster {}", printable(id)));
        let (brokers, partitions) = (count(self.broker_count, "broker"), count(self.partition_count, "partition"));
        let facts = format!("{cluster} at {:.0}: {brokers}, {partitions}.", self.taken_at);
        phrases(style, "", &style.paint(self.tone(), &self.summary)) + &phrases(style, "", &facts)
    }

    fn traffic(&self, style: Style) -> String {
        let Some(survey) = self.traffic_to_show() else { return String::new() };
        let rows = traffic::Rows::of_survey(survey, traffic::MOST_BROKERS, style);
        heading(style, "Traffic")
            + &phrases(style, "  ", &traffic::ruling(survey))
            + &growth::fitted(&rows.table(str::to_owned, style), style)
            + &style.more("  ", rows.left_out, "brokers")
            + &phrases(style, "  ", &traffic::caveats(survey))
    }

    fn notices(&self, style: Style) -> String {
        let mut text = String::new();
        for notice in &self.notices {
            let mut lines = notice.text.lines();
            text.extend(lines.next().map(|first| style.wrap("! ", &style.paint(Tone::Warning, &printable(first)))));
            text.extend(lines.map(|line| format!("  {}\n", printable(line))));
        }
        text
    }

    fn next_steps(&self, style: Style) -> String {
        let step = |step: &Paragraph| {
            phrases(style, "  ", &step.text)
                + &step.command.as_ref().map(|it| format!("    {it}\n")).unwrap_or_default()
        };
        heading(style, "Next") + &self.steps(false).iter().map(step).collect::<String>()
    }
}

fn heading(style: Style, text: &str) -> String {
    phrases(style, "", &style.paint(Tone::Heading, text))
}

/// Wraps, but never between a number and its noun or unit, nor between "broker" and its id.
fn phrases(style: Style, lead: &str, text: &str) -> String {
    /// A no-break space.
    const TIE: &str = "\u{a0}";
    let mut tied = String::new();
    for word in text.split(' ') {
        let counts = tied.ends_with(|c: char| c.is_ascii_digit()) && word.starts_with(char::is_alphabetic);
        let names = tied.ends_with("broker") && word.starts_with(|c: char| c.is_ascii_digit());
        if !tied.is_empty() {
            tied += if counts || names { TIE } else { " " };
        }
        tied += word;
    }
    style.wrap(lead, &tied).replace(TIE, " ")
}
