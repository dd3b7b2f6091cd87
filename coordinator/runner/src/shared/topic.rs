//! Reads the topic, times its holders' silence by this process's own clock, and claims leases.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ballast_autopilot::Memory;
use ballast_kafka::LogRecord;
use ballast_store::{Holder, LockId, Pause};

use super::format::{Ask, Claimant, Key, LARGEST_BATCH, LeaseKind, MessageKind, unpack};
use super::view::{Tenure, View};
use super::{Lease, RunCopy, SharedLog, TopicError};

pub(crate) const BEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A holder that has been silent for longer is not called alive.
pub const LONGEST_QUIET: Duration = Duration::from_secs(5);
/// One that has been silent for this long may be replaced. It outlasts a change of the topic's leader.
pub const LEASE_TIME: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(250);
/// The topic may have been out of reach in a longer gap between two reads, so that is no silence.
const LONGEST_GAP: Duration = Duration::from_secs(4);
/// Well within the time for which the topic keeps a deletion.
const LONGEST_ABSENCE: Duration = Duration::from_secs(5 * 60);
/// Far more than compaction ever leaves, so that a flooded topic is an error and no endless read.
const MOST_PAGES: usize = 1024;

pub(crate) struct Topic {
    pub log: Box<dyn SharedLog>,
    me: Holder,
    reader: Mutex<Reader>,
    is_watched: AtomicBool,
}

#[derive(Default)]
struct Reader {
    view: View,
    /// When a read last came to the end.
    read_at: Option<Duration>,
    /// Of the last try, if it failed.
    failure: Option<(Duration, TopicError)>,
    silences: BTreeMap<LeaseKind, Silence>,
}

#[derive(Clone, Copy)]
struct Silence {
    since_offset: i64,
    length: Duration,
    /// Whether this process saw it begin. Otherwise it may be days old.
    is_whole: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Holding {
    Free,
    Alive(Tenure),
    /// For this long that this process has seen.
    Silent(Tenure, Duration),
    /// It may be replaced.
    Dead(Tenure),
}

impl Topic {
    pub(super) fn new(log: Box<dyn SharedLog>, me: Holder) -> Self {
        Self { log, me, reader: Mutex::default(), is_watched: AtomicBool::new(false) }
    }

    /// Reads to the end, and then asks the view.
    pub(super) fn read<T>(&self, ask: impl FnOnce(&View) -> T) -> Result<T, TopicError> {
        self.caught_up().map(|reader| ask(&reader.view))
    }

    /// Returns the last record's offset.
    pub(super) fn append(&self, mut records: &[LogRecord]) -> Result<i64, TopicError> {
        let size = |record: &LogRecord| record.key.len() + record.value.as_ref().map_or(0, Vec::len);
        loop {
            let mut bytes = 0;
            let fitting = records.iter().take_while(|record| {
                bytes += size(record);
                bytes <= LARGEST_BATCH
            });
            let (batch, rest) = records.split_at(fitting.count().max(1));
            let first = self.log.append(batch)?;
            if rest.is_empty() {
                return Ok(first + batch.len() as i64 - 1);
            }
            records = rest;
        }
    }

    /// Reads on for as long as this process lives, so that it knows at any time how long a holder has been silent.
    pub(crate) fn keep_watching(self: &Arc<Self>) -> Result<(), TopicError> {
        if self.is_watched.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let topic = Arc::downgrade(self);
        self.log.repeat(BEAT_INTERVAL, Box::new(move || topic.upgrade().map(|it| it.read(|_| ())).is_some()))
    }

    /// Waits until the holder is heard, or has been silent for `patience`. `vacant` is a lock that no other
    /// process has, so a holder that held it is dead.
    pub(crate) fn holding(
        &self,
        kind: LeaseKind,
        vacant: Option<&LockId>,
        patience: Duration,
    ) -> Result<Holding, TopicError> {
        self.await_holding(kind, vacant, patience).map(|(holding, _)| holding)
    }

    /// As last read, if that was just now. It never waits.
    pub(crate) fn last_holding(&self, kind: LeaseKind, vacant: Option<&LockId>) -> Option<Holding> {
        let reader = self.reader.try_lock().ok()?;
        let is_fresh = reader.failure.is_none() && self.log.now() - reader.read_at? <= LONGEST_GAP;
        is_fresh.then(|| reader.holding(kind, vacant))
    }

    /// Gives the lease, or its live holder. `own` is the lock that this process holds beside it.
    pub(crate) fn claim(
        self: &Arc<Self>,
        kind: LeaseKind,
        own: Option<LockId>,
    ) -> Result<Result<Lease, Tenure>, TopicError> {
        const MOST_TRIES: usize = 20;
        for _ in 0..MOST_TRIES {
            let offset = match self.await_holding(kind, own.as_ref(), LEASE_TIME)? {
                (Holding::Alive(tenure) | Holding::Silent(tenure, _), _) => return Ok(Err(tenure)),
                (Holding::Free | Holding::Dead(_), end) => end,
            };
            let (key, sent_at) = (Key::Claim { lease: kind, offset, id: fastrand::u64(..) }, self.log.now());
            if self.log.append(&[key.with(&Claimant { holder: self.me.clone(), lock: own.clone() })])? == offset {
                return Lease::begin(Arc::clone(self), kind, (offset, key), sent_at).map(Ok);
            }
        }
        Err(TopicError::Unavailable("something else writes to it without a pause".to_owned()))
    }

