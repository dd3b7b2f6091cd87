//! Whether the cluster is run by ZooKeeper or by KRaft.

use kafka_protocol::messages::ApiVersionsRequest;

use crate::client::{Call, Route};
use crate::{Client, Error};

/// The request by which a ZooKeeper controller instructs its brokers. A KRaft broker does not list it.
const LEADER_AND_ISR: i16 = 4;

impl Client {
    pub async fn uses_zookeeper(&self) -> Result<bool, Error> {
        let request = |_| {
            ApiVersionsRequest::default()
                .with_client_software_name("ballast".into())
                .with_client_software_version(env!("CARGO_PKG_VERSION").into())
        };
        let call =
            Call { action: "list its requests", route: Route::Any, request: &request, error_code: |it| it.error_code };
        Ok(self.read(call).await?.api_keys.iter().any(|api| api.api_key == LEADER_AND_ISR))
    }
}
