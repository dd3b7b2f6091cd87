//! Says what keeps a disk outside the band, and what would help besides flags. Those are tried in `diagnose`.

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use ballast_model::{Band, Cause, Percent, Shortfall, Side, Topic};

use crate::layout::Layout;
use crate::notes::{capacity_for, capacity_note, largest_topics_note, uncounted_note};
use crate::pins::Pin;
use crate::problem::{DiskId, ItemId, Problem, bytes};
use crate::rules::Refusal;

/// Enough partners and replicas to tell what the obstacle is, and few enough to do so for thousands of disks.
const PARTNERS_TO_SAMPLE: usize = 32;
const REPLICAS_TO_SAMPLE: usize = 64;

/// For a disk below the band.
const NO_DANGER: &str = "None is needed: it is in no danger.";

struct Obstacle {
    cause: Cause,
    blocked_by: String,
    remedy: String,
}

fn obstacle(cause: Cause, blocked_by: impl Into<String>, remedy: impl Into<String>) -> Obstacle {
    Obstacle { cause, blocked_by: blocked_by.into(), remedy: remedy.into() }
}

/// The unsettled disks, fullest first, and notes on the cluster as a whole.
pub(crate) fn shortfalls(layout: &Layout<'_>, short_of_budget: bool) -> (Vec<Shortfall>, Vec<String>) {
    let problem = layout.problem;
    let mut disks: Vec<DiskId> = (0..problem.disks.len()).filter(|&disk| !layout.is_disk_settled(disk)).collect();
    let mut notes = Vec::from_iter(uncounted_note(problem));
    if disks.is_empty() {
        return (Vec::new(), notes);
    }
    disks.sort_by(|&a, &b| layout.fullness(b).total_cmp(&layout.fullness(a)));
    let mut explainer = Explainer::new(layout.clone());
    let shortfalls: Vec<Shortfall> = disks.into_iter().map(|disk| explainer.shortfall(disk, short_of_budget)).collect();
    let no_move_helps = |shortfall: &Shortfall| {
        shortfall.side == Side::Above
            && matches!(shortfall.cause, Cause::EveryBrokerHoldsEverything | Cause::ClusterTooFull)
    };
    if shortfalls.iter().any(no_move_helps) || problem.band.mean > problem.band.high {
        notes.push(capacity_note(layout));
        notes.extend(largest_topics_note(problem));
    }
    (shortfalls, notes)
}

struct Explainer<'a> {
    layout: Layout<'a>,
    /// The disks with the most room in the band, and with the most to spare, first.
    roomiest: Vec<DiskId>,
    most_to_spare: Vec<DiskId>,
    /// Whether any disk is far enough under the top of the band for more moves to be worth a thought.
    has_room_left: bool,
    everything_is_everywhere: bool,
}

impl<'a> Explainer<'a> {
    fn new(layout: Layout<'a>) -> Self {
        let problem = layout.problem;
        let ranked = |amount: &dyn Fn(DiskId) -> f64| {
            let mut disks: Vec<DiskId> = (0..problem.disks.len()).filter(|&disk| amount(disk) > 0.0).collect();
            disks.sort_by(|&a, &b| amount(b).total_cmp(&amount(a)));
            disks
        };
        let (roomiest, most_to_spare) = (ranked(&|disk| room(&layout, disk)), ranked(&|disk| spare(&layout, disk)));
        let slack = |disk: DiskId| Band::SETTLED_WITHIN.of(bytes(problem.disks[disk].capacity));
        let has_room_left = roomiest.iter().any(|&disk| bytes(room(&layout, disk)) > slack(disk));
        let live: Vec<_> = problem.snapshot.brokers.iter().filter(|broker| broker.alive).collect();
        // Internal topics are small and keep their own replication factor, so they do not spoil the verdict.
        let mut partitions = problem.snapshot.partitions().filter(|(topic, _)| !topic.internal).peekable();
        let everything_is_everywhere = partitions.peek().is_some()
            && partitions.all(|(_, partition)| {
                live.iter()
                    .all(|broker| partition.replica(broker.id).is_some() && !partition.removing.contains(&broker.id))
            });
        Self { layout, roomiest, most_to_spare, has_room_left, everything_is_everywhere }
    }

