//! What a run asks of the cluster and of the journal grows no faster than its plan.

mod model;

use model::{Cost, drain};

#[test]
fn ten_times_the_moves_cost_at_most_twelve_times_the_requests() {
    let [few, many] = [1_500, 15_000].map(|moves| drain(moves, 100));
    let counts = |cost: Cost| [cost.requests, cost.syncs];
    assert!(counts(many).into_iter().zip(counts(few)).all(|(many, few)| many <= 12 * few), "{few:?} {many:?}");
    assert!(few.requests < 100 && few.syncs < 50, "{few:?}");
    assert!(many.partitions_read < 30 * 15_000, "{many:?}");
}

#[test]
fn one_huge_topic_and_thousands_of_tiny_ones_both_fit_in_kafkas_settings() {
    for topic_size in [1, 5_000] {
        let cost = drain(5_000, topic_size);
        assert!(cost.requests < 500, "{cost:?}");
    }
}
