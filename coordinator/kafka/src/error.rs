//! What can go wrong between Ballast and a broker, each with its cause and its cure.

use std::time::Duration;
use std::{fmt, io};

use ballast_formats::properties::PropertiesError;
use ballast_formats::text::printable;
use ballast_model::BrokerId;
use kafka_protocol::ResponseError;
use rdkafka::error::RDKafkaErrorCode;

use crate::action::Action;
use crate::security::SettingError;
use crate::{Address, AwsFailure, Controller, Denial, KerberosFailure};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--bootstrap-server is empty; name a broker, such as kafka-1:9092")]
    NoAddress,
    #[error("--bootstrap-server: {0:?} is not an address; write HOST:PORT, such as kafka-1:9092")]
    BadAddress(String),
    #[error(transparent)]
    File(#[from] PropertiesError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("{address} {fault}")]
    Broker { address: Address, fault: Fault },
    #[error("none of {tried} brokers answered. The first, {address}, {fault}")]
    NoBroker { tried: usize, address: Address, fault: Fault },
    #[error("broker {0} is not among the cluster's live brokers; check that it is running")]
    NotLive(BrokerId),
    #[error("the cluster has no active controller; check the controllers, then try again")]
    NoController,
    #[error(
        "{0} does not answer, so the moves under way are unknown; check that a controller is running and has its \
         quorum, or allow a slow one more time with --timeout"
    )]
    ControllerSilent(Controller),
    #[error("Kafka refused to {action}: {code}; {}", action.cure(*code))]
    Refused { action: Action, code: Code },
    #[error("{what} cannot be read: {cause}; try again, or check this user's rights and the cluster's health")]
    Unreadable { what: String, cause: ReadFailure },
    #[error(
        "a broker answered for cluster {found:?} after another answered for {expected:?}; \
         give --bootstrap-server the brokers of one cluster only"
    )]
    OtherCluster { expected: String, found: String },
}

/// What one address did wrong. It reads as the rest of a sentence that starts with the address.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot be reached: {0}; check the address, and that the broker is running")]
    Unreachable(io::Error),
    #[error("took the connection but said nothing for {0:?}; check that this is the port of a running Kafka broker")]
    Silent(Duration),
    #[error("did not answer within {0:?}; check the broker's health, or allow it more time")]
    TimedOut(Duration),
    #[error(
        "closed the connection without a whole answer; check that it is a running Kafka broker, that this listener \
         uses the security.protocol of the --command-config file, and whether it wants a client certificate"
    )]
    Closed,
    #[error("answered in {0}, not in Kafka's protocol; give the address of a broker's listener")]
    NotKafka(&'static str),
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("needs an OAUTHBEARER token, but the token endpoint {0}; check its URL and its health")]
    NoToken(String),
    #[error("needs an IAM login, but {0}")]
    NoAwsCredentials(AwsFailure),
    #[error("needs a Kerberos login, but {0}")]
    NoTicket(KerberosFailure),
    #[error("is a KRaft controller, not a broker; give the address of a broker")]
    Controller,
    #[error("sent a damaged reply ({0}); check the broker, and any proxy in front of it")]
    Damaged(String),
    #[error("cannot {0}; Ballast needs Apache Kafka 2.4 or later")]
    Unsupported(&'static str),
    #[error("cannot be sent this request ({0}); check the names in it")]
    Unencodable(String),
}

