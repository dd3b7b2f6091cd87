//! Follows every disk through the waves: rule 5, and the figures before, at the peak and after.
//!
//! With a horizon every replica counts at its size by then, in every wave, which bounds all earlier times.

use std::collections::BTreeMap;

use ballast_formats::units::rough_duration;
use ballast_model::{
    Band, Bytes, DiskIndex, DiskLoad, DiskTable, Freed, Load, Options, Partition, Place, Pool, Replica, TopicPartition,
};

use crate::change::{Arrival, Change};
use crate::finding::Findings;
use crate::{DiskOutcome, Rule, Standing};

/// Keeps the message about a pool readable when hundreds of brokers share it.
const MOST_MEMBERS_NAMED: usize = 3;

#[derive(Default, Clone)]
struct Account {
    /// What the hard limit is judged by. A move in flight may never end, so its source is never credited here.
    held: Bytes,
    peak: Bytes,
    gained: Bytes,
    /// Copies that land here or on another of the broker's disks.
    maybe_gained: Bytes,
    lost: Bytes,
    /// One finding for each disk is enough.
    reported: bool,
}

/// The copies onto one disk or pool.
struct Intake<'a> {
    bytes: Bytes,
    copies: usize,
    first: &'a TopicPartition,
    /// The most that the log cleaner needs for one of them. `apply` takes them in turn if there is no more room.
    cleaner: Option<(Bytes, &'a TopicPartition)>,
}

struct Ledger<'a> {
    disks: &'a DiskTable<'a>,
    options: &'a Options,
    accounts: Vec<Account>,
    pools: BTreeMap<&'a str, Intake<'a>>,
}

