//! Sends each request to the right broker, over a kept connection, within a time limit.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ballast_model::BrokerId;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use kafka_protocol::protocol::Request;

use crate::connection::Connection;
use crate::{Address, ClientConfig, Error, Fault, metadata};

/// The waits before a read's second, third and fourth try. Together they outlast a usual change of controller.
const RETRY_WAITS: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(1)];
/// How many known brokers are tried besides the bootstrap list when the usual one stops answering.
const MOST_SPARE_BROKERS: usize = 8;

/// Cheap to clone; clones share their connections.
#[derive(Clone)]
pub struct Client {
    config: Arc<ClientConfig>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    cluster_id: Option<String>,
    /// Serves [`Route::Any`] for as long as it answers. Each broker's metadata lags in its own way, so staying
    /// with one keeps time from running backwards.
    usual: Option<Address>,
    live: BTreeMap<BrokerId, Address>,
    controller: Option<BrokerId>,
    /// A connection is taken out while in use, so a cancelled call cannot leave half a reply for the next.
    idle: HashMap<Address, Connection>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Any,
    Broker(BrokerId),
    Controller,
}

/// A request, and how to judge its reply.
pub(crate) struct Call<'a, R: Request> {
    /// Completes "Kafka refused to ...".
    pub(crate) action: &'static str,
    pub(crate) route: Route,
    /// Builds the request for the version that the broker speaks.
    pub(crate) request: &'a (dyn Fn(i16) -> R + Sync),
    /// The error code of the reply as a whole.
    pub(crate) error_code: fn(&R::Response) -> i16,
}

impl Client {
    /// Succeeds as soon as any of the bootstrap servers has answered as a broker.
    pub async fn connect(config: ClientConfig) -> Result<Self, Error> {
        let client = Self { config: Arc::new(config), state: Arc::default() };
        client.discover().await?;
        Ok(client)
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.config.timeout
    }

    /// Makes a call that changes nothing, and so may be repeated.
    pub(crate) async fn read<R: Request>(&self, call: Call<'_, R>) -> Result<R::Response, Error> {
        let mut waits = RETRY_WAITS.into_iter();
        loop {
            let error = match self.send_once(&call).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match waits.next() {
                Some(wait) if is_worth_retrying(&error, call.route) => tokio::time::sleep(wait).await,
                _ => return Err(error),
            }
        }
    }

    /// Makes a call at most once. After a failure, the next call finds its way afresh.
    pub(crate) async fn send_once<R: Request>(&self, call: &Call<'_, R>) -> Result<R::Response, Error> {
        let address = self.address_of(call.route).await?;
        let reply = self.exchange(&address, call).await.map_err(|fault| Error::Broker { address, fault });
        let reply = reply.and_then(|reply| Error::check(call.action, (call.error_code)(&reply)).map(|()| reply));
        if reply.as_ref().is_err_and(|error| !matches!(error.fault(), Some(Fault::Unsupported(_)))) {
            match call.route {
                Route::Any => self.state().usual = None,
                Route::Controller => self.state().controller = None,
                Route::Broker(_) => {}
            }
        }
        reply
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
            Route::Controller => state.live.get(&state.controller?).cloned(),
        }
    }

    /// Asks several brokers at once where all the others are, so that a dead one costs no time.
    async fn discover(&self) -> Result<Address, Error> {
        let mut candidates = self.config.bootstrap.clone();
        let spares = self.state().live.values().take(MOST_SPARE_BROKERS).cloned().collect::<Vec<_>>();
        candidates.extend(spares.into_iter().filter(|address| !self.config.bootstrap.contains(address)));
        let call = &Call::<MetadataRequest> {
            action: "list its brokers",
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
        Err(match (faults.pop_first(), candidates.len()) {
            (Some((first, fault)), 1) => Error::Broker { address: candidates[first].clone(), fault },
            (Some((first, fault)), tried) => Error::NoBroker { tried, address: candidates[first].clone(), fault },
            (None, _) => Error::NoController,
        })
    }

    async fn exchange<R: Request>(&self, address: &Address, call: &Call<'_, R>) -> Result<R::Response, Fault> {
        let kept = self.state().idle.remove(address);
        let mut connection = match kept.and_then(|mut kept| kept.is_open().then_some(kept)) {
            Some(connection) => connection,
            None => Connection::connect(address, &self.config).await?,
        };
        let reply = match connection.version_of::<R>() {
            Some(version) => {
                let request = (call.request)(version);
                let reply = tokio::time::timeout(self.timeout(), connection.send(&request, version)).await;
                Ok(reply.map_err(|_| Fault::TimedOut(self.timeout()))??)
            }
            None if connection.is_controller() => Err(Fault::Controller),
            None => Err(Fault::Unsupported(call.action)),
        };
        self.state().idle.insert(address.clone(), connection);
        reply
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_worth_retrying(error: &Error, route: Route) -> bool {
    match error {
        Error::Refused { code, .. } => code.0.is_retriable(),
        Error::NoController => true,
        // A broker that has used up its time gets no more, but another may stand in for it.
        Error::Broker { fault, .. } if has_waited(fault) => !matches!(route, Route::Broker(_)),
        Error::Broker { fault, .. } => matches!(fault, Fault::Unreachable(_) | Fault::Closed | Fault::Damaged(_)),
        _ => false,
    }
}

fn has_waited(fault: &Fault) -> bool {
    match fault {
        Fault::Unreachable(cause) => cause.kind() == std::io::ErrorKind::TimedOut,
        _ => matches!(fault, Fault::Silent(_) | Fault::TimedOut(_)),
    }
}
