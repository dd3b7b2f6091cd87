//! Reassignments, the ISR, eligible leader replicas and elections.

use ballast_executor::{Key, Owner, Setting};
use ballast_model::BrokerId;

use super::{Actor, Controller, Kafka, Log, MESSAGE_BYTES, Meta, without};

impl Kafka {
    pub(crate) fn reassign(&mut self, part: usize, target: &[BrokerId], actor: Actor) -> Result<(), &'static str> {
        let old = &self.parts[part].meta;
        old.topic_id.ok_or("UNKNOWN_TOPIC_OR_PARTITION")?;
        let is_zookeeper = self.controller == Controller::ZooKeeper;
        // KRaft compares with the inflated list of a move that is running, and keeps what it has nothing new for.
        let base = if is_zookeeper { without(&old.replicas, &old.adding) } else { old.replicas.clone() };
        let (adding, mut removing) = (without(target, &base), without(&base, target));
        if is_zookeeper && adding.iter().any(|&broker| self.is_fenced(broker, self.now)) {
            return Err("INVALID_REPLICA_ASSIGNMENT");
        }
        if !is_zookeeper {
            removing.sort();
        }
        for &broker in &adding {
            let now = self.now;
            let dirs = self.node_mut(broker).dirs.iter_mut().filter(|_| actor == Actor::Colleague);
            dirs.for_each(|dir| dir.surprised_at = now);
        }
        let meta = &mut self.parts[part].meta;
        let replicas = [target, &removing].concat();
        if is_zookeeper || !adding.is_empty() {
            meta.adding = adding;
        }
        if is_zookeeper || !removing.is_empty() {
            meta.removing = removing;
        }
        self.parts[part].mover = actor;
        if is_zookeeper {
            self.bump_epoch(part);
        }
        self.assign(part, replicas);
        self.govern(part);
        Ok(())
    }

    /// Does not restore the order, and does not look at the minimum ISR.
    pub(crate) fn cancel(&mut self, part: usize) -> Result<(), &'static str> {
        let meta = &mut self.parts[part].meta;
        if !meta.is_moving() {
            return Ok(());
        }
        if self.controller != Controller::ZooKeeper && without(&meta.isr, &meta.adding).is_empty() {
            return Err("INVALID_REPLICA_ASSIGNMENT");
        }
        let replicas = without(&meta.replicas, &meta.adding);
        (meta.adding, meta.removing) = (Vec::new(), Vec::new());
        self.assign(part, replicas);
        self.govern(part);
        Ok(())
    }

    pub(crate) fn elect(&mut self, part: usize, broker: BrokerId) {
        if self.parts[part].meta.isr.contains(&broker) && self.serving(part, broker).is_some() {
            if self.parts[part].meta.leader.replace(broker) != Some(broker) {
                self.bump_epoch(part);
            }
            self.govern(part);
        }
    }

    fn bump_epoch(&mut self, part: usize) {
        let part = &mut self.parts[part];
        part.epochs_to_thaw = part.epochs_to_thaw.map(|left| left.saturating_sub(1));
        if part.epochs_to_thaw == Some(0) {
            part.stuck.clear();
        }
    }

    pub(crate) fn elect_preferred(&mut self, part: usize) -> Result<(), &'static str> {
        let &first = self.parts[part].meta.replicas.first().ok_or("UNKNOWN_TOPIC_OR_PARTITION")?;
        self.elect(part, first);
        if self.parts[part].meta.leader == Some(first) { Ok(()) } else { Err("PREFERRED_LEADER_NOT_AVAILABLE") }
    }

    /// A follower stops fetching, and has been behind for long enough to leave the ISR.
    pub(crate) fn stall(&mut self, part: usize, broker: BrokerId) {
        if self.parts[part].meta.leader != Some(broker) {
            self.parts[part].stuck.push(broker);
            self.leave_isr(part, broker);
            self.govern(part);
        }
    }

    pub(crate) fn delete_topic(&mut self, topic: &str) {
        for part in self.parts_of(topic) {
            self.assign(part, Vec::new());
            (self.parts[part].meta, self.parts[part].acknowledged) = (Meta::default(), 0);
            self.parts[part].records = Default::default();
            self.govern(part);
        }
        for key in Key::OF_TOPICS.into_iter().chain(Key::OF_RETENTION) {
            self.set(&Setting { owner: Owner::Topic(topic.to_owned()), key }, None);
        }
    }

    /// On the brokers that it first had, so that only its id tells it apart.
    pub(crate) fn create_topic_again(&mut self, topic: &str) {
        for part in self.parts_of(topic) {
            let first = self.parts[part].history[0].1.clone();
            self.parts[part].meta = Meta { topic_id: Some(2 + self.now as u32), ..first };
            self.govern(part);
        }
    }

    pub(crate) fn parts_of(&self, topic: &str) -> Vec<usize> {
        (0..self.parts.len()).filter(|&part| self.parts[part].name.topic == topic).collect()
    }

    pub(crate) fn is_fenced(&self, broker: BrokerId, time: u64) -> bool {
        self.node(broker).died_at.is_some_and(|died_at| died_at + self.session <= time)
    }

    /// What the controller does by itself.
    pub(super) fn govern(&mut self, part: usize) {
        for index in (0..self.parts[part].meta.isr.len()).rev() {
            let broker = self.parts[part].meta.isr[index];
            if self.is_lost(part, broker) {
                self.leave_isr(part, broker);
            }
        }
        if self.parts[part].meta.is_moving() && self.is_complete(&self.parts[part].meta) {
            let meta = &mut self.parts[part].meta;
            let target = without(&meta.replicas, &meta.removing);
            (meta.adding, meta.removing) = (Vec::new(), Vec::new());
            self.assign(part, target);
        }
        let meta = &self.parts[part].meta;
        if meta.leader.is_none_or(|leader| !meta.isr.contains(&leader) || self.is_lost(part, leader)) {
            self.choose_leader(part);
        }
        let part = &mut self.parts[part];
        if part.meta.isr.len() >= part.min_isr {
            part.meta.elr.clear();
        }
        let kept = part.logs.iter().map(Log::end).max().unwrap_or(0);
        let held = part.meta.leader.and_then(|leader| part.log(leader)).map_or(kept, Log::end);
        if held < part.acknowledged {
            part.lost_messages += (part.acknowledged - held).div_ceil(MESSAGE_BYTES);
            part.acknowledged = held;
            part.logs.iter_mut().for_each(|log| log.bytes = log.bytes.min(held.saturating_sub(log.base)));
        }
        if part.history.last().is_none_or(|(_, last)| *last != part.meta) {
            part.history.push((self.now, part.meta.clone()));
        }
    }

    fn is_lost(&self, part: usize, broker: BrokerId) -> bool {
        self.is_fenced(broker, self.now)
            || self.parts[part].log(broker).is_some_and(|log| self.node(broker).dirs[log.dir].offline)
    }

    fn is_complete(&self, meta: &Meta) -> bool {
        let target = without(&meta.replicas, &meta.removing);
        let are_in_sync = |brokers: &[BrokerId]| brokers.iter().all(|broker| meta.isr.contains(broker));
        let staying = without(&meta.isr, &meta.removing);
        let has_added = !staying.is_empty() && meta.adding.iter().all(|broker| staying.contains(broker));
        match self.controller {
            Controller::ZooKeeper | Controller::KraftTo42 => are_in_sync(&target),
            Controller::KraftFrom43 if meta.removing.len() > meta.adding.len() => has_added && are_in_sync(&target),
            Controller::KraftTo37 | Controller::KraftFrom43 => has_added,
        }
    }

    fn has_elr(&self) -> bool {
        matches!(self.controller, Controller::KraftTo42 | Controller::KraftFrom43)
    }

    fn leave_isr(&mut self, part: usize, broker: BrokerId) {
        let (has_elr, part) = (self.has_elr(), &mut self.parts[part]);
        let meta = &mut part.meta;
        let stays_listed = !has_elr && meta.isr.len() == 1 && meta.replicas.contains(&broker);
        if meta.isr.contains(&broker) && !stays_listed {
            meta.isr.retain(|&other| other != broker);
            if has_elr && meta.isr.len() < part.min_isr {
                meta.elr.push(broker);
            }
        }
    }

    /// An eligible leader replica is trusted to hold every acknowledged message, whatever it really holds.
    fn choose_leader(&mut self, part: usize) {
        let meta = &self.parts[part].meta;
        let first_of = |fit: &[BrokerId]| {
            meta.replicas.iter().copied().find(|&broker| fit.contains(&broker) && !self.is_lost(part, broker))
        };
        let leader = first_of(&meta.isr).or_else(|| first_of(&meta.elr));
        let meta = &mut self.parts[part].meta;
        meta.leader = leader;
        if let Some(leader) = leader.filter(|leader| !meta.isr.contains(leader)) {
            meta.elr.retain(|&other| other != leader);
            meta.isr.push(leader);
        }
    }

    fn assign(&mut self, part: usize, replicas: Vec<BrokerId>) {
        let dropped = without(&self.parts[part].meta.replicas, &replicas);
        self.parts[part].meta.replicas = replicas;
        for broker in dropped {
            self.leave_isr(part, broker);
            self.delete_log(part, broker);
        }
    }
}
