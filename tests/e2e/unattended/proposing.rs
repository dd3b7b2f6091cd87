//! `serve` only reports, and a person applies what it proposes.

use std::fs;

use anyhow::{Context, Result};
use ballast_tests::uneven;

use super::service::Service;
use crate::applying::lease;
use crate::common::assert_says;
use crate::operator::Operator;

#[test]
fn a_proposal_stays_the_same_and_is_applied_from_the_page_with_another_state_dir() -> Result<()> {
    let cluster = lease()?;
    let operator = Operator::of(&cluster)?;
    uneven::fill(&cluster)?;
    let mut service = Service::start(&cluster, &operator, &["--interval=2s"])?;
    let download = |service: &Service| {
        anyhow::Ok(service.get("/proposed.json")?.split_once("\r\n\r\n").context("no body")?.1.to_owned())
    };
    service.wait_for_line(&["would move"])?;
    let first = download(&service)?;
    service.wait_for_line(&["would move"])?;
    assert_eq!(download(&service)?, first);
    service.wait_for_page(&["href=\"proposed.json\"", "id=\"moves\""])?;
    assert_says(&service.get("/metrics")?, "ballast_proposal_waiting 1");

    let file = cluster.scratch().join("downloaded.json");
    fs::write(&file, &first)?;
    let colleague = Operator { state_dir: cluster.scratch().join("colleague"), ..Operator::of(&cluster)? };
    colleague.apply(&cluster, &file, &[])?.finish()?.exited_with(0)?;
    // A plan for an emergency moves only enough to end it, so a routine one may follow.
    ballast_tests::wait_until("it is withdrawn or replaced", || Ok(download(&service)? != first))?;
    service.stop()
}
