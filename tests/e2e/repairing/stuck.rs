//! A follower is alive, but its fetcher has given up on a partition.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Cluster, Placement, Traffic, wait_until};
use futures::executor::block_on;
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};

use super::{lease, settled};
use crate::common::{assert_says, plan};
use crate::operator::Operator;

/// They must fit in one fetch: the leader passes over a damaged batch that a fetch would start with.
fn write_small_batches(cluster: &Cluster) -> Result<()> {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", cluster.bootstrap_server()).set("topic.metadata.refresh.interval.ms", "500");
    let producer: FutureProducer = config.create()?;
    for _ in 0..4 {
        let record = FutureRecord::to("wedged").partition(0).key("").payload("small");
        block_on(producer.send_result(record).map_err(|(error, _)| error)?)?.map_err(|(error, _)| error)?;
    }
    Ok(())
}

/// Broker 3 is shown a batch whose offset runs backwards, on which it marks the partition as failed until the
/// leader epoch changes. The leader's log is then mended.
fn create_with_stuck_follower(cluster: &mut Cluster) -> Result<()> {
    cluster.kill(3)?;
    cluster.client()?.create_topic("wedged", &[(&[1, 2, 3], Bytes::ZERO)])?;
    write_small_batches(cluster)?;
    let log = File::options().read(true).write(true).open(cluster.broker(1).log_dirs[0].segment("wedged-0"))?;
    // A batch starts with its offset, which no checksum covers, and the length of the rest.
    let mut header = [0; 12];
    log.read_exact_at(&mut header, 0)?;
    let second = 12 + u64::from(u32::from_be_bytes(header[8..].try_into()?));
    log.read_exact_at(&mut header, second)?;
    log.write_all_at(&0_u64.to_be_bytes(), second)?;

    cluster.restart(3)?;
    let output = cluster.broker(3).server_properties().with_extension("log");
    wait_until("broker 3 gives up on the partition", || {
        Ok(String::from_utf8_lossy(&fs::read(&output)?).contains("wedged-0 marked as failed"))
    })?;
    Ok(log.write_all_at(&header, second)?)
}

#[test]
fn a_stuck_follower_is_freed_without_a_copy_and_ends_with_the_same_leader() -> Result<()> {
    let mut cluster = lease()?;
    create_with_stuck_follower(&mut cluster)?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    let traffic = Traffic::start(&client)?;

    let file = plan(&cluster, &operator.agents, &["plan", "repair", "--stuck", "--stuck-after=12s"])?;
    assert_eq!(client.placements()?["wedged-0"].isr, [1, 2]);
    let said = operator.apply(&cluster, &file, &[])?.finish()?.exited_with(0)?.output();
    if cluster.release().uses_zookeeper() {
        assert_says(&said, "resubmitting its list brought broker 3 back in sync");
    } else {
        assert_says(&said, "does nothing under KRaft");
        assert_says(&said, "an election of broker 2 brought broker 3 back in sync");
    }
    assert_eq!(settled(&client)?.placements["wedged-0"], Placement::healthy(&[1, 2, 3]));
    operator.verify(&cluster, &file)?.exited_with(0)?;
    traffic.wait_for_more(10)?;
    traffic.stop()?.ensure_none_is_lost()
}
