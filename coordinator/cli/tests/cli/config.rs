//! The configuration file and the environment.

use serde_json::{Value, json};

use crate::{Ran, Scratch};

const PLAN: &str = "plan --snapshot s.json --config c.toml -o p.json";

#[expect(clippy::unwrap_used, reason = "test helpers")]
impl Scratch {
    fn configured(text: &str) -> Self {
        let scratch = Self::new();
        scratch.write("c.toml", text);
        scratch
    }

    fn run_with(&self, variables: &[(&str, &str)], line: &str) -> Ran {
        self.command(line).envs(variables.iter().copied()).output().unwrap().into()
    }

    fn planned_options(&self, variables: &[(&str, &str)], flags: &str) -> Value {
        let ran = self.run_with(variables, &format!("{PLAN} {flags}"));
        assert!(matches!(ran.code, Some(0 | 3)), "{}", ran.stderr);
        serde_json::from_str::<Value>(&self.read("p.json")).unwrap()["ballast"]["options"].take()
    }
}

#[test]
fn flags_win_then_variables_then_the_file() {
    let scratch = Scratch::configured("hard-limit = 91");
    let limit = |variables, flags| scratch.planned_options(variables, flags)["hard_limit"].as_f64();
    assert_eq!(limit(&[], ""), Some(91.0));
    assert_eq!(limit(&[("BALLAST_HARD_LIMIT", "92")], ""), Some(92.0));
    assert_eq!(limit(&[("BALLAST_HARD_LIMIT", "92")], "--hard-limit 93"), Some(93.0));
    assert_eq!(limit(&[("BALLAST_HARD_LIMIT", "")], ""), Some(90.0));
}

#[test]
fn variables_switch_off_replace_lists_and_displace_what_they_exclude() {
    let scratch = Scratch::configured("move-leaders = true\nexclude-topic = ['a']\ntolerance = 3");
    assert_eq!(scratch.planned_options(&[], "")["move_leaders"], true);
    let variables = [("BALLAST_MOVE_LEADERS", "0"), ("BALLAST_EXCLUDE_TOPIC", "{b,c}; d"), ("BALLAST_MAX_USED", "80")];
    let options = scratch.planned_options(&variables, "");
    assert_ne!(options["move_leaders"], true);
    assert_eq!(options["exclude_topics"], json!(["{b,c}", "d"]));
    assert_eq!(options["goal"], Scratch::configured("").planned_options(&[], "--max-used 80")["goal"]);
}

#[test]
fn a_flag_that_lifts_an_exclusion_says_so() {
    let ran = Scratch::configured("exclude-broker = [1, 2]").run(&format!("{PLAN} --exclude-broker 2"));
    assert!(ran.stderr.contains("from c.toml, line 1; to go on excluding 1, give"), "{}", ran.stderr);
}

