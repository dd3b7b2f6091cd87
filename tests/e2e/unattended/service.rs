//! A running `ballast serve`, known by its log and its endpoints.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result};
use ballast_tests::{Cluster, Running, wait_until};

use crate::operator::Operator;

const LONGEST_ANSWER: Duration = Duration::from_secs(60);

pub(super) struct Service {
    pub(super) process: Running,
    /// How much of the log earlier waits have used up.
    lines_read: usize,
}

impl Service {
    pub(super) fn start(cluster: &Cluster, operator: &Operator, flags: &[&str]) -> Result<Self> {
        Self::start_forecasting(cluster, operator, &[&[super::NO_FORECAST], flags].concat())
    }

    pub(super) fn start_forecasting(cluster: &Cluster, operator: &Operator, flags: &[&str]) -> Result<Self> {
        let arguments = [&["serve", "--listen=127.0.0.1:0"], flags].concat();
        Ok(Self { process: operator.start(cluster, &arguments)?, lines_read: 0 })
    }

    /// Waits for a line with all these words, after the line that the last wait found.
    pub(super) fn wait_for_line(&mut self, words: &[&str]) -> Result<()> {
        let has_words = |line: &str| words.iter().all(|word| line.contains(word));
        let found = self.process.wait_for_stderr(&format!("it logs {words:?}"), |log| {
            log.lines().skip(self.lines_read).position(has_words)
        })?;
        self.lines_read += found + 1;
        Ok(())
    }

    /// The whole answer, with its status line.
    pub(super) fn get(&self, path: &str) -> Result<String> {
        let log = self.process.stderr_so_far()?;
        let port = log.split_once("listening on 127.0.0.1:").with_context(|| format!("no address in {log}"))?.1;
        let port = port.chars().take_while(char::is_ascii_digit).collect::<String>().parse()?;
        let mut stream = TcpStream::connect(SocketAddr::from(([127, 0, 0, 1], port)))?;
        stream.set_read_timeout(Some(LONGEST_ANSWER))?;
        stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        Ok(answer)
    }

    /// Waits until the page at `/` has all these words, and returns it.
    pub(super) fn wait_for_page(&self, words: &[&str]) -> Result<String> {
        let mut page = String::new();
        let waited = wait_until(&format!("the page says {words:?}"), || {
            page = self.get("/")?;
            Ok(words.iter().all(|word| page.contains(word)))
        });
        println!("{}", page.rsplit("</style>").next().unwrap_or_default());
        waited.map(|()| page)
    }

    /// SIGTERM must end it with success.
    pub(super) fn stop(self) -> Result<()> {
        self.process.terminate()?;
        let log = self.process.finish()?.exited_with(0)?.stderr;
        println!("{log}");
        assert!(log.trim_end().ends_with("stopped"), "{log}");
        Ok(())
    }
}
