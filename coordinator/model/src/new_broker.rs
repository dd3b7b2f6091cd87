//! Brokers that do not exist yet, so that a plan can show what adding them would do.

use std::fmt;
use std::str::FromStr;

use ballast_formats::text::{folded_rack, printable};
use ballast_formats::units::BadValue;

use crate::{Broker, BrokerId, Bytes, Disk, Snapshot};

/// More than any chassis holds.
const MOST_DISKS: usize = 100;
/// Sizes outside this are slips, such as a wrong unit.
const DISK_SIZES: std::ops::RangeInclusive<Bytes> = Bytes::mib(1)..=Bytes(1 << 50);

/// Displays as it is typed: `a:2TB`, or `a:6x2TB` with six disks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewBroker {
    pub rack: Option<String>,
    pub disks: usize,
    pub disk_bytes: Bytes,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WrongRack {
    #[error(
        "the rack {typed:?} is likely a slip for {known:?}, and Kafka would take it for another rack; spell it the \
         same, or give a name that differs by more than letter case and punctuation"
    )]
    Misspelled { typed: String, known: String },
    #[error("--add-broker names no rack, and every broker has one; write RACK:SIZE, such as {}", printable(.example))]
    Missing { example: String },
}

impl FromStr for NewBroker {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        let bad = |fault, form| BadValue::new(input, fault, form);
        let (rack, disks) = input.rsplit_once(':').unwrap_or(("", input));
        if !disks.trim_start().starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return Err(bad("does not end in a size", "RACK:SIZE, such as a:2TB, or a:6x2TB for six disks"));
        }
        let counted = disks.split_once(['x', 'X']).and_then(|(count, size)| Some((count.trim().parse().ok()?, size)));
        let (disks, size) = counted.unwrap_or((1, disks));
        let disk_bytes = size.parse()?;
        if !(1..=MOST_DISKS).contains(&disks) {
            return Err(bad("has no likely number of disks", "from 1 to 100, as in a:6x2TB"));
        }
        if !DISK_SIZES.contains(&disk_bytes) {
            return Err(bad("has no likely size for a disk", "one from 1MiB to 1PiB, as in a:2TB"));
        }
        let rack = Some(rack.trim()).filter(|rack| !matches!(*rack, "" | "-")).map(str::to_owned);
        Ok(Self { rack, disks, disk_bytes })
    }
}

impl fmt::Display for NewBroker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(u64, &str); 5] =
            [(1 << 40, "TiB"), (1_000_000_000_000, "TB"), (1 << 30, "GiB"), (1_000_000_000, "GB"), (1 << 20, "MiB")];
        let size = self.disk_bytes.0;
        let (unit, name) = UNITS.into_iter().find(|&(unit, _)| size.is_multiple_of(unit)).unwrap_or((1, "B"));
        let rack = self.rack.as_ref().map(|rack| format!("{rack}:")).unwrap_or_default();
        let disks = if self.disks > 1 { format!("{}x", self.disks) } else { String::new() };
        write!(f, "{rack}{disks}{}{name}", size / unit)
    }
}

impl NewBroker {
    /// Refuses a rack that is more likely a slip than a new one.
    pub fn check_racks(brokers: &[Self], snapshot: &Snapshot) -> Result<(), WrongRack> {
        let mut known: Vec<&str> = snapshot.brokers.iter().filter_map(|it| it.rack.as_deref()).collect();
        let all_have_one = snapshot.brokers.iter().all(|it| it.rack.is_some() || !it.alive);
        for broker in brokers {
            match (broker.rack.as_deref(), known.first()) {
                (Some(typed), _) if !known.contains(&typed) => {
                    if let Some(&known) = known.iter().find(|known| folded_rack(known) == folded_rack(typed)) {
                        return Err(WrongRack::Misspelled { typed: typed.to_owned(), known: known.to_owned() });
                    }
                    known.push(typed);
                }
                (None, Some(&rack)) if all_have_one => {
                    let example = Self { rack: Some(rack.to_owned()), ..broker.clone() }.to_string();
                    return Err(WrongRack::Missing { example });
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Snapshot {
    /// Adds them, up and empty, and returns their ids. Those follow the highest in use, as far as Kafka's ids go.
    pub fn add_brokers(&mut self, brokers: &[NewBroker]) -> Vec<BrokerId> {
        let highest = self.brokers.last().map_or(0, |broker| broker.id.0.max(0));
        let free = (highest..=i32::MAX).skip(1).chain(0..highest).map(BrokerId).filter(|&id| self.broker(id).is_none());
        let ids: Vec<BrokerId> = free.take(brokers.len()).collect();
        let skips_uploaded = self.brokers.iter().filter(|it| it.alive).all(|it| it.skips_uploaded);
        for (&id, new) in ids.iter().zip(brokers) {
            let disk = |number| Disk {
                log_dirs: vec![format!("/new/{number:02}").as_str().into()],
                capacity_bytes: Some(new.disk_bytes),
                used_bytes: Some(Bytes::ZERO),
                ..Disk::default()
            };
            self.brokers.push(Broker {
                id,
                rack: new.rack.clone(),
                alive: true,
                disks: (0..new.disks).map(disk).collect(),
                throttles: Default::default(),
                deletion_delay_ms: None,
                skips_uploaded,
            });
        }
        self.brokers.sort_by_key(|broker| broker.id);
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broker_prints_as_it_can_be_typed_again() {
        let cases = [
            ("a:2TB", "a:2TB"),
            (" eu:1a : 1.5 TiB", "eu:1a:1536GiB"),
            ("a:6X500Gi", "a:6x500GiB"),
            ("-:2tb", "2TB"),
            ("4 x 1000001000B", "4x1000001000B"),
        ];
        for (typed, printed) in cases {
            let broker: NewBroker = typed.parse().unwrap();
            assert_eq!((broker.to_string().as_str(), printed.parse()), (printed, Ok(broker)));
        }
    }
}
