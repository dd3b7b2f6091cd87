//! The calls into MIT Kerberos and Cyrus SASL, which librdkafka uses too. The safe wrappers need libclang to build.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex, Once, PoisonError};
use std::time::Duration;

use ballast_formats::text::printable;
use sasl2_sys::sasl::{
    SASL_CONTINUE, SASL_NOMECH, SASL_OK, sasl_client_init, sasl_client_new, sasl_client_start, sasl_client_step,
    sasl_conn_t, sasl_dispose, sasl_errdetail,
};

use super::KerberosFailure;

pub(super) const IS_BUILT_IN: bool = true;

/// These and the declarations below are RFC 2744's.
const GSS_C_INITIATE: c_int = 1;
const GSS_C_GSS_CODE: c_int = 1;
const GSS_C_MECH_CODE: c_int = 2;

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    value: *const c_char,
}

#[link(name = "gssapi_krb5")]
unsafe extern "C" {
    static gss_mech_set_krb5: Handle;
    fn gss_import_name(minor: &mut u32, text: &Buffer, kind: Handle, name: &mut Handle) -> u32;
    fn gss_acquire_cred(
        minor: &mut u32,
        name: Handle,
        seconds_wanted: u32,
        mechanisms: Handle,
        usage: c_int,
        credentials: &mut Handle,
        actual_mechanisms: *mut Handle,
        seconds_left: &mut u32,
    ) -> u32;
    fn gss_display_status(
        minor: &mut u32,
        code: u32,
        kind: c_int,
        mechanism: Handle,
        more: &mut u32,
        text: &mut Buffer,
    ) -> u32;
    fn gss_release_name(minor: &mut u32, name: &mut Handle) -> u32;
    fn gss_release_cred(minor: &mut u32, credentials: &mut Handle) -> u32;
    fn gss_release_buffer(minor: &mut u32, buffer: &mut Buffer) -> u32;
}

