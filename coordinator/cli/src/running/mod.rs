//! The process around a run. The loop is the disks' guard, so nothing here may make it wait for a terminal, a pipe or
//! a caller.

mod host;
mod prompt;
mod proof;
mod reach;
mod screen;
mod signals;
mod start;

use std::sync::mpsc::{self, Receiver, Sender};

use ballast_executor::{Cluster, Command, Report};
use ballast_model::Rate;
use ballast_render::{CommandFlags, RunSummary, Style};
use ballast_store::{Call, Caller, Listener, Lock, Reply, Request, Run, RunFolder, Store};
use jiff::Timestamp;
use tokio::runtime::Runtime;

use self::host::Operator;
pub(crate) use self::prompt::Answer;
pub(crate) use self::proof::prove_drained;
use self::reach::{MOST_TRIES, PAUSE};
pub(crate) use self::reach::{Reached, reach};
pub(crate) use self::screen::{Screen, stamped};
pub(crate) use self::signals::{REASON as SIGNAL_REASON, Signals, Wish};
pub(crate) use self::start::Start;
use crate::exit::{Exit, Failure, Result};
use crate::flags::ViewFlags;
use crate::{freeing, output};

/// What reaches the main thread from the others.
enum Event {
    /// From this process's flags or signals.
    Command(Command),
    Call(Request, Caller),
    Answer(Result<Answer>),
}

/// The right to change a cluster, and the ear for those who want to. Fields are dropped in this order.
pub(crate) struct Control {
    events: Receiver<Event>,
    sender: Sender<Event>,
    listener: std::result::Result<Listener, ballast_store::Error>,
    lock: Lock,
}

impl Control {
    pub(crate) fn take(store: &Store) -> std::result::Result<Self, ballast_store::Error> {
        let lock = store.lock()?;
        let (sender, events) = mpsc::channel();
        let deliver = sender.clone();
        let listener = lock.listen(move |request, caller| drop(deliver.send(Event::Call(request, caller))));
        Ok(Self { events, sender, listener, lock })
    }

    /// The same, but a holder that only guards moves that were left running is asked to give way. A new run takes
    /// those over.
    pub(crate) fn take_for_new_run(store: &Store) -> std::result::Result<Self, ballast_store::Error> {
        let has_ended = |mut call: Call| call.any(|reply| matches!(reply, Reply::Ended(_)));
        match Self::take(store) {
            Err(ballast_store::Error::Held(_)) if store.call(Request::Release).is_ok_and(has_ended) => {
                let tries = (0..MOST_TRIES).map(|_| std::thread::sleep(PAUSE));
                tries.filter_map(|()| Self::take(store).ok()).next().map_or_else(|| Self::take(store), Ok)
            }
            control => control,
        }
    }

    /// A new run must be reachable. One that has begun is better resumed or cancelled without a socket than not at all.
    pub(crate) fn require_socket(&self) -> Result<()> {
        self.listener.as_ref().map(drop).map_err(Failure::failed)
    }

    /// It is obeyed before anything moves.
    pub(crate) fn queue(&self, command: Command) {
        let _ = self.sender.send(Event::Command(command));
    }

    /// What ends the guarding of moves that were left running, from any thread.
    pub(crate) fn releaser(&self) -> impl Fn() + Send + use<> {
        let sender = self.sender.clone();
        move || drop(sender.send(Event::Command(Command::Release)))
    }

    /// What makes the run back out, from any thread.
    pub(crate) fn interrupter(&self) -> impl Fn() + Send + 'static {
        let sender = self.sender.clone();
        move || drop(sender.send(Event::Command(Command::Cancel(signals::REASON.to_owned()))))
    }

    /// From now on a signal asks the run to stop, and no longer ends the process.
    pub(crate) fn catch_signals(&self, runtime: &Runtime, flags: &CommandFlags) -> Result<Screen> {
        let screen = Screen::open()?;
        signals::catch(runtime, self.sender.clone(), screen.handle(), flags)?;
        Ok(screen)
    }

    /// Runs the loop to its end, and gives the lock up before anything waits for a reader.
    pub(crate) fn drive(self, run: Run, cluster: &mut dyn Cluster, screen: Screen, flags: &CommandFlags) -> RunSummary {
        let mut journal = self.lock.journal(&run);
        let Run { folder, state, .. } = run;
        let mut operator = Operator::new(&self.events, &folder, screen.handle(), flags, &state);
        operator.say(&format!("run {} is in process {}; {}", folder.number(), std::process::id(), screen.way_out));
        if let Err(error) = &self.listener {
            operator.say(&format!("warning: the commands cancel and throttle cannot reach it: {error}"));
        }
        if let Err(error) = folder.write_rollback(&state) {
            operator.say(&format!("warning: the rollback plan cannot be written: {error}"));
        }
        let report = ballast_executor::run(state, cluster, &mut journal, &mut operator);
        let summary = conclude(&folder, report, flags);
        operator.tell_followers(&Reply::Ended(serde_json::to_value(&summary).unwrap_or_default()));
        drop(operator);
        drop(self);
        screen.close();
        summary
    }

    /// Changes the rate of an interrupted run's moves.
    pub(crate) fn retune(self, run: Run, rate: Rate, cluster: &mut dyn Cluster, flags: &CommandFlags) -> Result<()> {
        let screen = Screen::open()?;
        let mut journal = self.lock.journal(&run);
        let mut operator = Operator::new(&self.events, &run.folder, screen.handle(), flags, &run.state);
        let report = ballast_executor::retune(run.state, rate, cluster, &mut journal, &mut operator);
        drop(operator);
        drop(self);
        screen.close();
        report.failure.map_or(Ok(()), |failure| Err(Failure::failed(failure)))
    }
}

/// Leaves the record and the rollback plan, as far as the disk allows.
fn conclude(folder: &RunFolder, Report { state, failure }: Report, flags: &CommandFlags) -> RunSummary {
    let mut summary = RunSummary::new(folder.number(), &state, failure).with_flags(flags);
    if let Ok(run) = folder.clone().read() {
        summary = summary.with_space_to_free(freeing::left_by(&run, Timestamp::now()));
    }
    let rollback = folder.write_rollback(&state).ok().map(|()| folder.rollback());
    let text = summary.text(Style { all: true, ..Style::default() });
    let record = folder.note(&format!("\n{text}\n")).ok().map(|()| folder.record());
    summary.with_files(record.as_deref(), rollback.as_deref())
}

/// The run has happened, so a terminal that has gone away does not change the exit status.
pub(crate) fn show(summary: &RunSummary, view: &ViewFlags) {
    let shown = if view.json { output::json(summary) } else { output::text(&summary.text(output::style(view.all))) };
    if let Err(failure) = shown {
        output::warning(&failure.message);
    }
}

/// For `apply` and `resume`.
pub(crate) fn exit(summary: &RunSummary) -> Exit {
    match (summary.has_failed(), summary.is_success()) {
        (true, _) => Exit::Failed,
        (false, true) => Exit::Done,
        (false, false) => Exit::Partial,
    }
}
