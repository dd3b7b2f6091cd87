//! TLS and logins, between real agents and the code that `ballast` connects with.

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::path::PathBuf;

use ballast_proto::WatchUsageRequest;
use ballast_transport::agent::Access;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tonic::transport::{Certificate, Channel, ClientTlsConfig};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::support::{LogDir, Server, agent, finish};

const TLS: [&str; 2] = ["--tls-cert=agent.pem", "--tls-key=agent.key"];
const BY_TOKEN: &str = "--token-file=token";
const BY_CERTIFICATE: &str = "--client-ca=ca.pem";

/// An authority of its own, and all the files that both ends need.
struct Site {
    files: TempDir,
    logs: LogDir,
    token: String,
}

impl Site {
    fn new() -> Self {
        Self::issue("127.0.0.1", 2200)
    }

    fn issue(host: &str, last_year: i32) -> Self {
        let files = tempfile::tempdir().unwrap();
        let site = Self { token: format!("secret-of-{}", files.path().display()), files, logs: LogDir::of_broker(1) };
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        site.write("ca.pem", &authority.pem());
        for name in ["agent", "client"] {
            let (mut params, key) = (CertificateParams::new([host.to_owned()]).unwrap(), KeyPair::generate().unwrap());
            params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
            site.write(&format!("{name}.pem"), &params.signed_by(&key, &authority).unwrap().pem());
            site.write(&format!("{name}.key"), &key.serialize_pem());
        }
        site.write("token", &format!("{}\r\n", site.token));
        site
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.files.path().join(name))
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.files.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.files.path().join(name), text).unwrap();
    }

    fn command(&self, flags: &[&str]) -> std::process::Command {
        let mut command = agent(&["serve", "--log-dir", self.logs.path()]);
        command.args(flags).current_dir(&self.files);
        command
    }

    fn serve(&self, logins: &[&str]) -> Server {
        Server::spawn(self.command(&TLS).args(logins))
    }

    fn access(&self) -> Access {
        let [ca, cert, key, token_file] = ["ca.pem", "client.pem", "client.key", "token"].map(|name| self.file(name));
        Access { ca, cert, key, token_file }
    }
}

async fn ask(address: &str, access: &Access) -> Result<(), String> {
    let mut stream = access
        .watch(address, WatchUsageRequest { disks_only: true, ..Default::default() })
        .await
        .map_err(|it| it.to_string())?;
    assert!(stream.message().await.unwrap().is_some());
    Ok(())
}

async fn assert_refused(server: &Server, access: Access, cause: &str) {
    let found = ask(&server.address, &access).await.unwrap_err();
    assert!(found.contains(cause) && !found.contains("secret"), "{cause}: {found}");
}

#[tokio::test]
async fn each_way_to_fail_is_named_and_no_token_is_logged() {
    let (ours, theirs) = (Site::new(), Site::new());
    let (server, good) = (ours.serve(&[BY_TOKEN, BY_CERTIFICATE]), || ours.access());
    for (access, cause) in [
        (Access { token_file: theirs.file("token"), ..good() }, "the token is wrong"),
        (Access { token_file: None, ..good() }, "a token is required"),
        (Access { ca: theirs.file("ca.pem"), ..good() }, "its certificate is not trusted"),
        (Access { cert: None, key: None, ..good() }, "requires a client certificate"),
        (Access { ca: ours.file("ca.pem"), ..theirs.access() }, "does not trust --agent-cert"),
        (Access { key: None, ..good() }, "go together"),
        (Access { key: theirs.file("client.key"), ..good() }, "not a usable key"),
        (Access { ca: ours.file("token"), ..good() }, "has no certificate"),
        (Access::default(), "it expects TLS"),
    ] {
        assert_refused(&server, access, cause).await;
    }
    assert_eq!(ask(&server.address, &good()).await, Ok(()));
    assert_eq!(server.terminate(), "");
    assert_refused(&Server::spawn(&mut ours.command(&[])), good(), "it speaks plaintext").await;
    for (site, cause) in
        [(Site::issue("other.test", 2200), "host name 127.0.0.1"), (Site::issue("127.0.0.1", 2001), "expired")]
    {
        assert_refused(&site.serve(&[]), site.access(), cause).await;
    }
}

