//! How the disks are measured.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use ballast_gather::{AgentAddress, AgentMode, Capacity};
use ballast_runner::Access;
use ballast_store::Gathering;

use super::connection::Connection;
use super::values::absolute;
use super::{Listed, per_broker};

#[derive(Debug, Default, clap::Args)]
pub(crate) struct AgentFlags {
    /// Where an agent does not answer, auto asks Kafka and required fails; off asks only Kafka [default: auto]
    #[arg(long, value_name = "auto|required|off", value_parser = checked::<AgentMode>)]
    agents: Option<String>,

    /// Where agents listen, with {host} and {id} for each broker's own; may be repeated [default: {host}:7645]
    #[arg(long, value_name = "[ID=]ADDRESS", value_parser = each_checked::<AgentAddress>)]
    agent: Vec<Listed<String>>,

    /// Reach agents over TLS, and trust these PEM authorities
    #[arg(long, value_name = "FILE")]
    agent_ca: Option<PathBuf>,

    /// Show agents this PEM client certificate
    #[arg(long, value_name = "FILE")]
    agent_cert: Option<PathBuf>,

    /// The certificate's PEM key, without a password
    #[arg(long, value_name = "FILE")]
    agent_key: Option<PathBuf>,

    /// Send agents the token that this file holds; needs --agent-ca
    #[arg(long, value_name = "FILE")]
    agent_token_file: Option<PathBuf>,

    /// Take this as the size of every disk, or of one broker's, such as 2TB; may be repeated
    #[arg(long, value_name = "[ID=]SIZE", value_parser = each_checked::<Capacity>)]
    capacity: Vec<Listed<String>>,
}

impl AgentFlags {
    /// Its paths are absolute, since a run may be resumed from another folder.
    pub(crate) fn access(&self, connection: &Connection) -> Access {
        let path = |path: &Option<PathBuf>| path.as_deref().map(absolute);
        let gathering = Gathering {
            agents: self.agents.clone(),
            agent: self.agent.concat(),
            capacity: self.capacity.concat(),
            agent_ca: path(&self.agent_ca),
            agent_cert: path(&self.agent_cert),
            agent_key: path(&self.agent_key),
            agent_token_file: path(&self.agent_token_file),
            bootstrap_server: connection.servers(),
            command_config: path(&connection.command_config),
        };
        Access { gathering, timeout: connection.timeout }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.agent_ca, &self.agent_cert, &self.agent_key, &self.agent_token_file]
            .into_iter()
            .filter_map(Option::as_deref)
    }
}

/// Keeps the spelling, which a journal stores and a suggested command repeats.
fn checked<T: FromStr>(text: &str) -> Result<String, T::Err> {
    text.parse::<T>().map(|_| text.to_owned())
}

fn each_checked<T: FromStr>(word: &str) -> Result<Listed<String>, T::Err> {
    per_broker(word).iter().map(|text| checked::<T>(text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_resumed_from_another_folder_finds_the_token_file() {
        let begun = AgentFlags { agent_token_file: Some("token".into()), ..AgentFlags::default() };
        let stored = begun.access(&Connection::default()).gathering.agent_token_file;
        assert_eq!(stored.map(PathBuf::from), Some(std::env::current_dir().unwrap().join("token")));
    }
}
