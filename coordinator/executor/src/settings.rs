//! Kafka's throttle and retention settings, and how to change one so that it can be put back exactly.

use std::collections::BTreeSet;
use std::fmt;

use ballast_formats::text::{printable, shell_word};
use ballast_model::wording::UNKNOWN_CONNECTION;
use ballast_model::{BrokerId, configs, throttle};
use serde::{Deserialize, Serialize};

/// The journal has all of a list's entries.
const MOST_ENTRIES_SHOWN: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Broker(BrokerId),
    Topic(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    LeaderRate,
    FollowerRate,
    LogDirRate,
    LeaderReplicas,
    FollowerReplicas,
    RetentionMs,
    RetentionBytes,
    LocalRetentionMs,
    LocalRetentionBytes,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Setting {
    pub owner: Owner,
    pub key: Key,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    /// The owner's own override.
    Set(String),
    /// It has none, and there is a default for all brokers.
    Inherited(String),
    /// It has an override that Kafka 2.4 and 2.5.0 do not show.
    Hidden,
}

/// A setting that a run has touched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub setting: Setting,
    /// The override to go back to.
    pub original: Option<String>,
    /// The rates, or the list entries, that the run may have written.
    pub ours: BTreeSet<String>,
    /// False once it is seen to be free of them.
    pub held: bool,
}

/// What the moves need of a setting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Want {
    /// A rate, or a retention limit.
    Number {
        value: u64,
        overriding: bool,
    },
    Entries(BTreeSet<String>),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// It serves the moves as it is.
    InForce,
    /// No move needs it, and it holds nothing of ours.
    Clean,
    /// The claim must be in the journal first.
    Write { claim: Claim, value: Option<String> },
}

impl Key {
    pub const OF_BROKERS: [Self; 3] = [Self::LeaderRate, Self::FollowerRate, Self::LogDirRate];
    pub const OF_TOPICS: [Self; 2] = [Self::LeaderReplicas, Self::FollowerReplicas];

    pub const OF_RETENTION: [Self; 4] =
        [Self::RetentionMs, Self::RetentionBytes, Self::LocalRetentionMs, Self::LocalRetentionBytes];

    pub fn is_retention(self) -> bool {
        Self::OF_RETENTION.contains(&self)
    }

    pub(crate) fn is_list(self) -> bool {
        Self::OF_TOPICS.contains(&self)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LeaderRate => configs::LEADER_RATE,
            Self::FollowerRate => configs::FOLLOWER_RATE,
            Self::LogDirRate => configs::LOG_DIR_RATE,
            Self::LeaderReplicas => configs::LEADER_REPLICAS,
            Self::FollowerReplicas => configs::FOLLOWER_REPLICAS,
            Self::RetentionMs => configs::RETENTION_MS,
            Self::RetentionBytes => configs::RETENTION_BYTES,
            Self::LocalRetentionMs => configs::LOCAL_RETENTION_MS,
            Self::LocalRetentionBytes => configs::LOCAL_RETENTION_BYTES,
        }
    }
}

impl Value {
    pub(crate) fn own(&self) -> Option<&str> {
        if let Self::Set(text) = self { Some(text) } else { None }
    }
}

impl Claim {
    /// The stock command that puts a topic's retention back as it was. None for any other setting.
    pub fn restore_command(&self) -> Option<String> {
        let (Owner::Topic(topic), key) = (&self.setting.owner, self.setting.key.name()) else { return None };
        let change = match &self.original {
            Some(value) => format!("--add-config {}", shell_word(&format!("{key}={value}"))),
            None => format!("--delete-config {key}"),
        };
        let topic = shell_word(topic);
        let command = format!("kafka-configs.sh {UNKNOWN_CONNECTION} --alter --topic {topic} {change}");
        self.setting.key.is_retention().then_some(command)
    }

    /// Whether a rate that reads as `current` is this run's, or a list holds nothing but this run's entries and
    /// those that it had before.
    pub fn explains(&self, current: &str) -> bool {
        let original = entries(self.original.as_deref());
        self.held && entries(Some(current)).iter().all(|item| self.ours.contains(*item) || original.contains(item))
    }

    /// One claim for two runs that held the setting unaware of each other. Either may have taken the other's value
    /// for the original.
    pub fn joined_with(&self, other: &Self) -> Self {
        let is_others = entries(self.original.as_deref()).iter().any(|item| other.ours.contains(*item));
        let original = if is_others { &other.original } else { &self.original };
        Self { original: original.clone(), ours: &self.ours | &other.ours, ..self.clone() }
    }

    /// Whether someone else has given a rate that the run holds a new value.
    pub(crate) fn is_overwritten_by(&self, current: Option<&Value>) -> bool {
        let own = current.and_then(Value::own);
        !self.setting.key.is_list() && self.held && own.is_some_and(|own| !self.explains(own))
    }
}

