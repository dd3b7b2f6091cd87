//! The page of `report` and `serve`, as Chromium shows it.
#![allow(clippy::unwrap_used)]

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use ballast_autopilot::Pass;
use ballast_executor::{Journal, Limits, Outcome, Record, prepare};
use ballast_model::{
    BrokerId, Bytes, Leftover, LeftoverKind, Options, Percent, Plan, Reassignment, Replica, Snapshot, TopicPartition,
};
use ballast_render::{ClusterPage, CommandFlags, History, Records, ServicePage, Status};
use ballast_runner::{ClusterState, Overview, SharedState, history_of};
use ballast_store::{Gathering, Store};
use ballast_test_support::Sketch;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Scratch;
use crate::browser::Browser;
use crate::hostile::{CONTROLS, CUT, acts, leave_records, troubled};
use crate::monitoring::{Serving, silent_cluster};

/// Breaks out of text, an attribute, the title or the style sheet, and then loads a file and runs a script.
const MARKUP: &str =
    r#""'></title></style></pre><img/id=planted/src=x.png><img src="y.png"><script>window.ran=1</script>&lt;"#;
const WIDTHS: [u32; 3] = [360, 780, 1280];

/// One serves every test, since a start takes longer than a test.
fn browser() -> MutexGuard<'static, Browser> {
    static BROWSER: LazyLock<Mutex<Browser>> = LazyLock::new(|| Mutex::new(Browser::start()));
    BROWSER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn showing(scratch: &Scratch, file: &str) -> MutexGuard<'static, Browser> {
    let mut browser = browser();
    browser.call("Page.setBypassCSP", json!({"enabled": false}));
    browser.open(&scratch.path(file));
    browser
}

pub(crate) fn holding(snapshot: &Snapshot) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("s.json", &serde_json::to_string(snapshot).unwrap());
    scratch
}

#[track_caller]
fn assert_fits(browser: &mut Browser) {
    WIDTHS.into_iter().for_each(|width| assert_eq!(browser.overflow_at(width), json!([]), "at {width} px"));
}

/// Also that no flag or id breaks on a phone, and that nothing shows as it was written for a terminal.
#[track_caller]
fn assert_reads_well(browser: &mut Browser) {
    assert_eq!([browser.overflow_at(320), browser.broken_words()], [json!([]), json!([])]);
    let text = browser.texts("main").concat();
    assert!(["`", "{host}", "over limit", "over the hard"].iter().all(|it| !text.contains(it)), "{text}");
    assert_fits(browser);
}

