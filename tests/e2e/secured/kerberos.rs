//! Kerberos, against a real KDC.

use anyhow::Result;
use ballast_tests::security::{MAIN_USER, REALM};
use ballast_tests::{Cluster, wait_until};

use super::lasting::assert_apply_outlasts_its_credentials;
use super::logging_in::{assert_reads_everything, lease_with_orders};
use super::{User, admit_main_user, lease};
use crate::common::assert_says;

fn user(cluster: &Cluster, settings: &str) -> Result<User> {
    let user = User::new(cluster, "KERBEROS", &format!("security.protocol=SASL_PLAINTEXT\n{settings}"))?;
    Ok(user.with("KRB5_CONFIG", cluster.security()?.kdc.config.display()))
}

fn module(options: &str) -> String {
    format!("sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required {options};\n")
}

fn by_keytab(cluster: &Cluster, principal: &str) -> Result<String> {
    let keytab = cluster.security()?.kdc.client_keytab.display();
    let options = format!("useKeyTab=true storeKey=true keyTab=\"{keytab}\" principal=\"{principal}@{REALM}\"");
    Ok(format!("sasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka\n{}", module(&options)))
}

#[test]
fn a_keytab_and_a_ticket_cache_each_log_in_and_each_failure_is_named() -> Result<()> {
    let cluster = lease_with_orders()?;
    let (kdc, files) = (&cluster.security()?.kdc, tempfile::tempdir()?);
    let [cache, expired, ran] = ["cache", "expired", "ran"].map(|name| files.path().join(name));
    kdc.kinit(&cache, "1h")?;
    kdc.kinit(&expired, "2s")?;
    let by_cache = module("serviceName=kafka useTicketCache=true");
    let by_librdkafka = format!(
        "sasl.kerberos.keytab={}\nsasl.kerberos.principal={MAIN_USER}\nsasl.kerberos.kinit.cmd=touch {}\n",
        kdc.client_keytab.display(),
        ran.display()
    );
    for (what, user) in [
        ("a keytab", user(&cluster, &by_keytab(&cluster, MAIN_USER)?)?.with("KRB5CCNAME", expired.display())),
        ("a ticket cache", user(&cluster, &by_cache)?.with("KRB5CCNAME", cache.display())),
        ("librdkafka's names", user(&cluster, &by_librdkafka)?),
    ] {
        assert_reads_everything(&user, what)?;
    }
    assert!(!ran.exists());

    wait_until("the short ticket has expired", || Ok(!kdc.has_valid_ticket(&expired)?))?;
    for (user, words) in [
        (user(&cluster, &by_cache)?, "there is no valid ticket (No Kerberos credentials available"),
        (user(&cluster, &by_cache)?.with("KRB5CCNAME", expired.display()), "expired); run kinit"),
        (user(&cluster, &by_keytab(&cluster, "nobody")?)?, "the keytab gives no ticket"),
        (user(&cluster, &(by_librdkafka + "sasl.kerberos.service.name=other"))?, "not found in Kerberos database"),
    ] {
        assert_says(&user.run(&["status"])?.exited_with(2)?.stderr, words);
    }
    Ok(())
}

#[test]
fn apply_outlasts_its_ticket() -> Result<()> {
    let (cluster, principal) = (lease()?, format!("{MAIN_USER}/brief"));
    admit_main_user(&cluster)?;
    let user = user(&cluster, &by_keytab(&cluster, &principal)?)?;
    assert_apply_outlasts_its_credentials(&cluster, user, || Ok(cluster.security()?.kdc.logins_of(&principal)))
}
