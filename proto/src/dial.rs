//! The client's end of the port: opens a stream, or says in an operator's words why it could not.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{AlertDescription, CertificateError, ClientConfig, Error as TlsError, InvalidMessage};
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Code, Request, Status, Streaming};

use crate::agent_client::AgentClient;
use crate::secrets::{self, Token};
use crate::{UsageChunk, WatchUsageRequest};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// How every TLS alert begins.
const TLS_ALERT: [u8; 2] = [21, 3];

/// The files that let a client in. They are read for each connection, so a renewal needs no restart.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Access {
    /// Turns TLS on.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub token_file: Option<PathBuf>,
}

impl Access {
    /// Whether the files go together. It reads none.
    pub fn check(&self) -> Result<(), &'static str> {
        if self.cert.is_some() != self.key.is_some() {
            Err("--agent-cert and --agent-key go together; give both")
        } else if self.ca.is_none() && self.token_file.is_some() {
            Err("a token is never sent without TLS; give --agent-ca with --agent-token-file")
        } else if self.ca.is_none() && self.cert.is_some() {
            Err("a client certificate needs TLS; give --agent-ca with --agent-cert")
        } else {
            Ok(())
        }
    }

    /// None for plaintext.
    fn load(&self) -> Result<Option<(ClientConfig, Option<Token>)>, String> {
        self.check()?;
        let Some(ca) = &self.ca else { return Ok(None) };
        let builder = ClientConfig::builder_with_provider(secrets::provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|cause| cause.to_string())?.with_root_certificates(secrets::authorities(ca)?);
        let mut config = match self.cert.as_ref().zip(self.key.as_ref()) {
            Some((cert, key)) => builder.with_client_cert_resolver(secrets::identity(cert, key)?),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![secrets::ALPN.to_vec()];
        Ok(Some((config, self.token_file.as_deref().map(Token::read).transpose()?)))
    }

    /// `address` is `HOST:PORT`. The caller limits the wait.
    pub async fn watch(&self, address: &str, request: WatchUsageRequest) -> Result<Streaming<UsageChunk>, String> {
        Ok(self.open(address, request).await?.1)
    }

    /// Like [`Access::watch`], for a caller that will ask again.
    pub async fn open(&self, address: &str, request: WatchUsageRequest) -> Result<Opened, String> {
        let access = self.clone();
        let tls = tokio::task::spawn_blocking(move || access.load()).await.map_err(|cause| cause.to_string())??;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let origin: Uri = format!("{scheme}://{address}").parse().map_err(|_| "it is not an address")?;
        let greet = |tcp| open_over(tcp, origin.clone(), tls.clone(), request.clone());
        ballast_dial::connect(address.to_owned(), Duration::MAX, greet).await.map_err(|cause| cause.to_string())?
    }
}

/// A connection, and its first stream.
pub type Opened = (Connection, Streaming<UsageChunk>);

/// It never reconnects, and keeps the token that it was opened with.
pub struct Connection {
    client: AgentClient<Channel>,
    token: Option<Token>,
}

impl Connection {
    pub async fn watch(&mut self, request: WatchUsageRequest) -> Result<Streaming<UsageChunk>, Status> {
        let mut request = Request::new(request);
        if let Some(token) = &self.token {
            token.clone().add_to(request.metadata_mut());
        }
        Ok(self.client.watch_usage(request).await?.into_inner())
    }
}

async fn open_over(
    tcp: TcpStream,
    origin: Uri,
    tls: Option<(ClientConfig, Option<Token>)>,
    request: WatchUsageRequest,
) -> Result<Opened, String> {
    let Some((config, token)) = tls else {
        let peer = tcp.peer_addr().map_err(|cause| cause.to_string())?;
        return match call(tcp, origin, None, request).await {
            Err(status) if std::error::Error::source(&status).is_some() && speaks_tls(peer).await => {
                Err("it expects TLS, and got plaintext; give --agent-ca".to_owned())
            }
            answer => answer.map_err(refusal),
        };
    };
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let stream = handshake(tcp, config, &host).await.map_err(|cause| tls_fault(&cause, &host))?;
    call(stream, origin, token, request).await.map_err(refusal)
}

