//! Budgets, exclusions and `--same-rack`.

use ballast_model::Bytes;

use super::*;

/// The errors in moving `t-0`, of 100 bytes, from broker 2 in rack b to `target`.
fn errors(target: i32, set: impl FnOnce(&mut Options)) -> Vec<Rule> {
    let mut options = Options::default();
    set(&mut options);
    judge_with(&cluster().build(), &[entry("t-0", &[1, target])], &options).errors().map(|error| error.rule).collect()
}

#[test]
fn a_budget_may_be_spent_but_not_overspent() {
    assert_eq!(errors(5, |options| (options.max_bytes, options.max_moves) = (Some(Bytes(100)), Some(1))), []);
    assert_eq!(errors(5, |options| options.max_bytes = Some(Bytes(99))), [Rule::Budget]);
    assert_eq!(errors(5, |options| options.max_moves = Some(0)), [Rule::Budget]);
}

#[test]
fn same_rack_keeps_a_replica_in_its_rack() {
    assert_eq!(errors(5, |options| options.same_rack = true), []);
    assert_eq!(errors(3, |options| options.same_rack = true), [Rule::SameRack]);
}

#[test]
fn an_excluded_broker_neither_gives_nor_receives_but_may_lead() {
    assert_eq!(errors(5, |options| options.exclude_brokers = ids(&[1, 3])), []);
    assert_eq!(errors(5, |options| options.exclude_brokers = ids(&[2])), [Rule::Excluded]);
    assert_eq!(errors(5, |options| options.exclude_brokers = ids(&[5])), [Rule::Excluded]);
    for (kept, found) in [("2", &[][..]), ("5", &[Rule::Excluded]), ("5:/data/0", &[Rule::Excluded]), ("5:/other", &[])]
    {
        assert_eq!(
            errors(5, |options| options.keep_empty = Vec::from_iter(ballast_model::parse_site(kept))),
            found,
            "{kept}"
        );
    }
}

#[test]
fn patterns_match_the_whole_topic_name_and_exclusion_wins() {
    let with = |include: &[&str], exclude: &[&str]| {
        let owned = |patterns: &[&str]| patterns.iter().map(ToString::to_string).collect();
        errors(5, |options| (options.include_topics, options.exclude_topics) = (owned(include), owned(exclude)))
    };
    assert_eq!(with(&["x", "t*"], &["t?", "t-0"]), []);
    assert_eq!(with(&["x*"], &[]), [Rule::Excluded]);
    assert_eq!(with(&["t"], &["*"]), [Rule::Excluded]);
    assert_eq!(with(&["[t"], &[]), [Rule::BadPattern]);
}
