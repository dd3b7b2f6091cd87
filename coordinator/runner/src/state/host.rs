//! Runs the executor under a lease: its records go to the topic too, and requests come from there.

use std::time::Duration;

use ballast_executor::{
    Command, Host, Journal, Progress, Record, Report, RunFailure, Standing, State, StopReason, Warning,
};
use ballast_model::PlanKind;
use ballast_store::{Entry, Holder};

use super::unclaimed::Unclaimed;
use crate::shared::{Ask, Lease};

const UNHEARD: &str = "the shared state has not heard that this run was cancelled, so another machine may go on with \
                       it; once that can be reached, run `ballast cancel` here again";

pub enum RunLease {
    /// Only the state dir's lock keeps others out.
    Unshared,
    Held(Lease),
    Unclaimed(Box<Unclaimed>),
    /// It was never claimed, and another process has gone on with the run.
    Lost(Holder),
}

struct LeasedHost<'a> {
    host: &'a mut dyn Host,
    lease: RunLease,
    /// A person's command, which comes after its `Insist`.
    next: Option<Command>,
}

impl RunLease {
    /// Whether the topic hears of every change before it is made.
    pub fn is_shared(&self) -> bool {
        match self {
            Self::Unshared => false,
            Self::Unclaimed(unclaimed) => unclaimed.standing() != Standing::Holds,
            Self::Held(_) | Self::Lost(_) => true,
        }
    }

    /// Gives the lease up at the end.
    pub fn execute(
        self,
        mut state: State,
        journal: &mut dyn Journal,
        host: &mut dyn Host,
        work: impl FnOnce(State, &mut dyn Journal, &mut dyn Host) -> Report,
    ) -> Report {
        let shared = self.is_shared();
        let mut host = LeasedHost { host, lease: self, next: None };
        if shared == state.is_unshared() {
            host.note(&mut state, journal, &[Record::Sharing { shared }]);
        }
        let mut report = work(state, journal, &mut host);
        let (state, is_replaced) = (&mut report.state, matches!(report.failure, Some(RunFailure::Replaced(_))));
        let (has_heard, is_known) = match std::mem::replace(&mut host.lease, Self::Unshared) {
            Self::Held(lease) => {
                let is_known = || lease.topic().run().ok().flatten().is_some_and(|it| it.knows(state.job().started_at));
                (lease.conclude(), is_replaced && is_known())
            }
            Self::Unclaimed(_) => (false, false),
            Self::Lost(_) => (true, true),
            Self::Unshared => (true, false),
        };
        if is_replaced && is_known && !state.is_unshared() {
            let went_on = (state.job().kind == Some(PlanKind::Repair)).then_some(Record::Warning(Warning::Unshared));
            host.note(state, journal, &Vec::from_iter(went_on.into_iter().chain([Record::HandedOver])));
        } else if !has_heard
            && !is_replaced
            && matches!(state.stopping(), Some(StopReason::Cancel | StopReason::Interrupt))
        {
            host.tell(&[Record::Notice { text: UNHEARD.to_owned() }]);
        }
        report
    }

    /// For a holder that has yet to start its run.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.held().is_some_and(|lease| std::iter::from_fn(|| lease.next_request()).any(|ask| ask == Ask::Cancel))
    }

    fn held(&self) -> Option<&Lease> {
        if let Self::Held(lease) = self { Some(lease) } else { None }
    }
}

impl LeasedHost<'_> {
    /// A journal that fails here fails the executor's next record too, and the topic still tells a stale one.
    fn note(&mut self, state: &mut State, journal: &mut dyn Journal, records: &[Record]) {
        let _ = journal.append(records);
        records.iter().for_each(|record| state.apply(record));
        self.tell(records);
    }
}

impl Host for LeasedHost<'_> {
    fn now(&self) -> Duration {
        self.host.now()
    }

    fn wait(&mut self, longest: Duration) -> Option<Command> {
        let asked = || match self.lease.held()?.next_request()? {
            Ask::Cancel => Some(Command::Cancel(StopReason::Cancel)),
            Ask::Throttle(rate) => Some(Command::Throttle(rate)),
            Ask::Release => Some(Command::Release),
        };
        self.next.take().or_else(asked).or_else(|| match self.host.wait(longest)? {
            command @ (Command::Cancel(StopReason::Cancel | StopReason::Interrupt) | Command::Throttle(_)) => {
                self.next = Some(command);
                Some(Command::Insist)
            }
            command => Some(command),
        })
    }

    fn tell(&mut self, records: &[Record]) {
        if let Some(lease) = self.lease.held() {
            let at = lease.topic().log.time();
            lease.record(records.iter().map(|record| Entry { at, record: record.clone() }));
            lease.change_beat(|beat| beat.only_guards |= records.contains(&Record::Finished));
        }
        if let RunLease::Unclaimed(unclaimed) = &mut self.lease {
            unclaimed.record(records);
        }
        self.host.tell(records);
    }

    fn show(&mut self, progress: &Progress) {
        if let Some(lease) = self.lease.held() {
            lease.change_beat(|beat| beat.progress = Some(Progress { running: Vec::new(), ..progress.clone() }));
        }
        self.host.show(progress);
    }

    fn standing(&mut self) -> Standing {
        if let RunLease::Unclaimed(unclaimed) = &mut self.lease
            && let Some(lease) = unclaimed.claim()
        {
            self.lease = lease;
        }
        match &self.lease {
            RunLease::Unshared => Standing::Holds,
            RunLease::Held(lease) => lease.standing(),
            RunLease::Unclaimed(unclaimed) => unclaimed.standing(),
            RunLease::Lost(holder) => Standing::Replaced(holder.to_string()),
        }
    }
}
