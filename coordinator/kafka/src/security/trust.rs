//! Whom a client trusts and who it is, as its settings say, in the forms that OpenSSL and librdkafka take.

use std::time::SystemTime;

use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslContext, SslMethod, SslMode, SslVerifyMode, SslVersion};
use openssl::x509::X509;
use openssl::x509::verify::X509VerifyFlags;

use super::Secret;
use super::error::{Problem, SettingError};
use super::settings::{Setting, Settings};
use super::stores::{Source, Wanted};

/// What the settings ask for. The files that they name are read by [`Self::load`].
pub(super) struct Trust {
    pub(super) authorities: Option<Source>,
    pub(super) authorities_password: Option<Setting>,
    pub(super) trusts_system: bool,
    pub(super) checks_certificate: bool,
    pub(super) checks_host: bool,
    key: Option<Source>,
    chain: Option<Source>,
    store_password: Option<Setting>,
    key_password: Option<Setting>,
    versions: (SslVersion, SslVersion),
}

pub(super) struct Loaded {
    pub(super) context: SslContext,
    /// librdkafka's settings for the same keys and certificates.
    pub(super) pem: Vec<(&'static str, Secret)>,
}

struct Identity {
    key: PKey<Private>,
    own: X509,
    issuers: Vec<X509>,
}

impl Trust {
    pub(super) fn read(settings: &Settings) -> Result<Self, SettingError> {
        if let Some(class) =
            settings.get(&["ssl.engine.factory.class"]).filter(|it| !it.text().starts_with("org.apache.kafka."))
        {
            return Err(class.fault(Problem::JavaClass("a Java class")));
        }
        let authorities = source(
            settings,
            &["ssl.truststore.location", "ssl.ca.location"],
            &["ssl.truststore.certificates", "ssl.ca.pem"],
        )?;
        // librdkafka's word for the system's store.
        let authorities = authorities.filter(|source| source.setting().text() != "probe");
        let checks_host = match settings.even_if_empty("ssl.endpoint.identification.algorithm") {
            None => true,
            Some(setting) => match setting.text().to_ascii_lowercase().as_str() {
                "https" => true,
                "" | "none" | "\"\"" => false,
                _ => return Err(setting.fault(Problem::UnknownAlgorithm)),
            },
        };
        Ok(Self {
            trusts_system: authorities.is_none(),
            authorities,
            authorities_password: settings.get(&["ssl.truststore.password"]).cloned(),
            checks_certificate: settings.flag("enable.ssl.certificate.verification")?.unwrap_or(true),
            checks_host,
            key: source(
                settings,
                &["ssl.keystore.location", "ssl.key.location"],
                &["ssl.keystore.key", "ssl.key.pem"],
            )?,
            chain: source(
                settings,
                &["ssl.certificate.location"],
                &["ssl.keystore.certificate.chain", "ssl.certificate.pem"],
            )?,
            store_password: settings.get(&["ssl.keystore.password"]).cloned(),
            key_password: settings.get(&["ssl.key.password"]).cloned(),
            versions: versions(settings)?,
        })
    }

    pub(super) fn has_identity(&self) -> bool {
        self.key.is_some()
    }

    /// Changes when a file is renewed.
    pub(super) fn stamp(&self) -> Vec<Option<SystemTime>> {
        let paths = [&self.authorities, &self.key, &self.chain].into_iter().flatten().filter_map(Source::path);
        paths.map(Source::modified).collect()
    }

    pub(super) fn load(&self) -> Result<Loaded, SettingError> {
        let (authorities, identity) = (self.authorities()?, self.identity()?);
        self.build(&authorities, identity.as_ref()).map_err(|errors| {
            let reason = errors.errors().first().and_then(|error| error.reason()).unwrap_or("no reason given");
            let place = self.key.as_ref().map_or("the trust store", |key| &key.setting().place);
            SettingError { place: place.to_owned(), problem: Problem::RefusedByOpenssl(reason) }
        })
    }