    pub(crate) fn run(&self) -> Result<Option<RunCopy>, TopicError> {
        self.read(|view| RunCopy::newest(&view.messages(LeaseKind::Run)))?
    }

    /// The run that a holder drove, even if it has ended since [`Topic::keep_deleted`] was turned on.
    pub(crate) fn run_of(&self, holder: &Tenure) -> Result<Option<RunCopy>, TopicError> {
        self.read(|view| {
            let mut messages = view.messages(LeaseKind::Run);
            messages.retain(|it| it.term == holder.term && it.kind != MessageKind::Remainder);
            RunCopy::newest(&messages)
        })?
    }

    pub(crate) fn keep_deleted(&self, keeps: bool) {
        let mut reader = self.locked();
        if !keeps {
            reader.view = View::default();
        }
        reader.view.keeps_deleted = keeps;
    }

    pub(crate) fn memory(&self) -> Result<Option<Memory>, TopicError> {
        self.read(|view| view.messages(LeaseKind::Passes).last().map(|it| unpack(&it.parts)).transpose())?
    }

    pub(crate) fn pause(&self) -> Result<Option<Pause>, TopicError> {
        self.read(View::pause)
    }

    pub(crate) fn set_pause(&self, pause: Option<&Pause>) -> Result<(), TopicError> {
        self.append(&[Key::Pause.with(&pause)]).map(drop)
    }

    pub(crate) fn ask(&self, holder: &Tenure, ask: Ask) -> Result<(), TopicError> {
        self.append(&[Key::Request { term: holder.term, id: fastrand::u64(..) }.with(&ask)]).map(drop)
    }

    /// With the offset up to which that holds.
    fn await_holding(
        &self,
        kind: LeaseKind,
        vacant: Option<&LockId>,
        patience: Duration,
    ) -> Result<(Holding, i64), TopicError> {
        // Reads that are too slow for any silence to count must not make this wait for ever.
        let deadline = self.log.now() + 3 * patience;
        loop {
            let reader = self.caught_up()?;
            let (holding, end) = (reader.holding(kind, vacant), reader.view.end.unwrap_or(0));
            drop(reader);
            match holding {
                Holding::Silent(_, length) if length < patience && self.log.now() < deadline => self.log.sleep(POLL),
                holding => return Ok((holding, end)),
            }
        }
    }

    fn caught_up(&self) -> Result<MutexGuard<'_, Reader>, TopicError> {
        let mut reader = self.locked();
        if let Some((then, error)) = &reader.failure
            && self.log.now() < *then + pause_after(error)
        {
            return Err(error.clone());
        }
        if reader.read_at.is_some_and(|then| self.log.now() - then > LONGEST_ABSENCE) {
            reader.start_anew();
        }
        let outcome = self.read_pages(&mut reader.view).or_else(|error| match error {
            TopicError::Truncated => {
                reader.start_anew();
                self.read_pages(&mut reader.view)
            }
            error => Err(error),
        });
        match &outcome {
            Ok(()) => reader.note_read(self.log.now()),
            Err(error) => reader.failure = Some((self.log.now(), error.clone())),
        }
        outcome.map(|()| reader)
    }

    fn read_pages(&self, view: &mut View) -> Result<(), TopicError> {
        for _ in 0..MOST_PAGES {
            let page = self.log.read(view.end)?;
            let is_last = page.next >= page.high_watermark;
            view.add(page)?;
            if is_last {
                return Ok(());
            }
        }
        Err(TopicError::Unfit("holds far more than Ballast writes".to_owned()))
    }

    fn locked(&self) -> MutexGuard<'_, Reader> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reader {
    fn start_anew(&mut self) {
        let keeps_deleted = self.view.keeps_deleted;
        *self = Self::default();
        self.view.keeps_deleted = keeps_deleted;
    }

    fn note_read(&mut self, ended: Duration) {
        let gap =
            self.read_at.filter(|_| self.failure.is_none()).map(|then| ended - then).filter(|&gap| gap <= LONGEST_GAP);
        for kind in [LeaseKind::Run, LeaseKind::Passes] {
            let (before, Some(tenure)) = (self.silences.remove(&kind), self.view.tenure(kind)) else { continue };
            let silence = match before {
                Some(it) if it.since_offset == tenure.heard_at => Silence {
                    length: it.length + gap.unwrap_or_default(),
                    is_whole: it.is_whole && gap.is_some(),
                    ..it
                },
                _ => Silence { since_offset: tenure.heard_at, length: Duration::ZERO, is_whole: gap.is_some() },
            };
            self.silences.insert(kind, silence);
        }
        (self.read_at, self.failure) = (Some(ended), None);
    }

    fn holding(&self, kind: LeaseKind, vacant: Option<&LockId>) -> Holding {
        let Some((tenure, silence)) = self.view.tenure(kind).zip(self.silences.get(&kind)) else {
            return Holding::Free;
        };
        if silence.length >= LEASE_TIME || vacant.is_some_and(|lock| tenure.claimant.lock.as_ref() == Some(lock)) {
            Holding::Dead(tenure)
        } else if silence.is_whole && silence.length < LONGEST_QUIET {
            Holding::Alive(tenure)
        } else {
            Holding::Silent(tenure, silence.length)
        }
    }
}

/// For this long a failed read stands for the next.
fn pause_after(error: &TopicError) -> Duration {
    match error {
        TopicError::Missing | TopicError::Truncated => Duration::ZERO,
        // The threads that have waited for one read that hung must not each make another.
        TopicError::Unavailable(_) => POLL,
        // A broker logs every denied request.
        _ => Duration::from_secs(60),
    }
}
