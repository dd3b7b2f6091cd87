//! Retention cuts. `t` holds a day of records, and the plans keep six hours.

use ballast_executor::CutStage;
use ballast_model::{Goal, Percent, Retention, RetentionLimit};

use super::*;
use crate::kafka::{Actor, HOUR, retention_of};
use crate::wire::Fate;

const SIZE: u64 = 320 * MIB;
/// The last boundary between the leader's segments that is over six hours old.
const KEPT_FROM: u64 = 240 * MIB;
const LOWERED: &str = "21600000";
const TWO_DAYS: &str = "172800000";

/// The first retention check on the leader comes after 51 seconds.
fn two_partitions() -> World {
    let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], SIZE).partition("t", &[1, 2, 3], SIZE));
    world.kafka.keep_records(60 * SECOND);
    world.pass(1);
    world
}

fn keeping_six_hours(by_config: bool) -> Options {
    let limit = RetentionLimit::Ms(6 * HOUR);
    let retention = Retention { limit, topics: vec!["t".to_owned()], ignore_groups: Vec::new(), by_config };
    Options { retention: Some(retention), ..options() }
}

fn retention_ms() -> Setting {
    retention_of("t", Key::RetentionMs)
}

impl World {
    /// Moves `t-0` off broker 3.
    fn accept_cut(&mut self, by_config: bool) -> Plan {
        let (options, names) = (keeping_six_hours(by_config), [TopicPartition::new("t", 0)]);
        let plan = ballast_planner::move_replicas(&self.snapshot_for(&options), &options, &names, BrokerId(3))
            .expect("there is room");
        self.approve(&plan, &options, limits()).expect("it is not refused");
        plan
    }

    fn accept_trim(&mut self) {
        self.kafka.node_mut(BrokerId(1)).dirs[0].other = DISK * 85 / 100 - 2 * SIZE;
        let options = Options { goal: Goal::MaxUsed(Percent(82.0)), ..keeping_six_hours(false) };
        let plan = ballast_planner::trim(&self.snapshot_for(&options), &options).expect("a disk counts");
        self.approve(&plan, &options, limits()).expect("it is not refused");
    }

    /// Crashes once the cut is journaled, before any request.
    fn crash_before_cutting(&mut self) {
        let cut = self.state().job().cuts[0].clone();
        self.journal.as_mut().expect("a plan was approved").apply(&Record::Cutting { cut });
    }

    fn starts(&self) -> [u64; 2] {
        [0, 1].map(|part| self.kafka.parts[part].records.start)
    }

    #[track_caller]
    fn assert_cut(&self, kind: &str, words: &str) {
        let Some((_, CutStage::Ended(outcome))) = self.state().cuts().next() else { panic!("no cut has ended") };
        assert!(outcome.to_string().starts_with(kind) && outcome.to_string().contains(words), "{outcome}");
    }
}

#[test]
fn delete_records_cuts_only_what_moves_and_the_copy_waits_until_the_files_are_gone() {
    let mut world = two_partitions();
    let plan = world.accept_cut(false);
    world.finish();
    assert!(world.state().is_success());
    assert_eq!(world.starts(), [KEPT_FROM, 0]);
    assert_eq!(world.kafka.parts[0].logs.last().unwrap().bytes, SIZE - KEPT_FROM);
    let predicted = plan.cuts()[0].freed().find(|freed| freed.place.broker == BrokerId(2)).unwrap().bytes.0;
    assert_eq!(world.kafka.used(BrokerId(2), 0), 2 * SIZE - predicted);
    assert!(world.told_at("t-0 starts") >= 51 + 60);
}

#[test]
fn a_setting_cuts_every_partition_and_is_restored_before_the_files_are_unlinked() {
    for original in [None, Some(TWO_DAYS)] {
        let mut world = two_partitions();
        world.set_by_hand(&retention_ms(), original, original);
        world.accept_cut(true);
        world.at(20, |world| assert_eq!(world.kafka.setting(&retention_ms()), Some(LOWERED)));
        world.at(60, move |world| assert_eq!(world.kafka.setting(&retention_ms()), original));
        world.finish();
        assert!(world.state().is_success());
        assert_eq!(world.starts(), [KEPT_FROM; 2]);
        assert!(world.told_at("kafka-configs.sh") < 10);
    }
}

#[test]
fn both_methods_work_without_agents() {
    for by_config in [false, true] {
        let mut world = two_partitions();
        world.kafka.keeping.has_agents = false;
        assert!(world.accept_cut(by_config).cuts()[0].rough);
        world.finish();
        assert!(world.state().is_success());
        assert!((KEPT_FROM..=SIZE * 3 / 4).contains(&world.starts()[0]));
    }
}

