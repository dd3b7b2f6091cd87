//! Makes the OAUTHBEARER tokens of MSK IAM. MSK takes these wherever it takes `AWS_MSK_IAM`, which librdkafka lacks.

mod http;
mod signature;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::SystemTime;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_types::error::display::DisplayErrorContext;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::error::{Problem, SettingError};
use super::settings::{Setting, Settings};
use super::token::{LONGEST_WAIT, Token};
use super::{Denial, Secret};
use crate::Fault;

/// That of AWS's Java library, so that a trust policy which names it still holds.
const SESSION_NAME: &str = "aws-msk-iam-auth";
const STS_REFUSALS: [&str; 6] = [
    "AccessDenied",
    "ExpiredToken",
    "InvalidClientTokenId",
    "InvalidIdentityToken",
    "SignatureDoesNotMatch",
    "ValidationError",
];

pub(super) struct Signer {
    identity: Identity,
    uses_fips: bool,
    has_signed: AtomicBool,
}

enum Identity {
    DefaultChain,
    Profile(Secret),
    Role(Role),
}

struct Role {
    arn: Secret,
    session_name: Option<Secret>,
    external_id: Option<Secret>,
    sts_region: Option<Region>,
    /// Who assumes it, if not the default chain.
    keys: Option<Credentials>,
}

/// Why there is nothing to sign with. AWS's own words are dropped, since they may quote a line of a credentials file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum AwsFailure {
    #[error("no AWS region is known; set AWS_REGION")]
    NoRegion,
    #[error(
        "no AWS credentials were found; \
         set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this machine a role"
    )]
    NoCredentials,
    #[error(
        "the AWS profile or variables are incomplete, or use SSO or credential_process, which Ballast does not; \
         correct them, or export what `aws configure export-credentials --format env` prints"
    )]
    Configuration,
    #[error("STS would not give the role ({0}); check its ARN and trust policy, and the keys that ask for it")]
    Refused(&'static str),
    #[error("AWS gave no credentials; check the way to STS or the metadata service, and any proxy")]
    Unavailable,
}

impl Signer {
    /// `options` are those of the login module.
    pub(super) fn read(options: &Settings) -> Result<Self, SettingError> {
        if let Some(class) = options.get(&["awsMskRegionProvider"]) {
            return Err(class.fault(Problem::JavaClass("a Java class")));
        }
        let text = |name| options.get(&[name]).map(Setting::text);
        let secret = |name| options.get(&[name]).map(Setting::secret);
        // As in Java, a profile comes before a role.
        let identity = match (secret("awsProfileName"), secret("awsRoleArn")) {
            (Some(profile), _) => Identity::Profile(profile),
            (None, Some(arn)) => Identity::Role(Role {
                arn,
                session_name: secret("awsRoleSessionName"),
                external_id: secret("awsRoleExternalId"),
                sts_region: text("awsStsRegion").map(|name| Region::new(name.to_owned())),
                keys: text("awsRoleAccessKeyId").zip(text("awsRoleSecretAccessKey")).map(|(id, key)| {
                    Credentials::new(id, key, text("awsRoleSessionToken").map(str::to_owned), None, "JAAS")
                }),
            }),
            (None, None) => Identity::DefaultChain,
        };
        let uses_fips = options.flag("awsShouldUseFips")?.unwrap_or(false);
        Ok(Self { identity, uses_fips, has_signed: AtomicBool::new(false) })
    }

    pub(super) async fn token(&self, host: &str) -> Result<Token, Fault> {
        // AWS's crates log what they read and send.
        let signing = self.sign(host).with_subscriber(NoSubscriber::default());
        match tokio::time::timeout(LONGEST_WAIT, signing).await.unwrap_or(Err(AwsFailure::Unavailable)) {
            Ok(token) => {
                self.has_signed.store(true, SeqCst);
                Ok(token)
            }
            // Credentials that once worked may be back in a moment, as when a file is being rewritten.
            Err(failure) if failure == AwsFailure::Unavailable || self.has_signed.load(SeqCst) => {
                Err(Fault::NoAwsCredentials(failure))
            }
            Err(failure) => Err(Denial::Aws(failure).into()),
        }
    }

