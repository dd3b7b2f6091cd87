//! The room that landed replicas will still take, since they were cut or left records in remote storage.

use std::collections::{BTreeMap, VecDeque};

use ballast_model::{Bytes, Place, Snapshot, TopicPartition};

/// They grow for hours, so a few at each look will do.
const MOST_IN_A_LOOK: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Regrowth {
    /// In the order in which they are looked at.
    replicas: VecDeque<Growing>,
    by_place: BTreeMap<Place, Bytes>,
}

#[derive(Debug)]
struct Growing {
    name: TopicPartition,
    place: Place,
    full_size: Bytes,
    lacks: Bytes,
}

impl Regrowth {
    pub(crate) fn add(&mut self, name: &TopicPartition, place: &Place, copied: Bytes, lacks: Bytes) {
        if lacks > Bytes::ZERO {
            *self.by_place.entry(place.clone()).or_default() += lacks;
            let (name, place) = (name.clone(), place.clone());
            self.replicas.push_back(Growing { name, place, full_size: copied + lacks, lacks });
        }
    }

    pub(crate) fn by_place(&self) -> impl Iterator<Item = (&Place, Bytes)> {
        self.by_place.iter().map(|(place, &bytes)| (place, bytes))
    }

    pub(crate) fn to_watch(&self) -> impl Iterator<Item = &TopicPartition> {
        self.replicas.iter().take(MOST_IN_A_LOOK).map(|it| &it.name)
    }

    /// What a replica has gained shows on its disk, and must not count twice.
    pub(crate) fn measure(&mut self, view: &Snapshot) {
        let watched: Vec<_> = self.replicas.drain(..self.replicas.len().min(MOST_IN_A_LOOK)).collect();
        for mut it in watched {
            let size = view.partition(&it.name).and_then(|partition| partition.replica(it.place.broker)?.copy_bytes());
            let lacks = it.lacks.min(it.full_size.saturating_sub(size.unwrap_or_default()));
            let gained = std::mem::replace(&mut it.lacks, lacks).saturating_sub(lacks);
            self.by_place.entry(it.place.clone()).and_modify(|bytes| *bytes = bytes.saturating_sub(gained));
            self.replicas.extend((lacks > Bytes::ZERO).then_some(it));
        }
    }
}

#[cfg(test)]
mod tests {
    use ballast_model::DiskTable;
    use ballast_test_support::Sketch;

    use super::*;

    #[test]
    fn a_replica_keeps_only_the_room_that_it_has_yet_to_fill() {
        let view = |size| Sketch::brokers(&["a"], 10_000).partition("t", &[1], size).build();
        let place = DiskTable::new(&view(0)).iter().next().unwrap().1.place();
        let mut regrowth = Regrowth::default();
        regrowth.add(&TopicPartition::new("t", 0), &place, Bytes(100), Bytes(900));
        let kept = [50, 400, 300, 1200].map(|size| {
            regrowth.measure(&view(size));
            (regrowth.by_place[&place].0, regrowth.to_watch().count())
        });
        assert_eq!(kept, [(900, 1), (600, 1), (600, 1), (0, 0)]);
    }
}
