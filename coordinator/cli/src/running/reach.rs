//! Gets a request to whoever can act on it: the lock's holder, or else this process.

use std::io::ErrorKind;
use std::time::Duration;

use ballast_store::{Call, Error, Request, Store};

use super::Control;
use crate::exit::{Failure, Result};

/// A holder has no socket for an instant as it starts and as it ends. These add up to a few seconds.
pub(super) const MOST_TRIES: u32 = 10;
pub(super) const PAUSE: Duration = Duration::from_millis(100);

pub(crate) enum Reached {
    /// It has heard the request.
    Holder(Call),
    /// The lock was free, and is now ours.
    Nobody(Control),
}

/// `act` returns None if the holder hung up without an answer.
pub(crate) fn reach<T>(store: &Store, request: Request, act: impl Fn(Reached) -> Option<Result<T>>) -> Result<T> {
    let mut tries = 0;
    loop {
        tries += 1;
        // The socket comes first, since it needs nothing of the disk.
        let (reached, fault) = match store.call(request) {
            Ok(call) => (Ok(Reached::Holder(call)), None),
            Err(fault) => (Control::take(store).map(Reached::Nobody), Some(fault)),
        };
        let is_silent = fault.as_ref().is_some_and(|fault| fault.kind() == ErrorKind::WouldBlock);
        let holder = match reached.map(&act) {
            Ok(Some(result)) => return result,
            Ok(None) => "the process that holds the lock".to_owned(),
            Err(Error::Held(holder)) => holder.to_string(),
            Err(error) => return Err(error.into()),
        };
        if is_silent || tries == MOST_TRIES {
            let why = fault.filter(|_| !is_silent).map(|fault| format!(" ({fault})")).unwrap_or_default();
            return Err(Failure::failed(format!(
                "{holder} does not answer{why}; if it is suspended, wake it with `kill -CONT`, or else end it with \
                 `kill -9`, and then run this again"
            )));
        }
        std::thread::sleep(PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_without_a_socket_is_named_and_not_waited_for() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(root.path(), Some("c1"));
        let lock = store.lock().unwrap();
        let is_ours = |reached| Some(Ok(matches!(reached, Reached::Nobody(_))));
        let message = reach(&store, Request::Cancel, is_ours).unwrap_err().message;
        assert!(message.contains(&format!("process {} does not answer", std::process::id())), "{message}");
        drop(lock);
        assert!(reach(&store, Request::Cancel, is_ours).unwrap());
    }
}
