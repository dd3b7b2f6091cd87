//! TLS and SASL: read once from the `--command-config` file, and used by both the admin client and librdkafka.

mod denial;
mod environment;
mod error;
mod iam;
mod jaas;
mod kerberos;
mod login;
mod oauth;
mod providers;
mod sasl;
mod settings;
mod stores;
#[cfg(test)]
mod tests;
mod tls;
mod token;
mod trust;

use std::fmt;

pub use denial::Denial;
pub(crate) use environment::Environment;
pub(crate) use error::Problem;
pub(crate) use error::SettingError;
pub use iam::AwsFailure;
pub use kerberos::KerberosFailure;
pub(crate) use login::Login;
pub(crate) use sasl::{Proof, log_in, offered_mechanisms};
pub(crate) use settings::Settings;
pub(crate) use tls::{Tls, fault_of_io};
pub(crate) use token::Token;
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

/// Text that must never be shown. It has no `Display`.
#[derive(Clone)]
pub(crate) struct Secret(String);

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// The default is PLAINTEXT.
#[derive(Default)]
pub(crate) struct Security {
    pub(crate) tls: Option<Tls>,
    pub(crate) login: Option<Login>,
}

impl Security {
    /// As in Kafka, the settings of a layer that `security.protocol` leaves out are ignored.
    pub(crate) fn read(settings: &Settings) -> Result<Self, SettingError> {
        let (tls, sasl) = match settings.get(&["security.protocol"]) {
            None => (false, false),
            Some(protocol) => match protocol.text().to_ascii_uppercase().as_str() {
                "PLAINTEXT" => (false, false),
                "SSL" => (true, false),
                "SASL_PLAINTEXT" => (false, true),
                "SASL_SSL" => (true, true),
                _ => return Err(protocol.fault(Problem::UnknownProtocol)),
            },
        };
        // First, since mending a store is wasted on a login that cannot work.
        let login = sasl.then(|| Login::read(settings)).transpose()?;
        Ok(Self { login, tls: tls.then(|| Tls::read(settings)).transpose()? })
    }

    pub(crate) fn protocol(&self) -> &'static str {
        match (&self.login, &self.tls) {
            (None, None) => "PLAINTEXT",
            (None, Some(_)) => "SSL",
            (Some(_), None) => "SASL_PLAINTEXT",
            (Some(_), Some(_)) => "SASL_SSL",
        }
    }
}

impl fmt::Debug for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.protocol())
    }
}
