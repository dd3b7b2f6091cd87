//! `/metrics`, `/healthz`, `/readyz`, and a page at `/` if the program has one.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONNECTION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{StatusCode, Uri};
use axum::middleware::{map_request_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use ballast_transport::limiter::{ConnectionLimiter, Limits};
use prometheus_client::encoding::prometheus_text;

use crate::{Exposition, HostName, hosts};

/// A few scrapers and probes, each of which has given up long before its connection is closed.
const LIMITS: Limits = Limits { connections: 64, connections_per_address: 16, time_limit: Duration::from_secs(30) };

const NOT_FOUND: (StatusCode, &str) = (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n");
const OTHER_HOST: (StatusCode, &str) = (
    StatusCode::FORBIDDEN,
    "this host name is not allowed; use localhost or an IP address, or add it with --allow-host\n",
);

/// What a person sees in a browser.
pub struct Page {
    pub html: String,
    /// Its Content Security Policy.
    pub policy: &'static str,
}

pub enum Readiness {
    Ready,
    /// With the body of the answer.
    NotReady(String),
}

/// The program that is being watched.
pub trait Subject: Clone + Send + Sync + 'static {
    fn metrics(&self) -> impl Future<Output = Exposition> + Send;

    /// The error says why it cannot do its work.
    fn readiness(&self) -> impl Future<Output = Readiness> + Send;

    /// None if it has no page. `refreshes` is whether the page is to reload itself, which `/?still` turns off.
    fn page(&self, _refreshes: bool) -> impl Future<Output = Option<Page>> + Send {
        async { None }
    }

    /// The plan that the page offers, as JSON.
    fn proposal(&self) -> Option<String> {
        None
    }
}

/// Runs for as long as the program does. `listener` comes from [`Endpoint::bind`](crate::Endpoint::bind).
/// `names` are those of `--allow-host`.
pub async fn serve<S: Subject>(listener: TcpListener, names: Vec<HostName>, subject: S) {
    let takes_any_name = listener.local_addr().is_ok_and(|address| !hosts::are_checked(address.ip(), &names));
    let names = (!takes_any_name).then(|| Arc::from(names));
    let router = Router::new()
        .route("/", get(page::<S>))
        .route("/proposed.json", get(proposal::<S>))
        .route("/metrics", get(metrics::<S>))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness::<S>))
        .fallback(async || NOT_FOUND)
        .layer(map_request_with_state(names, check_host))
        // One request for each connection, so that its time cannot run out in the middle of a later one.
        .layer(map_response(async |response: Response| ([(CONNECTION, "close")], response)))
        .with_state(subject);
    let serving = async {
        axum::serve(ConnectionLimiter::new(tokio::net::TcpListener::from_std(listener)?, LIMITS), router).await
    };
    if let Err(cause) = serving.await {
        tracing::error!("stopped serving metrics: {cause}; restart to get them back");
    }
}

/// A request with no `Host` passes, since a browser always sends one.
async fn check_host(
    State(names): State<Option<Arc<[HostName]>>>,
    request: Request,
) -> Result<Request, (StatusCode, &'static str)> {
    let is_allowed =
        |names: &[HostName]| request.headers().get_all(HOST).iter().all(|it| hosts::is_allowed(it.as_bytes(), names));
    if names.as_deref().is_none_or(is_allowed) { Ok(request) } else { Err(OTHER_HOST) }
}

async fn page<S: Subject>(State(subject): State<S>, uri: Uri) -> Response {
    let Some(Page { html, policy }) = subject.page(uri.query() != Some("still")).await else {
        return NOT_FOUND.into_response();
    };
    // Only a header can forbid framing.
    let policy = format!("{policy}; frame-ancestors 'none'");
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, policy.as_str()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, html).into_response()
}

async fn proposal<S: Subject>(State(subject): State<S>) -> Response {
    let headers =
        [(CONTENT_TYPE, "application/json"), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    let none = (StatusCode::NOT_FOUND, "no plan is proposed\n");
    subject.proposal().map(|plan| (headers, plan)).ok_or(none).into_response()
}

async fn metrics<S: Subject>(State(subject): State<S>) -> impl IntoResponse {
    ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], subject.metrics().await.into_text())
}

async fn readiness<S: Subject>(State(subject): State<S>) -> (StatusCode, String) {
    match subject.readiness().await {
        Readiness::Ready => (StatusCode::OK, "ok\n".to_owned()),
        Readiness::NotReady(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}
