//! What can be wrong with a client's settings.
//!
//! No message repeats a value, not even a path: a stray backslash can join a password onto any of them.

use std::io;

use ballast_formats::jaas::JaasError;
use ballast_formats::units::Bytes;

const USE_IMPORT: &str = "run Kafka's own tools with this file, and give their output to `ballast import`";
const CHOICES: &str = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM";

#[derive(Debug, thiserror::Error)]
#[error("{place} {problem}")]
pub struct SettingError {
    /// The file, and the line and the key if it is one setting's.
    pub place: String,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("sets no bootstrap.servers; give --bootstrap-server HOST:PORT")]
    NoBrokers,
    #[error("is not a list of HOST:PORT; mend it, or give --bootstrap-server")]
    BadBrokers,
    #[error("is not known; write PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")]
    UnknownProtocol,
    #[error("must be true or false")]
    NotASwitch,
    #[error(transparent)]
    Provider(ProviderError),
    #[error("is not UTF-8 text of a sane size; check that it is the right file")]
    NotText,
    #[error("uses a delegation token, which Ballast cannot; {USE_IMPORT}")]
    DelegationToken,
    #[error("has no username; add username=\"NAME\"")]
    NoUser,
    #[error("has no password; add password=\"PASSWORD\"")]
    NoPassword,
    #[error(
        "has no sasl.jaas.config; add it, or sasl.username and sasl.password, \
         or name a JAAS file with KAFKA_OPTS=-Djava.security.auth.login.config=FILE"
    )]
    NoJaasLine,
    #[error("refers to a ${{PROPERTY}} that is not set; add -DPROPERTY=VALUE to KAFKA_OPTS")]
    UnsetProperty,
    #[error(
        "asks for Kerberos, which this build of Ballast lacks; \
         use the Debian package or the container, or add `--features kerberos` to `cargo install`"
    )]
    NoKerberos,
    #[error("is not a Kerberos name; write one such as kafka or ops@EXAMPLE.COM")]
    NotAKerberosName,
    #[error("sets no sasl.mechanism, which means Kerberos, but has no Kerberos login; set it to {CHOICES}")]
    NoMechanism,
    #[error("is not one that Ballast knows; write {CHOICES}")]
    UnknownMechanism,
    #[error(
        "names a Java login module other than Kafka's own or MSK's, which Ballast cannot run; \
             {USE_IMPORT}"
    )]
    OtherModule,
    #[error("names {0}, which Ballast cannot run; {USE_IMPORT}")]
    JavaClass(&'static str),
    #[error(transparent)]
    Jaas(JaasError),
    #[error(
        "sets no {what}, and Ballast gets OAUTHBEARER tokens only with client credentials; \
                 add it, or {USE_IMPORT}"
    )]
    NoClientCredentials { what: &'static str },
    #[error("is not an http:// or https:// URL; name the token endpoint")]
    NotAUrl,
    #[error("must be KEY=VALUE,KEY=VALUE")]
    NotPairs,
    #[error("is not known; write https, or nothing to skip the host name check")]
    UnknownAlgorithm,
    #[error("is refused by OpenSSL ({0}); have the certificate issued anew")]
    RefusedByOpenssl(&'static str),
    #[error("holds no certificate; add that of the brokers' CA")]
    NoCertificate,
    #[error("has no key; set ssl.keystore.key or ssl.key.location")]
    ChainWithoutKey,
    #[error("holds no private key; check that it is not the trust store")]
    NoKey,
    #[error("holds a key, but no certificate belongs to it; add the client's own")]
    KeyWithoutChain,
    #[error("names a file for what is also given inline; keep one of the two")]
    GivenTwice,
    #[error("lists neither TLSv1.2 nor TLSv1.3; add one, since older versions are not safe")]
    NoSafeVersion,
    #[error("names a file that cannot be read: {0}; check the path and its rights")]
    Unreadable(io::Error),
    #[error("names a file of over {0}; check that it is a store")]
    TooLarge(Bytes),
    #[error(transparent)]
    Store(Flaw),
}

/// Why a reference to a config provider has no value.
#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    #[error(
        "refers to a config provider that is not declared; \
         list its name in config.providers, and set config.providers.NAME.class"
    )]
    Undeclared,
    #[error("refers to a config provider that has no class; set config.providers.NAME.class")]
    NoClass,
    #[error(
        "refers to a config provider that Ballast cannot run; \
         use Kafka's FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider"
    )]
    OtherClass,
    #[error("refers to an environment variable that is not set; export it")]
    NoVariable,
    #[error("refers to a key that its file does not have; write ${{PROVIDER:FILE:KEY}} with one that it has")]
    NoKey,
    #[error("refers to a file that cannot be read: {0}; check the path and its rights")]
    Unreadable(io::Error),
    #[error("refers to a file that is too large, not UTF-8 or has a broken \\u escape; check that it is the right one")]
    NotText,
    #[error("refers to what its config provider may not read; check its allowed.paths or allowlist.pattern")]
    NotAllowed,
    #[error("refers to a config provider whose allowlist.pattern Ballast cannot read; write a simpler expression")]
    BadPattern,
}

/// What is wrong with a key store or a trust store.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is not JKS, PKCS12 or PEM; check that it is the right file, or convert it with keytool")]
    Format,
    #[error("is a JCEKS store, which Ballast cannot read; convert it to PKCS12 with keytool -importkeystore")]
    Jceks,
    #[error("is damaged or cut short; copy it again")]
    Damaged,
    #[error("cannot be opened: the store's password is wrong or missing; correct it")]
    StorePassword,
    #[error("holds a key that cannot be decrypted: ssl.key.password is wrong or missing; correct it")]
    KeyPassword,
    #[error("holds several private keys, and Ballast cannot choose; export the client's to a store of its own")]
    SeveralKeys,
}
