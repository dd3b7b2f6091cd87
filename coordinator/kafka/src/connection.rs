//! One connection to one broker: the transport, the versions it speaks, and one request at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use futures::FutureExt;
use kafka_protocol::messages::{
    ApiVersionsRequest, ApiVersionsResponse, RequestHeader, ResponseHeader, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request, StrBytes, VersionRange};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::frame::{self, Expected};
use crate::security::{self, Proof, Security, Tls, Transport};
use crate::{Address, Denial, Fault, decode};

/// Connecting and listing versions cost a broker nothing, so a wrong address need not use up a long time limit.
const LONGEST_GREETING: Duration = Duration::from_secs(10);

/// After a fault it is out of step with the broker, and must be dropped.
pub(crate) struct Connection {
    stream: Box<dyn Transport>,
    versions: HashMap<i16, VersionRange>,
    requests_sent: i32,
    /// A broker hangs up on a request that comes after its login has lapsed.
    retires: Option<Instant>,
}

impl Connection {
    /// The only place that knows how bytes reach a broker.
    pub(crate) async fn connect(address: &Address, security: &Security, limit: Duration) -> Result<Self, Fault> {
        let limit = limit.min(LONGEST_GREETING);
        let mut connection = match Self::greet(address, security.tls.as_ref(), limit).await {
            // A plaintext listener hangs up on TLS without a word, but so does a broker that is stopping.
            Err(Fault::Closed) if security.tls.is_some() && Self::greet(address, None, limit).await.is_ok() => {
                return Err(Denial::NoTls.into());
            }
            greeted => greeted?,
        };
        if let Some(login) = &security.login {
            // Beforehand, so that a slow issuer is not taken for a slow broker.
            let proof = Proof::get(login, &address.host).await?;
            let started = Instant::now();
            let life = timeout(limit, security::log_in(&mut connection, login.mechanism(), proof)).await;
            // The last quarter is left for a request that is on its way.
            connection.retires =
                life.map_err(|_| Fault::TimedOut(limit))??.and_then(|life| started.checked_add(life / 4 * 3));
        }
        Ok(connection)
    }

    /// Goes as far as a client can without logging in.
    async fn greet(address: &Address, tls: Option<&Tls>, limit: Duration) -> Result<Self, Fault> {
        let greet = |stream| async move {
            timeout(limit, Self::greet_over(stream, &address.host, tls)).await.map_err(|_| Fault::Silent(limit))?
        };
        ballast_transport::dial::connect((address.host.clone(), address.port), limit, greet)
            .await
            .map_err(Fault::Unreachable)?
    }

    async fn greet_over(stream: TcpStream, host: &str, tls: Option<&Tls>) -> Result<Self, Fault> {
        let stream = match tls {
            Some(tls) => tls.connect(host, stream).await?,
            None => Box::new(stream),
        };
        let mut connection = Self { stream, versions: HashMap::new(), requests_sent: 0, retires: None };
        match (connection.learn_versions().await, tls) {
            (Ok(()), _) => Ok(connection),
            (Err(fault), Some(tls)) => Err(tls.explain(fault)),
            (Err(fault), None) => Err(fault),
        }
    }

    /// A SASL listener lists its versions to anyone, and hangs up on the next request. This asks if that was why.
    pub(crate) async fn explain_closing(self, address: &Address, security: &Security, limit: Duration) -> Fault {
        if security.login.is_some() || self.requests_sent != 2 || self.version_of::<SaslHandshakeRequest>().is_none() {
            return Fault::Closed;
        }
        let ask = async {
            let mut connection = Self::greet(address, security.tls.as_ref(), limit).await.ok()?;
            security::offered_mechanisms(&mut connection).await
        };
        let protocol = if security.tls.is_some() { "SASL_SSL" } else { "SASL_PLAINTEXT" };
        let offered = timeout(limit.min(LONGEST_GREETING), ask).await.ok().flatten();
        offered.map_or(Fault::Closed, |offered| Denial::NeedsSasl { offered, protocol }.into())
    }

    /// Asks in version 0, which every broker speaks and which lists all that is needed here.
    async fn learn_versions(&mut self) -> Result<(), Fault> {
        let mut body = self.exchange(&ApiVersionsRequest::default(), 0).await?;
        if !is_version_list(&body) {
            return Err(Fault::NotKafka("some other protocol"));
        }
        let reply: ApiVersionsResponse = decode::any(&mut body, 0)?;
        let apis = reply.api_keys.iter();
        self.versions =
            apis.map(|api| (api.api_key, VersionRange { min: api.min_version, max: api.max_version })).collect();
        Ok(())
    }

    /// The newest version of a request that both sides speak.
    pub(crate) fn version_of<R: Request>(&self) -> Option<i16> {
        let common = self.versions.get(&R::KEY)?.intersect(&R::VERSIONS);
        (!common.is_empty()).then_some(common.max)
    }

    /// Only controllers take registrations from brokers.
    pub(crate) fn is_controller(&self) -> bool {
        self.versions.contains_key(&(kafka_protocol::messages::ApiKey::BrokerRegistration as i16))
    }

    /// A broker says nothing unasked, so anything to read means that it has hung up, as it does on idle clients.
    pub(crate) fn is_open(&mut self) -> bool {
        self.retires.is_none_or(|retires| Instant::now() < retires) && self.stream.read_u8().now_or_never().is_none()
    }

    pub(crate) async fn send<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, Fault> {
        let mut body = self.exchange(request, version).await?;
        let is_flexible = R::Response::header_version(version) > 0;
        if is_flexible { decode::flexible(&mut body, version) } else { decode::any(&mut body, version) }
    }

    /// Returns the body of the reply.
    async fn exchange<R: Request>(&mut self, request: &R, version: i16) -> Result<Bytes, Fault> {
        self.requests_sent = self.requests_sent.wrapping_add(1);
        let expected = Expected { correlation_id: self.requests_sent, first: self.versions.is_empty() };
        let frame = encode(request, version, expected.correlation_id)?;
        let sent = async { self.stream.write_all(&frame).await.and(self.stream.flush().await) };
        // A peer that refuses the greeting may have said why before it hung up.
        if sent.await.is_err() && !expected.first {
            return Err(Fault::Closed);
        }
        let mut reply = frame::read(&mut self.stream, expected).await?;
        decode::any::<ResponseHeader>(&mut reply, R::Response::header_version(version))?;
        Ok(reply)
    }
}

fn encode<R: Request>(request: &R, version: i16, correlation_id: i32) -> Result<Vec<u8>, Fault> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(StrBytes::from_static_str("ballast")));
    let mut frame = vec![0; 4];
    let encoded = header.encode(&mut frame, R::header_version(version));
    encoded
        .and_then(|()| request.encode(&mut frame, version))
        .map_err(|cause| Fault::Unencodable(cause.to_string()))?;
    let length = (frame.len() - 4) as u32;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}

/// An error code, a count, and exactly that many entries of three 16-bit numbers.
fn is_version_list(mut body: &[u8]) -> bool {
    body.try_get_i16().is_ok() && body.try_get_u32().is_ok_and(|count| u64::from(count) * 6 == body.len() as u64)
}
