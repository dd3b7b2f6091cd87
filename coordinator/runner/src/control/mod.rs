//! The process around a run. The loop is the disks' guard, so nothing here may make it wait for a terminal, a pipe or
//! a caller.

mod host;
mod prompt;
mod reach;
mod state_dir;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use ballast_executor::{Cluster, Command, Report};
use ballast_model::Rate;
use ballast_render::{CommandFlags, News, RunSummary, Style};
use ballast_store::{Holder, Listener, Lock, Reply, Run, RunFolder, Store};
use jiff::Timestamp;

use self::host::{Event, RunHost};
use crate::{Error, Operator, OtherWork, Result, RunLease, Screen, freeing};

/// The lock on a cluster, and the socket on which others reach its holder. Fields are dropped in this order.
pub struct Control {
    events: Receiver<Event>,
    sender: Sender<Event>,
    listener: Result<Listener, Arc<ballast_store::Error>>,
    lock: Lock,
}

impl Control {
    pub(crate) fn take(store: &Store) -> Result<Self, ballast_store::Error> {
        let lock = store.lock()?;
        let (sender, events) = mpsc::channel();
        let deliver = sender.clone();
        let listener = lock.listen(move |request, caller| drop(deliver.send(Event::Call(request, caller))));
        Ok(Self { events, sender, listener: listener.map_err(Arc::new), lock })
    }

    /// A new run must be reachable. One that has begun is better resumed or cancelled without a socket than not at all.
    pub(crate) fn require_socket(&self) -> Result<()> {
        self.listener.as_ref().map(drop).map_err(|error| Error::NoSocket(Arc::clone(error)))
    }

    /// What gives the run a command from any thread, and returns false once the run has ended.
    fn remote(&self) -> impl Fn(Command) -> bool + Send + use<> {
        let sender = self.sender.clone();
        move |command| sender.send(Event::Command(command)).is_ok()
    }

    fn drive(
        self,
        lease: RunLease,
        run: Run,
        cluster: &mut dyn Cluster,
        operator: Operator<'_>,
        flags: &CommandFlags,
    ) -> RunSummary {
        let (cancel, send) = (self.remote(), self.remote());
        operator.commands.into_iter().for_each(|command| _ = send(command));
        operator.stop.forward_to(move |reason| cancel(Command::Cancel(reason)));
        std::thread::scope(|scope| {
            let (_running, has_ended) = mpsc::channel::<()>();
            if let Some(OtherWork { every, is_found }) = operator.other_work {
                let is_due = move || has_ended.recv_timeout(every) == Err(RecvTimeoutError::Timeout);
                let mut looks = std::iter::from_fn(move || is_due().then(is_found));
                scope.spawn(move || looks.any(|has_work| has_work) && send(Command::Release));
            }
            self.run_to_its_end(lease, run, cluster, operator.screen, flags)
        })
    }

    /// Gives the lock up before anything waits for a reader.
    fn run_to_its_end(
        self,
        lease: RunLease,
        run: Run,
        cluster: &mut dyn Cluster,
        screen: Screen,
        flags: &CommandFlags,
    ) -> RunSummary {
        let mut journal = self.lock.journal(&run);
        let Run { folder, state, .. } = run;
        let mut host = RunHost::new(&self.events, &folder, screen.handle(), flags, &state);
        host.say(News::plain(format!(
            "run {} is in process {}; {}",
            folder.number(),
            std::process::id(),
            screen.way_out
        )));
        if let Err(error) = &self.listener {
            host.say(News::warning(format!("the commands cancel and throttle cannot reach it: {error}")));
        }
        if let Err(error) = folder.write_rollback(&state) {
            host.say(News::warning(format!("the rollback plan cannot be written: {error}")));
        }
        let report = lease.execute(state, &mut journal, &mut host, |state, journal, host| {
            ballast_executor::run(state, cluster, journal, host)
        });
        let summary = conclude(&folder, report, flags);
        host.tell_callers(&Reply::Ended(serde_json::to_value(&summary).unwrap_or_default()));
        drop(host);
        drop(self);
        screen.close();
        summary
    }

    /// Changes the rate of an interrupted run's moves.
    fn retune(
        self,
        lease: RunLease,
        run: Run,
        rate: Rate,
        cluster: &mut dyn Cluster,
        screen: Screen,
        flags: &CommandFlags,
    ) -> Result<()> {
        let mut journal = self.lock.journal(&run);
        let mut host = RunHost::new(&self.events, &run.folder, screen.handle(), flags, &run.state);
        let report = lease.execute(run.state, &mut journal, &mut host, |state, journal, host| {
            ballast_executor::retune(state, rate, cluster, journal, host)
        });
        drop(host);
        drop(self);
        screen.close();
        report.failure.map_or(Ok(()), |failure| Err(failure.into()))
    }
}

/// As people on other machines will know it.
pub(crate) fn this_process() -> Holder {
    Holder { pid: Some(std::process::id()), user: whoami::username().ok(), host: whoami::hostname().ok() }
}

/// Leaves the record and the rollback plan, as far as the disk allows.
fn conclude(folder: &RunFolder, Report { state, failure }: Report, flags: &CommandFlags) -> RunSummary {
    let mut summary = RunSummary::new(folder.number(), &state, failure.as_ref()).with_flags(flags);
    if let Ok(run) = folder.clone().read() {
        summary = summary.with_space_to_free(freeing::left_by(&run, Timestamp::now()));
    }
    let rollback = folder.write_rollback(&state).ok().map(|()| folder.rollback());
    let text = summary.text(Style { all: true, ..Style::default() });
    let record = folder.note(&format!("\n{text}\n")).ok().map(|()| folder.record());
    summary.with_files(record.as_deref(), rollback.as_deref())
}
