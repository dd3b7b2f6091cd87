//! The agent's metrics and readiness. They ask only for free space, so no scrape causes a walk.

use std::sync::Arc;

use ballast_formats::text::printable;
use ballast_formats::units::Bytes;
use ballast_telemetry::{Exposition, Readiness, Subject};

use crate::measure::{Depth, Scanner};
use crate::report::{DirReport, Filesystem};

#[derive(Clone)]
pub(super) struct Metrics(pub(super) Arc<Scanner>);

impl Subject for Metrics {
    async fn metrics(&self) -> Exposition {
        let (report, mut exposition) = (self.0.report(Depth::DisksOnly).await, Exposition::default());
        let agree = Some(f64::from(report.is_ok()));
        exposition.gauge("ballast_agent_log_dirs_agree", "1 if all log dirs belong to one broker.", agree);
        let dirs = report.map(|report| report.dirs).unwrap_or_default();
        let label = |dir: &DirReport| vec![("log_dir", printable(&dir.path).into_owned())];
        let up = dirs.iter().map(|dir| (label(dir), f64::from(dir.contents.is_ok())));
        exposition.gauges("ballast_agent_log_dir_up", "0 if the log dir is missing, unreadable or hung.", up);
        let each = |size: fn(&Filesystem) -> Bytes| {
            dirs.iter().filter_map(move |dir| Some((label(dir), size(dir.filesystem.as_ref()?).0 as f64)))
        };
        exposition.gauges(
            "ballast_agent_disk_capacity_bytes",
            "The size of its filesystem.",
            each(|disk| disk.capacity),
        );
        exposition.gauges(
            "ballast_agent_disk_used_bytes",
            "The capacity less what Kafka may write.",
            each(Filesystem::used),
        );
        exposition
    }

    /// One bad log dir among good ones is news to report, and no reason to be taken out of service.
    async fn readiness(&self) -> Readiness {
        let fault = match self.0.report(Depth::DisksOnly).await {
            Ok(report) if report.dirs.iter().any(|dir| dir.contents.is_ok()) => return Readiness::Ready,
            Ok(report) => report.problems().join(". "),
            Err(disagreement) => disagreement.to_string(),
        };
        Readiness::NotReady(printable(&fault).into_owned())
    }
}
