//! Every kind of `--command-config` file, through both of Ballast's clients.

use std::fs;

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use ballast_tests::security::{MAIN_USER, PASSWORD, TokenEndpoint};
use ballast_tests::{Cluster, Lease};
use serde_json::json;

use super::{User, admit_main_user, lease, login, store};
use crate::common::{assert_says, find, read_json};

/// What it is, its `security.protocol`, and the rest of the file.
type Case = (&'static str, &'static str, String);

fn certificates(cluster: &Cluster) -> Result<Vec<Case>> {
    let folder = &cluster.security()?.folder;
    let read = |name: &str| fs::read_to_string(folder.join(name));
    fs::write(folder.join("both.pem"), read("client.key")? + &read("client.pem")?)?;
    fs::write(folder.join("both-encrypted.pem"), read("encrypted.key")? + &read("client.pem")?)?;
    let stores = |kind, trust, key| {
        anyhow::Ok(store(cluster, "truststore", kind, trust)? + &store(cluster, "keystore", kind, key)?)
    };
    // As Kafka's manual writes them: the line breaks do not survive.
    let inline = |key: &str, name| anyhow::Ok(format!("{key}={}\n", read(name)?.trim().replace('\n', " \\\n  ")));
    let inline = inline("ssl.truststore.certificates", "ca.pem")?
        + &inline("ssl.keystore.certificate.chain", "client.pem")?
        + &inline("ssl.keystore.key", "client.key")?;
    let (at, key_password) = (folder.display(), format!("ssl.key.password={PASSWORD}\n"));
    let by_librdkafka = format!(
        "ssl.ca.location={at}/ca.pem\nssl.certificate.location={at}/client.pem\nssl.key.location={at}/encrypted.key\n"
    );
    fs::create_dir_all(folder.join("authorities"))?;
    for name in ["ca.pem", "stranger.pem"] {
        fs::copy(folder.join(name), folder.join("authorities").join(name))?;
    }
    Ok(vec![
        ("a folder of CAs", "SSL", by_librdkafka.replace("/ca.pem", "/authorities") + &key_password),
        ("JKS", "SSL", stores("JKS", "trust.jks", "client.jks")?),
        ("PKCS12", "SSL", stores("PKCS12", "trust.p12", "client.p12")?),
        ("PEM files", "SSL", stores("PEM", "ca.pem", "both.pem")?),
        ("an encrypted key", "SSL", stores("PEM", "ca.pem", "both-encrypted.pem")? + &key_password),
        ("inline PEM", "SSL", format!("ssl.truststore.type=PEM\nssl.keystore.type=PEM\n{inline}")),
        ("librdkafka's TLS", "SSL", by_librdkafka + &key_password),
    ])
}

fn logins(cluster: &Cluster) -> Result<Vec<Case>> {
    let trust = store(cluster, "truststore", "JKS", "trust.jks")?;
    let by_librdkafka = format!("sasl.mechanisms=SCRAM-SHA-512\nsasl.username={MAIN_USER}\nsasl.password={PASSWORD}\n");
    let mut cases = vec![
        ("PLAIN", "SASL_SSL", login("PLAIN", MAIN_USER, PASSWORD) + &trust),
        ("SCRAM-SHA-256", "SASL_SSL", login("SCRAM-SHA-256", MAIN_USER, PASSWORD) + &trust),
        ("SCRAM-SHA-512", "SASL_PLAINTEXT", login("SCRAM-SHA-512", MAIN_USER, PASSWORD)),
        ("librdkafka's SASL", "SASL_PLAINTEXT", by_librdkafka),
        ("OAUTHBEARER", "SASL_SSL", oauth(PASSWORD)? + &trust),
    ];
    cases.retain(|(_, _, settings)| cluster.release().has_scram() || !settings.contains("SCRAM"));
    Ok(cases)
}

fn oauth(secret: &str) -> Result<String> {
    let package = "org.apache.kafka.common.security.oauthbearer";
    Ok(format!(
        "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url={}\n\
         sasl.login.callback.handler.class={package}.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config={package}.OAuthBearerLoginModule required clientId=\"{MAIN_USER}\" clientSecret=\"{secret}\";\n",
        TokenEndpoint::start()?.url
    ))
}