    fn shortfall(&mut self, disk: DiskId, short_of_budget: bool) -> Shortfall {
        let problem = self.layout.problem;
        let side = if self.layout.fill(disk).above(&problem.disks[disk]) > 0.0 { Side::Above } else { Side::Below };
        // A larger budget does nothing for a disk that has no replica free to leave.
        let could_go_on = side == Side::Below || !self.layout.unmoved(disk).is_empty();
        let Obstacle { cause, blocked_by, remedy } =
            if short_of_budget && could_go_on { spent_budget(problem) } else { self.obstacle(disk, side) };
        Shortfall {
            disk: problem.described(disk).place(),
            side,
            used_percent: Percent(100.0 * self.layout.fullness(disk)),
            outside_bytes: bytes(self.layout.outside(disk)),
            cause,
            blocked_by,
            remedy,
            fix: None,
        }
    }

    fn obstacle(&mut self, disk: DiskId, side: Side) -> Obstacle {
        let problem = self.layout.problem;
        let (slot, outside) = (&problem.disks[disk], self.layout.outside(disk));
        let other_files = other_files(problem, disk);
        let movable = |disk: DiskId| self.layout.unmoved(disk).iter().map(|&id| problem.item(id).freed).sum::<f64>();
        let free_other_files = || {
            obstacle(
                Cause::OtherFiles,
                format!("{} of it is other files, which no move can free.", bytes(other_files)),
                format!("Delete {} of them; `ballast status` shows what they are.", bytes(outside)),
            )
        };
        if side == Side::Above && other_files > slot.high {
            return free_other_files();
        }
        if self.everything_is_everywhere && problem.described(disk).broker.disks.len() == 1 {
            return obstacle(
                Cause::EveryBrokerHoldsEverything,
                "Every broker holds a replica of every partition, so no move can help.",
                match side {
                    Side::Above => add_capacity(problem),
                    Side::Below => NO_DANGER,
                },
            );
        }
        let too_full = side == Side::Above && problem.band.mean > problem.band.high;
        if too_full && !self.has_room_left {
            return cluster_too_full(problem);
        }
        let sources = if side == Side::Above { vec![disk] } else { sample(&self.most_to_spare, PARTNERS_TO_SAMPLE) };
        if sources.iter().map(|&source| movable(source)).sum::<f64>() < outside {
            let held = |pin: Pin| sources.iter().map(|&source| problem.disks[source].pinned[pin as usize]).sum::<f64>();
            let pin = Pin::ALL.into_iter().rev().max_by(|&a, &b| held(a).total_cmp(&held(b))).unwrap_or(Pin::Leader);
            if side == Side::Above && other_files > held(pin) && other_files >= outside {
                return free_other_files();
            }
            if held(pin) > 0.0 {
                return pinned(pin, side);
            }
        }
        if too_full { cluster_too_full(problem) } else { self.obstacle_to_moves(disk, side, &sources) }
    }

    /// Looks at the replicas that could move, and names what stops the most bytes of them.
    fn obstacle_to_moves(&mut self, disk: DiskId, side: Side, sources: &[DiskId]) -> Obstacle {
        let problem = self.layout.problem;
        let targets = if side == Side::Above { sample(&self.roomiest, PARTNERS_TO_SAMPLE) } else { vec![disk] };
        let (worst, smallest) = self.sample_moves(disk, sources, &targets);
        match (worst, smallest, side) {
            (Some(Refusal::Rack | Refusal::AlreadyThere), ..) if has_rack(problem, disk) => {
                self.rack_obstacle(disk, side)
            }
            (Some(Refusal::NamedRack), ..) => obstacle(
                Cause::MissingRack,
                "The brokers that have room name no rack, so a move there could put two replicas in one zone.",
                "Set broker.rack on them, and plan again.",
            ),
            (Some(Refusal::TopicSpread), ..) => obstacle(
                Cause::TopicSpread,
                "Any further move would pile too many of one topic's replicas on one broker.",
                if side == Side::Above { "Add a broker." } else { NO_DANGER },
            ),
            (None, Some(id), _) if !targets.is_empty() => {
                let item = problem.item(id);
                let (name, size) = (problem.name_of(problem.part_of(item)), bytes(item.freed));
                obstacle(
                    Cause::PartitionTooLarge,
                    format!(
                        "The smallest replica that would do, {name} ({size}), is too large to move within the band."
                    ),
                    shrink(problem.topic_of(problem.part_of(item)), side),
                )
            }
            (.., Side::Above) => obstacle(
                Cause::NoRoom,
                "No disk that may take its replicas has room for them.",
                format!("Add about {} of capacity.", capacity_for(problem, self.layout.outside(disk))),
            ),
            (.., Side::Below) => {
                obstacle(Cause::NothingToSpare, "No other disk has a replica to spare that may go there.", NO_DANGER)
            }
        }
    }

