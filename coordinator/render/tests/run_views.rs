//! What an operator reads before, during and after a run.
#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::time::Duration;

use ballast_diagnose::Assessment;
use ballast_executor::{
    Claim, Key, Limits, Outcome, Owner, Preparation, Progress, Record, RunFailure, Setting, State, prepare,
};
use ballast_model::{
    BrokerId, Bytes, Cut, CutMethod, Freed, Leftover, LeftoverKind, Options, PartitionCut, Place, Plan, PlanInfo,
    PlanKind, Rate, Reassignment, RetentionLimit, Site, Snapshot, TopicPartition, Unassigned,
};
use ballast_render::{
    CommandFlags, EndTimes, Liveness, RunHolder, RunStatus, RunSummary, Style, cut_notices, preview_text,
    progress_line, still_to_free, verification_json, verification_text,
};
use ballast_test_support::Sketch;
use insta::assert_snapshot;

fn cluster() -> Snapshot {
    let sketch = Sketch::brokers(&["a", "b", "b"], 100 << 30);
    (0..3).fold(sketch, |sketch, _| sketch.partition("orders", &[1, 2], 10 << 30)).build()
}

fn name(id: i32) -> TopicPartition {
    TopicPartition::new("orders", id)
}

fn plan() -> Plan {
    let entry = |id| Reassignment::to_brokers(name(id), vec![BrokerId(1), BrokerId(3)]);
    Plan { waves: vec![(0..3).map(entry).collect()], info: None }
}

fn prepared(snapshot: &Snapshot, plan: &Plan) -> Preparation {
    prepare(snapshot, plan, &Options::default(), Limits::default(), Default::default())
}

fn preview(snapshot: &Snapshot, it: &Preparation) -> String {
    preview_text(&Assessment::new(snapshot, &it.plan, &it.verdict, &it.job.options), it, Style::default())
}

fn ended(outcomes: [Outcome; 3], others: &[Record]) -> State {
    let mut state = State::new(prepared(&cluster(), &plan()).job);
    (0..).zip(outcomes).for_each(|(id, outcome)| state.apply(&Record::Ended { name: name(id), outcome }));
    others.iter().chain([&Record::Finished]).for_each(|record| state.apply(record));
    state
}

fn owed() -> Record {
    let setting = Setting { owner: Owner::Broker(BrokerId(3)), key: Key::FollowerRate };
    Record::Claimed { claim: Claim { setting, original: None, ours: ["1000".to_owned()].into(), held: true } }
}

#[test]
fn a_preview_shows_age_drift_and_the_work_of_others() {
    let (mut snapshot, mut plan) = (cluster(), plan());
    let planned_at = Some(snapshot.taken_at - Duration::from_secs(7500));
    let (kind, options) = (PlanKind::Rebalance, Options::default());
    plan.info = Some(PlanInfo {
        cuts: Vec::new(),
        kind,
        options,
        cluster_id: None,
        planned_at,
        summary: None,
        origins: vec![],
    });
    snapshot.topics[0].partitions[1].leader = Some(BrokerId(2));
    snapshot.brokers[0].throttles.insert(Key::LeaderRate.name().to_owned(), "1000".to_owned());
    assert_snapshot!(preview(&snapshot, &prepared(&snapshot, &plan)));
}

#[test]
fn a_preview_says_first_that_a_plan_is_refused_or_empty() {
    let mut snapshot = cluster();
    snapshot.brokers[2].alive = false;
    let text = |plan| preview(&snapshot, &prepared(&snapshot, &plan));
    assert!(text(plan()).starts_with("This plan is refused"));
    assert_eq!(text(Plan { waves: vec![], info: None }), "Nothing to do: the plan lists no partitions.\n");
}

#[test]
fn a_summary_gives_each_reason_and_each_debt() {
    let outcomes =
        [Outcome::Done, Outcome::Cancelled("broker 3 is down".into()), Outcome::Skipped("it is \x1b[2Jgone".into())];
    let state = ended(
        outcomes,
        &[owed(), Record::Warning(ballast_executor::Warning::Text { text: "a copy is left on broker 3".into() })],
    );
    let summary = RunSummary::new(7, &state, None)
        .with_files(Some(Path::new("/my state/record.txt")), Some(Path::new("/my state/rollback.json")));
    let json = serde_json::to_string_pretty(&summary).unwrap();
    assert_eq!(serde_json::from_str::<RunSummary>(&json).unwrap(), summary);
    assert_snapshot!(summary.text(Style::default()) + "\n" + &json);
}

