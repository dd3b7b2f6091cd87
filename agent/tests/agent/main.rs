//! Runs the real `ballast-agent` on real folders, and compares it with `du`, `df` and systemd's own tools.

#![cfg(test)]

mod bounds;
mod grpc;
mod metrics;
mod rates;
mod scan;
mod secured;
mod segments;
mod support;
mod systemd;