#[test]
fn a_group_that_fell_behind_since_the_plan_shortens_the_cut() {
    for by_config in [false, true] {
        let mut world = two_partitions();
        (0..2).for_each(|part| world.place_group(part, "billing", 100, 0));
        world.accept_cut(by_config);
        world.place_group(0, "billing", 30, 0);
        world.finish();
        assert!(world.state().is_success());
        assert!((SIZE / 5..=SIZE * 3 / 10).contains(&world.starts()[0]), "{:?}", world.starts());
    }
}

#[test]
fn a_setting_is_restored_early_for_a_group_that_is_about_to_be_overtaken() {
    let mut world = two_partitions();
    world.accept_cut(true);
    world.at(10, |world| world.place_group(1, "billing", 10, 0));
    world.at(14, |world| assert_eq!(world.kafka.setting(&retention_ms()), None));
    world.finish();
    world.assert_cut("unfinished", "group billing has yet to read");
    assert_eq!(world.starts(), [0, 0]);
}

#[test]
fn an_interrupt_restores_the_setting_and_starts_no_move() {
    let mut world = two_partitions();
    world.accept_cut(true);
    world.cancel_at(10);
    world.at(12, |world| assert_eq!(world.kafka.setting(&retention_ms()), None));
    world.finish();
    world.assert_cut("unfinished", "interrupted");
    assert!(!world.has_started_a_move() && world.starts() == [0, 0]);
}

#[test]
fn after_a_crash_mid_cut_resume_finishes_it_and_cancel_does_not_and_both_restore() {
    for (by_config, cancels) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut world = two_partitions();
        world.set(&retention_ms(), TWO_DAYS);
        world.accept_cut(by_config);
        world.crash_at(10);
        assert_eq!(world.kafka.setting(&retention_ms()), Some(if by_config { LOWERED } else { TWO_DAYS }));
        world.commands.extend(cancels.then(|| Command::Cancel("cancelled by hand".to_owned().into())));
        world.finish();
        assert_eq!(world.kafka.setting(&retention_ms()), Some(TWO_DAYS));
        assert_eq!((world.state().is_success(), world.has_started_a_move()), (!cancels, !cancels));
    }
}

#[test]
fn a_cut_that_kafka_never_gets_to_is_given_up_at_the_deadline() {
    for by_config in [false, true] {
        let mut world = two_partitions();
        world.kafka.keep_records(10 * HOUR);
        world.accept_cut(by_config);
        world.finish();
        world.assert_cut("unfinished", "still there after");
        assert!((720..730).contains(&world.told_at("still there after")) && world.is_all_done());
    }
}

#[test]
fn a_tiered_topic_has_only_its_local_retention_lowered_and_loses_nothing() {
    let mut world = two_partitions();
    world.kafka.keeping.tiered.insert("t".to_owned());
    world.place_group(0, "billing", 0, 0);
    world.accept_cut(false);
    world.at(20, |world| assert_eq!(world.kafka.setting(&retention_of("t", Key::LocalRetentionMs)), Some(LOWERED)));
    world.finish();
    assert!(world.state().is_success());
    assert_eq!(world.starts(), [0, 0]);
    assert_eq!(world.kafka.parts[0].logs.last().unwrap().bytes, SIZE - KEPT_FROM);
}

#[test]
fn a_trim_frees_the_disk_unless_it_has_room_again() {
    let mut world = two_partitions();
    world.accept_trim();
    world.finish();
    assert!(world.state().is_success() && world.kafka.used(BrokerId(1), 0) <= DISK * 82 / 100);

    let mut world = two_partitions();
    world.accept_trim();
    world.kafka.node_mut(BrokerId(1)).dirs[0].other = 0;
    world.finish();
    world.assert_cut("skipped", "nothing needs it");
    assert_eq!(world.starts(), [0, 0]);
}

#[test]
fn applying_a_plan_again_deletes_nothing_more() {
    for by_config in [false, true] {
        let mut world = two_partitions();
        let plan = world.accept_cut(by_config);
        world.finish();
        let starts = world.starts();
        world.pass(HOUR);
        world.approve(&plan, &keeping_six_hours(by_config), limits()).expect("it is not refused");
        world.finish();
        assert_eq!(world.starts(), starts);
        world.assert_outcome("already in place", "");
        world.assert_cut("already in place", "");
    }
}

#[test]
fn a_topic_that_was_compacted_or_replaced_since_the_plan_is_not_cut() {
    for (by_config, is_replaced) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut world = two_partitions();
        world.accept_cut(by_config);
        if is_replaced {
            world.replace_topic("t");
        } else {
            world.kafka.keeping.compacted.insert("t".to_owned(), 0);
        }
        world.finish();
        world.assert_cut("skipped", "");
        assert_eq!(world.starts(), [0, 0]);
    }
}

#[test]
fn a_lost_delete_records_is_sent_again() {
    let mut world = two_partitions();
    world.accept_cut(false);
    world.fates.push(("delete", Fate::Unanswered(None)));
    world.finish();
    assert!(world.state().is_success() && world.starts() == [KEPT_FROM, 0]);
}

