//! A lease that this process holds: it is renewed every second, and each renewal carries what is new.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ballast_autopilot::Memory;
use ballast_executor::Standing;
use ballast_kafka::LogRecord;
use ballast_store::{Entry, Holder};

use super::copy::JournalPart;
use super::format::{Ask, Beat, Key, LeaseKind, MessageKind, Term, pack};
use super::{BEAT_INTERVAL, Checkpoint, LEASE_TIME, Topic, TopicError};

/// The last third of a lease is left for a request to be sent in.
const TRUSTED_FOR: Duration = Duration::from_secs(LEASE_TIME.as_secs() / 3 * 2);
/// The guard waits for no renewal for this long after one began that failed. Two of them take less, even if Kafka hangs.
const DOUBTED_FOR: Duration = Duration::from_secs(20);

/// It is released when dropped.
pub struct Lease(Arc<Shared>);

struct Shared {
    topic: Arc<Topic>,
    kind: LeaseKind,
    term: Term,
    claim: Key,
    /// Held for a whole renewal, which may take seconds.
    writer: Mutex<Writer>,
    /// Never held for long.
    status: Mutex<Status>,
}

#[derive(Default)]
struct Writer {
    serial: u64,
    /// The run that it publishes, and how many of its entries the topic has. None until it has the job.
    run: Option<Checkpoint>,
    sent: Option<usize>,
    memory: Option<Memory>,
}

#[derive(Default)]
struct Status {
    trusted_until: Duration,
    /// When the last renewal began, if it failed.
    failure: Option<(Duration, TopicError)>,
    successor: Option<Holder>,
    is_released: bool,
    /// Entries that the writer has yet to take, and whether it has anything that the topic lacks.
    entries: Vec<Entry>,
    is_behind: bool,
    beat: Beat,
    requests: VecDeque<Ask>,
    /// The offset of the last request that it has taken.
    heard: i64,
}

impl Lease {
    pub(super) fn begin(
        topic: Arc<Topic>,
        kind: LeaseKind,
        (term, claim): (Term, Key),
        sent_at: Duration,
    ) -> Result<Self, TopicError> {
        let status = Mutex::new(Status { trusted_until: sent_at + TRUSTED_FOR, ..Status::default() });
        let lease = Self(Arc::new(Shared { topic, kind, term, claim, writer: Mutex::default(), status }));
        let shared = Arc::downgrade(&lease.0);
        let renew = move || shared.upgrade().is_some_and(|it| it.renew(&mut locked(&it.writer)));
        lease.0.topic.log.repeat(BEAT_INTERVAL, Box::new(renew))?;
        Ok(lease)
    }

    pub(crate) fn topic(&self) -> &Topic {
        &self.0.topic
    }

    /// From now on the topic has this run, and gets what is given to [`Lease::record`].
    pub(crate) fn publish(&self, run: Checkpoint) {
        let mut writer = locked(&self.0.writer);
        (writer.run, writer.sent) = (Some(run), None);
        let mut status = self.status();
        (status.entries, status.is_behind) = (Vec::new(), true);
    }

    pub(crate) fn record(&self, entries: impl Iterator<Item = Entry>) {
        self.status().entries.extend(entries);
    }

    pub(crate) fn remember(&self, memory: Memory) {
        let mut writer = locked(&self.0.writer);
        writer.memory = Some(memory);
        self.0.renew(&mut writer);
    }

    /// Leaves only the remainder of the run that it publishes, if that has ended.
    /// Returns whether the topic has heard all.
    pub(crate) fn conclude(&self) -> bool {
        let mut writer = locked(&self.0.writer);
        self.0.renew(&mut writer);
        let has_heard = !self.status().is_behind;
        if let Some(run) = writer.run.take_if(|run| run.kind() == MessageKind::Run && run.is_finished()) {
            (writer.run, writer.sent) = (Some(run.into_remainder()), None);
            self.0.renew(&mut writer);
        }
        has_heard
    }

    pub(crate) fn change_beat(&self, change: impl FnOnce(&mut Beat)) {
        change(&mut self.status().beat);
    }

    pub(crate) fn next_request(&self) -> Option<Ask> {
        self.status().requests.pop_front()
    }

    /// It goes to the topic only if it has news for it, or has not been there lately.
    pub(crate) fn standing(&self) -> Standing {
        self.known_standing().unwrap_or_else(|| {
            let mut writer = locked(&self.0.writer);
            self.known_standing().unwrap_or_else(|| {
                self.0.renew(&mut writer);
                self.known_standing().unwrap_or_else(|| doubt(&TopicError::Unavailable("it is too slow".to_owned())))
            })
        })
    }

    /// The same, after a renewal of its own.
    pub(crate) fn fresh_standing(&self) -> Standing {
        self.0.renew(&mut locked(&self.0.writer));
        let failure = self.status().failure.as_ref().map(|(_, error)| doubt(error));
        failure.unwrap_or_else(|| self.standing())
    }

