//! The settings of topics and brokers that a snapshot holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_kafka::{Action, Client, ConfigSource, Configs, Error, Metadata};
use ballast_model::configs::{FILE_DELETE_DELAY, FOLDER_DELETE_DELAY};
use ballast_model::{Broker, BrokerId, Constraint, Keeping, Tiering, Topic};

use crate::history::rules;
use crate::observed::Throttles;
use crate::warnings::count;

const MIN_ISR: &str = "min.insync.replicas";
const SEGMENT_MS: &str = "segment.ms";
const CORDONED: &str = "cordoned.log.dirs";
const SKIPS_UPLOADED: &str = "follower.fetch.last.tiered.offset.enable";

/// By topic.
#[derive(Default)]
pub(crate) struct TopicSettings {
    pub(crate) min_isr: BTreeMap<String, usize>,
    pub(crate) constraints: BTreeMap<String, Constraint>,
    pub(crate) keeping: BTreeMap<String, Keeping>,
    pub(crate) file_delete_delays: BTreeMap<String, Duration>,
    pub(crate) throttles: BTreeMap<String, Throttles>,
    pub(crate) tiered: BTreeSet<String>,
    /// Says so, if some could not be read.
    pub(crate) warning: Option<String>,
}

pub(crate) struct BrokerSettings {
    /// The value of `cordoned.log.dirs`.
    pub(crate) cordoned: String,
    /// Its own rates.
    pub(crate) throttles: Throttles,
    pub(crate) folder_delete_delay: Option<Duration>,
    pub(crate) skips_uploaded: bool,
}

pub(crate) async fn of_topics(client: &Client, metadata: &Metadata) -> TopicSettings {
    let names: Vec<_> = metadata.topics.iter().map(|topic| topic.name.clone()).collect();
    let mut found = TopicSettings::default();
    let keys =
        [&[MIN_ISR, SEGMENT_MS, FILE_DELETE_DELAY, Constraint::KEY][..], &Topic::THROTTLES, &rules::KEYS].concat();
    let topics = client.topic_configs(&names, &keys).await.unwrap_or_else(|error| {
        found.warning = Some(format!("{MIN_ISR} and throttled replicas are unknown: {error}"));
        BTreeMap::new()
    });
    let refusals: Vec<_> = topics.values().filter_map(|configs| configs.as_ref().err()).collect();
    if let Some(&&code) = refusals.first() {
        let (topics, cause) =
            (count(refusals.len(), "topic"), Error::Refused { action: Action::DESCRIBE_CONFIGS, code });
        found.warning = Some(format!("{MIN_ISR} and throttled replicas are unknown for {topics}: {cause}"));
    }
    found.constraints = constraints(&names, |name| topics.get(name)?.as_ref().ok());
    for (topic, mut configs) in topics.into_iter().filter_map(|(topic, configs)| Some((topic, configs.ok()?))) {
        if let Some(min_isr) = configs.remove(MIN_ISR).and_then(|config| config.value?.parse().ok()) {
            found.min_isr.insert(topic.clone(), min_isr);
        }
        found.keeping.extend(keeping(&configs).map(|keeping| (topic.clone(), keeping)));
        found.tiered.extend(
            rules::of(&configs)
                .is_ok_and(|it| matches!(it.tiering, Tiering::On | Tiering::Frozen))
                .then(|| topic.clone()),
        );
        found.file_delete_delays.extend(delay(&configs, FILE_DELETE_DELAY).map(|delay| (topic.clone(), delay)));
        configs.retain(|key, _| Topic::THROTTLES.contains(&key.as_str()));
        found.throttles.insert(topic, lists(configs));
    }
    found
}

/// On what looks like Confluent Server, a topic whose settings could not be read may have one.
fn constraints<'a>(names: &[String], configs: impl Fn(&str) -> Option<&'a Configs>) -> BTreeMap<String, Constraint> {
    let setting = |name: &str| configs(name).map(|configs| configs.get(Constraint::KEY));
    // It lists the setting for every topic, set or not. With nothing read, only its own topics give it away.
    let is_confluent = names
        .iter()
        .filter_map(|it| Some(setting(it)?.is_some()))
        .max()
        .unwrap_or_else(|| names.iter().any(|name| Constraint::is_confluents_topic(name)));
    let constraint = |name: &str| match setting(name) {
        Some(setting) => Constraint::parse(setting?.value.as_deref()?),
        None => is_confluent.then(Constraint::default),
    };
    names.iter().filter_map(|name| constraint(name).map(|it| (name.clone(), it))).collect()
}

