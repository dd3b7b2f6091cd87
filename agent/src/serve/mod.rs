//! The `serve` command: the port, the services on it, and the process's life under a service manager.

mod chunks;
mod metrics;
mod port;
mod security;
mod service;

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use ballast_proto::DEFAULT_PORT;
use ballast_telemetry::{Endpoint, HostName, Listen};
use sd_notify::NotifyState;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use self::metrics::Metrics;
pub(crate) use self::security::Security;
use self::service::Service;
use crate::measure::{Depth, Scanner};
use crate::outcome::{Exit, Failure, warn};
use crate::rates::{Rates, Window};

const DEFAULT_METRICS_PORT: u16 = 7647;

pub(crate) fn listen_address(listen: &str, may_be_remote: bool) -> Result<SocketAddr, Failure> {
    let without_port = listen.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, DEFAULT_PORT));
    let Some(address) = without_port.ok().or_else(|| listen.to_socket_addrs().ok()?.next()) else {
        return Err(Failure::BadInput(format!(
            "--listen: {listen:?} is not an address; write a host and a port, such as 127.0.0.1:{DEFAULT_PORT}"
        )));
    };
    if !may_be_remote && !address.ip().to_canonical().is_loopback() {
        return Err(Failure::BadInput(format!(
            "--listen {listen} would show topic names and sizes to anyone who can reach it; \
             give --tls-cert and --tls-key with --client-ca or --token-file, \
             or add --insecure if the network is trusted"
        )));
    }
    Ok(address)
}

pub(crate) fn metrics_endpoint(listen: Option<Listen>, insecure: bool) -> Result<Option<Endpoint>, Failure> {
    Endpoint::choose("--metrics-listen", listen, DEFAULT_METRICS_PORT, insecure).map_err(Failure::bad_input)
}

pub(crate) async fn run(
    scanner: Scanner,
    rate_window: Option<Window>,
    address: SocketAddr,
    security: Security,
    metrics: Option<Endpoint>,
    host_names: Vec<HostName>,
) -> Result<Exit, Failure> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::cannot_start)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::cannot_start)?;
    // A stop waits for nothing: a stream may never end, and its client can tell a cut report by the missing end.
    tokio::select! {
        failure = serve(Arc::new(scanner), rate_window, address, security, metrics, host_names) => failure?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    notify(NotifyState::Stopping);
    Ok(Exit::Done)
}

async fn serve(
    scanner: Arc<Scanner>,
    rate_window: Option<Window>,
    address: SocketAddr,
    security: Security,
    metrics: Option<Endpoint>,
    host_names: Vec<HostName>,
) -> Result<(), Failure> {
    // A missing or hung dir does not stop the agent: that is just what it is there to report.
    let first_look = scanner.report(Depth::DisksOnly).await.map_err(Failure::bad_input)?;
    let cannot_listen =
        |cause| Failure::Failed(format!("cannot listen on {address}: {cause}; choose another address with --listen"));
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let bound = listener.local_addr().map_err(cannot_listen)?;
    let rates = Arc::new(Rates::start(&scanner, rate_window).map_err(Failure::cannot_start)?);
    tokio::spawn(Arc::clone(&rates).keep_looking(Arc::clone(&scanner)));
    let service = Service::new(Arc::clone(&scanner), rates);
    info!("listening on {bound}");
    let metrics = metrics.map_or(Ok(None), Endpoint::bind).map_err(|error| Failure::Failed(error.to_string()))?;
    if let Some((listener, address)) = metrics {
        info!("metrics listening on {address}");
        tokio::spawn(ballast_telemetry::serve(listener, host_names, Metrics(scanner)));
    }
    service.log_new_problems(&first_look, Depth::DisksOnly);
    let routes = port::routes(service).await.map_err(|cause| Failure::Failed(format!("cannot start: {cause}")))?;
    notify(NotifyState::Ready);
    tokio::spawn(feed_watchdog());
    let served = port::serve(listener, routes, security).await;
    served.map_err(|cause| Failure::Failed(format!("stopped serving on {bound}: {cause}")))
}

/// Runs on the thread that serves requests, and so stops if that does. A hung disk does not stop it, since a restart
/// would not help.
async fn feed_watchdog() {
    let Some(deadline) = sd_notify::watchdog_enabled() else { return };
    loop {
        notify(NotifyState::Watchdog);
        tokio::time::sleep(deadline / 3).await;
    }
}

fn notify(state: NotifyState) {
    if let Err(cause) = sd_notify::notify(&[state]) {
        warn(format_args!("cannot reach the service manager: {cause}; check NOTIFY_SOCKET"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_insecure() {
        for listen in ["127.0.0.1:0", "127.8.8.8", "[::1]:1", "::1", "[::ffff:127.0.0.1]:1"] {
            assert!(listen_address(listen, false).is_ok(), "{listen}");
        }
        for listen in ["0.0.0.0:7645", "[::]:7645", "192.0.2.1"] {
            assert!(listen_address(listen, false).is_err() && listen_address(listen, true).is_ok(), "{listen}");
        }
    }
}