    /// One that cannot be released runs out.
    fn release(&self) {
        let _no_renewal = locked(&self.0.writer);
        let mut status = self.status();
        if !std::mem::replace(&mut status.is_released, true) && status.successor.is_none() {
            drop(status);
            self.0.clean_up(Some(Key::Release { lease: self.0.kind, term: self.0.term }.with(&())));
        }
    }

    fn known_standing(&self) -> Option<Standing> {
        let (status, now) = (self.status(), self.0.topic.log.now());
        match (&status.successor, &status.failure) {
            (Some(successor), _) => Some(Standing::Replaced(successor.to_string())),
            _ if now < status.trusted_until && status.entries.is_empty() && !status.is_behind => Some(Standing::Holds),
            (_, Some((began, error))) if now < *began + DOUBTED_FOR => Some(doubt(error)),
            _ => None,
        }
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        locked(&self.0.status)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}

impl Shared {
    /// Returns false once the lease is over.
    fn renew(&self, writer: &mut Writer) -> bool {
        let is_over = |status: &Status| status.is_released || status.successor.is_some();
        if is_over(&locked(&self.status)) {
            return false;
        }
        let began = self.topic.log.now();
        let outcome = self.write(writer, began);
        let mut status = locked(&self.status);
        status.failure = outcome.err().map(|error| (began, error));
        !is_over(&status)
    }

    fn write(&self, writer: &mut Writer, began: Duration) -> Result<(), TopicError> {
        let (entries, is_trusted) = {
            let mut status = locked(&self.status);
            status.is_behind |= !status.entries.is_empty();
            (std::mem::take(&mut status.entries), began < status.trusted_until)
        };
        writer.run.iter_mut().for_each(|run| run.entries.extend_from_slice(&entries));
        // A process that was suspended or cut off writes nothing before it has looked.
        if !is_trusted && !self.confirm(None)? {
            return Ok(());
        }
        let has_new_base = writer.memory.is_some() || writer.run.is_some() && writer.sent.is_none();
        let mut records = writer.news(self.term);
        records.push(Key::Beat { lease: self.kind, term: self.term }.with(&locked(&self.status).beat));
        let sent_at = self.topic.log.now();
        if !self.confirm(Some(self.topic.append(&records)?))? {
            return Ok(());
        }
        (writer.sent, writer.memory) = (writer.run.as_ref().map(|run| run.entries.len()), None);
        let mut status = locked(&self.status);
        (status.trusted_until, status.is_behind) = (sent_at + TRUSTED_FOR, false);
        drop(status);
        if has_new_base {
            self.clean_up(None);
        }
        Ok(())
    }

    /// Deletes what no reader needs, and then writes `last`. What stays is deleted by a later holder.
    fn clean_up(&self, last: Option<LogRecord>) {
        let heard = locked(&self.status).heard;
        let Ok(obsolete) = self.topic.read(|view| view.obsolete(self.kind, self.term, heard)) else { return };
        let records: Vec<_> = obsolete.into_iter().map(Key::tombstone).chain(last).collect();
        if !records.is_empty() {
            let _ = self.topic.append(&records);
        }
    }

    /// Reads past an offset, and takes the requests. Returns false if it has been replaced.
    fn confirm(&self, written: Option<i64>) -> Result<bool, TopicError> {
        self.topic.read(|view| {
            let mut status = locked(&self.status);
            // A new leader shows what it has only once its followers have fetched it.
            if view.end <= written {
                return Err(TopicError::Unavailable("its leader has changed".to_owned()));
            }
            if view.claims(self.kind).next_back() != Some((self.term, self.claim)) {
                status.successor = Some(view.last_claimant(self.kind).unwrap_or_default().holder);
                return Ok(false);
            }
            for (offset, ask) in view.requests(self.term, status.heard) {
                status.heard = offset;
                if ask != Ask::Release || status.beat.only_guards {
                    status.requests.push_back(ask);
                }
            }
            Ok(true)
        })?
    }
}

impl Writer {
    fn news(&mut self, term: Term) -> Vec<LogRecord> {
        self.serial += 1;
        match (&self.run, self.sent, &self.memory) {
            (Some(run), None, _) => pack(run.kind(), term, self.serial, run),
            (Some(run), Some(from), _) if from < run.entries.len() => pack(
                MessageKind::Journal,
                term,
                self.serial,
                &JournalPart { from, entries: run.entries[from..].to_vec() },
            ),
            (.., Some(memory)) => pack(MessageKind::Memory, term, self.serial, memory),
            _ => Vec::new(),
        }
    }
}

pub(crate) fn doubt(error: &TopicError) -> Standing {
    Standing::InDoubt(format!("the lease is in doubt, since {error}"))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
