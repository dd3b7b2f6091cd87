//! The gRPC port: what it serves, whom it lets in, and how much each may ask.

use std::convert::Infallible;
use std::error::Error;
use std::time::Duration;

use ballast_proto::FILE_DESCRIPTOR_SET;
use ballast_proto::agent_server::AgentServer;
use ballast_transport::limiter::{ConnectionLimiter, KeepOpen, Limits};
use ballast_transport::secrets::Token;
use futures::{StreamExt, stream};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tonic::service::{InterceptorLayer, Routes};
use tonic::transport::Server;
use tonic::transport::server::TlsConnectInfo;
use tonic::{Request, Status};

use super::security::{Latest, Security};
use super::service::Service;

/// A coordinator holds one or two connections, and the usual limit on descriptors is 1,024. The time limit covers the
/// handshake and the first accepted request.
const LIMITS: Limits = Limits { connections: 256, connections_per_address: 64, time_limit: Duration::from_secs(10) };
/// A coordinator uses one.
const STREAMS_PER_CONNECTION: u32 = 4;
/// Room for the most topics that a request may name, at 100 characters each.
const LARGEST_REQUEST_BYTES: usize = 1 << 20;
/// Health and reflection requests hold one name, and headers one token.
const LARGEST_NOTE_BYTES: u16 = 8 << 10;
/// How often a client is pinged, so that one whose machine has died stops causing scans.
const CLIENT_PING_INTERVAL: Duration = Duration::from_secs(60);

pub(super) async fn routes(service: Service) -> Result<Routes, tonic_reflection::server::Error> {
    let (status, health) = tonic_health::server::health_reporter();
    status.set_serving::<AgentServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(Routes::new(AgentServer::new(service).max_decoding_message_size(LARGEST_REQUEST_BYTES))
        .add_service(health.max_decoding_message_size(LARGEST_NOTE_BYTES.into()))
        .add_service(reflection().build_v1()?.max_decoding_message_size(LARGEST_NOTE_BYTES.into()))
        // Many clients still know only the older name.
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(LARGEST_NOTE_BYTES.into())))
}

pub(super) async fn serve(listener: TcpListener, routes: Routes, security: Security) -> Result<(), impl Error> {
    let Security { tls, token } = security;
    let router = Server::builder()
        .http2_keepalive_interval(Some(CLIENT_PING_INTERVAL))
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .http2_max_header_list_size(u32::from(LARGEST_NOTE_BYTES))
        .layer(InterceptorLayer::new(move |request| admit(request, token.as_ref())))
        .add_routes(routes);
    let connections = stream::unfold(ConnectionLimiter::new(listener, LIMITS), |mut limiter| async {
        Some((limiter.next_connection().await.0, limiter))
    });
    let Some(tls) = tls else { return router.serve_with_incoming(connections.map(Ok::<_, Infallible>)).await };
    // Side by side, so that a slow handshake holds up no other. The limiter bounds their number. A failed one is not
    // logged: its client is told why, and a stranger must not be able to fill the broker's disk with log lines.
    let handshakes = connections.map(move |connection| TlsAcceptor::from(tls.borrow().clone()).accept(connection));
    let secured = handshakes.buffer_unordered(usize::MAX).filter_map(|done| async { done.ok() });
    router.serve_with_incoming(secured.map(Ok::<_, Infallible>)).await
}

/// Sees every request's headers before its body is read.
fn admit(request: Request<()>, token: Option<&Latest<Token>>) -> Result<Request<()>, Status> {
    if let Some(token) = token {
        token.borrow().check(request.metadata())?;
    }
    let extensions = request.extensions();
    let keep_open =
        extensions.get::<TlsConnectInfo<KeepOpen>>().map(TlsConnectInfo::get_ref).or_else(|| extensions.get());
    keep_open.inspect(|keep_open| keep_open.allow());
    Ok(request)
}