pub(crate) fn entries(list: Option<&str>) -> Vec<&str> {
    throttle::entries(list.unwrap_or_default()).collect()
}

pub(crate) fn entry_set(list: Option<&str>) -> BTreeSet<&str> {
    throttle::entries(list.unwrap_or_default()).collect()
}

pub(crate) fn decide(
    setting: &Setting,
    current: Option<&Value>,
    claim: Option<&Claim>,
    want: Option<&Want>,
) -> Decision {
    let fresh = Claim { setting: setting.clone(), original: None, ours: BTreeSet::new(), held: false };
    let claim = claim.cloned().unwrap_or(fresh);
    match (setting.key.is_list(), want) {
        (_, Some(&Want::Number { value, overriding })) => decide_number(current, claim, Some((value, overriding))),
        (false, _) => decide_number(current, claim, None),
        (_, Some(Want::Entries(wanted))) => decide_list(current.and_then(Value::own), claim, wanted),
        (_, None) => decide_list(current.and_then(Value::own), claim, &BTreeSet::new()),
    }
}

fn decide_number(current: Option<&Value>, mut claim: Claim, want: Option<(u64, bool)>) -> Decision {
    let (own, hidden) = (current.and_then(Value::own), current == Some(&Value::Hidden));
    let is_ours = claim.held && (hidden || own.is_some_and(|own| claim.ours.contains(own)));
    if !is_ours {
        claim.original = own.map(str::to_owned);
    }
    let Some((number, overriding)) = want else {
        let is_restored = !is_ours || (!hidden && own == claim.original.as_deref());
        return if is_restored { Decision::Clean } else { Decision::Write { value: claim.original.clone(), claim } };
    };
    // A default for all brokers is respected, but has no effect before Kafka 3.9 unless the broker repeats it.
    let value = match current {
        Some(Value::Inherited(default)) if !overriding => default.clone(),
        _ => number.to_string(),
    };
    let is_settled = match current {
        // Someone else's hidden rate could not be put back, so it is never replaced.
        Some(Value::Hidden) => !is_ours || claim.ours.contains(&value),
        Some(Value::Set(own)) => !overriding || *own == value,
        _ => false,
    };
    if is_settled {
        return Decision::InForce;
    }
    // A hidden rate cannot be told by its value, so only the last one is kept, to know what it is.
    if !claim.held || hidden {
        claim.ours.clear();
    }
    claim.ours.insert(value.clone());
    Decision::Write { claim: Claim { held: true, ..claim }, value: Some(value) }
}

fn decide_list(current: Option<&str>, mut claim: Claim, wanted: &BTreeSet<String>) -> Decision {
    let listed = entries(current);
    let is_listed = BTreeSet::from_iter(listed.iter().copied());
    let mut next: Vec<&str> =
        listed.iter().copied().filter(|&entry| wanted.contains(entry) || !claim.ours.contains(entry)).collect();
    // `*` throttles every replica already, and Kafka refuses to mix it with others.
    let missing: Vec<&String> = wanted
        .iter()
        .filter(|entry| listed != [throttle::EVERY_REPLICA] && !is_listed.contains(entry.as_str()))
        .collect();
    next.extend(missing.iter().map(|entry| entry.as_str()));
    if next == listed {
        return if wanted.is_empty() { Decision::Clean } else { Decision::InForce };
    }
    if !listed.iter().any(|&entry| claim.ours.contains(entry)) {
        claim.original = current.map(str::to_owned);
    }
    let value = if next == entries(claim.original.as_deref()) {
        claim.original.clone()
    } else {
        (!next.is_empty()).then(|| next.join(","))
    };
    claim.ours.extend(missing.into_iter().cloned());
    Decision::Write { claim: Claim { held: true, ..claim }, value }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broker(id) => write!(f, "broker {id}"),
            Self::Topic(name) => write!(f, "topic {}", printable(name)),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.key.name(), self.owner)
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.restore_command() {
            Some(command) if self.held => {
                return write!(f, "{} is lowered for now; to restore it by hand: {command}", self.setting);
            }
            Some(_) => return write!(f, "{} is restored", self.setting),
            None => {}
        }
        if !self.held {
            return write!(f, "{} holds nothing of this run's", self.setting);
        }
        let mut ours = self.ours.iter().map(String::as_str).take(MOST_ENTRIES_SHOWN).collect::<Vec<_>>().join(",");
        if let more @ 1.. = self.ours.len().saturating_sub(MOST_ENTRIES_SHOWN) {
            ours += &format!(" and {more} more");
        }
        let original = self.original.as_deref().unwrap_or("unset");
        write!(f, "{} may hold {}; it was {}", self.setting, printable(&ours), printable(original))
    }
}