    /// Starts afresh each time, and so picks up rewritten files.
    async fn sign(&self, host: &str) -> Result<Token, AwsFailure> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http::client());
        if let Some(region) = region_of(host) {
            loader = loader.region(Region::new(region.to_owned()));
        }
        if let Identity::Profile(name) = &self.identity {
            loader = loader.profile_name(name.expose());
        }
        if self.uses_fips {
            loader = loader.use_fips(true);
        }
        let config = loader.load().await;
        let region = config.region().ok_or(AwsFailure::NoRegion)?;
        let credentials = self.identity.credentials(&config).await.map_err(|error| failure_of(&error))?;
        signature::token(credentials, region.as_ref(), SystemTime::now()).ok_or(AwsFailure::Configuration)
    }
}

impl Identity {
    /// Unlike Java, a named profile or role that fails is never replaced by some other identity.
    async fn credentials(&self, config: &SdkConfig) -> Result<Credentials, CredentialsError> {
        match self {
            Self::DefaultChain => {
                let chain = config.credentials_provider().ok_or_else(CredentialsError::not_loaded_no_source)?;
                chain.provide_credentials().await
            }
            Self::Profile(name) => {
                let shared = ProviderConfig::without_region()
                    .with_behavior_version(config.behavior_version())
                    .with_http_client(http::client())
                    .with_region(config.region().cloned())
                    .with_use_fips(config.use_fips());
                let profile = ProfileFileCredentialsProvider::builder().configure(&shared).profile_name(name.expose());
                profile.build().provide_credentials().await
            }
            Self::Role(role) => role.provider(config).await.provide_credentials().await,
        }
    }
}

impl Role {
    async fn provider(&self, config: &SdkConfig) -> AssumeRoleProvider {
        let session_name = self.session_name.as_ref().map_or(SESSION_NAME, Secret::expose);
        let mut role = AssumeRoleProvider::builder(self.arn.expose()).configure(config).session_name(session_name);
        if let Some(id) = &self.external_id {
            role = role.external_id(id.expose());
        }
        if let Some(region) = &self.sts_region {
            role = role.region(region.clone());
        }
        match &self.keys {
            Some(keys) => role.build_from_provider(keys.clone()).await,
            None => role.build().await,
        }
    }
}

fn failure_of(error: &CredentialsError) -> AwsFailure {
    let words = DisplayErrorContext(error).to_string();
    if let Some(code) = STS_REFUSALS.into_iter().find(|code| words.contains(code)) {
        return AwsFailure::Refused(code);
    }
    // A role's error wraps that of whoever would assume it.
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    match causes.filter_map(|cause| cause.downcast_ref::<CredentialsError>()).last() {
        Some(CredentialsError::CredentialsNotLoaded(_)) => AwsFailure::NoCredentials,
        Some(CredentialsError::InvalidConfiguration(_)) => AwsFailure::Configuration,
        _ => AwsFailure::Unavailable,
    }
}

/// MSK names a broker `....kafka.REGION.amazonaws.com`, or with `kafka-serverless`.
fn region_of(host: &str) -> Option<&str> {
    let host = host.trim_end_matches('.');
    let rest = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"].iter().find_map(|end| host.strip_suffix(end))?;
    let mut labels = rest.rsplit('.');
    let region = labels.next()?;
    labels.next()?.starts_with("kafka").then_some(region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_is_read_from_msks_own_host_names_only() {
        for (host, region) in [
            ("b-1.demo.ab12cd.c2.kafka.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("boot-ab12.c1.kafka-serverless.us-east-2.amazonaws.com.", Some("us-east-2")),
            ("b-2.demo.ab12cd.c2.kafka.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("kafka-1a2b.eu-west-1.elb.amazonaws.com", None),
            ("kafka.eu-west-1.example.com", None),
        ] {
            assert_eq!(region_of(host), region, "{host}");
        }
    }
}