fn bytes(value: &Value) -> Bytes {
    Bytes(value.as_u64().unwrap())
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

#[test]
fn the_figures_shown_are_those_of_the_json_of_status_and_check() {
    let scratch = Scratch::new();
    let planned = scratch.run("plan --snapshot s.json --tolerance 4 -o plan.json").exits(0).stdout;
    let status = scratch.run("status --snapshot s.json --tolerance 4 --top 5 --json").exits(0).json();
    let check = scratch.run("check plan.json --snapshot s.json --json").exits(0).json();
    let told = scratch.run("report --snapshot s.json --plan plan.json -o example.html --json").exits(0).json();
    assert_eq!(
        (&told["file"], &told["status"]["disks"], &told["check"]),
        (&json!("example.html"), &status["disks"], &check)
    );

    let mut browser = showing(&scratch, "example.html");
    assert_eq!(browser.texts("#verdict h2"), [status["summary"].as_str().unwrap()]);
    let header = browser.texts("header").concat();
    for fact in ["Cluster example", "2026-03-14 03:07:00 UTC", concat!("Ballast ", env!("CARGO_PKG_VERSION"))] {
        assert!(header.contains(fact), "{header}");
    }
    let percent = |value: &Value| Percent(value.as_f64().unwrap()).to_string();
    let band =
        format!("Band {} to {}", percent(&status["band"]["low_percent"]), percent(&status["band"]["high_percent"]));
    assert!(browser.texts("#disks .legend li")[0].starts_with(&band));

    let each = |list: &Value| list.as_array().unwrap().clone().into_iter();
    let name = |disk: &Value| format!("Broker {} /var/lib/kafka", disk["broker"]);
    let disks = each(&status["disks"]).map(|it| {
        let free = bytes(&it["capacity_bytes"]).saturating_sub(bytes(&it["used_bytes"]));
        vec![name(&it), percent(&it["used_percent"]), free.to_string()]
    });
    let first = |count, rows: Vec<Vec<String>>| rows.into_iter().map(move |row| row[..count].to_vec());
    assert_eq!(sorted(first(3, browser.rows("#disks"))), sorted(disks));
    let outcomes = each(&check["disks"]).map(|it| {
        let share = |key: &str| bytes(&it[key]).percent_of(bytes(&it["capacity_bytes"])).to_string();
        [name(&it), share("before_bytes"), share("after_bytes")]
    });
    let shown = browser.rows("#outcome").into_iter().map(|row| [0, 1, row.len() - 2].map(|it| row[it].clone()));
    assert_eq!(sorted(shown), sorted(outcomes));
    let moves = each(&check["moves"]).map(|it| {
        let (name, [from, to]) =
            (it["topic"].as_str().unwrap(), ["from", "to"].map(|end| format!("broker {}", it[end]["broker"])));
        vec![format!("{name}-{}", it["partition"]), bytes(&it["bytes"]).to_string(), from, to]
    });
    assert_eq!(Vec::from_iter(first(4, browser.rows("#moves"))), Vec::from_iter(moves));
    assert!(browser.texts("#plan .tiles b").contains(&bytes(&check["copied_bytes"]).to_string()));
    assert_eq!(browser.rows("#contents details[open] table:last-child")[0], ["clicks", "400.0 GiB"]);

    let drawn = browser.evaluate(
        "['.over', '.limit'].map(it => document.querySelector('#disks .bar:has(.over) ' + it))
            .map(it => Math.round(100 * (it.getBBox().x + it.getBBox().width) / it.parentNode.clientWidth))",
    );
    assert_eq!(drawn, json!([95, 90]));
    assert_eq!(browser.evaluate("document.styleSheets.length"), 1, "the policy must allow the style sheet");
    assert_eq!(browser.texts("#plan h2"), ["No rule is broken. The plan makes 5 moves."]);
    assert!(planned.starts_with("This plan settles every disk with 5 moves."), "{planned}");
    assert_eq!(browser.texts("#disks .state.over"), ["above hard limit"]);
    assert!(browser.texts("#fullest").concat().contains("largest topics: clicks 400.0 GiB"));
    assert_reads_well(&mut browser);
}

#[test]
fn hostile_names_make_no_element_run_no_script_and_cause_no_request() {
    let tail = format!("{MARKUP}{CONTROLS}{}", "w".repeat(100));
    let snapshot = troubled(&tail);
    let scratch = holding(&snapshot);
    scratch.run(&format!("{CUT} --snapshot s.json -o plan.json")).exits(3);
    scratch.run("report --snapshot s.json --plan plan.json -o hostile.html").exits(0);
    leave_records(&scratch, &snapshot, &Plan::from_json(&scratch.read("plan.json")).unwrap(), &tail);
    scratch.write("hostile-serve.html", &served(&scratch).1);
    scratch.write("unescaped.html", MARKUP);
    let page = scratch.read("hostile.html");
    scratch.write("injected.html", &page.replace("</main>", MARKUP));

    // With the policy off, so that the escaping alone is on trial.
    let mut browser = browser();
    browser.call("Page.setBypassCSP", json!({"enabled": true}));
    let harm = |browser: &mut Browser, file: &str| {
        browser.open(&scratch.path(file));
        let made = browser.evaluate("[document.querySelectorAll('img, script').length, window.ran ?? 0]");
        (made, browser.requests() > 0)
    };
    assert_eq!(harm(&mut browser, "unescaped.html"), (json!([3, 1]), true), "the trial must be able to fail");
    for file in ["hostile.html", "hostile-serve.html"] {
        assert_eq!(harm(&mut browser, file), (json!([0, 0]), false), "{file}");
        let text = browser.texts("title, body").concat();
        assert!(text.contains(MARKUP) && text.contains(r"\u{202e}") && !text.contains(acts), "{text:?}");
        assert_fits(&mut browser);
    }
    browser.call("Page.setBypassCSP", json!({"enabled": false}));
    assert_eq!(harm(&mut browser, "injected.html").0, json!([3, 0]), "the policy alone must stop a script");
}

#[test]
fn trouble_comes_first_and_a_cut_cannot_be_missed() {
    let scratch = holding(&troubled(""));
    let cut = scratch.run(&format!("{CUT} --snapshot s.json -o plan.json --json")).exits(3).json()["cuts"][0].take();
    scratch.run("report --snapshot s.json -o troubles.html").exits(0);
    scratch.run("report --snapshot s.json --plan plan.json -o cuts.html").exits(0);

    let mut browser = showing(&scratch, "troubles.html");
    let top = browser.texts("#verdict").concat();
    for words in ["Needs action now", "Forecast: broker 1 is full in 2h 16m", "ballast plan repair --snapshot s.json"] {
        assert!(top.contains(words), "{top}");
    }
    assert_eq!(browser.texts("nav a")[..2], ["Recovery steps", "Unhealthy partitions"]);
    assert_eq!(browser.rows("#unhealthy")[0][..2], ["orders-0", "under-replicated"]);
    assert_eq!(browser.texts("#warnings li"), ["broker 5 has no agent"]);
    assert_reads_well(&mut browser);

    browser.open(&scratch.path("cuts.html"));
    let alarm = browser.texts("#plan .deletes").concat();
    assert!(alarm.contains("deletes data") && alarm.contains(&bytes(&cut["freed_bytes"]).to_string()), "{alarm}");
    assert_eq!(browser.rows("#cuts").len(), cut["partitions"].as_array().unwrap().len());
    assert!(browser.texts("#plan .next").concat().contains("ballast apply") && browser.texts("#plan pre").is_empty());
    assert_reads_well(&mut browser);
}

#[test]
fn long_ids_stay_whole_on_a_phone() {
    let mut snapshot = json!(troubled(""));
    let lengthen = |id: &mut Value| *id = json!(id.as_i64().unwrap() + 100_200_300);
    snapshot["brokers"].as_array_mut().unwrap().iter_mut().for_each(|it| lengthen(&mut it["id"]));
    snapshot["brokers"][3]["disks"] = json!([]);
    for partition in
        snapshot["topics"].as_array_mut().unwrap().iter_mut().flat_map(|it| it["partitions"].as_array_mut().unwrap())
    {
        lengthen(&mut partition["leader"]);
        partition["replicas"].as_array_mut().unwrap().iter_mut().for_each(|it| lengthen(&mut it["broker"]));
        for list in ["isr", "adding", "removing"] {
            partition.get_mut(list).into_iter().flat_map(|it| it.as_array_mut().unwrap()).for_each(lengthen);
        }
    }
    snapshot["topics"][1]["partitions"][0]["replicas"][1] = json!({"broker": 100_200_304});
    let scratch = holding(&Snapshot::from_json(&snapshot.to_string()).unwrap());
    scratch.run("plan repair --snapshot s.json -o plan.json").exits(0);
    scratch.run("report --snapshot s.json --plan plan.json -o ids.html").exits(0);
    let mut browser = showing(&scratch, "ids.html");
    assert_eq!(browser.rows("#unhealthy")[0][2], "100200303,100200304");
    assert!(browser.texts("#unhealthy").concat().contains("a dead broker's host is unknown"));
    assert_reads_well(&mut browser);
}

#[test]
fn the_top_card_says_when_moves_are_the_wrong_cure() {
    const GIB: u64 = 1 << 30;
    // The first broker is 95% full, and the band ends at 66.7%.
    let card = |replicas: u64, change: fn(&mut Snapshot, Bytes)| {
        let sketch = Sketch::brokers(&[""; 3], 100 * GIB).partition("u", &[2, 3], 45 * GIB);
        let mut snapshot = sketch.partition("t", &[1], replicas * GIB).other(1, 0, (95 - replicas) * GIB).build();
        change(&mut snapshot, Bytes::gib(95 - replicas));
        let scratch = holding(&snapshot);
        scratch.run("report --snapshot s.json -o clutter.html").exits(0);
        showing(&scratch, "clutter.html").texts("#fullest p, #fullest:has(.clutter) + .next h3 + p")
    };
    let other_files = |snapshot: &mut Snapshot, bytes| {
        snapshot.brokers[0].disks[0].unassigned.get_or_insert_default().other_files_bytes = bytes;
    };
    let reserved = |snapshot: &mut Snapshot, bytes| {
        snapshot.brokers[0].disks[0].unassigned.get_or_insert_default().unseen_bytes = Some(bytes);
    };
    let stray = |snapshot: &mut Snapshot, bytes| {
        let (log_dir, name) = ("/data/0".into(), format!("t-0.{}-stray", "a".repeat(32)));
        let folder = Leftover { log_dir, name, kind: LeftoverKind::Stray, bytes: Some(bytes), overdue: false };
        snapshot.brokers[0].disks[0].unassigned.get_or_insert_default().leftovers.push(folder);
    };
    let said = |replicas, change, words: &str| {
        let card = card(replicas, change).concat();
        assert!(card.contains(words), "{card}");
    };
    said(
        75,
        other_files,
        "only part of the cure. No move frees its 20.0 GiB of other files, and without them it is at 75.0%",
    );
    said(45, |_, _| {}, "wrong cure. No move frees its 45.0 GiB of files that are no known replica");
    assert_eq!(card(90, reserved).len(), 1);
    assert_eq!(card(85, other_files).len(), 1);
    assert_eq!(card(45, |snapshot, _| snapshot.topics[0].partitions[0].replicas[0].bytes = None).len(), 1);
    assert_eq!(
        card(45, stray),
        [
            "What fills broker 1 /data/0: 45.0 GiB in 1 replica (largest topics: t 45.0 GiB); 50.0 GiB in leftover folders.",
            "Moves are the wrong cure. No move frees its 50.0 GiB of leftovers, and without them it is at 45.0%.",
            "See to the leftovers. Move replicas only for what must stay."
        ]
    );
}

#[test]
fn the_page_names_the_trouble_and_leaves_to_status_every_command_that_deletes_or_cancels() {
    let mut snapshot = troubled("");
    // A move onto the broker that died full, a stray copy of a healthy partition, and a throttle that nothing uses.
    snapshot.topics[1].partitions[1].replicas[2] = Replica::on(BrokerId(4));
    snapshot.topics[1].partitions[1].adding = vec![BrokerId(4)];
    let stray = &mut snapshot.brokers[0].disks[0].unassigned.as_mut().unwrap().leftovers[0];
    (stray.name, stray.kind) = (format!("single-0.{}-stray", "a".repeat(32)), LeftoverKind::Stray);
    snapshot.topics[0].throttles = snapshot.topics[1].throttles.clone();
    let scratch = holding(&snapshot);
    let status = scratch.run("status --snapshot s.json").exits(0).stdout;
    scratch.run("report --snapshot s.json -o stale.html").exits(0);
    for command in ["rm -r", "ballast cancel", "--cancel", "--delete-config"] {
        assert!(status.contains(command), "{command} is not in {status}");
        assert!(!scratch.read("stale.html").contains(command), "{command}");
    }
    let mut browser = showing(&scratch, "stale.html");
    for (section, trouble) in [("#recovery", "broker 4"), ("#leftovers", "single-0"), ("#risks", "1 throttle")] {
        let text = browser.texts(section).concat();
        assert!(text.contains(trouble) && text.contains("Run ballast status"), "{text}");
    }
}

#[test]
fn three_hundred_brokers_fit_a_few_screens_and_what_is_capped_says_so() {
    const MOVES: i32 = 2_500;
    let sketch = (0..300).fold(Sketch::default(), |sketch, id| sketch.broker(["a", "b", "c"][id % 3], &[1 << 40; 12]));
    let (mut random, topic) = (fastrand::Rng::with_seed(1), |number: i32| format!("events.{}", number / 10));
    let fill = |sketch: Sketch, number: i32| {
        let (broker, disk, size) = (number % 300 + 1, number as usize / 300, (20 + random.u64(..20)) << 30);
        let other = if number % 700 == 0 { 930 } else { 380 + (0..4).map(|_| random.u64(..110)).sum::<u64>() };
        sketch.partition_on(&topic(number), &[((broker + 1) % 300 + 1, disk), (broker, disk)], size).other(
            broker,
            disk,
            other << 30,
        )
    };
    let snapshot = (0..3_600).fold(sketch, fill).build();
    let entry = |id: i32| {
        let (leader, target) = ((id + 2) % 300 + 1, (id + 3) % 300 + 1);
        let mut entry =
            Reassignment::to_brokers(TopicPartition::new(topic(id), id % 10), [leader, target].map(BrokerId).into());
        entry.log_dirs[1] = Some(format!("/data/{}", id / 300).as_str().into());
        entry
    };
    let scratch = holding(&snapshot);
    let plan = Plan { waves: vec![(0..MOVES).map(entry).collect()], info: None };
    scratch.write("plan.json", &serde_json::to_string(&plan).unwrap());
    scratch.run("report --snapshot s.json --plan plan.json -o large.html").exits(5);
    assert!(scratch.read("large.html").len() < 2 << 20);
    let whole = scratch.run("report --snapshot s.json --plan plan.json -o - --all").exits(5).stdout;
    assert!(whole.contains("2500 moves, in the plan") && !whole.contains("lists them"));

    let mut browser = showing(&scratch, "large.html");
    assert_eq!(browser.texts("#moves .more"), ["… and 500 more moves. ballast report --all lists them."]);
    assert_eq!(browser.texts("#moves summary"), ["2000 of 2500 moves, in the plan's order"]);
    let topics = browser.texts("#topics li").into_iter().map(|it| it.split_once(',').unwrap().0.to_owned());
    assert_eq!(Vec::from_iter(topics), sorted((0..MOVES).step_by(10).map(|id| format!("{} 10 moves", topic(id)))));
    let found = "[...document.querySelectorAll('.index a')]
        .filter(it => document.querySelector(it.hash + ' .whole').textContent == 'Broker ' + it.textContent).length";
    assert_eq!(browser.evaluate(found), 600);
    assert_eq!(browser.texts("#disks .spreads small"), ["1200 disks"; 3]);
    assert_eq!(["#disks details", "#outcome details"].map(|fold| browser.rows(fold).len()), [3_600; 2]);
    assert_fits(&mut browser);
    assert!(browser.evaluate("document.body.scrollHeight").as_u64() < Some(6_000));
    // The first rows of each stand for the rest, which would take seconds to lay out.
    browser.evaluate("document.querySelectorAll('details tr:nth-child(n + 100)').forEach(it => it.remove())");
    let shown = "['#moves tr', '#topics li', '#outcome details tr', '#disks details tr']
        .map(it => document.querySelector(it).checkVisibility())";
    for (media, is_shown) in [("print", true), ("", false)] {
        browser.call("Emulation.setEmulatedMedia", json!({"media": media}));
        assert_eq!(browser.evaluate(shown), json!(vec![is_shown; 4]), "{media}");
    }
    let tops = browser.evaluate(
        "document.querySelector('a[href=\"#disks-19\"]').click();
         [':target', 'table:has(:target) thead'].map(it => Math.round(document.querySelector(it).getBoundingClientRect().top))",
    );
    assert_eq!(tops, json!([240, 0]), "the broker's row is unfolded and in view, under its column heads");
    browser.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)");
    assert_reads_well(&mut browser);
}

