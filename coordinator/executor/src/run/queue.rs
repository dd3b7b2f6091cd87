//! The tasks that have not started, and the few of them that each look is about.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use crate::timing::FRONT;
use crate::window::{Choice, Window};
use crate::{Stage, State};

/// With [`FRONT`], it bounds what each look asks of the cluster.
const MOST_TOPICS_IN_FRONT: usize = 500;
/// A long queue is sorted again after this time, or once a quarter of it has gone.
const LONGEST_UNSORTED: Duration = Duration::from_secs(30);

pub(super) struct Queue {
    /// In the order to try them. One that has started keeps its place, since it may come back.
    order: VecDeque<usize>,
    /// Each task's place in that order, by its number.
    ranks: Vec<usize>,
    /// When it was last sorted, and how many tasks were waiting then.
    sorted: Option<(Duration, usize)>,
    /// Those that the current look is about.
    front: Vec<usize>,
    /// Chosen, and waiting only for their throttles or for the next request.
    pub armed: BTreeSet<usize>,
    /// Why each could not start when last tried, and when that was.
    pub obstacles: BTreeMap<usize, (Choice, Duration)>,
}

impl Queue {
    pub(super) fn new(state: &State) -> Self {
        let all = 0..state.job().tasks.len();
        Self {
            order: all.clone().collect(),
            ranks: all.collect(),
            sorted: None,
            front: Vec::new(),
            armed: BTreeSet::new(),
            obstacles: BTreeMap::new(),
        }
    }

    /// Picks the tasks for the next look. Those that were turned down take turns behind the others, so that they
    /// cannot keep them out of sight.
    pub(super) fn advance(&mut self, state: &State) -> &[usize] {
        let (mut untried, mut open) = (Vec::new(), Vec::new());
        while untried.len() < FRONT
            && let Some(number) = self.order.pop_front()
        {
            if state.is_due(number) && !self.obstacles.contains_key(&number) {
                untried.push(number);
            }
            open.extend((!matches!(state.stage(number), Stage::Ended(_))).then_some(number));
        }
        open.into_iter().rev().for_each(|number| self.order.push_front(number));
        let mut refused: Vec<_> = self.obstacles.iter().map(|(&number, &(_, tried_at))| (tried_at, number)).collect();
        refused.sort_unstable();
        let mut topics = BTreeSet::new();
        let has_a_place = |&number: &usize| {
            let topic = &state.task(number).name.topic;
            topics.contains(topic) || topics.len() < MOST_TOPICS_IN_FRONT && topics.insert(topic)
        };
        let refused = refused.into_iter().map(|(_, number)| number).take(FRONT);
        self.front = untried.into_iter().chain(refused).filter(has_a_place).collect();
        &self.front
    }

    /// A new order, if one is due. Sorting a long queue at every look would cost more than all else.
    pub(super) fn next_order(&self, state: &State, window: &Window<'_>, now: Duration) -> Option<Vec<usize>> {
        let waiting = state.waiting().len();
        let is_stale = |(at, count): (Duration, usize)| now >= at + LONGEST_UNSORTED || 4 * waiting <= 3 * count;
        (waiting <= FRONT || self.sorted.is_none_or(is_stale)).then(|| window.order(&self.armed))
    }

    pub(super) fn reorder(&mut self, state: &State, waiting: Vec<usize>, now: Duration) {
        self.sorted = Some((now, waiting.len()));
        let under_way = state.started().iter().chain(state.trying()).filter(|&&number| number < self.ranks.len());
        self.order = under_way.copied().chain(waiting).collect();
        for (rank, &number) in self.order.iter().enumerate() {
            self.ranks[number] = rank;
        }
    }

    /// Those of the current look whose turn it is, in order.
    pub(super) fn candidates(&self, state: &State) -> Vec<usize> {
        let mut due: Vec<usize> = self.front.iter().copied().filter(|&number| state.is_due(number)).collect();
        due.sort_by_key(|number| (!self.armed.contains(number), self.ranks[*number]));
        due
    }

    pub(super) fn first_obstacle(&self) -> Option<&str> {
        self.obstacles.values().find_map(|(choice, _)| choice.obstacle())
    }
}
