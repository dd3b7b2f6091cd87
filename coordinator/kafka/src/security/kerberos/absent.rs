//! Takes the place of `system.rs` in a build without Kerberos, which refuses such a file as it reads it.

use std::ffi::CStr;
use std::time::Duration;

use super::KerberosFailure;

pub(super) const IS_BUILT_IN: bool = false;

pub(crate) struct Exchange;

pub(super) fn set_variables(_: &[(&'static str, String)]) {}

pub(super) fn get_ticket(_: Option<&CStr>) -> Result<Duration, KerberosFailure> {
    Err(KerberosFailure::NoPlugin)
}

impl Exchange {
    pub(super) fn start(_: &str, _: &str) -> Result<(Self, Vec<u8>), KerberosFailure> {
        Err(KerberosFailure::NoPlugin)
    }

    pub(crate) fn answer(&mut self, _: &[u8]) -> Result<Option<Vec<u8>>, KerberosFailure> {
        Err(KerberosFailure::NoPlugin)
    }
}
