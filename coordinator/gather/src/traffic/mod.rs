//! Asks Kafka for what it takes to estimate write and read rates.

mod estimate;

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_kafka::{Client, Error, Position};
use ballast_model::{BrokerId, Snapshot, TopicPartition};
use futures::future::join_all;
use jiff::Timestamp;

use self::estimate::{Answers, Offsets};

/// What a broker has not told within `timeout` stays unknown, with a warning.
pub async fn add_traffic(client: &Client, window: Duration, timeout: Duration, snapshot: &mut Snapshot) {
    let live: Vec<BrokerId> = snapshot.brokers.iter().filter(|it| it.alive).map(|it| it.id).collect();
    let mut led: BTreeMap<BrokerId, Vec<TopicPartition>> = BTreeMap::new();
    for (topic, partition) in snapshot.partitions() {
        if let Some(leader) = partition.leader {
            led.entry(leader).or_default().push(TopicPartition::new(&topic.name, partition.id));
        }
    }
    let offsets = join_all(
        led.iter().map(|(&id, names)| async move { (id, within(timeout, offsets(client, id, names, window)).await) }),
    );
    let groups = join_all(live.iter().map(|&id| async move { (id, within(timeout, client.groups_of(id)).await) }));
    let (offsets, groups) = tokio::join!(offsets, groups);

    let mut answers = Answers::default();
    for (broker, found) in offsets {
        match found {
            Ok(found) => answers.offsets.extend(found),
            Err(cause) => answers.silent_leaders.push((broker, cause)),
        }
    }
    for (broker, found) in groups {
        match found {
            Ok(found) => answers.groups.extend(found),
            Err(cause) => answers.silent_coordinators.push((broker, cause)),
        }
    }
    estimate::fill(&answers, snapshot);
}

/// A broker is asked many times over, and each request has a time limit of its own. The error is for a warning.
async fn within<T>(timeout: Duration, asking: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
    match tokio::time::timeout(timeout, asking).await {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err(format!("it took over {}; raise --timeout", rough_duration(timeout))),
    }
}

async fn offsets(
    client: &Client,
    leader: BrokerId,
    names: &[TopicPartition],
    window: Duration,
) -> Result<Vec<(TopicPartition, Offsets)>, Error> {
    let since_ms = Timestamp::now().as_millisecond().saturating_sub_unsigned(window.as_secs().saturating_mul(1000));
    // In this order, neither of the others can pass the end.
    let starts = client.positions(leader, names, Position::LocalStart).await?;
    let firsts = client.positions(leader, names, Position::Time { ms: since_ms }).await?;
    let ends = client.positions(leader, names, Position::End).await?;
    let until_ms = Timestamp::now().as_millisecond();
    let found = ends.into_iter().filter_map(|(name, end)| {
        let (start, end, first) = (starts.get(&name)?.offset?, end.offset?, *firsts.get(&name)?);
        Some((name, Offsets { start, end, first, since_ms, until_ms }))
    });
    Ok(found.collect())
}
