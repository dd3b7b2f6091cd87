//! Bounds a port's connections, in number and in time, so that none can use up the process's descriptors.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep};
use tonic::transport::server::Connected;

/// A process that is out of descriptors fails to accept at once, and would otherwise spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    /// Fewer, so that one machine cannot lock the others out.
    pub connections_per_address: usize,
    /// How long a connection lasts unless it is told to [`KeepOpen`].
    pub time_limit: Duration,
}

pub struct ConnectionLimiter {
    listener: TcpListener,
    limits: Limits,
    connections: Vec<Weak<IpAddr>>,
}

/// A connection, which counts against the limits until it is dropped.
pub struct Connection {
    stream: TcpStream,
    _slot: Arc<IpAddr>,
    time_limit: Pin<Box<Sleep>>,
    keep_open: KeepOpen,
}

/// Lets a connection stay.
#[derive(Clone, Default)]
pub struct KeepOpen(Arc<AtomicBool>);

impl KeepOpen {
    pub fn allow(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl ConnectionLimiter {
    pub fn new(listener: TcpListener, limits: Limits) -> Self {
        Self { listener, limits, connections: Vec::new() }
    }

    /// The next connection within the limits. Any other is closed at once.
    pub async fn next_connection(&mut self) -> (Connection, SocketAddr) {
        loop {
            let Ok((stream, peer)) = self.listener.accept().await else {
                sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            if let Some(slot) = self.slot(peer.ip()) {
                let _ = stream.set_nodelay(true);
                let time_limit = Box::pin(sleep(self.limits.time_limit));
                return (Connection { stream, _slot: slot, time_limit, keep_open: KeepOpen::default() }, peer);
            }
        }
    }

    fn slot(&mut self, address: IpAddr) -> Option<Arc<IpAddr>> {
        self.connections.retain(|connection| connection.strong_count() > 0);
        let same =
            self.connections.iter().filter_map(Weak::upgrade).filter(|connection| **connection == address).count();
        let has_room = self.connections.len() < self.limits.connections && same < self.limits.connections_per_address;
        has_room.then(|| Arc::new(address)).inspect(|slot| self.connections.push(Arc::downgrade(slot)))
    }
}

impl axum::serve::Listener for ConnectionLimiter {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        self.next_connection().await
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

impl Connection {
    fn stream(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        if !self.keep_open.0.load(Ordering::Relaxed) && self.time_limit.as_mut().poll(context).is_ready() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl Connected for Connection {
    type ConnectInfo = KeepOpen;

    fn connect_info(&self) -> KeepOpen {
        self.keep_open.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.get_mut().stream(context)?.poll_read(context, into)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().stream(context)?.poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn slots_are_limited_in_all_and_for_each_address_and_come_free() {
        let limits = Limits { connections: 3, connections_per_address: 2, time_limit: Duration::ZERO };
        let mut limiter = ConnectionLimiter::new(TcpListener::bind("127.0.0.1:0").await.unwrap(), limits);
        let mut slot = |host| limiter.slot([127, 0, 0, host].into());
        let slots = [1, 1, 1, 2, 3].map(&mut slot);
        assert_eq!(slots.each_ref().map(Option::is_some), [true, true, false, true, false]);
        drop(slots);
        assert!(slot(1).is_some());
    }
}
