//! Where metrics are served, if anywhere.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::str::FromStr;

/// A flag's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listen {
    Off,
    At(SocketAddr),
}

/// An address that may be listened on.
#[derive(Debug)]
pub struct Endpoint {
    flag: &'static str,
    address: SocketAddr,
    is_default: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is not an address; write a host and a port, such as 127.0.0.1:9000, or off")]
    NotAnAddress(String),
    #[error("{0:?} is not a host name; write one with no scheme or port, such as ballast.example.com")]
    NotAHostName(String),
    #[error(
        "{flag} {address} would show brokers, log dirs and sizes, unencrypted, to anyone who can reach it; \
         add --insecure if the network is trusted"
    )]
    Exposed { flag: &'static str, address: SocketAddr },
    #[error("cannot serve metrics on {address}: {cause}; choose another address with {flag}, or off")]
    Unavailable { flag: &'static str, address: SocketAddr, cause: io::Error },
}

impl FromStr for Listen {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "off" {
            return Ok(Self::Off);
        }
        let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
        address.map(Self::At).ok_or_else(|| Error::NotAnAddress(text.to_owned()))
    }
}

impl Endpoint {
    /// None if it is off.
    pub fn choose(flag: &'static str, given: Option<Listen>, port: u16, insecure: bool) -> Result<Option<Self>, Error> {
        match given {
            None => Ok(Some(Self { flag, address: (Ipv4Addr::LOCALHOST, port).into(), is_default: true })),
            Some(Listen::Off) => Ok(None),
            Some(Listen::At(address)) if insecure || address.ip().to_canonical().is_loopback() => {
                Ok(Some(Self { flag, address, is_default: false }))
            }
            Some(Listen::At(address)) => Err(Error::Exposed { flag, address }),
        }
    }

    /// A default port that is taken is only a warning, and gives None: the work matters more than metrics that nobody
    /// asked for.
    pub fn bind(self) -> Result<Option<(TcpListener, SocketAddr)>, Error> {
        let Self { flag, address, is_default } = self;
        let bound = TcpListener::bind(address).and_then(|listener| {
            listener.set_nonblocking(true)?;
            listener.local_addr().map(|address| (listener, address))
        });
        match bound.map_err(|cause| Error::Unavailable { flag, address, cause }) {
            Err(error) if is_default => {
                tracing::warn!("{error}");
                Ok(None)
            }
            bound => bound.map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(text: &str, insecure: bool) -> Result<Option<Endpoint>, Error> {
        Endpoint::choose("--listen", Some(text.parse()?), 1, insecure)
    }

    #[test]
    fn any_address_but_loopback_needs_insecure() {
        assert!(matches!(choose("off", false), Ok(None)));
        assert!(matches!(choose("7646", true), Err(Error::NotAnAddress(_))));
        assert!(matches!(choose("[::1]:0", false), Ok(Some(_))));
        for open in ["0.0.0.0:0", "[::]:0"] {
            assert!(matches!(choose(open, false), Err(Error::Exposed { .. })) && choose(open, true).is_ok(), "{open}");
        }
    }

    #[test]
    fn a_port_that_is_taken_is_an_error_only_if_it_was_asked_for() {
        let (_holder, taken) = choose("127.0.0.1:0", false).unwrap().unwrap().bind().unwrap().unwrap();
        let bind = |given| Endpoint::choose("--listen", given, taken.port(), false).unwrap().unwrap().bind();
        assert!(matches!(bind(None), Ok(None)));
        assert!(matches!(bind(Some(Listen::At(taken))), Err(Error::Unavailable { .. })));
    }
}