pub(crate) fn play(
    disks: &DiskTable<'_>,
    changes: &[Change<'_>],
    relief: Vec<&Freed>,
    band: &Band,
    options: &Options,
    findings: &mut Findings,
) -> Vec<DiskOutcome> {
    let open = |(_, disk): (_, &DiskLoad<'_>)| {
        let held = disk.load.map_or(Bytes::ZERO, |load| load.peak);
        // A disk never holds the growth of the replicas that leave it first.
        let peak = disk.load.filter(|_| options.horizon().is_some()).map_or(held, |load| load.used);
        Account { held, peak, ..Account::default() }
    };
    let accounts = disks.iter().map(open).collect();
    let mut ledger = Ledger { disks, options, accounts, pools: BTreeMap::new() };
    let in_waves = changes.last().is_some_and(|change| change.wave > 1);
    for wave in changes.chunk_by(|a, b| a.wave == b.wave) {
        for (index, intake) in ledger.copy_wave(wave, findings) {
            ledger.judge_disk(index, &intake, in_waves.then_some(wave[0].wave), findings);
        }
        wave.iter().for_each(|change| ledger.free_sources(change));
    }
    ledger.judge_pools(findings);
    for freed in relief {
        if let Some(index) = disks.at(&freed.place) {
            ledger.accounts[index.0].lost += freed.bytes;
        }
    }
    disks.iter().filter_map(|(index, disk)| outcome(disk, &ledger.accounts[index.0], band, options)).collect()
}

impl<'a> Ledger<'a> {
    fn copy_wave(&mut self, wave: &'a [Change<'a>], findings: &mut Findings) -> BTreeMap<DiskIndex, Intake<'a>> {
        let mut intakes = BTreeMap::new();
        for change in wave {
            let gain = self.options.gain_by_horizon(change.topic, change.partition);
            for arrival in &change.arrivals {
                match arrival.bytes {
                    Some(bytes) => self.copy(change, arrival, bytes + arrival.grows_by + gain, &mut intakes),
                    None => findings.about(change.name, Rule::UnmeasuredCopy, unmeasured_copy(change, arrival)),
                }
            }
        }
        intakes
    }

    fn copy(
        &mut self,
        change: &Change<'a>,
        arrival: &Arrival<'_>,
        bytes: Bytes,
        intakes: &mut BTreeMap<DiskIndex, Intake<'a>>,
    ) {
        let (disks, name, cleaner_room) = (self.disks, change.name, change.topic.cleaner_room(bytes));
        let mut landings: Vec<DiskIndex> =
            arrival.landings().into_iter().filter_map(|log_dir| disks.find(arrival.broker.id, log_dir)).collect();
        landings.dedup();
        for &index in &landings {
            let account = &mut self.accounts[index.0];
            account.held += bytes;
            *if landings.len() == 1 { &mut account.gained } else { &mut account.maybe_gained } += bytes;
            let intake = intakes.entry(index).or_insert_with(|| Intake::starting_with(name));
            intake.add(name, bytes, cleaner_room);
            account.peak = account.peak.max(account.held + intake.cleaner_room());
        }
        // Whichever member it lands on, a pool gets the copy once.
        let mut pools: Vec<&str> =
            landings.iter().filter_map(|&index| Some(&*disks[index].disk.pool.as_ref()?.id)).collect();
        pools.sort_unstable();
        pools.dedup();
        for id in pools {
            self.pools.entry(id).or_insert_with(|| Intake::starting_with(name)).add(name, bytes, cleaner_room);
        }
    }

    fn free_sources(&mut self, change: &Change<'_>) {
        let (partition, gain) = (change.partition, self.options.gain_by_horizon(change.topic, change.partition));
        for replica in &partition.replicas {
            let departs = change.departures.iter().any(|old| old.broker == replica.broker);
            let Some((index, bytes)) = self.settled_footprint(partition, replica) else { continue };
            let (account, bytes) = (&mut self.accounts[index.0], bytes + partition.yet_to_grow(replica) + gain);
            // The settled figures have already dropped its `.deleted` files, and all of it if a move in flight is
            // removing it.
            let lasting = bytes.saturating_sub(replica.freeing_bytes);
            match (departs, partition.removing.contains(&replica.broker)) {
                (true, false) => account.lost += lasting,
                (false, true) => account.gained += lasting,
                _ => {}
            }
            if departs && !partition.is_moving() {
                account.held = account.held.saturating_sub(bytes);
            }
        }
    }

    /// Where a replica lies, and how large it is, once any copy in flight has arrived.
    fn settled_footprint(&self, partition: &Partition, replica: &Replica) -> Option<(DiskIndex, Bytes)> {
        let mut own_disks = self.disks.of_broker(replica.broker);
        let disk = match replica.settled_dir() {
            Some(log_dir) => self.disks.find(replica.broker, log_dir)?,
            None => own_disks.next().filter(|_| own_disks.len() == 0)?,
        };
        let held = replica.bytes.or(replica.log_bytes).unwrap_or_default();
        let adding = partition.adding.contains(&replica.broker);
        let bytes = if adding { held.max(partition.copy_bytes().unwrap_or_default()) } else { held };
        Some((disk, bytes))
    }

    fn judge_disk(&mut self, index: DiskIndex, intake: &Intake<'_>, wave: Option<usize>, findings: &mut Findings) {
        let (disk, account) = (&self.disks[index], &mut self.accounts[index.0]);
        let Some(load) = disk.load.filter(|_| !account.reported) else { return };
        let Some(excess) = excess(account.held + intake.cleaner_room(), load.capacity, self.options) else { return };
        account.reported = true;
        let when = wave.map(|wave| format!(" in wave {wave}")).unwrap_or_default();
        let verb = if account.maybe_gained > Bytes::ZERO { "could" } else { "would" };
        let in_flight = match load.peak > load.used && self.options.horizon().is_none() {
            true if self.disks.has_growing_replicas() => ", once all replicas have their full size",
            true => ", moves in flight included",
            false => "",
        };
        let (subject, cleaner) = (intake.subject(), intake.cleaner_clause());
        let message = format!("{subject}{when} {verb} fill {} {excess}{in_flight}{cleaner}; {CURE}", disk.place());
        findings.add(Rule::HardLimit, intake.only_partition(), message);
    }

    /// Nothing is credited back: a pool may be a guess, and then what one member frees is no room on another.
    fn judge_pools(&self, findings: &mut Findings) {
        let mut members = BTreeMap::<&str, Vec<(&Pool, &DiskLoad<'_>)>>::new();
        for (pool, disk) in self.disks.iter().filter_map(|(_, disk)| Some((disk.disk.pool.as_ref()?, disk))) {
            members.entry(&pool.id).or_default().push((pool, disk));
        }
        for (id, members) in members {
            let Some(intake) = self.pools.get(id) else { continue };
            // Members are measured at slightly different moments, so take the worst of their figures.
            let used = members.iter().map(|(pool, _)| pool.used_bytes).max().unwrap_or_default();
            let capacity = members.iter().map(|(pool, _)| pool.capacity_bytes).min().unwrap_or_default();
            let loads = members.iter().filter_map(|(_, disk)| disk.load);
            let in_flight: Bytes = loads.map(|load| load.peak.saturating_sub(load.used)).sum();
            if let Some(excess) =
                excess(used + in_flight + intake.bytes + intake.cleaner_room(), capacity, self.options)
            {
                let names = member_names(members.iter().map(|(_, disk)| disk.place()));
                let (subject, cleaner) = (intake.subject(), intake.cleaner_clause());
                let message = format!("{subject} could fill the space shared by {names} {excess}{cleaner}; {CURE}");
                findings.add(Rule::HardLimit, intake.only_partition(), message);
            }
        }
    }
}

