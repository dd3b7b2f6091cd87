//! The command line, as plain values.

use std::path::PathBuf;
use std::time::Duration;

use ballast_formats::units::BadValue;
use ballast_formats::units::parse_duration;
use ballast_help::{Group, footer, grouped};
use ballast_telemetry::{HostName, Listen, LogFormat};
use clap::{ArgGroup, Parser, Subcommand};

use crate::log_dirs::PathMap;
use crate::rates::WindowFlag;

/// Each holds a few descriptors, and no disk gains from more.
const MOST_THREADS: u8 = 64;
/// The machine is the broker's.
const MOST_DEFAULT_THREADS: usize = 8;

/// The flags that no group names come first.
const GROUPS: &[Group] = &[
    ("Log dirs", &["log-dir", "server-properties", "path-map"]),
    ("Output", &["json"]),
    ("Measuring the disks", &["rate-window", "full-scan-interval", "threads"]),
    ("Monitoring", &["metrics-listen", "allow-host", "log-format"]),
    ("Security", &["tls-cert", "tls-key", "client-ca", "token-file", "insecure"]),
    ("Timeouts", &["stall-timeout"]),
];
const SCANNING: [&str; 2] =
    ["ballast-agent scan --log-dir /var/lib/kafka", "ballast-agent scan --server-properties server.properties --json"];
const SERVING: [&str; 2] = [
    "ballast-agent serve --server-properties server.properties",
    "ballast-agent serve --log-dir /var/lib/kafka --listen 0.0.0.0:7645 \\\n    \
     --tls-cert agent.pem --tls-key agent.key --client-ca ca.pem",
];
const IN_PART: [(u8, &str); 1] = [(3, "done in part: something could not be read")];

/// Measures what fills a Kafka broker's disks, and only ever reads them
#[derive(Parser)]
#[command(version, max_term_width = 120, after_help = footer(&[SCANNING[0], SERVING[0]], &IN_PART))]
#[command(mut_subcommands = arranged)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show what fills each disk, largest folders first
    Scan {
        #[command(flatten)]
        source: Source,
        /// Print one JSON object instead of text
        #[arg(long)]
        json: bool,
        /// Also estimate each partition's write rate over the last 15 minutes, which takes longer
        #[arg(long)]
        rates: bool,
    },
    /// Keep measuring the disks, and stream the sizes to `ballast` over gRPC
    Serve {
        #[command(flatten)]
        source: Source,
        /// Where `ballast` reaches this agent; port 0 picks a free one
        #[arg(long, value_name = "ADDRESS", default_value_t = format!("127.0.0.1:{}", ballast_proto::DEFAULT_PORT))]
        listen: String,
        /// Where to serve /metrics, /healthz and /readyz [default: 127.0.0.1:7647]
        #[arg(long, value_name = "ADDRESS|off")]
        metrics_listen: Option<Listen>,
        /// Serve metrics to this host name too, such as a proxy's, besides localhost and IP addresses; may be repeated
        #[arg(long, value_name = "NAME")]
        allow_host: Vec<HostName>,
        /// Allow an address other than loopback without TLS and a login, where anyone who reaches it can read topic
        /// names and sizes
        #[arg(long)]
        insecure: bool,
        /// How often to look at every file again, and not only at those that Kafka can have changed
        #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
        full_scan_interval: Duration,
        /// The time that write rates and growth are averaged over, in which the agent looks 30 times
        #[arg(long, value_name = "DURATION|off", default_value = "15m")]
        rate_window: WindowFlag,
        /// How to write the log, which goes to standard error
        #[arg(long, value_name = "text|json", default_value = "text", hide_possible_values = true)]
        log_format: LogFormat,
        #[command(flatten)]
        security: Box<SecurityFlags>,
    },
    #[command(flatten)]
    Describe(ballast_help::Describe),
}

#[derive(clap::Args)]
pub(crate) struct SecurityFlags {
    /// Serve TLS with this PEM certificate, followed by its chain; renewed files need no restart
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// The certificate's PEM key, without a password
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,
    /// Require a client certificate from one of these PEM authorities
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) client_ca: Option<PathBuf>,
    /// Require the token that this file holds; needs --tls-cert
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
    #[arg(long, value_name = "N", value_parser = thread_count)]
    threads: Option<u8>,
}

fn arranged(command: clap::Command) -> clap::Command {
    let footer = match command.get_name() {
        "scan" => footer(&SCANNING, &IN_PART),
        "serve" => footer(&SERVING, &[]),
        "completions" => {
            footer(&["ballast-agent completions bash > ~/.local/share/bash-completion/completions/ballast-agent"], &[])
        }
        _ => return command,
    };
    grouped(command, GROUPS).after_help(footer)
}

impl Source {
    pub(crate) fn threads_for_each(&self, log_dirs: usize) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or(cores.div_ceil(log_dirs.max(1)).min(MOST_DEFAULT_THREADS), usize::from)
    }
}

#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error(transparent)]
    Unit(#[from] BadValue),
    #[error("{0:?} is not a count of threads; write 1 to {MOST_THREADS}")]
    Threads(String),
    #[error("every disk takes some time; write a duration above zero, such as 5s")]
    NoTime,
}

fn thread_count(input: &str) -> Result<u8, ValueError> {
    let count = input.parse().ok().filter(|count| (1..=MOST_THREADS).contains(count));
    count.ok_or_else(|| ValueError::Threads(input.to_owned()))
}

fn positive_duration(input: &str) -> Result<Duration, ValueError> {
    match parse_duration(input) {
        Ok(Duration::ZERO) => Err(ValueError::NoTime),
        parsed => Ok(parsed?),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_keeps_the_rules_of_help() {
        assert_eq!(ballast_test_support::help_faults(Args::command(), GROUPS), [""; 0]);
    }
}
