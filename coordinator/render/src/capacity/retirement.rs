//! Which brokers could go, or why none can.

use ballast_diagnose::{Drain, NoDrain};
use ballast_model::wording::brokers;

use super::{CapacityView, Part, copying};
use crate::headline::capitalized;
use crate::layout::{Tone, count};

impl CapacityView<'_> {
    pub(super) fn retirement_ruling(self) -> (Tone, String) {
        let (retirement, level) = (&self.capacity.retirement, self.capacity.max_used);
        let some = |drain: &Drain, when| {
            format!("{} could be retired{when}, with no disk over {level}.", count(drain.brokers.len(), "broker"))
        };
        let text = match (&retirement.now, &retirement.after_rebalance) {
            (Ok(drain), _) => some(drain, ""),
            (_, Some((_, drain))) => some(drain, " after a rebalance"),
            (Err(NoDrain::UnknownSizes), _) => "Whether a broker could be retired is unknown.".to_owned(),
            (Err(_), None) => format!("No broker can be retired with every disk at {level} or less."),
        };
        (Tone::Plain, text)
    }

    pub(super) fn retirement_parts(self) -> Vec<Part> {
        let retirement = &self.capacity.retirement;
        let effect = |drain: &Drain| {
            let copying = copying(drain.copied_bytes, drain.estimated_seconds);
            format!("The drain {copying}, and leaves the fullest disk at {}", drain.fullest)
        };
        let mut parts = match &retirement.now {
            Ok(drain) => vec![
                Part::Text(format!("{} can go. {}:", capitalized(&brokers(&drain.brokers)), effect(drain))),
                Part::Command(self.flags.plan(&drain.command)),
                Part::Text("That goes by today's disks alone, and leaves less room for growth and repairs.".to_owned()),
            ],
            Err(why) => vec![Part::Text(self.why_no_drain(why))],
        };
        if let Some((command, drain)) = &retirement.after_rebalance {
            parts.extend([
                Part::Text(format!(
                    "After this rebalance, {} could go. {}. Apply the rebalance, and ask again:",
                    brokers(&drain.brokers),
                    effect(drain)
                )),
                Part::Command(self.flags.plan(command)),
            ]);
        }
        parts
    }

    pub(super) fn why_no_drain(self, why: &NoDrain) -> String {
        let level = self.capacity.max_used;
        match why {
            NoDrain::Outage => "The cluster has an outage. Mend that first, and ask again.".to_owned(),
            NoDrain::UnknownSizes => "That needs the size of every disk.".to_owned(),
            NoDrain::TooFewBrokers => {
                "One fewer would empty a rack, or leave too few brokers for the replication factor.".to_owned()
            }
            NoDrain::Unmovable => "Each broker of the largest racks is excluded, or holds a partition that is moving, \
                                   hidden, of unknown size or placed by Confluent Server."
                .to_owned(),
            NoDrain::TooFull(mean) => format!("With one broker fewer, the others would be {mean} full on average."),
            NoDrain::FullDisk(broker, used) => {
                format!("Broker {broker} has a disk at {used} already, and no drain brings every disk down to {level}.")
            }
            NoDrain::NoRoom(ids) => {
                format!(
                    "A drain of {} cannot keep both the rack spread and every disk at {level} or less.",
                    brokers(ids)
                )
            }
            NoDrain::LeftOut(ids, left) => {
                format!(
                    "With a hard limit of {level}, a drain of {} leaves out {}. {}",
                    brokers(ids),
                    left.name,
                    left.reason
                )
            }
        }
    }
}
