//! Posts events in order from a thread of its own, so that no run waits for a webhook.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ballast_model::wording::count;
use ballast_transport::root_cause;
use reqwest::{Client, StatusCode, header, redirect};
use tokio::runtime::{self, Runtime};

use super::{AddressError, WebhookAddress};

/// Events are minutes apart, so only a webhook that is long dead fills the queue.
const MOST_QUEUED: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub most_tries: u32,
    /// It doubles each time.
    pub first_pause: Duration,
    pub for_an_answer: Duration,
    pub at_the_end: Duration,
}

impl Patience {
    /// The pauses add up to two minutes, which outlasts a receiver's restart. A person waits for the end.
    pub(super) const USUAL: Self = Self {
        most_tries: 9,
        first_pause: Duration::from_millis(500),
        for_an_answer: Duration::from_secs(10),
        at_the_end: Duration::from_secs(5),
    };
}

/// Dropping it waits a little for what is still queued.
pub(super) struct Sender {
    queue: Option<SyncSender<Message>>,
    /// It closes when the thread ends.
    ended: Mutex<Receiver<()>>,
    shared: Arc<Shared>,
}

struct Message {
    name: &'static str,
    body: String,
}

struct Shared {
    patience: Patience,
    warn: Box<dyn Fn(&str) + Send + Sync>,
    /// Neither delivered nor warned of.
    pending: AtomicUsize,
    overflowed: AtomicUsize,
    /// Of the event that is being tried.
    last_fault: Mutex<Option<String>>,
}

/// Why a try failed. None holds the address or the answer's body, which may repeat it.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    #[error("it gave no answer")]
    NoAnswer,
}

impl Sender {
    /// `address` is called on the new thread.
    pub(super) fn start(
        address: impl FnOnce() -> Result<WebhookAddress, AddressError> + Send + 'static,
        warn: impl Fn(&str) + Send + Sync + 'static,
        patience: Patience,
    ) -> Self {
        let (pending, overflowed, last_fault) = Default::default();
        let shared = Arc::new(Shared { patience, warn: Box::new(warn), pending, overflowed, last_fault });
        let ((queue, messages), (running, ended)) = (mpsc::sync_channel(MOST_QUEUED), mpsc::channel());
        let theirs = Arc::clone(&shared);
        let thread = std::thread::Builder::new().name("webhook".to_owned()).spawn(move || {
            let _running = running;
            match address().map_err(|error| error.to_string()).and_then(Link::new) {
                Ok(link) => messages.iter().for_each(|message| theirs.deliver(&link, &message)),
                Err(why) => (theirs.warn)(&format!("no event will be sent: {why}")),
            }
        });
        if let Err(error) = thread {
            (shared.warn)(&format!("no event will be sent: {}", crate::Error::Thread(error)));
        }
        Self { queue: Some(queue), ended: Mutex::new(ended), shared }
    }

    /// Never waits, not even to warn.
    pub(super) fn send(&self, name: &'static str, body: String) {
        self.shared.pending.fetch_add(1, SeqCst);
        if self.queue.as_ref().is_none_or(|queue| queue.try_send(Message { name, body }).is_err()) {
            self.shared.overflowed.fetch_add(1, SeqCst);
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.queue = None;
        let Shared { patience, warn, pending, last_fault, .. } = &*self.shared;
        let is_late =
            |ended: &mut Receiver<()>| ended.recv_timeout(patience.at_the_end) == Err(RecvTimeoutError::Timeout);
        if self.ended.get_mut().is_ok_and(is_late) && pending.load(SeqCst) > 0 {
            let why = last_fault.lock().ok().and_then(|it| it.clone()).unwrap_or_else(|| Fault::NoAnswer.to_string());
            warn(&missed(&count(pending.load(SeqCst), "event"), &why));
        }
    }
}

impl Shared {
    fn deliver(&self, link: &Link, Message { name, body }: &Message) {
        let note = |fault: Option<&Fault>| _ = self.last_fault.lock().map(|mut it| *it = fault.map(Fault::to_string));
        for tries in 1.. {
            let Err(fault) = link.post(body, self.patience.for_an_answer) else { break };
            if tries == self.patience.most_tries || !fault.may_pass() {
                (self.warn)(&missed(&format!("the event {name}"), &fault.to_string()));
                break;
            }
            note(Some(&fault));
            std::thread::sleep(self.patience.first_pause * 2_u32.pow(tries - 1));
        }
        note(None);
        let overflowed = self.overflowed.swap(0, SeqCst);
        if overflowed > 0 {
            (self.warn)(&missed(&count(overflowed, "event"), "too many were waiting for it"));
        }
        self.pending.fetch_sub(1 + overflowed, SeqCst);
    }
}

fn missed(what: &str, why: &str) -> String {
    format!("the webhook missed {what}, since {why}; check that it is up, and its address in --webhook-file")
}

struct Link {
    address: WebhookAddress,
    client: Client,
    /// Its own, so that a slow name server takes no thread from a run.
    runtime: Runtime,
}

impl Link {
    /// Through the proxy that the environment names, if any. A redirect would take the event elsewhere.
    fn new(address: WebhookAddress) -> Result<Self, String> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
        // Nothing watches an idle connection between events, so none is kept.
        let client = Client::builder().redirect(redirect::Policy::none()).pool_max_idle_per_host(0);
        let client = if address.is_loopback() { client.no_proxy() } else { client };
        let client = client.user_agent(concat!("ballast/", env!("CARGO_PKG_VERSION"))).build();
        Ok(Self { address, client: client.map_err(|error| root_cause(&error).to_string())?, runtime })
    }

