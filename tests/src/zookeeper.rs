//! Reads what Kafka 2.4 hides from its clients, such as throttle rates, out of ZooKeeper.
//!
//! Tests poll for them, which the seconds that a stock tool takes to start would not allow.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::recipe::BrokerId;
use crate::wait::PATIENCE;

const GET_DATA: i32 = 4;
const NO_NODE: i32 = -101;
/// A reply starts with the request's number and a transaction id. Then come the error, the data's length and the data.
const ERROR_AT: usize = 12;

/// A broker's own run-time setting, if it has one.
pub(crate) fn broker_setting(zookeeper: SocketAddr, broker: BrokerId, key: &str) -> Result<Option<String>> {
    let Some(node) = read_node(zookeeper, &format!("/config/brokers/{broker}"))? else { return Ok(None) };
    Ok(serde_json::from_slice::<Value>(&node)?["config"][key].as_str().map(str::to_owned))
}

/// Whether a move that Kafka 2.4's own tool began has yet to end.
pub(crate) fn has_reassignment(zookeeper: SocketAddr) -> Result<bool> {
    Ok(read_node(zookeeper, "/admin/reassign_partitions")?.is_some())
}

fn read_node(zookeeper: SocketAddr, path: &str) -> Result<Option<Vec<u8>>> {
    let mut stream = TcpStream::connect(zookeeper)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    // A new session: no protocol version or last transaction, a timeout, and no id or password.
    exchange(&mut stream, &[&[0; 12][..], &10_000_i32.to_be_bytes(), &[0; 12]].concat())?;
    let header = [1, GET_DATA, path.len().try_into()?].map(i32::to_be_bytes).concat();
    let reply = exchange(&mut stream, &[&header, path.as_bytes(), &[0]].concat())?;
    let bytes = |at: usize, count: usize| reply.get(at..at + count).context("ZooKeeper's reply is cut short");
    let number = |at| anyhow::Ok(i32::from_be_bytes(bytes(at, 4)?.try_into()?));
    let error = number(ERROR_AT)?;
    if error == NO_NODE {
        return Ok(None);
    }
    ensure!(error == 0, "ZooKeeper answers error {error} for {path}");
    Ok(Some(bytes(ERROR_AT + 8, number(ERROR_AT + 4)?.try_into()?)?.to_vec()))
}

fn exchange(stream: &mut TcpStream, request: &[u8]) -> Result<Vec<u8>> {
    stream.write_all(&[&u32::try_from(request.len())?.to_be_bytes(), request].concat())?;
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut reply = vec![0; u32::from_be_bytes(length).try_into()?];
    stream.read_exact(&mut reply)?;
    Ok(reply)
}
