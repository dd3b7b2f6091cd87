//! Asks the leaders of tiered partitions what they have on their disks, and what they have uploaded.

use std::collections::{BTreeMap, BTreeSet};

use ballast_kafka::{Client, Error, Metadata, Position};
use ballast_model::{BrokerId, Tier, TopicPartition};
use futures::future::join_all;

use crate::observed::Reading;
use crate::warnings::count;

pub(crate) type Tiers = BTreeMap<TopicPartition, Tier>;

/// With a warning, if some did not answer. A cluster without tiered topics is not asked at all.
pub(crate) async fn read(
    client: &Client,
    metadata: &Metadata,
    tiered: &BTreeSet<String>,
    brokers: &BTreeMap<BrokerId, Reading>,
) -> (Tiers, Option<String>) {
    // A broker that hangs has been waited for once already.
    let has_answered = |id: &BrokerId| brokers.get(id).is_some_and(|it| matches!(it.log_dirs, Some(Ok(_))));
    let mut led = BTreeMap::<BrokerId, Vec<TopicPartition>>::new();
    for topic in metadata.topics.iter().filter(|topic| tiered.contains(&topic.name)) {
        for (leader, id) in topic.partitions.iter().filter_map(|it| Some((it.leader.filter(has_answered)?, it.id))) {
            led.entry(leader).or_default().push(TopicPartition::new(&topic.name, id));
        }
    }
    led.values_mut().for_each(|names| names.sort());
    let (mut tiers, mut cause) = (Tiers::new(), String::new());
    for answer in join_all(led.iter().map(|(&leader, names)| of_leader(client, leader, names))).await {
        match answer {
            Ok(found) => tiers.extend(found),
            Err(error) => cause = format!(": {error}"),
        }
    }
    let unknown = led.values().map(Vec::len).sum::<usize>().saturating_sub(tiers.len());
    let warning = || format!("the local offsets of {} are unknown{cause}", count(unknown, "tiered partition"));
    (tiers, (unknown > 0).then(warning))
}

async fn of_leader(client: &Client, leader: BrokerId, names: &[TopicPartition]) -> Result<Tiers, Error> {
    // In this order, none that advances meanwhile can pass the next.
    let starts = client.positions(leader, names, Position::LocalStart).await?;
    let uploaded = client.positions(leader, names, Position::LastUploaded).await?;
    let ends = client.positions(leader, names, Position::End).await?;
    let found = |name: &TopicPartition| {
        Some((name.clone(), tier(starts.get(name)?.offset?, uploaded.get(name)?.offset, ends.get(name)?.offset?)))
    };
    Ok(names.iter().filter_map(found).collect())
}

/// A new leader does not know at once what is uploaded. Only what has left its disk is then sure to be.
fn tier(local_start_offset: i64, last_uploaded: Option<i64>, end_offset: i64) -> Tier {
    let pending = last_uploaded.map_or(0, |last| last.saturating_add(1));
    Tier { local_start_offset, pending_upload_offset: pending.min(end_offset).max(local_start_offset), end_offset }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_record_to_upload_follows_the_last_uploaded_and_is_on_the_disk() {
        let pending = [Some(79), None, Some(10), Some(90)].map(|last| tier(50, last, 90).pending_upload_offset);
        assert_eq!(pending, [80, 50, 50, 90]);
    }
}
