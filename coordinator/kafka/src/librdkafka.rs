//! The only place that sets up librdkafka, and the threads that its blocking calls run on.

use std::ffi::CString;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use rdkafka::admin::AdminClient;
use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{IsError, KafkaError, RDKafkaErrorCode};
use tokio::sync::oneshot;

use crate::error::ReadFailure;
use crate::security::{Login, Security, Token};
use crate::{Address, Error, Fault};

/// Each call has a limit of its own. This much more covers starting and closing a client.
const GRACE: Duration = Duration::from_secs(2);

/// The least that librdkafka accepts for setting up a connection, and its default.
const SHORTEST_SETUP: Duration = Duration::from_secs(1);
const LONGEST_SETUP: Duration = Duration::from_secs(30);

const POLL_STEP: Duration = Duration::from_millis(2);

pub(crate) type Admin = AdminClient<Context>;
pub(crate) type Consumer = BaseConsumer<Context>;

/// All that a client needs. It has no `Debug`, since it holds passwords and keys.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) config: rdkafka::ClientConfig,
    /// Of any broker.
    host: String,
    token: Option<Arc<Token>>,
}

impl Setup {
    pub(crate) fn new(brokers: &[Address]) -> Self {
        Self {
            config: config(brokers),
            host: brokers.first().map(|it| it.host.clone()).unwrap_or_default(),
            token: None,
        }
    }

    /// A client lives for one call, so the token and the certificates of this moment last it.
    pub(crate) async fn secured(mut self, security: &Security) -> Result<Self, Fault> {
        self.config.set("security.protocol", security.protocol());
        for (name, value) in security.tls.iter().flat_map(|tls| tls.librdkafka_settings()) {
            self.config.set(name, value.expose());
        }
        let Some(login) = &security.login else { return Ok(self) };
        self.config.set("sasl.mechanism", login.mechanism());
        match login {
            Login::Password { user, password, .. } => {
                self.config.set("sasl.username", user.expose()).set("sasl.password", password.expose());
            }
            Login::Token(issuer) => self.token = Some(issuer.token(&self.host).await?),
            Login::Kerberos(kerberos) => {
                kerberos.renew().await?;
                self.config.set("sasl.kerberos.service.name", &kerberos.service);
                // Otherwise it would run `kinit` in a shell.
                self.config.set("sasl.kerberos.min.time.before.relogin", "0").set("sasl.kerberos.kinit.cmd", "");
            }
        }
        Ok(self)
    }

    /// `limit` is that of the call which it is for.
    pub(crate) fn consumer(&self, limit: Duration) -> Result<Consumer, ReadFailure> {
        let consumer: Consumer = self.config_for(limit).create_with_context(Context::default()).map_err(cause)?;
        self.hand_token(consumer.client()).map(|()| consumer)
    }

    pub(crate) fn admin(&self, limit: Duration) -> Result<Admin, ReadFailure> {
        let admin: Admin = self.config_for(limit).create_with_context(Context::default()).map_err(cause)?;
        self.hand_token(admin.inner()).map(|()| admin)
    }

    /// librdkafka tries a name's addresses one at a time, and would give a hung one the whole call. A call needs two
    /// connections and an answer, so each gets a third.
    fn config_for(&self, limit: Duration) -> rdkafka::ClientConfig {
        let (mut config, each) = (self.config.clone(), (limit / 3).clamp(SHORTEST_SETUP, LONGEST_SETUP));
        config.set("socket.connection.setup.timeout.ms", each.as_millis().to_string());
        config
    }

