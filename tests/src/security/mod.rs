//! Gives a cluster an authorizer, and listeners with TLS and SASL. The harness stays a super user, in plain text.

mod acls;
mod iam;
mod kdc;
mod stores;
mod tokens;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

pub use self::acls::{Acl, Operation, Resource};
pub use self::iam::{AWS_KEY_ID, AWS_REGION, AWS_ROLE, IAM_TOKEN_START, Sts};
pub(crate) use self::kdc::CONFIG_FILE as KERBEROS_CONFIG;
pub use self::kdc::{Kdc, REALM};
pub use self::tokens::{TOKEN_HEADER, TokenEndpoint};
use crate::cluster::{Broker, Cluster};
use crate::java::Tool;
use crate::node::{Site, reserve_port};
use crate::process::Run;
use crate::recipe::BrokerId;
use crate::wait::keep_trying;

/// Of every user, store and key.
pub const PASSWORD: &str = "tide-7Qx-lantern";
/// It has both kinds of SCRAM too, a client certificate and a token.
pub const MAIN_USER: &str = "ballast";
/// These have PLAIN only, and are for the tests to give rights to.
pub const SPARE_USERS: usize = 16;
/// How long a connection may idle, and how long a session of the short-lived mechanism over TLS lasts.
pub const SHORT_LIMIT: Duration = Duration::from_secs(4);

/// In the sandbox. Nodes have it on their class path.
pub(crate) const FOLDER: &str = "keys";

/// Each with its protocol.
const LISTENERS: [(&str, &str); 5] = [
    ("SSL", "SSL"),
    ("SASL_SSL", "SASL_SSL"),
    ("SASL_PLAINTEXT", "SASL_PLAINTEXT"),
    ("IAM", "SASL_SSL"),
    ("KERBEROS", "SASL_PLAINTEXT"),
];
const MODULES: &str = "org.apache.kafka.common.security";

pub struct Security {
    /// Holds what `stores::make` lists.
    pub folder: PathBuf,
    pub kdc: Kdc,
    addresses: BTreeMap<(BrokerId, &'static str), SocketAddr>,
}

impl Security {
    /// Adds to the settings of nodes that have yet to start. Of two lines with one key, the later counts.
    pub(crate) fn configure(site: &Site, controller: &Path, brokers: &[Broker]) -> Result<Self> {
        let folder = site.sandbox.folder().join(FOLDER);
        fs::create_dir(&folder)?;
        stores::make(&folder, &site.java.program.with_file_name("keytool"))?;
        iam::compile_validator(&site.java, &folder)?;
        let class = match site.zookeeper() {
            Some(_) => "kafka.security.authorizer.AclAuthorizer",
            None => "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        };
        let authorizer = format!("authorizer.class.name={class}\nsuper.users=User:ANONYMOUS\n");
        if site.zookeeper().is_none() {
            append(controller, &authorizer)?;
        }
        let (mut addresses, mut reserved) = (BTreeMap::new(), Vec::new());
        for broker in brokers {
            let mut listeners = format!("listeners=PLAINTEXT://{}", broker.address);
            for (name, _) in LISTENERS {
                let port = reserve_port()?;
                listeners += &format!(",{name}://{}", port.local_addr()?);
                addresses.insert((broker.id, name), port.local_addr()?);
                reserved.push(port);
            }
            let short_lived = crate::Release::under_test()?.short_lived_mechanism();
            append(
                broker.server_properties(),
                &format!("{authorizer}{listeners}\n{}", broker_settings(&folder, short_lived)),
            )?;
        }
        Ok(Self { kdc: Kdc::start(&folder)?, folder, addresses })
    }

    /// A listener is named for its `security.protocol`, or for its login. Panics if there is no such one.
    pub fn address(&self, broker: BrokerId, listener: &'static str) -> SocketAddr {
        self.addresses[&(broker, listener)]
    }

    /// Kafka takes one mechanism at a time for a user.
    pub(crate) fn add_scram_user(cluster: &Cluster) -> Result<()> {
        if !cluster.release().has_scram() {
            return Ok(());
        }
        ["SCRAM-SHA-256", "SCRAM-SHA-512"].iter().try_for_each(|mechanism| {
            keep_trying("the SCRAM user is added", || {
                let mut configs = cluster.tool_for_users(Tool::CONFIGS);
                configs.args(["--alter", "--entity-type", "users", "--entity-name", MAIN_USER, "--add-config"]);
                configs.arg(format!("{mechanism}=[password={PASSWORD}]")).succeed().map(drop)
            })
        })
    }
}

fn broker_settings(folder: &Path, short_lived: &str) -> String {
    let short_lived = short_lived.to_lowercase();
    let logins_of_their_own = iam::broker_settings() + &kdc::broker_settings(folder);
    let (folder, limit) = (folder.display(), SHORT_LIMIT.as_millis());
    let protocols = LISTENERS.map(|(name, protocol)| format!("{name}:{protocol}")).join(",");
    let mut text = format!(
        "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,{protocols}\n\
         ssl.keystore.type=PKCS12\nssl.keystore.location={folder}/broker.p12\nssl.keystore.password={PASSWORD}\n\
         ssl.truststore.location={folder}/trust.jks\nssl.truststore.password={PASSWORD}\n\
         listener.name.ssl.ssl.client.auth=required\nssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/\n\
         sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER\n\
         connections.max.idle.ms={limit}\n\
         listener.name.sasl_ssl.{short_lived}.connections.max.reauth.ms={limit}\n"
    );
    let users = (0..SPARE_USERS).map(|number| format!("user{number}")).chain([MAIN_USER.to_owned()]);
    let users: String = users.map(|name| format!(" user_{name}=\"{PASSWORD}\"")).collect();
    let logins = [
        ("plain", "plain.PlainLoginModule", users.as_str()),
        ("scram-sha-256", "scram.ScramLoginModule", ""),
        ("scram-sha-512", "scram.ScramLoginModule", ""),
        ("oauthbearer", "oauthbearer.OAuthBearerLoginModule", " unsecuredLoginStringClaim_sub=\"broker\""),
    ];
    for listener in ["sasl_ssl", "sasl_plaintext"] {
        for (mechanism, module, options) in logins {
            let key = format!("listener.name.{listener}.{mechanism}.sasl.jaas.config");
            text += &format!("{key}={MODULES}.{module} required{options};\n");
        }
    }
    text + &logins_of_their_own
}

fn append(file: &Path, text: &str) -> Result<()> {
    Ok(File::options().append(true).open(file)?.write_all(text.as_bytes())?)
}