async fn handshake(tcp: TcpStream, config: ClientConfig, host: &str) -> io::Result<impl Wire + use<>> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let mut stream = BufReader::new(TlsConnector::from(Arc::new(config)).connect(name, tcp).await?);
    // In TLS 1.3 the verdict on our certificate comes after the handshake, and gRPC would report it as a broken pipe.
    // A server that accepts us sends its HTTP/2 settings unasked.
    stream.fill_buf().await?;
    Ok(stream)
}

trait Wire: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Wire for T {}

async fn call(
    wire: impl Wire,
    origin: Uri,
    token: Option<Token>,
    request: WatchUsageRequest,
) -> Result<Opened, Status> {
    let mut wire = Some(TokioIo::new(wire));
    let once = tower::service_fn(move |_| std::future::ready(wire.take().ok_or(io::Error::other("connection closed"))));
    // The connector ignores this address. Its scheme keeps tonic from adding TLS of its own.
    let channel = Endpoint::from_static("http://agent").origin(origin).connect_with_connector(once).await;
    let channel = channel.map_err(|cause| Status::from_error(cause.into()))?;
    let mut connection = Connection { client: AgentClient::new(channel), token };
    let chunks = connection.watch(request).await?;
    Ok((connection, chunks))
}

/// A TLS server answers plaintext with an alert, which gRPC reports as any of several faults.
async fn speaks_tls(address: SocketAddr) -> bool {
    let answer = async {
        let (mut tcp, mut start) = (TcpStream::connect(address).await?, [0; 2]);
        tcp.write_all(HTTP2_PREFACE).await?;
        tcp.read_exact(&mut start).await.map(|_| start)
    };
    answer.await.is_ok_and(|start| start == TLS_ALERT)
}

fn tls_fault(cause: &io::Error, host: &str) -> String {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown};
    use AlertDescription::{DecryptError, UnknownCA, UnsupportedCertificate};
    use CertificateError::{BadSignature, NotValidForName, NotValidForNameContext, UnknownIssuer};
    match cause.get_ref().and_then(|inner| inner.downcast_ref::<TlsError>()) {
        Some(TlsError::InvalidMessage(InvalidMessage::InvalidContentType)) => {
            "it speaks plaintext, not TLS; start it with --tls-cert, or leave out --agent-ca".to_owned()
        }
        Some(TlsError::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
            format!("its certificate is not for the host name {host}; reissue it, or give --agent a name that it has")
        }
        Some(TlsError::InvalidCertificate(UnknownIssuer | BadSignature)) => {
            "its certificate is not trusted; give --agent-ca the authority that issued it".to_owned()
        }
        Some(TlsError::InvalidCertificate(fault)) => format!("its certificate is not valid: {fault}; renew it"),
        Some(TlsError::AlertReceived(CertificateRequired)) => {
            "it requires a client certificate; give --agent-cert and --agent-key".to_owned()
        }
        Some(TlsError::AlertReceived(CertificateExpired)) => "it finds --agent-cert expired; renew it".to_owned(),
        Some(TlsError::AlertReceived(
            UnknownCA | BadCertificate | DecryptError | CertificateUnknown | UnsupportedCertificate,
        )) => "it does not trust --agent-cert; give a client certificate that its --client-ca issued".to_owned(),
        _ => format!("the TLS handshake failed: {cause}"),
    }
}

/// Why a call or a stream failed.
pub fn refusal(status: Status) -> String {
    match (std::error::Error::source(&status), status.code()) {
        (Some(cause), _) => format!("it hung up, or is not an agent: {}", root_cause(cause)),
        (None, Code::Unimplemented) => "it is not a Ballast agent".to_owned(),
        (None, Code::Unauthenticated) => {
            format!("{}; give the agent's token with --agent-token-file", status.message())
        }
        (None, _) => format!("it failed: {}", status.message()),
    }
}

/// The outer layers say only "transport error".
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
