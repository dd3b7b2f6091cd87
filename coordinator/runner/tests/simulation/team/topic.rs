//! A model of the topic: one log, with compaction, and writes that are lost or land late.

use std::collections::{BTreeMap, BTreeSet};

use ballast_kafka::{LogPage, LogRecord};
use ballast_runner::TopicError;
use fastrand::Rng;
use serde_json::Value;

use crate::kafka::{Millis, SECOND};

/// So that a reader needs several, and may meet a compaction between them.
const PAGE: usize = 40;

#[derive(Default)]
pub(super) struct TopicModel {
    pub exists: bool,
    pub down_until: Millis,
    /// In a thousand calls.
    pub failures: u32,
    /// The process whose claim last counted, by lease. It is worked out here, apart from Ballast's own reading.
    pub holders: BTreeMap<String, usize>,
    pub reached: BTreeSet<&'static str>,
    log: BTreeMap<i64, (Millis, LogRecord)>,
    end: i64,
    late: Vec<(Millis, usize, Vec<LogRecord>)>,
}

pub(super) fn unavailable() -> TopicError {
    TopicError::Unavailable("timed out".to_owned())
}

impl TopicModel {
    pub(super) fn append(
        &mut self,
        now: Millis,
        rng: &mut Rng,
        by: usize,
        records: &[LogRecord],
    ) -> Result<i64, TopicError> {
        self.require_up(now)?;
        if rng.u32(..1000) >= self.failures {
            return Ok(self.land(now, by, records));
        }
        match rng.u8(..3) {
            0 => self.reached.insert("lost write"),
            1 => {
                self.land(now, by, records);
                self.reached.insert("lost reply")
            }
            _ => {
                self.late.push((now + rng.u64(1..60 * SECOND), by, records.to_vec()));
                self.reached.insert("late write")
            }
        };
        Err(unavailable())
    }

    pub(super) fn read(&mut self, now: Millis, rng: &mut Rng, from: Option<i64>) -> Result<LogPage, TopicError> {
        self.require_up(now)?;
        if rng.u32(..1000) < self.failures / 2 {
            return Err(unavailable());
        }
        if rng.u8(..100) == 0 {
            self.compact(now, rng.i64(0..=self.end));
        }
        let rest = self.log.range(from.unwrap_or(0)..).map(|(&offset, (_, record))| (offset, record.clone()));
        let records: Vec<_> = rest.take(PAGE).collect();
        let next = records.get(PAGE - 1).map_or(self.end, |(offset, _)| offset + 1);
        Ok(LogPage { topic_id: 1, records, next, high_watermark: self.end })
    }

    /// Before `until`, only each key's last record stays, and a deletion only for an hour.
    pub(super) fn compact(&mut self, now: Millis, until: i64) {
        let last: BTreeMap<_, _> = self.log.range(..until).map(|(&offset, (_, it))| (it.key.clone(), offset)).collect();
        self.log.retain(|&offset, (at, it)| {
            offset >= until || last[&it.key] == offset && (it.value.is_some() || now < *at + 3600 * SECOND)
        });
    }

    /// The keys that compaction would leave in the end.
    pub(super) fn lasting_keys(&mut self) -> Vec<String> {
        self.compact(Millis::MAX, self.end);
        self.log.values().map(|(_, it)| String::from_utf8_lossy(&it.key).into_owned()).collect()
    }

    pub(super) fn land_late_writes(&mut self, now: Millis) {
        for (_, by, records) in self.late.extract_if(.., |(due, ..)| *due <= now).collect::<Vec<_>>() {
            self.land(now, by, &records);
        }
    }

    fn require_up(&mut self, now: Millis) -> Result<(), TopicError> {
        self.land_late_writes(now);
        match self.exists {
            _ if now < self.down_until => Err(unavailable()),
            true => Ok(()),
            false => Err(TopicError::Missing),
        }
    }

    fn land(&mut self, now: Millis, by: usize, records: &[LogRecord]) -> i64 {
        let first = self.end;
        for record in records {
            if record.value.is_some() && record.key.windows(7).any(|it| it == b"\"claim\"") {
                let key: Value = serde_json::from_slice(&record.key).expect("a key is JSON");
                if key["offset"] == self.end {
                    self.holders.insert(key["lease"].as_str().expect("it names its lease").to_owned(), by);
                } else {
                    self.reached.insert("void claim");
                }
            }
            self.log.insert(self.end, (now, record.clone()));
            self.end += 1;
        }
        first
    }
}
