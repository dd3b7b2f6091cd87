//! Reads the files that secure the port, for both of its ends. No error quotes what a file holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ballast_formats::text;
use ballast_formats::units::Bytes;
use subtle::ConstantTimeEq;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{self, RootCertStore};
use tonic::Status;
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

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] text::ReadError),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Verifier(#[from] rustls::server::VerifierBuilderError),
    #[error("{0} has no certificate, or one that is cut short; give a PEM file with BEGIN CERTIFICATE")]
    NoCertificate(PathBuf),
    #[error("{0} has a damaged certificate; export it anew")]
    Damaged(PathBuf),
    #[error("{0} has no whole private key; give a PEM file without a password")]
    NoKey(PathBuf),
    #[error("{key} is not a usable key for {cert}: {cause}; give the pair that was issued together")]
    OtherKey { key: PathBuf, cert: PathBuf, cause: rustls::Error },
    #[error("{0} must hold one word of 16 to 1024 ASCII characters; make one with `openssl rand -hex 32`")]
    NoToken(PathBuf),
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let text = text::read(path, LARGEST_FILE)?;
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| Error::NoCertificate(path.to_owned()))
}

pub fn authorities(path: &Path) -> Result<Arc<RootCertStore>, Error> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots.add(certificate).map_err(|_| Error::Damaged(path.to_owned()))?;
    }
    Ok(Arc::new(roots))
}

/// A certificate with its chain, and the key that belongs to it.
pub fn identity(cert: &Path, key: &Path) -> Result<Arc<SingleCertAndKey>, Error> {
    let (chain, text) = (certificates(cert)?, text::read(key, LARGEST_FILE)?);
    let secret = PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| Error::NoKey(key.to_owned()))?;
    let other_key = |cause| Error::OtherKey { key: key.to_owned(), cert: cert.to_owned(), cause };
    Ok(Arc::new(CertifiedKey::from_der(chain, secret, &provider()).map_err(other_key)?.into()))
}

/// It has no `Debug` or `Display`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Token(AsciiMetadataValue);

impl Token {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = text::read(path, LARGEST_FILE)?;
        let token = text.trim();
        let is_sound = TOKEN_LENGTHS.contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic());
        let header = format!("Bearer {token}").parse::<AsciiMetadataValue>().ok().filter(|_| is_sound);
        let mut header = header.ok_or_else(|| Error::NoToken(path.to_owned()))?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    pub(crate) fn add_to(self, headers: &mut MetadataMap) {
        headers.insert(TOKEN_HEADER, self.0);
    }

    /// The time that it takes does not depend on how much of a guess is right.
    pub fn check(&self, headers: &MetadataMap) -> Result<(), Status> {
        let given = headers.get(TOKEN_HEADER).ok_or_else(|| Status::unauthenticated("a token is required"))?;
        let is_right = bool::from(given.as_bytes().ct_eq(self.0.as_bytes()));
        is_right.then_some(()).ok_or_else(|| Status::unauthenticated("the token is wrong"))
    }
}
