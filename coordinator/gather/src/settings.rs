//! What to gather, and where the agents are.

use std::str::FromStr;
use std::time::Duration;

use ballast_kafka::Address;
use ballast_model::{BrokerId, Plan, Retention, RetentionLimit, TopicPartition};
use ballast_proto::DEFAULT_PORT;
use ballast_transport::agent::Access;

use crate::Capacity;
use crate::error::ValueError;

/// Long enough for a cold scan of a large broker, and short enough to wait out when a firewall drops the packets.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone)]
pub struct Settings {
    pub agents: AgentMode,
    pub agent_addresses: Vec<AgentAddress>,
    pub agent_access: Access,
    pub capacities: Vec<Capacity>,
    /// How long an agent may go without sending a part of its report.
    pub timeout: Duration,
    /// Narrows the snapshot to these topics, for callers that poll. One that does not exist is absent.
    /// Folders are then not walked, unless `capacities` needs the log dirs' own size.
    pub topics: Option<Vec<String>>,
    /// Narrows those topics further, to these partitions, which are sorted.
    pub partitions: Option<Vec<TopicPartition>>,
    pub history: Option<HistoryRequest>,
    /// Asks Kafka for read rates, and for the write rates that no agent gives, over this much of the past.
    pub traffic_window: Option<Duration>,
    /// Watches the followers that are out of sync for up to this long first, to find those that are stuck.
    /// Less than [`SHORTEST_WATCH`](crate::SHORTEST_WATCH) counts as that.
    pub watch_followers: Option<Duration>,
    /// For callers that only show the cluster: a controller that does not answer then marks the snapshot, and is no error.
    pub allows_silent_controller: bool,
}

/// The topics whose offsets, groups and segments are read too, since they may be cut.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct HistoryRequest {
    /// Globs. One that matches nothing is no error.
    pub topics: Vec<String>,
    /// The limit that the cut will be judged by.
    pub limit: Option<RetentionLimit>,
}

impl HistoryRequest {
    /// What it takes to plan cuts.
    pub fn to_plan(retention: &Retention) -> Self {
        Self { topics: retention.topics.clone(), limit: Some(retention.limit) }
    }

    /// What it takes to judge a plan's cuts.
    pub fn to_judge(plan: &Plan) -> Option<Self> {
        let topics: Vec<String> = plan.cuts().iter().map(|cut| globset::escape(&cut.topic)).collect();
        let limit = plan.info.as_ref()?.options.retention.as_ref().map(|retention| retention.limit);
        (!topics.is_empty()).then_some(Self { topics, limit })
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum AgentMode {
    /// Reads a broker through Kafka if its agent does not answer.
    #[default]
    Auto,
    Required,
    Off,
}

/// `[ID=]HOST[:PORT]`, where `{host}` stands for a broker's advertised host and `{id}` for its id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentAddress {
    pub(crate) broker: Option<BrokerId>,
    template: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agents: AgentMode::Auto,
            agent_addresses: Vec::new(),
            agent_access: Access::default(),
            capacities: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            topics: None,
            partitions: None,
            history: None,
            traffic_window: None,
            watch_followers: None,
            allows_silent_controller: false,
        }
    }
}

impl Settings {
    /// The address given for this very broker. The last one wins.
    pub(crate) fn agent_given_for(&self, broker: BrokerId) -> Option<&AgentAddress> {
        self.agent_addresses.iter().rfind(|address| address.broker == Some(broker))
    }

    /// Where a broker's agent may be. A dead broker's host may be unknown.
    pub(crate) fn agent_candidates(&self, broker: BrokerId, host: Option<&str>) -> Vec<Address> {
        let default = AgentAddress { broker: None, template: "{host}".to_owned() };
        let mut templates: Vec<_> = match self.agent_given_for(broker) {
            Some(given) => vec![given],
            None => self.agent_addresses.iter().filter(|address| address.broker.is_none()).collect(),
        };
        if templates.is_empty() {
            templates.push(&default);
        }
        templates.into_iter().filter_map(|template| template.expand(broker, host)).collect()
    }

    /// Whether the disks are read for free space and the chosen topics alone.
    pub(crate) fn skims_disks(&self) -> bool {
        self.topics.is_some() && self.capacities.is_empty()
    }
}

