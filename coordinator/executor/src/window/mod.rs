//! Chooses which moves start next, so that every broker stays busy and the fullest disks get relief first.

mod order;
mod slots;
mod writes;

use std::collections::BTreeMap;

use ballast_model::{Bytes, DiskTable, Lane, MoveLimits, Rate, Snapshot};

use self::order::Urgency;
use self::slots::{Count, LaneUse, Size, list_length};
use crate::admit::{Admission, admit};
use crate::landed::Landed;
use crate::meter::{Arrival, Meters};
use crate::outlook::Trust;
use crate::overrides::Overrides;
use crate::remedy::{NextRemedy, Shortage, next_remedy, promise_backlogs, shortage};
use crate::space::{Space, footprint};
use crate::watch::Watch;
use crate::{Key, State, Task, Transfer};

/// A partition that holds less is not being written fast, so its move need not wait for its rate to be measured.
pub(crate) const NEAR_EMPTY: Bytes = Bytes::mib(1);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Start(Vec<Transfer>),
    InPlace,
    /// It has stuck followers, and its move is not due.
    Remedy(NextRemedy),
    Skip(String),
    Wait(String),
    /// Waits for space, which only a deletion can bring.
    NoRoom(String),
}

impl Choice {
    pub(crate) fn obstacle(&self) -> Option<&str> {
        if let Self::Wait(reason) | Self::NoRoom(reason) = self { Some(reason) } else { None }
    }
}

/// What a run has learnt besides its journal.
#[derive(Clone, Copy)]
pub(crate) struct Measurements<'a> {
    pub watches: &'a BTreeMap<usize, Watch>,
    pub meters: &'a Meters,
    pub overrides: &'a Overrides,
    pub landed: &'a Landed,
}

pub(crate) struct Window<'a> {
    state: &'a State,
    view: &'a Snapshot,
    meters: &'a Meters,
    overrides: &'a Overrides,
    landed: &'a Landed,
    disks: DiskTable<'a>,
    /// These four count the moves under way and those that are chosen.
    moves: Count,
    lanes: BTreeMap<Lane, LaneUse>,
    /// The length of their entries in each topic's throttle lists.
    listed: BTreeMap<&'a str, usize>,
    /// Their copies, by the task's number. The growth of a small one is in `space` already.
    large_copies: Vec<(usize, Transfer)>,
    small_copies: Vec<(usize, Transfer)>,
    /// For each lane, the most urgent move that has it or waits for it.
    reserved: BTreeMap<Lane, Urgency>,
    space: Space,
}

impl<'a> Window<'a> {
    pub(crate) fn new(state: &'a State, view: &'a Snapshot, measurements: Measurements<'a>, space: Space) -> Self {
        let Measurements { watches, meters, overrides, landed } = measurements;
        let mut window = Self {
            state,
            view,
            meters,
            overrides,
            landed,
            disks: DiskTable::new(view),
            moves: Count::default(),
            lanes: BTreeMap::new(),
            listed: BTreeMap::new(),
            large_copies: Vec::new(),
            small_copies: Vec::new(),
            reserved: BTreeMap::new(),
            space,
        };
        for &number in state.trying() {
            window.moves.add(Size::Large);
            promise_backlogs(state.task(number), view, &mut window.space);
        }
        landed.regrowth.by_place().chain(landed.cleaning()).for_each(|(place, room)| window.space.promise(place, room));
        for (&number, watch) in watches {
            let task = state.task(number);
            if state.adopted().contains_key(&number) {
                window.set_room_aside(task, &watch.arrivals);
                continue;
            }
            let leader = view.partition(&task.name).and_then(|partition| partition.leader);
            let sent_by_leader = |transfer: &Transfer| Transfer {
                sender: transfer.sender.map(|sender| leader.unwrap_or(sender)),
                ..transfer.clone()
            };
            window.occupy(number, &task.transfers.iter().map(sent_by_leader).collect::<Vec<_>>(), &watch.arrivals);
        }
        window
    }

    /// What each lane has left to copy.
    pub(crate) fn backlog(&self) -> BTreeMap<Lane, Bytes> {
        let mut backlog = self.state.tally().backlog.clone();
        self.lanes.iter().for_each(|(&lane, used)| *backlog.entry(lane).or_default() += used.to_come);
        backlog
    }

    /// Decides on those of these waiting tasks that have a slot. `hindrance` tells what else holds one back.
    pub(crate) fn choose(
        mut self,
        candidates: &[usize],
        hindrance: impl Fn(&Task) -> Option<String>,
    ) -> Vec<(usize, Choice)> {
        let choose = |&number: &usize| match hindrance(self.state.task(number)) {
            Some(reason) => Some((number, Choice::Wait(reason))),
            None => Some((number, self.consider(number)?)),
        };
        candidates.iter().filter_map(choose).collect()
    }

