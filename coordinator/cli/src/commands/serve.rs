//! `ballast serve`

use std::time::Duration;

use ballast_runner::Service;

use crate::exit::{Exit, Result};
use crate::flags::{ListenFlags, PassFlags, positive_duration};

#[derive(Debug, clap::Args)]
pub(crate) struct Serve {
    /// The time between passes; an emergency or a broker's restart starts one sooner
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration)]
    interval: Duration,

    #[command(flatten)]
    flags: PassFlags,

    #[command(flatten)]
    endpoint: ListenFlags,
}

impl Serve {
    pub(super) fn run(&self) -> Result<Exit> {
        let service = self.flags.service()?;
        self.endpoint.open(&service, self.flags.command_flags(&service))?;
        // A cluster that is down is waited for.
        while !service.stop.is_asked() {
            match self.flags.open(&service)? {
                Ok(runner) => service.serve(&runner, self.interval)?,
                Err(_) => _ = service.stop.sleep(self.interval.min(Service::RETRY_INTERVAL)),
            }
        }
        tracing::info!("stopped");
        Ok(Exit::Done)
    }
}
