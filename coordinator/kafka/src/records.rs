//! Deletes the oldest records of a partition, for good.

use std::time::Duration;

use ballast_model::{CutOffset, TopicPartition};
use rdkafka::admin::AdminOptions;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Offset, TopicPartitionList};

use crate::action::{Action, Right};
use crate::librdkafka::{self, Admin, cause};
use crate::{Client, RequestError, write};

const ACTION: Action = Right::Delete.to("delete records");
/// The leader deletes at once and then waits for its followers. One that lags must not hold up the caller.
const LONGEST_WAIT_FOR_FOLLOWERS: Duration = Duration::from_secs(2);

impl Client {
    /// Raises the partition's start to `keep_from`. Repeating it deletes nothing more.
    pub async fn delete_records(&self, name: &TopicPartition, keep_from: CutOffset) -> Result<(), RequestError> {
        let setup = self.librdkafka().await.map_err(|error| write::unsent(&error))?;
        self.require_timely()?;
        let (limit, name) = (self.write_limit(), name.clone());
        // The answer is sent before the client closes, which takes longer than the call.
        let outcome = librdkafka::on_thread(limit, move |answer| match setup.admin(limit) {
            Ok(admin) => drop(answer.send(delete(&admin, &name, keep_from, limit).unwrap_or_else(|it| Err(judge(it))))),
            Err(cause) => drop(answer.send(Err(RequestError::Unavailable(format!("cannot {ACTION}: {cause}"))))),
        });
        outcome.await.unwrap_or_else(|cause| Err(in_doubt(&cause)))
    }
}

fn delete(
    admin: &Admin,
    name: &TopicPartition,
    keep_from: CutOffset,
    limit: Duration,
) -> KafkaResult<Result<(), RequestError>> {
    let mut asked = TopicPartitionList::new();
    asked.add_partition_offset(&name.topic, name.partition, Offset::Offset(keep_from.get()))?;
    let wait = LONGEST_WAIT_FOR_FOLLOWERS.min(limit);
    let options = AdminOptions::new().request_timeout(Some(limit)).operation_timeout(Some(wait));
    let answers = futures::executor::block_on(admin.delete_records(&asked, &options))?;
    let answer = answers.find_partition(&name.topic, name.partition);
    Ok(answer.map_or_else(|| write::check(ACTION, None, None), |answer| answer.error().map_err(judge)))
}

/// Kafka's codes are positive. librdkafka's own do not tell whether the request left.
fn judge(error: KafkaError) -> RequestError {
    let code = match &error {
        KafkaError::AdminOp(code) => Some(*code),
        other => other.rdkafka_error_code(),
    };
    let of_kafka = code.and_then(|code| i16::try_from(code as i32).ok()).filter(|&code| code > 0);
    let verdict = of_kafka.and_then(|code| write::check(ACTION, Some((code, None)), None).err());
    verdict.unwrap_or_else(|| in_doubt(&cause(error)))
}

fn in_doubt(cause: &impl std::fmt::Display) -> RequestError {
    RequestError::InDoubt(format!("Kafka was asked to {ACTION}, and may have: {cause}"))
}

#[cfg(test)]
mod tests {
    use rdkafka::error::RDKafkaErrorCode::*;

    use super::*;

    #[test]
    fn a_denial_is_refused_a_timeout_is_in_doubt_and_a_new_leader_is_worth_asking() {
        for wrap in [KafkaError::AdminOp, KafkaError::OffsetFetch] {
            for code in [TopicAuthorizationFailed, PolicyViolation, OffsetOutOfRange, InvalidTopic] {
                assert!(matches!(judge(wrap(code)), RequestError::Refused(_)), "{code}");
            }
            for code in [RequestTimedOut, OperationTimedOut, BrokerTransportFailure, Unknown] {
                assert!(matches!(judge(wrap(code)), RequestError::InDoubt(_)), "{code}");
            }
            assert!(matches!(judge(wrap(NotLeaderForPartition)), RequestError::Unavailable(_)));
        }
    }
}
