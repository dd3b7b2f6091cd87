//! Where the metrics go: to the port of `serve`, or the file of `run`.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use ballast_formats::text::printable;
use ballast_render::CommandFlags;
use ballast_runner::{PageCache, PassReport, Runner, Service, runtime};
use ballast_telemetry::{Endpoint, HostName, Listen};
use tracing::{error, info};

use crate::exit::{Failure, Result};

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
    pub(crate) fn open(&self, service: &Service, flags: CommandFlags) -> Result<()> {
        let chosen = Endpoint::choose("--listen", self.listen, DEFAULT_PORT, self.insecure);
        let Some(endpoint) = chosen.map_err(Failure::bad_input)? else { return Ok(()) };
        let Some((listener, address)) = endpoint.bind().map_err(Failure::failed)? else { return Ok(()) };
        service.monitor.go_public(PageCache::new(service.settings.policy.options.clone(), flags));
        runtime()?.spawn(ballast_telemetry::serve(listener, self.allow_host.clone(), service.monitor.clone()));
        info!("listening on {address}");
        Ok(())
    }
}

impl MetricsFile {
    /// Makes a pass, and keeps the file fresh while it lasts.
    pub(crate) fn pass(&self, service: &Service, runner: &Runner) -> Result<PassReport> {
        let (Some(path), monitor) = (&self.metrics_file, &service.monitor) else { return Ok(service.pass(runner)) };
        // A fault that lasts is reported once, by the last write.
        let refreshed = || drop(replace(path, &monitor.exposition().into_text()));
        let watcher = runner.cluster.disk_watcher(runner.access.settings()?);
        let report = monitor.during(runner, &watcher, refreshed, || service.pass(runner));
        monitor.read_journal(&runner.state);
        Ok(report)
    }

    /// Returns false if it failed. That never holds up a pass, since the disk may be the very one that is full.
    pub(crate) fn write(&self, service: &Service) -> bool {
        let Some(path) = &self.metrics_file else { return true };
        let complain = |cause: &io::Error| {
            let fault = format!("cannot write {}: {cause}", path.display());
            error!("{}; give --metrics-file a file in a folder that this user may write to", printable(&fault));
        };
        replace(path, &service.monitor.exposition().into_text()).inspect_err(complain).is_ok()
    }
}

/// The collector runs as another user, and reads every `*.prom`, which the draft's name is not.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_permissions(Permissions::from_mode(0o644))?;
    file.commit()
}
