//! What a plan changes without copying: the order of a list, a dropped replica, a leader.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{BrokerId, Reassignment, TopicPartition};
use serde_json::{Value, json};

use crate::job::Job;
use crate::layout::{Align, Style, Table, paragraphs, section};
use crate::verdict::Judged;

/// Each of these lists fits on one screen.
const MOST_CHANGES: usize = 20;
const MOST_BROKERS: usize = 20;

pub(crate) struct Change<'a> {
    pub entry: &'a Reassignment,
    pub before: Vec<BrokerId>,
    dropped: Vec<BrokerId>,
    elects: Option<BrokerId>,
    /// The stuck followers that it is to free.
    frees: Vec<BrokerId>,
}

/// How many partitions list a broker first.
struct Preferred {
    broker: BrokerId,
    before: usize,
    after: usize,
}

impl<'a> Judged<'a> {
    pub(crate) fn changes(self, style: Style) -> String {
        paragraphs([self.change_list(style), self.preferred_table(style)])
    }

    pub(crate) fn add_changes_to(self, view: &mut Value) {
        let change = |Change { entry, before, dropped, elects, .. }: &Change<'_>| {
            json!({
                "topic": entry.name.topic,
                "partition": entry.name.partition,
                "from": before,
                "to": entry.replicas,
                "dropped": dropped,
                "elects": elects,
            })
        };
        let preferred = |it: &Preferred| json!({"broker": it.broker, "before": it.before, "after": it.after});
        view["changes"] = self.without_copies().iter().map(change).collect();
        view["preferred_leaders"] = json!(self.preferred().map(|all| all.iter().map(preferred).collect::<Value>()));
    }

    /// The entries with nothing left to do. A list that is in place may still await its election.
    pub(crate) fn in_place(self) -> Vec<&'a TopicPartition> {
        let changing: BTreeSet<_> = self.without_copies().iter().map(|change| &change.entry.name).collect();
        self.verdict.in_place.iter().filter(|name| !changing.contains(name)).collect()
    }

    pub(crate) fn has_elections(self) -> bool {
        self.plan.origins().iter().any(|origin| origin.elect)
    }

    pub(crate) fn without_copies(self) -> Vec<Change<'a>> {
        let origins = self.plan.origins().iter();
        let elected: BTreeSet<_> = origins.filter(|origin| origin.elect).map(|origin| &origin.name).collect();
        let stuck: BTreeMap<_, _> = self.plan.origins().iter().map(|it| (&it.name, &it.stuck)).collect();
        let copied: BTreeSet<_> = self.verdict.copies.iter().map(|copy| &copy.partition).collect();
        let change = |entry: &'a Reassignment| {
            let partition = self.snapshot.partition(&entry.name).filter(|partition| !partition.is_moving())?;
            let before: Vec<BrokerId> = partition.brokers().collect();
            let first = *entry.replicas.first()?;
            let elects = (elected.contains(&entry.name) && partition.leader != Some(first)).then_some(first);
            let dropped = before.iter().copied().filter(|broker| !entry.replicas.contains(broker)).collect();
            let adds_none = entry.replicas.iter().all(|broker| before.contains(broker));
            let frees = stuck.get(&entry.name).into_iter().copied().flatten().map(|it| it.broker);
            let frees: Vec<BrokerId> = frees.filter(|broker| !partition.isr.contains(broker)).collect();
            (adds_none && (before != entry.replicas || elects.is_some() || !frees.is_empty())).then_some(Change {
                entry,
                before,
                dropped,
                elects,
                frees,
            })
        };
        self.plan.reassignments().filter(|entry| !copied.contains(&entry.name)).filter_map(change).collect()
    }

    fn change_list(self, style: Style) -> String {
        let changes = self.without_copies();
        let (shown, left_out) = style.capped(&changes, MOST_CHANGES);
        if shown.is_empty() {
            return String::new();
        }
        let mut table = Table::headed(style, &["PARTITION", "FROM", "TO", "CHANGE"].map(|it| (it, Align::Left)));
        for change in shown {
            let (before, after) = (BrokerId::list(&change.before), BrokerId::list(&change.entry.replicas));
            table.row([change.entry.name.to_string(), before, after, change.words()]);
        }
        section(style, "Changes that copy nothing", &(table.render("  ") + &style.more("  ", left_out, "changes")))
    }

    /// None unless that is the plan's goal.
    fn preferred(self) -> Option<Vec<Preferred>> {
        self.job().filter(|&job| job == Job::Leaders)?;
        let mut counts: BTreeMap<BrokerId, isize> =
            self.snapshot.brokers.iter().filter(|broker| broker.alive).map(|broker| (broker.id, 0)).collect();
        for first in self.snapshot.partitions().filter_map(|(_, partition)| partition.brokers().next()) {
            *counts.entry(first).or_default() += 1;
        }
        let mut gains: BTreeMap<BrokerId, isize> = BTreeMap::new();
        for Change { entry, before, .. } in self.without_copies() {
            for (&broker, gain) in before.first().into_iter().zip([-1]).chain(entry.replicas.first().zip(Some(1))) {
                *gains.entry(broker).or_default() += gain;
            }
        }
        let row = |(broker, before): (BrokerId, isize)| {
            let after = before + gains.get(&broker).unwrap_or(&0);
            Preferred { broker, before: before.unsigned_abs(), after: after.max(0).unsigned_abs() }
        };
        Some(counts.into_iter().map(row).collect())
    }

    fn preferred_table(self, style: Style) -> String {
        let Some(mut rows) = self.preferred() else { return String::new() };
        // A cap keeps the brokers that change most.
        rows.sort_by_key(|row| std::cmp::Reverse(row.before.abs_diff(row.after)));
        let (_, left_out) = style.capped(&rows, MOST_BROKERS);
        rows.truncate(rows.len() - left_out);
        rows.sort_by_key(|row| row.broker);
        let mut table = Table::headed(style, &["BROKER", "BEFORE", "AFTER"].map(|it| (it, Align::Right)));
        rows.iter().for_each(|row| table.row([row.broker.to_string(), row.before.to_string(), row.after.to_string()]));
        section(style, "Preferred leaders", &(table.render("  ") + &style.more("  ", left_out, "brokers")))
    }
}

impl Change<'_> {
    pub(crate) fn words(&self) -> String {
        let kept = self.before.iter().filter(|broker| !self.dropped.contains(broker));
        let words = [
            (!self.dropped.is_empty()).then(|| format!("drops {}", BrokerId::list(&self.dropped))),
            kept.ne(&self.entry.replicas).then(|| "reorders".to_owned()),
            (!self.frees.is_empty()).then(|| format!("frees {}", BrokerId::list(&self.frees))),
            self.elects.map(|broker| format!("elects {broker}")),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
