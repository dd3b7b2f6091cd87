//! The settings of topics and brokers, each with where its value comes from.

use std::collections::BTreeMap;

use ballast_model::BrokerId;
use ballast_model::configs::RETENTION_MS;
use futures::future::{join_all, select_ok};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest};
use kafka_protocol::protocol::StrBytes;

use crate::action::{Action, Right};
use crate::client::{Call, Route};
use crate::{Client, Code, Error, RequestError, write};

/// A broker works out every setting of each topic before it picks the wanted ones, so one request must stay short.
pub(crate) const TOPICS_PER_REQUEST: usize = 1000;
pub(crate) const TOPIC_RESOURCE: i8 = 2;
pub(crate) const BROKER_RESOURCE: i8 = 4;
/// Enough for two to outvote one.
const BROKERS_COMPARED: usize = 3;
const SET: i8 = 0;
const DELETE: i8 = 1;

/// By key. A key that the broker does not know is absent.
pub type Configs = BTreeMap<String, ConfigValue>;
pub type TopicConfigs = BTreeMap<String, Result<Configs, Code>>;

/// Sets one of a topic's or a broker's overrides, or with None removes it. The others stay as they are.
#[derive(Debug, Clone, Copy)]
pub struct ConfigChange<'a> {
    /// The topic's name, or the broker's id.
    pub resource: &'a str,
    pub key: &'a str,
    pub value: Option<&'a str>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigValue {
    /// None if it is unset, or if it is sensitive.
    pub value: Option<String>,
    pub source: ConfigSource,
    pub sensitive: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConfigSource {
    TopicOverride,
    BrokerOverride,
    ClusterDefault,
    /// The broker's `server.properties`.
    Static,
    Default,
    Unknown,
}

impl Client {
    /// The named settings of each topic, or why Kafka withheld them. A topic that does not exist is left out.
    pub async fn topic_configs(&self, topics: &[String], keys: &[&str]) -> Result<TopicConfigs, Error> {
        self.topic_configs_by(Route::Any, topics, keys).await
    }

    /// The same as each of a few brokers has them, leaving out those that do not answer. One broker can be wrong for
    /// good: after a restart it may show a deleted topic's settings on a later topic of that name.
    pub async fn topic_configs_of_several(&self, topics: &[String], keys: &[&str]) -> Vec<Result<TopicConfigs, Error>> {
        let brokers = self.some_brokers(BROKERS_COMPARED).into_iter();
        join_all(brokers.map(|id| self.topic_configs_by(Route::Broker(id), topics, keys))).await
    }

    async fn topic_configs_by(&self, route: Route, topics: &[String], keys: &[&str]) -> Result<TopicConfigs, Error> {
        let mut found = BTreeMap::new();
        for batch in topics.chunks(TOPICS_PER_REQUEST) {
            for result in self.describe_configs(route, TOPIC_RESOURCE, batch, keys).await? {
                let refusal = Code::new(result.error_code);
                if !refusal.is_some_and(Code::means_no_topic) {
                    found
                        .insert(result.resource_name.to_string(), refusal.map_or_else(|| Ok(configs_of(&result)), Err));
                }
            }
        }
        Ok(found)
    }

    /// The named settings of a live broker. Only that broker can tell them.
    pub async fn broker_configs(&self, broker: BrokerId, keys: &[&str]) -> Result<Configs, Error> {
        let mut found = Configs::new();
        for result in self.describe_configs(Route::Broker(broker), BROKER_RESOURCE, &[broker.to_string()], keys).await?
        {
            Error::check(Action::DESCRIBE_CONFIGS, result.error_code)?;
            found.extend(configs_of(&result));
        }
        Ok(found)
    }

    /// What a topic has for a retention setting if it has no override. None if the brokers know no such setting.
    pub async fn default_retention(&self, key: &str) -> Result<Option<i64>, Error> {
        let own = format!("log.{key}");
        let mut units = vec![(own.as_str(), 1)];
        if key == RETENTION_MS {
            units.extend([("log.retention.minutes", 60_000), ("log.retention.hours", 3_600_000)]);
        }
        let (brokers, keys) = (self.some_brokers(BROKERS_COMPARED), Vec::from_iter(units.iter().map(|it| it.0)));
        if brokers.is_empty() {
            return Err(Error::NoController);
        }
        let (configs, _) = select_ok(brokers.into_iter().map(|id| Box::pin(self.broker_configs(id, &keys)))).await?;
        let number = |name: &str| configs.get(name)?.value.as_ref()?.trim().parse::<i64>().ok();
        Ok(units.into_iter().find_map(|(name, unit)| Some(number(name)?.saturating_mul(unit))))
    }

