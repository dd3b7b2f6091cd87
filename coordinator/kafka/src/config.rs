//! Where the cluster is, and how to talk to it.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use ballast_formats::properties::Properties;
use ballast_formats::text::printable;

use crate::Error;

/// What Kafka's own clients allow a request.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct ClientConfig {
    pub(crate) bootstrap: Vec<Address>,
    /// How long a broker may take over one request.
    pub timeout: Duration,
}

/// A host and a port. Displays safe for a terminal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

impl ClientConfig {
    /// Takes the values of `--bootstrap-server` and `--command-config`.
    pub fn new(bootstrap: &str, command_config: Option<&Path>) -> Result<Self, Error> {
        let mut entries = bootstrap.split(',').map(str::trim).filter(|entry| !entry.is_empty()).peekable();
        if entries.peek().is_none() {
            return Err(Error::Config("--bootstrap-server is empty; name a broker, such as kafka-1:9092".to_owned()));
        }
        let bootstrap = entries.map(bootstrap_address).collect::<Result<_, _>>()?;
        if let Some(path) = command_config {
            let properties = Properties::read(path).map_err(|error| Error::Config(error.to_string()))?;
            accept_protocol(properties.get("security.protocol").map(|property| property.value))
                .map_err(|fault| Error::Config(format!("{} {fault}", printable(&path.to_string_lossy()))))?;
        }
        Ok(Self { bootstrap, timeout: DEFAULT_TIMEOUT })
    }
}

/// Kafka's tools let a listener's name come first, and ignore it.
fn bootstrap_address(entry: &str) -> Result<Address, Error> {
    let address = entry.split_once("://").map_or(entry, |(_, address)| address);
    address.parse().map_err(|()| {
        // Whatever comes before an `@` may be a password.
        let shown = entry.rsplit_once('@').map_or_else(|| entry.to_owned(), |(_, rest)| format!("...@{rest}"));
        Error::Config(format!("--bootstrap-server {shown:?} is not an address; write HOST:PORT, such as kafka-1:9092"))
    })
}

/// Never repeats the file's text: a stray backslash can join a password onto any value.
fn accept_protocol(protocol: Option<&str>) -> Result<(), String> {
    let protocol = protocol.unwrap_or("PLAINTEXT").trim().to_ascii_uppercase();
    match protocol.as_str() {
        "PLAINTEXT" => Ok(()),
        "SSL" | "SASL_PLAINTEXT" | "SASL_SSL" => Err(format!(
            "sets security.protocol to {protocol}, but this version of Ballast speaks neither TLS nor SASL; \
             use a PLAINTEXT listener"
        )),
        _ => Err("sets security.protocol to a value that Kafka does not know; write PLAINTEXT".to_owned()),
    }
}

impl FromStr for Address {
    type Err = ();

    fn from_str(input: &str) -> Result<Self, ()> {
        let (host, port) = input.rsplit_once(':').ok_or(())?;
        let port = port.parse().ok().filter(|&port| port != 0).ok_or(())?;
        let is_name =
            |host: &str| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(inner) if inner.parse::<Ipv6Addr>().is_ok() => inner,
            None if is_name(host) => host,
            _ => return Err(()),
        };
        Ok(Self { host: host.to_owned(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (printable(&self.host), self.port);
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_file(text: &str) -> Result<ClientConfig, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        ClientConfig::new("a:1", Some(file.path()))
    }

    #[test]
    fn a_bootstrap_list_takes_the_forms_that_kafkas_tools_take() {
        let config = ClientConfig::new("a:1, PLAINTEXT://b.c:2,[::1]:3,", None).unwrap();
        assert_eq!(config.bootstrap.iter().map(Address::to_string).collect::<Vec<_>>(), ["a:1", "b.c:2", "[::1]:3"]);
    }

    #[test]
    fn a_malformed_address_is_bad_input() {
        for input in ["", ",", "host", "host:", ":1", "host:0", "host:70000", "::1", "a b:1", "u:hunter2@host:1"] {
            let error = ClientConfig::new(input, None).unwrap_err();
            assert!(error.is_bad_input() && !error.to_string().contains("hunter2"), "{input}: {error}");
        }
    }

    #[test]
    fn only_plaintext_is_accepted_and_no_secret_is_shown() {
        assert!(with_file("client.id=x").is_ok());
        assert!(with_file("security.protocol = plaintext ").is_ok());
        let secure = with_file("security.protocol=SASL_SSL\nssl.key.password=hunter2").unwrap_err();
        assert!(secure.is_bad_input() && secure.to_string().contains("to SASL_SSL, but"), "{secure}");
        for text in ["security.protocol=SSL\\\nssl.key.password=hunter2", "ssl.key.password=hunter2\\uZZ"] {
            let message = with_file(text).unwrap_err().to_string();
            assert!(!message.to_lowercase().contains("hunter2"), "{message}");
        }
    }
}