    fn post(&self, body: &str, timeout: Duration) -> Result<(), Fault> {
        let request = self.client.post(self.address.0.clone()).header(header::CONTENT_TYPE, "application/json");
        let answer = async { request.timeout(timeout).body(body.to_owned()).send().await.map(|it| it.status()) };
        match self.runtime.block_on(answer).map_err(reqwest::Error::without_url) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err(Fault::Status(status)),
            Err(error) if error.is_connect() => Err(Fault::Unreachable(root_cause(&error).to_string())),
            Err(_) => Err(Fault::NoAnswer),
        }
    }
}

impl Fault {
    fn may_pass(&self) -> bool {
        match self {
            Self::Status(status) => matches!(status.as_u16(), 408 | 429 | 500..),
            Self::Unreachable(_) | Self::NoAnswer => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use ballast_test_support::{Answer, WEBHOOK_SECRET, WebhookServer};

    use super::*;

    const LONG: Duration = Duration::from_secs(600);
    const QUICK: Patience =
        Patience { most_tries: 3, first_pause: Duration::ZERO, for_an_answer: LONG, at_the_end: LONG };

    /// The warnings of a process that sends these and ends.
    fn send(url: &str, patience: Patience, bodies: &[&str]) -> Vec<String> {
        let (address, (warn, warnings)) = (WebhookAddress(url.parse().unwrap()), mpsc::channel());
        let sender = Sender::start(|| Ok(address), move |text| _ = warn.send(text.to_owned()), patience);
        bodies.iter().for_each(|body| sender.send("run_ended", (*body).to_owned()));
        drop(sender);
        let warnings: Vec<String> = warnings.try_iter().collect();
        assert!(warnings.iter().all(|it| !it.contains(WEBHOOK_SECRET) && !it.contains("127.0.0.1")), "{warnings:?}");
        warnings
    }

    #[test]
    fn an_event_is_tried_again_unchanged_and_before_the_next() {
        let server = WebhookServer::start(&[Answer::Status(503), Answer::HangUp]).unwrap();
        assert_eq!(send(&server.url, QUICK, &["a", "b"]), [""; 0]);
        assert_eq!(server.bodies(), ["a", "a", "a", "b"]);
    }

    #[test]
    fn tries_are_limited_and_a_refusal_or_a_redirect_gets_only_one() {
        let server = WebhookServer::start(&[429, 500, 500, 404, 307].map(Answer::Status)).unwrap();
        let warnings = send(&server.url, QUICK, &["a", "b", "c", "d"]);
        assert_eq!(server.bodies(), ["a", "a", "a", "b", "c", "d"]);
        let statuses = ["500 Internal Server Error", "404 Not Found", "307 Temporary Redirect"];
        assert_eq!(warnings, statuses.map(|it| missed("the event run_ended", &format!("it answered {it}"))));
    }

    #[test]
    fn a_webhook_that_hangs_holds_up_neither_the_caller_nor_the_end() {
        let server = WebhookServer::start(&[Answer::Hang]).unwrap();
        let warnings = send(&server.url, Patience { at_the_end: Duration::from_millis(50), ..QUICK }, &["a"; 200]);
        assert_eq!(warnings, [missed("200 events", "it gave no answer")]);
    }

    #[test]
    fn a_try_that_hangs_is_given_up() {
        let server = WebhookServer::start(&[Answer::Hang; 3]).unwrap();
        let warnings = send(&server.url, Patience { for_an_answer: Duration::from_millis(50), ..QUICK }, &["a"]);
        assert_eq!(warnings, [missed("the event run_ended", "it gave no answer")]);
    }

    #[test]
    fn a_failed_handshake_is_told_without_the_address() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://me:{WEBHOOK_SECRET}@{}/{WEBHOOK_SECRET}", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().for_each(drop));
        assert!(send(&url, QUICK, &["a"])[0].contains("it cannot be reached"));
    }
}
