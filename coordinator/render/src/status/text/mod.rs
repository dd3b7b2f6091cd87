//! The status as a person reads it: the verdict, the disks, what is wrong, and what to do next.

pub(crate) mod causes;
pub(crate) mod disks;
pub(crate) mod growth;
mod throttles;
pub(crate) mod trouble;

use ballast_formats::text::printable;

use super::{DiskState, Status};
use crate::layout::{Style, Tone, count};

impl Status<'_> {
    pub fn text(&self, style: Style) -> String {
        let sections = [
            self.opening(style),
            self.notices(style),
            causes::recoveries(self, style),
            disks::usage(self, style),
            growth::time_until_full(self, style),
            growth::busiest(self, style),
            growth::oversized(self).text(style),
            growth::compacted(self).text(style),
            disks::contents(self, style),
            trouble::outages(self, style),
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
        if !self.healthy || self.disks_in(DiskState::AboveHardLimit) > 0 || self.alarm().is_some() {
            Tone::Bad
        } else if !self.settled || self.counted().len() < self.disks.len() {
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

    fn notices(&self, style: Style) -> String {
        let mut text = String::new();
        for notice in &self.notices {
            let mut lines = notice.lines();
            text.extend(lines.next().map(|first| style.wrap("! ", &style.paint(Tone::Warning, &printable(first)))));
            text.extend(lines.map(|line| format!("  {}\n", printable(line))));
        }
        text
    }

    fn next_steps(&self, style: Style) -> String {
        let steps: String = self.advice(false).iter().map(|step| style.wrap("  ", step)).collect();
        let command = self.next_command.iter().map(|command| format!("    {command}\n"));
        heading(style, "Next") + &steps + &command.collect::<String>()
    }

    /// Never empty. If there is a next command, the last step leads up to it. `comes_first` is whether the sections
    /// that it refers to follow it.
    pub(crate) fn advice(&self, comes_first: bool) -> Vec<&'static str> {
        let mut steps = Vec::new();
        let mut step = |text| steps.push(text);
        if !self.recoveries.is_empty() && comes_first {
            step("Get the recovery steps from `ballast status` before you restart anything.");
        } else if !self.recoveries.is_empty() {
            step("Follow the recovery steps at the top before you restart anything.");
        } else if self.needs_repair {
            step("Bring back what is down. A rebalance leaves its partitions alone until they are in sync.");
        } else if !self.healthy && self.unhealthy_partitions.is_empty() {
            step("What is down holds no replica, so it needs no repair.");
        } else if !self.healthy && comes_first {
            step("Cure the unhealthy partitions as shown below. A rebalance leaves them alone.");
        } else if !self.healthy {
            step("Cure the unhealthy partitions as shown above. A rebalance leaves them alone.");
        }
        if self.disks_in(DiskState::UnknownSize) > 0 {
            step("For the disks of unknown size, run ballast-agent on their brokers or give --capacity [ID=]SIZE.");
        }
        if self.throttles.iter().any(|throttle| throttle.left_over) {
            step("Decide on the throttles that are left over.");
        }
        match &self.next_command {
            Some(_) => {
                step(if self.needs_repair {
                    "If it will not be back soon, plan to replace its replicas. This changes nothing yet:"
                } else if self.alarm().is_some() {
                    "Plan for the sizes to come. If no disk has room for them, add capacity or lower retention. \
                     This changes nothing yet:"
                } else {
                    "Plan the moves that even out the disks. This changes nothing yet:"
                });
            }
            None if !self.moves.is_empty() => step("Wait for the moves under way; the disks need no others."),
            None if self.disks_in(DiskState::AboveHardLimit) > 0 => {
                step("No disk is far enough outside the band for a plan. Add capacity, or lower retention.");
            }
            None => {}
        }
        if steps.is_empty() {
            steps.push("Nothing needs to move.");
        }
        steps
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
