//! Tells whether a copy is gaining on its leader.
//!
//! Each replica deletes and compacts on its own timer, so the gap between two sizes can widen while the copy fetches
//! steadily. Only rises count here: the copy's are what it fetched, and the leader's what was written.

use ballast_model::{BrokerId, Bytes};

/// One look at some copies of a partition, summed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sizes {
    pub leader: Option<BrokerId>,
    pub copies: usize,
    pub whole: Bytes,
    pub held: Bytes,
}

#[derive(Debug, Default, Clone)]
pub(crate) struct CopyProgress {
    last: Option<Sizes>,
    /// How much more must be fetched than written before the copy is closer than it has ever been.
    setback: Bytes,
    least_gap: Option<Bytes>,
}

impl CopyProgress {
    /// Returns whether it is closer to its end than ever.
    pub(crate) fn see(&mut self, sizes: Sizes) -> bool {
        let gap = sizes.whole.saturating_sub(sizes.held);
        let is_narrowest = self.least_gap.is_none_or(|least| gap < least);
        if is_narrowest {
            self.least_gap = Some(gap);
        }
        let Some(last) = self.last.replace(sizes).filter(|last| last.copies == sizes.copies) else {
            return is_narrowest;
        };
        let fetched = sizes.held.saturating_sub(last.held);
        // Another leader's log has another size.
        if last.leader == sizes.leader {
            self.setback += sizes.whole.saturating_sub(last.whole);
        }
        let has_gained = fetched > self.setback;
        self.setback = self.setback.saturating_sub(fetched);
        has_gained || is_narrowest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gains<const N: usize>(looks: [(u64, u64); N]) -> Vec<bool> {
        let mut copy_progress = CopyProgress::default();
        let sizes = |(whole, held)| Sizes { leader: None, copies: 1, whole: Bytes(whole), held: Bytes(held) };
        looks.into_iter().map(|look| copy_progress.see(sizes(look))).skip(1).collect()
    }

    #[test]
    fn a_copy_that_deletes_after_its_leader_is_still_gaining() {
        assert_eq!(gains([(900, 500), (600, 510), (600, 210), (602, 220), (604, 230)]), [true, false, true, true]);
    }

    #[test]
    fn a_copy_that_is_outrun_or_stands_still_is_not() {
        assert_eq!(gains([(900, 100), (920, 110), (940, 135), (940, 135)]), [false; 3]);
    }
}
