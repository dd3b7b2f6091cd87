//! Splits a batch of changes into the requests that Kafka takes, and gives the answers back in the batch's order.

use std::collections::BTreeMap;

use ballast_executor::{Assignment, Owner, RequestError, Setting};
use ballast_kafka::{Client, ConfigChange};
use ballast_model::{Place, Snapshot, TopicPartition};
use futures::future::join_all;

type Replies = Vec<Result<(), RequestError>>;

pub(crate) async fn reassign(client: &Client, view: Option<&Snapshot>, batch: &[Assignment]) -> Replies {
    let confirmed = confirm(client, view, batch.iter().map(|it| &it.name)).await;
    let send = async |changes_factor, items: Vec<&Assignment>| {
        let targets: Vec<_> = items.iter().map(|it| (&it.name, &it.replicas[..])).collect();
        client.reassign(&targets, changes_factor).await
    };
    in_groups(batch, confirmed, |it| it.changes_factor, send).await
}

pub(crate) async fn cancel(client: &Client, view: Option<&Snapshot>, names: &[TopicPartition]) -> Replies {
    let confirmed = confirm(client, view, names.iter()).await;
    in_groups(names, confirmed, |_| (), async |(), names| client.cancel_reassignments(&names).await).await
}

pub(crate) async fn pin(client: &Client, pins: &[(TopicPartition, Place)]) -> Replies {
    let send = async |broker, pins: Vec<&(TopicPartition, Place)>| {
        client.pin_log_dirs(broker, &pins.iter().map(|(name, place)| (name, &place.log_dir)).collect::<Vec<_>>()).await
    };
    in_groups(pins, vec![Ok(()); pins.len()], |(_, place)| place.broker, send).await
}

pub(crate) async fn set(client: &Client, changes: &[(Setting, Option<String>)]) -> Replies {
    let broker = |(setting, _): &(Setting, _)| if let Owner::Broker(id) = setting.owner { Some(id) } else { None };
    let send = async |broker: Option<ballast_model::BrokerId>, items: Vec<&(Setting, Option<String>)>| {
        let id = broker.map(|id| id.to_string()).unwrap_or_default();
        let changes = items.iter().map(|(Setting { owner, key }, value)| ConfigChange {
            resource: if let Owner::Topic(name) = owner { name } else { &id },
            key: key.name(),
            value: value.as_deref(),
        });
        match (broker, changes.collect::<Vec<_>>()) {
            (Some(broker), changes) => client.set_broker_configs(broker, &changes).await,
            (None, changes) => client.set_topic_configs(&changes).await,
        }
    };
    in_groups(changes, vec![Ok(()); changes.len()], broker, send).await
}

/// Whether a change is safe depends on who is in sync, so the view's word on that is checked at the last moment.
async fn confirm<'a>(
    client: &Client,
    view: Option<&'a Snapshot>,
    names: impl Iterator<Item = &'a TopicPartition>,
) -> Replies {
    let seen: Vec<_> = names.map(|name| Some((name, view?.partition(name)?))).collect();
    let mut replies = client.confirm(&seen.iter().flatten().copied().collect::<Vec<_>>()).await.into_iter();
    seen.iter().map(|seen| seen.and_then(|_| replies.next()).unwrap_or(Ok(()))).collect()
}

/// Sends the items whose outcome is good so far: one request for each key, all at once.
async fn in_groups<'a, T, K: Ord>(
    items: &'a [T],
    mut outcomes: Replies,
    key: impl Fn(&T) -> K,
    send: impl AsyncFn(K, Vec<&'a T>) -> Replies,
) -> Replies {
    let mut groups = BTreeMap::<K, (Vec<usize>, Vec<&T>)>::new();
    for (position, item) in items.iter().enumerate().filter(|&(position, _)| outcomes[position].is_ok()) {
        groups.entry(key(item)).or_default().extend([(position, item)]);
    }
    let requests =
        groups.into_iter().map(async |(key, (positions, items))| positions.into_iter().zip(send(key, items).await));
    for (position, reply) in join_all(requests).await.into_iter().flatten() {
        outcomes[position] = reply;
    }
    outcomes
}
