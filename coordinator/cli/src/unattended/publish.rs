//! The two ways out for the board: the port of `serve`, and the file of `run`.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use ballast_formats::text::printable;
use ballast_telemetry::{Endpoint, HostName, Listen};
use tracing::{error, info};

use super::pinboard::Pinboard;
use super::{Outcome, Pilot};
use crate::exit::{Failure, Result};
use crate::flags::runtime;
use crate::link::Link;

const DEFAULT_PORT: u16 = 7646;

#[derive(Debug, clap::Args)]
pub(crate) struct ListenFlags {
    /// Where to serve the status page, /metrics, /healthz and /readyz; port 0 picks a free one [default: 127.0.0.1:7646]
    #[arg(long, value_name = "ADDRESS|off")]
    listen: Option<Listen>,

    /// Answer to this host name too, such as a proxy's, besides localhost and IP addresses; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<HostName>,

    /// Allow an address other than loopback, where anyone who reaches it can read topics, brokers and sizes
    #[arg(long)]
    insecure: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct MetricsFile {
    /// Keep metrics in this file, for node_exporter's text-file collector
    #[arg(long, value_name = "FILE")]
    metrics_file: Option<PathBuf>,
}

impl ListenFlags {
    /// Returns whether it listens.
    pub(crate) fn open(&self, pilot: &Pilot<'_>) -> Result<bool> {
        let chosen = Endpoint::choose("--listen", self.listen, DEFAULT_PORT, self.insecure);
        let Some(endpoint) = chosen.map_err(Failure::bad_input)? else { return Ok(false) };
        let Some((listener, address)) = endpoint.bind().map_err(Failure::failed)? else { return Ok(false) };
        pilot.monitor.go_public(Pinboard::new(
            pilot.policy.options.clone(),
            pilot.flags.status_flags(),
            pilot.command_flags(),
        ));
        runtime()?.spawn(ballast_telemetry::serve(listener, self.allow_host.clone(), pilot.monitor.clone()));
        info!("listening on {address}");
        Ok(true)
    }
}

impl MetricsFile {
    /// Makes a pass, and keeps the file fresh while it lasts.
    pub(crate) fn pass(&self, pilot: &Pilot<'_>, link: &Link) -> Outcome {
        let (Some(path), monitor) = (&self.metrics_file, &pilot.monitor) else { return pilot.pass(link) };
        // A fault that lasts is reported once, by the last write.
        let refreshed = || drop(replace(path, &monitor.sheet().into_text()));
        let outcome = monitor.during(link, &link.lookout(pilot.settings()), refreshed, || pilot.pass(link));
        monitor.read_journal(&link.store);
        outcome
    }

    /// Returns false if it failed. That never holds up a pass, since the disk may be the very one that is full.
    pub(crate) fn write(&self, pilot: &Pilot<'_>) -> bool {
        let Some(path) = &self.metrics_file else { return true };
        let complain = |cause: &io::Error| {
            let fault = format!("cannot write {}: {cause}", path.display());
            error!("{}; give --metrics-file a file in a folder that this user may write to", printable(&fault));
        };
        replace(path, &pilot.monitor.sheet().into_text()).inspect_err(complain).is_ok()
    }
}

/// The collector runs as another user, and reads every `*.prom`, which the draft's name is not.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_permissions(Permissions::from_mode(0o644))?;
    file.commit()
}
