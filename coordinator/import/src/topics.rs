//! Reads `kafka-topics --describe`.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::terminal::is_prompt;
use ballast_model::configs::{RETENTION_BYTES, RETENTION_MS};
use ballast_model::{BrokerId, Bytes, Constraint, Keeping, Partition, Replica, Topic};

use crate::fields::{Fields, LineError};
use crate::reading::{ParseError, Parsed, Skipped, excerpt, is_topic_name, plain};

const SAVE_AGAIN: &str = "save the output of `kafka-topics --describe` straight to a file";
const INTERNAL_TOPICS: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];
/// The last three are Confluent Server's.
const KNOWN_KEYS: [&str; 17] = [
    "Topic",
    "TopicId",
    "PartitionCount",
    "ReplicationFactor",
    "Configs",
    "MarkedForDeletion",
    "Partition",
    "Leader",
    "Replicas",
    "Isr",
    "Adding",
    "Removing",
    "Elr",
    "LastKnownElr",
    "Offline",
    "Observers",
    "LiveObservers",
];

#[derive(Debug, Default, Clone, PartialEq)]
pub struct TopicListing {
    /// By name, and their partitions by number. No replica has a log dir or a size.
    pub topics: Vec<Topic>,
    /// The topics without a heading, as a filter prints them. They may have more partitions.
    pub partial: Vec<String>,
    /// The topics that are marked for deletion. They are not among `topics`.
    pub deleted: Vec<String>,
    pub elr_unknown: bool,
    /// It is from Confluent's own tool, which lists a partition's observers.
    pub names_observers: bool,
}

impl TopicListing {
    /// Four times the output for three million partitions with 100-letter names.
    pub const LARGEST_FILE: Bytes = Bytes::gib(2);
}

