//! Logs in over a new connection.

use std::sync::Arc;
use std::time::Duration;

use ballast_formats::text::printable;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest};
use kafka_protocol::protocol::StrBytes;
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};

use super::kerberos::{Exchange, Kerberos};
use super::{Denial, Login, Secret, Token};
use crate::connection::Connection;
use crate::{Code, Fault};

/// Kafka stores at most 16384. A broker that asks for far more would only stall the client.
const MOST_SCRAM_ITERATIONS: u32 = 100_000;

/// What one login shows to one broker.
pub(crate) enum Proof<'a> {
    Password { user: &'a Secret, password: &'a Secret },
    Token { token: Arc<Token>, if_refused: Denial },
    Ticket { kerberos: &'a Kerberos, exchange: Exchange, first: Vec<u8> },
}

impl<'a> Proof<'a> {
    pub(crate) async fn get(login: &'a Login, host: &str) -> Result<Self, Fault> {
        Ok(match login {
            Login::Password { user, password, .. } => Self::Password { user, password },
            Login::Token(issuer) => Self::Token { token: issuer.token(host).await?, if_refused: issuer.denial() },
            Login::Kerberos(kerberos) => {
                let (exchange, first) = kerberos.start(host).await?;
                Self::Ticket { kerberos, exchange, first }
            }
        })
    }
}

/// Returns how long the broker will honour the login, if it sets a limit.
pub(crate) async fn log_in(
    connection: &mut Connection,
    asked: &'static str,
    proof: Proof<'_>,
) -> Result<Option<Duration>, Fault> {
    if let Some(offered) = handshake(connection, asked).await? {
        return Err(Denial::Mechanism { asked, offered }.into());
    }
    let last = match proof {
        Proof::Password { user, password } if asked == "PLAIN" => {
            let message = format!("\0{}\0{}", user.expose(), password.expose());
            step(connection, message.into()).await?.ok_or(Denial::Password(asked))?
        }
        Proof::Password { user, password } => scram(connection, asked, user, password).await?,
        Proof::Token { token, if_refused } => bearer(connection, &token, if_refused).await?,
        Proof::Ticket { kerberos, exchange, first } => gssapi(connection, kerberos, exchange, first).await?,
    };
    Ok(u64::try_from(last.session_lifetime_ms).ok().filter(|&ms| ms > 0).map(Duration::from_millis))
}

/// None unless the listener demands SASL. The broker closes the connection afterwards.
pub(crate) async fn offered_mechanisms(connection: &mut Connection) -> Option<String> {
    handshake(connection, "NONE").await.ok().flatten()
}

/// Returns the listener's mechanisms if this is not among them.
async fn handshake(connection: &mut Connection, mechanism: &'static str) -> Result<Option<String>, Fault> {
    let version = connection.version_of::<SaslHandshakeRequest>().ok_or(Denial::NoSasl)?;
    let request = SaslHandshakeRequest::default().with_mechanism(StrBytes::from_static_str(mechanism));
    let reply = connection.send(&request, version).await?;
    match Code::new(reply.error_code) {
        None => Ok(None),
        Some(Code(ResponseError::UnsupportedSaslMechanism)) => {
            Ok(Some(reply.mechanisms.iter().map(|name| printable(name)).collect::<Vec<_>>().join(", ")))
        }
        Some(Code(ResponseError::IllegalSaslState)) => Err(Denial::NoSasl.into()),
        Some(code) => Err(Fault::damaged(format_args!("{code} to a SASL handshake"))),
    }
}

/// None if the broker refuses the login. Its own words are dropped, since a plug-in may repeat what it was sent.
async fn step(connection: &mut Connection, message: Vec<u8>) -> Result<Option<SaslAuthenticateResponse>, Fault> {
    let version = connection.version_of::<SaslAuthenticateRequest>().ok_or(Fault::Unsupported("take a SASL login"))?;
    let reply = connection.send(&SaslAuthenticateRequest::default().with_auth_bytes(message.into()), version).await?;
    match Code::new(reply.error_code) {
        None => Ok(Some(reply)),
        Some(Code(ResponseError::SaslAuthenticationFailed)) => Ok(None),
        Some(code) => Err(Fault::damaged(format_args!("{code} to a SASL login"))),
    }
}

async fn scram(
    connection: &mut Connection,
    mechanism: &'static str,
    user: &Secret,
    password: &Secret,
) -> Result<SaslAuthenticateResponse, Fault> {
    let wrong = || Denial::Password(mechanism);
    let config = SASLConfig::with_credentials(None, user.expose().to_owned(), password.expose().to_owned());
    let name = Mechname::parse(mechanism.as_bytes()).map_err(|_| wrong())?;
    let mut session = SASLClient::new(config.map_err(|_| wrong())?).start_suggested(&[name]).map_err(|_| wrong())?;
    let (mut first, mut proof) = (Vec::new(), Vec::new());
    session.step(None, &mut first).map_err(|_| wrong())?;
    let challenge = step(connection, first).await?.ok_or_else(wrong)?.auth_bytes;
    if !iterations(&challenge).is_some_and(|count| (1..=MOST_SCRAM_ITERATIONS).contains(&count)) {
        return Err(Fault::damaged("a SCRAM challenge with no sane number of iterations"));
    }
    session.step(Some(&challenge), &mut proof).map_err(|_| Denial::Impostor)?;
    let last = step(connection, proof).await?.ok_or_else(wrong)?;
    session.step(Some(&last.auth_bytes), &mut Vec::new()).map_err(|_| Denial::Impostor)?;
    Ok(last)
}

fn iterations(challenge: &[u8]) -> Option<u32> {
    str::from_utf8(challenge).ok()?.split(',').find_map(|field| field.strip_prefix("i="))?.parse().ok()
}

async fn bearer(
    connection: &mut Connection,
    token: &Token,
    if_refused: Denial,
) -> Result<SaslAuthenticateResponse, Fault> {
    let extensions: String = token.extensions.iter().map(|(key, it)| format!("{key}={}\x01", it.expose())).collect();
    let message = format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.value.expose());
    // A broker that refuses a token explains itself in a challenge.
    let accepted = step(connection, message.into()).await?.filter(|reply| reply.auth_bytes.is_empty());
    let had_worked = token.judge(accepted.is_some());
    // A token that once worked was revoked or has lapsed, and the next try gets a new one.
    accepted.ok_or_else(|| if had_worked { Fault::Closed } else { if_refused.into() })
}

async fn gssapi(
    connection: &mut Connection,
    kerberos: &Kerberos,
    mut exchange: Exchange,
    mut message: Vec<u8>,
) -> Result<SaslAuthenticateResponse, Fault> {
    while let Some(reply) = step(connection, message).await? {
        match exchange.answer(&reply.auth_bytes).map_err(|failure| kerberos.fault(failure))? {
            Some(next) => message = next,
            None => {
                kerberos.judge(true);
                return Ok(reply);
            }
        }
    }
    // A ticket may lapse on its way, and the next try has a new one.
    Err(if kerberos.judge(false) { Fault::Closed } else { Denial::Kerberos.into() })
}
