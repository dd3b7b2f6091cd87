//! Runs the real `ballast-agent` on real folders, and compares it with `du`, `df` and systemd's own tools.

#![cfg(test)]

mod grpc;
mod metrics;
mod scan;
mod segments;
mod support;
mod systemd;
