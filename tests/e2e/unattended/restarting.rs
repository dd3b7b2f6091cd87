//! Every process is restarted around `serve`, and then `serve` itself.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Client, Traffic};

use super::service::Service;
use crate::applying::lease;
use crate::common::assert_says;
use crate::operator::{CRAWL, Operator, settled};

const LAYOUT: [&[BrokerId]; 7] = [&[2, 1], &[3, 1], &[2, 1], &[3, 1], &[2, 1], &[3, 1], &[2, 4]];
/// With this interval, only a change in the cluster starts a pass.
/// The calm is ten times the gap between one broker's return and the next one's stop. At this rate the copies outlast
/// the `kill -9`, and end while the next process waits for the last one's requests to land.
const FLAGS: [&str; 4] = ["--apply", "--interval=12h", "--calm-after-restart=20s", "--throttle=512KiB/s"];

#[test]
fn serve_sits_out_a_rolling_restart_then_rebalances_and_survives_its_own_kill() -> Result<()> {
    let mut cluster = lease()?;
    let operator = Operator::of(&cluster)?;
    cluster.client()?.create_topic("orders", &LAYOUT.map(|replicas| (replicas, Bytes::ZERO)))?;
    let traffic = Traffic::start(&cluster.client()?)?;
    let mut service = Service::start(&cluster, &operator, &FLAGS)?;
    service.wait_for_line(&["nothing to do"])?;

    // The last is the only broker that `serve` was told of.
    for id in [4, 3, 2, 1] {
        cluster.shut_down(id)?;
        service.wait_for_line(&["hold=\"waiting\"", &format!("broker {id}")])?;
        if id == 4 {
            // From now on a rebalance is due: broker 1 is at 36%, and broker 4 at 6%.
            cluster.client()?.append("orders", LAYOUT.len(), Bytes::mib(6))?;
        }
        cluster.restart_agent(id)?;
        let log = service.process.stderr_so_far()?;
        assert!(!log.contains("going to"), "{log}");
        cluster.restart(id)?;
        settled(&cluster.client()?)?;
    }
    service.wait_for_line(&["hold=\"restarting\""])?;

    let client = cluster.client()?;
    service.wait_for_line(&["going to move"])?;
    wait_for_a_move(&mut service, &client)?;
    println!("{}", service.process.stderr_so_far()?);
    service.process.kill()?;
    assert_ne!(client.dynamic_configs()?, [""; 0]);

    operator.run_without_agents(&cluster, &["pause"])?.exited_with(0)?;
    let mut service = Service::start(&cluster, &operator, &FLAGS)?;
    service.wait_for_line(&["hold=\"paused\""])?;
    service.wait_for_line(&["Run 1 is unfinished"])?;
    service.wait_for_page(&["Paused", "Run 1 was interrupted.", "From its journal"])?;
    operator.run_without_agents(&cluster, &["unpause"])?.exited_with(0)?;
    service.wait_for_line(&["interrupted", "run=1"])?;
    service.wait_for_line(&["nothing to do"])?;
    let page = service.wait_for_page(&["Nothing to do.", "Past runs", "Moves: ", "Applying"])?;
    assert!(!page.contains("Current run"), "{page}");
    service.stop()?;
    let after = settled(&client)?;
    let on_first = after.placements.iter().filter(|(name, it)| name.starts_with("orders") && it.replicas.contains(&1));
    assert!(on_first.count() <= 4, "{after:?}");
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn sigterm_in_the_middle_of_a_run_backs_out_of_it() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &LAYOUT.map(|replicas| (replicas, Bytes::mib(6))))?;
    let traffic = Traffic::start(&client)?;
    let before = settled(&client)?;
    let mut service = Service::start(&cluster, &operator, &["--apply", CRAWL])?;
    wait_for_a_move(&mut service, &client)?;
    let page = service.wait_for_page(&["Run 1 is under way.", "Copying now", "Set out to move", "As read "])?;
    for words in ["200 OK", cluster.id(), "as a pass read it", "orders-"] {
        assert_says(&page, words);
    }
    service.stop()?;
    before.assert_holds(&client)?;
    traffic.stop()?.ensure_none_is_lost()
}

fn wait_for_a_move(service: &mut Service, client: &Client) -> Result<()> {
    let is_moving = || Ok(client.placements()?.values().any(|placement| placement.replicas.len() > 2));
    service.process.wait_until("a move has begun", is_moving)
}