#[test]
fn only_a_run_that_leaves_nothing_behind_is_clean() {
    let judge = |last: Outcome, others: &[Record], failure: Option<&str>| {
        let state = ended([Outcome::Done, Outcome::InPlace, last], others);
        let summary = RunSummary::new(1, &state, failure.map(|cause| RunFailure::Journal(cause.to_owned())).as_ref());
        (summary.is_success(), summary.is_clean())
    };
    assert_eq!(judge(Outcome::Done, &[], None), (true, true));
    assert_eq!(judge(Outcome::Cancelled(String::new()), &[], None), (false, true));
    assert_eq!(judge(Outcome::LeftRunning(String::new()), &[], None), (false, false));
    assert_eq!(judge(Outcome::Unfinished(String::new()), &[], None), (false, false));
    assert_eq!(judge(Outcome::Done, &[owed()], None), (false, false));
    assert_eq!(judge(Outcome::Done, &[], Some("no journal")), (false, false));
}

#[test]
fn status_hears_of_a_run_until_it_has_ended_and_owes_nothing() {
    let (fresh, done) = (State::new(prepared(&cluster(), &plan()).job), [const { Outcome::Done }; 3]);
    let notice = |state: &State, liveness: Option<Liveness>| {
        let holder = ballast_model::Holder { pid: Some(9), user: Some("ops".into()), host: Some("jump\x1b".into()) };
        let holder = liveness.map(|liveness| RunHolder { holder, liveness, progress: None });
        RunStatus { number: 2, state, holder: holder.as_ref() }.notice(&flags()).map(|it| it.text().to_owned())
    };
    assert_eq!(notice(&ended(done.clone(), &[]), None), None);
    let holders = [Some(Liveness::Alive), Some(Liveness::Silent(Duration::from_secs(5))), Some(Liveness::Dead), None];
    let mut notices = holders.map(|holder| notice(&fresh, holder).unwrap()).to_vec();
    notices.extend(notice(&ended(done, &[owed()]), None));
    notices.push(RunStatus { number: 2, state: &cutting(), holder: None }.takeover_text(Style::default()));
    assert_snapshot!(notices.join("\n\n"));
}

#[test]
fn a_run_that_waits_gives_its_reason_and_no_time() {
    let (copied, total, time_left) = (Bytes::gib(1), Bytes::gib(4), Some(Duration::from_secs(61)));
    let moving =
        Progress { copied, total, time_left, rate: Some(Rate(50 << 20)), total_moves: 9, ..Progress::default() };
    let waiting = Progress { waiting_for: Some("broker 3 has gone down".into()), ..moving.clone() };
    assert_snapshot!([progress_line(&moving), progress_line(&waiting)].join("\n"));
}

#[test]
fn verify_lists_what_runs_and_what_differs() {
    let mut snapshot = cluster();
    for partition in &mut snapshot.topics[0].partitions[..2] {
        partition.replicas[1].broker = BrokerId(3);
    }
    snapshot.topics[0].partitions[0].isr[1] = BrokerId(3);
    let verification = ballast_check::verify(&snapshot, &plan());
    let json = serde_json::to_string_pretty(&verification_json(&verification)).unwrap();
    assert_snapshot!(verification_text(&verification, &flags(), Style::default()) + "\n" + &json);
}

#[test]
fn a_run_that_ended_without_its_journal_is_not_said_to_be_stuck() {
    let summary = RunSummary::new(
        1,
        &ended([const { Outcome::Done }; 3], &[]),
        Some(&RunFailure::Journal("the disk is full".to_owned())),
    );
    assert!(summary.text(Style::default()).starts_with("Run 1 has ended, but could not record that."));
}

/// A trim of two topics, which has lowered the retention of the first.
fn cutting() -> State {
    let cut = |topic: &str| {
        let method = CutMethod::Config(RetentionLimit::Ms(1000));
        let freed =
            vec![Freed { place: Place { broker: BrokerId(1), log_dir: "/data/0".into() }, bytes: Bytes::gib(2) }];
        let (keep_from, saved_bytes) = (10.try_into().unwrap(), Bytes::gib(2));
        let lost =
            PartitionCut { partition: 0, start_offset: 0, keep_from, oldest: None, newest: None, saved_bytes, freed };
        Cut { topic: topic.to_owned(), topic_id: None, method, rough: false, partitions: vec![lost] }
    };
    let mut job = prepared(&cluster(), &Plan::default()).job;
    job.cuts = vec![cut("orders"), cut("logs")];
    let mut state = State::new(job);
    state.apply(&lowered(true));
    state
}

