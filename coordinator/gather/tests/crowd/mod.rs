//! A cluster of any size on loopback: fake agents and fake brokers that serve prepared answers.

mod agents;
mod brokers;

use std::net::TcpListener;

use ballast_gather::Settings;
use ballast_kafka::{Client, ClientConfig};
use tokio::runtime::{Builder, Handle};

const CLUSTER_ID: &str = "crowd";
const LOG_DIR: &str = "/var/lib/kafka/data";
const REPLICATION_FACTOR: usize = 3;
const PARTITIONS_PER_TOPIC: usize = 100;
const DISK_BYTES: u64 = 1 << 44;
const LOG_BYTES: u64 = 1 << 29;
/// With its indexes, so that a size shows whether it came from an agent.
pub(crate) const FOLDER_BYTES: u64 = LOG_BYTES + 4096;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// A multiple of three.
    pub brokers: usize,
    pub replicas_each: usize,
}

pub(crate) struct Crowd {
    /// By broker id, from 0.
    pub agents: Vec<String>,
    /// One thread runs every fake, so that their CPU time can be told from the coordinator's.
    pub fakes: Handle,
    bootstrap: String,
    /// It takes connections and never answers.
    mute: TcpListener,
}

impl Shape {
    fn partitions(self) -> usize {
        self.brokers * self.replicas_each / REPLICATION_FACTOR
    }

    fn holders(self, partition: usize) -> impl Iterator<Item = usize> {
        (0..REPLICATION_FACTOR).map(move |nth| (partition + nth * self.stride()) % self.brokers)
    }

    /// Topics and partition numbers, in order.
    fn held_by(self, broker: usize) -> impl Iterator<Item = (String, i32)> {
        let all = (broker % self.stride()..self.partitions()).step_by(self.stride());
        all.map(|partition| (topic_of(partition), (partition % PARTITIONS_PER_TOPIC) as i32))
    }

    fn stride(self) -> usize {
        self.brokers / REPLICATION_FACTOR
    }
}

impl Crowd {
    pub(crate) fn start(shape: Shape) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
        let fakes = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        let _inside = fakes.enter();
        let agents = (0..shape.brokers).map(|broker| agents::start(shape, broker)).collect();
        let mute = TcpListener::bind("127.0.0.1:0").expect("a free port");
        Self { agents, bootstrap: brokers::start(shape), mute, fakes: fakes.clone() }
    }

    pub(crate) async fn connect(&self) -> Client {
        Client::connect(ClientConfig::new(&self.bootstrap, None).expect("an address")).await.expect("a broker")
    }

    /// The agent of the `hung` broker never answers.
    pub(crate) fn settings(&self, hung: Option<usize>) -> Settings {
        let mute = self.mute.local_addr().expect("an address").to_string();
        let flag = |(id, address)| format!("{id}={}", if hung == Some(id) { &mute } else { address });
        let agent_addresses = self.agents.iter().enumerate().map(|it| flag(it).parse().expect("an address")).collect();
        Settings { agent_addresses, ..Settings::default() }
    }
}

fn topic_of(partition: usize) -> String {
    format!("team.service.events-{:05}", partition / PARTITIONS_PER_TOPIC)
}

fn listen() -> (tokio::net::TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port; raise the limit on open files");
    listener.set_nonblocking(true).expect("a socket");
    let port = listener.local_addr().expect("an address").port();
    (tokio::net::TcpListener::from_std(listener).expect("a runtime"), port)
}
