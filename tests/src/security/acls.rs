//! Grants rights over the wire, since rdkafka cannot and the stock tool takes a JVM for each.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Result, ensure};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::{CreateAclsRequest, DescribeAclsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

use crate::cluster::Cluster;
use crate::wait::{PATIENCE, keep_trying};

/// The newest that Kafka 2.4 has, and the oldest that Kafka 4 has.
const VERSION: i16 = 1;
const ANY: i8 = 1;
const LITERAL: i8 = 3;
const ALLOW: i8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Delete = 6,
    Alter = 7,
    Describe = 8,
    DescribeConfigs = 10,
    AlterConfigs = 11,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Cluster,
    Topic(&'static str),
    Group(&'static str),
}

pub type Acl = (Operation, Resource);

impl Cluster {
    /// Returns once every broker knows. The user must have no rights but these.
    pub fn grant(&self, user: &str, acls: &[Acl]) -> Result<()> {
        let principal = StrBytes::from_string(format!("User:{user}"));
        let creations = acls.iter().map(|&acl| creation(acl).with_principal(principal.clone())).collect();
        let create = CreateAclsRequest::default().with_creations(creations);
        keep_trying("the ACLs are made", || {
            let results = call(self.broker(1).address, &create)?.results;
            ensure!(results.iter().all(|result| result.error_code == 0), "{results:?}");
            Ok(())
        })?;
        let describe = DescribeAclsRequest::default()
            .with_resource_type_filter(ANY)
            .with_resource_name_filter(None)
            .with_pattern_type_filter(ANY)
            .with_principal_filter(Some(principal))
            .with_host_filter(None)
            .with_operation(ANY)
            .with_permission_type(ANY);
        self.brokers().iter().try_for_each(|broker| {
            keep_trying("the ACLs show", || {
                let found = call(broker.address, &describe)?.resources;
                ensure!(found.iter().map(|it| it.acls.len()).sum::<usize>() == acls.len(), "{found:?}");
                Ok(())
            })
        })
    }
}

fn creation((operation, resource): Acl) -> AclCreation {
    let (kind, name) = match resource {
        Resource::Topic(name) => (2, name),
        Resource::Group(name) => (3, name),
        Resource::Cluster => (4, "kafka-cluster"),
    };
    AclCreation::default()
        .with_resource_type(kind)
        .with_resource_name(name.into())
        .with_resource_pattern_type(LITERAL)
        .with_host("*".into())
        .with_operation(operation as i8)
        .with_permission_type(ALLOW)
}

fn call<R: Request>(broker: SocketAddr, request: &R) -> Result<R::Response> {
    let mut frame = Vec::new();
    let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(VERSION);
    header.encode(&mut frame, R::header_version(VERSION))?;
    request.encode(&mut frame, VERSION)?;
    let mut stream = TcpStream::connect(broker)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&[&u32::try_from(frame.len())?.to_be_bytes()[..], &frame].concat())?;
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    frame.resize(u32::from_be_bytes(length).try_into()?, 0);
    stream.read_exact(&mut frame)?;
    let mut reply = frame.as_slice();
    ResponseHeader::decode(&mut reply, R::Response::header_version(VERSION))?;
    R::Response::decode(&mut reply, VERSION)
}