/// A cluster with something for [`assert_reads_everything`] to read.
pub(super) fn lease_with_orders() -> Result<Lease> {
    let cluster = lease()?;
    admit_main_user(&cluster)?;
    cluster.client()?.create_topic("orders", &[(&[2, 3], Bytes::mib(1))])?;
    cluster.client()?.commit("billing", "orders", 0..1, 7)?;
    Ok(cluster)
}

pub(super) fn assert_reads_everything(user: &User, what: &'static str) -> Result<()> {
    let taken = user.run(&["snapshot", "--retention-topic=orders", "-o", "snapshot.json"])?;
    let taken = taken.exited_with(0).context(what)?;
    let snapshot = read_json(&user.home.join("snapshot.json"))?;
    let orders = find(&snapshot["topics"], "name", "orders")?;
    assert_eq!(orders["partitions"][0]["replicas"][1]["log_bytes"].as_u64().map(|it| it >> 20), Some(1), "{what}");
    // Only rdkafka reads these two.
    let (history, read) = (&orders["history"], &orders["history"]["partitions"][0]);
    let expected = (&json!(16), &json!({"billing": 7}));
    assert_eq!((&read["end_offset"], &read["committed"]), expected, "{what}: {history}\n{taken}");
    Ok(())
}

#[test]
fn every_kind_of_credentials_reads_the_cluster_its_offsets_and_its_groups() -> Result<()> {
    let cluster = lease_with_orders()?;
    for (what, protocol, settings) in [certificates(&cluster)?, logins(&cluster)?].concat() {
        let user = User::new(&cluster, protocol, &format!("security.protocol={protocol}\n{settings}"))?;
        assert_reads_everything(&user, what)?;
    }

    let plain = |settings: &str| {
        User::new(&cluster, "SASL_PLAINTEXT", &format!("security.protocol=SASL_PLAINTEXT\n{settings}"))
    };
    let provider = "config.providers=env\n\
                    config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n";
    let user = plain(&(login("PLAIN", MAIN_USER, "${env:KAFKA_PASSWORD}") + provider))?;
    assert_reads_everything(&user.with("KAFKA_PASSWORD", PASSWORD), "a config provider")?;

    let (file, module) =
        (cluster.scratch().join("jaas.conf"), "org.apache.kafka.common.security.plain.PlainLoginModule");
    fs::write(
        &file,
        format!("KafkaClient {{\n {module} required\n username={MAIN_USER} password=\"{PASSWORD}\";\n}};"),
    )?;
    let options = format!("-Djava.security.auth.login.config={}", file.display());
    assert_reads_everything(&plain("sasl.mechanism=PLAIN")?.with("KAFKA_OPTS", options), "a JAAS file")
}

#[test]
fn a_wrong_password_an_untrusted_certificate_and_plain_text_to_a_tls_port_are_named() -> Result<()> {
    let cluster = lease()?;
    let (wrong, sasl) = (format!("not-{PASSWORD}"), "security.protocol=SASL_PLAINTEXT\n");
    let tls =
        |trusted| anyhow::Ok(format!("security.protocol=SSL\n{}", store(&cluster, "truststore", "PEM", trusted)?));
    // An old broker hangs up without sending its alert, so the cause can only be suggested.
    let no_certificate =
        if cluster.release().is_before(3, 0) { "a client certificate" } else { "requires a client certificate" };
    let cases = [
        ("SASL_PLAINTEXT", login("PLAIN", MAIN_USER, &wrong) + sasl, "wrong user name or password"),
        ("SASL_PLAINTEXT", login("SCRAM-SHA-256", MAIN_USER, &wrong) + sasl, "wrong user name or password"),
        ("SASL_PLAINTEXT", oauth(&wrong)? + sasl, "wrong client id, client secret"),
        (
            "SSL",
            tls("stranger.pem")? + &store(&cluster, "keystore", "JKS", "client.jks")?,
            "certificate that is not trusted",
        ),
        ("SSL", tls("ca.pem")?, no_certificate),
        ("SSL", String::new(), "was spoken to in plaintext"),
    ];
    let is_offered = |settings: &str| cluster.release().has_scram() || !settings.contains("SCRAM");
    for (listener, settings, words) in cases.into_iter().filter(|(_, settings, _)| is_offered(settings)) {
        let refused = User::new(&cluster, listener, &settings)?.run(&["status"])?;
        assert_says(&refused.stderr, words);
        assert_eq!(refused.stdout, "", "{refused}");
    }
    Ok(())
}
