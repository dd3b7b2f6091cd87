//! What one broker does: its log dirs, its wishes, its death and its return.

use ballast_model::BrokerId;

use super::{Actor, Future, Kafka, Log};

impl Kafka {
    pub(crate) fn kill(&mut self, broker: BrokerId) {
        let now = self.now;
        self.node_mut(broker).died_at.get_or_insert(now);
    }

    pub(crate) fn restart(&mut self, broker: BrokerId) {
        let (now, node) = (self.now, self.node_mut(broker));
        (node.died_at, node.started_at) = (None, now);
        node.wishes.clear();
        node.dirs.iter_mut().for_each(|dir| (dir.offline, dir.surprised_at) = (false, now));
    }

    /// AlterReplicaLogDirs.
    pub(crate) fn pin(&mut self, part: usize, broker: BrokerId, dir: usize, mover: Actor) -> Result<(), &'static str> {
        if self.node(broker).dirs[dir].offline {
            return Err("KAFKA_STORAGE_ERROR");
        }
        let Some(&log) = self.parts[part].log(broker) else {
            self.node_mut(broker).wishes.insert(part, dir);
            return Ok(());
        };
        if log.future.is_some_and(|future| future.dir == dir) {
            return Ok(());
        }
        if log.dir != dir && self.node(broker).dirs.iter().any(|dir| dir.offline) {
            return Err("KAFKA_STORAGE_ERROR");
        }
        if let Some(future) = log.future {
            self.discard(broker, future.dir, future.bytes);
        }
        if mover == Actor::Colleague {
            self.node_mut(broker).dirs[dir].surprised_at = self.now;
        }
        let future = (log.dir != dir).then_some(Future { dir, bytes: 0, mover });
        self.parts[part].log_mut(broker).expect("it was just found").future = future;
        Ok(())
    }

    /// Without a wish, it goes where there are the fewest logs, however full that is.
    pub(super) fn create_log(&mut self, part: usize, broker: BrokerId) {
        let wish = self.node_mut(broker).wishes.remove(&part);
        let dirs = &self.node(broker).dirs;
        let logs_in =
            |&dir: &usize| self.parts.iter().filter(|it| it.log(broker).is_some_and(|log| log.dir == dir)).count();
        let fewest = (0..dirs.len()).filter(|&dir| !dirs[dir].offline).min_by_key(logs_in);
        if let Some(dir) = wish.filter(|&dir| !dirs[dir].offline).or(fewest) {
            if wish != Some(dir) && dirs.len() > 1 {
                self.node_mut(broker).dirs[dir].surprised_at = self.now;
            }
            self.parts[part].logs.push(Log { broker, dir, base: 0, bytes: 0, future: None });
        }
    }

    pub(super) fn delete_log(&mut self, part: usize, broker: BrokerId) {
        if let Some(&log) = self.parts[part].log(broker) {
            self.parts[part].logs.retain(|log| log.broker != broker);
            self.discard(broker, log.dir, log.bytes);
            log.future.inspect(|future| self.discard(broker, future.dir, future.bytes));
        }
    }

    /// A broker that is down never deletes it.
    pub(super) fn discard(&mut self, broker: BrokerId, dir: usize, bytes: u64) {
        let (is_up, due) = (self.is_up(broker), self.now + self.deletion_delay);
        let dir = &mut self.node_mut(broker).dirs[dir];
        if is_up { dir.doomed.push((due, bytes)) } else { dir.strays += bytes }
    }
}
