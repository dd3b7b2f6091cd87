//! Turns a layout into a plan.

use std::collections::BTreeSet;

use ballast_model::{
    Cut, Direction, Move, MoveLimits, Origin, Place, Plan, PlanInfo, PlanKind, Reason, Reassignment, Schedule,
    Shortfall, Site, Summary, Traffic,
};

use crate::cuts::AllowedCuts;
use crate::layout::{Layout, PlannedMove};
use crate::leaders::PreferredLeaders;
use crate::problem::{DiskId, Part, Problem, bytes};
use crate::{explain_traffic, racks, waves};

/// What a rebalance says besides its moves.
pub(crate) struct Explanation {
    pub shortfalls: Vec<Shortfall>,
    pub notes: Vec<String>,
    pub short_of_budget: bool,
}

impl Explanation {
    pub(crate) fn assemble(
        mut self,
        layout: &Layout<'_>,
        leadership: PreferredLeaders,
        allowed: &AllowedCuts<'_>,
    ) -> Plan {
        let problem = layout.problem;
        let PreferredLeaders { firsts, traffic } = leadership;
        let part_of = |entry: &waves::Entry| problem.item(entry[0].item).part as usize;
        let schedule = waves::schedule(layout).waves;
        let mut parts: Vec<Vec<usize>> = schedule.iter().map(|wave| wave.iter().map(part_of).collect()).collect();
        if parts.is_empty() && !firsts.is_empty() {
            parts.push(Vec::new());
        }
        if let Some(last) = parts.last_mut() {
            let stays = |&part: &usize| problem.parts[part].slots.clone().all(|slot| layout.step_at(slot).is_none());
            last.extend(firsts.keys().copied().filter(stays));
        }
        let cuts = self.add_cuts(layout, allowed, &mut parts);
        let elects = problem.options.traffic || problem.options.copy_in_rack;
        let origins: Vec<Origin> = parts
            .iter()
            .flatten()
            .map(|&part| Origin { elect: elects && firsts.contains_key(&part), ..self.origin(layout, part) })
            .collect();
        let entry = |&part: &usize| reassignment(layout, part, firsts.get(&part).copied().unwrap_or_default());
        let waves: Vec<Vec<Reassignment>> = parts.iter().map(|wave| wave.iter().map(entry).collect()).collect();
        let why = match problem.options.horizon() {
            Some(_) => "no other move keeps a disk under the hard limit until the horizon",
            None => "no other move relieves a disk that is above the hard limit",
        };
        self.notes.extend(racks::traded_note(problem, waves.iter().flatten(), why));
        self.notes.extend(racks::warning(problem.snapshot));
        self.notes.extend(crate::constraints::notes(problem.snapshot));
        let summary = Summary {
            asked_horizon_seconds: None,
            traffic_shortfalls: traffic
                .map(|it| explain_traffic::shortfalls(problem, &it, self.short_of_budget))
                .unwrap_or_default(),
            band: problem.band,
            moves: layout.steps().len(),
            copied_bytes: bytes(layout.copied()),
            floor_bytes: problem.floor,
            unplanned: Vec::new(),
            estimated_seconds: estimated_seconds(problem, &origins),
            shortfalls: self.shortfalls,
            notes: self.notes,
        };
        Plan {
            waves,
            info: Some(PlanInfo {
                summary: Some(summary),
                origins,
                cuts,
                ..PlanInfo::new(PlanKind::Rebalance, problem.options.clone(), problem.snapshot)
            }),
        }
    }

    /// The first wave is for Kafka's own tool too, so moves that wait for a cut get a wave of their own after it.
    fn add_cuts(&mut self, layout: &Layout<'_>, allowed: &AllowedCuts<'_>, waves: &mut Vec<Vec<usize>>) -> Vec<Cut> {
        let problem = layout.problem;
        let items = || layout.steps().iter().map(|step| problem.item(step.item));
        let name = |part: &Part<'_>| (problem.topic_of(part).name.as_str(), part.partition.id);
        let copied: BTreeSet<_> = items().map(|item| name(problem.part_of(item))).collect();
        let (cuts, notes) = allowed.for_moves(|topic, partition| copied.contains(&(topic, partition)));
        self.notes.extend(notes);
        let shrunk: BTreeSet<usize> = items().filter(|item| item.is_cut).map(|item| item.part as usize).collect();
        let waiting: Vec<usize> = waves
            .first_mut()
            .into_iter()
            .flat_map(|first| first.extract_if(.., |part| shrunk.contains(part)))
            .collect();
        if !waiting.is_empty() {
            waves.insert(1, waiting);
        }
        cuts
    }

