//! Reads one reply, and tells a broker from whatever else may listen on a port.

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::security::fault_of_io;
use crate::{Denial, Fault};

const CORRELATION_ID_BYTES: usize = 4;

/// What a reply must look like.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Expected {
    pub(crate) correlation_id: i32,
    /// Until its first reply, the peer may be anything.
    pub(crate) first: bool,
}

impl Expected {
    fn largest_bytes(self) -> usize {
        /// The list of API versions takes under a kilobyte.
        const LARGEST_FIRST_BYTES: usize = 64 << 10;
        /// About ten times the metadata of a million partitions.
        const LARGEST_BYTES: usize = 512 << 20;
        if self.first { LARGEST_FIRST_BYTES } else { LARGEST_BYTES }
    }

    fn mismatch(self, start: [u8; 4], what: &str) -> Fault {
        match start {
            _ if !self.first => Fault::damaged(what),
            // An alert or a handshake record.
            [0x15 | 0x16, 0x03, ..] => Denial::NeedsTls.into(),
            _ => Fault::NotKafka(protocol_of(start)),
        }
    }
}

/// Returns the reply from its correlation id on.
pub(crate) async fn read(stream: &mut (impl AsyncRead + Unpin), expected: Expected) -> Result<Bytes, Fault> {
    let mut prefix = [0; 4];
    stream.read_exact(&mut prefix).await.map_err(fault_of_io)?;
    let length = u32::from_be_bytes(prefix) as usize;
    if !(CORRELATION_ID_BYTES..=expected.largest_bytes()).contains(&length) {
        return Err(expected.mismatch(prefix, &format!("it claims to be {length} bytes long")));
    }
    let correlation_id = stream.read_i32().await.map_err(|_| Fault::Closed)?;
    if correlation_id != expected.correlation_id {
        return Err(expected.mismatch(prefix, "it answers another request"));
    }
    // The buffer grows with what arrives, not with what the prefix claims.
    let mut reply = correlation_id.to_be_bytes().to_vec();
    let mut rest = stream.take((length - CORRELATION_ID_BYTES) as u64);
    rest.read_to_end(&mut reply).await.map_err(|_| Fault::Closed)?;
    if reply.len() == length { Ok(reply.into()) } else { Err(Fault::Closed) }
}

fn protocol_of(start: [u8; 4]) -> &'static str {
    match &start {
        b"HTTP" | [b'<', ..] => "HTTP",
        b"SSH-" => "SSH",
        // A SETTINGS or GOAWAY frame.
        [0, 0, _, 0x04 | 0x07] => "HTTP/2 (as an agent does)",
        _ => "some other protocol",
    }
}