    pub(crate) fn rate(&self, lane: Lane) -> Rate {
        let key = match lane {
            Lane::Sending(_) => Key::LeaderRate,
            Lane::Receiving(_) => Key::FollowerRate,
            Lane::Local(_) => Key::LogDirRate,
        };
        self.overrides.rate(lane.broker(), key).unwrap_or(self.state.rate())
    }

    /// None while it has no slot.
    fn consider(&mut self, number: usize) -> Option<Choice> {
        let task = self.state.task(number);
        let planned_size = self.size(task, &task.transfers);
        if !self.has_a_slot(planned_size) || !self.fits_the_lists(task) {
            return None;
        }
        if let Some(next) = next_remedy(task, self.state.failures(&task.name), self.view) {
            return Some(self.try_remedy(task, next));
        }
        let urgency = self.urgency(task);
        if urgency == Urgency::Ordinary && !self.has_lanes_for(&task.transfers, planned_size, urgency) {
            return None;
        }
        let transfers = match admit(self.state, number, self.view, &self.disks) {
            Admission::Start(transfers) => transfers,
            Admission::InPlace => return Some(Choice::InPlace),
            Admission::Skip(reason) => return Some(Choice::Skip(reason)),
            Admission::Wait(reason) => return Some(Choice::Wait(reason)),
        };
        if let Some(unseen) = transfers.iter().find(|transfer| !self.space.sees(&transfer.to)) {
            return Some(Choice::Wait(format!("{} cannot be seen", unseen.to)));
        }
        if let Some(reason) = self.overflow(number, &transfers, Trust::NONE) {
            return Some(Choice::NoRoom(reason));
        }
        if let Some(reason) = self.overflow(number, &transfers, self.trust()) {
            return Some(Choice::Wait(format!("at the rates that the agents reported, {reason}")));
        }
        let size = self.size(task, &transfers);
        let is_measured =
            self.meters.write_rate(&task.name).is_some() || transfers.iter().all(|it| it.bytes < NEAR_EMPTY);
        if !(is_measured && self.has_a_slot(size) && self.has_lanes_for(&transfers, size, urgency)) {
            self.reserve(&transfers, urgency);
            return None;
        }
        self.occupy(number, &transfers, &transfers.iter().map(Arrival::begun).collect::<Vec<_>>());
        Some(Choice::Start(transfers))
    }

    fn try_remedy(&mut self, task: &Task, next: NextRemedy) -> Choice {
        let NextRemedy::Try(remedy) = next else { return Choice::Remedy(next) };
        match shortage(task, self.view, &self.space) {
            Some(Shortage::Lasting(broker)) => Choice::Remedy(NextRemedy::PassOver(format!(
                "{remedy} is not tried, since broker {broker} has no room to catch up"
            ))),
            Some(Shortage::Passing(reason)) => Choice::Wait(reason),
            None => {
                self.moves.add(Size::Large);
                promise_backlogs(task, self.view, &mut self.space);
                Choice::Remedy(next)
            }
        }
    }

    fn occupy(&mut self, number: usize, transfers: &[Transfer], arrivals: &[Arrival]) {
        let task = self.state.task(number);
        let size = self.size(task, transfers);
        self.moves.add(size);
        *self.listed.entry(&task.name.topic).or_default() += list_length(task);
        self.set_room_aside(task, arrivals);
        for (lane, added) in self.load_of(task, transfers, arrivals) {
            let used = self.lanes.entry(lane).or_default();
            used.copies.add(size);
            used.small_bytes += if size == Size::Small { added.to_come } else { Bytes::ZERO };
            used.add(added);
        }
        let copies = transfers.iter().map(|transfer| (number, transfer.clone()));
        if size == Size::Small {
            let growth = self.writes(task, self.trust()).bytes_in(MoveLimits::WRITES_COUNTED);
            transfers.iter().for_each(|transfer| self.space.promise(&transfer.to, growth));
            self.small_copies.extend(copies);
        } else {
            self.large_copies.extend(copies);
        }
        self.reserve(transfers, self.urgency(task));
    }

    fn set_room_aside(&mut self, task: &Task, arrivals: &[Arrival]) {
        for arrival in arrivals {
            self.space.promise(&arrival.place, self.room_for(task, arrival));
        }
    }

    /// The rest of the copy, what a cut took from it and grows back, and what the cleaner needs.
    fn room_for(&self, task: &Task, arrival: &Arrival) -> Bytes {
        let cleaner = self.view.topic(&task.name.topic).map(|topic| topic.cleaner_room(arrival.size));
        footprint(arrival) + self.state.regrowth(&task.name) + cleaner.unwrap_or_default()
    }

    fn reserve(&mut self, transfers: &[Transfer], urgency: Urgency) {
        for lane in transfers.iter().flat_map(Transfer::lanes) {
            self.reserved.entry(lane).and_modify(|most| *most = urgency.max(*most)).or_insert(urgency);
        }
    }

    fn lane(&self, lane: Lane) -> LaneUse {
        self.lanes.get(&lane).copied().unwrap_or_default()
    }

    fn trust(&self) -> Trust {
        Trust::within(self.state.job().limits.patience)
    }
}
