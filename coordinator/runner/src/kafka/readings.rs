//! Reads the throttle and retention settings, and tells an owner's own values from what it inherits.

use std::collections::BTreeSet;

use ballast_executor::{Key, Owner, Reading, RequestError, Value};
use ballast_kafka::{Action, Client, ConfigSource, ConfigValue, Configs, Error, TopicConfigs};
use ballast_model::BrokerId;
use futures::future::join_all;

use super::fault;

/// What is first read of a topic is what will be restored, so several brokers are asked until they agree.
#[derive(Default)]
pub(crate) struct Reader {
    agreed: BTreeSet<String>,
}

impl Reader {
    /// One reading for each owner, in order. The brokers are asked at once, and the topics in batches.
    pub(crate) async fn read(&mut self, client: &Client, owners: &[Owner]) -> Vec<Reading> {
        let topics = owners.iter().filter_map(|it| if let Owner::Topic(name) = it { Some(name.clone()) } else { None });
        let brokers = owners.iter().filter_map(|it| if let Owner::Broker(id) = *it { Some(id) } else { None });
        let (known, new): (Vec<_>, Vec<_>) = topics.partition(|name| self.agreed.contains(name));
        let keys: Vec<_> = topic_keys().into_iter().map(Key::name).collect();
        let (known, new, brokers) = tokio::join!(
            client.topic_configs(&known, &keys),
            client.topic_configs_of_several(&new, &keys),
            join_all(brokers.map(|id| of_broker(client, id)))
        );
        let mut brokers = brokers.into_iter();
        let reading = |owner: &Owner| match owner {
            Owner::Broker(_) => brokers.next(),
            Owner::Topic(name) if self.agreed.contains(name) => Some(of_answer(&known, name)),
            Owner::Topic(name) => {
                let readings: Vec<_> = new.iter().map(|answer| of_answer(answer, name)).collect();
                if matches!(&readings[..], [first @ Reading::Values(_), others @ ..] if others.iter().all(|it| it == first))
                {
                    self.agreed.insert(name.clone());
                }
                Some(majority(&readings))
            }
        };
        owners.iter().filter_map(reading).collect()
    }
}

/// Of all that were asked, so that one broker alone is never believed where there are others.
fn majority(readings: &[Reading]) -> Reading {
    let is_most = |reading: &&Reading| 2 * readings.iter().filter(|other| other == reading).count() > readings.len();
    let cause = "too few brokers agree on a topic's settings";
    readings
        .iter()
        .find(is_most)
        .cloned()
        .unwrap_or_else(|| Reading::Failed(RequestError::Unavailable(cause.to_owned())))
}

async fn of_broker(client: &Client, id: BrokerId) -> Reading {
    match client.broker_configs(id, &Key::OF_BROKERS.map(Key::name)).await {
        Ok(configs) => values(&configs, &Key::OF_BROKERS, rate),
        Err(error) => Reading::Failed(fault::of_read(&error)),
    }
}

fn topic_keys() -> Vec<Key> {
    [&Key::OF_TOPICS[..], &Key::OF_RETENTION].concat()
}

fn of_answer(answer: &Result<TopicConfigs, Error>, name: &str) -> Reading {
    answer.as_ref().map_or_else(|error| Reading::Failed(fault::of_read(error)), |batch| of_topic(batch, name))
}

fn of_topic(batch: &TopicConfigs, name: &str) -> Reading {
    match batch.get(name) {
        Some(Ok(configs)) => values(configs, &topic_keys(), own),
        Some(&Err(code)) => Reading::Failed(fault::of_read(&Error::Refused { action: Action::DESCRIBE_CONFIGS, code })),
        None => Reading::Gone,
    }
}

fn values(configs: &Configs, keys: &[Key], value: fn(&ConfigValue) -> Option<Value>) -> Reading {
    Reading::Values(keys.iter().filter_map(|&key| Some((key, value(configs.get(key.name())?)?))).collect())
}

/// A default for all brokers that Kafka hides cannot be repeated, and so counts as none.
fn rate(config: &ConfigValue) -> Option<Value> {
    match config.source {
        ConfigSource::BrokerOverride => Some(config.value.clone().map_or(Value::Hidden, Value::Set)),
        ConfigSource::ClusterDefault => config.value.clone().map(Value::Inherited),
        _ => None,
    }
}

fn own(config: &ConfigValue) -> Option<Value> {
    (config.source == ConfigSource::TopicOverride).then(|| Value::Set(config.value.clone().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use ballast_kafka::Code;

    use super::*;

    fn config(source: ConfigSource, value: Option<&str>) -> ConfigValue {
        ConfigValue { value: value.map(str::to_owned), source, sensitive: value.is_none() }
    }

    #[test]
    fn only_a_dynamic_default_for_all_brokers_is_inherited() {
        assert_eq!(rate(&config(ConfigSource::BrokerOverride, Some("5"))), Some(Value::Set("5".to_owned())));
        assert_eq!(rate(&config(ConfigSource::BrokerOverride, None)), Some(Value::Hidden));
        assert_eq!(rate(&config(ConfigSource::ClusterDefault, Some("5"))), Some(Value::Inherited("5".to_owned())));
        assert_eq!(rate(&config(ConfigSource::Static, Some("5"))), None);
        assert_eq!(rate(&config(ConfigSource::Default, Some("5"))), None);
    }

    #[test]
    fn an_empty_list_is_set_only_if_it_is_the_topics_own() {
        assert_eq!(own(&config(ConfigSource::TopicOverride, Some(""))), Some(Value::Set(String::new())));
        assert_eq!(own(&config(ConfigSource::Default, Some(""))), None);
    }

    #[test]
    fn a_topics_retention_is_set_only_if_it_is_not_inherited() {
        let configs = [
            ("retention.ms".to_owned(), config(ConfigSource::TopicOverride, Some("5"))),
            ("retention.bytes".to_owned(), config(ConfigSource::ClusterDefault, Some("9"))),
        ];
        let expected = Reading::Values([(Key::RetentionMs, Value::Set("5".to_owned()))].into());
        assert_eq!(of_topic(&[("t".to_owned(), Ok(configs.into()))].into(), "t"), expected);
    }

    #[test]
    fn a_topic_is_gone_only_if_kafka_says_so() {
        let batch = [("denied".to_owned(), Err(Code::new(29).unwrap()))].into();
        assert_eq!(of_topic(&batch, "deleted"), Reading::Gone);
        assert!(matches!(of_topic(&batch, "denied"), Reading::Failed(RequestError::Refused(_))));
    }

    #[test]
    fn one_stale_broker_is_outvoted_and_a_tie_is_no_reading() {
        let [unset, stale] = [vec![], vec![(Key::RetentionMs, Value::Set("5".to_owned()))]]
            .map(|it| Reading::Values(it.into_iter().collect()));
        assert_eq!(majority(&[stale.clone(), unset.clone(), unset.clone()]), unset);
        let silent = |cause: &str| Reading::Failed(RequestError::Unavailable(cause.to_owned()));
        for readings in [&[stale.clone(), unset][..], &[stale, silent("broker 2"), silent("broker 3")], &[]] {
            assert!(matches!(majority(readings), Reading::Failed(RequestError::Unavailable(_))));
        }
    }
}
