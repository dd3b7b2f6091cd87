//! Runs Ballast's two programs against real Apache Kafka.
//!
//! Each top-level module of tests keeps to one recipe, so that its tests share one cluster.

mod applying;
mod common;
mod cutting;
mod foresight;
mod harness;
mod mixed_disks;
mod one_disk_each;
mod operator;
mod reader;
mod repairing;
mod secured;
mod sharing;
mod tiered;
mod traffic;
mod unattended;