    /// Answers for each change, in order.
    pub async fn set_topic_configs(&self, changes: &[ConfigChange<'_>]) -> Vec<Result<(), RequestError>> {
        self.alter_configs(Route::Any, TOPIC_RESOURCE, changes).await
    }

    /// The same for a live broker. Only that broker takes the request.
    pub async fn set_broker_configs(
        &self,
        broker: BrokerId,
        changes: &[ConfigChange<'_>],
    ) -> Vec<Result<(), RequestError>> {
        self.alter_configs(Route::Broker(broker), BROKER_RESOURCE, changes).await
    }

    async fn alter_configs(
        &self,
        route: Route,
        kind: i8,
        changes: &[ConfigChange<'_>],
    ) -> Vec<Result<(), RequestError>> {
        let action = Right::AlterConfigs.to("change the setting");
        let request = |_| {
            let mut resources = BTreeMap::<&str, Vec<AlterableConfig>>::new();
            for &ConfigChange { resource, key, value } in changes {
                let operation = if value.is_some() { SET } else { DELETE };
                let config = AlterableConfig::default().with_name(text(key)).with_config_operation(operation);
                resources.entry(resource).or_default().push(config.with_value(value.map(text)));
            }
            let resources = resources.into_iter().map(|(name, configs)| {
                AlterConfigsResource::default()
                    .with_resource_type(kind)
                    .with_resource_name(text(name))
                    .with_configs(configs)
            });
            IncrementalAlterConfigsRequest::default().with_resources(resources.collect())
        };
        let reply = match self.write(Call { action, route, request: &request, error_code: |_| 0 }).await {
            Ok(reply) => reply,
            Err(error) => return vec![Err(error); changes.len()],
        };
        let answers = reply.responses.iter().filter(|it| it.resource_type == kind);
        let answers: BTreeMap<_, _> =
            answers.map(|it| (it.resource_name.as_str(), (it.error_code, it.error_message.as_ref()))).collect();
        let check = |change: &ConfigChange<'_>| {
            let answer = answers.get(change.resource).copied();
            let has_gone = answer.and_then(|(code, _)| Code::new(code)).is_some_and(Code::means_no_topic);
            match write::check(action, answer, None) {
                // The next reading shows that the topic has gone, and nothing is then owed.
                Err(RequestError::Refused(text)) if has_gone => Err(RequestError::Unavailable(text)),
                outcome => outcome,
            }
        };
        changes.iter().map(check).collect()
    }

    /// Some releases describe nothing when asked for several keys, which would pass for their being unset. So a
    /// key that always has a value is asked for too, and an empty answer is followed by asking for all keys.
    async fn describe_configs(
        &self,
        route: Route,
        kind: i8,
        names: &[String],
        keys: &[&str],
    ) -> Result<Vec<DescribeConfigsResult>, Error> {
        let witness = if kind == TOPIC_RESOURCE { "retention.ms" } else { "num.io.threads" };
        let asked = keys.iter().copied().chain([witness]).map(text).collect();
        let mut results = self.describe_keys(route, kind, names, Some(asked)).await?;
        if results.iter().any(|result| result.error_code == 0 && result.configs.is_empty()) {
            results = self.describe_keys(route, kind, names, None).await?;
        }
        results.iter_mut().for_each(|result| result.configs.retain(|config| keys.contains(&config.name.as_str())));
        Ok(results)
    }

    async fn describe_keys(
        &self,
        route: Route,
        kind: i8,
        names: &[String],
        keys: Option<Vec<StrBytes>>,
    ) -> Result<Vec<DescribeConfigsResult>, Error> {
        let resource = |name: &String| {
            DescribeConfigsResource::default()
                .with_resource_type(kind)
                .with_resource_name(text(name))
                .with_configuration_keys(keys.clone())
        };
        let request = |_| DescribeConfigsRequest::default().with_resources(names.iter().map(resource).collect());
        let call = Call { action: Action::DESCRIBE_CONFIGS, route, request: &request, error_code: |_| 0 };
        Ok(self.read(call).await?.results)
    }
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

fn configs_of(result: &DescribeConfigsResult) -> Configs {
    let entries = result.configs.iter().map(|config| {
        let source = match config.config_source {
            1 => ConfigSource::TopicOverride,
            2 => ConfigSource::BrokerOverride,
            3 => ConfigSource::ClusterDefault,
            4 => ConfigSource::Static,
            5 => ConfigSource::Default,
            _ => ConfigSource::Unknown,
        };
        let value = config.value.as_ref().map(StrBytes::to_string);
        (config.name.to_string(), ConfigValue { value, source, sensitive: config.is_sensitive })
    });
    entries.collect()
}
