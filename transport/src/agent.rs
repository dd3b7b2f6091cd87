//! Opens a stream of reports from an agent.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ballast_proto::agent_client::AgentClient;
use ballast_proto::{UsageChunk, WatchUsageRequest};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{AlertDescription, CertificateError, ClientConfig, Error as TlsError, InvalidMessage};
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Code, Request, Status, Streaming};

use crate::root_cause;
use crate::secrets::{self, Token};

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

/// Each reads on from the agent's address.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("--agent-cert and --agent-key go together; give both")]
    HalfAnIdentity,
    #[error("a token is never sent without TLS; give --agent-ca with --agent-token-file")]
    TokenWithoutTls,
    #[error("a client certificate needs TLS; give --agent-ca with --agent-cert")]
    CertificateWithoutTls,
    /// From the system, or about a file of [`Access`].
    #[error("{0}")]
    Io(String),
    #[error("it expects TLS, and got plaintext; give --agent-ca")]
    ExpectsTls,
    #[error("it speaks plaintext, not TLS; start it with --tls-cert, or leave out --agent-ca")]
    SpeaksPlaintext,
    #[error("its certificate is not for the host name {0}; reissue it, or give --agent a name that it has")]
    OtherHost(String),
    #[error("its certificate is not trusted; give --agent-ca the authority that issued it")]
    Untrusted,
    #[error("its certificate is not valid: {0}; renew it")]
    Invalid(String),
    #[error("it requires a client certificate; give --agent-cert and --agent-key")]
    NeedsCertificate,
    #[error("it finds --agent-cert expired; renew it")]
    OursExpired,
    #[error("it does not trust --agent-cert; give a client certificate that its --client-ca issued")]
    OursUntrusted,
    #[error("the TLS handshake failed: {0}")]
    Handshake(String),
    #[error("it hung up, or is not an agent: {0}")]
    HungUp(String),
    #[error("it is not a Ballast agent")]
    NotAnAgent,
    #[error("{0}; give the agent's token with --agent-token-file")]
    Unauthenticated(String),
    #[error("it failed: {0}")]
    Failed(String),
}

impl Access {
    /// Whether the files go together. It reads none.
    pub fn check(&self) -> Result<(), Error> {
        if self.cert.is_some() != self.key.is_some() {
            Err(Error::HalfAnIdentity)
        } else if self.ca.is_none() && self.token_file.is_some() {
            Err(Error::TokenWithoutTls)
        } else if self.ca.is_none() && self.cert.is_some() {
            Err(Error::CertificateWithoutTls)
        } else {
            Ok(())
        }
    }

    /// None for plaintext.
    fn load(&self) -> Result<Option<(ClientConfig, Option<Token>)>, secrets::Error> {
        let Some(ca) = &self.ca else { return Ok(None) };
        let builder = ClientConfig::builder_with_provider(secrets::provider()).with_safe_default_protocol_versions()?;
        let builder = builder.with_root_certificates(secrets::authorities(ca)?);
        let mut config = match self.cert.as_ref().zip(self.key.as_ref()) {
            Some((cert, key)) => builder.with_client_cert_resolver(secrets::identity(cert, key)?),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![secrets::ALPN.to_vec()];
        Ok(Some((config, self.token_file.as_deref().map(Token::read).transpose()?)))
    }

    /// `address` is `HOST:PORT`. The caller limits the wait.
    pub async fn watch(&self, address: &str, request: WatchUsageRequest) -> Result<Streaming<UsageChunk>, Error> {
        Ok(self.open(address, request).await?.1)
    }

    /// Like [`Access::watch`], for a caller that will ask again.
    pub async fn open(&self, address: &str, request: WatchUsageRequest) -> Result<Opened, Error> {
        self.check()?;
        let access = self.clone();
        let tls = tokio::task::spawn_blocking(move || access.load()).await.map_err(Error::io)?.map_err(Error::io)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let origin: Uri = format!("{scheme}://{address}").parse().map_err(Error::io)?;
        let greet = |tcp| open_over(tcp, origin.clone(), tls.clone(), request.clone());
        crate::dial::connect(address.to_owned(), Duration::MAX, greet).await.map_err(Error::io)?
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
) -> Result<Opened, Error> {
    let Some((config, token)) = tls else {
        let peer = tcp.peer_addr().map_err(Error::io)?;
        return match call(tcp, origin, None, request).await {
            Err(status) if std::error::Error::source(&status).is_some() && speaks_tls(peer).await => {
                Err(Error::ExpectsTls)
            }
            answer => answer.map_err(Error::from),
        };
    };
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let stream = handshake(tcp, config, &host).await.map_err(|cause| tls_fault(&cause, &host))?;
    call(stream, origin, token, request).await.map_err(Error::from)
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

fn tls_fault(cause: &io::Error, host: &str) -> Error {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown};
    use AlertDescription::{DecryptError, UnknownCA, UnsupportedCertificate};
    use CertificateError::{BadSignature, NotValidForName, NotValidForNameContext, UnknownIssuer};
    match cause.get_ref().and_then(|inner| inner.downcast_ref::<TlsError>()) {
        Some(TlsError::InvalidMessage(InvalidMessage::InvalidContentType)) => Error::SpeaksPlaintext,
        Some(TlsError::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
            Error::OtherHost(host.to_owned())
        }
        Some(TlsError::InvalidCertificate(UnknownIssuer | BadSignature)) => Error::Untrusted,
        Some(TlsError::InvalidCertificate(fault)) => Error::Invalid(fault.to_string()),
        Some(TlsError::AlertReceived(CertificateRequired)) => Error::NeedsCertificate,
        Some(TlsError::AlertReceived(CertificateExpired)) => Error::OursExpired,
        Some(TlsError::AlertReceived(
            UnknownCA | BadCertificate | DecryptError | CertificateUnknown | UnsupportedCertificate,
        )) => Error::OursUntrusted,
        _ => Error::Handshake(cause.to_string()),
    }
}

impl Error {
    fn io(cause: impl std::error::Error) -> Self {
        Self::Io(cause.to_string())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        match (std::error::Error::source(&status), status.code()) {
            (Some(cause), _) => Self::HungUp(root_cause(cause).to_string()),
            (None, Code::Unimplemented) => Self::NotAnAgent,
            (None, Code::Unauthenticated) => Self::Unauthenticated(status.message().to_owned()),
            (None, _) => Self::Failed(status.message().to_owned()),
        }
    }
}