#[test]
fn a_plan_of_another_cluster_is_told_and_none_of_its_figures_is_shown() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o plan.json").exits(0);
    scratch.write("s.json", &scratch.read("s.json").replace(r#""example""#, r#""elsewhere""#));
    let told = scratch.run("report --snapshot s.json --plan plan.json -o other.html").exits(5).stdout;
    assert!(told.contains("Do not run this plan") && told.contains("elsewhere"), "{told}");
    let mut browser = showing(&scratch, "other.html");
    assert!(browser.texts("#plan .finding").concat().contains("elsewhere"));
    assert_eq!(browser.texts("#plan .tiles, #plan pre, #outcome, #moves"), [""; 0]);
}

#[test]
fn a_report_replaces_none_of_its_inputs_and_is_alone_on_standard_output() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o plan.json").exits(0);
    for input in ["s.json", "plan.json"] {
        scratch.run(&format!("report --snapshot s.json --plan plan.json -o {input}")).refuses(2, input);
    }
    let page = scratch.run("report --snapshot s.json -o - --json").exits(0).stdout;
    assert!(page.starts_with("<!DOCTYPE html>") && page.ends_with("</html>\n"));
}

#[test]
fn the_configuration_sets_the_band_of_a_report_but_not_that_of_its_plan() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json --tolerance 4 -o plan.json").exits(0);
    scratch.write("b.toml", "tolerance = 10");
    let page =
        |flags: &str| scratch.run(&format!("report --snapshot s.json --config b.toml -o - {flags}")).exits(0).stdout;
    assert!(page("").contains("Band 57.1% to 77.1%"));
    assert!(page("--plan plan.json").contains("Band 63.1% to 71.1%"));
    assert!(page("--plan plan.json --tolerance 20").contains("Band 47.1% to 87.1%"));
}