    /// The rule that stops the most bytes, if one does, and the smallest replica that no rule stops and that would do.
    fn sample_moves(
        &mut self,
        disk: DiskId,
        sources: &[DiskId],
        targets: &[DiskId],
    ) -> (Option<Refusal>, Option<ItemId>) {
        let problem = self.layout.problem;
        let mut stopped: BTreeMap<Option<Refusal>, f64> = BTreeMap::new();
        let mut smallest: Option<ItemId> = None;
        for id in sources
            .iter()
            .flat_map(|&source| sample(self.layout.unmoved(source), REPLICAS_TO_SAMPLE))
            .collect::<Vec<_>>()
        {
            let item = problem.item(id);
            let can_go = item.freed <= spare(&self.layout, item.disk as usize);
            let fitting: Vec<DiskId> = targets
                .iter()
                .copied()
                .filter(|&to| can_go && problem.copy_size(item, to) <= room(&self.layout, to))
                .filter(|&to| !self.layout.fill_with(item, to).is_overfull(&problem.disks[to]))
                .collect();
            let refusal = fitting.into_iter().filter_map(|target| self.layout.refusal(item, target)).max();
            *stopped.entry(refusal).or_default() += item.freed;
            if refusal.is_none()
                && smallest.is_none_or(|other| item.freed < problem.item(other).freed)
                && item.freed >= self.layout.outside(disk)
            {
                smallest = Some(id);
            }
        }
        let worst = stopped.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).and_then(|(refusal, _)| refusal);
        (worst, smallest)
    }

    fn rack_obstacle(&self, disk: DiskId, side: Side) -> Obstacle {
        let problem = self.layout.problem;
        let name = printable(problem.described(disk).broker.rack.as_deref().unwrap_or_default());
        let rack = |disk: DiskId| problem.brokers[problem.disks[disk].broker].rack;
        if side == Side::Below {
            return obstacle(
                Cause::RackTooLarge,
                format!("Rack {name} has more room than its share of the replicas can fill."),
                "Even out the racks' capacity, or leave it: it is in no danger.",
            );
        }
        let in_rack = self.layout.disks_above().iter().filter(|&&other| rack(other) == rack(disk));
        let needed = capacity_for(problem, in_rack.map(|&other| self.layout.outside(other)).sum());
        obstacle(
            Cause::RackTooSmall,
            format!("Rack {name} is too small: its replicas may not leave it, and it has no room for them."),
            format!("Add about {needed} of capacity in rack {name}."),
        )
    }
}

fn spent_budget(problem: &Problem<'_>) -> Obstacle {
    let bytes = problem.options.max_bytes.map(|most| format!("--max-bytes {most}"));
    let moves = problem.options.max_moves.map(|most| format!("--max-moves {most}"));
    let flags = bytes.into_iter().chain(moves).collect::<Vec<_>>().join(", ");
    obstacle(
        Cause::Budget,
        format!("The budget ({flags}) allows no further move for it."),
        "Raise it, or plan again once this plan has run.",
    )
}

