//! Kerberos, by a keytab or a ticket cache. Both clients go through the system's libraries, and neither runs `kinit`.

#[cfg_attr(not(feature = "kerberos"), path = "absent.rs")]
mod system;

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

pub(crate) use self::system::Exchange;
use super::Denial;
use super::error::{Problem, SettingError};
use super::settings::{Setting, Settings};
use super::token::{LONGEST_WAIT, RENEWAL_WAIT, locked};
use crate::Fault;
use crate::librdkafka::on_thread;

const SYSTEM_KEYTAB: &str = "/etc/krb5.keytab";
const KEYTAB_VARIABLE: &str = "KRB5_CLIENT_KTNAME";
const CONFIG_PROPERTY: &str = "java.security.krb5.conf";
/// Tickets that come from a keytab stay in this process, and leave the user's own alone.
const OWN_CACHE: &str = "MEMORY:ballast";
/// MIT Kerberos's words for a KDC that is down.
const NO_KDC: &str = "Cannot contact any KDC";

pub(crate) struct Kerberos {
    pub(crate) service: String,
    principal: Option<CString>,
    /// The only way to tell librdkafka's Kerberos where the keys are.
    variables: Vec<(&'static str, String)>,
    has_logged_in: AtomicBool,
    ticket_expires: Mutex<SystemTime>,
}

/// Why there is no ticket for a broker.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KerberosFailure {
    #[error("Cyrus SASL has no GSSAPI plug-in; install libsasl2-modules-gssapi-mit, or cyrus-sasl-gssapi")]
    NoPlugin,
    #[error("there is no valid ticket ({0}); run kinit, or check the principal and krb5.conf")]
    NoTicket(String),
    #[error(
        "the keytab gives no ticket ({0}); check with `klist -k` that it has the principal's current key, and check krb5.conf"
    )]
    Keytab(String),
    #[error("Kerberos failed ({0}); check sasl.kerberos.service.name, the broker's host name and krb5.conf")]
    Exchange(String),
    #[error("no KDC answers; check krb5.conf, and that the KDC is running")]
    NoKdc,
}

impl Kerberos {
    /// `options` are those of the login module.
    pub(super) fn read(settings: &Settings, options: &Settings) -> Result<Self, SettingError> {
        if !system::IS_BUILT_IN {
            return Err(settings.fault(Problem::NoKerberos));
        }
        let find = |option, key| options.get(&[option]).or_else(|| settings.get(&[key])).map(name).transpose();
        let mut variables = Vec::new();
        if let Some(keytab) = keytab(settings, options)? {
            variables.push((KEYTAB_VARIABLE, format!("FILE:{}", keytab.display())));
            variables.push(("KRB5CCNAME", OWN_CACHE.to_owned()));
        } else if let Some(cache) = options.get(&["ticketCache"]) {
            variables.push(("KRB5CCNAME", format!("FILE:{}", readable(cache)?.display())));
        }
        if let Some((variable, path)) = settings.environment.java_path(CONFIG_PROPERTY) {
            // MIT Kerberos passes over a file that is missing.
            std::fs::File::open(path).map_err(|cause| SettingError {
                place: format!("-D{CONFIG_PROPERTY} in {variable}"),
                problem: Problem::Unreadable(cause),
            })?;
            variables.push(("KRB5_CONFIG", path.to_owned()));
        }
        Ok(Self {
            service: find("serviceName", "sasl.kerberos.service.name")?.unwrap_or("kafka").to_owned(),
            principal: find("principal", "sasl.kerberos.principal")?.and_then(|name| CString::new(name).ok()),
            variables,
            has_logged_in: AtomicBool::new(false),
            ticket_expires: Mutex::new(SystemTime::UNIX_EPOCH),
        })
    }

    /// Call this before the first connection. Only a process's first call counts.
    pub(crate) fn set_up_process(&self) {
        system::set_variables(&self.variables);
    }

    /// With a keytab, gets a new ticket if half of the last one's life is over.
    pub(crate) async fn renew(self: &Arc<Self>) -> Result<(), Fault> {
        self.renew_by(|this| system::get_ticket(this.principal.as_deref())).await
    }

    /// A KDC that hangs must not hold up a run's guard while the old ticket still works.
    async fn renew_by(
        self: &Arc<Self>,
        get_ticket: impl FnOnce(&Self) -> Result<Duration, KerberosFailure> + Send + 'static,
    ) -> Result<(), Fault> {
        let has_ticket = SystemTime::now() + RENEWAL_WAIT < *locked(&self.ticket_expires);
        let renewal =
            self.ask(|this| get_ticket(this).map(|life| *locked(&this.ticket_expires) = SystemTime::now() + life));
        if has_ticket { tokio::time::timeout(RENEWAL_WAIT, renewal).await.unwrap_or(Ok(())) } else { renewal.await }
    }

    /// Gets a ticket for one broker, and with it the first message to that broker.
    pub(super) async fn start(self: &Arc<Self>, host: &str) -> Result<(Exchange, Vec<u8>), Fault> {
        let host = host.trim_end_matches('.').to_owned();
        self.renew().await?;
        self.ask(move |kerberos| Exchange::start(&kerberos.service, &host)).await
    }

    /// Notes a broker's verdict, and returns whether any had accepted a login before.
    pub(super) fn judge(&self, accepted: bool) -> bool {
        self.has_logged_in.fetch_or(accepted, SeqCst)
    }

