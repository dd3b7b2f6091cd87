//! Reads the files that secure the port, for both of its ends. No error quotes what a file holds.

use std::path::Path;
use std::sync::Arc;

use ballast_formats::text;
use ballast_formats::units::Bytes;
use subtle::ConstantTimeEq;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tonic::metadata::{AsciiMetadataValue, MetadataMap};

/// Four times a system's whole bundle of authorities.
pub const LARGEST_FILE: Bytes = Bytes(1 << 20);
/// A shorter token could be guessed, and a longer one would not fit a header.
const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 16..=1024;
const TOKEN_HEADER: &str = "authorization";
/// gRPC's name in a TLS handshake.
pub const ALPN: &[u8] = b"h2";

#[expect(deprecated, reason = "ring has no post-quantum key exchange, which topic names and sizes can do without")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn read(path: &Path) -> Result<String, String> {
    text::read(path, LARGEST_FILE).map_err(|error| error.to_string())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| {
        format!(
            "{} has no certificate, or one that is cut short; give a PEM file with BEGIN CERTIFICATE",
            path.display()
        )
    })
}

pub fn authorities(path: &Path) -> Result<Arc<RootCertStore>, String> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots.add(certificate).map_err(|_| format!("{} has a damaged certificate; export it anew", path.display()))?;
    }
    Ok(Arc::new(roots))
}

/// A certificate with its chain, and the key that belongs to it.
pub fn identity(cert: &Path, key: &Path) -> Result<Arc<SingleCertAndKey>, String> {
    let chain = certificates(cert)?;
    let secret = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .map_err(|_| format!("{} has no whole private key; give a PEM file without a password", key.display()))?;
    let pair = CertifiedKey::from_der(chain, secret, &provider()).map_err(|cause| {
        format!(
            "{} is not a usable key for {}: {cause}; give the pair that was issued together",
            key.display(),
            cert.display()
        )
    })?;
    Ok(Arc::new(pair.into()))
}

/// It has no `Debug` or `Display`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Token(AsciiMetadataValue);

impl Token {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = read(path)?;
        let token = text.trim();
        let is_sound = TOKEN_LENGTHS.contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic());
        let header = format!("Bearer {token}").parse::<AsciiMetadataValue>().ok().filter(|_| is_sound);
        let mut header = header.ok_or_else(|| {
            let (path, least, most) = (path.display(), TOKEN_LENGTHS.start(), TOKEN_LENGTHS.end());
            format!(
                "{path} must hold one word of {least} to {most} ASCII characters; make one with `openssl rand -hex 32`"
            )
        })?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    pub(crate) fn add_to(self, headers: &mut MetadataMap) {
        headers.insert(TOKEN_HEADER, self.0);
    }

    /// The time that it takes does not depend on how much of a guess is right.
    pub fn check(&self, headers: &MetadataMap) -> Result<(), &'static str> {
        let given = headers.get(TOKEN_HEADER).ok_or("a token is required")?;
        if given.as_bytes().ct_eq(self.0.as_bytes()).into() { Ok(()) } else { Err("the token is wrong") }
    }
}