#[test]
fn a_resumed_cut_deletes_nothing_for_a_move_that_has_become_impossible() {
    for by_config in [false, true] {
        let mut world = two_partitions();
        world.accept_cut(by_config);
        world.crash_before_cutting();
        world.kafka.reassign(0, &ids(&[1, 4, 5]), Actor::Colleague).unwrap();
        world.referee.note_meddling(0, 0);
        world.pass(10 * SECOND);
        world.finish();
        world.assert_cut("unfinished", "nothing needs it");
        assert_eq!(world.starts(), [0, 0]);
    }
}

#[test]
fn a_lower_retention_that_a_colleague_sets_just_before_the_write_is_not_raised() {
    let mut world = two_partitions();
    world.set(&retention_ms(), TWO_DAYS);
    world.accept_cut(true);
    // A run leaves an override alone for its first five seconds, so this falls between its last look and its write.
    world.after(4700, |world| world.set(&retention_ms(), "3600000"));
    world.at(10, |world| assert_eq!(world.kafka.setting(&retention_ms()), Some("3600000")));
    world.finish();
    assert_eq!(world.kafka.setting(&retention_ms()), Some("3600000"));
}

#[test]
fn a_setting_that_a_colleague_restores_stays_restored_and_the_moves_do_not_wait_for_the_deadline() {
    for (original, restored) in [(None, None), (Some(TWO_DAYS), Some(TWO_DAYS)), (None, Some(TWO_DAYS))] {
        let mut world = two_partitions();
        world.set_by_hand(&retention_ms(), original, original);
        world.accept_cut(true);
        world.at(15, move |world| world.set_by_hand(&retention_ms(), restored, restored));
        world.finish();
        world.assert_cut("unfinished", "did not stay");
        assert!(world.starts() == [0, 0] && world.told_at("t-0 starts") < 90);
    }
}

#[test]
fn a_restore_comes_before_any_throttle_and_the_moves_wait_until_it_has_worked() {
    let mut world = two_partitions();
    world.accept_cut(true);
    world.at(10, |world| {
        world.place_group(1, "billing", 10, 0);
        world.fates.extend([("write", Fate::Unanswered(None)); 2]);
    });
    world.finish();
    assert!(world.told_at("is restored") <= world.told_at("throttled.rate") && world.is_all_done());
}

#[test]
fn nothing_is_cut_while_the_moves_wait_for_a_broker_that_went_down() {
    let mut world = two_partitions();
    world.accept_cut(false);
    world.kafka.kill(BrokerId(5));
    world.pass(10 * SECOND);
    world.finish();
    world.assert_cut("skipped", "broker 5 has gone down");
    assert!(world.starts() == [0, 0] && !world.has_started_a_move());
}

#[test]
fn a_setting_is_restored_while_the_cluster_cannot_be_read() {
    let mut world = two_partitions();
    world.accept_cut(true);
    world.at(10, |world| world.is_blind = true);
    world.at(20, |world| {
        assert_eq!(world.kafka.setting(&retention_ms()), None);
        world.is_blind = false;
    });
    world.finish();
    world.assert_cut("unfinished", "cannot be read");
}

#[test]
fn a_cut_goes_no_deeper_than_the_preview_showed_even_if_its_obstacle_passes() {
    for (percent_read, most) in [(0, 0), (30, SIZE * 3 / 10)] {
        let mut world = two_partitions();
        let plan = world.accept_cut(false);
        (0..2).for_each(|part| world.place_group(part, "billing", percent_read, 0));
        world.approve(&plan, &keeping_six_hours(false), limits()).expect("it is not refused");
        (0..2).for_each(|part| world.place_group(part, "billing", 100, 0));
        world.finish();
        assert!(world.starts()[0] <= most, "{:?}", world.starts());
    }
}

#[test]
fn a_trim_spares_the_partitions_of_a_disk_that_has_room_again() {
    let mut world = world_of(five_brokers().partition("t", &[1], SIZE).partition("t", &[2], SIZE));
    world.kafka.keep_records(60 * SECOND);
    world.pass(1);
    world.kafka.node_mut(BrokerId(2)).dirs[0].other = DISK * 83 / 100 - SIZE;
    world.kafka.node_mut(BrokerId(1)).dirs[0].other = DISK * 83 / 100 - SIZE;
    let options = Options { goal: Goal::MaxUsed(Percent(82.0)), ..keeping_six_hours(false) };
    let plan = ballast_planner::trim(&world.snapshot_for(&options), &options).expect("a disk counts");
    world.approve(&plan, &options, limits()).expect("it is not refused");
    world.kafka.node_mut(BrokerId(2)).dirs[0].other = 0;
    world.finish();
    assert!(plan.cuts()[0].partitions.len() == 2 && world.starts()[0] > 0 && world.starts()[1] == 0);
}
