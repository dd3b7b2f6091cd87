//! One agent that hangs, among others that answer.

#[allow(dead_code, reason = "the benchmark uses the rest")]
mod crowd;

use std::pin::pin;
use std::time::Duration;

use ballast_gather::{Progress, Settings, gather};
use ballast_model::{Bytes, DiskSource};
use tokio::sync::Notify;

use self::crowd::{Crowd, FOLDER_BYTES, Shape};

/// It passes only when the test moves the clock.
const LIMIT: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn the_others_are_read_while_an_agent_hangs_and_it_costs_its_time_limit_once() {
    let shape = Shape { brokers: 6, replicas_each: 10 };
    let crowd = Crowd::start(shape);
    let (client, settings) = (crowd.connect().await, Settings { timeout: LIMIT, ..crowd.settings(Some(0)) });
    let others_are_read = Notify::new();
    let progress = |progress: Progress| {
        if progress.done == shape.brokers - 1 {
            others_are_read.notify_one();
        }
    };
    let mut gathering = pin!(gather(&client, &settings, &progress));
    tokio::select! {
        ended = &mut gathering => panic!("it did not wait for the hung agent: {ended:?}"),
        read = tokio::time::timeout(LIMIT / 30, others_are_read.notified()) => read.expect("the others were held up"),
    }

    tokio::time::pause();
    tokio::time::advance(LIMIT).await;
    tokio::time::resume();
    let snapshot = tokio::time::timeout(LIMIT / 30, gathering).await.expect("it waited a second time").unwrap();
    let sources: Vec<_> = snapshot.brokers.iter().map(|broker| broker.disks[0].source.unwrap()).collect();
    assert_eq!((sources[0], &sources[1..]), (DiskSource::Kafka, &[DiskSource::Agent; 5][..]));
    let replicas = snapshot.partitions().flat_map(|(_, partition)| &partition.replicas);
    assert_eq!(replicas.filter(|replica| replica.bytes == Some(Bytes(FOLDER_BYTES))).count(), 50);
    assert!(snapshot.warnings.iter().any(|it| it.contains("sent nothing for 3600s")), "{:?}", snapshot.warnings);
}
