//! Gets OAUTHBEARER tokens with client credentials.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ballast_transport::root_cause;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{StatusCode, Url, header};
use serde_json::Value;

use super::error::{Problem, SettingError};
use super::settings::{Setting, Settings};
use super::token::{ASSUMED_LIFE, Extensions, LONGEST_WAIT, Token};
use super::{Denial, Secret, Tls};
use crate::Fault;

/// Tokens take a few kilobytes.
const LARGEST_REPLY_BYTES: usize = 1 << 20;
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
const FORM_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*');

pub(super) struct Endpoint {
    url: Url,
    tls: Option<Tls>,
    authorization: Secret,
    form: String,
    extensions: Extensions,
}

impl Endpoint {
    /// `options` are those of the JAAS line.
    pub(super) fn read(settings: &Settings, options: &Settings) -> Result<Self, SettingError> {
        let missing = |what| settings.fault(Problem::NoClientCredentials { what });
        let endpoint = settings.get(&["sasl.oauthbearer.token.endpoint.url"]);
        let endpoint = endpoint.ok_or_else(|| missing("sasl.oauthbearer.token.endpoint.url"))?;
        let url = endpoint.text().parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| endpoint.fault(Problem::NotAUrl))?;
        let find = |name: &str, option| {
            let names = [format!("sasl.oauthbearer.client.credentials.{name}"), format!("sasl.oauthbearer.{name}")];
            settings.get(&[&names[0], &names[1]]).or_else(|| options.get(&[option])).map(Setting::text)
        };
        let id = find("client.id", "clientId").ok_or_else(|| missing("clientId in sasl.jaas.config"))?;
        let secret =
            find("client.secret", "clientSecret").ok_or_else(|| missing("clientSecret in sasl.jaas.config"))?;
        let encode = |text| utf8_percent_encode(text, FORM_ESCAPES).to_string();
        let pair = match settings.flag("sasl.oauthbearer.header.urlencode")? {
            Some(true) => format!("{}:{}", encode(id), encode(secret)),
            _ => format!("{id}:{secret}"),
        };
        let scope = find("scope", "scope").map(|scope| format!("&scope={}", encode(scope))).unwrap_or_default();
        Ok(Self {
            tls: (url.scheme() == "https").then(|| Tls::for_endpoint(settings, options)).transpose()?,
            url,
            authorization: Secret(format!("Basic {}", BASE64_STANDARD.encode(pair))),
            form: format!("grant_type=client_credentials{scope}"),
            extensions: extensions(settings, options)?,
        })
    }

    pub(super) async fn token(&self) -> Result<Token, Fault> {
        let fetched = tokio::time::timeout(LONGEST_WAIT, self.fetch()).await;
        fetched.unwrap_or_else(|_| Err(Fault::NoToken(format!("did not answer within {LONGEST_WAIT:?}"))))
    }

    async fn fetch(&self) -> Result<Token, Fault> {
        let asked = SystemTime::now();
        let (status, body) = self.post().await.map_err(fault_of)?;
        // The body is never shown, since it may repeat the credentials.
        let lasting = |rest: &str| Fault::from(Denial::Endpoint(format!("answered {status}{rest}")));
        match status.as_u16() {
            200..300 => {
                parse(&body, asked, &self.extensions).ok_or_else(|| lasting(" with no access_token; check its URL"))
            }
            400 | 401 | 403 => Err(lasting(": wrong client id, client secret or scope; correct them")),
            408 | 429 | 500.. => Err(Fault::NoToken(format!("answered {status}"))),
            _ => Err(lasting("; check sasl.oauthbearer.token.endpoint.url")),
        }
    }

    /// Through the proxy that the environment names, if any. A redirect would take the credentials elsewhere.
    async fn post(&self) -> reqwest::Result<(StatusCode, Vec<u8>)> {
        let client = self.tls.as_ref().map_or_else(|| Ok(reqwest::Client::builder()), Tls::http_client)?;
        let request = (client.redirect(reqwest::redirect::Policy::none()).build()?.post(self.url.clone()))
            .header(header::AUTHORIZATION, self.authorization.expose())
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let (mut reply, mut body) = (request.body(self.form.clone()).send().await?, Vec::new());
        while let Some(chunk) = reply.chunk().await?.filter(|_| body.len() < LARGEST_REPLY_BYTES) {
            body.extend(chunk);
        }
        Ok((reply.status(), body))
    }
}

/// The error's own text has the URL, which may hold a password.
fn fault_of(error: reqwest::Error) -> Fault {
    match root_cause(&error).downcast_ref::<openssl::error::ErrorStack>().and_then(|it| it.errors().first()?.reason()) {
        Some(reason) => Denial::Endpoint(format!(
            "failed the TLS handshake ({reason}); check its host name, and that the trust store has its root CA"
        ))
        .into(),
        None if error.is_connect() => Fault::NoToken(format!("cannot be reached: {}", root_cause(&error))),
        None => Fault::NoToken("gave no whole HTTP answer".to_owned()),
    }
}

fn extensions(settings: &Settings, options: &Settings) -> Result<Extensions, SettingError> {
    let mut all: Extensions =
        options.starting_with("extension_").map(|(key, it)| (key.to_owned(), it.secret())).collect();
    if let Some(list) = settings.get(&["sasl.oauthbearer.extensions"]) {
        for pair in list.text().split(',') {
            let (key, value) = pair.trim().split_once('=').ok_or_else(|| list.fault(Problem::NotPairs))?;
            all.push((key.to_owned(), Secret(value.to_owned())));
        }
    }
    Ok(all)
}

fn parse(body: &[u8], asked: SystemTime, extensions: &Extensions) -> Option<Token> {
    let reply: Value = serde_json::from_slice(body).ok()?;
    let value = reply["access_token"].as_str()?;
    if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return None;
    }
    let claimed = expiry_claim(value).and_then(|expiry| expiry.duration_since(asked).ok());
    let life = seconds(&reply["expires_in"]).into_iter().chain(claimed).min();
    let life = life.unwrap_or(ASSUMED_LIFE).min(LONGEST_LIFE);
    Some(Token::new(Secret(value.to_owned()), extensions.clone(), asked, life))
}

fn expiry_claim(jwt: &str) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    UNIX_EPOCH.checked_add(seconds(&serde_json::from_slice::<Value>(&claims).ok()?["exp"])?)
}

/// Some issuers write numbers as text.
fn seconds(value: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(value.as_f64().or_else(|| value.as_str()?.parse().ok())?).ok()
}
