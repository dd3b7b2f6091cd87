//! How a command was told to see the cluster and its disks.

use std::str::FromStr;
use std::time::Duration;

use ballast_gather::{AgentAccess, Settings};
use ballast_store::Gathering;

use crate::{Error, Result};

#[derive(Debug, Default, Clone)]
pub struct Access {
    /// What a run's journal keeps of it.
    pub gathering: Gathering,
    pub timeout: Option<Duration>,
}

impl Access {
    /// Only a value from a journal can fail, since a flag is checked when it is given.
    pub fn settings(&self) -> Result<Settings> {
        let (given, defaults) = (&self.gathering, Settings::default());
        let path = |path: &Option<String>| path.clone().map(Into::into);
        Ok(Settings {
            agents: parsed("--agents", given.agents.as_slice())?.pop().unwrap_or(defaults.agents),
            agent_addresses: parsed("--agent", &given.agent)?,
            agent_access: AgentAccess {
                ca: path(&given.agent_ca),
                cert: path(&given.agent_cert),
                key: path(&given.agent_key),
                token_file: path(&given.agent_token_file),
            },
            capacities: parsed("--capacity", &given.capacity)?,
            timeout: self.timeout.unwrap_or(defaults.timeout),
            ..defaults
        })
    }

    pub(crate) fn or(&self, stored: &Gathering) -> Self {
        Self { gathering: self.gathering.clone().or(stored), timeout: self.timeout }
    }
}

fn parsed<T: FromStr>(flag: &'static str, texts: &[String]) -> Result<Vec<T>> {
    texts.iter().map(|text| text.parse().map_err(|_| Error::StoredFlag { flag, text: text.clone() })).collect()
}
