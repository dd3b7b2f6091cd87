//! Who may use the port, by files that may be renewed while it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ballast_formats::text::read_bytes;
use ballast_transport::secrets::{self, Token};
use tokio::sync::watch;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::server::WebPkiClientVerifier;

use crate::args::SecurityFlags;
use crate::outcome::{Failure, warn};

/// The files are small and in the page cache, and their owner may wait to see a renewal work.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

/// The last that could be read in full.
pub(super) type Latest<T> = watch::Receiver<T>;

pub(crate) struct Security {
    pub(super) tls: Option<Latest<Arc<ServerConfig>>>,
    pub(super) token: Option<Latest<Token>>,
}

impl SecurityFlags {
    /// Whether the port is both encrypted and closed to strangers.
    pub(crate) fn guard_the_port(&self) -> bool {
        self.tls_cert.is_some() && (self.client_ca.is_some() || self.token_file.is_some())
    }
}

impl Security {
    pub(crate) fn start(flags: SecurityFlags) -> Result<Self, Failure> {
        let SecurityFlags { tls_cert, tls_key, client_ca, token_file } = flags;
        if tls_cert.is_none() && token_file.is_some() {
            return Err(Failure::bad_input(
                "without TLS the token could be read off the network; give --tls-cert and --tls-key with --token-file",
            ));
        }
        let tls = tls_cert.zip(tls_key).map(|(cert, key)| {
            let files = [&cert, &key].into_iter().chain(&client_ca).cloned().collect();
            follow("certificates", files, move || server_config(&cert, &key, client_ca.as_deref()))
        });
        let token = token_file.map(|file| follow("token", vec![file.clone()], move || Token::read(&file)));
        Ok(Self { tls: tls.transpose()?, token: token.transpose()? })
    }
}

fn server_config(cert: &Path, key: &Path, client_ca: Option<&Path>) -> Result<Arc<ServerConfig>, secrets::Error> {
    let clients = match client_ca {
        Some(ca) => WebPkiClientVerifier::builder_with_provider(secrets::authorities(ca)?, secrets::provider()).build(),
        None => Ok(WebPkiClientVerifier::no_client_auth()),
    };
    let mut config = ServerConfig::builder_with_provider(secrets::provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients?)
        .with_cert_resolver(secrets::identity(cert, key)?);
    config.alpn_protocols = vec![secrets::ALPN.to_vec()];
    Ok(Arc::new(config))
}

/// Loads now, and again whenever the files' contents change. That has a thread of its own, since a file may hang.
fn follow<T: Send + Sync + 'static>(
    what: &'static str,
    files: Vec<PathBuf>,
    load: impl Fn() -> Result<T, secrets::Error> + Send + 'static,
) -> Result<Latest<T>, Failure> {
    let contents = move || Vec::from_iter(files.iter().map(|file| read_bytes(file, secrets::LARGEST_FILE).ok()));
    let mut seen = contents();
    let (publish, latest) = watch::channel(load().map_err(Failure::bad_input)?);
    let renew = move || {
        let mut has_failed = false;
        loop {
            thread::sleep(RENEWAL_INTERVAL);
            let has_changed = std::mem::replace(&mut seen, contents()) != seen;
            if !has_changed && !has_failed {
                continue;
            }
            let loaded = load();
            has_failed = loaded.is_err();
            match loaded {
                Ok(renewed) => {
                    publish.send_replace(renewed);
                    tracing::info!("now using the renewed {what}");
                }
                Err(cause) if has_changed => warn(format_args!("keeping the old {what}: {cause}")),
                Err(_) => {}
            }
        }
    };
    thread::Builder::new().name("renew".to_owned()).spawn(renew).map_err(Failure::cannot_start)?;
    Ok(latest)
}
