//! Names from the cluster stay text in every view for a terminal. `page.rs` sends the same names through the page.
#![allow(clippy::unwrap_used)]

use ballast_autopilot::{Hold, Note, Pass, Step};
use ballast_executor::{Journal, Limits, Outcome, Progress, Record, prepare};
use ballast_model::{BrokerId, Bytes, Leftover, LeftoverKind, Options, Plan, Rate, Replica, Snapshot, Unassigned};
use ballast_render::{RunSummary, Style, progress_line};
use ballast_store::{Gathering, Pause, Store};
use ballast_test_support::Sketch;
use jiff::Timestamp;

use crate::Scratch;

/// Clears a terminal, rings its bell, and turns the text around.
pub(crate) const CONTROLS: &str = "\x1b[2J\x07\u{9b}\u{202e}\u{200f}\u{2066}";
/// Plans a move of `logs`, with a cut.
pub(crate) const CUT: &str = "plan --retention-topic logs* --retention-time 3h --max-used 50 --move-leaders";

pub(crate) fn acts(c: char) -> bool {
    c.is_control() && c != '\n' || CONTROLS.chars().any(|it| it == c && !it.is_ascii_graphic())
}

/// A cluster with every kind of trouble, in which every name ends in `tail`.
pub(crate) fn troubled(tail: &str) -> Snapshot {
    const GIB: u64 = 1 << 30;
    let name = |name: &str| format!("{name}{tail}");
    let (a, b, logs, orders) = (name("a"), name("b"), name("logs"), name("orders"));
    let sketch = Sketch::brokers(&[&a, &b, &b, &a], 100 * GIB).broker(&a, &[100 * GIB; 2]);
    let sketch = (0..3).fold(sketch, |sketch, _| sketch.partition(&logs, &[1, 2], 28 * GIB)).segmented(&logs, 10);
    let sketch = sketch.partition(&orders, &[3, 4], 9 * GIB).partition(&orders, &[3, 1], 8 * GIB);
    let mut snapshot = sketch.partition(&name("single"), &[5], 4 * GIB).other(4, 0, 91 * GIB).build();
    (snapshot.cluster_id, snapshot.warnings) = (Some(name("prod")), vec![name("broker 5 has no agent")]);
    snapshot.brokers[3].alive = false;
    snapshot.brokers[0].disks[0].other_growth = Some(Rate(1 << 20));
    let folder = name("gone-0");
    let leftover = Leftover {
        log_dir: "/data/0".into(),
        name: folder,
        kind: LeftoverKind::Orphan,
        bytes: Some(Bytes(GIB)),
        overdue: false,
    };
    snapshot.brokers[0].disks[0].unassigned = Some(Unassigned { leftovers: vec![leftover], ..Unassigned::default() });
    for partition in snapshot.topics[0].history.iter_mut().flat_map(|history| &mut history.partitions) {
        partition.committed = [(name("billing"), 45)].into();
    }
    let orders = &mut snapshot.topics[1];
    orders.throttles.insert("leader.replication.throttled.replicas".to_owned(), name("*"));
    orders.partitions[0].isr.pop();
    orders.partitions[1].replicas.push(Replica::on(BrokerId(2)));
    (orders.partitions[1].adding, orders.partitions[1].removing) = (vec![BrokerId(2)], vec![BrokerId(3)]);
    let quoted = serde_json::to_string(tail).unwrap();
    let log_dirs = format!("/data{}/", &quoted[1..quoted.len() - 1]);
    Snapshot::from_json(&serde_json::to_string(&snapshot).unwrap().replace("/data/", &log_dirs)).unwrap()
}

/// Leaves a pause, a pass, a run that has ended and one that was interrupted. Returns the first run's summary.
pub(crate) fn leave_records(scratch: &Scratch, snapshot: &Snapshot, plan: &Plan, text: &str) -> RunSummary {
    let store = Store::new(&scratch.path("state"), snapshot.cluster_id.as_deref());
    let (why, notes) = (text.to_owned(), vec![Note { hold: Hold::Brake, text: text.to_owned() }]);
    let step = Step {
        kind: None,
        resumes: false,
        why,
        is_emergency: false,
        partitions: 1,
        planned_bytes: Bytes(1),
        run: Some(1),
    };
    let pass = Pass { steps: vec![step], notes, failure: Some(text.to_owned()), ..Pass::new(Timestamp::now()) };
    store.lock_passes().unwrap().unwrap().record(&pass, Timestamp::MIN).unwrap();
    store.pause(&Pause { since: Some(Timestamp::now()), reason: Some(text.to_owned()), is_shared: false }).unwrap();
    let (lock, job) = (
        store.lock().unwrap(),
        prepare(snapshot, plan, &Options::default(), Limits::default(), Default::default()).job,
    );
    let mut journal = lock.journal(&lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), plan)).unwrap());
    let ended = job
        .tasks
        .iter()
        .map(|task| Record::Ended { name: task.name.clone(), outcome: Outcome::Cancelled(text.into()) });
    ended
        .chain([Record::Warning(ballast_executor::Warning::Text { text: text.to_owned() }), Record::Finished])
        .for_each(|it| journal.append(&[it]).unwrap());
    lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), plan)).unwrap();
    RunSummary::new(1, &store.run(1).unwrap().state, Some(&ballast_executor::RunFailure::Journal(text.to_owned())))
}

#[track_caller]
fn assert_is_text(view: &str, printed: &str) {
    assert!(!printed.contains(acts), "{view}: {printed:?}");
    assert!(printed.contains(r"\u{202e}") || printed.contains(r"\xe2\x80\xae"), "{view} shows no name: {printed}");
}

#[test]
fn control_characters_in_names_reach_no_terminal_view() {
    let (scratch, snapshot) = (Scratch::new(), troubled(CONTROLS));
    scratch.write("s.json", &serde_json::to_string(&snapshot).unwrap());
    let views = [
        "status",
        "plan repair",
        "plan drain 1 -o drain.json",
        "plan leaders",
        "capacity",
        &format!("plan --add-broker c{CONTROLS}:1TB"),
        &format!("plan replication single{CONTROLS} 2"),
        &format!("plan move logs{CONTROLS}-0 --from 2"),
        "plan trim --retention-topic logs* --retention-time 3h --max-used 50",
        &format!("{CUT} -o cut.json"),
        "check cut.json",
        "apply cut.json --dry-run --additional",
        "verify cut.json",
        "verify drain.json",
        "report --plan cut.json -o page.html",
    ];
    for view in views {
        let ran = scratch.run(&format!("{view} --snapshot s.json --all"));
        assert!(matches!(ran.code, Some(0 | 3..=5)), "{view}: {}", ran.stderr);
        assert_is_text(view, &(ran.stdout + &ran.stderr));
    }

    let summary = leave_records(&scratch, &snapshot, &Plan::from_json(&scratch.read("cut.json")).unwrap(), CONTROLS);
    assert_is_text("a run's summary", &summary.text(Style::default()));
    assert_is_text("progress", &progress_line(&Progress { waiting_for: Some(CONTROLS.into()), ..Progress::default() }));
    for view in ["history", "pause"] {
        let ran = scratch.run(&format!("{view} --state-dir state")).exits(0);
        assert_is_text(view, &(ran.stdout + &ran.stderr));
    }
}
