//! The passing of time: producers write, followers fetch within their throttles, and disks fill and empty.

use ballast_model::BrokerId;

use super::{Actor, Controller, Future, Kafka, MIB, Millis, SECOND};

/// What a fetcher manages in a second with no throttle.
const FULL_SPEED: u64 = 400 * MIB;
const SENDING: usize = 0;
const RECEIVING: usize = 1;
const BETWEEN_DIRS: usize = 2;

/// A log dir that one of Ballast's copies has just added to.
pub(crate) struct Landing {
    pub part: usize,
    pub broker: BrokerId,
    pub dir: usize,
}

impl Kafka {
    pub(crate) fn step(&mut self, time: Millis) -> Vec<Landing> {
        self.now += time;
        self.age_brokers(time);
        let (mut fetches, mut landings) = (Vec::new(), Vec::new());
        for part in 0..self.parts.len() {
            self.produce(part, time);
            self.find_fetches(part, &mut fetches);
        }
        // Each takes an equal share of what those before it have left.
        for (index, &fetch) in fetches.iter().enumerate() {
            landings.extend(self.fetch(fetch, &fetches[index..], time));
        }
        self.brokers().for_each(|broker| landings.extend(self.copy_between_dirs(broker, time)));
        (0..self.parts.len()).for_each(|part| self.govern(part));
        self.age_records(time);
        landings
    }

    /// Whether both ends hold back a new follower.
    pub(crate) fn is_throttled(&self, part: usize, leader: BrokerId, follower: BrokerId) -> bool {
        self.limits(part, leader, SENDING) && self.limits(part, follower, RECEIVING)
    }

    pub(crate) fn throttles_dir_moves(&self, broker: BrokerId) -> bool {
        self.rate(broker, BETWEEN_DIRS).is_some()
    }

    fn rate(&self, broker: BrokerId, lane: usize) -> Option<u64> {
        let honours_default = self.controller == Controller::KraftFrom43;
        self.node(broker).rates[lane].or(self.default_rate.filter(|_| honours_default))
    }

    fn limits(&self, part: usize, broker: BrokerId, lane: usize) -> bool {
        self.parts[part].listed[lane] >> broker.0 & 1 == 1 && self.rate(broker, lane).is_some()
    }

    fn charge(&mut self, part: usize, leader: BrokerId, follower: BrokerId, bytes: u64) {
        for (broker, lane) in [(leader, SENDING), (follower, RECEIVING)] {
            if self.limits(part, broker, lane) {
                self.node_mut(broker).credits[lane] -= bytes as i64;
            }
        }
    }

    fn age_brokers(&mut self, time: Millis) {
        for broker in self.brokers() {
            for lane in [SENDING, RECEIVING, BETWEEN_DIRS] {
                let rate = self.rate(broker, lane).unwrap_or(0);
                let most = (rate * self.burst / SECOND) as i64;
                let credit = &mut self.node_mut(broker).credits[lane];
                *credit = (*credit).clamp(-most, most) + (rate * time / SECOND) as i64;
            }
            let (now, node) = (self.now, self.node_mut(broker));
            for dir in &mut node.dirs {
                dir.other += dir.filling * time / SECOND;
                dir.foreign_bytes += dir.filling * time / SECOND;
                dir.doomed.retain(|&(due, _)| due > now || node.died_at.is_some());
            }
        }
    }

    fn grow(&mut self, part: usize, broker: BrokerId, bytes: u64, is_ballast: bool) -> usize {
        let log = self.parts[part].log_mut(broker).expect("it is serving");
        log.bytes += bytes;
        let dir = log.dir;
        self.node_mut(broker).dirs[dir].foreign_bytes += if is_ballast { 0 } else { bytes };
        dir
    }

    /// In-sync followers are never held back, but their bytes count.
    fn produce(&mut self, part: usize, time: Millis) {
        let (it, bytes) = (&self.parts[part], self.parts[part].writes * time / SECOND);
        let Some(leader) = it.meta.leader.filter(|_| bytes > 0 && it.meta.isr.len() >= it.min_isr) else { return };
        if it.meta.isr.iter().all(|&broker| self.serving(part, broker).is_some()) {
            for index in 0..it.meta.isr.len() {
                let broker = self.parts[part].meta.isr[index];
                self.grow(part, broker, bytes, false);
                if broker != leader {
                    self.charge(part, leader, broker, bytes);
                }
            }
            self.parts[part].acknowledged += bytes;
        }
    }

