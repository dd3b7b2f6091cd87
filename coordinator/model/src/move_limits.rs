//! How many moves a run makes at a time. The executor keeps to this, and estimates and warnings go by it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Rate};

/// A limit that the operator gives counts every move. One that is left out counts only those that are not small.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MoveLimits {
    /// Copies that one broker sends at a time, and that it receives.
    pub moves_per_broker: Option<usize>,
    pub moves_in_cluster: Option<usize>,
}

impl MoveLimits {
    pub const LARGE_PER_BROKER: usize = 5;
    pub const LARGE_IN_CLUSTER: usize = 50;
    /// Brokers read no further metadata while they create a batch's logs, so a batch must take them seconds at most.
    pub const MOVES_PER_REQUEST: usize = 400;
    /// One batch copies while the next starts and the last is seen to end.
    pub const SMALL_IN_CLUSTER: usize = 3 * Self::MOVES_PER_REQUEST;
    /// The writes of this long count towards a move's size.
    pub const WRITES_COUNTED: Duration = Duration::from_secs(60);
    /// Copying less than this takes about as long as starting and watching the move does.
    const SMALL: Bytes = Bytes::mib(16);

    pub fn is_small(size: Bytes, writes: Rate) -> bool {
        size + writes.bytes_in(Self::WRITES_COUNTED) < Self::SMALL
    }

    /// What the small copies that share a throttle may have left between them. They all end late, so it is little.
    pub fn small_bytes_at_once(throttle: Rate) -> Bytes {
        throttle.bytes_in(Duration::from_secs(15)).min(Bytes(Self::SMALL.0 * Self::LARGE_PER_BROKER as u64))
    }
}
