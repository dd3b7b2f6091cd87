//! Sends each request to the right broker, over a kept connection, within a time limit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ballast_model::BrokerId;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest, MetadataResponse};
use kafka_protocol::protocol::Request;

use crate::action::{Action, Right};
use crate::connection::Connection;
use crate::{Address, ClientConfig, Code, Error, Fault, RequestError, librdkafka, metadata, write};

/// The waits before a read's second, third and fourth try. Together they outlast a usual change of controller.
const RETRY_WAITS: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(1)];
/// How many known brokers are tried besides the bootstrap list when the usual one stops answering.
const MOST_SPARE_BROKERS: usize = 8;
/// As many requests as one look sends to a broker at once.
const MOST_KEPT_FOR_A_BROKER: usize = 4;

/// Cheap to clone; clones share their connections.
#[derive(Clone)]
pub struct Client {
    config: Arc<ClientConfig>,
    state: Arc<Mutex<State>>,
    /// See [`Client::with_short_timeout`].
    hurry: Option<Duration>,
    /// See [`Client::sending_within`].
    send_by: Option<Instant>,
}

#[derive(Default)]
struct State {
    cluster_id: Option<String>,
    /// Serves [`Route::Any`] for as long as it answers. Each broker's metadata lags in its own way, so staying
    /// with one keeps time from running backwards.
    usual: Option<Address>,
    live: BTreeMap<BrokerId, Address>,
    controller: Option<BrokerId>,
    /// The addresses whose last exchange failed. Kafka lists a dead broker for some seconds more.
    unresponsive: HashSet<Address>,
    /// A connection is taken out while in use, so a cancelled call cannot leave half a reply for the next.
    idle: HashMap<Address, Vec<Connection>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Any,
    Broker(BrokerId),
    Controller,
}

/// A request, and how to judge its reply.
pub(crate) struct Call<'a, R: Request> {
    pub(crate) action: Action,
    pub(crate) route: Route,
    /// Builds the request for the version that the broker speaks.
    pub(crate) request: &'a (dyn Fn(i16) -> R + Sync),
    /// The error code of the reply as a whole.
    pub(crate) error_code: fn(&R::Response) -> i16,
}

impl Client {
    /// Succeeds as soon as any of the bootstrap servers has answered as a broker.
    pub async fn connect(config: ClientConfig) -> Result<Self, Error> {
        let client = Self { config: Arc::new(config), state: Arc::default(), hurry: None, send_by: None };
        client.discover().await?;
        Ok(client)
    }

    /// A clone for callers that poll. It gives a greeting or a read no more than `limit`, and asks a named broker
    /// only once. A write that has been sent still gets its whole time, since giving up would leave it in doubt.
    pub fn with_short_timeout(&self, limit: Duration) -> Self {
        Self { hurry: Some(limit), ..self.clone() }
    }

    /// A clone that sends no change later than this from now, as after a slow greeting or a suspended process.
    pub fn sending_within(&self, limit: Duration) -> Self {
        Self { send_by: Some(Instant::now() + limit), ..self.clone() }
    }

