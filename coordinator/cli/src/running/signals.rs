//! What signals mean while a run lasts.

use std::sync::mpsc::Sender;

use ballast_executor::Command;
use rustix::process::Signal;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::Event;
use super::screen::ScreenHandle;
use crate::exit::{Exit, Failure, Result};

/// Not "interrupted", which is said only of a run that a crash left to be resumed.
pub(crate) const REASON: &str = "Ctrl-C or SIGTERM was received";

pub(super) fn catch(runtime: &Runtime, events: Sender<Event>, screen: ScreenHandle) -> Result<()> {
    let _inside = runtime.enter();
    let listen = |kind: Signal| {
        signal(SignalKind::from_raw(kind.as_raw()))
            .map_err(|error| Failure::failed(format!("cannot catch signals: {error}; raise the limit on open files")))
    };
    let (mut interrupt, mut terminate) = (listen(Signal::INT)?, listen(Signal::TERM)?);
    let mut suspend = listen(Signal::TSTP)?;
    // A handler stays for the life of the process, so from here on a dropped ssh session ends nothing.
    drop(listen(Signal::HUP)?);
    runtime.spawn(async move {
        let mut is_stopping = false;
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = suspend.recv() => {
                    screen.say("a suspended run could not guard the disks, so it goes on; Ctrl-C backs out");
                    continue;
                }
            }
            // The channel is closed once the run has ended, when only a blocked summary can be keeping the process.
            if is_stopping || events.send(Event::Command(Command::Cancel(REASON.to_owned()))).is_err() {
                std::process::exit(Exit::Failed as i32);
            }
            is_stopping = true;
            screen.say(
                "backing out; a second Ctrl-C quits at once, and leaves `ballast resume` or `ballast cancel` to finish",
            );
        }
    });
    Ok(())
}
