//! Chooses which moves start next, so that every broker stays busy and the fullest disks get relief first.

mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{BrokerId, Bytes, DiskTable, Place, PlanKind, Rate, Snapshot};

use crate::admit::{Admission, admit};
use crate::meter::{Arrival, Meters};
use crate::outlook::Trust;
use crate::overrides::Overrides;
use crate::remedy::{Rung, Shortage, next_rung, promise_backlogs, shortage};
use crate::space::{Space, footprint};
use crate::watch::Watch;
use crate::{Key, State, Task, Transfer};

/// One of a broker's three throttles. The copies in a lane share its rate.
pub(crate) type Lane = (BrokerId, Key);

/// A task's number, one of its transfers, and what that has yet to copy.
type Copy = (usize, Transfer, Bytes);

pub(crate) fn lanes(transfer: &Transfer) -> impl Iterator<Item = Lane> + use<> {
    let receiver = (transfer.to.broker, if transfer.is_local() { Key::LogDirRate } else { Key::FollowerRate });
    transfer.sender.map(|sender| (sender, Key::LeaderRate)).into_iter().chain([receiver])
}

/// Those of the waiting tasks that no earlier wave holds back. A later wave must not take room that one still needs.
pub(crate) fn due(state: &State, waiting: &[usize]) -> Vec<usize> {
    let mut first_wave: BTreeMap<&Place, usize> = BTreeMap::new();
    for task in waiting.iter().map(|&number| state.task(number)) {
        for transfer in &task.transfers {
            first_wave.entry(&transfer.to).and_modify(|wave| *wave = task.wave.min(*wave)).or_insert(task.wave);
        }
    }
    let is_due = |task: &Task| task.transfers.iter().all(|transfer| first_wave[&transfer.to] == task.wave);
    waiting.iter().copied().filter(|&number| is_due(state.task(number))).collect()
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Start(Vec<Transfer>),
    InPlace,
    /// It has stuck followers, and its move is not due.
    Climb(Rung),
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

/// A move keeps its lanes from those that are less urgent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Ordinary,
    Filling,
    OverTheLimit,
}

pub(crate) struct Window<'a> {
    state: &'a State,
    view: &'a Snapshot,
    meters: &'a Meters,
    overrides: &'a Overrides,
    disks: DiskTable<'a>,
    /// Those under way or chosen.
    copies: Vec<Copy>,
    moves: usize,
    /// For each lane, the most urgent move that has it or waits for it.
    reserved: BTreeMap<Lane, Urgency>,
    /// With the copies and the catching up under way or chosen, but not their growth.
    space: Space,
}

impl<'a> Window<'a> {
    pub(crate) fn new(
        state: &'a State,
        watches: &BTreeMap<usize, Watch>,
        view: &'a Snapshot,
        (meters, overrides): (&'a Meters, &'a Overrides),
        space: Space,
    ) -> Self {
        let disks = DiskTable::new(view);
        let mut window = Self {
            state,
            view,
            meters,
            overrides,
            disks,
            copies: Vec::new(),
            moves: state.trying().len(),
            reserved: BTreeMap::new(),
            space,
        };
        for number in state.trying() {
            promise_backlogs(state.task(number), view, &mut window.space);
        }
        for (&number, watch) in watches {
            let leader = view.partition(&state.task(number).name).and_then(|partition| partition.leader);
            let sent_by_leader = |transfer: &Transfer| Transfer {
                sender: transfer.sender.map(|sender| leader.unwrap_or(sender)),
                ..transfer.clone()
            };
            let transfers: Vec<Transfer> = state.task(number).transfers.iter().map(sent_by_leader).collect();
            window.occupy(number, &transfers, &watch.arrivals);
        }
        window
    }

    /// The waiting tasks, in the order to try them: by wave; off disks above the hard limit, smallest first, since
    /// nothing is freed until a move ends; likewise off disks that fill by the horizon; then in the lanes that have most
    /// left to do, since those set the run's length. In the last two groups, those in haste lead.
    /// A repair keeps its plan's order, which has those nearest to losing data first.
    pub(crate) fn queue(&self, armed: &BTreeSet<usize>) -> Vec<usize> {
        let mut queue = self.state.waiting();
        let backlog = self.backlog(&queue);
        queue.sort_by_cached_key(|&number| {
            let task = self.state.task(number);
            let busiest = task.transfers.iter().flat_map(lanes).filter_map(|lane| backlog.get(&lane)).max().copied();
            let by_size = if self.is_repair() {
                (0, 0, 0, 0)
            } else if self.leaves_a_disk_over_the_limit(task) {
                (0, 0, task.bytes().0, 0)
            } else if self.leaves_a_filling_disk(task) {
                (1, !self.haste(task), task.bytes().0, 0)
            } else {
                (2, !self.haste(task), !busiest.unwrap_or_default().0, !task.bytes().0)
            };
            (!armed.contains(&number), task.wave, by_size)
        });
        queue
    }

    /// What each lane has left to copy.
    pub(crate) fn backlog(&self, waiting: &[usize]) -> BTreeMap<Lane, Bytes> {
        let planned = waiting.iter().flat_map(|&number| &self.state.task(number).transfers).map(|it| (it, it.bytes));
        let mut backlog = BTreeMap::<Lane, Bytes>::new();
        for (transfer, bytes) in planned.chain(self.copies.iter().map(|(_, transfer, to_come)| (transfer, *to_come))) {
            lanes(transfer).for_each(|lane| *backlog.entry(lane).or_default() += bytes);
        }
        backlog
    }

