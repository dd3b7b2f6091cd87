//! Tells a webhook of runs, needs and proposals. Nothing here fails a run or a pass, or waits for the network.

mod address;
mod passes;
mod sender;

use std::sync::Mutex;

use ballast_autopilot::{Step, Told};
use ballast_render::{Event, RunSummary};
use ballast_store::Run;

pub use self::address::{AddressError, WebhookAddress};
use self::sender::{Patience, Sender};
use crate::control::this_process;
use crate::{Runner, StateStore};

/// Dropping it waits a few seconds at most for the events that are still queued.
pub struct Webhook {
    sender: Sender,
    cluster_id: Option<String>,
    driver: Driver,
    /// What passes have told, for as long as that cannot be stored.
    unstored: Mutex<Option<Told>>,
}

/// Who drives this process's runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Person,
    Passes,
}

impl Webhook {
    /// `address` and `warn` are called on the webhook's own thread.
    pub fn start(
        address: impl FnOnce() -> Result<WebhookAddress, AddressError> + Send + 'static,
        cluster_id: Option<&str>,
        driver: Driver,
        warn: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let sender = Sender::start(address, warn, Patience::USUAL);
        Self { sender, cluster_id: cluster_id.map(str::to_owned), driver, unstored: Mutex::default() }
    }
}

impl<C, S: StateStore> Runner<C, S> {
    /// For a run that has just been stored. `step` is None for a person's.
    pub(crate) fn tell_of_start(&self, run: &Run, step: Option<&Step>) {
        self.tell(Event::RunStarted { run: run.folder.number(), job: run.state.job(), step });
    }

    /// To be asked before the run is driven, and called afterwards. One that had already ended does not end again.
    pub(crate) fn end_teller<'a>(&'a self, run: &Run) -> impl Fn(&RunSummary) + use<'a, C, S> {
        let (run, had_ended) = (run.folder.number(), run.state.is_finished());
        // Passes take a failed run up again and again, so they tell of it by their memory.
        let tells_of_failure = self.webhook.as_ref().is_some_and(|webhook| webhook.driver == Driver::Person);
        move |summary| match summary.has_failed() {
            true if tells_of_failure => self.tell(Event::RunFailed { run, summary }),
            false if !had_ended && summary.is_finished() => self.tell(Event::RunEnded { run, summary }),
            _ => {}
        }
    }

    fn tell(&self, event: Event<'_>) {
        let Some(Webhook { sender, cluster_id, .. }) = &self.webhook else { return };
        let id = format!("{:032x}", fastrand::u128(..));
        sender.send(
            event.name(),
            event.json(&id, self.state.local.now(), (cluster_id.as_deref(), &this_process()), &self.flags).to_string(),
        );
    }
}
