//! Reads the throttle and retention settings, and tells an owner's own values from what it inherits.

use std::collections::BTreeMap;

use ballast_executor::{Key, Owner, Reading, Value};
use ballast_kafka::{Action, Client, Code, ConfigSource, ConfigValue, Configs, Error};
use futures::FutureExt;
use futures::future::join_all;

use crate::fault;

type TopicConfigs = Result<BTreeMap<String, Result<Configs, Code>>, Error>;

/// One reading for each owner, in order. The brokers are asked at once, and the topics in one batch.
pub(crate) async fn read(client: &Client, owners: &[Owner]) -> Vec<Reading> {
    let topic = |owner: &Owner| if let Owner::Topic(name) = owner { Some(name.clone()) } else { None };
    let topics: Vec<String> = owners.iter().filter_map(topic).collect();
    let rates = Key::OF_BROKERS.map(Key::name);
    let keys: Vec<_> = topic_keys().into_iter().map(Key::name).collect();
    let batch = client.topic_configs(&topics, &keys).map(std::sync::Arc::new).shared();
    let readings = owners.iter().map(|owner| async {
        match *owner {
            Owner::Topic(ref name) => of_topic(&*batch.clone().await, name),
            Owner::Broker(id) => match client.broker_configs(id, &rates).await {
                Ok(configs) => values(&configs, &Key::OF_BROKERS, rate),
                Err(error) => Reading::Failed(fault::of_read(&error)),
            },
        }
    });
    join_all(readings).await
}

fn topic_keys() -> Vec<Key> {
    [&Key::OF_TOPICS[..], &Key::OF_RETENTION].concat()
}

fn of_topic(batch: &TopicConfigs, name: &str) -> Reading {
    match batch.as_ref().map(|topics| topics.get(name)) {
        Ok(Some(Ok(configs))) => values(configs, &topic_keys(), own),
        Ok(Some(&Err(code))) => {
            Reading::Failed(fault::of_read(&Error::Refused { action: Action::DESCRIBE_CONFIGS, code }))
        }
        Ok(None) => Reading::Gone,
        Err(error) => Reading::Failed(fault::of_read(error)),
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
    use ballast_executor::Fault;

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
        assert_eq!(of_topic(&Ok([("t".to_owned(), Ok(configs.into()))].into()), "t"), expected);
    }

    #[test]
    fn a_topic_is_gone_only_if_kafka_says_so() {
        let batch = Ok([("denied".to_owned(), Err(Code::new(29).unwrap()))].into());
        assert_eq!(of_topic(&batch, "deleted"), Reading::Gone);
        assert!(matches!(of_topic(&batch, "denied"), Reading::Failed(Fault::Refused(_))));
        assert!(matches!(of_topic(&Err(Error::NoController), "t"), Reading::Failed(Fault::Unavailable(_))));
    }
}