    pub(crate) fn require_timely(&self) -> Result<(), RequestError> {
        match self.send_by {
            Some(deadline) if Instant::now() > deadline => {
                Err(RequestError::Unavailable("it took too long to get the request ready".to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// For the requests that tell the broker how long it has.
    pub(crate) fn timeout_ms(&self) -> i32 {
        i32::try_from(self.config.timeout.as_millis()).unwrap_or(i32::MAX)
    }

    /// It starts from a broker that has just answered for this cluster, so a dead bootstrap server costs no time.
    pub(crate) async fn librdkafka(&self) -> Result<librdkafka::Setup, Error> {
        let brokers = {
            let state = self.state();
            let spares = || state.live.values().take(MOST_SPARE_BROKERS).cloned().collect();
            state.usual.clone().map_or_else(spares, |usual| vec![usual])
        };
        let setup = librdkafka::Setup::new(&brokers).secured(&self.config.security).await;
        setup.map_err(|fault| match brokers.into_iter().next() {
            Some(address) => Error::Broker { address, fault },
            None => Error::NoController,
        })
    }

    pub(crate) fn write_limit(&self) -> Duration {
        self.config.timeout
    }

    pub(crate) fn read_limit(&self) -> Duration {
        self.hurry.map_or(self.config.timeout, |hurry| hurry.min(self.config.timeout))
    }

    /// Makes a call that changes nothing, and so may be repeated.
    pub(crate) async fn read<R: Request>(&self, call: Call<'_, R>) -> Result<R::Response, Error> {
        if self.hurry.is_some() && matches!(call.route, Route::Broker(_)) {
            return self.send_once(&call).await;
        }
        let (mut client, mut waits) = (self.clone(), RETRY_WAITS.into_iter());
        loop {
            let error = match client.send_once(&call).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match waits.next() {
                Some(wait) if is_worth_retrying(&error, call.route) => tokio::time::sleep(wait).await,
                _ => return Err(error),
            }
            // The answer may be long rather than the broker hung.
            client.hurry = client.hurry.map(|hurry| hurry.saturating_mul(2));
        }
    }

    /// Makes a call that changes the cluster, at most once. The caller judges the codes in the reply.
    ///
    /// It first greets the broker again. A kept connection may have been closed unnoticed, or the broker may hang:
    /// either would otherwise leave a write in doubt that was never made.
    pub(crate) async fn write<R: Request>(&self, call: Call<'_, R>) -> Result<R::Response, RequestError> {
        let address = self.address_of(call.route).await.map_err(|error| write::unsent(&error))?;
        let failure = |fault| self.failure(call.route, &address, fault);
        let connection = self.proven_connection(&address).await.map_err(|fault| write::unsent(&failure(fault)))?;
        self.require_timely()?;
        let reply = self.exchange_over(connection, &address, &call, self.config.timeout).await;
        let reply = reply.map_err(|fault| match fault {
            Fault::Unsupported(_) | Fault::Controller | Fault::Unencodable(_) => write::unsent(&failure(fault)),
            _ => RequestError::InDoubt(format!("Kafka was asked to {}, and may have: {}", call.action, failure(fault))),
        })?;
        self.note_code(call.route, (call.error_code)(&reply));
        Ok(reply)
    }

    pub(crate) async fn send_once<R: Request>(&self, call: &Call<'_, R>) -> Result<R::Response, Error> {
        let address = self.address_of(call.route).await?;
        let reply = self.exchange(&address, call).await.map_err(|fault| self.failure(call.route, &address, fault))?;
        let code = (call.error_code)(&reply);
        self.note_code(call.route, code);
        Error::check(call.action, code).map(|()| reply)
    }

    /// After a failure, the next call finds its way afresh.
    fn failure(&self, route: Route, address: &Address, fault: Fault) -> Error {
        if !matches!(fault, Fault::Unsupported(_) | Fault::Unencodable(_)) {
            let mut state = self.state();
            state.forget(route);
            state.usual.take_if(|usual| usual == address);
            state.unresponsive.insert(address.clone());
            // The others may be as dead, and each would cost a time limit to find out.
            state.idle.remove(address);
        }
        Error::Broker { address: address.clone(), fault }
    }

    pub(crate) fn note_code(&self, route: Route, code: i16) {
        let Some(code) = Code::new(code) else { return };
        let mut state = self.state();
        state.forget(route);
        // Under ZooKeeper no broker can stand in for the controller, so it must be tried again itself.
        if code.0 == ResponseError::NotController {
            state.unresponsive.clear();
        }
    }

    /// Notes where the brokers are, from any metadata that passes by.
    pub(crate) fn learn(&self, reply: &MetadataResponse) -> Result<(), Error> {
        let cluster = metadata::cluster_of(reply);
        let mut state = self.state();
        if let Some(found) = cluster.id {
            let expected = state.cluster_id.get_or_insert_with(|| found.clone()).clone();
            if expected != found {
                return Err(Error::OtherCluster { expected, found });
            }
        }
        state.live = cluster.brokers.into_iter().map(|broker| (broker.id, broker.address)).collect();
        // Under KRaft this is a random live broker, which forwards to the real controller.
        state.controller = Some(BrokerId(reply.controller_id.0));
        Ok(())
    }

    /// Live brokers, and how many of them must be heard for one to be another than serves [`Route::Any`]. A
    /// bootstrap address need not be an advertised one, and then any of them may be that broker.
    pub(crate) fn witnesses(&self, most: usize) -> (Vec<BrokerId>, usize) {
        let state = self.state();
        let others = state.live.iter().filter(|&(_, address)| Some(address) != state.usual.as_ref());
        let needed = if others.clone().count() < state.live.len() { 1 } else { 2 };
        let mut others: Vec<_> = others.collect();
        others.sort_by_key(|&(_, address)| state.unresponsive.contains(address));
        (others.into_iter().map(|(&id, _)| id).take(most).collect(), needed)
    }

    /// Live brokers, starting with the one that serves [`Route::Any`], since that one is known to answer.
    pub(crate) fn some_brokers(&self, most: usize) -> Vec<BrokerId> {
        let state = self.state();
        let mut brokers: Vec<_> = state.live.iter().collect();
        brokers.sort_by_key(|&(_, address)| Some(address) != state.usual.as_ref());
        brokers.into_iter().map(|(&id, _)| id).take(most).collect()
    }

    /// The broker that the last metadata gave as the controller.
    pub(crate) fn named_controller(&self) -> Option<(BrokerId, Address)> {
        let state = self.state();
        state.controller.and_then(|id| Some((id, state.live.get(&id)?.clone())))
    }

    pub(crate) fn make_usual(&self, broker: BrokerId) {
        let mut state = self.state();
        state.usual = state.live.get(&broker).cloned();
    }

    async fn address_of(&self, route: Route) -> Result<Address, Error> {
        if let Some(address) = self.known_address(route) {
            return Ok(address);
        }
        let answered = self.discover().await?;
        match route {
            Route::Any => Ok(answered),
            Route::Broker(id) => self.known_address(route).ok_or(Error::NotLive(id)),
            Route::Controller => self.known_address(route).ok_or(Error::NoController),
        }
    }

    fn known_address(&self, route: Route) -> Option<Address> {
        let state = self.state();
        match route {
            Route::Any => state.usual.clone(),
            Route::Broker(id) => state.live.get(&id).cloned(),
            Route::Controller => {
                let named = state.live.get(&state.controller?)?;
                let mut choices = std::iter::once(named).chain(state.live.values());
                Some(choices.find(|address| !state.unresponsive.contains(address)).unwrap_or(named).clone())
            }
        }
    }

    /// Asks several brokers at once where all the others are, so that a dead one costs no time.
    async fn discover(&self) -> Result<Address, Error> {
        let mut candidates = self.config.bootstrap.clone();
        let spares = self.state().live.values().take(MOST_SPARE_BROKERS).cloned().collect::<Vec<_>>();
        candidates.extend(spares.into_iter().filter(|address| !self.config.bootstrap.contains(address)));
        let call = &Call::<MetadataRequest> {
            action: Right::Describe.to("list its brokers"),
            route: Route::Any,
            request: &|_| metadata::request(Some(&[])),
            error_code: |reply| reply.error_code,
        };
        let mut replies = FuturesUnordered::new();
        for (position, address) in candidates.iter().enumerate() {
            replies.push(async move { (position, self.exchange(address, call).await) });
        }
        let mut faults = BTreeMap::new();
        while let Some((position, reply)) = replies.next().await {
            match reply {
                Ok(reply) => {
                    Error::check(call.action, reply.error_code)?;
                    self.learn(&reply)?;
                    return Ok(self.state().usual.get_or_insert_with(|| candidates[position].clone()).clone());
                }
                Err(fault) => drop(faults.insert(position, fault)),
            }
        }
        // A broker that refuses this client says more than one that is down.
        let telling = faults.into_iter().min_by_key(|(_, fault)| !matches!(fault, Fault::Denied(_)));
        Err(match (telling, candidates.len()) {
            (Some((first, fault)), 1) => Error::Broker { address: candidates[first].clone(), fault },
            (Some((first, fault)), tried) => Error::NoBroker { tried, address: candidates[first].clone(), fault },
            (None, _) => Error::NoController,
        })
    }

    async fn exchange<R: Request>(&self, address: &Address, call: &Call<'_, R>) -> Result<R::Response, Fault> {
        let connection = match self.kept_connection(address) {
            Some(connection) => connection,
            None => Connection::connect(address, &self.config.security, self.read_limit()).await?,
        };
        self.exchange_over(connection, address, call, self.read_limit()).await
    }

    fn kept_connection(&self, address: &Address) -> Option<Connection> {
        let mut state = self.state();
        let kept = state.idle.get_mut(address)?;
        std::iter::from_fn(|| kept.pop()).find_map(|mut connection| connection.is_open().then_some(connection))
    }

    /// One over which the broker has just answered.
    async fn proven_connection(&self, address: &Address) -> Result<Connection, Fault> {
        let limit = self.read_limit();
        if let Some(mut kept) = self.kept_connection(address) {
            let greeting = tokio::time::timeout(limit, kept.send(&ApiVersionsRequest::default(), 0)).await;
            if greeting.map_err(|_| Fault::Silent(limit))?.is_ok() {
                return Ok(kept);
            }
        }
        Connection::connect(address, &self.config.security, limit).await
    }

    async fn exchange_over<R: Request>(
        &self,
        mut connection: Connection,
        address: &Address,
        call: &Call<'_, R>,
        limit: Duration,
    ) -> Result<R::Response, Fault> {
        let reply = match connection.version_of::<R>() {
            Some(version) => {
                let request = (call.request)(version);
                let reply = tokio::time::timeout(limit, connection.send(&request, version)).await;
                match reply.map_err(|_| Fault::TimedOut(limit))? {
                    Err(Fault::Closed) => {
                        return Err(connection
                            .explain_closing(address, &self.config.security, self.read_limit())
                            .await);
                    }
                    reply => Ok(reply?),
                }
            }
            None if connection.is_controller() => Err(Fault::Controller),
            None => Err(Fault::Unsupported(call.action.words)),
        };
        let mut state = self.state();
        state.unresponsive.remove(address);
        let kept = state.idle.entry(address.clone()).or_default();
        kept.extend((kept.len() < MOST_KEPT_FOR_A_BROKER).then_some(connection));
        reply
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn forget(&mut self, route: Route) {
        match route {
            Route::Any => self.usual = None,
            Route::Controller => self.controller = None,
            Route::Broker(_) => {}
        }
    }
}

fn is_worth_retrying(error: &Error, route: Route) -> bool {
    match error {
        Error::Refused { code, .. } => code.0.is_retriable(),
        Error::NoController => true,
        // A broker that has used up its time gets no more, but another may stand in for it.
        Error::Broker { fault, .. } if has_waited(fault) => !matches!(route, Route::Broker(_)),
        Error::Broker { fault, .. } => {
            matches!(
                fault,
                Fault::Unreachable(_)
                    | Fault::Closed
                    | Fault::Damaged(_)
                    | Fault::NoToken(_)
                    | Fault::NoAwsCredentials(_)
                    | Fault::NoTicket(_)
            )
        }
        _ => false,
    }
}

fn has_waited(fault: &Fault) -> bool {
    match fault {
        Fault::Unreachable(cause) => cause.kind() == std::io::ErrorKind::TimedOut,
        _ => matches!(fault, Fault::Silent(_) | Fault::TimedOut(_)),
    }
}
