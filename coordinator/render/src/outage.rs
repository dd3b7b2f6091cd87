//! The sentence that opens every view of a cluster in trouble.

use ballast_diagnose::Outage;
use ballast_model::wording::brokers;

use crate::layout::count;

/// Such as `2 partitions offline, 5 under min ISR; brokers 2, 3 dead.` None if nothing is wrong.
pub(crate) fn sentence(outage: &Outage) -> Option<String> {
    let &Outage {
        offline_partitions,
        under_min_isr_partitions,
        ref dead_brokers,
        ref silent_brokers,
        offline_log_dirs,
        controller_silent,
    } = outage;
    let partitions = match (offline_partitions, under_min_isr_partitions) {
        (0, 0) => None,
        (offline, 0) => Some(format!("{} offline", count(offline, "partition"))),
        (0, short) => Some(format!("{} under min ISR", count(short, "partition"))),
        (offline, short) => Some(format!("{} offline, {short} under min ISR", count(offline, "partition"))),
    };
    let clauses = [
        controller_silent.then(|| "the controller does not answer".to_owned()),
        partitions,
        (!dead_brokers.is_empty()).then(|| format!("{} dead", brokers(dead_brokers))),
        (!silent_brokers.is_empty()).then(|| format!("{} not answering", brokers(silent_brokers))),
        (offline_log_dirs > 0).then(|| format!("{} offline", count(offline_log_dirs, "log dir"))),
    ];
    let mut text = clauses.into_iter().flatten().collect::<Vec<_>>().join("; ");
    text.get_mut(..1)?.make_ascii_uppercase();
    Some(text + ".")
}