pub(super) fn set_variables(variables: &[(&'static str, String)]) {
    static FIRST: Once = Once::new();
    // SAFETY: Rust's own readers of the environment take a lock. C's, which are the resolver, OpenSSL, Kerberos and
    // librdkafka, run on other threads only for a connection or a webhook, and both come after the first config.
    FIRST.call_once(|| variables.iter().for_each(|(name, value)| unsafe { std::env::set_var(name, value) }));
}

/// Makes sure that the default cache has a ticket, which MIT Kerberos gets from the client keytab when one is due.
/// Cyrus SASL cannot name a principal, and would take the keytab's first. Returns how long the ticket lasts.
pub(super) fn get_ticket(principal: Option<&CStr>) -> Result<Duration, KerberosFailure> {
    // So that many new connections cost one request.
    static TURN: Mutex<()> = Mutex::new(());
    // SAFETY: it takes no callbacks, and this runs before any client of librdkafka makes the same call.
    static STARTED: LazyLock<c_int> = LazyLock::new(|| unsafe { sasl_client_init(null()) });
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    if *STARTED != SASL_OK {
        return Err(KerberosFailure::NoPlugin);
    }
    let (mut major, mut minor, mut seconds_left, mut name, mut credentials) = (0, 0, 0, null_mut(), null_mut());
    // SAFETY: the buffer points into `principal`, which outlives the call that copies it. A null name is the default
    // one, and each handle is released once, if it was made.
    unsafe {
        if let Some(principal) = principal {
            let text = Buffer { length: principal.count_bytes(), value: principal.as_ptr() };
            major = gss_import_name(&mut minor, &text, null_mut(), &mut name);
        }
        if major == 0 {
            major = gss_acquire_cred(
                &mut minor,
                name,
                0,
                gss_mech_set_krb5,
                GSS_C_INITIATE,
                &mut credentials,
                null_mut(),
                &mut seconds_left,
            );
        }
        let outcome = match (major, minor) {
            (0, _) if seconds_left > 0 => Ok(Duration::from_secs(seconds_left.into())),
            (0, _) => Err("it has expired".to_owned()),
            (_, 0) => Err(status(major, GSS_C_GSS_CODE)),
            _ => Err(status(minor, GSS_C_MECH_CODE)),
        };
        if !credentials.is_null() {
            gss_release_cred(&mut minor, &mut credentials);
        }
        if !name.is_null() {
            gss_release_name(&mut minor, &mut name);
        }
        outcome.map_err(KerberosFailure::NoTicket)
    }
}

fn status(code: u32, kind: c_int) -> String {
    let mut text = Buffer { length: 0, value: null() };
    // SAFETY: the library fills the buffer or leaves it empty, and it is copied before it is released.
    unsafe {
        gss_display_status(&mut 0, code, kind, null_mut(), &mut 0, &mut text);
        let words = printable(&String::from_utf8_lossy(&copy(text.value, text.length))).into_owned();
        gss_release_buffer(&mut 0, &mut text);
        words
    }
}

/// # Safety
/// `start` is null, or points to `length` bytes.
unsafe fn copy(start: *const c_char, length: usize) -> Vec<u8> {
    if start.is_null() { Vec::new() } else { unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec() }
}

/// The client's side of one login.
pub(crate) struct Exchange {
    connection: *mut sasl_conn_t,
    is_done: bool,
}

// SAFETY: a connection belongs to no thread, and every use of it here takes `&mut self`.
unsafe impl Send for Exchange {}

impl Exchange {
    /// Comes after [`get_ticket`]. Also returns the first message.
    pub(super) fn start(service: &str, host: &str) -> Result<(Self, Vec<u8>), KerberosFailure> {
        let c_string = |text| CString::new(text).map_err(|_| KerberosFailure::Exchange("a name has a NUL".to_owned()));
        let (service, host) = (c_string(service)?, c_string(host)?);
        let mut this = Self { connection: null_mut(), is_done: false };
        // SAFETY: both names are copied, and the addresses and callbacks are optional.
        let code = unsafe {
            sasl_client_new(service.as_ptr(), host.as_ptr(), null(), null(), null(), 0, &mut this.connection)
        };
        if code != SASL_OK {
            return Err(KerberosFailure::NoPlugin);
        }
        // SAFETY: the connection is live, and GSSAPI prompts for nothing.
        let first = this.output(|connection, message, length| unsafe {
            sasl_client_start(connection, c"GSSAPI".as_ptr(), null_mut(), message, length, null_mut())
        })?;
        Ok((this, first))
    }

    /// None once the login is complete. It does not wait for the network.
    pub(crate) fn answer(&mut self, challenge: &[u8]) -> Result<Option<Vec<u8>>, KerberosFailure> {
        if self.is_done {
            return Ok(None);
        }
        // SAFETY: the connection is live, and the challenge is passed with its length, which a frame keeps below 2^31.
        let message = self.output(|connection, message, length| unsafe {
            sasl_client_step(
                connection,
                challenge.as_ptr().cast(),
                challenge.len() as c_uint,
                null_mut(),
                message,
                length,
            )
        });
        message.map(Some)
    }

    fn output(
        &mut self,
        call: impl FnOnce(*mut sasl_conn_t, &mut *const c_char, &mut c_uint) -> c_int,
    ) -> Result<Vec<u8>, KerberosFailure> {
        let (mut message, mut length) = (null(), 0);
        match call(self.connection, &mut message, &mut length) {
            code @ (SASL_OK | SASL_CONTINUE) => {
                self.is_done = code == SASL_OK;
                // SAFETY: the message is the connection's until its next call.
                Ok(unsafe { copy(message, length as usize) })
            }
            SASL_NOMECH => Err(KerberosFailure::NoPlugin),
            _ => Err(KerberosFailure::Exchange(self.last_error())),
        }
    }

    fn last_error(&mut self) -> String {
        // SAFETY: the connection is live, and the text is null or a C string that is its own until its next call.
        let words = unsafe {
            let start = sasl_errdetail(self.connection);
            (!start.is_null()).then(|| CStr::from_ptr(start))
        };
        let words = words.unwrap_or_default().to_string_lossy();
        // Kerberos's own words come last, in brackets.
        let cause = words.split_once("information (").and_then(|(_, rest)| rest.strip_suffix(')'));
        printable(cause.unwrap_or(&words)).into_owned()
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        // SAFETY: it takes a null connection too, and nothing uses this one afterwards.
        unsafe { sasl_dispose(&mut self.connection) }
    }
}
