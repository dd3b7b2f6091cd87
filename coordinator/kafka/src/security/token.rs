//! Keeps an OAUTHBEARER token for half of its life.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;

use super::iam::Signer;
use super::oauth::Endpoint;
use super::{Denial, Secret};
use crate::Fault;

/// Less than a greeting may take, so that a silent issuer is not blamed on the broker.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// For a token that does not say how long it lives.
pub(super) const ASSUMED_LIFE: Duration = Duration::from_secs(60);

pub(super) type Extensions = Vec<(String, Secret)>;

pub(crate) struct Issuer {
    source: TokenSource,
    kept: Mutex<Option<Arc<Token>>>,
}

pub(super) enum TokenSource {
    Endpoint(Box<Endpoint>),
    Iam(Box<Signer>),
}

#[derive(Debug)]
pub(crate) struct Token {
    pub(crate) value: Secret,
    /// They go into the login beside the token.
    pub(crate) extensions: Extensions,
    pub(crate) expires: SystemTime,
    renew: SystemTime,
    accepted: AtomicBool,
    refused: AtomicBool,
}

impl Issuer {
    pub(super) fn new(source: TokenSource) -> Self {
        Self { source, kept: Mutex::default() }
    }

    /// `host` is any broker's. Callers wait for one another, so that many new connections cost one request.
    pub(crate) async fn token(&self, host: &str) -> Result<Arc<Token>, Fault> {
        let mut kept = self.kept.lock().await;
        kept.take_if(|token| token.refused.load(SeqCst));
        if let Some(token) = kept.as_ref().filter(|token| SystemTime::now() < token.renew) {
            return Ok(Arc::clone(token));
        }
        let fetched = match &self.source {
            TokenSource::Endpoint(endpoint) => endpoint.token().await,
            // AWS's futures are large, and every request's would hold one.
            TokenSource::Iam(signer) => Box::pin(signer.token(host)).await,
        };
        match fetched {
            Ok(token) => Ok(Arc::clone(kept.insert(Arc::new(token)))),
            Err(fault) => kept.clone().filter(|token| SystemTime::now() < token.expires).ok_or(fault),
        }
    }

    /// For a broker that will not take the token.
    pub(super) fn denial(&self) -> Denial {
        match self.source {
            TokenSource::Endpoint(_) => Denial::Token,
            TokenSource::Iam(_) => Denial::Iam,
        }
    }
}

impl Token {
    pub(super) fn new(value: Secret, extensions: Extensions, issued: SystemTime, life: Duration) -> Self {
        Self {
            value,
            extensions,
            expires: issued + life,
            // A broker ends a session with its token, so each must leave time for some work.
            renew: issued + life / 2,
            accepted: AtomicBool::new(false),
            refused: AtomicBool::new(false),
        }
    }

    /// Notes a broker's verdict, and returns whether any had accepted the token before.
    pub(super) fn judge(&self, accepted: bool) -> bool {
        self.refused.fetch_or(!accepted, SeqCst);
        self.accepted.fetch_or(accepted, SeqCst)
    }
}