fn cluster_too_full(problem: &Problem<'_>) -> Obstacle {
    let Band { mean, high, .. } = problem.band;
    obstacle(
        Cause::ClusterTooFull,
        format!("The whole cluster is {mean} full, so no moves can bring every disk down to {high}."),
        add_capacity(problem),
    )
}

fn add_capacity(problem: &Problem<'_>) -> &'static str {
    if problem.snapshot.topics.iter().any(|topic| !topic.holds_state()) {
        "Add brokers, or enlarge the disks. As a last resort, lower the retention of the topics in the notes."
    } else {
        "Add brokers, or enlarge the disks."
    }
}

/// What helps against one large partition of this topic.
fn shrink(topic: &Topic, side: Side) -> &'static str {
    match side {
        _ if topic.holds_state() => {
            "Its topic is compacted or internal, so the log cleaner may have stopped: see log-cleaner.log on its \
             brokers. Otherwise it needs a larger disk."
        }
        Side::Above if topic.keeping.is_none() => {
            "Give it a larger disk. If its topic is not compacted, spread new records over more partitions or, as a \
             last resort, lower its retention."
        }
        Side::Above => {
            "Give it a larger disk, or spread its topic's new records over more partitions. As a last resort, lower \
             that topic's retention."
        }
        Side::Below => NO_DANGER,
    }
}

fn pinned(pin: Pin, side: Side) -> Obstacle {
    let (cause, replicas, remedy) = match pin {
        Pin::Leader => (Cause::OnlyLeaders, "leaders", "Add capacity."),
        Pin::Excluded => (Cause::Excluded, "excluded replicas", "Add capacity."),
        Pin::Moving => (Cause::Unhealthy, "replicas of moving partitions", "Plan again once those moves have ended."),
        Pin::Unhealthy => {
            (Cause::Unhealthy, "replicas of under-replicated partitions", "Bring those back into sync first.")
        }
        Pin::Unknown => (Cause::Unhealthy, "replicas of unknown size", "See the warnings of `ballast status`."),
        Pin::BesideCordoned => {
            (Cause::Excluded, "partitions that are also on a cordoned broker", "Empty or uncordon that broker first.")
        }
        Pin::Constrained => (
            Cause::Excluded,
            "partitions with observers or placement constraints, which Ballast leaves alone",
            "Move those with Confluent's tools.",
        ),
        Pin::LeaderElsewhere => (
            Cause::Excluded,
            "followers of leaders in other racks, which --copy-in-rack keeps in place",
            "Add capacity in its rack.",
        ),
        Pin::BloatedLeader => (
            Cause::Unhealthy,
            "followers of far larger leaders, whose moves would write over three times what they free",
            "Check the log cleaner and retention on those leaders, or move one anyway with `ballast plan move`.",
        ),
    };
    let place = if side == Side::Above { "on it" } else { "on the disks that could fill it" };
    obstacle(cause, format!("Too little {place} is free to move; the rest is mostly {replicas}."), remedy)
}

fn has_rack(problem: &Problem<'_>, disk: DiskId) -> bool {
    problem.described(disk).broker.rack.is_some()
}

fn room(layout: &Layout<'_>, disk: DiskId) -> f64 {
    let slot = &layout.problem.disks[disk];
    if slot.receives { slot.high.min(slot.limit - slot.in_flight) - layout.fill(disk).used } else { 0.0 }
}

fn spare(layout: &Layout<'_>, disk: DiskId) -> f64 {
    let slot = &layout.problem.disks[disk];
    if slot.counts { layout.fill(disk).used - slot.low.max(0.0) } else { 0.0 }
}

fn other_files(problem: &Problem<'_>, disk: DiskId) -> f64 {
    let slot = &problem.disks[disk];
    slot.used - slot.pinned.iter().sum::<f64>() - slot.items.clone().map(|id| problem.item(id).freed).sum::<f64>()
}

/// About `count` values, evenly spaced, with the first and the last among them.
fn sample<T: Copy>(values: &[T], count: usize) -> Vec<T> {
    let Some((last, rest)) = values.split_last() else { return Vec::new() };
    rest.iter().step_by(values.len().div_ceil(count)).chain([last]).copied().collect()
}
