//! The command line, as plain values.

use std::path::PathBuf;
use std::time::Duration;

use ballast_formats::units::parse_duration;
use ballast_telemetry::{Listen, LogFormat};
use clap::{ArgGroup, Parser, Subcommand};

use crate::log_dirs::PathMap;
use crate::rates::WindowFlag;

/// Each holds a few descriptors, and no disk gains from more.
const MOST_THREADS: i64 = 64;
/// The machine is the broker's.
const MOST_DEFAULT_THREADS: usize = 8;

/// Measures what fills a Kafka broker's disks. It only reads them.
#[derive(Parser)]
#[command(version)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print what fills each disk, largest folders first
    #[command(after_help = "Exit status: 0 done, 1 failed, 2 bad usage or input, 3 something could not be read.")]
    Scan {
        #[command(flatten)]
        source: Source,
        /// Print one JSON object, with sizes in bytes
        #[arg(long)]
        json: bool,
        /// Estimate each partition's write rate over the last 15 minutes, from record timestamps. It takes longer
        #[arg(long)]
        rates: bool,
    },
    /// Stream reports to `ballast` over gRPC
    Serve {
        #[command(flatten)]
        source: Source,
        /// Where to listen; port 0 picks a free one
        #[arg(long, value_name = "ADDRESS", default_value_t = format!("127.0.0.1:{}", ballast_proto::DEFAULT_PORT))]
        listen: String,
        /// Where to serve /metrics, /healthz and /readyz [default: 127.0.0.1:7647]
        #[arg(long, value_name = "ADDRESS|off")]
        metrics_listen: Option<Listen>,
        /// Allow an address other than loopback without TLS and a login. Anyone who can reach it can read topic names
        /// and sizes
        #[arg(long)]
        insecure: bool,
        /// How often to look at every file again. In between, only those that Kafka can have changed are looked at
        #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
        full_scan_interval: Duration,
        /// The time that write rates and growth are averaged over. The agent looks 30 times in it, unasked
        #[arg(long, value_name = "DURATION|off", default_value = "15m")]
        rate_window: WindowFlag,
        /// How to write the log, which goes to standard error
        #[arg(long, value_name = "text|json", default_value = "text", hide_possible_values = true)]
        log_format: LogFormat,
        #[command(flatten)]
        security: SecurityFlags,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Security (renewed files are picked up without a restart)")]
pub(crate) struct SecurityFlags {
    /// Serve TLS with this PEM certificate, followed by its chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// The certificate's PEM key, without a password
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,
    /// Require a client certificate from one of these PEM authorities
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) client_ca: Option<PathBuf>,
    /// Require the token that this file holds; needs TLS
    #[arg(long, value_name = "FILE")]
    pub(crate) token_file: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("dirs").required(true)))]
pub(crate) struct Source {
    /// A log dir, by the path that Kafka uses; give several with spaces or commas
    #[arg(long, value_name = "DIR", group = "dirs", num_args = 1.., value_delimiter = ',')]
    pub(crate) log_dir: Vec<String>,
    /// Take the log dirs from the broker's configuration
    #[arg(long, value_name = "FILE", group = "dirs")]
    pub(crate) server_properties: Option<PathBuf>,
    /// Read what Kafka sees under the path KAFKA from the path LOCAL, as in a container; may be repeated
    #[arg(long, value_name = "KAFKA=LOCAL")]
    pub(crate) path_map: Vec<PathMap>,
    /// Report a log dir as hung once it has made no progress for this long
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = positive_duration)]
    pub(crate) stall_timeout: Duration,
    /// Threads for a full scan of each log dir [default: the cores, shared among the log dirs; at most 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MOST_THREADS))]
    threads: Option<u8>,
}

impl Source {
    pub(crate) fn threads_for_each(&self, log_dirs: usize) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or(cores.div_ceil(log_dirs.max(1)).min(MOST_DEFAULT_THREADS), usize::from)
    }
}

fn positive_duration(input: &str) -> Result<Duration, String> {
    match parse_duration(input) {
        Ok(Duration::ZERO) => Err("every disk takes some time; write a duration above zero, such as 5s".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
