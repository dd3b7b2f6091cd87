//! What the topic's records amount to. It is the same before and after compaction.

use std::collections::BTreeMap;

use ballast_kafka::LogPage;
use ballast_store::Pause;
use serde::de::DeserializeOwned;

use super::TopicError;
use super::format::{Ask, Beat, Claimant, Key, LeaseKind, MessageKind, Term};

#[derive(Debug, Default)]
pub(super) struct View {
    topic_id: u128,
    /// The next offset to read. None before the first page.
    pub end: Option<i64>,
    /// The last offset and value of each key.
    records: BTreeMap<Key, (i64, Vec<u8>)>,
    /// For a reader that wants a run's last records, which its holder deletes at once.
    pub keeps_deleted: bool,
}

/// A lease that has not been released.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tenure {
    pub(super) term: Term,
    pub claimant: Claimant,
    pub beat: Beat,
    /// The offset of its last beat, or else of its claim.
    pub(super) heard_at: i64,
}

/// One that is whole, and that landed while its writer held the lease.
#[derive(Debug)]
pub(super) struct Message<'a> {
    pub kind: MessageKind,
    pub term: Term,
    pub serial: u64,
    pub parts: Vec<&'a [u8]>,
}

impl Tenure {
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.term == other.term
    }
}

impl View {
    /// If it fails, the view is as it was, or must be read anew after `Truncated`.
    pub(super) fn add(&mut self, page: LogPage) -> Result<(), TopicError> {
        if self.end.is_some() && self.topic_id != page.topic_id {
            return Err(TopicError::Truncated);
        }
        let keys = page.records.iter().map(|(_, it)| Key::parse(&it.key)).collect::<Result<Vec<_>, _>>()?;
        for (key, (offset, record)) in keys.into_iter().zip(page.records) {
            match (key, record.value) {
                (Some(key), Some(value)) => drop(self.records.insert(key, (offset, value))),
                (Some(key), None) if !self.keeps_deleted => drop(self.records.remove(&key)),
                _ => {}
            }
        }
        (self.topic_id, self.end) = (page.topic_id, Some(page.next));
        Ok(())
    }

    /// The claims that count, oldest first.
    pub(super) fn claims(&self, kind: LeaseKind) -> impl DoubleEndedIterator<Item = (Term, Key)> {
        self.records.iter().filter_map(move |(&key, &(landed, _))| match key {
            Key::Claim { lease, offset, .. } if lease == kind && offset == landed => Some((offset, key)),
            _ => None,
        })
    }

    pub(super) fn last_claimant(&self, kind: LeaseKind) -> Option<Claimant> {
        self.value(self.claims(kind).next_back()?.1)
    }

    pub(super) fn tenure(&self, lease: LeaseKind) -> Option<Tenure> {
        let (term, claim) = self.claims(lease).next_back()?;
        let beat = Key::Beat { lease, term };
        (!self.records.contains_key(&Key::Release { lease, term })).then(|| Tenure {
            term,
            claimant: self.value(claim).unwrap_or_default(),
            beat: self.value(beat).unwrap_or_default(),
            heard_at: self.records.get(&beat).map_or(term, |&(offset, _)| offset),
        })
    }

    pub(super) fn pause(&self) -> Option<Pause> {
        self.value::<Option<Pause>>(Key::Pause)?.map(|pause| Pause { is_shared: true, ..pause })
    }

    /// Those to one holder that came after an offset, in order.
    pub(super) fn requests(&self, to: Term, after: i64) -> BTreeMap<i64, Ask> {
        let new = self
            .records
            .iter()
            .filter(|&(key, &(offset, _))| matches!(key, Key::Request { term, .. } if *term == to) && offset > after);
        new.filter_map(|(&key, &(offset, _))| Some((offset, self.value(key)?))).collect()
    }