#[tokio::test]
async fn health_needs_the_token_too() {
    let site = Site::new();
    let server = site.serve(&[BY_TOKEN]);
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(site.read("ca.pem")));
    let endpoint = Channel::from_shared(format!("https://{}", server.address)).unwrap().tls_config(tls).unwrap();
    let mut health = HealthClient::new(endpoint.connect().await.unwrap());
    assert_eq!(health.check(HealthCheckRequest::default()).await.unwrap_err().code(), tonic::Code::Unauthenticated);
    let mut request = tonic::Request::new(HealthCheckRequest::default());
    request.metadata_mut().insert("authorization", format!("Bearer {}", site.token).parse().unwrap());
    health.check(request).await.unwrap();
}

#[tokio::test]
async fn a_token_is_never_sent_without_tls() {
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let access = Access { token_file: site.file("token"), ..Access::default() };
    let refusal = ask(&listener.local_addr().unwrap().to_string(), &access).await.unwrap_err();
    assert!(refusal.contains("never sent without TLS"), "{refusal}");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_renewal_is_picked_up_once_it_is_whole() {
    let (site, old, new) = (Site::new(), Site::new(), Site::new());
    let copy = |from: &Site, names: &[&str]| names.iter().for_each(|name| site.write(name, &from.read(name)));
    copy(&old, &["ca.pem", "agent.pem", "agent.key", "client.pem", "client.key", "token"]);
    let mut server = site.serve(&[BY_TOKEN, BY_CERTIFICATE]);
    assert_eq!(ask(&server.address, &site.access()).await, Ok(()));

    copy(&new, &["agent.pem"]);
    server.wait_for_log("not a usable key");
    site.write("token", "");
    server.wait_for_log("keeping the old token");
    site.write("ca.pem", &new.read("ca.pem")[..200]);
    server.wait_for_log("cut short");
    assert_eq!(ask(&server.address, &old.access()).await, Ok(()));

    copy(&new, &["ca.pem", "agent.key", "client.pem", "client.key"]);
    server.wait_for_log("renewed certificates");
    copy(&new, &["token"]);
    server.wait_for_log("renewed token");
    assert_eq!(ask(&server.address, &site.access()).await, Ok(()));
    assert_refused(&server, Access { token_file: old.file("token"), ..new.access() }, "token is wrong").await;
    assert_refused(&server, Access { ca: new.file("ca.pem"), ..old.access() }, "does not trust").await;
}

#[test]
fn a_remote_address_needs_tls_and_a_login() {
    let site = Site::new();
    site.write("short", "secret");
    // The port is taken, so an agent that accepts the address fails to listen and nothing is exposed.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen=0.0.0.0:{}", taken.local_addr().unwrap().port());
    let remote = [&listen, "--metrics-listen=off"];
    for (flags, code, cause) in [
        (&[TLS[0], TLS[1], BY_TOKEN][..], 1, "cannot listen"),
        (&[TLS[0], TLS[1], BY_CERTIFICATE], 1, "cannot listen"),
        (&TLS, 2, "--client-ca or --token-file"),
        (&[BY_TOKEN], 2, "give --tls-cert"),
        (&[BY_TOKEN, "--insecure"], 2, "without TLS"),
        (&[TLS[0], TLS[1], "--token-file=short"], 2, "16 to 1024"),
        (&[TLS[0], "--tls-key=token", BY_TOKEN], 2, "no whole private key"),
    ] {
        let ended = finish(site.command(flags).args(remote));
        assert_eq!(ended.code, code, "{flags:?}: {}", ended.stderr);
        assert!(ended.stderr.contains(cause) && !ended.stderr.contains("secret"), "{}", ended.stderr);
    }
}

#[tokio::test]
async fn a_stalled_handshake_is_closed_while_an_admitted_stream_goes_on() {
    let site = Site::new();
    let server = site.serve(&[BY_TOKEN]);
    let request = WatchUsageRequest { interval_ms: 500, disks_only: true, ..Default::default() };
    let mut admitted = site.access().watch(&server.address, request).await.unwrap();
    let mut stalled = std::net::TcpStream::connect(&server.address).unwrap();
    stalled.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    assert_eq!(ask(&server.address, &site.access()).await, Ok(()));
    let closed = tokio::task::spawn_blocking(move || stalled.read(&mut [0]).unwrap());
    while !closed.is_finished() {
        admitted.message().await.unwrap().unwrap();
    }
    assert_eq!(closed.await.unwrap(), 0);
    admitted.message().await.unwrap().unwrap();
}
