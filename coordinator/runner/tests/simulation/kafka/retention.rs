//! Segments, start offsets, the retention check, DeleteRecords and consumer groups. Here each byte has an offset.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ballast_executor::{Key, Owner, Setting};
use ballast_model::BrokerId;

use super::{Kafka, Log, MIB, Millis, Part, SECOND};

pub(crate) const HOUR: Millis = 3600 * SECOND;
/// The wall clock when the simulation starts.
const EPOCH: Millis = 1_700_000_000 * SECOND;
const INHERITED_MS: Millis = 168 * HOUR;
/// The records that are there at the start come in this many batches, evenly spread in time.
const BACKFILLED_BATCHES: u64 = 240;

/// How the cluster keeps records.
#[derive(Default)]
pub(crate) struct Keeping {
    /// None in a run without cuts, whose records have no timestamps.
    pub check_interval: Option<Millis>,
    pub segment_bytes: u64,
    pub has_agents: bool,
    pub hides_groups: bool,
    pub internal: BTreeSet<String>,
    pub tiered: BTreeSet<String>,
    /// The topics with `compact,delete`, which obey retention and DeleteRecords like any other, and since when.
    pub compacted: BTreeMap<String, Millis>,
    /// What the checks have deleted since the referee last asked.
    pub expiries: Vec<Expiry>,
}

/// A replica has dropped all before an offset because of a setting.
pub(crate) struct Expiry {
    pub part: usize,
    pub key: Key,
    pub before: u64,
}

#[derive(Default)]
pub(crate) struct Records {
    pub start: u64,
    pub groups: BTreeMap<&'static str, Group>,
    /// Where each batch ends, and its timestamp.
    pub(super) batches: Vec<(u64, Millis)>,
    /// Segments that a broker has dropped, when it unlinks them, and their size.
    pub(super) unlinking: Vec<(BrokerId, Millis, u64)>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Group {
    pub next: u64,
    /// Bytes a second.
    pub pace: u64,
}

impl Log {
    pub(crate) fn end(&self) -> u64 {
        self.base + self.bytes
    }
}

impl Part {
    /// Where a new follower starts.
    pub(super) fn copied_from(&self) -> u64 {
        self.records.start.max(self.meta.leader.and_then(|leader| self.log(leader)).map_or(0, |log| log.base))
    }

    pub(super) fn stamp(&self, offset: u64) -> Option<Millis> {
        let batches = &self.records.batches;
        batches.get(batches.partition_point(|&(end, _)| end <= offset)).map(|&(_, stamp)| stamp)
    }
}

pub(crate) fn retention_of(topic: &str, key: Key) -> Setting {
    Setting { owner: Owner::Topic(topic.to_owned()), key }
}

pub(super) fn inherited(key: Key) -> String {
    match key {
        Key::RetentionMs => INHERITED_MS.to_string(),
        Key::RetentionBytes => "-1".to_owned(),
        _ => "-2".to_owned(),
    }
}

impl Kafka {
    /// Spreads the records that are there over the last day, and starts the retention checks.
    pub(crate) fn keep_records(&mut self, check_interval: Millis) {
        self.keeping = Keeping {
            check_interval: Some(check_interval),
            segment_bytes: 16 * MIB,
            has_agents: true,
            ..Keeping::default()
        };
        (0..self.parts.len()).for_each(|part| self.backdate(part));
    }

    /// Fills a partition that was just created with old records, as a mirror would.
    pub(crate) fn backfill(&mut self, part: usize, bytes: u64) {
        for broker in self.parts[part].meta.replicas.clone() {
            self.create_log(part, broker);
            let now = self.now;
            self.node_mut(broker).dirs.iter_mut().for_each(|dir| dir.surprised_at = now);
        }
        self.parts[part].logs.iter_mut().for_each(|log| log.bytes = bytes);
        self.parts[part].acknowledged = bytes;
        self.backdate(part);
    }

    fn backdate(&mut self, part: usize) {
        let (now, part) = (self.wall_clock(), &mut self.parts[part]);
        let share = |whole: u64, batch: u64| whole * batch / BACKFILLED_BATCHES;
        let batch = |batch| (share(part.acknowledged, batch), now - 24 * HOUR + share(24 * HOUR, batch));
        part.records.batches = (1..=BACKFILLED_BATCHES).map(batch).collect();
    }

    pub(super) fn wall_clock(&self) -> Millis {
        EPOCH + self.now
    }

    /// The limit in force, inherited or not. None is no limit.
    pub(crate) fn limit(&self, topic: &str, key: Key, time: Millis) -> Option<u64> {
        let value = self.setting_at(&retention_of(topic, key), time).map_or_else(|| inherited(key), str::to_owned);
        match (value.as_str(), key) {
            ("-2", Key::LocalRetentionMs) => self.limit(topic, Key::RetentionMs, time),
            ("-2", Key::LocalRetentionBytes) => self.limit(topic, Key::RetentionBytes, time),
            _ => value.parse().ok(),
        }
    }