    fn authorities(&self) -> Result<Vec<X509>, SettingError> {
        let Some(source) = &self.authorities else { return Ok(Vec::new()) };
        let certificates = source.open(self.authorities_password.as_ref(), Wanted::Certificates)?.certificates;
        if certificates.is_empty() {
            return Err(source.setting().fault(Problem::NoCertificate));
        }
        Ok(certificates)
    }

    fn identity(&self) -> Result<Option<Identity>, SettingError> {
        let Some(source) = &self.key else {
            let lone = |chain: &Source| Err(chain.setting().fault(Problem::ChainWithoutKey));
            return self.chain.as_ref().map_or(Ok(None), lone);
        };
        let chain = self.chain.as_ref().map(|chain| chain.open(None, Wanted::Certificates)).transpose()?;
        let wanted = Wanted::Key { password: self.key_password.as_ref().map(Setting::text) };
        let contents = source.open(self.store_password.as_ref(), wanted)?;
        let fault = |rest| source.setting().fault(rest);
        let key = contents.key.ok_or_else(|| fault(Problem::NoKey))?;
        let mut issuers = chain.map_or(contents.certificates, |chain| chain.certificates);
        let own = issuers.iter().position(|it| it.public_key().is_ok_and(|public| public.public_eq(&key)));
        let own = own.ok_or_else(|| fault(Problem::KeyWithoutChain))?;
        Ok(Some(Identity { key, own: issuers.remove(own), issuers }))
    }

    fn build(&self, authorities: &[X509], identity: Option<&Identity>) -> Result<Loaded, ErrorStack> {
        let mut context = SslContext::builder(SslMethod::tls_client())?;
        context.set_mode(SslMode::AUTO_RETRY | SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE);
        context.set_min_proto_version(Some(self.versions.0))?;
        context.set_max_proto_version(Some(self.versions.1))?;
        context.set_verify(if self.checks_certificate { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
        // Java trusts whatever is in the store, and not only roots.
        context.verify_param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        if self.trusts_system {
            context.set_default_verify_paths()?;
        }
        authorities.iter().try_for_each(|it| context.cert_store_mut().add_cert(it.clone()))?;
        let mut pem = Vec::new();
        if !authorities.is_empty() {
            pem.push(("ssl.ca.pem", joined(authorities.iter().map(|it| it.to_pem()))?));
        }
        if let Some(Identity { key, own, issuers }) = identity {
            context.set_certificate(own)?;
            context.set_private_key(key)?;
            issuers.iter().try_for_each(|it| context.add_extra_chain_cert(it.clone()))?;
            pem.push(("ssl.certificate.pem", joined([own].into_iter().chain(issuers).map(|it| it.to_pem()))?));
            pem.push(("ssl.key.pem", joined([key.private_key_to_pem_pkcs8()].into_iter())?));
        }
        Ok(Loaded { context: context.build(), pem })
    }
}

fn joined(blocks: impl Iterator<Item = Result<Vec<u8>, ErrorStack>>) -> Result<Secret, ErrorStack> {
    Ok(Secret(String::from_utf8_lossy(&blocks.collect::<Result<Vec<_>, _>>()?.concat()).into_owned()))
}

pub(super) fn source(settings: &Settings, files: &[&str], inline: &[&str]) -> Result<Option<Source>, SettingError> {
    match (settings.get(files), settings.get(inline)) {
        (Some(file), Some(_)) => Err(file.fault(Problem::GivenTwice)),
        (file, inline) => Ok(file.cloned().map(Source::File).or_else(|| inline.cloned().map(Source::Inline))),
    }
}

/// The oldest and the newest.
fn versions(settings: &Settings) -> Result<(SslVersion, SslVersion), SettingError> {
    let Some(list) = settings.get(&["ssl.enabled.protocols"]) else {
        return Ok((SslVersion::TLS1_2, SslVersion::TLS1_3));
    };
    let known = [("TLSv1.2", SslVersion::TLS1_2), ("TLSv1.3", SslVersion::TLS1_3)].into_iter();
    let enabled: Vec<_> = known.filter(|(name, _)| list.text().contains(name)).map(|(_, version)| version).collect();
    let ends = enabled.first().copied().zip(enabled.last().copied());
    ends.ok_or_else(|| list.fault(Problem::NoSafeVersion))
}
