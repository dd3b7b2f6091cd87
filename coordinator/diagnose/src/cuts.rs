//! What a plan's retention cuts would do to the cluster as it is now.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_check::{Rule, Verdict, check};
use ballast_model::{Bytes, Cut, CutMethod, Options, PartitionCut, Place, Plan, Snapshot, Topic};
use ballast_retention::{Objection, Unsafe, review};

#[derive(Debug, Default)]
pub struct CutPreviews {
    pub each: Vec<CutPreview>,
    /// By all of them together: a run takes as long as its busiest broker, so their shares would not add up.
    pub saved_time: Duration,
}

#[derive(Debug)]
pub struct CutPreview {
    /// With fresh figures, since a time limit takes more by the minute. One that is skipped has no partitions.
    pub cut: Cut,
    pub extent: CutExtent,
    pub saved_copying: Bytes,
}

#[derive(Debug, PartialEq)]
pub enum CutExtent {
    AsPlanned,
    /// The snapshot has no history for it, so the figures are the plan's.
    Unchecked,
    Reduced,
    Skipped(Objection),
}

impl CutPreviews {
    pub(crate) fn of(snapshot: &Snapshot, plan: &Plan, verdict: &Verdict, options: &Options) -> Self {
        if plan.cuts().is_empty() || verdict.errors().any(|finding| finding.rule == Rule::OtherCluster) {
            return Self::default();
        }
        let mut uncut = plan.clone();
        uncut.info.iter_mut().for_each(|info| info.cuts.clear());
        // The verdict in hand may be for a run with other limits than these are.
        let (full, with_cuts) = (check(snapshot, &uncut, options), check(snapshot, plan, options));
        let mut saved = BTreeMap::<&str, Bytes>::new();
        for (full, cut) in full.copies.iter().zip(&verdict.copies) {
            *saved.entry(&cut.partition.topic).or_default() +=
                full.bytes.unwrap_or_default().saturating_sub(cut.bytes.unwrap_or_default());
        }
        let preview = |planned: &Cut| {
            let (cut, extent) = foresee(planned, snapshot.topic(&planned.topic), options.ignored_groups());
            CutPreview { saved_copying: saved.get(cut.topic.as_str()).copied().unwrap_or_default(), cut, extent }
        };
        let saved_time = Duration::from_secs(full.estimated_seconds.saturating_sub(with_cuts.estimated_seconds));
        Self { each: plan.cuts().iter().map(preview).collect(), saved_time }
    }
}

impl CutPreview {
    /// Largest first.
    pub fn freed(&self) -> Vec<(&Place, Bytes)> {
        let mut places = BTreeMap::<&Place, Bytes>::new();
        self.cut.freed().for_each(|freed| *places.entry(&freed.place).or_default() += freed.bytes);
        let mut places = Vec::from_iter(places);
        places.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        places
    }
}

/// By the review that `apply` makes just before it cuts.
fn foresee(planned: &Cut, topic: Option<&Topic>, ignored_groups: &[String]) -> (Cut, CutExtent) {
    let skipped = |reason: Objection| (Cut { partitions: Vec::new(), ..planned.clone() }, CutExtent::Skipped(reason));
    let Some(topic) = topic else { return skipped(Unsafe::Missing.into()) };
    let Some(history) = &topic.history else {
        return if topic.internal { skipped(Unsafe::Internal.into()) } else { (planned.clone(), CutExtent::Unchecked) };
    };
    let fresh = match review(planned, topic, ignored_groups) {
        Ok(fresh) => fresh,
        Err(objection) => return skipped(objection),
    };
    let falls_short = |lost: &PartitionCut| {
        let start = history.partition(lost.partition).map(|it| it.start_offset);
        fresh.partition(lost.partition).map(|it| it.keep_from.get()).or(start) < Some(lost.keep_from.get())
    };
    let is_reduced = match planned.method {
        CutMethod::DeleteRecords => planned.partitions.iter().any(falls_short),
        setting => fresh.method != setting,
    };
    (fresh, if is_reduced { CutExtent::Reduced } else { CutExtent::AsPlanned })
}
