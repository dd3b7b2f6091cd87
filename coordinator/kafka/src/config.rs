//! Where the cluster is, and how to talk to it.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ballast_formats::properties::{LARGEST_FILE, PropertiesError};
use ballast_formats::text::{printable, read_bytes};

use crate::Error;
use crate::security::{Environment, Login, Problem, Security, Settings};

/// What Kafka's own clients allow a request.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct ClientConfig {
    pub(crate) bootstrap: Vec<Address>,
    pub(crate) security: Arc<Security>,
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
        let bootstrap = addresses(bootstrap)?;
        let security = command_config.map(|path| security(&settings(path)?));
        Ok(Self { bootstrap, security: Arc::new(security.transpose()?.unwrap_or_default()), timeout: DEFAULT_TIMEOUT })
    }

    /// For a `--command-config` file that names the brokers too.
    pub fn from_file(path: &Path) -> Result<Self, Error> {
        let settings = settings(path)?;
        let list = settings
            .get(&["bootstrap.servers", "metadata.broker.list"])
            .ok_or_else(|| settings.fault(Problem::NoBrokers))?;
        let bootstrap = addresses(list.text()).map_err(|_| list.fault(Problem::BadBrokers))?;
        let security = Arc::new(security(&settings)?);
        Ok(Self { bootstrap, security, timeout: DEFAULT_TIMEOUT })
    }

    /// As `--bootstrap-server` takes them.
    pub fn bootstrap_servers(&self) -> String {
        self.bootstrap.iter().map(Address::to_string).collect::<Vec<_>>().join(",")
    }
}

fn settings(path: &Path) -> Result<Settings, Error> {
    let bytes = read_bytes(path, LARGEST_FILE).map_err(PropertiesError::Read)?;
    Ok(Settings::parse(&bytes, path)?.resolved(Environment::of_process())?)
}

fn security(settings: &Settings) -> Result<Security, Error> {
    let security = Security::read(settings)?;
    if let Some(Login::Kerberos(kerberos)) = &security.login {
        kerberos.set_up_process();
    }
    Ok(security)
}

fn addresses(list: &str) -> Result<Vec<Address>, Error> {
    let mut entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).peekable();
    if entries.peek().is_none() {
        return Err(Error::NoAddress);
    }
    entries.map(bootstrap_address).collect()
}

/// Kafka's tools let a listener's name come first, and ignore it.
fn bootstrap_address(entry: &str) -> Result<Address, Error> {
    let address = entry.split_once("://").map_or(entry, |(_, address)| address);
    address.parse().map_err(|()| {
        // Whatever comes before an `@` may be a password.
        let shown = entry.rsplit_once('@').map_or_else(|| entry.to_owned(), |(_, rest)| format!("...@{rest}"));
        Error::BadAddress(shown)
    })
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
    fn a_secret_that_a_backslash_joins_to_another_value_is_not_shown() {
        assert!(with_file("client.id=x").is_ok());
        assert!(with_file("security.protocol = plaintext ").is_ok());
        for text in ["security.protocol=SSL\\\nssl.key.password=hunter2", "ssl.key.password=hunter2\\uZZ"] {
            let message = with_file(text).unwrap_err().to_string();
            assert!(!message.to_lowercase().contains("hunter2"), "{message}");
        }
    }
}