    fn find_fetches(&mut self, part: usize, fetches: &mut Vec<(usize, BrokerId, BrokerId)>) {
        for index in 0..self.parts[part].meta.replicas.len() {
            let broker = self.parts[part].meta.replicas[index];
            if self.parts[part].log(broker).is_none() && self.is_up(broker) {
                self.create_log(part, broker);
            }
            let it = &self.parts[part];
            if !it.meta.isr.contains(&broker) && !it.stuck.contains(&broker) && self.serving(part, broker).is_some() {
                let leader = it.meta.leader.filter(|&leader| self.serving(part, leader).is_some());
                fetches.extend(leader.map(|leader| (part, leader, broker)));
            }
        }
    }

    fn fetch(
        &mut self,
        (part, leader, follower): (usize, BrokerId, BrokerId),
        rivals: &[(usize, BrokerId, BrokerId)],
        time: Millis,
    ) -> Option<Landing> {
        let start = self.parts[part].copied_from();
        if self.parts[part].log(follower)?.end() < start {
            self.shorten(part, follower, start);
        }
        let pending = self.parts[part].pending_upload.filter(|_| start > 0 && self.node(follower).skips_uploaded);
        if let Some((pending, log)) = pending.zip(self.parts[part].log_mut(follower).filter(|log| log.bytes == 0)) {
            log.base = pending;
        }
        let share = |broker: BrokerId, lane: usize| {
            let is_rival =
                |it: &&(usize, BrokerId, BrokerId)| [it.1, it.2][lane] == broker && self.limits(it.0, broker, lane);
            let count = rivals.iter().filter(is_rival).count() as u64;
            if self.limits(part, broker, lane) {
                self.node(broker).credits[lane].max(0) as u64 / count
            } else {
                u64::MAX
            }
        };
        let it = &self.parts[part];
        let behind = it.log(leader)?.end().saturating_sub(it.log(follower)?.end());
        let bytes = behind.min(FULL_SPEED * time / SECOND).min(share(leader, SENDING)).min(share(follower, RECEIVING));
        let is_ballast = it.mover == Actor::Ballast && it.meta.adding.contains(&follower);
        let dir = self.grow(part, follower, bytes, is_ballast);
        self.charge(part, leader, follower, bytes);
        if bytes == behind {
            self.parts[part].meta.isr.push(follower);
            self.parts[part].meta.elr.retain(|&broker| broker != follower);
            self.clean(part, follower);
        }
        (is_ballast && bytes > 0).then_some(Landing { part, broker: follower, dir })
    }

    /// A new replica of a compacted topic is written once more, and the old segments stay for the deletion delay.
    fn clean(&mut self, part: usize, broker: BrokerId) {
        let it = &self.parts[part];
        let is_new = self.compacted.contains(&it.name.topic) && it.meta.adding.contains(&broker);
        let Some(&log) = it.log(broker).filter(|_| is_new) else { return };
        let now = self.now;
        let dir = &mut self.node_mut(broker).dirs[log.dir];
        (dir.foreign_bytes, dir.surprised_at) = (dir.foreign_bytes + log.bytes, now);
        self.discard(broker, log.dir, log.bytes);
    }

    /// One partition at a time.
    fn copy_between_dirs(&mut self, broker: BrokerId, time: Millis) -> Option<Landing> {
        let node = self.node(broker);
        if node.dirs.len() == 1 {
            return None;
        }
        let (part, log, future) = (0..self.parts.len()).find_map(|part| {
            let log = *self.serving(part, broker)?;
            Some((part, log, log.future.filter(|future| !node.dirs[future.dir].offline)?))
        })?;
        let allowed =
            if self.throttles_dir_moves(broker) { node.credits[BETWEEN_DIRS].max(0) as u64 } else { u64::MAX };
        let bytes = log.bytes.saturating_sub(future.bytes).min(allowed).min(FULL_SPEED * time / SECOND);
        let node = self.node_mut(broker);
        node.credits[BETWEEN_DIRS] -= bytes as i64;
        node.dirs[future.dir].foreign_bytes += if future.mover == Actor::Ballast { 0 } else { bytes };
        let changed = self.parts[part].log_mut(broker)?;
        changed.future = Some(Future { bytes: future.bytes + bytes, ..future });
        if future.bytes + bytes >= log.bytes {
            (changed.dir, changed.future) = (future.dir, None);
            self.discard(broker, log.dir, log.bytes);
        }
        (future.mover == Actor::Ballast && bytes > 0).then_some(Landing { part, broker, dir: future.dir })
    }
}
