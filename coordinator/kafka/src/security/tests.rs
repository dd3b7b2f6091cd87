//! Settings, stores and tokens, with peers on loopback. Logins to a real broker are among the end-to-end tests.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode};
use openssl::symm::Cipher;
use openssl::x509::{X509, X509Name};

use super::*;
use crate::Fault;
use crate::connection::Connection;

const PLAIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n";
const OAUTH: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n";

fn read(text: &str) -> Result<Security, String> {
    read_with(text, &[])
}

pub(super) fn read_with(text: &str, variables: &[(&str, &str)]) -> Result<Security, String> {
    let environment = Environment(variables.iter().map(|&(name, value)| (name.into(), value.into())).collect());
    let settings = Settings::parse(text.as_bytes(), Path::new("c.properties")).map_err(|it| it.to_string())?;
    settings.resolved(environment).and_then(|settings| Security::read(&settings)).map_err(|it| it.to_string())
}

fn user_and_password(security: Security) -> [String; 2] {
    let Some(Login::Password { user, password, .. }) = security.login else { panic!("no password") };
    [user, password].map(|it| it.expose().to_owned())
}

fn self_signed(host: &str) -> (PKey<Private>, X509) {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
    let key = PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap();
    let mut name = X509Name::builder().unwrap();
    name.append_entry_by_text("CN", host).unwrap();
    let (name, mut it) = (name.build(), X509::builder().unwrap());
    it.set_subject_name(&name).unwrap();
    it.set_issuer_name(&name).unwrap();
    it.set_not_before(&Asn1Time::from_unix(0).unwrap()).unwrap();
    it.set_not_after(&Asn1Time::days_from_now(1).unwrap()).unwrap();
    it.set_pubkey(&key).unwrap();
    it.sign(&key, MessageDigest::sha256()).unwrap();
    (key, it.build())
}

/// As a properties file's continued lines leave it.
fn inline(pem: Vec<u8>) -> String {
    String::from_utf8(pem).unwrap().replace('\n', " ")
}

fn handed(security: &Security, name: &str) -> Vec<u8> {
    let settings = security.tls.as_ref().unwrap().librdkafka_settings();
    settings.iter().find(|(key, _)| *key == name).unwrap().1.expose().into()
}

fn java_trust_store(certificate: &X509) -> Vec<u8> {
    let certificate = jks::Certificate { cert_type: "X.509".to_owned(), content: certificate.to_der().unwrap() };
    let entry = jks::TrustedCertificateEntry { creation_time: std::time::UNIX_EPOCH, certificate };
    let (mut store, mut bytes) = (jks::KeyStore::new(), Vec::new());
    store.set_trusted_certificate_entry("ca", entry).unwrap();
    store.store(&mut bytes, b"hunter2").unwrap();
    bytes
}

#[test]
fn javas_names_and_librdkafkas_give_the_same_login() {
    for rest in [
        "sasl.jaas.config=a.PlainLoginModule required \\\n username='u' password=\\\"p\\\";",
        "sasl.username=u\nsasl.password=p",
    ] {
        let Some(Login::Password { user, password, .. }) = read(&format!("{PLAIN}{rest}")).unwrap().login else {
            panic!("{rest}")
        };
        assert_eq!((user.expose(), password.expose(), format!("{password:?}").as_str()), ("u", "p", "[hidden]"));
    }
}

#[test]
fn what_is_missing_or_unsupported_is_named() {
    for (rest, words) in [
        ("", "has no sasl.jaas.config"),
        ("sasl.mechanism=", "Kerberos"),
        ("sasl.mechanism=NTLM", "line 3: sasl.mechanism is not one that Ballast knows"),
        (
            "sasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=a.IAMLoginModule required awsMskRegionProvider=a.B;",
            "Java class",
        ),
        ("sasl.login.callback.handler.class=a.B", "Java callback class"),
        ("sasl.password=${file:/a:b}", "config provider"),
        ("sasl.jaas.config=a.PlainLoginModule required username=u;", "has no password"),
        ("sasl.mechanism=OAUTHBEARER", "sets no sasl.oauthbearer.token.endpoint.url"),
        ("security.protocol=SSL\nssl.truststore.location=/dev/zero", "a file of over"),
    ] {
        let message = read(&format!("{PLAIN}{rest}")).unwrap_err();
        assert!(message.contains(words), "{rest}: {message}");
    }
}

