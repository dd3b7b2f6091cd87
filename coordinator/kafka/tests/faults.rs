//! Faults that a real broker cannot be made to show, from fake ones on loopback.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ballast_kafka::{Client, ClientConfig, ConfigChange, Error, RequestError};
use ballast_model::{BrokerId, Bytes, Partition, TopicPartition};
use kafka_protocol::messages::describe_log_dirs_response::DescribeLogDirsResult;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use kafka_protocol::messages::{api_versions_response::ApiVersion, *};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, decode_request_header_from_buffer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// The newest versions that Kafka 2.4 speaks.
const OLD: &[(ApiKey, i16)] =
    &[(ApiKey::Metadata, 9), (ApiKey::ListPartitionReassignments, 0), (ApiKey::DescribeLogDirs, 1)];

async fn connect(bootstrap: &str) -> Result<Client, Error> {
    let mut config = ClientConfig::new(bootstrap, None)?;
    config.timeout = Duration::from_secs(2);
    Client::connect(config).await
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// Sends these bytes to whoever connects, and keeps the connection open.
async fn babbler(bytes: &'static [u8]) -> String {
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.write_all(bytes).await.unwrap();
        stream.read_to_end(&mut Vec::new()).await
    });
    address
}

fn frame<R: Encodable + HeaderVersion>(to: &RequestHeader, reply: R) -> Option<Vec<u8>> {
    let (mut body, version) = (Vec::new(), to.request_api_version);
    let header = ResponseHeader::default().with_correlation_id(to.correlation_id);
    header.encode(&mut body, R::header_version(version)).unwrap();
    reply.encode(&mut body, version).unwrap();
    Some([&(body.len() as u32).to_be_bytes()[..], &body].concat())
}

/// Gets a request and how many came before it, and returns a frame or hangs up.
type Script = fn(&RequestHeader, usize) -> Option<Vec<u8>>;

#[derive(Default)]
struct Counts {
    connections: AtomicUsize,
    greetings: AtomicUsize,
    metadata: AtomicUsize,
    scripted: AtomicUsize,
}

/// Broker 1 of a cluster of one. The script answers all but ApiVersions and Metadata.
async fn broker(apis: &'static [(ApiKey, i16)], script: Script) -> (String, Arc<Counts>) {
    let ((listener, address), counts) = (listen().await, Arc::<Counts>::default());
    let shared = Arc::clone(&counts);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            shared.connections.fetch_add(1, SeqCst);
            tokio::spawn(serve(stream, apis, script, Arc::clone(&shared)));
        }
    });
    (address, counts)
}

async fn serve(mut stream: TcpStream, apis: &[(ApiKey, i16)], script: Script, counts: Arc<Counts>) -> Option<()> {
    loop {
        let mut request = vec![0; stream.read_u32().await.ok()? as usize];
        stream.read_exact(&mut request).await.ok()?;
        let mut request = bytes::Bytes::from(request);
        let header = decode_request_header_from_buffer(&mut request).unwrap();
        let reply = match ApiKey::try_from(header.request_api_key).unwrap() {
            ApiKey::ApiVersions => {
                counts.greetings.fetch_add(1, SeqCst);
                let api = |&(key, max)| ApiVersion::default().with_api_key(key as i16).with_max_version(max);
                frame(&header, ApiVersionsResponse::default().with_api_keys(apis.iter().map(api).collect()))
            }
            ApiKey::Metadata => {
                counts.metadata.fetch_add(1, SeqCst);
                assert!(
                    !MetadataRequest::decode(&mut request, header.request_api_version)
                        .unwrap()
                        .allow_auto_topic_creation
                );
                let port = stream.local_addr().unwrap().port().into();
                let me = MetadataResponseBroker::default().with_node_id(1.into()).with_host("127.0.0.1".into());
                let reply = MetadataResponse::default().with_brokers(vec![me.with_port(port)]);
                frame(&header, reply.with_controller_id(1.into()))
            }
            _ => script(&header, counts.scripted.fetch_add(1, SeqCst)),
        };
        stream.write_all(&reply?).await.ok()?;
    }
}