const CURE: &str = "choose another target, or free space there first";

impl<'a> Intake<'a> {
    fn starting_with(first: &'a TopicPartition) -> Self {
        Self { bytes: Bytes::ZERO, copies: 0, first, cleaner: None }
    }

    fn add(&mut self, name: &'a TopicPartition, bytes: Bytes, cleaner_room: Bytes) {
        self.bytes += bytes;
        self.copies += 1;
        if cleaner_room > self.cleaner_room() {
            self.cleaner = Some((cleaner_room, name));
        }
    }

    fn cleaner_room(&self) -> Bytes {
        self.cleaner.map(|(room, _)| room).unwrap_or_default()
    }

    fn cleaner_clause(&self) -> String {
        let clause = |(room, name)| format!(", counting {room} that the log cleaner may need to compact {name} again");
        self.cleaner.map(clause).unwrap_or_default()
    }

    fn only_partition(&self) -> Option<&'a TopicPartition> {
        (self.copies == 1).then_some(self.first)
    }

    fn subject(&self) -> String {
        match self.copies - 1 {
            0 => format!("copying {} ({})", self.first, self.bytes),
            more => format!("copying {} and {more} more ({})", self.first, self.bytes),
        }
    }
}

fn excess(held: Bytes, capacity: Bytes, options: &Options) -> Option<String> {
    let limit = options.hard_limit;
    let over = held.saturating_sub(limit.of(capacity));
    (over > Bytes::ZERO).then(|| {
        let when = options
            .horizon()
            .map(|time| format!(" within {} by the forecast", rough_duration(time)))
            .unwrap_or_default();
        format!("to {}{when}, {over} past the hard limit of {limit}", held.percent_of(capacity))
    })
}

fn member_names(places: impl ExactSizeIterator<Item = Place>) -> String {
    let more = places.len().saturating_sub(MOST_MEMBERS_NAMED);
    let named = places.take(MOST_MEMBERS_NAMED).map(|place| place.to_string());
    named.chain((more > 0).then(|| format!("{more} more"))).collect::<Vec<_>>().join(" and ")
}

fn unmeasured_copy(change: &Change<'_>, arrival: &Arrival<'_>) -> String {
    let source = if arrival.is_local() { arrival.broker.id } else { change.leader };
    format!(
        "has no known size on broker {source}, so its copy cannot be shown to fit on {}; \
         try again once broker {source} reports it",
        arrival.site()
    )
}

fn outcome(disk: &DiskLoad<'_>, account: &Account, band: &Band, options: &Options) -> Option<DiskOutcome> {
    let load = disk.load?;
    let least = (load.settled + account.gained).saturating_sub(account.lost);
    let most = least + account.maybe_gained;
    let excluded = disk.is_set_aside(options);
    Some(DiskOutcome {
        disk: disk.place(),
        capacity_bytes: load.capacity,
        before_bytes: load.used,
        peak_bytes: options.horizon().map_or(account.peak, |_| account.peak.max(most)),
        after_bytes: most,
        unmoved_bytes: options.horizon().map(|_| load.settled),
        worst_case: most > least,
        standing: if excluded { Standing::Excluded } else { standing(band, &load, least, most) },
    })
}

fn standing(band: &Band, load: &Load, least: Bytes, most: Bytes) -> Standing {
    if !band.is_settled(load, most) && band.above(load, most) > Bytes::ZERO {
        Standing::Above
    } else if band.is_settled(load, least) {
        Standing::Settled
    } else {
        Standing::Below
    }
}