    /// The settings for size and for time that rule a topic's disks.
    pub(crate) fn local_keys(&self, topic: &str) -> [Key; 2] {
        if self.keeping.tiered.contains(topic) {
            [Key::LocalRetentionBytes, Key::LocalRetentionMs]
        } else {
            [Key::RetentionBytes, Key::RetentionMs]
        }
    }

    /// Each broker rolls its segments at offsets of its own. The last is the active one, which may be empty.
    pub(super) fn segments(&self, log: &Log) -> Vec<Range<u64>> {
        let size = self.keeping.segment_bytes;
        let rolls = (size + size / 8 * (log.broker.0 as u64 - 1)..log.end()).step_by(size as usize);
        let edges: Vec<u64> =
            [log.base].into_iter().chain(rolls.filter(|&it| it > log.base)).chain([log.end()]).collect();
        edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    pub(crate) fn delete_records(&mut self, part: usize, before: u64) -> Result<(), &'static str> {
        let part = &mut self.parts[part];
        part.meta.topic_id.ok_or("UNKNOWN_TOPIC_OR_PARTITION")?;
        if before > part.acknowledged {
            return Err("OFFSET_OUT_OF_RANGE");
        }
        part.records.start = part.records.start.max(before);
        Ok(())
    }

    pub(super) fn age_records(&mut self, time: Millis) {
        let Some(interval) = self.keeping.check_interval else { return };
        let (now, stamp) = (self.now, self.wall_clock());
        for part in &mut self.parts {
            let (end, records) = (part.acknowledged, &mut part.records);
            if records.batches.last().map_or(0, |&(last, _)| last) < end {
                records.batches.push((end, stamp));
            }
            records.unlinking.retain(|&(_, due, _)| due > now);
            for group in records.groups.values_mut().filter(|group| group.pace > 0) {
                group.next = (group.next.max(records.start) + group.pace * time / SECOND).min(end);
            }
        }
        for broker in self.brokers() {
            if (now + interval / 7 * broker.0 as u64) % interval < time {
                (0..self.parts.len()).for_each(|part| self.check_retention(part, broker));
            }
        }
        for part in self.parts.iter_mut().filter(|part| !self.keeping.tiered.contains(&part.name.topic)) {
            part.records.start = part.copied_from();
        }
    }

    /// By the start offset, which a follower has from its leader, then by size, then by time.
    fn check_retention(&mut self, part: usize, broker: BrokerId) {
        let (topic, start) = (self.parts[part].name.topic.clone(), self.parts[part].records.start);
        self.drop_segments(part, broker, |_, log, segment| segment.end <= start && segment.end < log.end());
        for key in self.local_keys(&topic) {
            let (Some(keep), now) = (self.limit(&topic, key, self.now), self.wall_clock()) else { continue };
            let goes = |part: &Part, log: &Log, segment: &Range<u64>| match key {
                Key::RetentionBytes | Key::LocalRetentionBytes => log.end() - segment.end >= keep,
                _ => part.stamp(segment.end - 1).is_some_and(|newest| now - newest > keep),
            };
            if let Some(before) = self.drop_segments(part, broker, goes) {
                self.keeping.expiries.push(Expiry { part, key, before });
            }
        }
    }

    /// From the oldest, up to the first that stays. Returns the new base, if any went.
    fn drop_segments(
        &mut self,
        part: usize,
        broker: BrokerId,
        goes: impl Fn(&Part, &Log, &Range<u64>) -> bool,
    ) -> Option<u64> {
        let (it, log) = (&self.parts[part], *self.serving(part, broker)?);
        let may_go = |segment: &Range<u64>| !segment.is_empty() && segment.end <= it.acknowledged;
        let base = self.segments(&log).into_iter().take_while(|s| may_go(s) && goes(it, &log, s)).last()?.end;
        self.shorten(part, broker, base);
        Some(base)
    }

    /// Drops all before an offset. Past the log's end, that wipes it and starts it again there.
    pub(super) fn shorten(&mut self, part: usize, broker: BrokerId, base: u64) {
        let log = self.parts[part].log_mut(broker).expect("it is serving");
        let (dir, dropped) = (log.dir, log.bytes.min(base - log.base));
        (log.base, log.bytes) = (base, log.bytes - dropped);
        log.future.iter_mut().for_each(|future| future.bytes = future.bytes.saturating_sub(dropped));
        self.parts[part].records.unlinking.push((broker, self.now + self.deletion_delay, dropped));
        self.discard(broker, dir, dropped);
    }
}
