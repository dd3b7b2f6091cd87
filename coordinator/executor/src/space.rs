//! How much each disk may still take before the hard limit, and which copies must give way.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use ballast_model::{Bytes, DiskTable, Percent, Place, Snapshot, Topic, TopicPartition};

use crate::Job;
use crate::meter::{Arrival, Meters};
use crate::timing::BURST;

/// A replica takes a little more room than its records: indexes are about a three-hundredth of them.
const RECORDS_FOR_EACH_INDEX_BYTE: u64 = 250;

/// A disk, or the space that several share.
#[derive(Debug, Clone, Copy)]
struct Account {
    capacity: Bytes,
    /// Used now, with the rest of other people's copies.
    used: Bytes,
    /// What it gains, from anything but our copies, in the time that a cancel takes to free space, and any more
    /// that is expected.
    drift: Bytes,
    /// What our copies have yet to bring.
    promised: Bytes,
}

#[derive(Debug, Clone)]
pub(crate) struct Space {
    hard_limit: Percent,
    accounts: Vec<Account>,
    /// Shared, since every move is tried on a copy of the accounts.
    index: Rc<Index>,
}

#[derive(Debug, Default)]
struct Index {
    names: Vec<String>,
    /// The accounts that a copy into each log dir draws on. A disk that cannot be seen has none.
    by_place: BTreeMap<Place, Vec<usize>>,
}

/// What a copy has yet to take on its disk, by the time that it is as large as the other replicas.
pub(crate) fn footprint(arrival: &Arrival) -> Bytes {
    with_indexes((arrival.size + arrival.grows_by).saturating_sub(arrival.arrived))
}

pub(crate) fn with_indexes(records: Bytes) -> Bytes {
    records + Bytes(records.0 / RECORDS_FOR_EACH_INDEX_BYTE)
}

/// What a log dir can take before the hard limit.
pub(crate) struct Room {
    pub now: Bytes,
    /// Once all that is promised has arrived.
    pub unpromised: Bytes,
}

impl Space {
    /// Counts other people's moves from the view. Ours, which `is_ours` tells, are added with [`Space::promise`].
    /// Nothing that a move will free is counted: it shows in the view once it is gone.
    /// `cleaning` is the room that the cleaner may be taking in each log dir, which is no trend.
    pub(crate) fn new(
        view: &Snapshot,
        job: &Job,
        meters: &Meters,
        cleaning: &BTreeMap<Place, Bytes>,
        is_ours: impl Fn(&TopicPartition) -> bool,
    ) -> Self {
        let foreign = foreign_moves(view, is_ours);
        let disks = DiskTable::new(&foreign);
        let horizon: Duration = job.limits.deletion_delay + BURST;
        let (mut accounts, mut index, mut pools) = (Vec::<Account>::new(), Index::default(), BTreeMap::new());
        for (_, disk) in disks.iter() {
            let Some(load) = disk.load else { continue };
            let place = disk.place();
            let places = || disk.disk.log_dirs.iter().map(|dir| Place { broker: place.broker, log_dir: dir.clone() });
            let passing = places().filter_map(|place| cleaning.get(&place).copied()).sum();
            let mut open = |name: String, capacity: Bytes, used: Bytes, drift: Bytes| {
                index.names.push(name);
                accounts.push(Account { capacity, used, drift, promised: Bytes::ZERO });
                accounts.len() - 1
            };
            let drift = meters.growth_beyond(&place, passing).bytes_in(horizon);
            let mut drawn_on = vec![open(place.to_string(), load.capacity, load.peak, drift)];
            if let Some(pool) = disk.disk.pool.as_ref().filter(|_| job.pooled.contains(&place)) {
                let name = || format!("the space that {place} shares");
                let number = *pools
                    .entry(&pool.id)
                    .or_insert_with(|| open(name(), pool.capacity_bytes, pool.used_bytes, Bytes::ZERO));
                accounts[number].used += load.peak.saturating_sub(load.used);
                drawn_on.push(number);
            }
            index.by_place.extend(places().map(|place| (place, drawn_on.clone())));
        }
        Self { hard_limit: job.options.hard_limit, accounts, index: Rc::new(index) }
    }

    pub(crate) fn sees(&self, place: &Place) -> bool {
        self.index.by_place.contains_key(place)
    }

    /// None if the disk cannot be seen. Drift is left out, since a follower that has just caught up looks like it.
    pub(crate) fn room(&self, place: &Place) -> Option<Room> {
        let accounts = self.index.by_place.get(place)?.iter().map(|&number| &self.accounts[number]);
        let free = |account: &Account| self.hard_limit.of(account.capacity).saturating_sub(account.used);
        Some(Room {
            now: accounts.clone().map(free).min()?,
            unpromised: accounts.map(|account| free(account).saturating_sub(account.promised)).min()?,
        })
    }

    pub(crate) fn promise(&mut self, place: &Place, bytes: Bytes) {
        for &account in self.index.by_place.get(place).into_iter().flatten() {
            self.accounts[account].promised += bytes;
        }
    }

    /// Adds what a disk gains by itself while the copies onto it run.
    pub(crate) fn expect(&mut self, place: &Place, growth: Bytes) {
        for &account in self.index.by_place.get(place).into_iter().flatten() {
            self.accounts[account].drift += growth;
        }
    }

    /// Says how, if what is promised to a log dir takes its disk past the hard limit.
    pub(crate) fn overflow(&self, place: &Place) -> Option<String> {
        self.index.by_place.get(place)?.iter().find_map(|&number| {
            let account = &self.accounts[number];
            let expected = account.used + account.drift + account.promised;
            (expected > self.hard_limit.of(account.capacity)).then(|| {
                let share = |bytes: Bytes| bytes.percent_of(account.capacity);
                let growth = if share(account.drift).0 >= 0.1 { " and its growth" } else { "" };
                format!(
                    "{} is {} full, and the copies{growth} would take it to {}, past the hard limit of {}",
                    self.index.names[number],
                    share(account.used),
                    share(expected),
                    self.hard_limit
                )
            })
        })
    }

    /// The moves to cancel, with the reason, so that the others fit. Those furthest along are kept.
    pub(crate) fn must_give_way(mut self, mut running: Vec<(usize, &[Arrival])>) -> Vec<(usize, String)> {
        running.sort_by_key(|(_, arrivals)| arrivals.iter().map(Arrival::to_come).sum::<Bytes>());
        let mut giving_way = Vec::new();
        for (number, arrivals) in running {
            let mut with_it = self.clone();
            arrivals.iter().for_each(|arrival| with_it.promise(&arrival.place, footprint(arrival)));
            match arrivals.iter().find_map(|arrival| with_it.overflow(&arrival.place)) {
                Some(reason) => giving_way.push((number, reason)),
                None => self = with_it,
            }
        }
        giving_way
    }
}

/// The view with only the partitions that someone else is moving.
fn foreign_moves(view: &Snapshot, is_ours: impl Fn(&TopicPartition) -> bool) -> Snapshot {
    let moving = view.partitions().filter(|(_, partition)| partition.is_moving());
    let foreign = moving.filter(|(topic, partition)| !is_ours(&TopicPartition::new(&topic.name, partition.id)));
    let topics =
        vec![Topic { partitions: foreign.map(|(_, partition)| partition.clone()).collect(), ..Topic::default() }];
    view.with(view.brokers.clone(), topics)
}
