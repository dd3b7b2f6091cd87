//! What a topic's settings say about deleting from its local disks.

use ballast_kafka::Configs;
use ballast_model::{Bytes, History, Keeping, Tiering, configs};

const POLICY: &str = "cleanup.policy";
const TIERED: &str = "remote.storage.enable";
const FROZEN: &str = "remote.log.copy.disable";
const CONFLUENT_TIERED: &str = "confluent.tier.enable";
const SEGMENT: &str = "segment.bytes";
/// Each total, with its local counterpart.
const TIME: [&str; 2] = [configs::RETENTION_MS, configs::LOCAL_RETENTION_MS];
const SIZE: [&str; 2] = [configs::RETENTION_BYTES, configs::LOCAL_RETENTION_BYTES];
pub(crate) const KEYS: [&str; 9] =
    [POLICY, SEGMENT, TIERED, FROZEN, CONFLUENT_TIERED, TIME[0], TIME[1], SIZE[0], SIZE[1]];
const SAME_AS_TOTAL: i64 = -2;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("Kafka did not tell its {0}")]
    Untold(&'static str),
    #[error("{0}")]
    Kafka(String),
}

/// A history with its settings and nothing else.
pub(crate) fn of(configs: &Configs) -> Result<History, Unreadable> {
    let text = |key: &str| configs.get(key).and_then(|config| config.value.as_deref()).map(str::trim);
    let number = |key: &'static str| text(key).and_then(|text| text.parse::<i64>().ok()).ok_or(Unreadable::Untold(key));
    // A Kafka from before tiered storage has neither key.
    let is_on = |key: &str| text(key).is_some_and(|text| text.eq_ignore_ascii_case("true"));
    let tiering = match (is_on(TIERED), is_on(FROZEN)) {
        _ if is_on(CONFLUENT_TIERED) => Tiering::Confluent,
        (false, _) => Tiering::Off,
        (true, false) => Tiering::On,
        (true, true) => Tiering::Frozen,
    };
    let limit = |[total, local]: [&'static str; 2]| {
        let local = if tiering == Tiering::On { number(local)? } else { SAME_AS_TOTAL };
        Ok::<_, Unreadable>(u64::try_from(if local == SAME_AS_TOTAL { number(total)? } else { local }).ok())
    };
    Ok(History {
        segment_bytes: number(SEGMENT).map_or(Keeping::DEFAULT_SEGMENT, |bytes| Bytes(bytes.unsigned_abs())),
        cleanup_policy: text(POLICY).ok_or(Unreadable::Untold(POLICY))?.to_owned(),
        tiering,
        retention_ms: limit(TIME)?,
        retention_bytes: limit(SIZE)?.map(Bytes),
        ..History::default()
    })
}

#[cfg(test)]
mod tests {
    use ballast_kafka::{ConfigSource, ConfigValue};

    use super::*;

    fn read(changes: &[(&str, &str)]) -> Result<(Tiering, Option<u64>, Option<Bytes>), Unreadable> {
        let usual = [(POLICY, "delete"), (TIME[0], "900"), (TIME[1], "50"), (SIZE[0], "-1"), (SIZE[1], "-2")];
        let entry = |&(key, value): &(&str, &str)| {
            let value = Some(value.to_owned());
            (key.to_owned(), ConfigValue { value, source: ConfigSource::Default, sensitive: false })
        };
        of(&usual.iter().chain(changes).map(entry).collect())
            .map(|it| (it.tiering, it.retention_ms, it.retention_bytes))
    }

    #[test]
    fn local_retention_rules_only_a_topic_that_is_still_copied_to_remote_storage() {
        assert_eq!(read(&[]), Ok((Tiering::Off, Some(900), None)));
        assert_eq!(read(&[(TIERED, "true"), (SIZE[0], "7")]), Ok((Tiering::On, Some(50), Some(Bytes(7)))));
        assert_eq!(read(&[(TIERED, "true"), (FROZEN, "true")]), Ok((Tiering::Frozen, Some(900), None)));
        assert_eq!(read(&[(CONFLUENT_TIERED, "true")]), Ok((Tiering::Confluent, Some(900), None)));
    }

    #[test]
    fn a_limit_that_is_not_told_does_not_pass_for_no_limit() {
        assert!(read(&[(TIME[0], "")]).is_err());
        assert!(of(&Configs::new()).is_err());
    }
}
