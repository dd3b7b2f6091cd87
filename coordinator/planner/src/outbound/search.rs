//! The search for leaders: greedy at first, and by annealing where that sticks.

use super::Leaders;

/// In changes of leader looked at. Each stage takes at most about half a second.
const WORK_TO_DESCEND: u64 = 100_000_000;
const WORK_TO_ANNEAL: u64 = 60_000_000;
const WORK_TO_SHORTEN: u64 = 30_000_000;
const WORK_FOR_EACH_PARTITION: u64 = 30_000;
/// As shares of the mean: the least that a change must gain to be worth an election, and the most that annealing
/// readily gives up at its start.
const LEAST_GAIN: f64 = 0.0002;
const HOTTEST: f64 = 0.004;
/// The same for all changes together, if they leave the traffic uneven.
const LEAST_GAIN_IN_ALL: f64 = 0.05;
const LONGEST_CHAIN: usize = 6;
const HEAVY_TRIALS: u64 = 6;

impl Leaders {
    /// A broker within `slack` of the band is settled.
    pub(super) fn search(&mut self, slack: f64) {
        let choices = self.leader.len() as u64;
        let allowed = |most: u64| most.min(WORK_FOR_EACH_PARTITION * choices);
        let (band, at_first) = (self.band, self.total_outside());
        self.descend(0.0, WORK_TO_DESCEND);
        if self.total_outside() > 0.0 {
            self.anneal(allowed(WORK_TO_ANNEAL));
        }
        if self.total_outside() > 0.0 {
            // Settled will do.
            self.band = (self.band.0 - 0.9 * slack, self.band.1 + 0.9 * slack);
            self.move_heavy(allowed(WORK_TO_ANNEAL) / HEAVY_TRIALS);
            self.anneal(allowed(WORK_TO_ANNEAL));
        }
        self.take_back_needless();
        let until = self.work + allowed(WORK_TO_SHORTEN);
        while self.work < until && self.changed > 0 {
            self.try_anew(until);
        }
        // Rates waver, so changes that only pass the trouble on would be made anew by every plan.
        let is_settled = self.total_outside() == 0.0;
        self.band = band;
        if !is_settled && at_first - self.total_outside() < LEAST_GAIN_IN_ALL * self.mean {
            self.of_choice.clone().into_iter().for_each(|candidates| self.make(candidates.start));
        }
    }

    /// Mends the broker that is furthest outside the band, by its best single change, again and again.
    fn descend(&mut self, noise: f64, until: u64) {
        let (mut is_stuck, mut rng) = (vec![false; self.loads.len()], self.rng.fork());
        while self.work < until {
            let open = (0..self.loads.len()).filter(|&it| !is_stuck[it] && self.outside(it, 0.0) > 0.0);
            let Some(broker) = open.max_by(|&a, &b| self.outside(a, 0.0).total_cmp(&self.outside(b, 0.0))) else {
                return;
            };
            let (least, mut best) =
                ((LEAST_GAIN * self.mean).min(self.outside(broker, 0.0) / 2.0), None::<(f64, usize)>);
            for change in self.of_broker[broker].iter().flat_map(|&it| self.changes_of(it)) {
                let gain = self.gain(change);
                // One that was changed already can be changed again for nothing.
                let score = gain * if self.present(change).is_original { 1.0 } else { 2.0 };
                if gain > least && best.is_none_or(|best| score > best.0) && self.piling(change) <= (-self.piled).max(0)
                {
                    let score = score * (1.0 - noise * rng.f64());
                    best = best.filter(|best| best.0 >= score).or(Some((score, change)));
                }
            }
            self.work += (self.loads.len() + 2 * self.of_broker[broker].len()) as u64;
            match best {
                Some((_, change)) => self.make(change),
                None => is_stuck[broker] = true,
            }
        }
    }

