//! Sends the steps that the guard has decided on, in one request for each kind.

use ballast_model::{BrokerId, MoveLimits, Place, Snapshot, TopicPartition};

use super::Executor;
use crate::Cluster;
use crate::overrides::Needs;
use crate::timing::{LONGEST_DOUBT, LONGEST_LAG, further_lag};
use crate::{Assignment, Key, Owner, RequestError, Setting};

/// By the tasks' numbers, those first that have waited longest.
#[derive(Default)]
pub(super) struct Requests {
    pub cancels: Vec<usize>,
    pub reorders: Vec<(usize, Vec<BrokerId>)>,
    pub elections: Vec<usize>,
    pub unpins: Vec<(usize, Place)>,
    pub pins: Vec<(usize, Place)>,
}

impl Executor<'_> {
    /// Cancels go first, since one broker that hangs can use up the view's freshness. Of the other kinds, only one
    /// batch is sent before the next look.
    pub(super) fn send(&mut self, requests: Requests, view: &Snapshot) {
        for batch in requests.cancels.chunks(MoveLimits::MOVES_PER_REQUEST) {
            self.ask(batch, |run, names| run.recorder.cluster().cancel(&names));
        }
        let (reorders, lists): (Vec<_>, Vec<_>) = first_batch(&requests.reorders).iter().cloned().unzip();
        self.ask(&reorders, |run, names| {
            let assign = |(name, replicas)| Assignment { name, replicas, changes_factor: false };
            let assignments: Vec<_> = names.into_iter().zip(lists).map(assign).collect();
            run.recorder.cluster().reassign(&assignments)
        });
        let elections = first_batch(&requests.elections);
        self.ask(elections, |run, names| {
            let (replies, now) = (run.recorder.cluster().elect(&names), run.now());
            for &number in elections {
                run.watches.entry(number).and_modify(|watch| watch.elected_at = Some(now));
            }
            replies
        });
        self.gate.is_arming |= requests.elections.len() > elections.len();
        let (numbers, homes): (Vec<_>, Vec<_>) = first_batch(&requests.unpins).iter().cloned().unzip();
        self.ask(&numbers, |run, names| run.recorder.cluster().pin(&names.into_iter().zip(homes).collect::<Vec<_>>()));
        self.pin(requests.pins, view);
    }

    pub(super) fn note_request(&mut self, number: usize, outcome: &Result<(), RequestError>) {
        let (now, further) = (self.now(), further_lag(self.watches.len()));
        if let Some(watch) = self.watches.get_mut(&number) {
            (watch.asked_at, watch.lag) = (now, watch.lag.max(LONGEST_LAG + further));
            let doubt = if matches!(outcome, Err(RequestError::InDoubt(_))) { LONGEST_DOUBT } else { LONGEST_LAG };
            watch.doubt(now, doubt + further);
        }
    }

    fn ask(
        &mut self,
        numbers: &[usize],
        call: impl FnOnce(&mut Self, Vec<TopicPartition>) -> Vec<Result<(), RequestError>>,
    ) {
        if numbers.is_empty() || !self.is_view_fresh() {
            return;
        }
        let names = numbers.iter().map(|&number| self.recorder.state.task(number).name.clone()).collect();
        for (&number, outcome) in numbers.iter().zip(call(self, names)) {
            self.note_request(number, &outcome);
            if let (Err(RequestError::Refused(refusal)), Some(watch)) = (outcome, self.watches.get_mut(&number)) {
                watch.refusal = Some(refusal);
            }
        }
    }

    /// For a replica that exists, this starts a copy between log dirs, which needs its throttle first.
    fn pin(&mut self, mut wanted: Vec<(usize, Place)>, view: &Snapshot) {
        if wanted.is_empty() || !self.is_view_fresh() {
            return;
        }
        let (state, space) = (&self.recorder.state, self.space(view));
        let copies = |(number, place): &(usize, Place)| {
            let replica = view.partition(&state.task(*number).name).and_then(|it| it.replica(place.broker));
            replica.is_some_and(|replica| replica.log_bytes.is_some())
        };
        wanted.retain(|pin @ (_, place)| {
            let throttle =
                Needs::from([(Setting { owner: Owner::Broker(place.broker), key: Key::LogDirRate }, [].into())]);
            !copies(pin) || self.overrides.is_in_force(&throttle) && space.sees(place)
        });
        let batch = first_batch(&wanted);
        let pins: Vec<_> =
            batch.iter().map(|(number, place)| (state.task(*number).name.clone(), place.clone())).collect();
        let batch: Vec<_> = batch.iter().map(|pin| (pin.0, copies(pin))).collect();
        let replies = if pins.is_empty() { Vec::new() } else { self.recorder.cluster().pin(&pins) };
        for ((number, copies), outcome) in batch.into_iter().zip(replies) {
            self.note_request(number, &outcome);
            match (outcome, self.watches.get_mut(&number)) {
                (Err(RequestError::Refused(refusal)), _) => self.back_out(number, refusal, false),
                (Ok(()), Some(watch)) => watch.pins += u32::from(copies),
                _ => {}
            }
        }
    }
}

fn first_batch<T>(all: &[T]) -> &[T] {
    &all[..all.len().min(MoveLimits::MOVES_PER_REQUEST)]
}
