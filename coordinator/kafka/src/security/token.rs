//! Keeps an OAUTHBEARER token for half of its life.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, timeout_at};

use super::iam::Signer;
use super::oauth::Endpoint;
use super::{Denial, Secret};
use crate::Fault;

/// Less than a greeting may take, so that a silent issuer is not blamed on the broker.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// For new credentials, while the old ones still work.
pub(super) const RENEWAL_WAIT: Duration = Duration::from_secs(1);
/// Between attempts to renew a token that still works.
const RENEWAL_PAUSE: Duration = Duration::from_secs(15);
/// For a token that does not say how long it lives.
pub(super) const ASSUMED_LIFE: Duration = Duration::from_secs(60);

pub(super) type Extensions = Vec<(String, Secret)>;

pub(crate) struct Issuer {
    source: TokenSource,
    kept: Mutex<Option<Arc<Token>>>,
    /// Held during a request, so that many new connections cost one.
    turn: Arc<tokio::sync::Mutex<()>>,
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
    renewal_began: Mutex<Option<Instant>>,
    accepted: AtomicBool,
    refused: AtomicBool,
}

impl Issuer {
    pub(super) fn new(source: TokenSource) -> Arc<Self> {
        Arc::new(Self { source, kept: Mutex::default(), turn: Arc::default() })
    }

    /// `host` is any broker's.
    pub(crate) async fn token(self: &Arc<Self>, host: &str) -> Result<Arc<Token>, Fault> {
        let Some(token) = self.valid_token() else {
            let _turn = self.turn.lock().await;
            return match self.valid_token() {
                Some(token) => Ok(token),
                None => self.fetch(host).await,
            };
        };
        if SystemTime::now() < token.renew {
            return Ok(token);
        }
        // An issuer that hangs must not hold up a run's guard while the old token still works.
        let began = self.start_renewal(&token, host);
        drop(timeout_at(began + RENEWAL_WAIT, self.turn.lock()).await);
        Ok(self.valid_token().unwrap_or(token))
    }

    fn valid_token(&self) -> Option<Arc<Token>> {
        locked(&self.kept).clone().filter(|token| !token.refused.load(SeqCst) && SystemTime::now() < token.expires)
    }

    /// Returns when the last attempt began. It outlives its caller, who may have a shorter time limit.
    fn start_renewal(self: &Arc<Self>, token: &Token, host: &str) -> Instant {
        let (mut began, now) = (locked(&token.renewal_began), Instant::now());
        if began.is_none_or(|began| now >= began + RENEWAL_PAUSE)
            && let Ok(turn) = Arc::clone(&self.turn).try_lock_owned()
        {
            *began = Some(now);
            let (this, host) = (Arc::clone(self), host.to_owned());
            tokio::spawn(async move { drop((this.fetch(&host).await, turn)) });
        }
        began.unwrap_or(now)
    }

    async fn fetch(&self, host: &str) -> Result<Arc<Token>, Fault> {
        let token = match &self.source {
            TokenSource::Endpoint(endpoint) => endpoint.token().await?,
            // AWS's futures are large, and every request's would hold one.
            TokenSource::Iam(signer) => Box::pin(signer.token(host)).await?,
        };
        Ok(Arc::clone(locked(&self.kept).insert(Arc::new(token))))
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
            renewal_began: Mutex::default(),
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

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::security::Login;
    use crate::security::tests::read_with;

    #[tokio::test]
    async fn an_aged_token_is_used_while_one_request_for_the_next_hangs() {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let settings = format!(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.client.id=i\n\
             sasl.oauthbearer.client.secret=s\nsasl.oauthbearer.token.endpoint.url=http://{}/t",
            silent.local_addr().unwrap()
        );
        let Some(Login::Token(issuer)) = read_with(&settings, &[]).unwrap().login else { panic!("no issuer") };
        let hour = Duration::from_secs(3600);
        let aged = Token::new(Secret("old".to_owned()), Vec::new(), SystemTime::now() - 2 * hour, 3 * hour);
        *locked(&issuer.kept) = Some(Arc::new(aged));
        for _ in 0..20 {
            assert_eq!(issuer.token("a").await.unwrap().value.expose(), "old");
        }
        assert!(issuer.turn.try_lock().is_err(), "the request was waited for");
        silent.set_nonblocking(true).unwrap();
        assert!(silent.incoming().map_while(Result::ok).count() <= 1);
    }
}
