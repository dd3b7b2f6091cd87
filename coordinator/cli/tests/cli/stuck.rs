//! `plan repair --stuck`, from a saved snapshot.

use ballast_model::{BrokerId, FollowerWatch, LaggingFollower, Pace, Plan, TopicPartition};
use ballast_test_support::Sketch;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::Scratch;

/// Each partition of `t` is on brokers 1, 2 and 3, and its follower on 3 is out of sync at one of these paces.
fn watched(brokers: usize, paces: &[Pace]) -> Scratch {
    let sketch = Sketch::brokers(&vec![""; brokers], 1 << 30);
    let mut snapshot = paces.iter().fold(sketch, |sketch, _| sketch.partition("t", &[1, 2, 3], 1 << 20)).build();
    snapshot.topics[0].partitions.iter_mut().for_each(|partition| partition.isr.truncate(2));
    let laggard = |(id, &pace)| LaggingFollower { name: TopicPartition::new("t", id), broker: BrokerId(3), pace };
    snapshot.follower_watch = Some(FollowerWatch { seconds: 30, followers: (0..).zip(paces).map(laggard).collect() });
    let scratch = Scratch::new();
    scratch.write("s.json", &json!(snapshot).to_string());
    scratch
}

#[test]
fn only_a_stuck_follower_is_planned_for_and_only_when_asked() {
    let scratch = watched(4, &[Pace::Stuck, Pace::Fetching, Pace::Throttled, Pace::Unknown]);
    assert_snapshot!(scratch.run("plan repair --stuck --snapshot s.json -o p.json").exits(3).stdout);
    let file: Value = serde_json::from_str(&scratch.read("p.json")).unwrap();
    let fallback = json!({"topic": "t", "partition": 0, "replicas": [1, 2, 4], "log_dirs": ["any", "any", "any"]});
    assert_eq!((&file["partitions"], &file["ballast"]["requires"]), (&json!([fallback]), &json!(["stuck_followers"])));
    scratch.run("check p.json --snapshot s.json").exits(0);
    scratch.run("plan repair --snapshot s.json -o p.json").exits(0);
    assert!(Plan::from_json(&scratch.read("p.json")).unwrap().is_empty());
}

#[test]
fn a_stuck_follower_with_nowhere_to_go_is_still_planned_for() {
    assert_snapshot!(watched(3, &[Pace::Stuck]).run("plan repair --stuck --snapshot s.json").exits(0).stdout);
}

#[test]
fn followers_that_were_not_watched_or_not_for_long_enough_are_not_judged() {
    let scratch = Scratch::new();
    scratch.run("plan repair --stuck --snapshot s.json").refuses(2, "ballast snapshot --stuck");
    scratch.run("snapshot --stuck --snapshot s.json -o t.json").refuses(2, "watches a live cluster");
    assert!(scratch.run("plan repair --stuck --stuck-after 11s").exits(2).stderr.contains("or more"));
}
