//! Keeps the README and the docs true, with no Kafka. `e2e/reader.rs` runs the commands that need a cluster.

mod commands;
mod links;
mod output;

/// Names every fault at once, so that one run shows all that a change has broken.
#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
