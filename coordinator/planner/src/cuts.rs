//! The retention cuts that the operator allows, and which of them a plan needs.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::text::{printable, shell_word};
use ballast_model::{Bytes, Cut, Options, PartitionCut, Snapshot, Tiering, Topic};
use ballast_retention::Unsafe;
use ballast_retention::{CutLevels, cut_levels, has_no_known_reader};

use crate::PlanError;
use crate::pins::{compile, require_matches};

#[derive(Default)]
pub(crate) struct AllowedCuts<'a> {
    pub targets: Vec<CutLevels<'a>>,
    /// Why some of the topics named are never cut.
    refusals: Vec<String>,
}

/// By how much each partition's copy can shrink, by topic and number.
pub(crate) type Savings = BTreeMap<String, BTreeMap<i32, Bytes>>;

/// Whether it is tiered, and neither a leader nor an agent has told where some partition's local log starts.
fn lacks_local_offsets(topic: &Topic) -> bool {
    let Some(history) = topic.history.as_deref().filter(|it| it.tiering == Tiering::On) else { return false };
    let mut untold = topic.partitions.iter().filter(|partition| partition.tier.is_none());
    untold.any(|partition| history.partition(partition.id).is_some_and(|it| it.logs.len() < partition.replicas.len()))
}

impl<'a> AllowedCuts<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, options: &Options) -> Result<Self, PlanError> {
        let mut allowed = Self::default();
        let Some(retention) = &options.retention else { return Ok(allowed) };
        let (patterns, excluded) = (compile(&retention.topics)?, compile(&options.exclude_topics)?);
        require_matches(&patterns, snapshot)?;
        for topic in snapshot.topics.iter().filter(|topic| patterns.iter().any(|glob| glob.is_match(&topic.name))) {
            let is_excluded = excluded.iter().any(|glob| glob.is_match(&topic.name));
            match if is_excluded { Err(Unsafe::Excluded) } else { cut_levels(topic, retention) } {
                Ok(targets) => allowed.targets.extend(targets),
                Err(reason) => {
                    allowed.refusals.push(format!("Topic {} is not cut: it {reason}.", printable(&topic.name)))
                }
            }
        }
        Ok(allowed)
    }

    pub(crate) fn savings(&self) -> Savings {
        let mut savings = Savings::new();
        for cut in self.targets.iter().filter_map(CutLevels::deepest) {
            savings
                .entry(cut.topic)
                .or_default()
                .extend(cut.partitions.iter().map(|it| (it.partition, it.saved_bytes)));
        }
        savings
    }

    /// The deepest cuts that shrink a copy, and the notes on them. `is_copied` takes a topic and a partition's number.
    pub(crate) fn for_moves(&self, is_copied: impl Fn(&str, i32) -> bool) -> (Vec<Cut>, Vec<String>) {
        let saves = |cut: &Cut| -> Bytes {
            let copied = |lost: &&PartitionCut| is_copied(&cut.topic, lost.partition);
            cut.partitions.iter().filter(copied).map(|lost| lost.saved_bytes).sum()
        };
        let cuts = self.targets.iter().filter_map(CutLevels::deepest).filter(|cut| saves(cut) > Bytes::ZERO);
        self.conclude(cuts, saves, "more to copy")
    }

    /// Merges the cuts into one for each topic. `worth` is what a cut does for the plan, and `loss` what less of that means.
    pub(crate) fn conclude(
        &self,
        chosen: impl Iterator<Item = Cut>,
        worth: impl Fn(&Cut) -> Bytes,
        loss: &str,
    ) -> (Vec<Cut>, Vec<String>) {
        let mut cuts: Vec<Cut> = Vec::new();
        for cut in chosen {
            match cuts.last_mut().filter(|last| last.topic == cut.topic) {
                Some(last) => {
                    last.rough |= cut.rough;
                    last.partitions.extend(cut.partitions);
                }
                None => cuts.push(cut),
            }
        }
        let mut notes = self.refusals.clone();
        notes.extend(self.held_back(worth).into_iter().map(|((group, topic), bytes)| {
            format!(
                "Group {} has yet to read old records of {}, so the cut stops short of them: {bytes} {loss}. \
                 To delete them unread, add --ignore-group {}.",
                printable(group),
                printable(topic),
                shell_word(group)
            )
        }));
        let is_cut = |name: &str| cuts.iter().any(|cut| cut.topic == name && cut.method.loses_records());
        let topics: BTreeMap<&str, _> = self.targets.iter().map(|it| (it.topic().name.as_str(), it.topic())).collect();
        notes.extend(topics.values().filter(|topic| lacks_local_offsets(topic)).map(|topic| {
            format!(
                "The snapshot does not show which records of {} are on the disks, so only what is sure to go is \
                 counted. A cut may free much more; plan from a new snapshot to see how much.",
                printable(&topic.name)
            )
        }));
        let unread: BTreeSet<_> = topics
            .into_iter()
            .filter(|(name, topic)| is_cut(name) && has_no_known_reader(topic))
            .map(|it| it.0)
            .collect();
        notes.extend(unread.into_iter().map(|name| {
            format!(
                "No group has committed offsets on {}. It may still have readers that keep their place elsewhere, \
                 and the cut does not wait for them.",
                printable(name)
            )
        }));
        (cuts, notes)
    }

    /// What each group costs the plan on each topic.
    fn held_back(&self, worth: impl Fn(&Cut) -> Bytes) -> BTreeMap<(&str, &str), Bytes> {
        let mut costs = BTreeMap::<_, Bytes>::new();
        for (target, held) in self.targets.iter().filter_map(|target| Some((target, target.held_back.as_ref()?))) {
            let cost =
                worth(&held.unhindered).saturating_sub(target.deepest().as_ref().map(&worth).unwrap_or_default());
            if cost > Bytes::ZERO {
                *costs.entry((held.group.as_str(), target.topic().name.as_str())).or_default() += cost;
            }
        }
        costs
    }
}