/// Why a read through librdkafka failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReadFailure {
    #[error("librdkafka refused the OAUTHBEARER token, as lapsed or for its extensions")]
    Token,
    #[error("no thread to ask on: {0}")]
    NoThread(String),
    #[error("no answer in {0:?}")]
    NoAnswer(Duration),
    #[error("librdkafka refused the value of {0}")]
    Setting(String),
    #[error("{0}, after {1}")]
    AfterRefusal(Box<Self>, RDKafkaErrorCode),
    #[error("{0}")]
    Code(RDKafkaErrorCode),
    #[error("{}", printable(.0))]
    Other(String),
    #[error("partition {0} did not look up a time")]
    NoTime(i32),
    #[error("partition {0} did not say where it starts and ends")]
    NoBounds(i32),
    #[error("its name is empty or starts with a space")]
    GroupName,
    #[error("this user lacks Describe on that group")]
    HiddenGroup,
    #[error("this user lacks Describe on topic __consumer_offsets")]
    HiddenOffsetsTopic,
    #[error("{0}")]
    Refused(Code),
    #[error("partition {0} of __consumer_offsets has no leader")]
    NoCoordinator(i32),
    #[error("the leaders of __consumer_offsets changed meanwhile")]
    CoordinatorsChanged,
    #[error("Kafka did not say who leads __consumer_offsets")]
    CoordinatorsUnknown,
}

/// One of Kafka's error codes. Displays by its usual name, such as `NOT_CONTROLLER`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Code(pub(crate) ResponseError);

impl Error {
    /// Whether the cure is to change the command rather than the cluster.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::NoAddress | Self::BadAddress(_) | Self::File(_) | Self::Setting(_) | Self::OtherCluster { .. }
        ) || matches!(
            self.fault(),
            Some(Fault::NotKafka(_) | Fault::Denied(_) | Fault::Controller | Fault::Unencodable(_))
        )
    }

    /// Whether asking again will not help.
    pub fn is_lasting(&self) -> bool {
        match self {
            Self::Refused { code, .. } => code.is_lasting(),
            _ => self.is_bad_input() || matches!(self.fault(), Some(Fault::Unsupported(_))),
        }
    }

    pub(crate) fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Broker { fault, .. } | Self::NoBroker { fault, .. } => Some(fault),
            _ => None,
        }
    }

    /// Turns the error code of a reply into an error, unless it is zero.
    pub(crate) fn check(action: Action, code: i16) -> Result<(), Self> {
        Code::new(code).map_or(Ok(()), |code| Err(Self::Refused { action, code }))
    }
}

impl Fault {
    pub(crate) fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged(printable(&cause.to_string()).into_owned())
    }
}

impl Code {
    /// None for zero, which is success.
    pub fn new(code: i16) -> Option<Self> {
        ResponseError::try_from_code(code).map(Self)
    }

    /// Whether the code says only that the topic does not exist, or not yet.
    pub(crate) fn means_no_topic(self) -> bool {
        use ResponseError::{InvalidTopicException, LeaderNotAvailable, UnknownTopicOrPartition};
        matches!(self.0, UnknownTopicOrPartition | InvalidTopicException | LeaderNotAvailable)
    }

    pub(crate) fn is_denial(self) -> bool {
        matches!(self.0, ResponseError::TopicAuthorizationFailed | ResponseError::ClusterAuthorizationFailed)
    }

    /// Kafka would retry a missing topic and an offline log dir, but neither comes back by itself.
    pub(crate) fn is_lasting(self) -> bool {
        use ResponseError::{KafkaStorageError, UnknownServerError, UnknownTopicOrPartition};
        match self.0 {
            UnknownTopicOrPartition | KafkaStorageError => true,
            code => !code.is_retriable() && code != UnknownServerError,
        }
    }

    pub(crate) fn cure(self) -> &'static str {
        match self.0 {
            ResponseError::UnknownTopicOrPartition => "check that it still exists",
            ResponseError::LogDirNotFound => "name one of the broker's log dirs",
            ResponseError::KafkaStorageError => "check the broker's log dirs",
            code if code.is_retriable() => "check the cluster's health, then try again",
            _ => "see the broker's log",
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let ResponseError::Unknown(number) = self.0 {
            return write!(f, "error {number}");
        }
        for (position, letter) in format!("{:?}", self.0).char_indices() {
            let gap = if position > 0 && letter.is_ascii_uppercase() { "_" } else { "" };
            write!(f, "{gap}{}", letter.to_ascii_uppercase())?;
        }
        Ok(())
    }
}
