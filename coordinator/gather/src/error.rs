//! Why no snapshot could be taken.

use ballast_model::{BrokerId, Contradiction};
use ballast_proto::DEFAULT_PORT;

use crate::warnings::brokers;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    AgentAccess(ballast_transport::agent::Error),
    #[error(transparent)]
    Kafka(#[from] ballast_kafka::Error),
    #[error("{flag} names broker {id}, but the cluster has {}; correct the id", brokers(known))]
    UnknownBroker { flag: &'static str, id: BrokerId, known: Vec<BrokerId> },
    #[error("the agent given for broker {broker} is the wrong one: {cause}; correct --agent {broker}=ADDRESS")]
    WrongAgent { broker: BrokerId, cause: String },
    #[error(
        "--agents required, but no agent answered for {}: {cause}; start ballast-agent there, \
         say where it is with --agent, or use --agents auto",
        brokers(without)
    )]
    AgentsMissing { without: Vec<BrokerId>, cause: String },
    #[error("what the cluster reported cannot be used, since {0}; check the brokers' health, then try again")]
    Inconsistent(Contradiction),
}

/// A flag's value that is not one.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error(transparent)]
    Size(#[from] ballast_formats::units::BadValue),
    #[error(
        "{input:?} is not an agent's address; write [ID=]HOST[:PORT], such as 3=kafka-3 or {{host}}:{DEFAULT_PORT}"
    )]
    Address { input: String },
    #[error("{input:?} is not a way to use agents; write auto, required or off")]
    Mode { input: String },
    #[error("{id:?} is not a broker's id; write its number before the =")]
    Broker { id: String },
    #[error("{input:?} leaves no room; write a size above zero, such as 500GiB")]
    NoRoom { input: String },
}

impl Error {
    /// Whether the cure is to change the command rather than the cluster.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Kafka(error) => error.is_bad_input(),
            Self::UnknownBroker { .. } | Self::AgentAccess(_) | Self::WrongAgent { .. } => true,
            Self::AgentsMissing { .. } | Self::Inconsistent(_) => false,
        }
    }
}
