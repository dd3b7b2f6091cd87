//! A webhook on loopback, which keeps what it is sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};

/// The path of its address.
pub const WEBHOOK_SECRET: &str = "T0-s3cr3t-B0";

#[derive(Clone, Copy)]
pub enum Answer {
    /// With the secret in its body, and in a redirect to this same server.
    Status(u16),
    HangUp,
    Hang,
}

/// It serves until the process ends.
pub struct WebhookServer {
    pub url: String,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl WebhookServer {
    /// Gives these answers in turn, and 200 from then on.
    pub fn start(first_answers: &[Answer]) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server =
            Self { url: format!("http://{}/{WEBHOOK_SECRET}", listener.local_addr()?), bodies: Arc::default() };
        let (bodies, first_answers) = (Arc::clone(&server.bodies), first_answers.to_vec());
        std::thread::spawn(move || {
            let (mut answers, mut hanging) = (first_answers.into_iter(), Vec::new());
            for mut stream in listener.incoming().flatten() {
                let Ok(body) = read_post(&stream) else { continue };
                bodies.lock().unwrap_or_else(PoisonError::into_inner).push(body);
                match answers.next().unwrap_or(Answer::Status(200)) {
                    Answer::Status(status) => {
                        let headers = format!("Location: /{WEBHOOK_SECRET}\r\nConnection: close");
                        let _ = write!(stream, "HTTP/1.1 {status} X\r\n{headers}\r\n\r\n{WEBHOOK_SECRET}");
                    }
                    Answer::HangUp => {}
                    Answer::Hang => hanging.push(stream),
                }
            }
        });
        Ok(server)
    }

    /// Of every try so far, however it was answered.
    pub fn bodies(&self) -> Vec<String> {
        self.bodies.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn read_post(stream: &TcpStream) -> io::Result<String> {
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
    if !head.starts_with(&format!("POST /{WEBHOOK_SECRET} ")) || !head.contains("application/json") {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok(body)
}