fn listing(to: &RequestHeader, error_code: i16) -> Option<Vec<u8>> {
    frame(to, ListPartitionReassignmentsResponse::default().with_error_code(error_code))
}

#[tokio::test]
async fn a_reply_that_is_not_kafkas_is_named() {
    let replies: [(&[u8], &str); 6] = [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "in HTTP,"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "in SSH,"),
        (b"\x15\x03\x03\x00\x02\x02\x50", "in TLS,"),
        (b"\0\0\x12\x04\0\0\0\0\0", "in HTTP/2"),
        (b"\xff\xff\xff\xff", "in some other protocol"),
        // A sound frame, whose list claims two billion entries.
        (b"\0\0\0\x0a\0\0\0\x01\0\0\x7f\xff\xff\xff", "in some other protocol"),
    ];
    for (bytes, name) in replies {
        let error = connect(&babbler(bytes).await).await.err().unwrap();
        assert!(error.is_bad_input() && error.to_string().contains(name), "{error}");
    }
}

#[tokio::test]
async fn silence_is_named_and_does_not_hide_a_good_bootstrap_server() {
    let error = connect(&babbler(b"").await).await.err().unwrap();
    assert!(error.to_string().contains("said nothing for 2s"), "{error}");
    let (good, _) = broker(OLD, |_, _| None).await;
    assert!(connect(&format!("{},{good}", babbler(b"").await)).await.is_ok());
}

#[tokio::test]
async fn an_old_broker_is_asked_only_what_it_knows_over_one_connection() {
    let (address, counts) = broker(OLD, |_, _| None).await;
    let client = connect(&address).await.unwrap();
    assert_eq!(client.cluster().await.unwrap().brokers.len(), 1);
    assert!(client.eligible_leaders(&["t".to_owned()]).await.unwrap().is_empty());
    assert_eq!((counts.connections.load(SeqCst), counts.scripted.load(SeqCst)), (1, 0));
}

#[tokio::test]
async fn a_broker_before_2_4_is_refused_by_name() {
    let (address, _) = broker(&[(ApiKey::Metadata, 8)], |_, _| None).await;
    let error = connect(&address).await.unwrap().reassignments().await.unwrap_err();
    assert!(error.to_string().contains("needs Apache Kafka 2.4"), "{error}");
}

#[tokio::test]
async fn not_controller_makes_the_client_look_for_the_controller_again() {
    let (address, counts) = broker(OLD, |to, earlier| listing(to, if earlier == 0 { 41 } else { 0 })).await;
    assert!(connect(&address).await.unwrap().reassignments().await.unwrap().is_empty());
    assert_eq!(counts.metadata.load(SeqCst), 2);
}

#[tokio::test]
async fn a_dropped_connection_is_retried_but_not_for_ever() {
    let (address, _) = broker(OLD, |to, earlier| listing(to, 0).filter(|_| earlier == 2)).await;
    assert!(connect(&address).await.unwrap().reassignments().await.is_ok());
    let (address, counts) = broker(OLD, |_, _| None).await;
    let error = connect(&address).await.unwrap().reassignments().await.unwrap_err();
    assert!(error.to_string().contains("closed the connection"), "{error}");
    assert_eq!(counts.scripted.load(SeqCst), 4);
}

#[tokio::test]
async fn a_denial_is_not_retried() {
    let (address, counts) = broker(OLD, |to, _| listing(to, 31)).await;
    let error = connect(&address).await.unwrap().reassignments().await.unwrap_err();
    assert!(error.to_string().contains("CLUSTER_AUTHORIZATION_FAILED; grant"), "{error}");
    assert_eq!(counts.scripted.load(SeqCst), 1);
}

