//! How to reach a live cluster.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ballast_kafka::ClientConfig;
use ballast_render::CommandFlags;
use ballast_runner::{Error, KafkaLink, ShowProgress};

use super::values::positive_duration;
use crate::exit::{Failure, Result};

#[derive(Debug, Default, Clone, clap::Args)]
pub(crate) struct Connection {
    /// A TOML file of defaults for the flags [default: $BALLAST_CONFIG, or /etc/ballast/ballast.toml if it exists]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Any broker of the cluster, or several with commas between
    #[arg(long, value_name = "HOST:PORT")]
    pub bootstrap_server: Option<String>,

    /// A Kafka client properties file, as for Kafka's own tools
    #[arg(long, value_name = "FILE")]
    pub command_config: Option<PathBuf>,

    /// How long to wait for an answer [default: 30s for a broker, 15s for an agent]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    pub timeout: Option<Duration>,

    /// The `bootstrap.servers` of the `--command-config` file, once it has been read for them.
    #[arg(skip)]
    pub servers_in_file: Arc<OnceLock<String>>,
}

impl Connection {
    pub(super) fn connect(&self, show_progress: ShowProgress) -> Result<KafkaLink> {
        let config = match (&self.bootstrap_server, self.command_config.as_deref()) {
            (Some(bootstrap), file) => ClientConfig::new(bootstrap, file),
            (None, Some(file)) => ClientConfig::from_file(file),
            (None, None) => return Err(Failure::bad_input("no cluster is named; give --bootstrap-server HOST:PORT")),
        };
        let mut config = config.map_err(Error::from)?;
        self.servers_in_file.get_or_init(|| config.bootstrap_servers());
        config.timeout = self.timeout.unwrap_or(config.timeout);
        Ok(KafkaLink::connect(config, show_progress)?)
    }

    /// A `--command-config` file may name the brokers.
    pub(crate) fn may_name_cluster(&self) -> bool {
        self.bootstrap_server.is_some() || self.command_config.is_some()
    }

    /// Kafka's own tools need the flag even when the file names the brokers.
    pub(crate) fn servers(&self) -> Option<String> {
        self.bootstrap_server.clone().or_else(|| self.servers_in_file.get().cloned())
    }

    /// Adds these flags. A suggested command needs `--config` too, for the state dir and the exclusions.
    pub(super) fn add_to(&self, flags: CommandFlags, path: fn(&Path) -> String) -> CommandFlags {
        let given = [
            ("--config", self.config.as_deref().map(path)),
            ("--bootstrap-server", self.servers()),
            ("--command-config", self.command_config.as_deref().map(path)),
            ("--timeout", self.timeout.map(|timeout| format!("{timeout:?}"))),
        ];
        flags.with(given.into_iter().filter_map(|(flag, value)| Some((flag, value?))))
    }
}
