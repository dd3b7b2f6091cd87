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
const REST_AFTER_FAILURE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    /// Fewer, so that one machine cannot lock the others out.
    pub connections_per_address: usize,
    /// How long a connection lasts unless its [`Pass`] is granted.
    pub probation: Duration,
}

pub struct Door {
    listener: TcpListener,
    limits: Limits,
    guests: Vec<Weak<IpAddr>>,
}

/// A connection, which counts against the limits until it is dropped.
pub struct Guest {
    stream: TcpStream,
    _seat: Arc<IpAddr>,
    probation: Pin<Box<Sleep>>,
    pass: Pass,
}

/// Lets a connection stay.
#[derive(Clone, Default)]
pub struct Pass(Arc<AtomicBool>);

impl Pass {
    pub fn grant(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Door {
    pub fn new(listener: TcpListener, limits: Limits) -> Self {
        Self { listener, limits, guests: Vec::new() }
    }

    /// The next connection within the limits. Any other is closed at once.
    pub async fn next_guest(&mut self) -> (Guest, SocketAddr) {
        loop {
            let Ok((stream, peer)) = self.listener.accept().await else {
                sleep(REST_AFTER_FAILURE).await;
                continue;
            };
            if let Some(seat) = self.seat(peer.ip()) {
                let _ = stream.set_nodelay(true);
                let probation = Box::pin(sleep(self.limits.probation));
                return (Guest { stream, _seat: seat, probation, pass: Pass::default() }, peer);
            }
        }
    }

    fn seat(&mut self, address: IpAddr) -> Option<Arc<IpAddr>> {
        self.guests.retain(|guest| guest.strong_count() > 0);
        let same = self.guests.iter().filter_map(Weak::upgrade).filter(|guest| **guest == address).count();
        let has_room = self.guests.len() < self.limits.connections && same < self.limits.connections_per_address;
        has_room.then(|| Arc::new(address)).inspect(|seat| self.guests.push(Arc::downgrade(seat)))
    }
}

impl axum::serve::Listener for Door {
    type Io = Guest;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Guest, SocketAddr) {
        self.next_guest().await
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

impl Guest {
    fn stream(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        if !self.pass.0.load(Ordering::Relaxed) && self.probation.as_mut().poll(context).is_ready() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl Connected for Guest {
    type ConnectInfo = Pass;

    fn connect_info(&self) -> Pass {
        self.pass.clone()
    }
}

impl AsyncRead for Guest {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.get_mut().stream(context)?.poll_read(context, into)
    }
}

impl AsyncWrite for Guest {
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
    async fn seats_are_limited_in_all_and_for_each_address_and_come_free() {
        let limits = Limits { connections: 3, connections_per_address: 2, probation: Duration::ZERO };
        let mut door = Door::new(TcpListener::bind("127.0.0.1:0").await.unwrap(), limits);
        let mut seat = |host| door.seat([127, 0, 0, host].into());
        let seats = [1, 1, 1, 2, 3].map(&mut seat);
        assert_eq!(seats.each_ref().map(Option::is_some), [true, true, false, true, false]);
        drop(seats);
        assert!(seat(1).is_some());
    }
}
