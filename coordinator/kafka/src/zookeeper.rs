//! What the requests that a broker offers reveal: ZooKeeper or KRaft, and whether it tells of dead brokers.

use kafka_protocol::messages::ApiVersionsRequest;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::{Client, Error};

/// The request by which a ZooKeeper controller instructs its brokers. A KRaft broker does not list it.
const LEADER_AND_ISR: i16 = 4;
const DESCRIBE_CLUSTER: i16 = 60;

impl Client {
    pub async fn uses_zookeeper(&self) -> Result<bool, Error> {
        self.offers(LEADER_AND_ISR, 0).await
    }

    /// If not, as before Kafka 4.0, a dead broker that holds no replica leaves no trace.
    pub async fn describes_dead_brokers(&self) -> Result<bool, Error> {
        self.offers(DESCRIBE_CLUSTER, 2).await
    }

    /// Before Kafka 2.8, describing an internal topic by name creates it, whatever the request allows.
    pub(crate) async fn creates_internal_topics_when_asked(&self) -> Result<bool, Error> {
        Ok(!self.offers(DESCRIBE_CLUSTER, 0).await?)
    }

    async fn offers(&self, key: i16, version: i16) -> Result<bool, Error> {
        let request = |_| {
            ApiVersionsRequest::default()
                .with_client_software_name("ballast".into())
                .with_client_software_version(env!("CARGO_PKG_VERSION").into())
        };
        let call = Call {
            action: Right::Describe.to("list its requests"),
            route: Route::Any,
            request: &request,
            error_code: |it| it.error_code,
        };
        Ok(self.read(call).await?.api_keys.iter().any(|api| api.api_key == key && api.max_version >= version))
    }
}