pub(crate) async fn of_broker(client: &Client, id: BrokerId) -> Result<BrokerSettings, Error> {
    let keys = [&[CORDONED, FOLDER_DELETE_DELAY, SKIPS_UPLOADED][..], &Broker::THROTTLES].concat();
    let mut configs = client.broker_configs(id, &keys).await?;
    let cordoned = configs.remove(CORDONED).and_then(|config| config.value).unwrap_or_default();
    let folder_delete_delay = delay(&configs, FOLDER_DELETE_DELAY);
    let skips = configs.remove(SKIPS_UPLOADED).and_then(|config| config.value);
    let skips_uploaded = skips.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
    configs.retain(|key, _| Broker::THROTTLES.contains(&key.as_str()));
    let throttles = overrides(configs, ConfigSource::BrokerOverride).collect();
    Ok(BrokerSettings { cordoned, throttles, folder_delete_delay, skips_uploaded })
}

fn delay(configs: &Configs, key: &str) -> Option<Duration> {
    configs.get(key)?.value.as_ref()?.trim().parse().ok().map(Duration::from_millis)
}

/// Retention binds only a topic whose policy has `delete`.
fn keeping(configs: &Configs) -> Option<Keeping> {
    let rules = rules::of(configs).ok()?;
    let has = |policy| rules.cleanup_policy.split(',').any(|word| word.trim() == policy);
    Some(Keeping {
        ms: rules.retention_ms.filter(|_| has("delete")),
        bytes: rules.retention_bytes.filter(|_| has("delete")),
        segment_bytes: rules.segment_bytes,
        segment_ms: configs.get(SEGMENT_MS).and_then(|config| config.value.as_ref()?.trim().parse().ok()),
        compacted: has("compact"),
    })
}

fn lists(configs: Configs) -> Throttles {
    overrides(configs, ConfigSource::TopicOverride).filter(|(_, list)| !list.trim().is_empty()).collect()
}

fn overrides(configs: Configs, own: ConfigSource) -> impl Iterator<Item = (String, String)> {
    let own = configs.into_iter().filter(move |(_, config)| config.source == own);
    own.map(|(key, config)| (key, config.value.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use ballast_kafka::ConfigValue;

    use super::*;

    fn configs<const N: usize>(entries: [(&str, ConfigSource, Option<&str>); N]) -> Configs {
        let entry = |(key, source, value): (&str, _, Option<&str>)| {
            (key.to_owned(), ConfigValue { value: value.map(str::to_owned), source, sensitive: false })
        };
        entries.map(entry).into()
    }

    #[test]
    fn unread_settings_may_hide_a_constraint_only_on_confluent_server() {
        let found = |read: Option<Configs>, names: [&str; 2]| {
            let all = constraints(&names.map(str::to_owned), |name| read.as_ref().filter(|_| name == "read"));
            all.into_iter().map(|(name, it)| format!("{name}:{}", it.replicas.len())).collect::<Vec<_>>().join(" ")
        };
        let set = |value| Some(configs([(Constraint::KEY, ConfigSource::Default, Some(value))]));
        let pinned = r#"{"version":1,"replicas":[{"count":2,"constraints":{"rack":"a"}}]}"#;
        assert_eq!(found(set(pinned), ["read", "unread"]), "read:2 unread:0");
        assert_eq!(found(set(""), ["read", "unread"]), "unread:0");
        assert_eq!(found(Some(configs([])), ["read", "unread"]), "");
        assert_eq!(found(None, ["_confluent-command", "unread"]), "_confluent-command:0 unread:0");
        assert_eq!(found(Some(configs([])), ["_confluent-command", "read"]), "");
        assert_eq!(found(None, ["_confluent-ksql-a", "unread"]), "");
    }

    #[test]
    fn a_topic_keeps_by_its_local_retention_and_for_ever_if_it_is_only_compacted() {
        let kept = |policy, tiered| {
            let settings = [
                ("cleanup.policy", policy),
                ("remote.storage.enable", tiered),
                ("retention.ms", "900"),
                ("local.retention.ms", "50"),
                ("retention.bytes", "-1"),
                ("local.retention.bytes", "-2"),
                (SEGMENT_MS, "7"),
            ];
            let keeping = keeping(&configs(settings.map(|(key, it)| (key, ConfigSource::Default, Some(it))))).unwrap();
            assert_eq!((keeping.bytes, keeping.segment_ms), (None, Some(7)));
            (keeping.ms, keeping.compacted)
        };
        assert_eq!(kept("delete", "false"), (Some(900), false));
        assert_eq!(kept("delete", "true"), (Some(50), false));
        assert_eq!(kept("compact", "false"), (None, true));
        assert_eq!(kept("compact, delete", "false"), (Some(900), true));
        assert_eq!(kept("", "false"), (None, false));
    }

    #[test]
    fn a_hidden_rate_is_a_throttle_but_a_default_or_an_empty_list_is_not() {
        use ConfigSource::{BrokerOverride, ClusterDefault, TopicOverride};
        let rates = configs([("a", BrokerOverride, None), ("b", ClusterDefault, Some("5"))]);
        assert_eq!(overrides(rates, BrokerOverride).collect::<Vec<_>>(), [("a".to_owned(), String::new())]);
        let found = lists(configs([("a", TopicOverride, Some("")), ("b", TopicOverride, Some("0:1"))]));
        assert_eq!(found, [("b".to_owned(), "0:1".to_owned())].into());
    }
}
