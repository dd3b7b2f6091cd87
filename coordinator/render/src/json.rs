//! The JSON that a check, a plan and a preview share.

use ballast_check::{DiskOutcome, Finding, ReplicaCopy};
use ballast_model::Site;
use serde_json::{Value, json};

use crate::cuts::Cuts;
use crate::verdict::{Judged, Reasons};

impl Judged<'_> {
    /// Spelled out field by field, so that renaming a type's field cannot break a script.
    pub(crate) fn json(self) -> Value {
        let Self { snapshot, verdict, options, .. } = self;
        let reasons = self.reasons();
        let band = verdict.band;
        let mut view = json!({
            "version": 1,
            "cluster_id": snapshot.cluster_id,
            "kind": self.plan.kind(),
            "has_errors": verdict.has_errors(),
            "outage": self.assessment.outage,
            "falls_short": verdict.gaps.falls_short,
            "above_hard_limit": verdict.gaps.above_hard_limit.iter().map(place_json).collect::<Value>(),
            "settled": verdict.is_settled(),
            "band": {"low_percent": band.low, "high_percent": band.high, "mean_percent": band.mean},
            "hard_limit_percent": options.hard_limit,
            "horizon_seconds": options.horizon_seconds,
            "asked_horizon_seconds": verdict.gaps.unmet_horizon.map(|time| time.as_secs()),
            "copied_bytes": verdict.copied_bytes,
            "cross_rack_bytes": verdict.cross_rack_bytes,
            "floor_bytes": verdict.floor_bytes,
            "throttle_bytes_per_second": options.throttle,
            "estimated_seconds": verdict.estimated_seconds,
            "wave_count": self.plan.waves.len(),
            "findings": verdict.findings.iter().map(finding_json).collect::<Value>(),
            "moves": verdict.copies.iter().map(|copy| move_json(copy, &reasons)).collect::<Value>(),
            "disks": verdict.disks.iter().map(|disk| disk_json(disk, self.is_draining(&disk.disk))).collect::<Value>(),
            "traffic": self.traffic_json(),
            "in_place": self.in_place(),
            "under_way": verdict.under_way,
            "unplanned": self.unplanned_json(),
        });
        self.add_changes_to(&mut view);
        self.add_leaders_to(&mut view);
        Cuts::of(self).add_to(&mut view);
        view
    }
}

fn finding_json(finding: &Finding) -> Value {
    json!({
        "severity": finding.severity,
        "rule": finding.rule,
        "rule_number": finding.rule.number(),
        "topic": finding.partition.as_ref().map(|name| &name.topic),
        "partition": finding.partition.as_ref().map(|name| name.partition),
        "message": finding.message,
    })
}

fn move_json(copy: &ReplicaCopy, reasons: &Reasons<'_>) -> Value {
    let site = |site: &Site| json!({"broker": site.broker, "log_dir": site.log_dir});
    json!({
        "topic": copy.partition.topic,
        "partition": copy.partition.partition,
        "wave": copy.wave,
        "from": copy.from.as_ref().map(site),
        "to": site(&copy.to),
        "bytes": copy.bytes,
        "takes": copy.takes,
        "reason": reasons.get(&(&copy.partition, copy.to.broker)),
    })
}

fn place_json(disk: &DiskOutcome) -> Value {
    json!({"broker": disk.disk.broker, "log_dir": disk.disk.log_dir})
}

fn disk_json(disk: &DiskOutcome, is_draining: bool) -> Value {
    json!({
        "broker": disk.disk.broker,
        "log_dir": disk.disk.log_dir,
        "capacity_bytes": disk.capacity_bytes,
        "before_bytes": disk.before_bytes,
        "peak_bytes": disk.peak_bytes,
        "after_bytes": disk.after_bytes,
        "unmoved_bytes": disk.unmoved_bytes,
        "worst_case": disk.worst_case,
        "state": if is_draining { json!("draining") } else { json!(disk.standing) },
    })
}