fn lowered(held: bool) -> Record {
    let setting = Setting { owner: Owner::Topic("orders".into()), key: Key::RetentionMs };
    Record::Claimed { claim: Claim { setting, original: None, ours: ["1000".to_owned()].into(), held } }
}

fn end_cuts(state: &mut State, first: Outcome) {
    state.apply(&Record::CutEnded { topic: "orders".into(), outcome: first });
    state.apply(&Record::CutEnded { topic: "logs".into(), outcome: Outcome::Done });
    state.apply(&Record::Finished);
}

#[test]
fn status_warns_of_a_cut_in_force_whether_or_not_its_run_lives() {
    let (mut state, flags) = (cutting(), &flags());
    let mut notices = [cut_notices(&state, true, flags), cut_notices(&state, false, flags)].concat();
    notices.extend(RunStatus { number: 2, state: &state, holder: None }.notice(flags).map(|it| it.text().to_owned()));
    assert_snapshot!(notices.join("\n\n"));
    state.apply(&lowered(false));
    state.apply(&owed());
    assert_eq!(cut_notices(&state, false, flags), [""; 0]);
}

#[test]
fn a_summary_gives_each_cut_and_the_command_that_restores_one() {
    let mut state = cutting();
    end_cuts(&mut state, Outcome::Unfinished("the topic cannot be read".into()));
    let summary = RunSummary::new(3, &state, None).with_flags(&flags());
    let json = serde_json::to_value(&summary).unwrap();
    assert_snapshot!(format!("{}\n{:#}\n{:#}", summary.text(Style::default()), json["cuts"], json["owed"]));
}

#[test]
fn a_cut_that_was_left_half_made_is_not_clean_but_one_that_was_skipped_is() {
    let judge = |outcome| {
        let mut state = cutting();
        state.apply(&lowered(false));
        end_cuts(&mut state, outcome);
        let summary = RunSummary::new(1, &state, None);
        (summary.is_success(), summary.is_clean())
    };
    assert_eq!(judge(Outcome::Done), (true, true));
    assert_eq!(judge(Outcome::Skipped(String::new())), (false, true));
    assert_eq!(judge(Outcome::Unfinished(String::new())), (false, false));
}

#[test]
fn paying_a_debt_succeeds_once_nothing_is_owed_and_repeats_no_old_news() {
    let summary = |others: &[Record]| {
        let state = ended([Outcome::Done, Outcome::Done, Outcome::Cancelled("old reason".into())], others);
        RunSummary::new(1, &state, None).only_restored(1)
    };
    let [old, new] = ["old warning", "new warning"]
        .map(|text| Record::Warning(ballast_executor::Warning::Text { text: text.into() }));
    let paid = summary(&[old.clone(), new]);
    let text = paid.text(Style::default());
    assert!(paid.is_success() && text.contains("new warning") && !text.contains("old"), "{text}");
    assert!(!summary(&[old, owed()]).is_success());
}

fn all_done() -> RunSummary {
    RunSummary::new(1, &ended([Outcome::Done, Outcome::Done, Outcome::Done], &[]), None).with_flags(&flags())
}

fn flags() -> CommandFlags {
    CommandFlags::default().with([("--bootstrap-server", "k:9092".to_owned())])
}

#[test]
fn a_summary_ends_with_the_space_whose_deletion_delay_has_yet_to_pass() {
    let at = |second| jiff::Timestamp::from_second(second).unwrap();
    let text = |state: &State, now| {
        let moves = state.tasks().zip([0, 30, 40]).map(|((task, _), end)| (task.name.clone(), at(end))).collect();
        let cuts = state.cuts().map(|(cut, _)| (cut.topic.clone(), at(50))).collect();
        let space = still_to_free(state, EndTimes { moves: &moves, cuts: &cuts }, at(now));
        let summary = RunSummary::new(1, state, None).with_space_to_free(space);
        let (text, json) = (summary.text(Style::default()), serde_json::to_value(&summary).unwrap());
        format!("At {now} s:\n{}{}\n", text.rsplit("\n\n").next().unwrap(), json["to_be_freed"])
    };
    let moved = ended([Outcome::Done, Outcome::Done, Outcome::Cancelled(String::new())], &[]);
    let cut = |outcome| {
        let mut state = cutting();
        let rough: Vec<_> =
            state.cuts().map(|(cut, _)| Cut { rough: true, method: CutMethod::DeleteRecords, ..cut.clone() }).collect();
        rough.into_iter().for_each(|cut| state.apply(&Record::Cutting { cut }));
        let topics: Vec<_> = state.cuts().map(|(cut, _)| cut.topic.clone()).collect();
        topics
            .into_iter()
            .for_each(|topic| state.apply(&Record::CutEnded { topic, outcome: Outcome::clone(&outcome) }));
        state.apply(&lowered(false));
        text(&state, 50)
    };
    let cuts = [cut(Outcome::Done), cut(Outcome::Unfinished(String::new()))];
    assert_snapshot!([[45, 70, 100].map(|now| text(&moved, now)).join("\n"), cuts.join("\n")].join("\n"));
}