    /// The wrapper's token callback will not do: its admin client never polls for it, and it drops extensions.
    #[allow(unsafe_code)]
    fn hand_token(&self, client: &rdkafka::client::Client<Context>) -> Result<(), ReadFailure> {
        let Some(token) = &self.token else { return Ok(()) };
        let refused = || ReadFailure::Token;
        let c_string = |text: &str| CString::new(text).map_err(|_| refused());
        let value = c_string(token.value.expose())?;
        let words = token.extensions.iter().flat_map(|(key, value)| [key.as_str(), value.expose()]);
        let words = words.map(c_string).collect::<Result<Vec<_>, _>>()?;
        let mut pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
        let expires_ms = token.expires.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        let mut complaint = [0; 256];
        // SAFETY: the client and every C string outlive the call, which copies what it keeps, and each array is
        // passed with its own length.
        let code = unsafe {
            rd_kafka_oauthbearer_set_token(
                client.native_ptr(),
                value.as_ptr(),
                expires_ms,
                c"ballast".as_ptr(),
                pointers.as_mut_ptr(),
                pointers.len(),
                complaint.as_mut_ptr(),
                complaint.len(),
            )
        };
        if code.is_error() { Err(refused()) } else { Ok(()) }
    }
}

#[derive(Default)]
pub(crate) struct Context {
    refusal: OnceLock<RDKafkaErrorCode>,
}

impl ConsumerContext for Context {}

impl ClientContext for Context {
    fn error(&self, error: KafkaError, _: &str) {
        if let Some(code @ (RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL)) = error.rdkafka_error_code() {
            self.refusal.get_or_init(|| code);
        }
    }
}

/// A call whose login or handshake was refused only times out. The reason waits in the client's queue.
pub(crate) fn explained(consumer: &Consumer, cause: ReadFailure) -> ReadFailure {
    const MOST_EVENTS: usize = 100;
    (0..MOST_EVENTS).map_while(|_| consumer.poll(POLL_STEP)).for_each(drop);
    match consumer.context().refusal.get() {
        Some(refusal) => ReadFailure::AfterRefusal(Box::new(cause), *refusal),
        None => cause,
    }
}

/// Nothing made from this subscribes or is assigned partitions, so it joins no group and has nothing to commit.
fn config(brokers: &[Address]) -> rdkafka::ClientConfig {
    let mut config = rdkafka::ClientConfig::new();
    config
        .set("bootstrap.servers", brokers.iter().map(Address::to_string).collect::<Vec<_>>().join(","))
        .set("client.id", "ballast")
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("enable.auto.commit", "false")
        // Otherwise a log would end at its first open transaction, and a group would wait for its own.
        .set("isolation.level", "read_uncommitted")
        .set("log_level", "0")
        .set_log_level(RDKafkaLogLevel::Emerg);
    config
}

/// Waits for what `work` sends. The thread is not the runtime's, so one that hangs cannot keep the program alive.
pub(crate) async fn on_thread<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce(oneshot::Sender<T>) + Send + 'static,
) -> Result<T, ReadFailure> {
    let (sender, answer) = oneshot::channel();
    std::thread::Builder::new()
        .spawn(move || work(sender))
        .map_err(|cause| ReadFailure::NoThread(cause.to_string()))?;
    let answer = tokio::time::timeout(limit.saturating_add(GRACE), answer).await;
    answer.ok().and_then(Result::ok).ok_or(ReadFailure::NoAnswer(limit))
}

pub(crate) async fn read<T: Send + 'static>(
    what: String,
    limit: Duration,
    work: impl FnOnce() -> Result<T, ReadFailure> + Send + 'static,
) -> Result<T, Error> {
    let answer = on_thread(limit, |sender| drop(sender.send(work()))).await;
    answer.and_then(|answer| answer).map_err(|cause| Error::Unreadable { what, cause })
}

/// The wrapper's own words often name another call than the one that failed.
pub(crate) fn cause(error: KafkaError) -> ReadFailure {
    // Its words for this one repeat the value, which may be a password.
    if let KafkaError::ClientConfig(_, _, key, _) = error {
        return ReadFailure::Setting(key);
    }
    error.rdkafka_error_code().map_or_else(|| ReadFailure::Other(error.to_string()), ReadFailure::Code)
}