    /// Oldest first.
    pub(super) fn messages(&self, lease: LeaseKind) -> Vec<Message<'_>> {
        let terms: Vec<Term> = self.claims(lease).map(|(term, _)| term).collect();
        let mut found = BTreeMap::<_, Vec<&[u8]>>::new();
        for (key, (offset, value)) in &self.records {
            if let Key::Part { message, term, serial, parts, .. } = *key
                && message.lease() == lease
                && terms.iter().rfind(|&term| term < offset) == Some(&term)
            {
                found.entry((term, serial, message, parts)).or_default().push(value);
            }
        }
        let whole = found.into_iter().filter(|((.., count), parts)| *count == parts.len());
        whole.map(|((term, serial, kind, _), parts)| Message { kind, term, serial, parts }).collect()
    }

    /// What the holder of `own` may delete. Claims come last, since they tell which of the others count.
    pub(super) fn obsolete(&self, lease: LeaseKind, own: Term, heard: i64) -> Vec<Key> {
        let messages = self.messages(lease);
        let base = messages.iter().rfind(|it| it.kind != MessageKind::Journal).map(|it| (it.term, it.serial));
        // The claim after the base's is what makes that holder's late records void.
        let successor = base.and_then(|(base, _)| self.claims(lease).map(|it| it.0).find(|&term| term > base));
        let is_needed = |key: Key, landed: i64, term: Term| match key {
            Key::Claim { .. } => term == landed && [Some(own), base.map(|it| it.0), successor].contains(&Some(term)),
            // The rest of an own message may yet land, and make it the base.
            Key::Part { serial, .. } => match base {
                Some((base, first)) if base == term => serial >= first,
                _ => term == own,
            },
            Key::Request { .. } => term == own && landed > heard,
            _ => term == own,
        };
        let is_obsolete = |key: Key, landed: i64| {
            key.lease().is_some_and(|(kind, term)| kind == lease && term <= own && !is_needed(key, landed, term))
        };
        let mut keys: Vec<Key> =
            self.records.iter().filter(|&(&key, &(landed, _))| is_obsolete(key, landed)).map(|(&key, _)| key).collect();
        keys.sort_by_key(|key| matches!(key, Key::Claim { .. }));
        keys
    }

    fn value<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        serde_json::from_slice(&self.records.get(&key)?.1).ok()
    }
}

#[cfg(test)]
mod tests {
    use ballast_kafka::LogRecord;

    use super::super::format::pack;
    use super::*;

    const RUN: LeaseKind = LeaseKind::Run;

    fn claim(offset: i64, id: u64) -> LogRecord {
        Key::Claim { lease: RUN, offset, id }.with(&Claimant::default())
    }

    fn message(kind: MessageKind, term: Term, serial: u64) -> LogRecord {
        pack(kind, term, serial, &()).remove(0)
    }

    fn view_of(records: impl IntoIterator<Item = (i64, LogRecord)>) -> View {
        let mut view = View::default();
        view.add(LogPage { records: records.into_iter().collect(), ..LogPage::default() }).unwrap();
        view
    }

    fn gist(view: &View) -> (Option<Term>, Vec<(Term, u64)>) {
        (view.tenure(RUN).map(|it| it.term), view.messages(RUN).iter().map(|it| (it.term, it.serial)).collect())
    }

    #[test]
    fn a_claim_that_another_record_came_before_is_void() {
        let beat = Key::Beat { lease: RUN, term: 0 }.with(&Beat::default());
        assert_eq!(gist(&view_of((0..).zip([claim(0, 1), claim(0, 2), beat, claim(2, 3)]))).0, Some(0));
    }

    #[test]
    fn a_replaced_holders_late_records_stay_void_through_clean_up_and_compaction() {
        let mut log = vec![
            claim(0, 1),
            message(MessageKind::Run, 0, 1),
            claim(2, 2),
            message(MessageKind::Journal, 0, 2),
            claim(4, 3),
            message(MessageKind::Run, 2, 1),
            claim(6, 4),
        ];
        let expected = (Some(6), vec![(0, 1)]);
        let obsolete = view_of((0..).zip(log.clone())).obsolete(RUN, 6, 0);
        assert_eq!(obsolete.len(), 2);
        for key in obsolete {
            log.push(key.tombstone());
            assert_eq!(gist(&view_of((0..).zip(log.clone()))), expected);
        }
        let is_last = |(at, it): &(i64, LogRecord)| log[*at as usize + 1..].iter().all(|later| later.key != it.key);
        assert_eq!(gist(&view_of((0..).zip(log.clone()).filter(is_last))), expected);
    }
}