#[tokio::test]
async fn the_answer_to_another_request_is_never_decoded() {
    let (address, _) = broker(OLD, |to, _| listing(&to.clone().with_correlation_id(99), 0)).await;
    let error = connect(&address).await.unwrap().reassignments().await.unwrap_err();
    assert!(error.to_string().contains("answers another request"), "{error}");
}

#[tokio::test]
async fn a_broker_that_stops_in_mid_reply_gets_its_time_limit_once() {
    let (address, counts) = broker(OLD, |_, _| Some(vec![0, 0, 0, 99])).await;
    let error = connect(&address).await.unwrap().log_dirs(BrokerId(1), None).await.unwrap_err();
    assert!(error.to_string().contains("did not answer within 2s"), "{error}");
    assert_eq!(counts.scripted.load(SeqCst), 1);
}

#[tokio::test]
async fn missing_and_overflowed_totals_are_unknown() {
    let (address, _) = broker(&[(ApiKey::Metadata, 12), (ApiKey::DescribeLogDirs, 5)], |to, _| {
        let dir = |total| DescribeLogDirsResult::default().with_total_bytes(total).with_usable_bytes(1);
        frame(to, DescribeLogDirsResponse::default().with_results([-1, i64::MAX, 9].map(dir).into()))
    })
    .await;
    let dirs = connect(&address).await.unwrap().log_dirs(BrokerId(1), None).await.unwrap();
    let totals: Vec<_> = dirs.iter().map(|dir| dir.volume.map(|volume| volume.total)).collect();
    assert_eq!(totals, [None, None, Some(Bytes(9))]);
}

#[tokio::test]
async fn an_empty_list_of_log_dirs_is_an_old_brokers_denial() {
    let (address, _) = broker(OLD, |to, _| frame(to, DescribeLogDirsResponse::default())).await;
    let error = connect(&address).await.unwrap().log_dirs(BrokerId(1), None).await.unwrap_err();
    assert!(error.to_string().contains("CLUSTER_AUTHORIZATION_FAILED"), "{error}");
}

const WRITES: &[(ApiKey, i16)] = &[
    (ApiKey::Metadata, 9),
    (ApiKey::AlterPartitionReassignments, 0),
    (ApiKey::AlterReplicaLogDirs, 1),
    (ApiKey::IncrementalAlterConfigs, 1),
];

const UNSET: ConfigChange<'_> = ConfigChange { resource: "t", key: "k", value: None };

fn partition() -> TopicPartition {
    TopicPartition::new("t", 0)
}

fn reassigned(to: &RequestHeader, error_code: i16) -> Option<Vec<u8>> {
    use alter_partition_reassignments_response::{ReassignablePartitionResponse, ReassignableTopicResponse};
    let partition = ReassignablePartitionResponse::default()
        .with_error_code(error_code)
        .with_error_message(Some("no\x1b[2J.".into()));
    let topic = ReassignableTopicResponse::default().with_name(TopicName("t".into())).with_partitions(vec![partition]);
    frame(to, AlterPartitionReassignmentsResponse::default().with_responses(vec![topic]))
}

/// Also checks that the move was sent exactly once.
async fn reassign(script: Script) -> Result<(), RequestError> {
    let (address, counts) = broker(WRITES, script).await;
    let outcome = connect(&address).await.unwrap().reassign(&[(&partition(), &[BrokerId(1)])], false).await.remove(0);
    assert_eq!(counts.scripted.load(SeqCst), 1);
    outcome
}