pub fn parse_topics(text: &str) -> Result<Parsed<TopicListing>, ParseError> {
    let text = plain(text);
    let mut reader = Reader::default();
    let lines = (1..).zip(text.lines().map(str::trim));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
        reader.read(number, line).map_err(|cause| ParseError::at(number, format!("{cause}; {SAVE_AGAIN}")))?;
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    drafts: BTreeMap<&'a str, Draft>,
    skipped: Skipped,
    unknown_key: Option<(usize, &'a str)>,
    last_data_line: Option<usize>,
    elr_unknown: bool,
    names_observers: bool,
}

/// A topic so far, each part with the number of its line.
#[derive(Default)]
struct Draft {
    heading: Option<(usize, Heading)>,
    partitions: Vec<(usize, Partition)>,
    is_deleted: bool,
}

#[derive(Default, PartialEq)]
struct Heading {
    partition_count: i32,
    id: Option<String>,
    min_isr: Option<usize>,
    constraint: Option<Box<Constraint>>,
    keeping: Option<Keeping>,
    is_tiered: bool,
    throttles: BTreeMap<String, String>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, number: usize, line: &'a str) -> Result<(), LineError> {
        if !line.starts_with("Topic:") {
            return self.skip(number, line);
        }
        self.last_data_line = Some(number);
        let fields = Fields::of(line)?;
        let name = fields.require("Topic")?;
        if !is_topic_name(name) {
            return Err(LineError::TopicName(excerpt(name)));
        }
        if let Some(key) = fields.keys().find(|key| !KNOWN_KEYS.contains(key)) {
            self.unknown_key.get_or_insert((number, key));
        }
        let draft = self.drafts.entry(name).or_default();
        draft.is_deleted |= fields.marks_deletion();
        if fields.get("Partition").is_some() && fields.get("PartitionCount").is_some() {
            return Err(LineError::RunTogether);
        }
        if fields.get("PartitionCount").is_none() {
            draft.partitions.push((number, partition(&fields)?));
            self.elr_unknown |= fields.get("Elr").is_none_or(|elr| elr == "N/A");
            self.names_observers |= fields.get("Observers").is_some();
            return Ok(());
        }
        let heading = heading(&fields)?;
        match &draft.heading {
            Some((first, other)) if *other != heading => {
                return Err(LineError::DescribedTwice { what: name.to_owned(), first_line: *first });
            }
            Some(_) => {}
            None => draft.heading = Some((number, heading)),
        }
        Ok(())
    }

    fn skip(&mut self, number: usize, line: &str) -> Result<(), LineError> {
        if line.starts_with("Error while executing") {
            return Err(LineError::ToolFailed(excerpt(line)));
        }
        let keys_held = KNOWN_KEYS.iter().filter(|key| line.split(*key).skip(1).any(|rest| rest.starts_with(':')));
        let ends_a_value = !line.contains(char::is_whitespace)
            && (line.contains('=') && line.contains(char::is_alphabetic)
                || line.chars().all(|c| c.is_ascii_digit() || ",:".contains(c)));
        let follows_data = self.last_data_line == Some(number - 1);
        let names_a_move = line.contains("Adding Replicas:") || line.contains("Removing Replicas:");
        if (keys_held.count() >= 2 || names_a_move) && !is_prompt(line) || follows_data && ends_a_value {
            return Err(LineError::Fragment(excerpt(line)));
        }
        self.skipped.add(number, line);
        Ok(())
    }

    fn finish(self) -> Result<Parsed<TopicListing>, ParseError> {
        if self.drafts.is_empty() {
            return Err(self.skipped.nothing_but("line that starts with \"Topic:\"", SAVE_AGAIN));
        }
        let (elr_unknown, names_observers) = (self.elr_unknown, self.names_observers);
        let mut listing = TopicListing { elr_unknown, names_observers, ..TopicListing::default() };
        for (name, draft) in self.drafts {
            if draft.is_deleted {
                listing.deleted.push(name.to_owned());
                continue;
            }
            if draft.heading.is_none() {
                listing.partial.push(name.to_owned());
            }
            listing.topics.push(draft.into_topic(name)?);
        }
        let is_confluents = |it: &Topic| it.constraint.is_some() || Constraint::is_confluents_topic(&it.name);
        if names_observers || listing.topics.iter().any(is_confluents) {
            // Only its heading would show a topic's constraint.
            let unread = listing.topics.iter_mut().filter(|it| listing.partial.binary_search(&it.name).is_ok());
            unread.for_each(|topic| topic.constraint = Some(Box::default()));
        }
        let unknown = self.unknown_key.map(|(line, key)| format!("ignored the field {} of line {line}", excerpt(key)));
        Ok(Parsed { content: listing, notes: self.skipped.note().into_iter().chain(unknown).collect() })
    }
}

impl Draft {
    fn into_topic(mut self, name: &str) -> Result<Topic, ParseError> {
        self.partitions.sort_by_key(|(_, partition)| partition.id);
        for pair in self.partitions.windows(2) {
            if let [(first, one), (second, other)] = pair
                && one.id == other.id
                && one != other
            {
                let cause = LineError::DescribedTwice { what: format!("{name}-{}", one.id), first_line: *first };
                return Err(ParseError::at(*second, format!("{cause}; {SAVE_AGAIN}")));
            }
        }
        self.partitions.dedup_by_key(|(_, partition)| partition.id);
        self.require_every_partition(name)?;
        let Heading { id, min_isr, constraint, keeping, is_tiered, throttles, .. } = self.heading.unwrap_or_default().1;
        let partitions =
            self.partitions.into_iter().map(|(_, it)| Partition { tier_unread: is_tiered, ..it }).collect();
        let internal = INTERNAL_TOPICS.contains(&name);
        Ok(Topic {
            keeping,
            name: name.to_owned(),
            id,
            min_isr,
            constraint,
            internal,
            throttles,
            partitions,
            history: None,
        })
    }

