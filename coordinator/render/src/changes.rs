//! What a plan changes without copying: the order of a list, a dropped replica, a leader.

use std::collections::{BTreeMap, BTreeSet};

use ballast_check::Role;
use ballast_model::{BrokerId, Reassignment, TopicPartition};
use serde_json::{Value, json};

use crate::layout::{Align, Style, Table, section};
use crate::leaders::role_name;
use crate::verdict::Judged;

/// The list fits on one screen.
const MOST_CHANGES: usize = 20;

pub(crate) struct Change<'a> {
    pub entry: &'a Reassignment,
    pub before: Vec<BrokerId>,
    dropped: Vec<BrokerId>,
    /// The most that one of those is to the partition.
    takes: Option<Role>,
    elects: Option<BrokerId>,
    /// The stuck followers that it is to free.
    frees: Vec<BrokerId>,
}

impl<'a> Judged<'a> {
    pub(crate) fn add_changes_to(self, view: &mut Value) {
        let change = |Change { entry, before, dropped, takes, elects, .. }: &Change<'_>| {
            json!({
                "topic": entry.name.topic,
                "partition": entry.name.partition,
                "from": before,
                "to": entry.replicas,
                "dropped": dropped,
                "takes": takes,
                "elects": elects,
            })
        };
        view["changes"] = self.without_copies().iter().map(change).collect();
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
        let elected = self.plan.elections();
        let stuck: BTreeMap<_, _> = self.plan.origins().iter().map(|it| (&it.name, &it.stuck)).collect();
        let copied: BTreeSet<_> = self.verdict.copies.iter().map(|copy| &copy.partition).collect();
        let change = |entry: &'a Reassignment| {
            let partition = self.snapshot.partition(&entry.name).filter(|partition| !partition.is_moving())?;
            let before: Vec<BrokerId> = partition.brokers().collect();
            let first = *entry.replicas.first()?;
            let elects = (elected.contains(&entry.name) && partition.leader != Some(first)).then_some(first);
            let dropped: Vec<_> = before.iter().copied().filter(|broker| !entry.replicas.contains(broker)).collect();
            let takes = dropped.iter().filter_map(|&broker| Role::of(partition, broker)).min();
            let adds_none = entry.replicas.iter().all(|broker| before.contains(broker));
            let frees = stuck.get(&entry.name).into_iter().copied().flatten().map(|it| it.broker);
            let frees: Vec<BrokerId> = frees.filter(|broker| !partition.isr.contains(broker)).collect();
            (adds_none && (before != entry.replicas || elects.is_some() || !frees.is_empty())).then_some(Change {
                entry,
                before,
                dropped,
                takes,
                elects,
                frees,
            })
        };
        self.plan.reassignments().filter(|entry| !copied.contains(&entry.name)).filter_map(change).collect()
    }

    pub(crate) fn changes(self, style: Style) -> String {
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
}

impl Change<'_> {
    pub(crate) fn words(&self) -> String {
        let kept = self.before.iter().filter(|broker| !self.dropped.contains(broker));
        let role = self.takes.map(|role| format!(" ({})", role_name(role))).unwrap_or_default();
        let words = [
            (!self.dropped.is_empty()).then(|| format!("drops {}{role}", BrokerId::list(&self.dropped))),
            kept.ne(&self.entry.replicas).then(|| "reorders".to_owned()),
            (!self.frees.is_empty()).then(|| format!("frees {}", BrokerId::list(&self.frees))),
            self.elects.map(|broker| format!("elects {broker}")),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
