//! The process that has a lock or a lease.

use std::fmt;

use ballast_formats::text::printable;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// None if it could not write its id.
    pub pid: Option<u32>,
    /// These two are known only of one that holds a lease.
    pub user: Option<String>,
    pub host: Option<String>,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "Ballast process {pid}")?,
            None => f.write_str("another Ballast process")?,
        }
        self.user.iter().try_for_each(|user| write!(f, " of {}", printable(user)))?;
        self.host.iter().try_for_each(|host| write!(f, " on {}", printable(host)))
    }
}
