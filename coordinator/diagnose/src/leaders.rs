//! The cure for a broker that a plan leaves with replicas but no leaders, as it does a new one.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ballast_check::{Verdict, check};
use ballast_model::{BrokerId, Options, Plan, PlanKind, Snapshot};

/// Evening out the leaders, as tried on the cluster that the plan leaves.
#[derive(Debug, Clone, PartialEq)]
pub struct LeaderCure {
    /// What it was tried with: the plan's own exclusions.
    pub options: Options,
    /// How many partitions each broker that it helps would lead.
    pub leads: BTreeMap<BrokerId, usize>,
}

impl LeaderCure {
    /// None if no broker needs it, or it would help none of them.
    pub fn tried(snapshot: &Snapshot, plan: &Plan, verdict: &Verdict, options: &Options) -> Option<Self> {
        let following = verdict.only_following();
        if following.is_empty() || verdict.has_errors() || plan.kind().is_some_and(PlanKind::only_reorders) {
            return None;
        }
        // A broker that a drain could not empty must not be given leaders again.
        let half_drained = options.drain.iter().filter(|site| site.log_dir.is_none() && verdict.gaps.left_out > 0);
        let options = Options {
            include_topics: options.include_topics.clone(),
            exclude_topics: options.exclude_topics.clone(),
            exclude_brokers: options.exclude_brokers.iter().copied().chain(half_drained.map(|it| it.broker)).collect(),
            ..Options::default()
        };
        let after = if plan.is_empty() { Cow::Borrowed(snapshot) } else { Cow::Owned(snapshot.after(plan)) };
        let cure = ballast_planner::even_leaders(&after, &options).ok()?;
        let counts = check(&after, &cure, &options).leaders.into_iter().map(|it| (it.broker, it.leads.after));
        let leads: BTreeMap<_, _> = counts.filter(|(broker, leads)| *leads > 0 && following.contains(broker)).collect();
        (!leads.is_empty()).then_some(Self { options, leads })
    }
}
