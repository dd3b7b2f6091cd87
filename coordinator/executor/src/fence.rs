//! Keeps a process that may have lost the lease from changing the cluster. Kafka has no way to refuse it.

use ballast_model::{CutOffset, Place, PlanKind, RetentionLimit, Snapshot, Topic, TopicPartition};

use crate::timing::FRESH;
use crate::{Assignment, Cluster, Host, Owner, Reading, RequestError, Setting, Stage, Standing, State};

type Replies = Vec<Result<(), RequestError>>;

pub(crate) struct Fence<'a> {
    pub cluster: &'a mut dyn Cluster,
    pub host: &'a mut dyn Host,
    pub state: &'a State,
    /// Whether a person has told it to go ahead in doubt.
    pub is_insisted: bool,
}

/// A repair cannot wait, since it may be what brings the lease's topic back.
pub(crate) fn goes_on_in_doubt(state: &State) -> bool {
    state.job().kind == Some(PlanKind::Repair)
}

impl Fence<'_> {
    /// In doubt, only the items that guard are sent. `is_timely` ones rest on a fresh look.
    fn send<T: Clone>(
        &mut self,
        items: &[T],
        is_timely: impl Fn(&T) -> bool,
        guards: impl Fn(&State, &T) -> bool,
        call: impl FnOnce(&mut dyn Cluster, &[T]) -> Replies,
    ) -> Replies {
        let (began, standing) = (self.host.now(), self.host.standing());
        let is_late = self.host.now() - began > FRESH;
        let refuse = |why: String| vec![Err(RequestError::Unavailable(why)); items.len()];
        let doubt = match standing {
            Standing::Replaced(by) => return refuse(format!("{by} has taken over")),
            // The look that this was decided on is too old by now.
            _ if is_late && items.iter().any(is_timely) => return refuse("the lease was slow to confirm".to_owned()),
            Standing::InDoubt(why) if !self.is_insisted && !goes_on_in_doubt(self.state) => why,
            Standing::Holds | Standing::InDoubt(_) => return call(self.cluster, items),
        };
        let allowed: Vec<T> = items.iter().filter(|item| guards(self.state, item)).cloned().collect();
        let mut replies = if allowed.is_empty() { Vec::new() } else { call(self.cluster, &allowed) }.into_iter();
        let reply = |item| guards(self.state, item).then(|| replies.next()).flatten();
        items.iter().map(reply).map(|it| it.unwrap_or_else(|| Err(RequestError::Unavailable(doubt.clone())))).collect()
    }
}

fn is_backing_out(state: &State, name: &TopicPartition) -> bool {
    matches!(state.find(name), Some((_, Stage::Started { backing_out: Some(_), .. })))
}

fn restores_retention(state: &State, (setting, value): &(Setting, Option<String>)) -> bool {
    setting.key.is_retention() && state.claim(setting).is_some_and(|claim| claim.original == *value)
}

impl Cluster for Fence<'_> {
    fn observe(&mut self, partitions: Option<&[TopicPartition]>) -> Result<Snapshot, RequestError> {
        self.cluster.observe(partitions)
    }

    fn reassign(&mut self, assignments: &[Assignment]) -> Replies {
        self.send(
            assignments,
            |_| true,
            |state, it| is_backing_out(state, &it.name),
            |cluster, all| cluster.reassign(all),
        )
    }

    fn cancel(&mut self, names: &[TopicPartition]) -> Replies {
        self.send(names, |_| true, |_, _| true, |cluster, all| cluster.cancel(all))
    }

    fn elect(&mut self, names: &[TopicPartition]) -> Replies {
        self.send(names, |_| true, |_, _| false, |cluster, all| cluster.elect(all))
    }

    fn uses_zookeeper(&mut self) -> Result<bool, RequestError> {
        self.cluster.uses_zookeeper()
    }

    fn pin(&mut self, pins: &[(TopicPartition, Place)]) -> Replies {
        self.send(pins, |_| true, |state, (name, _)| is_backing_out(state, name), |cluster, all| cluster.pin(all))
    }

    fn history(&mut self, topic: &str, limit: Option<RetentionLimit>) -> Result<Option<Topic>, RequestError> {
        self.cluster.history(topic, limit)
    }

    fn delete_records(&mut self, name: &TopicPartition, keep_from: CutOffset) -> Result<(), RequestError> {
        let delete = |cluster: &mut dyn Cluster, _: &[()]| vec![cluster.delete_records(name, keep_from)];
        self.send(&[()], |_| true, |_, _| false, delete).into_iter().collect()
    }

    fn read_settings(&mut self, owners: &[Owner]) -> Vec<Reading> {
        self.cluster.read_settings(owners)
    }

    fn write_settings(&mut self, writes: &[(Setting, Option<String>)]) -> Replies {
        let state = self.state;
        self.send(
            writes,
            |it| !restores_retention(state, it),
            restores_retention,
            |cluster, all| cluster.write_settings(all),
        )
    }
}
