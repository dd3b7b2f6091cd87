//! Several machines on one cluster, which share their state through a model of the topic.

mod driving;
mod people;
mod ports;
mod scheduler;
mod seeds;
mod standby;
mod topic;