/// The head and the body of `/`, once a pass has failed to reach the cluster.
fn served(scratch: &Scratch) -> (String, String) {
    let (_port, flags) = silent_cluster();
    let serve = Serving::start(scratch, &flags);
    assert!(serve.ask("POST /").contains(" 405 ") && serve.ask("HEAD /").ends_with("\r\n\r\n"));
    assert!(serve.ask("GET /").contains(r#"http-equiv="refresh""#));
    let look = |_| {
        thread::sleep(Duration::from_millis(20));
        Some(serve.ask("GET /?still")).filter(|answer| answer.contains("The cluster could not be read"))
    };
    let answer = (0..6_000).find_map(look).expect("the page tells of the failed pass");
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head.to_owned(), body.to_owned())
}

#[test]
fn serve_says_that_the_cluster_is_down_and_still_shows_its_state_dir() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o plan.json").exits(0);
    let (snapshot, plan) = (Snapshot::from_json(&scratch.read("s.json")), Plan::from_json(&scratch.read("plan.json")));
    leave_records(&scratch, &snapshot.unwrap(), &plan.unwrap(), "an upgrade is under way");
    let (head, body) = served(&scratch);
    for header in ["text/html; charset=utf-8", "options: nosniff", "control: no-store", "policy: default-src 'none'"] {
        assert!(head.contains(header), "{head}");
    }
    scratch.write("serve-down.html", &body);
    let mut browser = showing(&scratch, "serve-down.html");
    assert_eq!(browser.texts("#run h2"), ["Run 2 was interrupted."]);
    assert!(browser.texts(".notice").concat().contains("ballast status") && browser.texts("pre").is_empty());
    assert_eq!(browser.texts("#service .tiles b")[0], "Paused");
    assert!(browser.texts("#service .next").concat().contains("Failed: "));
    assert!(browser.texts("#history").concat().contains("Run 1 "));
    assert_eq!(browser.texts("#verdict, meta[http-equiv=refresh]"), [""; 0]);
    assert_reads_well(&mut browser);
}