    /// Decides on the tasks of `queue` whose turn it is and whose topics are in the view.
    pub(crate) fn choose(mut self, queue: &[usize], is_watched: impl Fn(&Task) -> bool) -> Vec<(usize, Choice)> {
        let mut choices = Vec::new();
        for number in due(self.state, queue) {
            let task = self.state.task(number);
            if self.moves >= self.state.job().limits.moves_in_cluster {
                break;
            }
            if is_watched(task) {
                choices.extend(self.consider(number).map(|choice| (number, choice)));
            }
        }
        choices
    }

    /// None while its lanes are full.
    fn consider(&mut self, number: usize) -> Option<Choice> {
        let task = self.state.task(number);
        if let Some(rung) = next_rung(task, self.state.failures(&task.name), self.view) {
            return Some(self.climb(task, rung));
        }
        let urgency = self.urgency(task);
        if urgency == Urgency::Ordinary && !self.has_lanes_for(&task.transfers, urgency) {
            return None;
        }
        let transfers = match admit(self.state.job(), task, self.view) {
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
        if let Some(reason) = self.overflow(number, &transfers, Trust::within(self.state.job().limits.patience)) {
            return Some(Choice::Wait(format!("at the rates that the agents reported, {reason}")));
        }
        let is_measured = transfers.is_empty() || self.meters.write_rate(&task.name).is_some();
        if !self.has_lanes_for(&transfers, urgency) || !is_measured {
            self.reserve(&transfers, urgency);
            return None;
        }
        self.occupy(number, &transfers, &transfers.iter().map(Arrival::begun).collect::<Vec<_>>());
        Some(Choice::Start(transfers))
    }

    fn climb(&mut self, task: &Task, rung: Rung) -> Choice {
        let Rung::Try(remedy) = rung else { return Choice::Climb(rung) };
        match shortage(task, self.view, &self.space) {
            Some(Shortage::Lasting(broker)) => Choice::Climb(Rung::PassOver(format!(
                "{remedy} is not tried, since broker {broker} has no room to catch up"
            ))),
            Some(Shortage::Passing(reason)) => Choice::Wait(reason),
            None => {
                self.moves += 1;
                promise_backlogs(task, self.view, &mut self.space);
                Choice::Climb(rung)
            }
        }
    }

    fn occupy(&mut self, number: usize, transfers: &[Transfer], arrivals: &[Arrival]) {
        self.moves += 1;
        arrivals.iter().for_each(|arrival| self.space.promise(&arrival.place, footprint(arrival)));
        for transfer in transfers {
            let to_come = arrivals.iter().find(|arrival| arrival.place == transfer.to).map(Arrival::to_come);
            self.copies.push((number, transfer.clone(), to_come.unwrap_or_default()));
        }
        self.reserve(transfers, self.urgency(self.state.task(number)));
    }

    fn reserve(&mut self, transfers: &[Transfer], urgency: Urgency) {
        for lane in transfers.iter().flat_map(lanes) {
            self.reserved.entry(lane).and_modify(|most| *most = urgency.max(*most)).or_insert(urgency);
        }
    }

    fn is_repair(&self) -> bool {
        self.state.job().kind == Some(PlanKind::Repair)
    }

    fn urgency(&self, task: &Task) -> Urgency {
        match () {
            () if self.is_repair() => Urgency::Ordinary,
            () if self.leaves_a_disk_over_the_limit(task) => Urgency::OverTheLimit,
            () if self.leaves_a_filling_disk(task) => Urgency::Filling,
            () => Urgency::Ordinary,
        }
    }

    fn haste(&self, task: &Task) -> u64 {
        let (job, size) = (self.state.job(), task.transfers.iter().map(|transfer| transfer.bytes).max());
        size.map_or(0, |size| job.outlook.of_partition(&task.name).haste(size, job.options.horizon()))
    }

    fn leaves_a_filling_disk(&self, task: &Task) -> bool {
        task.transfers.iter().flat_map(|transfer| &transfer.from).any(|from| self.state.job().outlook.is_filling(from))
    }

    fn leaves_a_disk_over_the_limit(&self, task: &Task) -> bool {
        let limit = self.state.job().options.hard_limit;
        let sources = task.transfers.iter().filter_map(|transfer| transfer.from.as_ref());
        let mut loads = sources.filter_map(|from| self.disks[self.disks.at(from)?].load);
        loads.any(|load| load.used > limit.of(load.capacity))
    }

    fn copies_in(&self, lane: Lane) -> impl Iterator<Item = Bytes> {
        self.copies
            .iter()
            .filter(move |(_, transfer, _)| lanes(transfer).any(|it| it == lane))
            .map(|&(.., to_come)| to_come)
    }

    /// Moves that share a lane all end late, so an urgent one waits until the others in it are all but done.
    fn has_lanes_for(&self, transfers: &[Transfer], urgency: Urgency) -> bool {
        /// About how long it takes to see that one move has ended and to start the next.
        const HANDOVER: Duration = Duration::from_secs(1);
        transfers.iter().flat_map(lanes).all(|lane| {
            let wanted = transfers.iter().flat_map(lanes).filter(|&it| it == lane).count();
            // A broker copies between its log dirs one partition at a time, and the next would look stalled.
            let most = if lane.1 == Key::LogDirRate { 1 } else { self.state.job().limits.moves_per_broker };
            let running = self.copies_in(lane).count();
            let is_free = self.reserved.get(&lane).is_none_or(|&most| most <= urgency)
                && (urgency == Urgency::Ordinary
                    || self.copies_in(lane).sum::<Bytes>() <= self.rate(lane).bytes_in(HANDOVER));
            is_free && (running == 0 || running + wanted <= most)
        })
    }

    pub(crate) fn rate(&self, (broker, key): Lane) -> Rate {
        self.overrides.rate(broker, key).unwrap_or(self.state.rate())
    }
}
