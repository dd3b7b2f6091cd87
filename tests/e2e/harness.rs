//! The harness's own promises.

use anyhow::{Result, bail};
use ballast_formats::units::Bytes;
use ballast_tests::{Recipe, Release};

use crate::common::assert_says;

#[test]
fn no_test_can_be_excused_on_the_newest_release() -> Result<()> {
    let release = Release::under_test()?;
    if release.is_before(4, 4) {
        return release.not_applicable("this is an older release");
    }
    let Err(error) = release.not_applicable("an excuse") else { bail!("it was excused") };
    assert_says(&error.to_string(), "every test must run");
    Ok(())
}

#[test]
fn a_broker_that_cannot_start_fails_the_test_and_shows_its_log() -> Result<()> {
    let broken = Recipe::default().brokers_in_racks(&["a"]).setting("metric.reporters", "no.such.Reporter");
    let Err(error) = broken.lease() else { bail!("the broker started") };
    let message = format!("{error:#}");
    assert_says(&message, "Kafka did not start");
    assert_says(&message, "broker-1.log");
    assert_says(&message, "no.such.Reporter");
    Ok(())
}

#[test]
fn a_restarted_broker_shows_no_setting_of_an_earlier_tests_topic() -> Result<()> {
    let recipe = Recipe::default().brokers_in_racks(&["a", "b"]);
    let earlier = recipe.lease()?;
    let client = earlier.client()?;
    client.create_topic("orders", &[(&[1], Bytes::ZERO)])?;
    client.set_topic_configs("orders", &[("retention.ms", "-1")])?;
    drop(earlier);

    let mut cluster = recipe.lease()?;
    cluster.client()?.create_topic("orders", &[(&[2], Bytes::ZERO)])?;
    cluster.shut_down(1)?;
    cluster.restart(1)?;
    // Only the restarted broker is then left to answer.
    cluster.shut_down(2)?;
    assert_eq!(cluster.client()?.dynamic_configs()?, [""; 0]);
    Ok(())
}
