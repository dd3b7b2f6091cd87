//! MIT's KDC on loopback, with a realm of its own.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{MAIN_USER, PASSWORD, SHORT_LIMIT};
use crate::node::reserve_port;
use crate::process::{Daemon, Run, mortal};
use crate::wait::wait_until;

pub const REALM: &str = "BALLAST.TEST";
pub(crate) const CONFIG_FILE: &str = "krb5.conf";

/// The client keytab has a stranger without rights, then the main user, and then the main user's instance `brief`,
/// whose tickets last six seconds.
pub struct Kdc {
    pub config: PathBuf,
    pub client_keytab: PathBuf,
    process: Daemon,
}

impl Kdc {
    pub(super) fn start(folder: &Path) -> Result<Self> {
        let (port, config, at) = (reserve_port()?, folder.join(CONFIG_FILE), folder.display());
        let address = port.local_addr()?;
        let settings = format!(
            "[libdefaults]\ndefault_realm = {REALM}\ndns_lookup_kdc = false\ndns_lookup_realm = false\n\
             dns_canonicalize_hostname = false\nrdns = false\nudp_preference_limit = 1\n\
             default_ccache_name = FILE:{at}/no-cache\ndefault_client_keytab_name = FILE:{at}/no-keytab\n\
             [realms]\n{REALM} = {{\nkdc = {address}\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n\
             database_name = {at}/principals\nkey_stash_file = {at}/stash\n}}\n\
             [logging]\nkdc = STDERR\n"
        );
        fs::write(&config, settings)?;
        tool("kdb5_util", &config).args(["create", "-s", "-P", PASSWORD]).succeed()?;
        let brief = format!("{MAIN_USER}/brief");
        for (principal, life, keytab) in [
            ("kafka/127.0.0.1", "1d", "broker"),
            ("stranger", "1d", "client"),
            (MAIN_USER, "1d", "client"),
            (&brief, "6s", "client"),
        ] {
            tool("kadmin.local", &config).args(["addprinc", "-randkey", "-maxlife", life, principal]).succeed()?;
            tool("kadmin.local", &config)
                .args(["ktadd", "-k", &format!("{at}/{keytab}.keytab"), principal])
                .succeed()?;
        }
        let mut kdc = tool("krb5kdc", &config);
        kdc.arg("-n");
        drop(port);
        let mut process = Daemon::spawn(kdc, folder.join("kdc.log"))?;
        wait_until("the KDC listens", || process.ensure_running().map(|()| TcpStream::connect(address).is_ok()))?;
        Ok(Self { config, client_keytab: folder.join("client.keytab"), process })
    }

    /// Puts a ticket of the main user's into a cache. `life` is such as `1h`.
    pub fn kinit(&self, cache: &Path, life: &str) -> Result<()> {
        let mut kinit = tool("kinit", &self.config);
        kinit.args(["-l", life, "-k", "-t"]).arg(&self.client_keytab).arg("-c").arg(cache).arg(MAIN_USER);
        kinit.succeed().map(drop)
    }

    pub fn has_valid_ticket(&self, cache: &Path) -> Result<bool> {
        Ok(tool("klist", &self.config).arg("-s").arg(cache).finish()?.status.success())
    }

    /// How often it has logged this principal in.
    pub fn logins_of(&self, principal: &str) -> usize {
        self.process.log().matches(&format!(" {principal}@{REALM} for krbtgt/")).count()
    }
}

fn tool(name: &str, config: &Path) -> Command {
    let mut tool = mortal(name);
    tool.env("KRB5_CONFIG", config).env("KRB5_KDC_PROFILE", config);
    // Only root's path has the KDC's programs.
    tool.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default()));
    tool
}

pub(super) fn broker_settings(folder: &Path) -> String {
    let (own, limit) = ("listener.name.kerberos.gssapi", SHORT_LIMIT.as_millis());
    format!(
        "sasl.kerberos.service.name=kafka\nsasl.kerberos.principal.to.local.rules=RULE:[1:$1],RULE:[2:$1]\n\
         listener.name.kerberos.sasl.enabled.mechanisms=GSSAPI\n\
         {own}.connections.max.reauth.ms={limit}\n\
         {own}.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true \
         isInitiator=false keyTab=\"{}/broker.keytab\" principal=\"kafka/127.0.0.1@{REALM}\";\n",
        folder.display()
    )
}