#[test]
fn no_mix_of_settings_shows_a_value() {
    let keys = "security.protocol sasl.mechanism sasl.jaas.config sasl.username sasl.password sasl.login.class \
                sasl.oauthbearer.token.endpoint.url ssl.truststore.location ssl.keystore.key ssl.key.password \
                ssl.enabled.protocols ssl.endpoint.identification.algorithm enable.ssl.certificate.verification";
    let keys: Vec<_> = keys.split_whitespace().collect();
    let values =
        ["hunter2", "hunter2\\", "a.ScramLoginModule required password=\"hunter2", "${env:hunter2}", "OAUTHBEARER"];
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = [PLAIN, OAUTH, "security.protocol=SSL\nssl.ca.pem=hunter2\n"][random.usize(..3)].to_owned();
        for _ in 0..random.usize(1..5) {
            text += &format!("{}={}\n", keys[random.usize(..keys.len())], values[random.usize(..values.len())]);
        }
        let shown = format!("{:?}", read(&text));
        assert!(!shown.contains("hunter2"), "seed {seed}: {shown}");
    }
}

#[test]
fn a_key_reads_the_same_from_pkcs12_and_from_encrypted_pem_and_a_wrong_password_is_named() {
    let ((key, certificate), file) = (self_signed("client"), tempfile::NamedTempFile::new().unwrap());
    let store = Pkcs12::builder().pkey(&key).cert(&certificate).build2("hunter2").unwrap();
    std::fs::write(&file, store.to_der().unwrap()).unwrap();
    let sealed = inline(key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), b"hunter2").unwrap());
    let chain = inline(certificate.to_pem().unwrap());
    for rest in [
        format!("ssl.keystore.type=JKS\nssl.keystore.location={}\nssl.keystore.password=", file.path().display()),
        format!("ssl.keystore.key={sealed}\nssl.keystore.certificate.chain={chain}\nssl.key.password="),
    ] {
        let security = read(&format!("security.protocol=SSL\n{rest}hunter2")).unwrap();
        assert_eq!(handed(&security, "ssl.key.pem"), key.private_key_to_pem_pkcs8().unwrap());
        assert!(read(&format!("security.protocol=SSL\n{rest}x")).unwrap_err().contains("password is wrong"));
    }
}

#[test]
fn a_renewed_store_is_picked_up_and_a_damaged_one_is_not() {
    let (old, new, file) = (self_signed("old").1, self_signed("new").1, tempfile::NamedTempFile::new().unwrap());
    let write = |bytes: &[u8], second| {
        std::fs::write(&file, bytes).unwrap();
        file.as_file().set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(second)).unwrap();
    };
    let text = format!("security.protocol=SSL\nssl.truststore.location={}", file.path().display());
    write(&java_trust_store(&old), 1);
    let security = read(&text).unwrap();
    let store = java_trust_store(&new);
    for seed in 0..200 {
        let (mut random, mut damaged) = (fastrand::Rng::with_seed(seed), store.clone());
        damaged[random.usize(..store.len())] ^= random.u8(1..);
        write(&damaged, 2);
        assert!(read(&format!("{text}\nssl.truststore.password=hunter2")).is_err(), "seed {seed}");
    }
    write(&store[..50], 3);
    assert_eq!(handed(&security, "ssl.ca.pem"), old.to_pem().unwrap());
    write(&store, 4);
    assert_eq!(handed(&security, "ssl.ca.pem"), new.to_pem().unwrap());
}

#[tokio::test]
async fn a_certificate_and_its_host_name_are_checked_unless_the_file_says_otherwise() {
    let ((key, certificate), listener) = (self_signed("elsewhere"), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap().to_string().parse().unwrap();
    let mut acceptor = SslAcceptor::mozilla_intermediate(SslMethod::tls()).unwrap();
    acceptor.set_private_key(&key).unwrap();
    acceptor.set_certificate(&certificate).unwrap();
    acceptor.set_verify(SslVerifyMode::NONE);
    let acceptor = acceptor.build();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().filter_map(|stream| acceptor.accept(stream.ok()?).ok()) {
            stream.write_all(b"HTTP").unwrap();
            drop(stream.read_to_end(&mut Vec::new()));
        }
    });
    let trusting = |certificate: &X509| format!("ssl.ca.pem={}\n", inline(certificate.to_pem().unwrap()));
    let (right, wrong, any_host) =
        (trusting(&certificate), trusting(&self_signed("other").1), "ssl.endpoint.identification.algorithm=");
    for (rest, words) in [
        (right.clone(), "another host name"),
        (format!("{wrong}{any_host}"), "not trusted"),
        (format!("{right}{any_host}"), "answered in HTTP"),
        (format!("{wrong}enable.ssl.certificate.verification=false"), "answered in HTTP"),
    ] {
        let security = read(&format!("security.protocol=SSL\n{rest}")).unwrap();
        let fault = Connection::connect(&address, &security, std::time::Duration::MAX).await.err().unwrap();
        assert!(fault.to_string().contains(words), "{words}: {fault}");
    }
}

