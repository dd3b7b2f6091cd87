//! What signals mean while a run may be under way: back out, and at the second one quit at once.

use ballast_executor::StopReason;
use ballast_render::{CommandFlags, News};
use ballast_runner::{Error, Result, ScreenHandle, Stop, runtime};
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::exit::Exit;

pub(super) fn for_a_command(screen: ScreenHandle, flags: &CommandFlags) -> Result<Stop> {
    let backing_out = flags.complete(
        "backing out; a second Ctrl-C quits at once, and leaves `ballast resume` or `ballast cancel` to finish",
    );
    catch(move |signal, stop| {
        if signal == Signal::TSTP {
            return screen
                .say(News::plain("a suspended run could not guard the disks, so it goes on; Ctrl-C backs out"));
        }
        // Once the run has ended, only a blocked summary can be keeping the process.
        if stop.is_asked() || !stop.ask(StopReason::Interrupt) {
            std::process::exit(Exit::Failed as i32);
        }
        screen.say(News::plain(&backing_out));
    })
}

pub(crate) fn for_a_service() -> Result<Stop> {
    catch(|signal, stop| match signal {
        Signal::TSTP => {}
        _ if stop.is_asked() => std::process::exit(Exit::Failed as i32),
        _ => _ = stop.ask(StopReason::Shutdown),
    })
}

/// A handler stays for the life of the process, so a dropped ssh session or a Ctrl-Z leaves no disk unguarded.
fn catch(handle: impl Fn(Signal, &Stop) + Send + 'static) -> Result<Stop> {
    let (runtime, stop) = (runtime()?, Stop::default());
    let _inside = runtime.enter();
    let listen = |kind: Signal| unix::signal(SignalKind::from_raw(kind.as_raw())).map_err(Error::Signals);
    let (mut interrupt, mut terminate, mut suspend) =
        (listen(Signal::INT)?, listen(Signal::TERM)?, listen(Signal::TSTP)?);
    drop(listen(Signal::HUP)?);
    let asked = stop.clone();
    runtime.spawn(async move {
        loop {
            let signal = tokio::select! {
                _ = interrupt.recv() => Signal::INT,
                _ = terminate.recv() => Signal::TERM,
                _ = suspend.recv() => Signal::TSTP,
            };
            handle(signal, &asked);
        }
    });
    Ok(stop)
}
