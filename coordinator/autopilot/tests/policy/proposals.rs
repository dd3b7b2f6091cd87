//! When a proposal is kept, and when the next pass replaces it.

use ballast_autopilot::still_serves;
use ballast_model::{BrokerId, Bytes, Plan, PlanKind, Snapshot, StuckFollower};

use crate::support::{Pilot, filled, uneven};

fn proposed(snapshot: &Snapshot) -> Plan {
    Pilot::default().pass(0, snapshot).action.expect("a plan").plan
}

#[test]
fn it_is_kept_while_it_settles_the_disks_and_its_partitions_are_as_they_were() {
    let earlier = proposed(&uneven());
    let mut drifted = uneven();
    let moved = earlier.origins()[0].name.partition as usize;
    let partition = &mut drifted.topics[0].partitions[moved];
    (partition.replicas[1].broker, partition.isr[1]) = (BrokerId(3), BrokerId(3));
    let cases = [filled([69, 50, 31]).build(), filled([74, 50, 26]).build(), drifted];
    assert_eq!(cases.map(|now| still_serves(&earlier, &proposed(&now), &now)), [true, false, false]);
}

#[test]
fn it_is_replaced_once_it_moves_a_partition_that_is_now_left_out() {
    let (snapshot, earlier) = (uneven(), proposed(&uneven()));
    let mut fresh = earlier.clone();
    fresh.info.as_mut().expect("options").options.exclude_partitions.insert(earlier.origins()[0].name.clone());
    assert_eq!([&earlier, &fresh].map(|fresh| still_serves(&earlier, fresh, &snapshot)), [true, false]);
}

#[test]
fn a_repair_is_replaced_once_another_follower_is_stuck_or_the_same_one_has_fetched() {
    let snapshot = uneven();
    let repair = |broker, log_bytes| {
        let mut plan = proposed(&snapshot);
        let info = plan.info.as_mut().expect("a plan of Ballast's");
        info.kind = PlanKind::Repair;
        info.origins[0].stuck = vec![StuckFollower { broker: BrokerId(broker), log_bytes: Bytes(log_bytes) }];
        plan
    };
    let fresh = [repair(1, 5), repair(1, 6), repair(3, 5)];
    assert_eq!(fresh.map(|fresh| still_serves(&repair(1, 5), &fresh, &snapshot)), [true, false, false]);
}