    fn origin(&self, layout: &Layout<'_>, part: usize) -> Origin {
        let problem = layout.problem;
        let part = &problem.parts[part];
        let moves = part.slots.clone().zip(&part.partition.replicas).filter_map(|(slot, replica)| {
            let step = layout.step_at(slot)?;
            let item = problem.item(step.item);
            Some(Move {
                from: Some(Site { broker: replica.broker, log_dir: replica.log_dir.clone() }),
                to: landing(problem, step.target),
                copied_bytes: bytes(problem.transfer_size(item, step.target)),
                freed_bytes: bytes(item.freed),
                reason: reason(layout, step),
            })
        });
        Origin {
            name: problem.name_of(part),
            topic_id: problem.topic_of(part).id.clone(),
            replicas: part.partition.brokers().collect(),
            leader: part.partition.leader,
            moves: moves.collect(),
            elect: false,
            stuck: Vec::new(),
        }
    }
}

/// A new replica takes the place in the list of the one that it replaces. The one at `first` then goes to the front.
fn reassignment(layout: &Layout<'_>, part: usize, first: usize) -> Reassignment {
    let problem = layout.problem;
    let part = &problem.parts[part];
    let named_dir =
        |step: PlannedMove| has_several_dirs(problem, step.target).then(|| landing(problem, step.target).log_dir);
    let mut slots: Vec<u32> = part.slots.clone().collect();
    slots[..=first].rotate_right(1);
    Reassignment {
        name: problem.name_of(part),
        replicas: slots.iter().map(|&slot| problem.brokers[layout.broker_at(slot)].id).collect(),
        log_dirs: slots.iter().map(|&slot| layout.step_at(slot).and_then(named_dir)).collect(),
    }
}

pub(crate) fn estimated_seconds<'a>(problem: &Problem<'_>, origins: impl IntoIterator<Item = &'a Origin>) -> u64 {
    Schedule::of_origins(problem.snapshot, origins).seconds(problem.options.throttle, MoveLimits::default())
}

pub(crate) fn has_several_dirs(problem: &Problem<'_>, disk: DiskId) -> bool {
    problem.described(disk).broker.log_dirs().count() > 1
}

pub(crate) fn landing(problem: &Problem<'_>, disk: DiskId) -> Place {
    let disk = problem.described(disk);
    problem
        .options
        .open_dirs(disk.broker.id, disk.disk)
        .next()
        .map_or_else(|| disk.place(), |dir| Place { broker: disk.broker.id, log_dir: dir.clone() })
}

fn reason(layout: &Layout<'_>, step: PlannedMove) -> Reason {
    let problem = layout.problem;
    let from = problem.item(step.item).disk as usize;
    let (source, target) = (&problem.disks[from], &problem.disks[step.target]);
    if source.used > source.limit {
        Reason::SourceAboveHardLimit
    } else if source.used > source.high {
        Reason::SourceAboveBand
    } else if target.used < target.low {
        Reason::TargetBelowBand
    } else if is_for_traffic(problem, source.broker, target.broker) || is_to_lead(problem) {
        Reason::Traffic
    } else if layout.fill(from).arrivals > 0 {
        Reason::MakesRoom
    } else {
        Reason::Refills
    }
}

fn is_to_lead(problem: &Problem<'_>) -> bool {
    let is_uneven = |traffic: &Traffic| traffic.uneven().any(|it| it.1 == Direction::Outbound);
    problem.options.traffic && problem.traffic.as_ref().is_some_and(is_uneven)
}

/// By where the two brokers stand before the plan. A plain plan moves for traffic only to offset its own moves.
fn is_for_traffic(problem: &Problem<'_>, source: usize, target: usize) -> bool {
    problem.inbound.as_ref().filter(|_| source != target).is_some_and(|inbound| {
        let [source, target] = [source, target].map(|broker| inbound.rates[broker].unwrap_or(inbound.mean));
        inbound.above(source) + inbound.below(target) > 0.0
    })
}
