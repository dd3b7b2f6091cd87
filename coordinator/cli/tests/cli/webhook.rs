//! The webhook's file. Its events need a cluster, so the simulation and the tests on Kafka have them.

use crate::Scratch;
use crate::monitoring::silent_cluster;

#[test]
fn a_bad_file_is_refused_at_the_start_without_repeating_what_may_be_the_address() {
    let (scratch, (port, cluster)) = (Scratch::new(), silent_cluster());
    let url = format!("http://{}/s3cr3t", port.local_addr().expect("it is bound"));
    scratch.write("plan.json", r#"{"version": 1, "partitions": []}"#);
    scratch.write("two", &format!("{url}\n{url}\n"));
    scratch.write("bare", &url.replace("http://", ""));
    scratch.write("empty", "");
    let none = "holds no webhook address";
    let files = [("absent", "cannot read"), ("two", none), ("bare", none), ("empty", none), (&url, "put it in a file")];
    for (file, cause) in files {
        for command in ["apply plan.json", "resume", "run", "serve --listen off"] {
            let ran = scratch.run(&format!("{command} {cluster} --webhook-file {file}")).exits(2);
            assert!(ran.stderr.contains(cause) && !ran.stderr.contains("s3cr3t"), "{}", ran.stderr);
        }
    }
    scratch.write("b.toml", &format!("webhook-file = '{url}'"));
    let ran = scratch.run(&format!("resume {cluster} --config b.toml"));
    assert!(!ran.stderr.contains("s3cr3t"), "{}", ran.stderr);
    ran.refuses(2, "put it in a file");
}