    /// The libraries block while they ask the KDC.
    async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, KerberosFailure> + Send + 'static,
    ) -> Result<T, Fault> {
        let this = Arc::clone(self);
        let answer = on_thread(LONGEST_WAIT, move |sender| drop(sender.send(work(&this)))).await;
        answer.unwrap_or(Err(KerberosFailure::NoKdc)).map_err(|failure| self.fault(failure))
    }

    /// After a login has worked, no failure is final: someone may run `kinit` again, or replace the keytab.
    pub(super) fn fault(&self, failure: KerberosFailure) -> Fault {
        match failure {
            KerberosFailure::NoTicket(words) | KerberosFailure::Exchange(words) if words.contains(NO_KDC) => {
                Fault::NoTicket(KerberosFailure::NoKdc)
            }
            KerberosFailure::NoTicket(words) if self.variables.iter().any(|(name, _)| *name == KEYTAB_VARIABLE) => {
                self.fault(KerberosFailure::Keytab(words))
            }
            _ if failure == KerberosFailure::NoKdc || self.has_logged_in.load(SeqCst) => Fault::NoTicket(failure),
            _ => Denial::Ticket(failure).into(),
        }
    }
}

/// Java would try a ticket cache first, but only a keytab outlasts its tickets.
fn keytab(settings: &Settings, options: &Settings) -> Result<Option<PathBuf>, SettingError> {
    if options.flag("useKeyTab")? != Some(true) {
        return settings.get(&["sasl.kerberos.keytab"]).map(readable).transpose();
    }
    match options.get(&["keyTab"]) {
        Some(keytab) => readable(keytab).map(Some),
        None => Ok(Some(without_type(settings.environment.get("KRB5_KTNAME").unwrap_or(SYSTEM_KEYTAB)).into())),
    }
}

/// Kerberos's own message for a missing file would repeat the value.
fn readable(setting: &Setting) -> Result<PathBuf, SettingError> {
    let path = without_type(setting.text());
    let opened = std::fs::File::open(path).and_then(|_| std::path::absolute(path));
    opened.map_err(|cause| setting.fault(Problem::Unreadable(cause)))
}

fn without_type(name: &str) -> &Path {
    Path::new(name.strip_prefix("FILE:").or_else(|| name.strip_prefix("file:")).unwrap_or(name))
}

/// Kerberos's messages repeat names, so one onto which a backslash has joined another setting is refused.
fn name(setting: &Setting) -> Result<&str, SettingError> {
    let is_name =
        !setting.text().contains(|letter: char| letter.is_whitespace() || letter.is_control() || "=:".contains(letter));
    if is_name { Ok(setting.text()) } else { Err(setting.fault(Problem::NotAKerberosName)) }
}

#[cfg(test)]
mod tests {
    use crate::security::tests::read_with;

    const KERBEROS: &str = "security.protocol=SASL_PLAINTEXT\nsasl.jaas.config=a.Krb5LoginModule required";

    #[cfg(not(feature = "kerberos"))]
    #[test]
    fn a_build_without_it_says_how_to_get_it() {
        assert!(read_with(&format!("{KERBEROS};"), &[]).unwrap_err().contains("--features kerberos"));
    }

    #[cfg(feature = "kerberos")]
    #[tokio::test]
    async fn a_ticket_is_used_while_the_request_for_the_next_hangs() {
        let login = read_with(&format!("{KERBEROS};"), &[]).unwrap().login;
        let Some(crate::security::Login::Kerberos(kerberos)) = login else { panic!("no Kerberos") };
        kerberos.renew_by(|_| Ok(std::time::Duration::from_secs(3600))).await.unwrap();
        let (_kdc, answer) = std::sync::mpsc::channel();
        kerberos.renew_by(move |_| answer.recv().map_err(|_| super::KerberosFailure::NoKdc)).await.unwrap();
    }

    #[cfg(feature = "kerberos")]
    #[test]
    fn the_keys_are_those_that_the_file_names() {
        let read = |rest: &str, variables: &[(&str, &str)]| {
            read_with(&format!("{KERBEROS} {rest}"), variables).map(|security| {
                let Some(crate::security::Login::Kerberos(it)) = security.login else { panic!("{rest}") };
                it.variables.iter().fold(it.service.clone(), |all, (name, value)| format!("{all} {name}={value}"))
            })
        };
        let by_keytab = "kafka KRB5_CLIENT_KTNAME=FILE:/dev/null KRB5CCNAME=MEMORY:ballast";
        for (rest, expected) in [
            ("serviceName=k useTicketCache=true;", "k"),
            ("keyTab='/dev/null';\nsasl.kerberos.service.name=k", "k"),
            ("useTicketCache=true ticketCache='/dev/null';", "kafka KRB5CCNAME=FILE:/dev/null"),
            ("useKeyTab=true useTicketCache=true keyTab='file:/dev/null';", by_keytab),
            (";\nsasl.kerberos.keytab=/dev/null", by_keytab),
        ] {
            assert_eq!(read(rest, &[]).unwrap(), expected);
        }
        let with_config = |path| read(";", &[("KAFKA_OPTS", &format!("-Djava.security.krb5.conf={path}"))]);
        assert_eq!(with_config("/dev/null").unwrap(), "kafka KRB5_CONFIG=/dev/null");
        assert!(with_config("/no/such").unwrap_err().contains("krb5.conf in KAFKA_OPTS names a file that cannot"));
        for (rest, words) in [
            ("useKeyTab=true keyTab='/hunter2';", "sasl.jaas.config's keyTab names a file that cannot be read"),
            (";\nsasl.kerberos.service.name=kafka\\\nssl.key.password=hunter2", "is not a Kerberos name"),
        ] {
            let message = read(rest, &[]).unwrap_err();
            assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
        }
    }
}