#[tokio::test]
async fn a_write_with_no_clear_answer_is_in_doubt_and_never_repeated() {
    let scripts: [Script; 6] = [
        |_, _| None,
        |_, _| Some(Vec::new()),
        |to, _| reassigned(to, -1),
        |to, _| reassigned(to, 7),
        |to, _| frame(to, AlterPartitionReassignmentsResponse::default().with_error_code(7)),
        |to, _| frame(to, AlterPartitionReassignmentsResponse::default()),
    ];
    for script in scripts {
        let outcome = reassign(script).await;
        assert!(matches!(outcome, Err(RequestError::InDoubt(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_refusal_is_certain_and_carries_kafkas_message_as_text() {
    assert_eq!(reassign(|to, _| reassigned(to, 0)).await, Ok(()));
    let Err(RequestError::Refused(text)) = reassign(|to, _| reassigned(to, 39)).await else { panic!("not refused") };
    assert!(text.contains("INVALID_REPLICA_ASSIGNMENT (no") && !text.contains('\x1b'), "{text}");
    assert!(matches!(reassign(|to, _| reassigned(to, 3)).await, Err(RequestError::Refused(_))));
    let moved = reassign(|to, _| frame(to, AlterPartitionReassignmentsResponse::default().with_error_code(41))).await;
    assert!(matches!(moved, Err(RequestError::Unavailable(_))), "{moved:?}");
}

#[tokio::test]
async fn a_write_that_never_left_is_not_in_doubt() {
    let (address, counts) = broker(OLD, |_, _| None).await;
    let client = connect(&address).await.unwrap();
    assert!(matches!(client.set_broker_configs(BrokerId(2), &[UNSET]).await[..], [Err(RequestError::Unavailable(_))]));
    assert!(matches!(client.set_topic_configs(&[UNSET]).await[..], [Err(RequestError::Refused(_))]));
    assert_eq!(counts.scripted.load(SeqCst), 0);
}

#[tokio::test]
async fn a_write_goes_over_a_kept_connection_once_the_broker_has_answered_on_it() {
    let (address, counts) = broker(WRITES, |to, _| reassigned(to, 0)).await;
    assert_eq!(connect(&address).await.unwrap().cancel_reassignments(&[&partition()]).await, [Ok(())]);
    assert_eq!((counts.connections.load(SeqCst), counts.greetings.load(SeqCst)), (1, 2));
}

#[tokio::test]
async fn each_partition_of_a_batch_gets_its_own_answer() {
    let (address, _) = broker(WRITES, |to, _| reassigned(to, 0)).await;
    let (answered, omitted) = (partition(), TopicPartition::new("t", 7));
    let replies = connect(&address).await.unwrap().cancel_reassignments(&[&omitted, &answered]).await;
    assert!(matches!(replies[..], [Err(RequestError::InDoubt(_)), Ok(())]), "{replies:?}");
}

#[tokio::test]
async fn cancelling_nothing_and_pinning_a_replica_to_come_both_succeed() {
    let (address, _) = broker(WRITES, |to, earlier| {
        use alter_replica_log_dirs_response::{AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult};
        let noted = vec![AlterReplicaLogDirPartitionResult::default().with_error_code(9)];
        let topic =
            AlterReplicaLogDirTopicResult::default().with_topic_name(TopicName("t".into())).with_partitions(noted);
        if earlier == 0 {
            reassigned(to, 85)
        } else {
            frame(to, AlterReplicaLogDirsResponse::default().with_results(vec![topic]))
        }
    })
    .await;
    let client = connect(&address).await.unwrap();
    assert_eq!(client.cancel_reassignments(&[&partition()]).await, [Ok(())]);
    assert_eq!(client.pin_log_dirs(BrokerId(1), &[(&partition(), &"/d".into())]).await, [Ok(())]);
}

#[tokio::test]
async fn a_hurried_client_asks_a_named_broker_once() {
    let (address, counts) = broker(OLD, |_, _| None).await;
    let client = connect(&address).await.unwrap().with_short_timeout(Duration::from_secs(1));
    assert!(client.log_dirs(BrokerId(1), None).await.is_err());
    assert_eq!(counts.scripted.load(SeqCst), 1);
}

#[tokio::test]
async fn a_broker_that_describes_nothing_for_several_keys_is_asked_for_all() {
    let (address, _) = broker(&[(ApiKey::Metadata, 9), (ApiKey::DescribeConfigs, 3)], |to, earlier| {
        use describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult};
        let config = |name: &'static str| DescribeConfigsResourceResult::default().with_name(name.into());
        let configs = if earlier == 0 { Vec::new() } else { vec![config("a"), config("unasked")] };
        frame(
            to,
            DescribeConfigsResponse::default()
                .with_results(vec![DescribeConfigsResult::default().with_configs(configs)]),
        )
    })
    .await;
    let configs = connect(&address).await.unwrap().broker_configs(BrokerId(1), &["a", "b"]).await.unwrap();
    assert_eq!(configs.keys().collect::<Vec<_>>(), ["a"]);
}

#[tokio::test]
async fn a_setting_for_a_topic_that_has_gone_is_no_lasting_refusal() {
    let (address, _) = broker(&[(ApiKey::Metadata, 9), (ApiKey::IncrementalAlterConfigs, 1)], |to, _| {
        let gone = incremental_alter_configs_response::AlterConfigsResourceResponse::default().with_error_code(3);
        let responses = vec![gone.with_resource_type(2).with_resource_name("t".into())];
        frame(to, IncrementalAlterConfigsResponse::default().with_responses(responses))
    })
    .await;
    let outcome = connect(&address).await.unwrap().set_topic_configs(&[UNSET]).await.remove(0);
    assert!(matches!(outcome, Err(RequestError::Unavailable(_))), "{outcome:?}");
}

/// Answers metadata for a cluster of these ports, showing this ISR for partition `t-0`.
async fn show_isr(listener: TcpListener, ports: [u16; 2], isr: &'static [i32]) {
    use metadata_response::{MetadataResponsePartition, MetadataResponseTopic};
    let answer = move |mut stream: TcpStream| async move {
        while let Ok(length) = stream.read_u32().await {
            let mut request = vec![0; length as usize];
            stream.read_exact(&mut request).await.ok()?;
            let header = decode_request_header_from_buffer(&mut bytes::Bytes::from(request)).unwrap();
            let reply = if header.request_api_key == ApiKey::ApiVersions as i16 {
                let api = ApiVersion::default().with_api_key(ApiKey::Metadata as i16).with_max_version(9);
                frame(&header, ApiVersionsResponse::default().with_api_keys(vec![api]))
            } else {
                let local = MetadataResponseBroker::default().with_host("127.0.0.1".into());
                let brokers = (1..)
                    .zip(ports)
                    .map(|(id, port): (i32, _)| local.clone().with_node_id(id.into()).with_port(port.into()));
                let partition = MetadataResponsePartition::default().with_leader_id(1.into());
                let partitions = vec![partition.with_isr_nodes(isr.iter().map(|&id| id.into()).collect())];
                let topic =
                    MetadataResponseTopic::default().with_name(Some(TopicName("t".into()))).with_partitions(partitions);
                frame(&header, MetadataResponse::default().with_brokers(brokers.collect()).with_topics(vec![topic]))
            };
            stream.write_all(&reply?).await.ok()?;
        }
        Some(())
    };
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(answer(stream));
    }
}

#[tokio::test]
async fn a_broker_whose_metadata_is_frozen_is_contradicted_and_then_passed_over() {
    // By its advertised address, and by another name for it.
    for host in ["127.0.0.1", "localhost"] {
        let ((frozen, _), (sound, _)) = (listen().await, listen().await);
        let ports = [&frozen, &sound].map(|listener| listener.local_addr().unwrap().port());
        tokio::spawn(show_isr(frozen, ports, &[1, 3]));
        tokio::spawn(show_isr(sound, ports, &[4, 1]));
        let client = connect(&format!("{host}:{}", ports[0])).await.unwrap();
        let isr = async || client.metadata(None).await.unwrap().topics.remove(0).partitions.remove(0).isr;
        let stale = Partition { leader: Some(BrokerId(1)), isr: isr().await, ..Partition::default() };
        let replies = client.confirm(&[(&TopicPartition::new("t", 0), &stale)]).await;
        assert!(matches!(replies[..], [Err(RequestError::Unavailable(_))]), "{host}: {replies:?}");
        assert_eq!(isr().await, [4, 1].map(BrokerId));
    }
}

/// Has a read end only when its time is up.
const NO_ANSWER: Option<Vec<u8>> = Some(Vec::new());
const KRAFT: &[(ApiKey, i16)] = &[
    (ApiKey::ApiVersions, 0),
    (ApiKey::Metadata, 12),
    (ApiKey::ListPartitionReassignments, 0),
    (ApiKey::DescribeQuorum, 1),
    (ApiKey::DescribeConfigs, 4),
];

fn asks(header: &RequestHeader, key: ApiKey) -> bool {
    header.request_api_key == key as i16
}

#[tokio::test]
async fn a_silent_quorum_is_named_in_place_of_the_broker_that_forwards_to_it() {
    let (address, _) = broker(KRAFT, |to, _| {
        use describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult};
        let voters = DescribeConfigsResourceResult::default().with_name("controller.quorum.voters".into());
        let result = DescribeConfigsResult::default().with_configs(vec![voters.with_value(Some("9@c:1".into()))]);
        let configs = DescribeConfigsResponse::default().with_results(vec![result]);
        if asks(to, ApiKey::DescribeConfigs) { frame(to, configs) } else { NO_ANSWER }
    })
    .await;
    let error = connect(&address).await.unwrap().reassignments().await.unwrap_err();
    assert!(error.to_string().starts_with("the controller (9@c:1) does not answer"), "{error}");
}

#[tokio::test]
async fn a_slow_controller_is_waited_for_while_its_quorum_has_a_leader() {
    // The first listing gets no answer within the whole time limit, and the quorum is asked meanwhile.
    let (address, _) = broker(KRAFT, |to, earlier| {
        use describe_quorum_response::{PartitionData, TopicData};
        let log = TopicData::default().with_partitions(vec![PartitionData::default()]);
        match earlier {
            _ if asks(to, ApiKey::DescribeQuorum) => {
                frame(to, DescribeQuorumResponse::default().with_topics(vec![log]))
            }
            0 => NO_ANSWER,
            _ => listing(to, 0),
        }
    })
    .await;
    assert!(connect(&address).await.unwrap().reassignments().await.unwrap().is_empty());
}

#[tokio::test]
async fn brokers_that_all_disown_being_the_controller_have_none() {
    let (address, _) = broker(OLD, |to, _| listing(to, 41)).await;
    let error = connect(&address).await.unwrap().reassignments().await.unwrap_err();
    assert!(matches!(error, Error::ControllerSilent(_)), "{error}");
}

#[tokio::test]
async fn a_count_that_the_reply_cannot_hold_is_damage_in_old_and_flexible_versions() {
    fn raw(to: &RequestHeader, rest: &[u8]) -> Option<Vec<u8>> {
        Some([&(rest.len() as u32 + 4).to_be_bytes()[..], &to.correlation_id.to_be_bytes(), rest].concat())
    }
    const FLEXIBLE: &[(ApiKey, i16)] = &[(ApiKey::Metadata, 9), (ApiKey::DescribeLogDirs, 2)];
    let old = broker(OLD, |to, _| raw(to, b"\0\0\0\0\x7f\xff\xff\xff")).await;
    let flexible = broker(FLEXIBLE, |to, _| raw(to, b"\0\0\0\0\0\xff\xff\xff\xff\x0f")).await;
    for (address, _) in [old, flexible] {
        let client = connect(&address).await.unwrap().with_short_timeout(Duration::from_secs(2));
        let error = client.log_dirs(BrokerId(1), None).await.unwrap_err();
        assert!(error.to_string().contains("sent a damaged reply"), "{error}");
    }
}