#[tokio::test]
async fn a_token_is_kept_until_it_ages_or_is_refused_and_a_wrong_secret_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("sasl.oauthbearer.token.endpoint.url=http://{}/t", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (status, token, life) in [(200, "a", 0), (200, "b", 9000), (503, "", 0), (401, "hunter2", 0)] {
            let (mut stream, mut request) = (listener.accept().unwrap().0, Vec::new());
            while !request.ends_with(b"grant_type=client_credentials&scope=x%20y") {
                let mut byte = [0];
                stream.read_exact(&mut byte).unwrap();
                request.extend(byte);
            }
            assert!(String::from_utf8(request).unwrap().contains("Basic aTpz"));
            let body = format!(r#"{{"access_token":"{token}","expires_in":{life}}}"#);
            write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        }
    });
    let line =
        "sasl.jaas.config=a.OAuthBearerLoginModule required clientId=i clientSecret=s scope='x y' extension_k=v;";
    let security = read(&format!("{OAUTH}{url}\n{line}")).unwrap();
    let Some(Login::Token(issuer)) = &security.login else { panic!("no issuer") };
    for expected in ["a", "b", "b"] {
        assert_eq!(issuer.token("a").await.unwrap().value.expose(), expected);
    }
    let setup = crate::librdkafka::Setup::new(&[]).secured(&security).await.unwrap();
    let limit = std::time::Duration::from_secs(30);
    assert_eq!((setup.admin(limit).err(), setup.consumer(limit).err()), (None, None));
    issuer.token("a").await.unwrap().judge(false);
    assert!(matches!(issuer.token("a").await, Err(Fault::NoToken(_))));
    let message = issuer.token("a").await.unwrap_err().to_string();
    assert!(message.contains("wrong client id") && !message.contains("hunter2"), "{message}");
}

#[test]
fn a_password_is_the_one_that_the_files_own_tools_would_send() {
    let login = |lines: &str| user_and_password(read(&format!("{PLAIN}{lines}")).unwrap());
    assert_eq!(login("sasl.username=CORP\\ops\nsasl.password=ä\\u"), ["CORP\\ops", "ä\\u"]);
    let line = r#"sasl.jaas.config=a.PlainLoginModule required username="\u00e4" password="ä";"#;
    assert_eq!(login(line), ["ä", "Ã¤"]);
}

