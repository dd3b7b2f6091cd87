//! Works out one replica's write rate from what each look found. No I/O, no clock.
//!
//! A copy fills a replica just as producers do, only faster. But its records are old, so bytes count as writes only if
//! their timestamps keep up with the clock.

use ballast_formats::units::{Bytes, Rate};

use super::window::{Meter, Window};
use crate::measure::{Appended, Recent};

/// A rate covers the window less up to one part, and is an estimate until it has been watched for one.
const PARTS: usize = 5;
/// However short the window, a record may take this long from its producer to a follower's disk.
const LEAST_SLACK_MS: i64 = 5_000;
/// Trimming an index or dropping a producer snapshot frees less.
const LEAST_SHRINKING: Bytes = Bytes(64 << 10);

#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    /// By a clock that never steps.
    pub(super) seconds: f64,
    pub(super) unix_ms: i64,
}

/// The fields mean what those of the gRPC message do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Writes {
    pub(crate) rate: Option<Rate>,
    pub(crate) estimated: bool,
    pub(crate) old_records_rate: Rate,
    pub(crate) unshrunk_bytes: Bytes,
    pub(crate) net_rate: Option<Rate>,
}

pub(super) struct Pace {
    last_look: Moment,
    written: Meter<PARTS>,
    /// Bytes a second, by record timestamps.
    estimate: Option<f32>,
    wants_estimate: bool,
    /// How old the first record after the look before last was, if one came.
    lag_ms: Option<i64>,
    was_written: bool,
    old_records_rate: Rate,
    cycle: SizeCycle,
}

impl Pace {
    pub(super) fn new(size: Bytes, now: Moment) -> Self {
        Self {
            last_look: now,
            written: Meter::default(),
            estimate: None,
            wants_estimate: true,
            lag_ms: None,
            was_written: false,
            old_records_rate: Rate(0),
            cycle: SizeCycle { size, ..SizeCycle::default() },
        }
    }

    /// `appended` is what came since the last look, if that is known. Time for which it is not, or in which old records
    /// came, is left out of the rate altogether.
    pub(super) fn note(&mut self, appended: Option<Appended>, size: Bytes, now: Moment, window: Window) {
        let seconds = now.seconds - self.last_look.seconds;
        if seconds <= 0.0 {
            return;
        }
        let lag_ms = appended.and_then(|it| it.first_ms).map(|ms| self.last_look.unix_ms.saturating_sub(ms));
        let is_timely = lag_ms.is_some_and(|lag_ms| self.is_timely(lag_ms, (seconds * 1000.0) as i64, window));
        self.old_records_rate = Rate(0);
        match appended {
            Some(Appended { bytes, .. }) if bytes == 0 || is_timely => {
                self.written.add(bytes as f64, seconds, window);
                self.cycle.unshrunk += Bytes(bytes);
            }
            Some(Appended { bytes, .. }) => {
                self.old_records_rate = Rate((bytes as f64 / seconds).ceil() as u64);
                // Amid timely records it was a late one. Otherwise the replica was behind, and only seemed idle.
                if !self.was_written {
                    (self.written, self.estimate, self.wants_estimate) = (Meter::default(), None, true);
                }
            }
            None => self.wants_estimate |= self.unwatched_seconds(window) > 0.0,
        }
        self.cycle.note(size, now.seconds, window);
        (self.last_look, self.lag_ms, self.was_written) = (now, lag_ms, is_timely);
    }

    /// Stamped since the last look, or as far off as last time: a producer's clock may be wrong, but a copy's gains.
    fn is_timely(&self, lag_ms: i64, elapsed_ms: i64, window: Window) -> bool {
        let slack_ms = slack_ms(window);
        let is_in_step = self.lag_ms.is_some_and(|before| before.abs_diff(lag_ms) <= elapsed_ms.unsigned_abs() / 4);
        (-elapsed_ms - slack_ms..=slack_ms).contains(&lag_ms) || is_in_step
    }

    /// The time from which on the log's records should now be measured, if they should.
    pub(super) fn estimate_since(&self, window: Window) -> Option<i64> {
        let is_due = self.wants_estimate && self.old_records_rate == Rate(0);
        is_due.then(|| self.last_look.unix_ms - window.0.as_millis() as i64)
    }

    pub(super) fn note_recent(&mut self, recent: Option<Recent>, window: Window) {
        let now_ms = self.last_look.unix_ms;
        // Records from the future would pass for recent ones until it comes.
        let recent = recent.filter(|recent| recent.newest_ms <= now_ms + slack_ms(window));
        // A burst into a new topic is not a rate that lasts.
        let seconds = |it: Recent| (now_ms.saturating_sub(it.since_ms) as f64 / 1000.0).max(window.seconds() / 10.0);
        self.estimate = recent.map(|recent| (recent.bytes as f64 / seconds(recent)) as f32);
        self.wants_estimate = false;
    }

    pub(super) fn writes(&self, window: Window) -> Writes {
        let (bytes, seconds, unwatched) =
            (self.written.bytes(), self.written.seconds(), self.unwatched_seconds(window));
        let rate = match self.estimate {
            Some(estimate) => Some((bytes + f64::from(estimate) * unwatched) / (seconds + unwatched)),
            None => (seconds > 0.0).then(|| bytes / seconds),
        };
        let rate = rate.map(|rate| Rate(rate.round() as u64));
        Writes {
            rate,
            estimated: unwatched > 0.0,
            old_records_rate: self.old_records_rate,
            unshrunk_bytes: self.cycle.unshrunk,
            net_rate: self.cycle.trend().min(rate),
        }
    }

    fn unwatched_seconds(&self, window: Window) -> f64 {
        (window.seconds() / PARTS as f64 - self.written.seconds()).max(0.0)
    }
}

fn slack_ms(window: Window) -> i64 {
    (window.between_looks().as_millis() as i64).max(LEAST_SLACK_MS)
}

/// The saw-tooth of a replica's size. Its trend runs from one minimum to a later one, so no single rise or fall is part of it.
#[derive(Default)]
struct SizeCycle {
    size: Bytes,
    unshrunk: Bytes,
    tallest: Bytes,
    /// Boxed, since most replicas never shrink within an agent's sight.
    minima: Option<Box<Minima>>,
}

struct Minima {
    start: Minimum,
    /// Takes the start's place once it is a window old.
    next_start: Minimum,
    last: Minimum,
}

#[derive(Clone, Copy)]
struct Minimum {
    seconds: f64,
    size: Bytes,
}

impl SizeCycle {
    fn note(&mut self, size: Bytes, seconds: f64, window: Window) {
        if std::mem::replace(&mut self.size, size) <= size + LEAST_SHRINKING {
            return;
        }
        self.tallest = self.tallest.max(std::mem::take(&mut self.unshrunk));
        let last = Minimum { seconds, size };
        let minima = self.minima.get_or_insert_with(|| Box::new(Minima { start: last, next_start: last, last }));
        minima.last = last;
        if seconds - minima.next_start.seconds >= window.seconds() {
            (minima.start, minima.next_start) = (minima.next_start, last);
        }
    }

    fn trend(&self) -> Option<Rate> {
        let Minima { start, last, .. } = self.minima.as_deref()?;
        // After two cycles without a fall, the cleaner may have died.
        let is_still_shrinking = self.unshrunk <= self.tallest + self.tallest;
        let (gain, seconds) = (last.size.saturating_sub(start.size), last.seconds - start.seconds);
        (is_still_shrinking && seconds > 0.0).then(|| Rate((gain.0 as f64 / seconds) as u64))
    }
}
