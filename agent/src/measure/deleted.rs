//! Tallies a folder's `.deleted` files by age. Kafka's rename sets a file's ctime.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_formats::units::Bytes;

use crate::report::DeletedFiles;

#[derive(Clone, Copy)]
pub(super) struct DeletedFile {
    pub(super) bytes: Bytes,
    /// As time since the Unix epoch.
    pub(super) changed: Duration,
}

pub(super) fn is_deleted(name: &[u8]) -> bool {
    name.ends_with(b".deleted")
}

/// One group for each doubling of the age, so that a report stays small however many files there are. A file that is
/// within its deletion delay is then never in a group of over twice that age.
pub(super) fn by_age(files: &[DeletedFile], now: Duration) -> Vec<DeletedFiles> {
    let mut groups: BTreeMap<Option<u32>, DeletedFiles> = BTreeMap::new();
    for file in files {
        let age = now.saturating_sub(file.changed);
        let group = groups.entry(age.as_millis().checked_ilog2()).or_default();
        (group.bytes, group.age) = (group.bytes + file.bytes, group.age.max(age));
    }
    groups.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_file_does_not_age_the_fresh_ones() {
        let file = |(bytes, second)| DeletedFile { bytes: Bytes(bytes), changed: Duration::from_secs(second) };
        let groups = by_age(&[(1, 960), (2, 10), (4, 940), (8, 1001)].map(file), Duration::from_secs(1000));
        let groups: Vec<_> = groups.iter().map(|group| (group.bytes.0, group.age.as_secs())).collect();
        assert_eq!(groups, [(8, 0), (5, 60), (2, 990)]);
    }
}
