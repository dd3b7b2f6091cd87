//! The names that a port answers to. A web page can point a name of its own at loopback, and then read whatever
//! answers to that name (DNS rebinding).

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::uri::Authority;

use crate::Error;

/// A flag's value: a name without a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostName(String);

impl FromStr for HostName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = Self::of(text);
        let is_name = !name.0.is_empty() && name.0.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
        if is_name { Ok(name) } else { Err(Error::NotAHostName(text.to_owned())) }
    }
}

impl HostName {
    fn of(host: &str) -> Self {
        Self(host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase())
    }
}

/// `header` is a request's `Host`. No web page can point an IP address or `localhost` elsewhere.
pub(crate) fn is_allowed(header: &[u8], names: &[HostName]) -> bool {
    let Ok(authority) = Authority::try_from(header) else { return false };
    let name = HostName::of(authority.host());
    name.0 == "localhost" || name.0.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || names.contains(&name)
}

/// Beyond loopback, scrapers come by names that cannot be guessed, so those are checked only once some are given.
pub(crate) fn are_checked(listening_on: IpAddr, names: &[HostName]) -> bool {
    listening_on.to_canonical().is_loopback() || !names.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_localhost_and_the_given_names_are_allowed() {
        let names = ["Proxy.example".parse().unwrap()];
        for host in ["127.0.0.1:7646", "[::1]:7646", "192.0.2.1", "LOCALHOST:1", "localhost.", "proxy.example:443"] {
            assert!(is_allowed(host.as_bytes(), &names), "{host}");
        }
        for host in ["other.example", "localhost.example", "127.0.0.1.example:7646", "a.proxy.example", "", "a b"] {
            assert!(!is_allowed(host.as_bytes(), &names), "{host}");
        }
    }

    #[test]
    fn an_open_port_takes_any_name_until_one_is_given() {
        let (open, loopback) = (IpAddr::from([0; 4]), IpAddr::from([127, 0, 0, 1]));
        assert!(are_checked(loopback, &[]) && !are_checked(open, &[]) && are_checked(open, &[HostName::of("a")]));
    }

    #[test]
    fn a_url_a_port_or_a_pattern_is_no_name() {
        for text in ["https://proxy.example", "proxy.example:443", "*", ""] {
            assert!(text.parse::<HostName>().is_err(), "{text}");
        }
    }
}
