//! MSK IAM, against brokers that verify its signature and an STS on loopback.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use ballast_tests::Cluster;
use ballast_tests::security::{AWS_KEY_ID, AWS_REGION, AWS_ROLE, PASSWORD, Sts};

use super::lasting::assert_apply_outlasts_its_credentials;
use super::logging_in::{assert_reads_everything, lease_with_orders};
use super::{User, admit_main_user, lease, store};
use crate::common::assert_says;

const PACKAGE: &str = "software.amazon.msk.auth.iam";
const HOUR: Duration = Duration::from_secs(3600);

/// AWS documents both this form and the next.
fn native(options: &str) -> String {
    format!(
        "sasl.mechanism = AWS_MSK_IAM\nsasl.jaas.config = {PACKAGE}.IAMLoginModule required {options};\n\
         sasl.client.callback.handler.class = {PACKAGE}.IAMClientCallbackHandler\n"
    )
}

fn bearer(options: &str) -> String {
    format!(
        "sasl.mechanism=OAUTHBEARER\n\
         sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required {options};\n\
         sasl.login.callback.handler.class={PACKAGE}.IAMOAuthBearerLoginCallbackHandler\n\
         sasl.client.callback.handler.class={PACKAGE}.IAMOAuthBearerLoginCallbackHandler\n"
    )
}

fn role(external_id: &str) -> String {
    format!("awsRoleArn=\"{AWS_ROLE}\" awsRoleExternalId=\"{external_id}\"")
}

/// `secret` is that of the key in the environment.
fn user(cluster: &Cluster, sts: &Sts, login: &str, secret: &str) -> Result<User> {
    let settings = format!("security.protocol=SASL_SSL\n{login}{}", store(cluster, "truststore", "JKS", "trust.jks")?);
    let user = User::new(cluster, "IAM", &settings)?.with("AWS_REGION", AWS_REGION).with("AWS_ENDPOINT_URL", &sts.url);
    Ok(user.with("AWS_ACCESS_KEY_ID", AWS_KEY_ID).with("AWS_SECRET_ACCESS_KEY", secret))
}

#[test]
fn keys_a_profile_and_a_role_each_log_in_and_each_failure_is_named() -> Result<()> {
    let (cluster, sts, file) = (lease_with_orders()?, Sts::start(HOUR)?, tempfile::NamedTempFile::new()?);
    let keys = format!("aws_access_key_id={AWS_KEY_ID}\naws_secret_access_key={PASSWORD}");
    let ran = file.path().with_extension("ran");
    let unusable =
        format!("[half]\naws_secret_access_key={PASSWORD}\n[tool]\ncredential_process=touch {}", ran.display());
    fs::write(&file, format!("[ops]\n{keys}\n{unusable}\n"))?;
    let user = |login: &str, secret| {
        anyhow::Ok(user(&cluster, &sts, login, secret)?.with("AWS_SHARED_CREDENTIALS_FILE", file.path().display()))
    };
    let own_keys = format!("{} awsRoleAccessKeyId={AWS_KEY_ID} awsRoleSecretAccessKey=\"{PASSWORD}\"", role("ops"));
    for (what, user) in [
        ("keys", user(&native(""), PASSWORD)?),
        ("a profile before the environment's keys", user(&bearer("awsProfileName=\"ops\""), "wrong")?),
        ("a role", user(&bearer(&own_keys), "wrong")?.with("AWS_ACCESS_KEY_ID", "AKIDOTHER")),
    ] {
        assert_reads_everything(&user, what)?;
    }
    assert_eq!(sts.issued(), 1);

    let no_keys = |login: &str| anyhow::Ok(user(login, "")?.with("AWS_ACCESS_KEY_ID", ""));
    for (user, words) in [
        (user(&native(""), "wrong")?, "refused the IAM login"),
        (user(&native(""), PASSWORD)?.with("AWS_REGION", "us-east-1"), "refused the IAM login"),
        (user(&native(&role("other")), PASSWORD)?, "STS would not give the role (AccessDenied)"),
        (user(&native("awsProfileName=half"), PASSWORD)?, "the AWS profile or variables are incomplete"),
        (user(&native("awsProfileName=tool"), PASSWORD)?, "or use SSO or credential_process"),
        (no_keys(&native(""))?.with("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"), "no AWS credentials were found"),
    ] {
        assert_says(&user.run(&["status"])?.exited_with(2)?.stderr, words);
    }
    assert!(!ran.exists());
    Ok(())
}

#[test]
fn apply_outlasts_the_credentials_of_its_role() -> Result<()> {
    let (cluster, sts) = (lease()?, Sts::start(Duration::from_secs(6))?);
    admit_main_user(&cluster)?;
    let user = user(&cluster, &sts, &native(&role("ops")), PASSWORD)?;
    assert_apply_outlasts_its_credentials(&cluster, user, || Ok(sts.issued()))
}
