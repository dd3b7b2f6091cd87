//! Finding a broker in a table of disks. A browser's own search for `Broker 1` also stops at 10 to 199.

use std::collections::BTreeSet;

use ballast_model::BrokerId;
use maud::{Markup, html};

use super::disks::MOST_ROWS;
use crate::layout::Style;

/// This few are found at a glance.
const FEW_BROKERS: usize = 12;
/// More links than this are folded.
const MOST_OPEN_LINKS: usize = 48;

/// The brokers that have a row in one section.
pub(super) struct BrokerIndex {
    section: &'static str,
    brokers: BTreeSet<BrokerId>,
}

impl BrokerIndex {
    pub(super) fn new(section: &'static str) -> Self {
        Self { section, brokers: BTreeSet::new() }
    }

    /// The `id` of a row, if it is the broker's first.
    pub(super) fn anchor(&mut self, broker: BrokerId) -> Option<String> {
        self.brokers.insert(broker).then(|| format!("{}-{broker}", self.section))
    }

    /// A browser unfolds the table that a link leads into.
    pub(super) fn links(&self) -> Markup {
        let links = html! { @for id in &self.brokers { a href={ "#" (self.section) "-" (id) } { (id) } " " } };
        html! {
            @if self.brokers.len() > MOST_OPEN_LINKS {
                details.control { summary { "Find a broker by its id" } p.index { (links) } }
            } @else if self.brokers.len() > FEW_BROKERS {
                p.index.control { span.note { "Find broker" } " " (links) }
            }
        }
    }
}

/// The first of `disks`, and past the cap one disk of each broker that would have none.
pub(super) fn capped_disks<T: Copy>(disks: &[T], broker: impl Fn(T) -> BrokerId, style: Style) -> Vec<T> {
    let (most, mut brokers) = (style.capped(disks, MOST_ROWS).0.len(), BTreeSet::new());
    let kept = disks.iter().enumerate().filter(|&(position, &disk)| brokers.insert(broker(disk)) || position < most);
    kept.map(|(_, &disk)| disk).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_leaves_out_no_broker() {
        let disks = [vec![BrokerId(1); MOST_ROWS + 5], vec![BrokerId(2); 2]].concat();
        let kept = capped_disks(&disks, |it| it, Style::default());
        assert_eq!((kept.len(), kept.last()), (MOST_ROWS + 1, Some(&BrokerId(2))));
    }
}
