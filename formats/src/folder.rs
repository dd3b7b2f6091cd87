//! What the name of a folder in a log dir says about it.

const METADATA_LOG: &str = "__cluster_metadata-0";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FolderName<'a> {
    /// Named like a live replica. Only the cluster's assignment can tell whether the broker still owns it.
    Partition {
        topic: &'a str,
        partition: i32,
    },
    /// A copy being made from another of the broker's log dirs.
    Future {
        topic: &'a str,
        partition: i32,
    },
    /// Waiting for Kafka to delete it. Kafka may cut the topic short in such a name, so none is given.
    Delete,
    /// Set aside by Kafka, which never deletes it. Its topic may be cut short too.
    Stray,
    /// The KRaft metadata log.
    Metadata,
    Other,
}

impl<'a> FolderName<'a> {
    pub fn parse(name: &'a str) -> Self {
        if name == METADATA_LOG {
            return Self::Metadata;
        }
        if let Some((topic, partition)) = topic_and_partition(name) {
            return Self::Partition { topic, partition };
        }
        Self::parse_suffixed(name).unwrap_or(Self::Other)
    }

    /// Reads `<topic>-<partition>.<unique id>-<suffix>`.
    fn parse_suffixed(name: &'a str) -> Option<Self> {
        let (replica, tail) = name.rsplit_once('.')?;
        let (topic, partition) = topic_and_partition(replica)?;
        match tail.rsplit_once('-')? {
            ("", _) => None,
            (_, "future") => Some(Self::Future { topic, partition }),
            (_, "delete") => Some(Self::Delete),
            (_, "stray") => Some(Self::Stray),
            _ => None,
        }
    }
}

/// Splits at the last hyphen, since a topic may hold hyphens, dots and digits.
fn topic_and_partition(name: &str) -> Option<(&str, i32)> {
    let (topic, number) = name.rsplit_once('-')?;
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let well_formed = !topic.is_empty() && topic.bytes().all(legal) && number.bytes().all(|byte| byte.is_ascii_digit());
    well_formed.then_some((topic, number.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef";

    #[test]
    fn topics_may_hold_dots_hyphens_digits_and_suffix_words() {
        for topic in ["orders", "eu.orders-v2", "a-1", "foo-delete", "a-", "__consumer_offsets", "t-0.ab-stray"] {
            assert_eq!(FolderName::parse(&format!("{topic}-12")), FolderName::Partition { topic, partition: 12 });
            let future = format!("{topic}-12.{ID}-future");
            assert_eq!(FolderName::parse(&future), FolderName::Future { topic, partition: 12 });
        }
    }

    #[test]
    fn leftovers_and_the_metadata_log_are_not_partitions() {
        assert_eq!(FolderName::parse(&format!("a.b-0.{ID}-delete")), FolderName::Delete);
        assert_eq!(FolderName::parse(&format!("a.b-0.{ID}-stray")), FolderName::Stray);
        assert_eq!(FolderName::parse("__cluster_metadata-0"), FolderName::Metadata);
    }

    #[test]
    fn any_other_name_is_other() {
        let kafkas = ["lost+found", "remote-log-index-cache"];
        let odd = ["", "-0", "a-", "a-+1", "a-2147483648", "a b-0", "ä-0", "a-delete", "a-0.-stray", "a-0.bak"];
        for name in kafkas.into_iter().chain(odd) {
            assert_eq!(FolderName::parse(name), FolderName::Other, "{name}");
        }
    }
}