#[test]
fn serve_shows_the_progress_of_someone_elses_run() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o plan.json").exits(0);
    let (snapshot, plan) = (Snapshot::from_json(&scratch.read("s.json")), Plan::from_json(&scratch.read("plan.json")));
    let plan = plan.unwrap();
    let mut job = prepare(&snapshot.unwrap(), &plan, &Options::default(), Limits::default(), Default::default()).job;
    job.started_at = Timestamp::now() - Duration::from_secs(3_600);
    let store = Store::new(&scratch.path("state"), Some("example"));
    let lock = store.lock().unwrap();
    let done = Record::Ended { name: job.tasks[0].name.clone(), outcome: Outcome::Done };
    lock.journal(&lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap())
        .append(&[done])
        .unwrap();

    scratch.write("serve-other.html", &served(&scratch).1);
    let mut browser = showing(&scratch, "serve-other.html");
    assert!(browser.texts("#run").concat().contains(&format!("process {}Run 1 is under way.", std::process::id())));
    let [copied, time_left, rate, ended] = browser.texts("#run .tiles b").try_into().unwrap();
    assert_eq!((copied, ended.as_str()), (job.tasks[0].bytes().to_string(), "1"));
    assert!(time_left.contains("h ") && rate.ends_with("MiB/s"), "{time_left} at {rate}");
    assert_eq!(browser.texts(".notice.warn"), [""; 0]);

    // The same run, beside a cluster that answers.
    let overview = Overview::of(&ClusterState::new(store.clone(), SharedState::off()));
    let history = History::new(store.folder(), Vec::new(), false, &[], 0);
    let records = Records { history, notices: overview.notices(&CommandFlags::default()), run: None };
    let top = |used| {
        let snapshot = Sketch::brokers(&[""; 2], 100).other(1, 0, 60).build();
        let cluster = ClusterPage::new(&snapshot, &status_of(&snapshot), false);
        let now = snapshot.taken_at + Duration::from_secs(90);
        let look = Snapshot { taken_at: now, ..Sketch::brokers(&[""; 2], 100).other(1, 0, used).build() };
        let (cluster, look, records) = (Some(&cluster), status_of(&look), Some(&records));
        ServicePage { is_reachable: true, cluster, look: Some(&look), records, ..starting(now) }.page()
    };
    let (uneven, full) = (top(70), top(95));
    assert!(uneven.contains("A run is under way") && !uneven.contains("ballast status"), "{uneven}");
    assert!(full.contains("Needs action now"), "{full}");

    // Once it has stopped, what a pass saw before is no longer the state of things.
    drop(lock);
    let history = history_of(&store, store.newest().transpose(), usize::MAX);
    let (records, even) = (Records { history, notices: Vec::new(), run: None }, Sketch::brokers(&[""; 2], 100).build());
    let read_at = |taken_at| {
        let snapshot = Snapshot { taken_at, ..even.clone() };
        let cluster = ClusterPage::new(&snapshot, &status_of(&snapshot), false);
        let page =
            ServicePage { is_reachable: true, cluster: Some(&cluster), records: Some(&records), ..starting(taken_at) };
        ["All is well", "Last known", "A run has stopped since"].map(|words| page.page().contains(words))
    };
    assert_eq!(read_at(job.started_at), [false, true, true]);
    assert_eq!(read_at(Timestamp::now() + Duration::from_secs(60)), [true, false, false]);
}

