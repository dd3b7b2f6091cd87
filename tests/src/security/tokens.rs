//! An OAuth token endpoint on loopback, for the broker's validator of unsigned tokens.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::json;

use super::{MAIN_USER, PASSWORD};

/// How every token starts: `{"alg":"none"}`.
pub const TOKEN_HEADER: &str = "eyJhbGciOiJub25lIn0";
const LIFETIME_SECONDS: u64 = 3600;

/// Serves the main user's client credentials until the process ends.
pub struct TokenEndpoint {
    pub url: String,
}

impl TokenEndpoint {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let url = format!("http://{}/token", listener.local_addr()?);
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(&stream))));
        Ok(Self { url })
    }
}

/// The head and the body.
pub(super) fn read_request(stream: &TcpStream) -> Result<(String, String)> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut form = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut form)?;
    Ok((head, form))
}

fn answer(mut stream: &TcpStream) -> Result<()> {
    let (head, form) = read_request(stream)?;
    let is_known = head.contains(&format!("Basic {}\r\n", STANDARD.encode(format!("{MAIN_USER}:{PASSWORD}"))));
    let (status, body) = if is_known && form.contains("grant_type=client_credentials") {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let claims = json!({"sub": MAIN_USER, "iat": now - 1, "exp": now + LIFETIME_SECONDS});
        let token = format!("{TOKEN_HEADER}.{}.", URL_SAFE_NO_PAD.encode(claims.to_string()));
        ("200 OK", json!({"access_token": token, "token_type": "Bearer", "expires_in": LIFETIME_SECONDS}))
    } else {
        ("401 Unauthorized", json!({"error": "invalid_client"}))
    };
    let (body, headers) = (body.to_string(), "Content-Type: application/json\r\nConnection: close");
    Ok(write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?)
}
