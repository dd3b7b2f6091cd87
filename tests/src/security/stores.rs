//! Makes certificates, keys and stores with the tools that operators use.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;

use super::{MAIN_USER, PASSWORD};
use crate::process::{Run, Running, mortal};

/// Makes `ca.pem` and the unrelated `stranger.pem`; `client.pem` with `client.key` and `encrypted.key`; and the stores
/// `client.jks`, `client.p12`, `trust.jks`, `trust.p12` and `broker.p12`.
pub(super) fn make(folder: &Path, keytool: &Path) -> Result<()> {
    let start = |program: &OsStr, line: &str| mortal(program).current_dir(folder).args(line.split(' ')).start();
    let finish = |running: Running| running.finish()?.exited_with(0).map(drop);
    let openssl = |line: &str| finish(start("openssl".as_ref(), line)?);
    let new_key = |name: &str| format!("-newkey rsa:2048 -nodes -keyout {name}.key");
    for name in ["ca", "stranger"] {
        openssl(&format!("req -x509 {} -days 2 -subj /CN={name} -out {name}.pem", new_key(name)))?;
    }
    std::fs::write(folder.join("names"), "subjectAltName=IP:127.0.0.1\n")?;
    for (name, subject) in [("broker", "broker"), ("client", MAIN_USER)] {
        openssl(&format!("req {} -subj /CN={subject} -out {name}.csr", new_key(name)))?;
        let by_ca = "-CA ca.pem -CAkey ca.key -CAcreateserial -days 2 -extfile names";
        openssl(&format!("x509 -req -in {name}.csr {by_ca} -out {name}.pem"))?;
        let parts = format!("-in {name}.pem -inkey {name}.key -certfile ca.pem -name {name}");
        let store = if name == "broker" { "broker.p12" } else { "source.p12" };
        openssl(&format!("pkcs12 -export {parts} -passout pass:{PASSWORD} -out {store}"))?;
    }
    openssl(&format!("pkcs8 -topk8 -in client.key -passout pass:{PASSWORD} -out encrypted.key"))?;

    let mut imports = Vec::new();
    for (kind, ending) in [("JKS", "jks"), ("PKCS12", "p12")] {
        let key = format!(
            "-importkeystore -srckeystore source.p12 -srcstorepass {PASSWORD} -destkeystore client.{ending} \
             -deststoretype {kind} -deststorepass {PASSWORD}"
        );
        let trust =
            format!("-importcert -file ca.pem -keystore trust.{ending} -storetype {kind} -storepass {PASSWORD}");
        for line in [key, trust] {
            imports.push(start(keytool.as_os_str(), &format!("-J-XX:TieredStopAtLevel=1 {line} -noprompt"))?);
        }
    }
    imports.into_iter().try_for_each(finish)
}
