//! MSK's token is a presigned URL that nobody fetches.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::security::Secret;
use crate::security::token::{ASSUMED_LIFE, Token};

/// What AWS's own signers give.
const LIFE: Duration = Duration::from_secs(15 * 60);
const ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// None if the region cannot be part of a URL.
pub(super) fn token(credentials: Credentials, region: &str, now: SystemTime) -> Option<Token> {
    // During an outage of its own, AWS goes on honouring credentials that have expired.
    let life = credentials.expiry().map_or(LIFE, |end| end.duration_since(now).unwrap_or(ASSUMED_LIFE).min(LIFE));
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(LIFE);
    let identity = credentials.into();
    let parameters = SigningParams::builder().identity(&identity).region(region).name("kafka-cluster");
    let parameters = parameters.time(now).settings(settings).build().ok()?.into();

    let mut url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let request = SignableRequest::new("GET", url.clone(), std::iter::empty(), SignableBody::empty()).ok()?;
    let (signed, _) = sign(request, &parameters).ok()?.into_parts();
    for (name, value) in signed.params() {
        url += &format!("&{name}={}", utf8_percent_encode(value, ESCAPES));
    }
    // MSK wants this, and wants it unsigned.
    url += concat!("&User-Agent=ballast%2F", env!("CARGO_PKG_VERSION"));
    Some(Token::new(Secret(BASE64_URL_SAFE_NO_PAD.encode(url)), Vec::new(), now, life))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// From `AWS4SignedPayloadGenerator.presignRequest` of aws-msk-iam-auth 2.4.0, given the same keys.
    const BY_JAVA: &str = "Action=kafka-cluster%3AConnect&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date=20261230T102037Z\
                           &X-Amz-SignedHeaders=host&X-Amz-Expires=900\
                           &X-Amz-Credential=AKIDEXAMPLE%2F20261230%2Feu-west-1%2Fkafka-cluster%2Faws4_request";
    const SIGNED_AT: Duration = Duration::from_secs(1_798_626_037);

    fn signed(session: Option<&str>, lasts: Option<Duration>) -> Token {
        let now = SystemTime::UNIX_EPOCH + SIGNED_AT;
        let (session, expiry) = (session.map(str::to_owned), lasts.map(|lasts| now + lasts));
        token(Credentials::new("AKIDEXAMPLE", "example/secret+key", session, expiry, "test"), "eu-west-1", now).unwrap()
    }

    #[test]
    fn the_signature_is_that_of_awss_java_signer() {
        for (session, rest) in [
            (None, "X-Amz-Signature=e8e43284d36519b1232fcf15bb1493db50ac7d304cbb3960d18b4755f4d48de4"),
            (
                Some("session/token+="),
                "X-Amz-Security-Token=session%2Ftoken%2B%3D\
                 &X-Amz-Signature=e313719e3a4f21d72794986eb50c6c46c45a717368ff1696e52be86bea50a015",
            ),
        ] {
            let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(signed(session, None).value.expose()).unwrap())
                .unwrap();
            let query = url.strip_prefix("https://kafka.eu-west-1.amazonaws.com/?").unwrap();
            let ours: BTreeSet<_> = query.split_once("&User-Agent=").unwrap().0.split('&').collect();
            assert_eq!(ours, BY_JAVA.split('&').chain(rest.split('&')).collect());
        }
    }

    #[test]
    fn a_token_ends_with_its_credentials() {
        let life = |lasts| signed(None, lasts).expires.duration_since(SystemTime::UNIX_EPOCH + SIGNED_AT).unwrap();
        assert_eq!([None, Some(LIFE * 4), Some(LIFE / 3)].map(life), [LIFE, LIFE, LIFE / 3]);
    }
}
