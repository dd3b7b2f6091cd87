//! A run that lasts longer than its sessions, its connections and the nodes that it talks to.

use std::time::Instant;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::security::{MAIN_USER, PASSWORD, SHORT_LIMIT};
use ballast_tests::{Cluster, Run, keep_trying};

use super::{User, admit_main_user, assert_no_secret, lease, login, state, store};
use crate::operator::{CRAWL, by_hand};

/// Keeps a move running until `issued` has counted three more credentials. Each is renewed halfway through its life,
/// so the first has expired by then.
pub(super) fn assert_apply_outlasts_its_credentials(
    cluster: &Cluster,
    mut user: User,
    issued: impl Fn() -> Result<usize>,
) -> Result<()> {
    cluster.client()?.create_topic("slow", &[(&[2], Bytes::mib(10))])?;
    let (before, file) = (state(cluster)?, by_hand(cluster, &[("slow-0", &[3])])?);
    let mut run = user.command(&["apply", "--yes", "--move-leaders", CRAWL])?.arg(file).start()?;
    run.wait_until("the move runs", || Ok(state(cluster)?.placements["slow-0"].replicas == [3, 2]))?;
    let at_start = issued()?;
    run.wait_until("its first credentials have expired", || Ok(issued()? >= at_start + 3))?;
    user.agents.clear();
    keep_trying("the run takes a new rate", || user.run(&["throttle", "50MiB/s"])?.exited_with(0))?;
    user.checked(run.finish()?)?.exited_with(0)?;
    before.with("slow-0", &[3]).assert_holds(&cluster.client()?)
}

#[test]
fn apply_outlasts_short_sessions_idle_limits_and_restarts_of_the_controller_and_its_first_broker() -> Result<()> {
    let mut cluster = lease()?;
    admit_main_user(&cluster)?;
    cluster.client()?.create_topic("orders", &[(&[2], Bytes::mib(30))])?;
    let mechanism = cluster.release().short_lived_mechanism();
    let settings = login(mechanism, MAIN_USER, PASSWORD) + &store(&cluster, "truststore", "JKS", "trust.jks")?;
    let mut user = User::new(&cluster, "SASL_SSL", &format!("security.protocol=SASL_SSL\n{settings}"))?;
    let (before, file) = (state(&cluster)?, by_hand(&cluster, &[("orders-0", &[3])])?);

    let mut run = user.command(&["apply", "--yes", "--move-leaders", CRAWL])?.arg(file).start()?;
    run.wait_until("the move runs", || Ok(state(&cluster)?.placements["orders-0"].replicas == [3, 2]))?;
    let began = Instant::now();
    let process = run.wait_for_stderr("it names its process", |text| {
        Some(text.split_once("is in process ")?.1.split_once(';')?.0.to_owned())
    })?;
    assert_no_secret(&std::fs::read_to_string(format!("/proc/{process}/cmdline"))?);
    run.wait_until("its first sessions have ended", || Ok(began.elapsed() > SHORT_LIMIT * 3 / 2))?;
    cluster.restart_controller()?;
    cluster.shut_down(1)?;
    cluster.restart(1)?;

    assert!(!run.has_ended()?, "{}", run.finish()?);
    user.agents.clear();
    keep_trying("the run takes a new rate", || user.run(&["throttle", "50MiB/s"])?.exited_with(0))?;
    user.checked(run.finish()?)?.exited_with(0)?;
    before.with("orders-0", &[3]).assert_holds(&cluster.client()?)
}
