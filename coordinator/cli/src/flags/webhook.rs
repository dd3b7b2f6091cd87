//! The webhook that is told of runs, needs and proposals.

use std::path::PathBuf;

use ballast_formats::text::printable;
use ballast_runner::{Driver, Runner, Webhook, WebhookAddress};

use crate::exit::{Failure, Result};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct WebhookFlag {
    /// Post events, such as a run's start and end, to the address that this file holds
    #[arg(long, value_name = "FILE")]
    webhook_file: Option<PathBuf>,
}

impl WebhookFlag {
    /// A bad file is refused before `open` waits for a cluster.
    pub(crate) fn add_to(&self, driver: Driver, open: impl FnOnce() -> Result<Runner>) -> Result<Runner> {
        let address = self.webhook_file.as_deref().map(WebhookAddress::read).transpose().map_err(Failure::bad_input)?;
        let warn = move |text: &str| match driver {
            Driver::Person => output::warning(text),
            Driver::Passes => tracing::warn!("{}", printable(text)),
        };
        let runner = open()?;
        let webhook = address.map(|address| Webhook::start(|| Ok(address), runner.cluster.cluster_id(), driver, warn));
        Ok(Runner { webhook, ..runner })
    }

    /// The file is read beside the work, so one that is bad or hangs never keeps a person from backing out.
    pub(crate) fn add_if_usable(&self, runner: Runner) -> Runner {
        let (id, path) = (runner.cluster.cluster_id(), self.webhook_file.clone());
        let start =
            |path: PathBuf| Webhook::start(move || WebhookAddress::read(&path), id, Driver::Person, output::warning);
        Runner { webhook: path.map(start), ..runner }
    }
}
