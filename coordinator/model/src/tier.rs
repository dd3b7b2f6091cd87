//! A tiered partition's two sizes: what a new replica fetches, and what it grows to.

use serde::{Deserialize, Serialize};

use crate::{Broker, Bytes, Partition, Replica};

/// Where the leader of a tiered partition has its records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tier {
    /// The first record on its own disk.
    pub local_start_offset: i64,
    /// The first record that is not in remote storage yet.
    pub pending_upload_offset: i64,
    /// The high watermark.
    pub end_offset: i64,
}

impl Partition {
    pub fn is_tiered(&self) -> bool {
        self.tier.is_some() || self.tier_unread
    }

    /// The size that each replica comes to. A tiered one may have begun with only the newest records, and may lead
    /// already, so the largest replica shows what local retention keeps.
    pub fn grown_bytes(&self) -> Option<Bytes> {
        let leaders = self.copy_bytes()?;
        let others = if self.is_tiered() { &self.replicas[..] } else { &[] };
        Some(others.iter().filter_map(Replica::copy_bytes).fold(leaders, Bytes::max))
    }

    /// What a replica lacks of that size. One that is being added counts as a whole copy of the leader's.
    pub fn yet_to_grow(&self, replica: &Replica) -> Bytes {
        let lacking = || {
            let copied = self.copy_bytes().filter(|_| self.adding.contains(&replica.broker));
            Some(self.grown_bytes()?.saturating_sub(replica.copy_bytes().max(copied)?))
        };
        if self.is_tiered() { lacking().unwrap_or_default() } else { Bytes::ZERO }
    }

    /// Whether a new replica must learn of the remote segments before it can fetch. Kafka sends it there only if the
    /// leader's disk no longer has offset 0.
    pub fn needs_remote_state(&self) -> bool {
        self.tier.as_ref().is_some_and(|tier| tier.local_start_offset > 0)
    }

    /// Such a replica stays empty meanwhile.
    pub fn may_be_building_remote_state(&self, replica: &Replica) -> bool {
        self.needs_remote_state() && replica.log_bytes == Some(Bytes::ZERO) && !self.isr.contains(&replica.broker)
    }

    /// The offset at which a new replica on this broker begins, if it leaves out what is uploaded already.
    pub fn skips_to(&self, target: &Broker) -> Option<i64> {
        let tier = self.tier.as_ref().filter(|_| target.skips_uploaded && self.needs_remote_state())?;
        Some(tier.pending_upload_offset)
    }

    /// The part of the leader's log that such a replica does not fetch.
    pub fn skipped_bytes(&self, target: &Broker) -> Bytes {
        self.skips_to(target).and_then(|offset| self.local_bytes_before(offset)).unwrap_or_default()
    }

    /// What the leader's disk holds before an offset, with its records taken to be of one size.
    pub fn local_bytes_before(&self, offset: i64) -> Option<Bytes> {
        let (tier, size) = (self.tier.as_ref()?, self.copy_bytes()?);
        let records_before = |offset: i64| offset.saturating_sub(tier.local_start_offset).max(0) as u128;
        let (before, all) = (records_before(offset.min(tier.end_offset)), records_before(tier.end_offset));
        Some(Bytes((u128::from(size.0) * before / all.max(1)) as u64))
    }
}
