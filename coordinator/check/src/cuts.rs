//! Retention cuts: whether they are safe, and what they change.

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use ballast_model::{Cut, CutMethod, Freed, Options, Plan, PlanKind, Snapshot, Topic};
use ballast_retention::{Objection, review};

use crate::finding::Findings;
use crate::{ReplicaCopy, Rule};

/// The space that counts as freed. A cut grows back, so beside moves it counts for nothing.
pub(crate) fn relief(plan: &Plan) -> Vec<&Freed> {
    let is_trim = plan.info.as_ref().is_some_and(|info| info.kind == PlanKind::Trim);
    plan.cuts().iter().filter(|_| is_trim).flat_map(Cut::freed).collect()
}

/// Also takes what the cuts save off `copies`.
pub(crate) fn judge(
    snapshot: &Snapshot,
    plan: &Plan,
    options: &Options,
    copies: &mut [ReplicaCopy],
    findings: &mut Findings,
) {
    let ignored = options.retention.as_ref().map_or(&[][..], |retention| &retention.ignore_groups);
    let mut safe = BTreeMap::new();
    for cut in plan.cuts() {
        let mut report =
            |rule, fault: &str| findings.add(rule, None, format!("topic {} {fault}", printable(&cut.topic)));
        let Some(topic) = snapshot.topic(&cut.topic) else {
            report(Rule::UnsafeCut, "is to be cut, but does not exist; plan again");
            continue;
        };
        if topic.history.is_none() && !topic.internal {
            report(
                Rule::UncheckedCut,
                "is to be cut, but the snapshot lacks its offsets; take one with --retention-topic",
            );
            safe.insert(cut.topic.as_str(), cut.clone());
            continue;
        }
        if let Some(group) = overtaken_group(cut, topic, ignored) {
            report(
                Rule::UnsafeCut,
                &format!(
                    "has records that group {} has yet to read, and the cut would delete them; plan again",
                    printable(group)
                ),
            );
            continue;
        }
        match review(cut, topic, ignored) {
            Ok(fresh) => drop(safe.insert(cut.topic.as_str(), fresh)),
            Err(Objection::NothingLeft) => {}
            Err(objection) => report(Rule::UnsafeCut, &format!("{objection}, so it may not be cut; plan again")),
        }
    }
    for copy in copies {
        let lost = safe.get(copy.partition.topic.as_str()).and_then(|cut| cut.partition(copy.partition.partition));
        copy.bytes =
            copy.bytes.map(|bytes| bytes.saturating_sub(lost.map(|lost| lost.saved_bytes).unwrap_or_default()));
    }
}

/// Compares the plan's offsets with the groups' directly, apart from the code that chose them.
fn overtaken_group<'a>(cut: &Cut, topic: &'a Topic, ignored: &[String]) -> Option<&'a str> {
    let history = topic.history.as_deref().filter(|_| !matches!(cut.method, CutMethod::LocalConfig(_)))?;
    cut.partitions.iter().find_map(|lost| {
        let partition = history.partition(lost.partition)?;
        let is_behind = |next: i64| next.max(partition.start_offset) < lost.keep_from.get();
        let overtaken = partition.committed.iter().find(|&(group, &next)| is_behind(next) && !ignored.contains(group));
        overtaken.map(|(group, _)| group.as_str())
    })
}