impl AgentAddress {
    fn expand(&self, broker: BrokerId, host: Option<&str>) -> Option<Address> {
        let mut text = self.template.replace("{id}", &broker.to_string());
        if text.contains("{host}") {
            let host = host?;
            text = text.replace("{host}", &if host.contains(':') { format!("[{host}]") } else { host.to_owned() });
        }
        text.parse().or_else(|()| format!("{text}:{DEFAULT_PORT}").parse()).ok()
    }
}

impl FromStr for AgentAddress {
    type Err = ValueError;

    fn from_str(input: &str) -> Result<Self, ValueError> {
        let (broker, address) = split_broker(input)?;
        let parsed = Self { broker, template: address.strip_prefix("http://").unwrap_or(address).to_owned() };
        parsed
            .expand(broker.unwrap_or(BrokerId(1)), Some("host"))
            .map(|_| parsed)
            .ok_or_else(|| ValueError::Address { input: input.to_owned() })
    }
}

impl FromStr for AgentMode {
    type Err = ValueError;

    fn from_str(input: &str) -> Result<Self, ValueError> {
        match input {
            "auto" => Ok(Self::Auto),
            "required" => Ok(Self::Required),
            "off" => Ok(Self::Off),
            _ => Err(ValueError::Mode { input: input.to_owned() }),
        }
    }
}

/// Splits `[ID=]VALUE`.
pub(crate) fn split_broker(input: &str) -> Result<(Option<BrokerId>, &str), ValueError> {
    let Some((id, value)) = input.split_once('=') else { return Ok((None, input.trim())) };
    let broker = BrokerId::parse(id).ok_or_else(|| ValueError::Broker { id: id.to_owned() })?;
    Ok((Some(broker), value.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidates(flags: &[&str], host: Option<&str>) -> Vec<String> {
        let agent_addresses = flags.iter().map(|flag| flag.parse().unwrap()).collect();
        let settings = Settings { agent_addresses, ..Settings::default() };
        settings.agent_candidates(BrokerId(3), host).iter().map(Address::to_string).collect()
    }

    #[test]
    fn any_address_keeps_its_host_and_port_and_one_with_a_stray_character_is_refused() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let hosts = [("k-{id}.eu", "k-3.eu"), ("{host}", "[::1]"), ("192.0.2.7", "192.0.2.7"), ("[::2]", "[::2]")];
            let ((typed, host), port) = (rng.choice(hosts).unwrap(), rng.bool().then(|| rng.u16(1..)));
            let start = rng.choice(["", "3=", "3= ", "http://"]).unwrap();
            let mut flag = format!("{start}{typed}{}", port.map_or(String::new(), |port| format!(":{port}")));
            let expected = format!("{host}:{}", port.unwrap_or(DEFAULT_PORT));
            assert_eq!(candidates(&[&flag], Some("::1")), [expected], "seed {seed}");
            flag.insert(rng.usize(..=flag.len()), rng.choice(['?', '@', '\x1b', 'ä']).unwrap());
            assert!(flag.parse::<AgentAddress>().is_err(), "seed {seed}");
        }
    }

    #[test]
    fn an_address_for_the_broker_beats_a_template_which_beats_the_default() {
        assert_eq!(candidates(&["4=other:1"], Some("k3")), ["k3:7645"]);
        assert_eq!(candidates(&["{host}:900{id}", "x"], Some("::1")), ["[::1]:9003", "x:7645"]);
        assert_eq!(candidates(&["{host}:1", "3=a:1", "3=http://b:2"], Some("k3")), ["b:2"]);
    }

    #[test]
    fn a_broker_of_unknown_host_is_reached_only_by_addresses_that_do_without_it() {
        assert_eq!(candidates(&["{host}:1", "kafka-{id}"], None), ["kafka-3:7645"]);
        assert!(candidates(&[], None).is_empty());
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for input in ["", "3=", "x=a:1", "-1=a:1", "a:b", "a:0", "{hots}:1", "https://a:1", "a:1/path"] {
            assert!(input.parse::<AgentAddress>().is_err(), "{input}");
        }
    }
}
