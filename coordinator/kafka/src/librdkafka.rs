//! The only place that sets up librdkafka, and the threads that its blocking calls run on.

use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use tokio::sync::oneshot;

use crate::{Address, Error};

/// Each call has a limit of its own. This much more covers starting and closing a client.
const GRACE: Duration = Duration::from_secs(2);

/// Nothing made from this subscribes or is assigned partitions, so it joins no group and has nothing to commit.
pub(crate) fn config(brokers: &[Address]) -> rdkafka::ClientConfig {
    let mut config = rdkafka::ClientConfig::new();
    config
        .set("bootstrap.servers", brokers.iter().map(Address::to_string).collect::<Vec<_>>().join(","))
        .set("client.id", "ballast")
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("enable.auto.commit", "false")
        // Otherwise a log would end at its first open transaction, and a group would wait for its own.
        .set("isolation.level", "read_uncommitted")
        .set("log_level", "0")
        .set_log_level(RDKafkaLogLevel::Emerg);
    config
}

/// Waits for what `work` sends. The thread is not the runtime's, so one that hangs cannot keep the program alive.
pub(crate) async fn on_thread<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce(oneshot::Sender<T>) + Send + 'static,
) -> Result<T, String> {
    let (sender, answer) = oneshot::channel();
    std::thread::Builder::new().spawn(move || work(sender)).map_err(|cause| format!("no thread to ask on: {cause}"))?;
    let answer = tokio::time::timeout(limit.saturating_add(GRACE), answer).await;
    answer.ok().and_then(Result::ok).ok_or_else(|| format!("no answer in {limit:?}"))
}

pub(crate) async fn read<T: Send + 'static>(
    what: String,
    limit: Duration,
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, Error> {
    let answer = on_thread(limit, |sender| drop(sender.send(work()))).await;
    answer.and_then(|answer| answer).map_err(|cause| Error::Unreadable { what, cause })
}

/// The wrapper's own words often name another call than the one that failed.
pub(crate) fn cause(error: KafkaError) -> String {
    error.rdkafka_error_code().map_or_else(|| error.to_string(), |code| code.to_string())
}
