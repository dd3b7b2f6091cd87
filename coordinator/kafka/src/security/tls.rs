//! Opens TLS connections, and names why one failed.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use openssl::error::ErrorStack;
use openssl::ssl::{self, Ssl};
use openssl::x509::X509VerifyResult;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::error::SettingError;
use super::trust::{self, Loaded, Trust};
use super::{Denial, Secret, Settings, Transport};
use crate::Fault;

/// OpenSSL's `X509_V_ERR_CERT_NOT_YET_VALID` and `_CERT_HAS_EXPIRED`.
const OUT_OF_DATE: [i32; 2] = [9, 10];
/// OpenSSL's `X509_V_ERR_HOSTNAME_MISMATCH` and `_IP_ADDRESS_MISMATCH`.
const OTHER_HOST: [i32; 2] = [62, 64];

pub(crate) struct Tls {
    trust: Trust,
    kept: Mutex<Kept>,
}

struct Kept {
    stamp: Vec<Option<SystemTime>>,
    loaded: Arc<Loaded>,
}

impl Tls {
    pub(super) fn read(settings: &Settings) -> Result<Self, SettingError> {
        Self::new(Trust::read(settings)?)
    }

    /// A token endpoint has TLS settings of its own: in the JAAS line, or under librdkafka's names. With none, it
    /// may be signed by a public CA or by the brokers'. Turning a check off for the brokers does not turn it off here.
    pub(super) fn for_endpoint(settings: &Settings, options: &Settings) -> Result<Self, SettingError> {
        let mut trust = Trust::read(options)?;
        if trust.authorities.is_none() {
            let (brokers, own) =
                (Trust::read(settings)?, trust::source(settings, &["https.ca.location"], &["https.ca.pem"])?);
            trust.trusts_system = own.is_none();
            trust.authorities = own.or(brokers.authorities);
            trust.authorities_password = brokers.authorities_password;
        }
        Self::new(trust)
    }

    fn new(trust: Trust) -> Result<Self, SettingError> {
        let kept = Kept { stamp: trust.stamp(), loaded: Arc::new(trust.load()?) };
        Ok(Self { trust, kept: Mutex::new(kept) })
    }

    /// Picks up renewed files. While they are half written or do not match, the old ones serve.
    fn current(&self) -> Arc<Loaded> {
        let (stamp, mut kept) = (self.trust.stamp(), self.kept.lock().unwrap_or_else(PoisonError::into_inner));
        if stamp != kept.stamp
            && !stamp.contains(&None)
            && let Ok(loaded) = self.trust.load()
        {
            *kept = Kept { stamp, loaded: Arc::new(loaded) };
        }
        Arc::clone(&kept.loaded)
    }

    pub(crate) fn librdkafka_settings(&self) -> Vec<(&'static str, Secret)> {
        let Trust { checks_certificate, checks_host, .. } = self.trust;
        let algorithm = if checks_certificate && checks_host { "https" } else { "none" };
        let mut settings = self.current().pem.clone();
        settings.push(("enable.ssl.certificate.verification", Secret(checks_certificate.to_string())));
        settings.push(("ssl.endpoint.identification.algorithm", Secret(algorithm.to_owned())));
        settings
    }

    pub(super) fn http_client(&self) -> reqwest::Result<reqwest::ClientBuilder> {
        let loaded = self.current();
        let pem = |name| loaded.pem.iter().find(|(key, _)| *key == name).map(|(_, pem)| pem.expose().as_bytes());
        let roots = reqwest::Certificate::from_pem_bundle(pem("ssl.ca.pem").unwrap_or_default())?;
        let mut client = reqwest::Client::builder().tls_version_min(reqwest::tls::Version::TLS_1_2);
        client = if self.trust.trusts_system { client.tls_certs_merge(roots) } else { client.tls_certs_only(roots) };
        if let Some((chain, key)) = pem("ssl.certificate.pem").zip(pem("ssl.key.pem")) {
            client = client.identity(reqwest::Identity::from_pkcs8_pem(chain, key)?);
        }
        Ok(client
            .tls_danger_accept_invalid_certs(!self.trust.checks_certificate)
            .tls_danger_accept_invalid_hostnames(!self.trust.checks_host))
    }

    pub(crate) async fn connect(&self, host: &str, stream: TcpStream) -> Result<Box<dyn Transport>, Fault> {
        let stream = self.session(host).and_then(|session| SslStream::new(session, stream));
        let mut stream = stream.map_err(|_| Denial::Handshake("OpenSSL cannot use this host name"))?;
        let Err(error) = Pin::new(&mut stream).connect().await else { return Ok(Box::new(stream)) };
        let verdict = stream.ssl().verify_result();
        Err(match verdict.as_raw() {
            _ if verdict == X509VerifyResult::OK || !self.trust.checks_certificate => self.explain(fault_of(&error)),
            code if OUT_OF_DATE.contains(&code) => Denial::Expired.into(),
            code if OTHER_HOST.contains(&code) => Denial::HostName.into(),
            _ => Denial::Untrusted(verdict.error_string()).into(),
        })
    }

    /// Java sends the same alert for a client certificate that is missing and for one that is bad.
    pub(crate) fn explain(&self, fault: Fault) -> Fault {
        match fault {
            Fault::Denied(Denial::Certificate) if !self.trust.has_identity() => Denial::NeedsCertificate.into(),
            other => other,
        }
    }

    fn session(&self, host: &str) -> Result<Ssl, ErrorStack> {
        let mut session = Ssl::new(&self.current().context)?;
        let (host, address) = (host.trim_end_matches('.'), host.parse::<IpAddr>());
        // An empty name would turn the check off, and a NUL makes the crate panic.
        if host.is_empty() || host.contains('\0') {
            return Err(ErrorStack::get());
        }
        if address.is_err() {
            session.set_hostname(host)?;
        }
        match address {
            _ if !self.trust.checks_host => {}
            Ok(address) => session.param_mut().set_ip(address)?,
            Err(_) => session.param_mut().set_host(host)?,
        }
        Ok(session)
    }
}

/// Under TLS 1.3, a server's verdict on the client's certificate arrives with the first read.
pub(crate) fn fault_of_io(error: io::Error) -> Fault {
    let inner = error.get_ref().and_then(|inner| inner.downcast_ref::<ssl::Error>());
    match inner.map(fault_of) {
        Some(fault @ Fault::Denied(Denial::Certificate)) => fault,
        _ => Fault::Closed,
    }
}

fn fault_of(error: &ssl::Error) -> Fault {
    match error.ssl_error().and_then(|stack| stack.errors().first()?.reason()) {
        Some(reason)
            if reason.contains("alert") && (reason.contains("certificate") || reason.contains("unknown ca")) =>
        {
            Denial::Certificate.into()
        }
        Some("wrong version number" | "packet length too long") => Denial::NoTls.into(),
        Some(reason) if ["handshake failure", "protocol", "too small"].iter().any(|it| reason.contains(it)) => {
            Denial::Handshake(reason).into()
        }
        // A broker that is starting or stopping may break off in any other way.
        _ => Fault::Closed,
    }
}