#[tokio::test]
async fn an_https_token_endpoint_is_checked_against_the_trust_store() {
    let (key, certificate) = self_signed("localhost");
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    acceptor.set_private_key(&key).unwrap();
    acceptor.set_certificate(&certificate).unwrap();
    let (acceptor, listener) = (acceptor.build(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().filter_map(|it| acceptor.accept(it.unwrap()).ok()) {
            assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
            write!(stream, "HTTP/1.1 200 X\r\ncontent-length: 20\r\n\r\n{{\"access_token\":\"a\"}}").unwrap();
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    let token = async |trusted: &X509| {
        let lines = format!(
            "{OAUTH}sasl.oauthbearer.token.endpoint.url=https://localhost:{port}/t\nsasl.oauthbearer.client.id=i\n\
             sasl.oauthbearer.client.secret=s\nhttps.ca.pem={}",
            inline(trusted.to_pem().unwrap())
        );
        let Some(Login::Token(issuer)) = read(&lines).unwrap().login else { panic!("no issuer") };
        issuer.token("a").await.map(|it| it.value.expose().to_owned()).map_err(|it| it.to_string())
    };
    assert!(token(&self_signed("other").1).await.unwrap_err().contains("that the trust store has its root CA"));
    assert_eq!(token(&certificate).await.unwrap(), "a");
}

#[test]
fn a_password_that_is_not_in_its_files_encoding_is_refused_and_never_altered() {
    for bytes in [&b"sasl.username=u\nsasl.password=p\xe4"[..], b"\xef\xbb\xbfssl.key.password=p\xe4"] {
        let error = super::settings::Settings::parse(bytes, std::path::Path::new("f")).err().unwrap();
        assert!(error.to_string().contains("save it as UTF-8"), "{error}");
    }
}

#[test]
fn config_providers_give_their_values_and_each_failure_is_named_without_one() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("all"), "other=x\npassword=hunter2ä \n").unwrap();
    std::fs::write(folder.path().join("one"), "hunter2\n").unwrap();
    let login = |reference: &str, more: &str| {
        let package = "org.apache.kafka.common.config.provider";
        let text = format!(
            "{PLAIN}config.providers=f, d,env,vault\nconfig.providers.f.class={package}.FileConfigProvider\n\
             config.providers.d.class={package}.DirectoryConfigProvider\nconfig.providers.vault.class=a.B\n\
             config.providers.env.class={package}.EnvVarConfigProvider\ngroup.id=${{vault:unused}}\n{more}\n\
             sasl.jaas.config=a.PlainLoginModule required username=\"${{env:NAME}}\" password=\"${{{reference}}}\";"
        );
        let text = text.replace('@', folder.path().to_str().unwrap());
        read_with(&text, &[("NAME", "ops"), ("SECRET", "hunter2")]).map(user_and_password)
    };
    for (reference, password) in
        [("f:@/all:password", "hunter2ä "), ("d:@:one", "hunter2"), ("env:SECRET", "hunter2"), ("x:y", "${x:y}")]
    {
        assert_eq!(login(reference, "config.providers.f.param.allowed.paths=/a,@").unwrap(), ["ops", password]);
    }
    for (reference, more, words) in [
        ("env:hunter2", "", "line 10: sasl.jaas.config refers to an environment variable that is not set"),
        ("f:@/all:hunter2", "", "a key that its file does not have"),
        ("d:@:hunter2", "", "cannot be read"),
        ("file:@/all:password", "", "not declared"),
        ("vault:hunter2", "", "Ballast cannot run"),
        ("d:@:one", "config.providers.d.param.allowed.paths=/a", "may not read"),
        ("f:@/a/../all:password", "config.providers.f.param.allowed.paths=@/a", "may not read"),
        ("env:SECRET", "config.providers.env.param.allowlist.pattern=NA.*|SEC", "may not read"),
    ] {
        let message = login(reference, more).unwrap_err();
        assert!(message.contains(words) && !message.contains("hunter2"), "{reference}: {message}");
    }
}

#[test]
fn a_jaas_file_serves_where_the_settings_have_no_login() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let options = format!("-Xmx1g -Dpw=x=y -Djava.security.auth.login.config={}", file.path().display());
    let login = |rest: &str| read_with(&format!("{PLAIN}{rest}"), &[("KAFKA_OPTS", &options)]).map(user_and_password);
    let modules =
        "a.ScramLoginModule required username=s password=s;\na.PlainLoginModule required username=u password=p;";
    std::fs::write(&file, format!("KafkaClient {{\n{modules}\n}};")).unwrap();
    assert_eq!(login("").unwrap(), ["u", "p"]);
    assert_eq!(login("sasl.jaas.config=a.PlainLoginModule required username=a password=b;").unwrap(), ["a", "b"]);
    let with_password = |password: &str| {
        std::fs::write(&file, format!("KafkaClient {{ {} }};", modules.replace("=p;", &format!("='{password}';"))))
            .unwrap();
        login("")
    };
    assert_eq!(with_password("a${pw}${/}${").unwrap(), ["u", "ax=y/${"]);
    assert!(with_password("${other}").unwrap_err().contains("refers to a ${PROPERTY} that is not set"));
    std::fs::write(&file, format!("KafkaServer {{\n{modules}\n}};")).unwrap();
    assert!(login("").unwrap_err().starts_with("the JAAS file in KAFKA_OPTS has no login module in a KafkaClient"));
    assert_eq!(login("sasl.username=a\nsasl.password=b").unwrap(), ["a", "b"]);
}

#[test]
fn a_folder_of_certificates_gives_each_once_and_a_new_one_is_picked_up() {
    let (folder, pem) = (tempfile::tempdir().unwrap(), self_signed("ca").1.to_pem().unwrap());
    let text = format!("security.protocol=SSL\nssl.ca.location={}", folder.path().display());
    std::fs::write(folder.path().join("README"), "notes").unwrap();
    assert!(read(&text).unwrap_err().contains("holds no certificate"));
    std::fs::write(folder.path().join("ca.pem"), &pem).unwrap();
    std::os::unix::fs::symlink("ca.pem", folder.path().join("0a1b2c3d.0")).unwrap();
    let security = read(&text).unwrap();
    assert_eq!(handed(&security, "ssl.ca.pem"), pem);
    let mut new = std::fs::File::create(folder.path().join("new.pem")).unwrap();
    new.write_all(&self_signed("new").1.to_pem().unwrap()).unwrap();
    new.set_modified(std::time::SystemTime::now() + std::time::Duration::from_secs(9)).unwrap();
    assert_eq!(X509::stack_from_pem(&handed(&security, "ssl.ca.pem")).unwrap().len(), 2);
}
