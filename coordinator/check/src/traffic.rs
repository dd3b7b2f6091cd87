//! What a plan does to each broker's traffic.

use ballast_model::{Direction, Options, Plan, PlanKind, Snapshot, Traffic};

use crate::change::Change;
use crate::finding::Findings;
use crate::{Rule, TrafficChange};

pub(crate) fn judge(
    snapshot: &Snapshot,
    plan: &Plan,
    changes: &[Change<'_>],
    options: &Options,
    findings: &mut Findings,
) -> Option<TrafficChange> {
    let before = Traffic::of(snapshot, options)?;
    let mut after = before.clone();
    changes.iter().for_each(|change| after.shift(change.partition, &change.before, change.after));

    // A drain, a repair or a new factor adds to what the brokers bear together, and so raises the band.
    let (was, is) = (before.band(Direction::Inbound), after.band(Direction::Inbound));
    let busiest = after.brokers.iter().find(|it| it.counts && it.rate(Direction::Inbound) == is.most);
    let ceiling = was.ceiling().max(is.high).0 + is.slack();
    if let Some(busiest) = busiest.filter(|_| is.most.0 > ceiling) {
        let why = if plan.kind() == Some(PlanKind::Rebalance) { ", since the disks need it" } else { "" };
        let message = format!(
            "broker {} would receive {}, {:.2} times the mean, where the busiest receives {} now{why}; see that it can \
             bear that",
            busiest.broker,
            is.most,
            is.over_mean(is.most),
            was.most
        );
        findings.add(Rule::BusierBroker, None, message);
    }
    Some(TrafficChange { before, after })
}
