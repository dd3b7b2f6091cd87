//! Decodes what a broker sent, and refuses a count that the bytes cannot hold.
//!
//! The codec reserves room for as many entries as an array claims, and a failed allocation aborts the process. It
//! reads every count through the buffer that it is given, so the check is made there, for any message at any depth.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::ByteBuf;

use crate::Fault;

/// A varint may also be a field's tag, which the bytes left do not bound. Vendors number theirs from 10,000, and room
/// for this many entries does no harm.
const LARGEST_TAG: u64 = 1 << 16;
const LONGEST_VARINT_BYTES: usize = 5;

/// For a message in a flexible version, whose counts are all varints. Consumes it from `bytes`.
pub(crate) fn flexible<M: Decodable>(bytes: &mut Bytes, version: i16) -> Result<M, Fault> {
    M::decode(&mut Checked { bytes, caps_integers: false }, version).map_err(Fault::damaged)
}

/// For a message in any version. Consumes it from `bytes`.
///
/// A 32-bit count cannot be told from any other number, so a trial comes first, with each capped at one more than the
/// bytes left. That does no harm to a number, but fails as a count, since every entry takes a byte.
pub(crate) fn any<M: Decodable>(bytes: &mut Bytes, version: i16) -> Result<M, Fault> {
    M::decode(&mut Checked { bytes: &mut bytes.clone(), caps_integers: true }, version).map_err(Fault::damaged)?;
    flexible(bytes, version)
}

struct Checked<'a> {
    bytes: &'a mut Bytes,
    caps_integers: bool,
}

impl Buf for Checked<'_> {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }

    /// The codec reads varints this way, and booleans, which pass for small ones.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let (claimed, available) = (varint_at(self.bytes), self.remaining());
        if claimed > LARGEST_TAG.max(available as u64) {
            return Err(TryGetError { requested: usize::try_from(claimed).unwrap_or(usize::MAX), available });
        }
        self.bytes.try_get_u8()
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let number = self.bytes.try_get_i32()?;
        let cap = i32::try_from(self.remaining() + 1).unwrap_or(i32::MAX);
        Ok(if self.caps_integers { number.min(cap) } else { number })
    }
}

impl ByteBuf for Checked<'_> {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.split_to(size)
    }
}

fn varint_at(bytes: &[u8]) -> u64 {
    let mut value = 0;
    for (position, byte) in bytes.iter().take(LONGEST_VARINT_BYTES).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte & 0x80 == 0 {
            break;
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::DescribeLogDirsResponse;
    use kafka_protocol::messages::describe_log_dirs_response::{
        DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
    };
    use kafka_protocol::protocol::Encodable;

    use super::*;

    /// Three arrays deep, with numbers far larger than the reply.
    fn reply() -> DescribeLogDirsResponse {
        let partition = DescribeLogDirsPartition::default().with_partition_index(i32::MAX).with_partition_size(-1);
        let topic = DescribeLogDirsTopic::default().with_partitions(vec![partition]);
        let dir = DescribeLogDirsResult::default().with_topics(vec![topic]);
        DescribeLogDirsResponse::default().with_throttle_time_ms(i32::MAX).with_results(vec![dir])
    }

    fn encoded(reply: &DescribeLogDirsResponse, version: i16) -> Vec<u8> {
        let mut bytes = Vec::new();
        reply.encode(&mut bytes, version).unwrap();
        bytes
    }

    #[test]
    fn large_numbers_and_a_vendors_tag_come_through() {
        let tagged = reply().with_unknown_tagged_field(10_000, Bytes::from_static(b"x"));
        for (sent, version) in [(reply(), 1), (tagged, 4)] {
            assert_eq!(any::<DescribeLogDirsResponse>(&mut encoded(&sent, version).into(), version).unwrap(), sent);
        }
    }

    #[test]
    fn a_huge_count_is_refused_at_every_depth() {
        let (fixed, varint): (&[u8], &[u8]) = (&[0x7f, 0xff, 0xff, 0xff], &[0xff, 0xff, 0xff, 0xff, 0x0f]);
        for (version, one, huge, counts) in [(1, &[0, 0, 0, 1][..], fixed, [4, 12, 18]), (2, &[2], varint, [4, 8, 10])]
        {
            for at in counts {
                let mut bytes = encoded(&reply(), version);
                assert_eq!(bytes.splice(at..at + one.len(), huge.iter().copied()).collect::<Vec<_>>(), one);
                let decoded = any::<DescribeLogDirsResponse>(&mut bytes.into(), version);
                assert!(matches!(decoded, Err(Fault::Damaged(_))), "version {version}, byte {at}");
            }
        }
    }
}
