//! How to reach a live cluster.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use ballast_formats::text::shell_word;
use ballast_kafka::{Client, ClientConfig};
use tokio::runtime::Runtime;

use super::positive_duration;
use crate::exit::{Failure, Result};

#[derive(Debug, Clone, clap::Args)]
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
    pub(crate) async fn connect(&self) -> Result<Client> {
        let config = match (&self.bootstrap_server, self.command_config.as_deref()) {
            (Some(bootstrap), file) => ClientConfig::new(bootstrap, file),
            (None, Some(file)) => ClientConfig::from_file(file),
            (None, None) => return Err(Failure::bad_input("no cluster is named; give --bootstrap-server HOST:PORT")),
        };
        let mut config = config.map_err(|error| Failure::either(error.is_bad_input(), error))?;
        self.servers_in_file.get_or_init(|| config.bootstrap_servers());
        config.timeout = self.timeout.unwrap_or(config.timeout);
        Client::connect(config).await.map_err(|error| Failure::either(error.is_bad_input(), error))
    }

    /// A `--command-config` file may name the brokers.
    pub(crate) fn may_name_cluster(&self) -> bool {
        self.bootstrap_server.is_some() || self.command_config.is_some()
    }

    /// Kafka's own tools need the flag even when the file names the brokers.
    pub(crate) fn servers(&self) -> Option<String> {
        self.bootstrap_server.clone().or_else(|| self.servers_in_file.get().cloned())
    }

    /// These flags again, for a command that Ballast suggests.
    pub(crate) fn words(&self) -> Vec<String> {
        let timeout = self.timeout.iter().flat_map(|timeout| ["--timeout".to_owned(), format!("{timeout:?}")]);
        let config = self.config_pair().into_iter().flat_map(|(flag, file)| [flag.to_owned(), file]);
        config.chain(self.stock_words()).chain(timeout).collect()
    }

    /// A suggested command needs the file too, for the state dir and the exclusions.
    pub(crate) fn config_pair(&self) -> Option<(&'static str, String)> {
        self.config.as_ref().map(|file| ("--config", file.to_string_lossy().into_owned()))
    }

    /// [`Self::stock_words`], quoted for a shell.
    pub(crate) fn stock_flags(&self) -> String {
        self.stock_words().iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
    }

    /// Those that Kafka's own tools take too.
    pub(crate) fn stock_words(&self) -> Vec<String> {
        let config = self.command_config.as_ref().map(|file| file.to_string_lossy().into_owned());
        let flags = [("--bootstrap-server", self.servers()), ("--command-config", config)];
        flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect()
    }
}

/// Never shut down, since that would wait for a name look-up that hangs. Commands that read only files never start it.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(Runtime::new);
    RUNTIME.as_ref().map_err(|error| {
        Failure::failed(format!(
            "cannot start the network threads: {error}; raise the limits on threads and open files"
        ))
    })
}