fn starting(now: Timestamp) -> ServicePage<'static> {
    ServicePage {
        proposal: None,
        now,
        applies: false,
        is_reachable: false,
        cluster: None,
        look: None,
        last_pass: None,
        records: None,
        progress: None,
        refreshes: true,
    }
}

fn status_of(snapshot: &ballast_model::Snapshot) -> Status<'_> {
    Status::new(snapshot, ballast_diagnose::Findings::new(snapshot, &Options::default(), 1), &CommandFlags::default())
}

#[test]
fn serve_gives_the_age_of_its_figures_and_never_calls_a_silent_failing_or_filled_cluster_well() {
    let snapshot = Sketch::brokers(&["a"], 100).build();
    let cluster = ClusterPage::new(&snapshot, &status_of(&snapshot), false);
    let starting = starting(snapshot.taken_at + Duration::from_secs(90));
    assert!(starting.page().contains("No pass has read the cluster yet."));
    let pass = Pass::new(snapshot.taken_at);
    let silent = ServicePage { cluster: Some(&cluster), last_pass: Some(&pass), ..starting };
    let (down, up) = (silent.page(), ServicePage { is_reachable: true, ..silent }.page());
    assert!(up.contains("All is well") && up.contains("read it 1m 30s ago") && !up.contains("could not be read"));
    assert!(down.contains("could not be read") && down.contains("read it 1m 30s ago") && !down.contains("All is well"));

    let failed = Pass { failure: Some("an agent is down".to_owned()), ..pass.clone() };
    let failing = ServicePage { is_reachable: true, last_pass: Some(&failed), ..silent };
    assert!(failing.page().contains("Last known") && !failing.page().contains("All is well"));
    let full = Snapshot { taken_at: starting.now, ..Sketch::brokers(&["a"], 100).other(1, 0, 95).build() };
    for last_pass in [Some(&pass), Some(&failed)] {
        let page = ServicePage { look: Some(&status_of(&full)), last_pass, ..failing }.page();
        assert!(page.contains("Needs action now") && page.contains("1 disk above the hard limit"), "{page}");
        assert!(!page.contains("All is well") && !page.contains("Nothing needs to move"), "{page}");
    }
    let older = Snapshot { taken_at: snapshot.taken_at - Duration::from_secs(1), ..full };
    assert!(
        ServicePage { look: Some(&status_of(&older)), last_pass: Some(&pass), ..failing }
            .page()
            .contains("All is well")
    );
}
