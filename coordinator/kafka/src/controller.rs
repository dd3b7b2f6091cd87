//! Tells a controller that is gone from one that is slow, and both from a broker that hangs.

use std::fmt;
use std::time::Duration;

use ballast_formats::text::printable;
use ballast_model::BrokerId;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kafka_protocol::ResponseError::{NotController, RequestTimedOut};
use kafka_protocol::messages::DescribeQuorumRequest;
use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use tokio::time::{sleep, timeout};

use crate::action::Right;
use crate::client::{Call, Route};
use crate::metadata::topic_name;
use crate::{Address, Client, Error, Fault};

/// How long a controller may give no sign of life, unless `--timeout` is shorter or much longer. A quorum elects a new
/// leader in about half of this.
const USUAL_PATIENCE: Duration = Duration::from_secs(6);
/// A broker forwards one request at a time, so the one that holds ours cannot ask, and another may hang.
const BROKERS_ASKED: usize = 4;
/// A name is not worth a long wait.
const LONGEST_NAMING: Duration = Duration::from_secs(2);
const METADATA_LOG: &str = "__cluster_metadata";
/// Of a fixed quorum, and of one that may change.
const QUORUM_KEYS: [&str; 2] = ["controller.quorum.voters", "controller.quorum.bootstrap.servers"];

/// As much as the brokers tell of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Controller {
    /// Under ZooKeeper.
    Broker(BrokerId, Address),
    /// KRaft's controllers, as a broker's settings list them.
    Quorum(String),
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Liveness {
    Absent,
    /// Kafka has no way to ask, as under ZooKeeper, or does not let this user.
    Unknown,
    Present,
}

impl Client {
    /// Waits for a read that only the controller can answer, for as long as that shows signs of life.
    pub(crate) async fn await_controller<T>(&self, read: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            reply = read => match reply {
                Err(error) if self.is_controllers_fault(&error).await => {}
                reply => return reply,
            },
            () = self.controller_stays_silent() => {}
        }
        Err(Error::ControllerSilent(self.with_short_timeout(LONGEST_NAMING).controller().await))
    }

    async fn is_controllers_fault(&self, error: &Error) -> bool {
        match error {
            Error::NoController => true,
            Error::Refused { code, .. } => matches!(code.0, NotController | RequestTimedOut),
            Error::Broker { fault: Fault::TimedOut(_), .. } => self.a_broker_answers().await,
            _ => false,
        }
    }

    /// Never ends if the brokers are silent too: the read's own error then says more.
    async fn controller_stays_silent(&self) {
        let limit = self.write_limit();
        let patience = USUAL_PATIENCE.min(limit).max(limit / 5);
        sleep(patience / 3).await;
        if !self.a_broker_answers().await {
            return std::future::pending().await;
        }
        let asking = patience / 3 * 2;
        match timeout(asking, self.liveness()).await {
            Err(_) => {}
            Ok(Liveness::Absent) => sleep(asking).await,
            Ok(Liveness::Unknown) => sleep(asking + patience).await,
            // The read outlasts its first try, in case it is the forwarding broker that hangs.
            Ok(Liveness::Present) => sleep(limit.saturating_add(asking)).await,
        }
    }

    async fn a_broker_answers(&self) -> bool {
        self.metadata(Some(&[])).await.is_ok()
    }

    /// The quorum's leader describes it without queueing behind the controller's work, however much that is.
    async fn liveness(&self) -> Liveness {
        let unhurried = self.with_short_timeout(self.write_limit());
        let brokers = self.some_brokers(BROKERS_ASKED).into_iter();
        let mut replies: FuturesUnordered<_> = brokers.map(|broker| unhurried.pulse_through(broker)).collect();
        while let Some(liveness) = replies.next().await {
            if liveness != Liveness::Absent {
                return liveness;
            }
        }
        Liveness::Absent
    }

    async fn pulse_through(&self, broker: BrokerId) -> Liveness {
        let request = |_| {
            let log = TopicData::default().with_topic_name(topic_name(METADATA_LOG));
            DescribeQuorumRequest::default().with_topics(vec![log.with_partitions(vec![PartitionData::default()])])
        };
        let action = Right::Describe.to("describe the quorum");
        let call = Call { action, route: Route::Broker(broker), request: &request, error_code: |it| it.error_code };
        match self.send_once(&call).await {
            Ok(reply) if reply.topics.iter().flat_map(|it| &it.partitions).any(|it| it.error_code == 0) => {
                Liveness::Present
            }
            Err(error) if error.is_lasting() => Liveness::Unknown,
            _ => Liveness::Absent,
        }
    }

    async fn controller(&self) -> Controller {
        let naming = async {
            if self.uses_zookeeper().await.ok()? {
                self.metadata(Some(&[])).await.ok()?;
                return self.named_controller().map(|(id, address)| Controller::Broker(id, address));
            }
            let configs = self.broker_configs(self.some_brokers(1).pop()?, &QUORUM_KEYS).await.ok()?;
            let mut lists = QUORUM_KEYS.iter().filter_map(|&key| configs.get(key)?.value.clone());
            lists.find(|list| !list.trim().is_empty()).map(Controller::Quorum)
        };
        timeout(LONGEST_NAMING, naming).await.ok().flatten().unwrap_or(Controller::Unknown)
    }
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broker(id, address) => write!(f, "the controller (broker {id}, {address})"),
            Self::Quorum(members) => write!(f, "the controller ({})", printable(members)),
            Self::Unknown => f.write_str("the controller"),
        }
    }
}
