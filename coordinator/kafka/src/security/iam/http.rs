//! Lets AWS's crates make their requests through the HTTP client that Ballast already has.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;

/// Credentials take a few kilobytes.
const LARGEST_REPLY_BYTES: usize = 1 << 20;

#[derive(Debug)]
struct Connector(HttpConnectorSettings);

pub(super) fn client() -> SharedHttpClient {
    http_client_fn(|settings, _| SharedHttpConnector::new(Connector(settings.clone())))
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let settings = self.0.clone();
        HttpConnectorFuture::new(async move { send(settings, request).await.map_err(ConnectorError::io) })
    }
}

async fn send(settings: HttpConnectorSettings, request: HttpRequest) -> Result<HttpResponse, BoxError> {
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    // Plain HTTP is for this machine's own metadata service. A proxy would see the keys, or get its own.
    if !request.uri().starts_with("https:") {
        client = client.no_proxy();
    }
    if let Some(limit) = settings.connect_timeout() {
        client = client.connect_timeout(limit);
    }
    if let Some(limit) = settings.read_timeout() {
        client = client.read_timeout(limit);
    }
    let mut call = client.build()?.request(request.method().parse()?, request.uri());
    for (name, value) in request.headers() {
        call = call.header(name, value);
    }
    let (mut reply, mut body) =
        (call.body(request.body().bytes().unwrap_or_default().to_vec()).send().await?, Vec::new());
    while let Some(chunk) = reply.chunk().await?.filter(|_| body.len() < LARGEST_REPLY_BYTES) {
        body.extend(chunk);
    }
    let mut response = HttpResponse::new(reply.status().as_u16().try_into()?, SdkBody::from(body));
    for (name, value) in reply.headers() {
        if let Ok(value) = value.to_str() {
            response.headers_mut().try_append(name.as_str().to_owned(), value.to_owned())?;
        }
    }
    Ok(response)
}
