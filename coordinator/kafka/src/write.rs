//! What became of a call that changes the cluster.

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use ballast_model::RequestError;
use ballast_model::TopicPartition;
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

use crate::action::Action;
use crate::{Code, Error};

/// Kafka's error code and message for one thing that was asked of it.
pub(crate) type Answer<'a> = (i16, Option<&'a StrBytes>);

/// By topic and partition.
pub(crate) type Answers<'a> = BTreeMap<(&'a str, i32), Answer<'a>>;

/// A request names each topic once.
pub(crate) fn by_topic<'a, T>(items: impl Iterator<Item = (&'a TopicPartition, T)>) -> BTreeMap<&'a str, Vec<T>> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    items.for_each(|(name, item)| topics.entry(name.topic.as_str()).or_default().push(item));
    topics
}

/// What became of each partition of one request. Partial success is normal.
pub(crate) fn check_each<'n>(
    action: Action,
    names: impl Iterator<Item = &'n TopicPartition>,
    answers: Result<Answers<'_>, &RequestError>,
    harmless: Option<ResponseError>,
) -> Vec<Result<(), RequestError>> {
    let check = |name: &TopicPartition| match &answers {
        Ok(answers) => check(action, answers.get(&(name.topic.as_str(), name.partition)).copied(), harmless),
        Err(error) => Err((*error).clone()),
    };
    names.map(check).collect()
}

/// The request never left.
pub(crate) fn unsent(error: &Error) -> RequestError {
    if error.is_lasting() {
        RequestError::Refused(error.to_string())
    } else {
        RequestError::Unavailable(error.to_string())
    }
}

/// `answer` is None if the reply leaves out what was asked about. `harmless` counts as success.
pub(crate) fn check(
    action: Action,
    answer: Option<Answer<'_>>,
    harmless: Option<ResponseError>,
) -> Result<(), RequestError> {
    use ResponseError::{NetworkException, RequestTimedOut, Unknown, UnknownServerError};
    let silent = || RequestError::InDoubt(format!("Kafka was asked to {action}, but its reply does not say if it did"));
    let (code, message) = answer.ok_or_else(silent)?;
    let Some(code) = Code::new(code).filter(|code| Some(code.0) != harmless) else { return Ok(()) };
    let message = message.map(|text| text.trim().trim_end_matches('.')).filter(|text| !text.is_empty());
    let said = message.map_or_else(|| code.to_string(), |text| format!("{code} ({})", printable(text)));
    if matches!(code.0, RequestTimedOut | UnknownServerError | NetworkException | Unknown(_)) {
        return Err(RequestError::InDoubt(format!("Kafka was asked to {action}, and may have: {said}")));
    }
    let refusal = format!("Kafka refused to {action}: {said}; {}", action.cure(code));
    Err(if code.is_lasting() { RequestError::Refused(refusal) } else { RequestError::Unavailable(refusal) })
}