    fn require_every_partition(&self, name: &str) -> Result<(), ParseError> {
        let Some((line, Heading { partition_count: count, .. })) = self.heading else { return Ok(()) };
        if let Some((line, extra)) = self.partitions.last().filter(|(_, partition)| partition.id >= count) {
            let cause = format!("{name}-{} is beyond its topic's PartitionCount of {count}; {SAVE_AGAIN}", extra.id);
            return Err(ParseError::at(*line, cause));
        }
        let present: BTreeSet<i32> = self.partitions.iter().map(|(_, partition)| partition.id).collect();
        (0..count).find(|id| !present.contains(id)).map_or(Ok(()), |id| {
            let cause = format!("topic {name} has PartitionCount {count}, but partition {id} is missing");
            Err(ParseError::at(line, format!("{cause}, so the output is cut off or filtered; {SAVE_AGAIN}")))
        })
    }
}

fn heading(fields: &Fields) -> Result<Heading, LineError> {
    fields.require("Configs")?;
    let min_isr = fields.setting("min.insync.replicas");
    let min_isr = min_isr.map(|it| it.parse().map_err(|_| LineError::MinIsr(excerpt(&it))));
    let throttles = Topic::THROTTLES.iter().filter_map(|&key| Some((key.to_owned(), fields.setting(key)?)));
    Ok(Heading {
        partition_count: fields.number("PartitionCount")?,
        // All A is how Kafka spells no id.
        id: fields.get("TopicId").filter(|id| id.contains(|c| c != 'A')).map(str::to_owned),
        min_isr: min_isr.transpose()?,
        constraint: fields.setting(Constraint::KEY).and_then(|it| Constraint::parse(&it)).map(Box::new),
        keeping: compacted(fields),
        is_tiered: fields.setting("remote.storage.enable").is_some_and(|it| it.eq_ignore_ascii_case("true")),
        throttles: throttles.filter(|(_, replicas)| !replicas.is_empty()).collect(),
    })
}

/// Only for a topic that is listed as compacted. Of any other it is not known what it keeps, since the tool leaves out
/// the settings that a topic inherits.
fn compacted(fields: &Fields) -> Option<Keeping> {
    let policy = fields.setting("cleanup.policy").filter(|policy| policy.contains("compact"))?;
    let number = |key| fields.setting(key)?.parse::<u64>().ok();
    let limit = |key| number(key).filter(|_| policy.contains("delete"));
    Some(Keeping {
        ms: limit(RETENTION_MS),
        bytes: limit(RETENTION_BYTES).map(Bytes),
        segment_bytes: number("segment.bytes").map_or(Keeping::DEFAULT_SEGMENT, Bytes),
        segment_ms: number("segment.ms"),
        compacted: true,
    })
}

fn partition(fields: &Fields) -> Result<Partition, LineError> {
    let id = fields.number("Partition")?;
    let leader = match fields.require("Leader")? {
        "none" | "-1" => None,
        id => Some(BrokerId::parse(id).ok_or_else(|| LineError::Value {
            key: "Leader",
            value: excerpt(id),
            wanted: "a broker id",
        })?),
    };
    fields.require("Replicas")?;
    fields.require("Isr")?;
    if fields.get("Adding").is_some() {
        fields.require("Removing")?;
    }
    let replicas = fields.brokers("Replicas")?;
    if replicas.is_empty() {
        return Err(LineError::NoReplicas);
    }
    let among_replicas = |key: &'static str, ids: Vec<BrokerId>| match ids.iter().find(|id| !replicas.contains(id)) {
        Some(id) => Err(LineError::NoReplica { key, id: *id }),
        None => Ok(ids),
    };
    let list = |key| among_replicas(key, fields.brokers(key)?);
    Ok(Partition {
        writes: None,
        reads: None,
        tier: None,
        tier_unread: false,
        id,
        leader: among_replicas("Leader", Vec::from_iter(leader))?.pop(),
        isr: list("Isr")?,
        adding: list("Adding")?,
        removing: list("Removing")?,
        elr: list("Elr")?,
        observers: list(if fields.get("Observers").is_some() { "Observers" } else { "LiveObservers" })?,
        replicas: replicas.iter().copied().map(Replica::on).collect(),
    })
}
