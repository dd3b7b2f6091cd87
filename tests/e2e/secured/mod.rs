//! TLS, SASL and ACLs, on three brokers with an authorizer and a listener of each kind.

mod iam;
mod kerberos;
mod lasting;
mod logging_in;
mod rights;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use ballast_tests::security::Operation::{Alter, AlterConfigs, Delete, Describe, DescribeConfigs};
use ballast_tests::security::Resource::{self, Group, Topic};
use ballast_tests::security::{Acl, IAM_TOKEN_START, MAIN_USER, PASSWORD, SPARE_USERS, TOKEN_HEADER};
use ballast_tests::{Cluster, Finished, Lease, Program, Recipe, Run, keep_trying};

use crate::operator::ClusterState;

/// These three are the rows of docs/reference/security.md. Each of the others adds to the first.
const LOOKING: [Acl; 4] = [
    (Describe, Resource::Cluster),
    (DescribeConfigs, Resource::Cluster),
    (Describe, Topic("*")),
    (DescribeConfigs, Topic("*")),
];
const MOVING: [Acl; 3] = [(Alter, Resource::Cluster), (AlterConfigs, Resource::Cluster), (AlterConfigs, Topic("*"))];
const CUTTING: [Acl; 2] = [(Describe, Group("*")), (Delete, Topic("*"))];

fn lease() -> Result<Lease> {
    let recipe = Recipe::default().brokers_in_racks(&["a", "b", "c"]).setting("replication.quota.window.num", "2");
    recipe.secured().with_agents().lease()
}

/// Someone with a `--command-config` file and a state dir, who comes in by broker 1.
struct User {
    bootstrap_server: String,
    /// Holds all that Ballast writes for them.
    home: PathBuf,
    config: PathBuf,
    agents: Vec<String>,
    variables: Vec<(&'static str, String)>,
}

impl User {
    /// `listener` is what the broker speaks, whatever `settings` say.
    fn new(cluster: &Cluster, listener: &'static str, settings: &str) -> Result<Self> {
        let home = tempfile::tempdir_in(cluster.scratch())?.keep();
        let config = home.with_extension("properties");
        fs::write(&config, settings)?;
        let bootstrap_server = cluster.security()?.address(1, listener).to_string();
        Ok(Self { bootstrap_server, home, config, agents: cluster.agent_flags()?, variables: Vec::new() })
    }

    fn with(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }

    /// A new user, with just these rights.
    fn with_rights(cluster: &Cluster, acls: &[Acl]) -> Result<Self> {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        let number = TAKEN.fetch_add(1, Ordering::Relaxed);
        ensure!(number < SPARE_USERS, "the cluster has no spare user left");
        let name = format!("user{number}");
        cluster.grant(&name, acls)?;
        let settings = format!("security.protocol=SASL_PLAINTEXT\n{}", login("PLAIN", &name, PASSWORD));
        Self::new(cluster, "SASL_PLAINTEXT", &settings)
    }

    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Program::Ballast.command()?;
        command.args(arguments).args(["--bootstrap-server", &self.bootstrap_server, "--command-config"]);
        command.arg(&self.config).args(&self.agents).current_dir(&self.home);
        // This machine's own logins must not reach a test.
        let is_login = |name: &str| name.starts_with("AWS_") || name.starts_with("KRB5") || name == "KAFKA_OPTS";
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_login)) {
            command.env_remove(name);
        }
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command.envs(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|name| (name, "/dev/null")));
        command.env("STATE_DIRECTORY", self.home.join("state")).envs(self.variables.clone());
        Ok(command)
    }

    fn run(&self, arguments: &[&str]) -> Result<Finished> {
        self.checked(self.command(arguments)?.finish()?)
    }

    /// No secret may be in the command line, the output or any file that Ballast has written.
    fn checked(&self, finished: Finished) -> Result<Finished> {
        assert_no_secret(&finished.to_string());
        assert_no_secret_under(&self.home)?;
        Ok(finished)
    }
}

/// The main user has the documented rights to look and to move, and may see groups.
fn admit_main_user(cluster: &Cluster) -> Result<()> {
    cluster.grant(MAIN_USER, &[&LOOKING[..], &MOVING, &CUTTING[..1]].concat())
}

fn login(mechanism: &str, user: &str, password: &str) -> String {
    let module = if mechanism == "PLAIN" { "plain.PlainLoginModule" } else { "scram.ScramLoginModule" };
    format!(
        "sasl.mechanism={mechanism}\nsasl.jaas.config=org.apache.kafka.common.security.{module} required \\\n    \
         username=\"{user}\" \\\n    password=\"{password}\";\n"
    )
}

/// The lines for the trust store or the key store.
fn store(cluster: &Cluster, which: &str, kind: &str, file: &str) -> Result<String> {
    let path = cluster.security()?.folder.join(file);
    let password = if kind == "PEM" { String::new() } else { format!("ssl.{which}.password={PASSWORD}\n") };
    Ok(format!("ssl.{which}.type={kind}\nssl.{which}.location={}\n{password}", path.display()))
}

/// By a new client each time, since these brokers soon close a connection that idles.
fn state(cluster: &Cluster) -> Result<ClusterState> {
    keep_trying("the cluster is read", || ClusterState::read(&cluster.client()?))
}

#[track_caller]
fn assert_no_secret(text: &str) {
    for secret in [PASSWORD, TOKEN_HEADER, IAM_TOKEN_START, "PRIVATE KEY-----"] {
        assert!(!text.contains(secret), "{secret} shows in:\n{text}");
    }
}

fn assert_no_secret_under(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            assert_no_secret_under(&path)?;
        } else if path.is_file() {
            assert_no_secret(&String::from_utf8_lossy(&fs::read(path)?));
        }
    }
    Ok(())
}
