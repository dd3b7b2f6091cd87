//! Stands in for AWS: a listener that verifies MSK's tokens, and an STS on loopback.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::tokens::read_request;
use super::{MAIN_USER, MODULES, PASSWORD, SHORT_LIMIT};
use crate::java::Java;
use crate::process::{Run, mortal};

pub const AWS_REGION: &str = "eu-west-1";
/// Its secret is [`PASSWORD`].
pub const AWS_KEY_ID: &str = "AKIDEXAMPLE";
/// How every IAM token starts: `https://kafka`.
pub const IAM_TOKEN_START: &str = "aHR0cHM6Ly9rYWZr";
/// The one that [`Sts`] gives, to whoever has the external id `ops`.
pub const AWS_ROLE: &str = "arn:aws:iam::123456789012:role/ballast";

pub(super) fn compile_validator(java: &Java, folder: &Path) -> Result<()> {
    let mut javac = java.run(mortal(&java.program), "com.sun.tools.javac.Main", "warn");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("kafka/IamValidator.java");
    javac.args(["-proc:none", "-d"]).arg(folder).arg(source).succeed().map(drop)
}

pub(super) fn broker_settings() -> String {
    let (own, limit) = ("listener.name.iam.oauthbearer", SHORT_LIMIT.as_millis());
    format!(
        "listener.name.iam.sasl.enabled.mechanisms=OAUTHBEARER\n{own}.connections.max.reauth.ms={limit}\n\
         {own}.sasl.server.callback.handler.class=IamValidator\n\
         {own}.sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required \
         unsecuredLoginStringClaim_sub=\"broker\" region=\"{AWS_REGION}\" secret=\"{PASSWORD}\" user=\"{MAIN_USER}\";\n"
    )
}

/// Answers AssumeRole until the process ends.
pub struct Sts {
    pub url: String,
    issued: Arc<AtomicUsize>,
}

impl Sts {
    /// Its credentials last for `life`.
    pub fn start(life: Duration) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let sts = Self { url: format!("http://{}", listener.local_addr()?), issued: Arc::default() };
        let issued = Arc::clone(&sts.issued);
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(&stream, life, &issued))));
        Ok(sts)
    }

    pub fn issued(&self) -> usize {
        self.issued.load(SeqCst)
    }
}

fn answer(mut stream: &TcpStream, life: Duration, issued: &AtomicUsize) -> Result<()> {
    let (head, form) = read_request(stream)?;
    let role = format!("RoleArn={}", AWS_ROLE.replace(':', "%3A").replace('/', "%2F"));
    let is_allowed =
        ["Action=AssumeRole", "ExternalId=ops", &role].iter().all(|&it| form.split('&').any(|pair| pair == it));
    let (status, body) = if is_allowed && head.contains(&format!("Credential={AWS_KEY_ID}/")) {
        issued.fetch_add(1, SeqCst);
        let end = Timestamp::from_second((Timestamp::now() + life).as_second())?;
        let id = format!("ASIA{}", end.as_second());
        let body = format!(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{id}</AccessKeyId>\
             <SecretAccessKey>{PASSWORD}</SecretAccessKey><SessionToken>{PASSWORD}/+={id}</SessionToken>\
             <Expiration>{end}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
        );
        ("200 OK", body)
    } else {
        ("403 Forbidden", "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>".to_owned())
    };
    Ok(write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())?)
}
