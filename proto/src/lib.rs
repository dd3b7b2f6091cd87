//! The agent's gRPC messages, client and server, generated from `ballast/agent/v1/agent.proto`.

tonic::include_proto!("ballast.agent.v1");

/// The schema, as gRPC reflection serves it.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// Where an agent listens, and where the coordinator looks for one, unless told otherwise.
pub const DEFAULT_PORT: u16 = 7645;