    /// For when every single change would pile a topic's leaders, or only pass the trouble on. It makes chains of
    /// changes by chance, and takes steps backwards ever more rarely.
    fn anneal(&mut self, work: u64) {
        let rate = |it: &usize| self.candidates[*it].rate;
        let mut busiest: Vec<usize> = (0..self.candidates.len()).filter(|it| rate(it) > 0.0).collect();
        busiest.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
        let (began, mut outside, mut best) = (self.work, self.total_outside(), (self.cost(), self.leader.clone()));
        while self.work < began + work && outside > 0.0 && !busiest.is_empty() {
            let heat = HOTTEST * self.mean * (1.0 - (self.work - began) as f64 / work as f64).powi(2);
            let (piled, changed, mut gain) = (self.piled.max(0), self.changed, 0.0);
            self.undo.clear();
            self.work += 1;
            // Busy partitions make for few changes, so chance leans towards them.
            let first = busiest[(self.rng.f64().powi(3) * busiest.len() as f64) as usize];
            let mut next = Some(first).filter(|&it| !self.leads(it));
            while let Some(change) =
                next.filter(|&it| self.undo.len() < LONGEST_CHAIN && Some(self.candidates[it].choice) != self.fixed)
            {
                gain += self.gain(change);
                self.make(change);
                self.work += 6;
                next = (self.piled > piled).then(|| self.pass_on(change)).flatten();
            }
            let price = f64::from(self.changed - changed) * (LEAST_GAIN * self.mean).max(heat);
            if self.piled > piled || gain - price < heat * self.rng.f64().ln() {
                self.undo_all();
                continue;
            }
            outside -= gain;
        }
        if self.cost() > best.0 {
            best.1.drain(..).for_each(|change| self.make(change));
        }
    }

    /// A partition that outweighs the band's width changes leader only if many others follow, which no small step finds.
    fn move_heavy(&mut self, work: u64) {
        let is_heavy = |it: &usize| self.candidates[*it].rate > self.band.1 - self.band.0;
        let mut open: Vec<usize> = (0..self.candidates.len()).filter(is_heavy).collect();
        for _ in 0..HEAVY_TRIALS {
            let need = |change: usize| {
                let (from, to) = (self.present(change).broker, self.candidates[change].broker);
                self.loads[from].unwrap_or(0.0) - self.loads[to].unwrap_or(f64::MAX)
            };
            let changes = (0..open.len()).filter(|&it| !self.leads(open[it]) && self.piling(open[it]) <= 0);
            let found = changes.max_by(|&a, &b| need(open[a]).total_cmp(&need(open[b])));
            let Some(found) = found.filter(|_| self.total_outside() > 0.0) else { return };
            let (change, before) = (open.swap_remove(found), (self.cost(), self.leader.clone()));
            self.make(change);
            self.fixed = Some(self.candidates[change].choice);
            self.anneal(work);
            self.fixed = None;
            if self.cost() > before.0 {
                before.1.into_iter().for_each(|change| self.make(change));
            }
        }
    }

    /// A broker that leads its share of a topic can take one of its partitions only by passing another on.
    fn pass_on(&mut self, taken: usize) -> Option<usize> {
        let (mut rng, own) = (self.rng.fork(), &self.topics[self.candidates[taken].topic].candidates);
        let changes = own.iter().filter(|&&it| it != taken && self.leads(it)).flat_map(|&it| self.changes_of(it));
        // One that ends the chain is likelier.
        let chosen = changes.max_by_key(|&it| rng.u32(..1000) + if self.piling(it) < 0 { 700 } else { 0 });
        self.work += own.len() as u64;
        chosen
    }

    /// Annealing leaves many changes that do nothing. Taking one back may free another, of the same topic.
    fn take_back_needless(&mut self) {
        let mut originals: Vec<usize> =
            self.of_choice.iter().map(|it| it.start).filter(|&it| !self.leads(it)).collect();
        originals.sort_by(|&a, &b| self.candidates[a].rate.total_cmp(&self.candidates[b].rate));
        loop {
            let before = originals.len();
            originals.retain(|&original| {
                let is_needed = self.gain(original) < 0.0 || self.piling(original) > (-self.piled).max(0);
                if !is_needed {
                    self.make(original);
                }
                is_needed
            });
            if originals.len() == before {
                return;
            }
        }
    }

    /// Takes back a few changes and makes others, and keeps that if it is no worse.
    fn try_anew(&mut self, until: u64) {
        let before = self.cost();
        self.undo.clear();
        let changed: Vec<usize> = self
            .leader
            .iter()
            .map(|&it| self.candidates[it])
            .filter(|it| !it.is_original)
            .map(|it| it.choice)
            .collect();
        self.work += 100 + self.leader.len() as u64 / 4;
        for _ in 0..self.rng.usize(1..=4) {
            let choice = changed[self.rng.usize(..changed.len())];
            self.make(self.of_choice[choice].start);
        }
        let noise = self.rng.f64();
        self.descend(noise, until);
        if self.cost() > before {
            self.undo_all();
        }
    }

    /// Lower is better. Outside the band, a change must earn its election.
    fn cost(&self) -> (i32, bool, f64) {
        let outside = self.total_outside();
        (self.piled.max(0), outside > 0.0, outside + f64::from(self.changed) * LEAST_GAIN * self.mean)
    }
}
