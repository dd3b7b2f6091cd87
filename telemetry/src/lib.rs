//! What both programs need in order to be watched: a log, metrics in Prometheus's text format, and the port that serves them.

mod exposition;
mod hosts;
mod http;
mod listen;
mod log;

pub use exposition::{Exposition, Labels};
pub use hosts::HostName;
pub use http::{Page, Readiness, Subject, serve};
pub use listen::{Endpoint, Error, Listen};
pub use log::LogFormat;
