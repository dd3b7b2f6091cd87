//! The flags by which a run sees its cluster, as its journal keeps them.

use serde::{Deserialize, Serialize};

/// How a run was told to see the cluster and its disks: its flags' values, as they were typed.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gathering {
    pub agents: Option<String>,
    pub agent: Vec<String>,
    pub capacity: Vec<String>,
    /// These four are absolute paths, and never what the files hold.
    pub agent_ca: Option<String>,
    pub agent_cert: Option<String>,
    pub agent_key: Option<String>,
    pub agent_token_file: Option<String>,
    /// For the commands that `pause` and `history` print. The second is an absolute path too.
    pub bootstrap_server: Option<String>,
    pub command_config: Option<String>,
}

impl Gathering {
    /// Each flag about the disks that was not given is taken from a run's journal.
    pub fn or(self, stored: &Self) -> Self {
        let (stored, or) = (stored.clone(), |given: Vec<_>, stored| if given.is_empty() { stored } else { given });
        Self {
            agents: self.agents.or(stored.agents),
            agent: or(self.agent, stored.agent),
            capacity: or(self.capacity, stored.capacity),
            agent_ca: self.agent_ca.or(stored.agent_ca),
            agent_cert: self.agent_cert.or(stored.agent_cert),
            agent_key: self.agent_key.or(stored.agent_key),
            agent_token_file: self.agent_token_file.or(stored.agent_token_file),
            ..self
        }
    }

    /// Each flag about the disks, with its value.
    pub fn disk_flags(&self) -> Vec<(&'static str, &String)> {
        let flags = [
            ("--agents", self.agents.as_slice()),
            ("--agent", &self.agent),
            ("--agent-ca", self.agent_ca.as_slice()),
            ("--agent-cert", self.agent_cert.as_slice()),
            ("--agent-key", self.agent_key.as_slice()),
            ("--agent-token-file", self.agent_token_file.as_slice()),
            ("--capacity", &self.capacity),
        ];
        flags.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| (flag, value))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_run_keeps_each_flag_that_is_not_given_anew() {
        let given = Gathering { agents: Some("off".into()), ..Gathering::default() };
        let stored = Gathering {
            agents: Some("required".into()),
            agent: vec!["1=a:1".into()],
            capacity: vec!["2TB".into()],
            agent_ca: Some("/ca".into()),
            agent_cert: Some("/cert".into()),
            agent_key: Some("/key".into()),
            agent_token_file: Some("/token_file".into()),
            ..Gathering::default()
        };
        assert_eq!(given.or(&stored), Gathering { agents: Some("off".into()), ..stored });
    }
}
