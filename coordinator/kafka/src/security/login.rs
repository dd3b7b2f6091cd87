//! Works out from a client's settings how it logs in.

use std::sync::Arc;

use super::error::{Problem, SettingError};
use super::iam::Signer;
use super::kerberos::Kerberos;
use super::oauth::Endpoint;
use super::settings::{Setting, Settings};
use super::token::{Issuer, TokenSource};
use super::{Secret, jaas};

const KERBEROS_MODULE: &str = ".Krb5LoginModule";
const MECHANISMS: [&str; 6] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"];
/// Some services ship Kafka's classes under a prefix, so only the ends of the names are compared.
const KNOWN_MODULES: [&str; 5] =
    [KERBEROS_MODULE, ".IAMLoginModule", ".PlainLoginModule", ".ScramLoginModule", ".OAuthBearerLoginModule"];
/// Kafka's own classes, which do what Ballast does anyway.
const KAFKAS_CLASSES: [&str; 6] = [
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
    "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
    "org.apache.kafka.common.security.oauthbearer.ClientCredentialsJwtRetriever",
    "org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever",
    "org.apache.kafka.common.security.oauthbearer.internals.OAuthBearerSaslClientCallbackHandler",
    "org.apache.kafka.common.security.authenticator.SaslClientCallbackHandler",
];
const IAM_CLASSES: [&str; 2] = [
    "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
    "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
];
const CLASS_SETTINGS: [&str; 4] = [
    "sasl.login.callback.handler.class",
    "sasl.client.callback.handler.class",
    "sasl.login.class",
    "sasl.oauthbearer.jwt.retriever.class",
];

pub(crate) enum Login {
    Password { mechanism: &'static str, user: Secret, password: Secret },
    Token(Arc<Issuer>),
    Kerberos(Arc<Kerberos>),
}

impl Login {
    pub(super) fn read(settings: &Settings) -> Result<Self, SettingError> {
        let named = mechanism(settings)?;
        // Kafka's default.
        let mechanism = named.unwrap_or("GSSAPI");
        let names_iam = names_iam_class(settings)?;
        let module = jaas::find(settings, module_of(mechanism))?;
        if let Some(other) = module.as_ref().filter(|it| !KNOWN_MODULES.iter().any(|end| it.class.ends_with(end))) {
            return Err(other.options.fault(Problem::OtherModule));
        }
        let is_for_kerberos = match &module {
            Some(module) => module.class.ends_with(KERBEROS_MODULE),
            None => settings.starting_with("sasl.kerberos.").next().is_some(),
        };
        if named.is_none() && !is_for_kerberos {
            return Err(settings.fault(Problem::NoMechanism));
        }
        let has_module = module.is_some();
        let options = module.map_or_else(|| settings.none(), |module| module.options);
        if mechanism == "GSSAPI" {
            return Ok(Self::Kerberos(Arc::new(Kerberos::read(settings, &options)?)));
        }
        if mechanism == "AWS_MSK_IAM" || (mechanism == "OAUTHBEARER" && names_iam) {
            return Ok(Self::Token(Issuer::new(TokenSource::Iam(Box::new(Signer::read(&options)?)))));
        }
        if mechanism == "OAUTHBEARER" {
            return Ok(Self::Token(Issuer::new(TokenSource::Endpoint(Box::new(Endpoint::read(settings, &options)?)))));
        }
        if options.flag("tokenauth")? == Some(true) {
            return Err(settings.fault(Problem::DelegationToken));
        }
        let find = |option, name| options.get(&[option]).or_else(|| settings.get(&[name])).map(Setting::secret);
        match (find("username", "sasl.username"), find("password", "sasl.password"), has_module) {
            (Some(user), Some(password), _) => Ok(Self::Password { mechanism, user, password }),
            (None, _, true) => Err(options.fault(Problem::NoUser)),
            (_, None, true) => Err(options.fault(Problem::NoPassword)),
            _ => Err(settings.fault(Problem::NoJaasLine)),
        }
    }

    pub(crate) fn mechanism(&self) -> &'static str {
        match self {
            Self::Password { mechanism, .. } => mechanism,
            Self::Token(_) => "OAUTHBEARER",
            Self::Kerberos(_) => "GSSAPI",
        }
    }
}

fn mechanism(settings: &Settings) -> Result<Option<&'static str>, SettingError> {
    let known = |setting: &Setting| {
        let found = MECHANISMS.into_iter().find(|known| known.eq_ignore_ascii_case(setting.text()));
        found.ok_or_else(|| setting.fault(Problem::UnknownMechanism))
    };
    settings.get(&["sasl.mechanism", "sasl.mechanisms"]).map(known).transpose()
}

/// Refuses any class that Ballast does not know.
fn names_iam_class(settings: &Settings) -> Result<bool, SettingError> {
    let mut classes = CLASS_SETTINGS.iter().filter_map(|name| settings.get(&[name]));
    match classes.clone().find(|class| !KAFKAS_CLASSES.iter().chain(&IAM_CLASSES).any(|&known| known == class.text())) {
        Some(class) => Err(class.fault(Problem::JavaClass("a Java callback class"))),
        None => Ok(classes.any(|class| IAM_CLASSES.contains(&class.text()))),
    }
}

fn module_of(mechanism: &str) -> &'static str {
    match mechanism {
        "PLAIN" => ".PlainLoginModule",
        "OAUTHBEARER" => ".OAuthBearerLoginModule",
        "AWS_MSK_IAM" => ".IAMLoginModule",
        "GSSAPI" => KERBEROS_MODULE,
        _ => ".ScramLoginModule",
    }
}
