//! Connects to whichever address of a name answers, so that one that is dead or hung hides no other.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::net::{TcpStream, ToSocketAddrs, lookup_host};
use tokio::time::{sleep, timeout};

/// How long an address is tried alone before the next joins it, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);

/// Returns the first greeting that succeeds, since a hung process or a proxy for a dead one still takes connections.
///
/// The outer error means that no address took a connection. The inner one is the first greeting's to fail. `limit` is
/// for the lookup and for each connection; `greet` must limit itself.
pub async fn connect<T, E, F: Future<Output = Result<T, E>>>(
    name: impl ToSocketAddrs,
    limit: Duration,
    greet: impl Fn(TcpStream) -> F,
) -> io::Result<Result<T, E>> {
    let addresses: Vec<SocketAddr> = within(limit, lookup_host(name)).await?.collect();
    let (mut untried, mut attempts) = (addresses.into_iter(), FuturesUnordered::new());
    let (mut unreachable, mut refusal) = (None, None);
    loop {
        attempts.extend(untried.next().map(|address| attempt(address, limit, &greet)));
        tokio::select! {
            ended = attempts.next() => match ended {
                Some(Ok(Ok(greeted))) => return Ok(Ok(greeted)),
                Some(Ok(Err(cause))) => refusal = refusal.or(Some(cause)),
                Some(Err(cause)) => unreachable = unreachable.or(Some(cause)),
                None => break,
            },
            () = sleep(HEAD_START), if untried.len() > 0 => {}
        }
    }
    refusal.map(Err).ok_or_else(|| unreachable.unwrap_or_else(|| io::Error::other("the name has no address")))
}

async fn attempt<F: Future>(
    address: SocketAddr,
    limit: Duration,
    greet: &impl Fn(TcpStream) -> F,
) -> io::Result<F::Output> {
    let stream = within(limit, TcpStream::connect(address)).await?;
    stream.set_nodelay(true)?;
    Ok(greet(stream).await)
}

async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let no_answer = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {limit:?}"));
    timeout(limit, step).await.map_err(no_answer)?
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    /// A port that refuses connections, or does whatever it is made to.
    fn port() -> (TcpSocket, SocketAddr) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        (socket, address)
    }

    async fn saying(bytes: &'static [u8]) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move { listener.accept().await.unwrap().0.write_all(bytes).await });
        address
    }

    /// Nothing but the test has a time limit.
    async fn first_byte(addresses: &[SocketAddr]) -> io::Result<io::Result<u8>> {
        let greeting = connect(addresses, Duration::MAX, |mut stream| async move { stream.read_u8().await });
        timeout(Duration::from_secs(60), greeting).await.expect("a hung address held up the rest")
    }

    #[tokio::test]
    async fn addresses_that_refuse_hang_or_hang_up_hide_no_good_one() {
        let ((_closed, refusing), (mute, silent), (full, dropping)) = (port(), port(), port());
        let (_mute, _full) = (mute.listen(8).unwrap(), full.listen(0).unwrap());
        // Once its queue is full, a listener drops packets as a dead machine does.
        let _queued = TcpStream::connect(dropping).await.unwrap();
        let addresses = [dropping, refusing, silent, saying(b"").await, saying(b"k").await];
        assert_eq!(first_byte(&addresses).await.unwrap().unwrap(), b'k');
    }

    #[tokio::test]
    async fn a_failed_greeting_says_more_than_a_refused_connection() {
        let (_closed, refusing) = port();
        assert_eq!(first_byte(&[refusing]).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
        let failure = first_byte(&[refusing, saying(b"").await]).await.unwrap().unwrap_err();
        assert_eq!(failure.kind(), io::ErrorKind::UnexpectedEof);
    }
}
