//! Retention cuts: whether they are safe, and what they change.

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use ballast_model::{Cut, CutMethod, Freed, Options, Plan, PlanKind, Snapshot, Topic};
use ballast_retention::{Objection, review};

use crate::controls::compile;
use crate::finding::Findings;
use crate::{ReplicaCopy, Rule};

/// The cuts as they would be made now, by topic. One that would be skipped is left out.
pub(crate) fn judge(
    snapshot: &Snapshot,
    plan: &Plan,
    options: &Options,
    findings: &mut Findings,
) -> BTreeMap<String, Cut> {
    let ignored = options.ignored_groups();
    let mut safe = BTreeMap::new();
    for cut in plan.cuts() {
        let mut report =
            |rule, fault: &str| findings.add(rule, None, format!("topic {} {fault}", printable(&cut.topic)));
        if !was_asked_for(cut, options) {
            report(Rule::UnaskedCut, "is to be cut beyond what the plan's own flags allow; plan again");
            continue;
        }
        let Some(topic) = snapshot.topic(&cut.topic) else {
            report(Rule::UnsafeCut, "is to be cut, but does not exist; plan again");
            continue;
        };
        if topic.history.is_none() && !topic.internal {
            report(
                Rule::UncheckedCut,
                "is to be cut, but the snapshot lacks its offsets; take one with --retention-topic",
            );
            safe.insert(cut.topic.clone(), cut.clone());
            continue;
        }
        let reviewed = review(cut, topic, ignored);
        match (overtaken_group(cut, topic, ignored).map(printable), &reviewed) {
            (Some(group), _) => {
                report(
                    Rule::UnsafeCut,
                    &format!(
                        "has records that group {group} has yet to read, and the cut would delete them; plan again"
                    ),
                );
            }
            (None, Err(Objection::Unsafe(why))) => {
                report(Rule::UnsafeCut, &format!("{why}, so it may not be cut; plan again"))
            }
            (None, _) => {}
        }
        safe.extend(reviewed.map(|fresh| (cut.topic.clone(), fresh)));
    }
    safe
}

/// The space that counts as freed. A cut grows back, so beside moves it counts for nothing.
pub(crate) fn relief<'a>(plan: &Plan, cuts: &'a BTreeMap<String, Cut>) -> Vec<&'a Freed> {
    let is_trim = plan.kind() == Some(PlanKind::Trim);
    cuts.values().filter(|_| is_trim).flat_map(Cut::freed).collect()
}

pub(crate) fn shrink(snapshot: &Snapshot, copies: &mut [ReplicaCopy], cuts: &BTreeMap<String, Cut>) {
    for copy in copies {
        let lost = cuts.get(&copy.partition.topic).and_then(|cut| cut.partition(copy.partition.partition));
        let Some(lost) = lost else { continue };
        // A cut saves nothing on the records that the copy would skip anyway.
        let target = snapshot.broker(copy.to.broker).filter(|_| !copy.is_local());
        let skipped = snapshot.partition(&copy.partition).zip(target).map(|(it, target)| it.skipped_bytes(target));
        let saved = lost.saved_bytes.saturating_sub(skipped.unwrap_or_default());
        copy.bytes = copy.bytes.map(|bytes| bytes.saturating_sub(saved));
    }
}

fn was_asked_for(cut: &Cut, options: &Options) -> bool {
    let matches = |patterns: &[String]| compile(patterns).is_ok_and(|globs| globs.is_match(&cut.topic));
    options.retention.as_ref().is_some_and(|retention| {
        let keeps_enough = cut.method.setting().is_none_or(|(_, value)| value >= retention.limit.value().max(1));
        keeps_enough && matches(&retention.topics) && !matches(&options.exclude_topics)
    })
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
