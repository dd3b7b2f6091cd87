//! The socket through which `cancel` and `throttle` reach the lock's holder: a line of JSON in, and lines of JSON out.
//! Nothing here writes to a disk once the socket exists.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ballast_model::Rate;
use serde::{Deserialize, Serialize};

use crate::journal::json_line;
use crate::{Error, Lock, Store};

const SOCKET: &str = "control";
/// A request is a few dozen bytes.
const LONGEST_REQUEST: u64 = 4096;
/// How long a caller that neither sends nor reads may hold the others up.
const CALLER_TIMEOUT: Duration = Duration::from_secs(2);
/// A thread does nothing but answer, so only a suspended process takes this long.
const HOLDER_TIMEOUT: Duration = Duration::from_secs(10);
/// A caller that is this far behind misses news, but still gets its answer.
const LARGEST_BACKLOG: usize = 1 << 20;
/// Keeps a lasting fault, such as too many open files, from spinning.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Cancel,
    Throttle(Rate),
    /// Give the lock up, if it is held only to guard moves that were left running.
    Release,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// A line for the caller's operator.
    News(String),
    Done,
    /// Why, and the cure.
    Refused(String),
    /// The run's summary.
    Ended(serde_json::Value),
}

/// The holder's end. It stops listening when dropped, which must be before the lock is.
#[derive(Debug)]
pub struct Listener {
    folder: PathBuf,
    is_closed: Arc<AtomicBool>,
}

/// Someone who has asked the holder for something. Dropping it hangs up.
#[derive(Debug)]
pub struct Caller {
    stream: UnixStream,
    backlog: Vec<u8>,
}

/// The caller's end: the replies, until the holder hangs up or dies.
#[derive(Debug)]
pub struct Call(BufReader<UnixStream>);

impl Lock {
    /// `deliver` is called from another thread.
    pub fn listen(&self, deliver: impl Fn(Request, Caller) + Send + 'static) -> Result<Listener, Error> {
        let (folder, path) = (&self.store.folder, self.store.folder.join(SOCKET));
        // One that is there was left by a holder that died.
        let _ = fs::remove_file(&path);
        let socket = with_address(folder, UnixListener::bind_addr).map_err(Error::io("create the socket", &path))?;
        let listener = Listener { folder: folder.clone(), is_closed: Arc::default() };
        fs::set_permissions(&path, Permissions::from_mode(0o600)).map_err(Error::io("protect", &path))?;
        let is_closed = Arc::clone(&listener.is_closed);
        let serve = move || {
            for stream in socket.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                match stream.and_then(hear) {
                    Ok((request, caller)) => deliver(request, caller),
                    Err(_) => thread::sleep(PAUSE_AFTER_FAULT),
                }
            }
        };
        thread::Builder::new().name(SOCKET.to_owned()).spawn(serve).map_err(Error::io("listen on", &path))?;
        Ok(listener)
    }
}

/// An empty line tells the caller that it was heard.
fn hear(mut stream: UnixStream) -> io::Result<(Request, Caller)> {
    stream.set_read_timeout(Some(CALLER_TIMEOUT))?;
    let mut line = String::new();
    BufReader::new((&stream).take(LONGEST_REQUEST)).read_line(&mut line)?;
    let request = serde_json::from_str(&line)?;
    stream.set_nonblocking(true)?;
    // This fails if the caller has given up and told its operator so. The request must then have no effect.
    stream.write_all(b"\n")?;
    Ok((request, Caller { stream, backlog: Vec::new() }))
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // Wakes the thread, so that it ends.
        let _ = with_address(&self.folder, UnixStream::connect_addr);
        let _ = fs::remove_file(self.folder.join(SOCKET));
    }
}

impl Caller {
    /// Never waits.
    pub fn send(&mut self, reply: &Reply) {
        if self.backlog.len() < LARGEST_BACKLOG || !matches!(reply, Reply::News(_)) {
            self.backlog.extend(json_line(reply).unwrap_or_default());
        }
        match self.stream.write(&self.backlog) {
            Ok(sent) => drop(self.backlog.drain(..sent)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(_) => self.backlog.clear(),
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if self.stream.set_nonblocking(false).and(self.stream.set_write_timeout(Some(CALLER_TIMEOUT))).is_ok() {
            let _ = self.stream.write_all(&self.backlog);
        }
    }
}

impl Store {
    /// Returns once the holder has heard.
    pub fn call(&self, request: Request) -> io::Result<Call> {
        let mut stream = with_address(&self.folder, UnixStream::connect_addr)?;
        stream.write_all(&json_line(&request)?)?;
        stream.set_read_timeout(Some(HOLDER_TIMEOUT))?;
        stream.read_exact(&mut [0])?;
        stream.set_read_timeout(None)?;
        Ok(Call(BufReader::new(stream)))
    }
}

impl Iterator for Call {
    type Item = Reply;

    fn next(&mut self) -> Option<Reply> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }
}

/// A socket's address holds 107 bytes, so a longer path is reached through its folder's descriptor.
fn with_address<T>(folder: &Path, act: impl FnOnce(&SocketAddr) -> io::Result<T>) -> io::Result<T> {
    if let Ok(address) = SocketAddr::from_pathname(folder.join(SOCKET)) {
        return act(&address);
    }
    let folder = File::open(folder)?;
    act(&SocketAddr::from_pathname(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))?)
}