#[test]
fn a_drain_ends_with_what_is_left_and_whether_each_broker_can_be_stopped() {
    let mut snapshot = cluster();
    let folder = |(name, kind): (&str, _)| Leftover {
        overdue: false,
        log_dir: "/data/0".into(),
        name: name.into(),
        kind,
        bytes: Some(Bytes::mib(3)),
    };
    let leftovers = [("a-0.1f-delete", LeftoverKind::Delete), ("b-0.2e-stray", LeftoverKind::Stray)].map(folder).into();
    snapshot.brokers[2].disks[0].unassigned = Some(Unassigned { leftovers, ..Unassigned::default() });
    let sites = [3, 2, 9].map(|id| Site { broker: BrokerId(id), log_dir: None });
    let summary = |sites| all_done().with_drained(ballast_check::remains(&snapshot, sites));
    assert!(summary(&sites[..1]).is_success() && !summary(&sites).is_success());
    assert_snapshot!(summary(&sites).text(Style::default()));
}

#[test]
fn a_drain_that_leaves_a_replica_of_an_unlisted_topic_names_it_and_fails() {
    let mut snapshot = cluster();
    let (log_dir, name) = ("/data/0".into(), "hidden-0".parse().unwrap());
    snapshot.brokers[2].disks[0].unlisted.push(ballast_model::UnlistedReplica { log_dir, name, bytes: None });
    let sites = [Site { broker: BrokerId(3), log_dir: None }];
    let summary = all_done().with_drained(ballast_check::remains(&snapshot, &sites));
    assert!(!summary.is_success());
    assert_snapshot!(summary.text(Style::default()));
}

#[test]
fn a_drain_that_could_not_be_looked_at_is_no_success() {
    let summary = all_done().with_drain_unproved("no broker answers".to_owned(), Path::new("/runs/1/plan.json"));
    let text = summary.text(Style::default());
    assert!(!summary.is_success() && text.contains("Stop no broker"));
    assert!(text.contains("`ballast verify /runs/1/plan.json --bootstrap-server k:9092`"), "{text}");
}

#[test]
fn the_views_of_a_run_of_thousands_are_no_longer_than_those_of_hundreds() {
    let lengths = |count: i32| {
        let sketch = Sketch::brokers(&["a", "b", "a"], 100 << 30);
        let snapshot = (0..count).fold(sketch, |sketch, _| sketch.partition("orders", &[1, 2], 1 << 10)).build();
        // Moves that break rules, new leaders and dropped replicas.
        let lists: [&[i32]; 3] = [&[1, 3], &[2, 1], &[2]];
        let brokers = |id: i32| lists[id as usize % 3].iter().copied().map(BrokerId).collect();
        let entries = (0..count).map(|id| Reassignment::to_brokers(name(id), brokers(id)));
        let plan = Plan { waves: vec![entries.collect()], info: None };
        let preparation = prepared(&snapshot, &plan);
        let mut state = State::new(preparation.job.clone());
        for id in 0..count {
            let why = format!("reason {id}");
            let outcomes = [Outcome::Done, Outcome::Skipped(why.clone()), Outcome::Cancelled(why.clone())];
            state.apply(&Record::Ended { name: name(id), outcome: outcomes[id as usize % 3].clone() });
            state.apply(&Record::Warning(ballast_executor::Warning::Text { text: why }));
        }
        let verification = ballast_check::verify(&snapshot, &plan);
        let views = [
            preview(&snapshot, &preparation),
            RunSummary::new(1, &state, None).text(Style::default()),
            verification_text(&verification, &CommandFlags::default(), Style::default()),
        ];
        views.map(|view| view.lines().count())
    };
    let (few, many) = (lengths(150), lengths(1500));
    assert!(few.iter().zip(many).all(|(few, many)| many <= few + 2 && many <= 120), "{few:?} {many:?}");
}
