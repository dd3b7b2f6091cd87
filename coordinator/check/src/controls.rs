//! The limits that the operator set: budgets, exclusions and `--same-rack`.

use ballast_formats::text::printable;
use ballast_model::{BrokerId, Options, Site, Snapshot};
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::change::Change;
use crate::finding::Findings;
use crate::verdict::total_bytes;
use crate::{ReplicaCopy, Rule};

pub(crate) fn judge(
    snapshot: &Snapshot,
    changes: &[Change<'_>],
    copies: &[ReplicaCopy],
    options: &Options,
    findings: &mut Findings,
) {
    judge_budgets(copies, options, findings);
    if let Err(error) = judge_topics(changes, options, findings) {
        let message = format!("a topic pattern is not valid: {}; correct it", printable(&error.to_string()));
        findings.add(Rule::BadPattern, None, message);
    }
    for change in changes {
        if let Some(id) = touched_brokers(change).find(|id| options.exclude_brokers.contains(id)) {
            let fault =
                format!("would move to or from broker {id}, which is excluded; leave it out, or include that broker");
            findings.about(change.name, Rule::Excluded, fault);
        }
        let lands_in = |site: &&Site| change.arrivals.iter().any(|it| site.gains_by(&it.site(), it.is_local()));
        if let Some(site) = options.keep_empty.iter().find(lands_in) {
            let fault = format!("would move to {site}, which is to be kept empty; leave it out, or drop --keep-empty");
            findings.about(change.name, Rule::Excluded, fault);
        }
        let rack = |id| snapshot.broker(id)?.rack.as_deref();
        let mut targets =
            change.arrivals.iter().filter(|it| options.copy_in_rack && !it.is_local()).map(|it| it.broker.id);
        if let Some(target) = targets.find(|&target| rack(target).is_none() || rack(target) != rack(change.leader)) {
            let fault = format!(
                "would be copied from its leader, broker {}, to broker {target} in another rack, which --copy-in-rack \
                 forbids; plan again",
                change.leader
            );
            findings.about(change.name, Rule::CopyInRack, fault);
        }
        if options.same_rack && racks(snapshot, &change.before) != racks(snapshot, change.after) {
            let fault = "would change racks, which --same-rack forbids; choose a target in the rack that it leaves";
            findings.about(change.name, Rule::SameRack, fault);
        }
    }
}

fn judge_budgets(copies: &[ReplicaCopy], options: &Options, findings: &mut Findings) {
    let (bytes, moves) = (total_bytes(copies), copies.len());
    if let Some(most) = options.max_bytes.filter(|&most| bytes > most) {
        let message = format!(
            "the plan copies {bytes}, which is {} more than --max-bytes allows; plan again, or raise it",
            bytes.saturating_sub(most)
        );
        findings.add(Rule::Budget, None, message);
    }
    if let Some(most) = options.max_moves.filter(|&most| moves > most) {
        let message = format!("--max-moves is {most}, but the plan makes {moves}; plan again, or raise it");
        findings.add(Rule::Budget, None, message);
    }
}

fn judge_topics(changes: &[Change<'_>], options: &Options, findings: &mut Findings) -> Result<(), globset::Error> {
    let (included, excluded) = (compile(&options.include_topics)?, compile(&options.exclude_topics)?);
    for change in changes {
        let topic = &change.topic.name;
        if excluded.is_match(topic) || !(included.is_empty() || included.is_match(topic)) {
            let fault = "belongs to a topic that the topic patterns exclude; leave it out, or change the patterns";
            findings.about(change.name, Rule::Excluded, fault);
        }
    }
    Ok(())
}

pub(crate) fn compile(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(Glob::new(pattern)?);
    }
    set.build()
}

fn touched_brokers(change: &Change<'_>) -> impl Iterator<Item = BrokerId> {
    change.departures.iter().map(|old| old.broker).chain(change.arrivals.iter().map(|arrival| arrival.broker.id))
}

/// Brokers with no rack are alike here: nothing says that a move between two of them crosses a zone.
fn racks<'a>(snapshot: &'a Snapshot, brokers: &[BrokerId]) -> Vec<Option<&'a str>> {
    let mut racks: Vec<_> = brokers.iter().map(|&id| snapshot.broker(id)?.rack.as_deref()).collect();
    racks.sort_unstable();
    racks
}
