//! The ways in which a listener and the `--command-config` file can disagree. Trying again mends none of them.

use super::{AwsFailure, KerberosFailure};

/// Reads as the rest of a sentence that starts with the address.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error(
        "answered in TLS, but was spoken to in plaintext; \
         give --command-config a file that sets security.protocol to SSL or SASL_SSL"
    )]
    NeedsTls,
    #[error("speaks plaintext, not TLS; set security.protocol to PLAINTEXT or SASL_PLAINTEXT, or name its TLS port")]
    NoTls,
    #[error(
        "requires a SASL login ({offered}); \
         give --command-config a file that sets security.protocol to {protocol}, sasl.mechanism and sasl.jaas.config"
    )]
    NeedsSasl { offered: String, protocol: &'static str },
    #[error("does not use SASL; set security.protocol to PLAINTEXT or SSL, or name its SASL port")]
    NoSasl,
    #[error("has not enabled the SASL mechanism {asked}; set sasl.mechanism to one that it has: {offered}")]
    Mechanism { asked: &'static str, offered: String },
    #[error(
        "refused the {0} login: wrong user name or password; correct them in the --command-config file, or the file or variable that holds them"
    )]
    Password(&'static str),
    #[error("refused the OAUTHBEARER token; check the scope, and the issuer and audience that the broker expects")]
    Token,
    #[error("needs an OAUTHBEARER token, but the token endpoint {0}")]
    Endpoint(String),
    #[error(
        "refused the IAM login; check that the identity is allowed kafka-cluster:Connect on this cluster, \
         and check its keys, the region and this machine's clock"
    )]
    Iam,
    #[error("needs an IAM login, but {0}")]
    Aws(AwsFailure),
    #[error("refused the Kerberos ticket; check the broker's keytab, its rules for principal names, and both clocks")]
    Kerberos,
    #[error("needs a Kerberos login, but {0}")]
    Ticket(KerberosFailure),
    #[error("did not prove that it knows the SCRAM password; check that it is the right broker")]
    Impostor,
    #[error("has a certificate that is not trusted ({0}); put its CA's certificate in ssl.truststore.location")]
    Untrusted(&'static str),
    #[error("has a certificate that has expired or is not valid yet; renew it, or correct this machine's clock")]
    Expired,
    #[error(
        "has a certificate for another host name; use a name that the certificate lists, \
         or leave ssl.endpoint.identification.algorithm empty to skip this check"
    )]
    HostName,
    #[error("requires a client certificate; set ssl.keystore.location in the --command-config file")]
    NeedsCertificate,
    #[error("refused the client certificate; check that it has not expired, and that the broker trusts its CA")]
    Certificate,
    #[error("failed the TLS handshake ({0}); check ssl.enabled.protocols, and whether it needs a client certificate")]
    Handshake(&'static str),
}
