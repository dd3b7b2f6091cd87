//! What both programs need in order to be watched: a log, a sheet of metrics, and the port that serves it.

mod hosts;
mod http;
mod listen;
mod log;
mod sheet;

pub use hosts::HostName;
pub use http::{Page, Subject, serve};
pub use listen::{Endpoint, Error, Listen};
pub use log::LogFormat;
pub use sheet::{Labels, Sheet};
