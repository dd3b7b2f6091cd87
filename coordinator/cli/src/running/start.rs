//! How a new run starts, whether a person or a pass asks for it.

use ballast_executor::Preparation;
use ballast_gather::Settings;
use ballast_live::LiveCluster;
use ballast_model::Snapshot;
use ballast_store::{Gathering, Run};

use super::Control;
use crate::exit::Result;
use crate::flags::{Connection, absolute};
use crate::link::Link;

/// A job that the cluster would let through. Nothing is written until it begins, so there is time to ask.
pub(crate) struct Start {
    pub preparation: Preparation,
    cluster: LiveCluster,
    connection: Connection,
}

impl Start {
    /// Requires the rights that the job needs, and tells it how long the brokers keep a removed replica.
    pub(crate) fn new(
        link: &Link,
        settings: Settings,
        snapshot: &Snapshot,
        mut preparation: Preparation,
    ) -> Result<Self> {
        link.require_rights(&preparation.job)?;
        let cluster = link.cluster(settings);
        let limits = &mut preparation.job.limits;
        limits.deletion_delay = cluster.deletion_delay(snapshot).unwrap_or(limits.deletion_delay);
        Ok(Self { preparation, cluster, connection: link.connection.clone() })
    }

    /// Opens the run's journal. Returns what [`Control::drive`] takes.
    pub(crate) fn begin(&mut self, control: &Control, agents: Gathering) -> Result<(Run, &mut LiveCluster)> {
        let command_config = self.connection.command_config.as_ref().map(absolute);
        let gathering = Gathering { bootstrap_server: self.connection.servers(), command_config, ..agents };
        let run = control.lock.begin(&self.preparation.job, &gathering, &self.preparation.plan)?;
        Ok((run, &mut self.cluster))
    }
}
