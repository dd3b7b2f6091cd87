use ballast_autopilot::{Decision, Hold, Policy, Window};
use ballast_model::{Bytes, Rate};

use crate::support::*;

fn pass(texts: &[&str], zone: &str, time: &str) -> Decision {
    Pilot::with(Policy { windows: windows(texts, zone), ..Policy::default() }).pass_at(time.parse().unwrap(), uneven())
}

#[track_caller]
fn assert_open(text: &str, zone: &str, time: &str) {
    assert_eq!(rebalanced_gib(pass(&[text], zone, time)), 15);
}

#[track_caller]
fn assert_closed(text: &str, zone: &str, time: &str, until: &str) {
    let decision = pass(&[text], zone, time);
    assert_held(&decision, &[Hold::Window]);
    assert_eq!(decision.recheck_at, Some(until.parse().unwrap()));
}

#[test]
fn a_window_is_days_or_hours_or_both() {
    for text in ["Mon-Fri 22:00-06:00", "sat, SUNDAY", "01:00 - 05:00", "Fri-Mon 18:00-24:00"] {
        assert_eq!(text.parse::<Window>().unwrap().to_string(), text);
    }
    let faults = [(" ", "empty"), ("Mo", "its days"), ("Mon,", "its days"), ("é 01:00-02:00", "its days")];
    let hours = ["25:00-26:00", "01:00", "01:00-01:00", "1-5", "01:00-02:00 Mon"].map(|text| (text, "its hours"));
    for (text, fault) in faults.into_iter().chain(hours) {
        let error = text.parse::<Window>().unwrap_err().to_string();
        assert!(error.contains(fault) && error.contains("such as"), "{error}");
    }
}

#[test]
fn an_overnight_window_belongs_to_the_day_on_which_it_opens() {
    let nights = "Mon-Fri 22:00-06:00";
    assert_open(nights, "UTC", "2026-01-10T03:00Z");
    assert_closed(nights, "UTC", "2026-01-10T06:00Z", "2026-01-12T22:00Z");
    assert_closed(nights, "UTC", "2026-01-12T03:00Z", "2026-01-12T22:00Z");
}

#[test]
fn a_range_of_days_may_span_the_weekend() {
    assert_open("Fri-Mon", "UTC", "2026-01-11T12:00Z");
    assert_closed("Fri-Mon", "UTC", "2026-01-13T00:00Z", "2026-01-16T00:00Z");
}

#[test]
fn a_window_follows_the_local_day_and_hour() {
    assert_open("Sat 01:00-05:00", "Asia/Tokyo", "2026-01-09T16:00Z");
    let closed = pass(&["Sat 01:00-05:00"], "Asia/Tokyo", "2026-01-10T02:00Z");
    assert!(closed.notes[0].text.ends_with("opens on Sat 01:00 JST."), "{:?}", closed.notes);
}

#[test]
fn a_window_is_an_hour_shorter_when_the_clocks_go_forward() {
    assert_open("01:00-04:00", "Europe/Berlin", "2026-03-29T01:30Z");
    assert_closed("01:00-04:00", "Europe/Berlin", "2026-03-29T02:00Z", "2026-03-29T23:00Z");
    assert_closed("Sun 02:00-03:00", "Europe/Berlin", "2026-03-28T12:00Z", "2026-04-05T00:00Z");
}

#[test]
fn a_window_is_an_hour_longer_when_the_clocks_go_back() {
    assert_open("02:00-03:00", "Europe/Berlin", "2026-10-25T00:00Z");
    assert_open("02:00-03:00", "Europe/Berlin", "2026-10-25T01:30Z");
    assert_closed("02:00-03:00", "Europe/Berlin", "2026-10-25T02:00Z", "2026-10-26T01:00Z");
}

#[test]
fn a_plan_shrinks_to_end_with_its_window_and_windows_that_touch_are_one() {
    let pass = |texts: &[&str], minutes| {
        let mut pilot = Pilot::with(Policy { windows: windows(texts, "UTC"), ..Policy::default() });
        // 5 GiB take 17 minutes.
        pilot.policy.options.throttle = Rate(Bytes::mib(5).0);
        pilot.pass(minutes, &uneven())
    };
    assert_eq!(rebalanced_gib(pass(&["00:00-01:00"], 20)), 10);
    assert_held(&pass(&["00:00-01:00"], 50), &[Hold::Window]);
    assert_eq!(rebalanced_gib(pass(&["00:00-01:00", "01:00-02:00"], 50)), 15);
}