#[test]
fn a_fault_in_the_file_names_its_line_whichever_command_runs() {
    for (line, cause) in [
        ("hard-limt = 80", "\"hard-limt\" is not a key; did you mean hard-limit?"),
        ("state_dir = 'x'", "\"state_dir\" is not a key; did you mean state-dir?"),
        ("zzz = 1", "\"zzz\" is not a key; the keys are"),
        ("yes = true", "yes is consent"),
        ("force = true", "force is consent"),
        ("allow-deleting-data = true", "allow-deleting-data is consent"),
        ("retention-topic = 'a'", "retention-topic is a choice for one command"),
        ("dry-run = true", "dry-run is a choice for one command"),
        ("dead-after = 'soon'", "dead-after: \"soon\""),
        ("log-format = 'xml'", "log-format: \"xml\" is not a choice; write one of text, json"),
        ("apply = 'false'", "apply: this is a switch"),
        ("hard-limit = [80]", "hard-limit: a list does not fit"),
        ("state-dir = ''", "state-dir: the value is empty"),
        ("state-dir = '~/s'", "state-dir: ~ would differ"),
        ("[serve]", "\"serve\" is a section"),
        ("cool-down = 24h", "the value lacks its quotes"),
        ("exclude-broker = 1,2", "the value lacks its quotes"),
        ("cool-down = “24h”", "these quotes are curly"),
        ("cool-down = \"24h", "a quote is not closed"),
        ("cool-down =", "the value is missing"),
        ("cool-down: 24h", "this is not a setting"),
        ("cool-down\u{a0}= '24h'", "the line holds a no-break space"),
        ("// A comment.", "this is neither a setting nor a comment"),
        ("apply = True", "the value is not understood; write a switch as true or false"),
        ("exclude-topic = [a, b]", "an item of the list lacks its quotes"),
        ("exclude-topic = ['a' 'b']", "a list lacks a comma"),
        (r#"state-dir = "C:\kafka""#, "a backslash has a meaning"),
    ] {
        let scratch = Scratch::configured(&format!("# A comment.\n{line}\n"));
        scratch.run("status --snapshot s.json --config c.toml").refuses(2, &format!("c.toml, line 2: {cause}"));
    }
    Scratch::configured("tolerance = 3\ntolerance = 4").run(PLAN).refuses(2, "line 2: this key is set twice");
    Scratch::configured("tolerance = 3\nmax-used = 80").run(PLAN).refuses(2, "line 2) exclude each other");
    Scratch::configured(&"#".repeat(1 << 20)).run(PLAN).refuses(2, "c.toml is larger than");
    Scratch::new().run(PLAN).refuses(2, "cannot read c.toml");
}

#[test]
fn a_fault_in_a_variable_names_it() {
    let scratch = Scratch::configured("zzz = 1");
    for (variable, value, cause) in [
        ("BALLAST_APPLY", "maybe", "BALLAST_APPLY: \"maybe\""),
        ("BALLAST_TIME_ZONE", "Mars", "BALLAST_TIME_ZONE: \"Mars\""),
        ("BALLAST_CONFIG", "c.toml", "c.toml, line 1"),
    ] {
        scratch.run_with(&[(variable, value)], "status --snapshot s.json").refuses(2, cause);
    }
}

#[test]
fn consent_is_not_taken_from_the_environment() {
    let ran = Scratch::new().run_with(&[("BALLAST_YES", "true")], "status --snapshot s.json").exits(0);
    assert!(ran.stderr.contains("BALLAST_YES is ignored"), "{}", ran.stderr);
}

#[test]
fn a_plan_keeps_its_own_hard_limit_and_a_foreign_file_gets_the_configured_one() {
    let scratch = Scratch::configured("hard-limit = 10");
    scratch.run("plan --snapshot s.json -o p.json").exits(0);
    let mut plan: Value = serde_json::from_str(&scratch.read("p.json")).unwrap();
    scratch.write("f.json", &json!({"version": 1, "partitions": plan["partitions"].take()}).to_string());
    let judge = |command: &str, file: &str, config: &str| {
        let ran = scratch.run(&format!("{command} {file} --snapshot s.json --config {config}"));
        (ran.code, ran.stdout)
    };
    for command in ["check", "apply --dry-run"] {
        assert_eq!(judge(command, "p.json", "c.toml"), judge(command, "p.json", "/dev/null"));
        assert_ne!(judge(command, "f.json", "c.toml"), judge(command, "f.json", "/dev/null"));
    }
}

#[test]
fn suggested_commands_keep_the_file_and_no_output_replaces_it() {
    let scratch = Scratch::configured("state-dir = 'state'");
    for line in [PLAN, "--config c.toml status --snapshot s.json"] {
        let ran = scratch.run(line).exits(0);
        assert!(ran.stdout.contains("--config c.toml"), "{}", ran.stdout);
    }
    scratch.run("plan --snapshot s.json --config c.toml -o c.toml").refuses(2, "c.toml");
}
