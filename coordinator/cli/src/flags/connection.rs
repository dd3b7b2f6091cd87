//! How to reach a live cluster.

use std::path::PathBuf;
use std::time::Duration;

use ballast_formats::units::parse_duration;
use ballast_kafka::{Client, ClientConfig};

use crate::exit::{Failure, Result};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct Connection {
    /// Any broker of the cluster, or several with commas between
    #[arg(long, value_name = "HOST:PORT")]
    pub bootstrap_server: Option<String>,

    /// A Kafka client properties file, as for Kafka's own tools
    #[arg(long, value_name = "FILE")]
    pub command_config: Option<PathBuf>,

    /// How long to wait for an answer [default: 30s for a broker, 15s for an agent]
    #[arg(long, value_name = "DURATION", value_parser = timeout)]
    pub timeout: Option<Duration>,
}

impl Connection {
    pub(crate) async fn connect(&self) -> Result<Client> {
        let Some(bootstrap) = &self.bootstrap_server else {
            return Err(Failure::bad_input("no cluster is named; give --bootstrap-server HOST:PORT"));
        };
        let mut config = ClientConfig::new(bootstrap, self.command_config.as_deref())
            .map_err(|error| Failure::either(error.is_bad_input(), error))?;
        config.timeout = self.timeout.unwrap_or(config.timeout);
        Client::connect(config).await.map_err(|error| Failure::either(error.is_bad_input(), error))
    }
}

/// Runs work that needs the network. Commands that read only files never start a runtime.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new().map_err(|error| {
        Failure::failed(format!(
            "cannot start the network threads: {error}; raise the limits on threads and open files"
        ))
    })?;
    let result = runtime.block_on(work);
    // A name look-up that hangs must not outlast the time limit that gave up on it.
    runtime.shutdown_background();
    result
}

fn timeout(input: &str) -> std::result::Result<Duration, String> {
    match parse_duration(input) {
        Ok(Duration::ZERO) => Err(format!("{input:?} leaves no time to answer; write a longer one, such as 30s")),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
