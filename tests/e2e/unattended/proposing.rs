//! `serve` only reports, and a person applies what it proposes.

use std::fs;

use anyhow::{Context, Result};
use ballast_test_support::{Answer, WEBHOOK_SECRET, WebhookServer};
use ballast_tests::uneven;
use serde_json::{Value, json};

use super::service::Service;
use crate::applying::lease;
use crate::common::assert_says;
use crate::operator::Operator;

#[test]
fn a_proposal_stays_the_same_and_is_applied_from_the_page_with_another_state_dir() -> Result<()> {
    let cluster = lease()?;
    let operator = Operator::of(&cluster)?;
    uneven::fill(&cluster)?;
    let (webhook, address) = (WebhookServer::start(&[Answer::Status(503)])?, cluster.scratch().join("webhook.url"));
    fs::write(&address, format!("{}\n", webhook.url))?;
    let tell = format!("--webhook-file={}", address.display());
    let events = || webhook.bodies().iter().map(|it| serde_json::from_str(it)).collect::<Result<Vec<Value>, _>>();
    let mut service = Service::start(&cluster, &operator, &["--interval=2s", &tell])?;
    let download = |service: &Service| {
        anyhow::Ok(service.get("/proposed.json")?.split_once("\r\n\r\n").context("no body")?.1.to_owned())
    };
    service.wait_for_line(&["would move"])?;
    let first = download(&service)?;
    service.wait_for_line(&["would move"])?;
    assert_eq!(download(&service)?, first);
    service.wait_for_page(&["href=\"proposed.json\"", "id=\"moves\""])?;
    assert_says(&service.get("/metrics")?, "ballast_proposal_waiting 1");
    ballast_tests::wait_until("the refused event is sent again", || Ok(events()?.len() >= 2))?;
    let told = events()?;
    assert_eq!(told, [told[0].clone(), told[0].clone()]);
    assert!(told[0]["event"] == "plan_proposed" && told[0]["cluster_id"].is_string(), "{told:?}");
    assert!(!(service.process.stderr_so_far()? + &service.get("/")?).contains(WEBHOOK_SECRET));

    let file = cluster.scratch().join("downloaded.json");
    fs::write(&file, &first)?;
    let colleague = Operator { state_dir: cluster.scratch().join("colleague"), ..Operator::of(&cluster)? };
    let applied = colleague.apply(&cluster, &file, &[&tell])?.finish()?.exited_with(0)?;
    assert!(!(applied.stdout + &applied.stderr).contains(WEBHOOK_SECRET));
    let of_runs = events()?.into_iter().filter(|event| event["run"] == 1);
    assert_eq!(
        of_runs.map(|it| json!([it["event"], it["by"], it["success"], it["cluster_id"]])).collect::<Value>(),
        json!([
            ["run_started", "person", null, told[0]["cluster_id"]],
            ["run_ended", null, true, told[0]["cluster_id"]]
        ])
    );
    fs::write(&address, WEBHOOK_SECRET)?;
    let cancelled = colleague.run(&cluster, &["cancel", &tell])?.exited_with(0)?;
    assert_says(&cancelled.stderr, "no event will be sent");
    assert!(!cancelled.stderr.contains(WEBHOOK_SECRET));
    // A plan for an emergency moves only enough to end it, so a routine one may follow.
    ballast_tests::wait_until("it is withdrawn or replaced", || Ok(download(&service)? != first))?;
    service.stop()
}
