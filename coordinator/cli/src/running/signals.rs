//! Catches signals, and says what they mean while a run lasts.

use std::sync::mpsc::Sender;

use ballast_executor::Command;
use ballast_render::CommandFlags;
use rustix::process::Signal;
use tokio::runtime::Runtime;
use tokio::signal::unix::{self, SignalKind};

use super::Event;
use super::screen::ScreenHandle;
use crate::exit::{Exit, Failure, Result};

/// Why `run` or `serve` backed out. Journals hold these words, and those of 0.1.0 hold them for `apply` too.
/// Not "interrupted", which is said only of a run that a crash left to be resumed.
pub(crate) const REASON: &str = "Ctrl-C or SIGTERM was received";

/// A handler stays for the life of the process, so once these exist a dropped ssh session or a Ctrl-Z leaves no disk
/// unguarded.
pub(crate) struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    suspend: unix::Signal,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Wish {
    Stop,
    Suspend,
}

impl Signals {
    /// Why a person's command backed out. Journals hold these words.
    pub(crate) const BY_A_PERSON: &str = "the command was stopped by Ctrl-C or SIGTERM";

    pub(crate) fn listen(runtime: &Runtime) -> Result<Self> {
        let _inside = runtime.enter();
        let listen = |kind: Signal| {
            unix::signal(SignalKind::from_raw(kind.as_raw())).map_err(|error| {
                Failure::failed(format!("cannot catch signals: {error}; raise the limit on open files"))
            })
        };
        let (interrupt, terminate, suspend) = (listen(Signal::INT)?, listen(Signal::TERM)?, listen(Signal::TSTP)?);
        drop(listen(Signal::HUP)?);
        Ok(Self { interrupt, terminate, suspend })
    }

    pub(crate) async fn next(&mut self) -> Wish {
        tokio::select! {
            _ = self.interrupt.recv() => Wish::Stop,
            _ = self.terminate.recv() => Wish::Stop,
            _ = self.suspend.recv() => Wish::Suspend,
        }
    }
}

pub(super) fn catch(
    runtime: &Runtime,
    events: Sender<Event>,
    screen: ScreenHandle,
    flags: &CommandFlags,
) -> Result<()> {
    let backing_out = flags.complete(
        "backing out; a second Ctrl-C quits at once, and leaves `ballast resume` or `ballast cancel` to finish",
    );
    let mut signals = Signals::listen(runtime)?;
    runtime.spawn(async move {
        let mut is_stopping = false;
        loop {
            if signals.next().await == Wish::Suspend {
                screen.say("a suspended run could not guard the disks, so it goes on; Ctrl-C backs out");
                continue;
            }
            // The channel is closed once the run has ended, when only a blocked summary can be keeping the process.
            if is_stopping || events.send(Event::Command(Command::Cancel(Signals::BY_A_PERSON.to_owned()))).is_err() {
                std::process::exit(Exit::Failed as i32);
            }
            is_stopping = true;
            screen.say(&backing_out);
        }
    });
    Ok(())
}
