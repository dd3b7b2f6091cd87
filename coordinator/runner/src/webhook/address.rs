//! The webhook's address. Whoever has it can post, so no error quotes it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use ballast_formats::text;
use ballast_model::Bytes;
use reqwest::Url;

/// Servers refuse far shorter addresses.
const LARGEST_FILE: Bytes = Bytes(64 << 10);

#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error("--webhook-file: {0}")]
    Read(#[from] text::ReadError),
    #[error("--webhook-file was given an address, which is a secret; put it in a file, and give that file's path")]
    NotAPath,
    #[error("{} holds no webhook address; write one http:// or https:// address in it, and nothing else", .0.display())]
    NotAnAddress(PathBuf),
}

/// It has no `Debug` or `Display`, so that it cannot reach a log.
pub struct WebhookAddress(pub(super) Url);

impl WebhookAddress {
    pub fn read(path: &Path) -> Result<Self, AddressError> {
        // Making a path absolute folds its two slashes into one.
        let name = path.to_string_lossy().to_lowercase();
        if name.contains("http:/") || name.contains("https:/") {
            return Err(AddressError::NotAPath);
        }
        let text = text::read(path, LARGEST_FILE)?;
        // The parser would join two lines into one address.
        let url = Some(text.trim()).filter(|it| !it.contains(char::is_whitespace)).and_then(|it| Url::parse(it).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| AddressError::NotAnAddress(path.to_owned()))
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}
