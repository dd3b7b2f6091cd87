//! First estimates of write rates, as clients get them.

use std::fs;
use std::time::UNIX_EPOCH;

use ballast_proto::WatchUsageRequest;
use serde_json::Value;

use crate::grpc::only_report;
use crate::segments::batch;
use crate::support::{LogDir, Server, agent, finish};

/// After an old batch, 90,000 bytes came within the last fifteen minutes: 100 a second.
fn written() -> LogDir {
    let dir = LogDir::of_broker(1);
    let recently = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 1000;
    let batches =
        (0..=900).flat_map(|offset| if offset == 0 { batch(0, 1, 1) } else { batch(offset, recently, recently) });
    fs::create_dir(dir.join("t-0")).unwrap();
    fs::write(dir.join("t-0/00000000000000000000.log"), batches.collect::<Vec<_>>()).unwrap();
    dir
}

#[test]
fn scan_estimates_rates_only_if_asked() {
    let dir = written();
    let scan = |flags: &[&str]| finish(agent(&["scan", "--log-dir", dir.path()]).args(flags)).stdout;
    let rate = |flags: &[&str]| {
        serde_json::from_str::<Value>(&scan(flags)).unwrap()["log_dirs"][0]["partitions"][0]["write_bytes_per_second"]
            .as_u64()
    };
    assert_eq!((rate(&["--json"]), rate(&["--json", "--rates"])), (None, Some(100)));
    assert!(scan(&["--rates"]).contains("t-0  (written at 100 B/s)"));
}

#[tokio::test]
async fn a_client_that_asks_once_gets_rates_unless_they_are_off() {
    let dir = written();
    let ask = async |server: &Server| {
        let report = only_report(server, WatchUsageRequest::default()).await;
        report.folder("t-0").unwrap().1.writes.map(|writes| (writes.rate, writes.estimated))
    };
    assert_eq!(ask(&Server::start(&["--log-dir", dir.path(), "--rate-window=off"])).await, None);
    let server = Server::start(&["--log-dir", dir.path()]);
    // On a very busy machine, the first report does not wait for the estimate.
    let mut found = ask(&server).await;
    for _ in 0..100 {
        if found.is_none() {
            found = ask(&server).await;
        }
    }
    assert_eq!(found, Some((Some(100), true)));
}
