//! Every command's help, side by side: where each flag is listed, the examples, and the exit statuses.

use std::sync::LazyLock;

use ballast_help::{Group, footer, grouped};
use ballast_model::{Heading, PLAN_OPTIONS};
use clap::Command;

/// The plan options under a heading, and then these flags.
fn plan_options(heading: Heading, others: &[&'static str]) -> Vec<&'static str> {
    let options = PLAN_OPTIONS.iter().filter(|option| option.heading == heading);
    options.map(|option| option.name).chain(others.iter().copied()).collect()
}

static GOAL: LazyLock<Vec<&str>> = LazyLock::new(|| plan_options(Heading::Goal, &[]));
static TRAFFIC: LazyLock<Vec<&str>> = LazyLock::new(|| plan_options(Heading::Traffic, &[]));
static WHAT_MAY_MOVE: LazyLock<Vec<&str>> = LazyLock::new(|| plan_options(Heading::WhatMayMove, &[]));
static HOW_MUCH: LazyLock<Vec<&str>> = LazyLock::new(|| {
    plan_options(Heading::HowMuch, &["max-bytes-per-day", "max-moves-per-broker", "max-moves-in-cluster"])
});

/// What matters most comes first.
fn groups() -> Vec<Group<'static>> {
    vec![
        (
            "Cluster",
            &["bootstrap-server", "command-config", "snapshot", "cluster-id", "state-dir", "shared-state", "config"],
        ),
        ("Output", &["output", "split-waves", "all", "json"]),
        (
            "When to act",
            &[
                "trigger",
                "window",
                "time-zone",
                "emergency",
                "emergency-within",
                "dead-after",
                "repair-stuck",
                "calm-after-restart",
                "cool-down",
                "traffic-period",
            ],
        ),
        ("Goal", &GOAL),
        ("Traffic", &TRAFFIC),
        ("What may move", &WHAT_MAY_MOVE),
        ("How much, and how fast", &HOW_MUCH),
        (
            "Retention cuts",
            &[
                "retention-topic",
                "retention-time",
                "retention-size",
                "ignore-group",
                "retention-by-config",
                "cut-topic",
                "cut-keep-time",
                "cut-keep-size",
                "allow-deleting-data",
            ],
        ),
        ("Measuring the disks", &["capacity", "agents", "agent"]),
        (
            "Monitoring",
            &["listen", "allow-host", "insecure", "metrics-file", "webhook-file", "log-format", "keep-history"],
        ),
        ("Agent security", &["agent-ca", "agent-cert", "agent-key", "agent-token-file"]),
        ("Timeouts", &["timeout", "stall-timeout", "patience", "cut-timeout"]),
    ]
}

pub(crate) fn overview() -> String {
    let statuses =
        [(3, "done in part"), (4, "still running"), (5, "a rule is broken, or the placement is not the plan's")];
    let examples = [
        "ballast status --bootstrap-server kafka-1:9092",
        "ballast plan --bootstrap-server kafka-1:9092 -o plan.json",
        "ballast apply plan.json --bootstrap-server kafka-1:9092",
        "ballast cancel --bootstrap-server kafka-1:9092",
    ];
    footer(&examples, &statuses)
}

pub(crate) fn arranged(command: Command) -> Command {
    let command = grouped(command, &groups()).mut_subcommands(arranged);
    match (examples(command.get_name()), statuses(command.get_name())) {
        ([], _) => command,
        (examples, statuses) => command.after_help(footer(examples, statuses)),
    }
}

fn statuses(command: &str) -> &'static [(u8, &'static str)] {
    const RUN_IN_PART: (u8, &str) = (3, "done in part: a move was skipped or cancelled, or a setting is still owed");
    match command {
        "plan" | "move" | "trim" | "repair" | "drain" | "replication" | "leaders" | "demote" => {
            &[(3, "done in part: the plan does not reach its goal")]
        }
        "check" | "report" => &[(5, "a rule is broken")],
        "apply" => &[RUN_IN_PART, (5, "a rule is broken, so nothing was started")],
        "resume" => &[RUN_IN_PART],
        "cancel" => &[(3, "done in part: the run has ended, but left something to clean up")],
        "unthrottle" => &[(3, "done in part: you answered no, or a throttle may still be set")],
        "verify" => &[(4, "still running"), (5, "the placement is not the plan's")],
        "run" => &[(3, "done in part: a run fell short, or something needs a person")],
        "unpause" => &[(3, "done in part: the cluster's own pause could not be lifted")],
        "history" => &[(3, "done in part: something could not be read")],
        _ => &[],
    }
}

fn examples(command: &str) -> &'static [&'static str] {
    match command {
        "status" => {
            &["ballast status --bootstrap-server kafka-1:9092", "ballast status --snapshot cluster.json --top 10"]
        }
        "report" => &[
            "ballast report --bootstrap-server kafka-1:9092 -o report.html",
            "ballast report --bootstrap-server kafka-1:9092 --plan plan.json -o report.html",
        ],
        "capacity" => &[
            "ballast capacity --bootstrap-server kafka-1:9092 --traffic",
            "ballast capacity --snapshot cluster.json --max-used 70 --horizon 180d",
        ],
        "snapshot" => &["ballast snapshot --bootstrap-server kafka-1:9092 -o cluster.json"],
        "import" => {
            &["ballast import --topics-file topics.txt --log-dirs-file dirs.txt --capacity 2TB -o cluster.json"]
        }
        "plan" => &[
            "ballast plan --bootstrap-server kafka-1:9092 -o plan.json",
            "ballast plan --bootstrap-server kafka-1:9092 --max-used 80 -o plan.json",
            "ballast plan --bootstrap-server kafka-1:9092 --traffic -o plan.json",
            "ballast plan --bootstrap-server kafka-1:9092 --add-broker a:2TB --add-broker b:2TB",
        ],
        "move" => &["ballast plan move orders-3 orders-7 --from 2 --bootstrap-server kafka-1:9092 -o plan.json"],
        "trim" => &["ballast plan trim --retention-topic 'logs-*' --retention-time 12h \\\n    \
               --bootstrap-server kafka-1:9092 -o plan.json"],
        "repair" => &[
            "ballast plan repair --bootstrap-server kafka-1:9092 -o plan.json",
            "ballast plan repair --stuck --bootstrap-server kafka-1:9092 -o plan.json",
        ],
        "drain" => &[
            "ballast plan drain 5 6 --bootstrap-server kafka-1:9092 -o plan.json",
            "ballast plan drain 3:/data/1 --bootstrap-server kafka-1:9092 -o plan.json",
        ],
        "replication" => &["ballast plan replication orders 3 --bootstrap-server kafka-1:9092 -o plan.json"],
        "leaders" => &["ballast plan leaders --bootstrap-server kafka-1:9092 -o plan.json"],
        "demote" => &["ballast plan demote 3 --bootstrap-server kafka-1:9092 -o plan.json"],
        "check" => &["ballast check plan.json --bootstrap-server kafka-1:9092"],
        "apply" => &[
            "ballast apply plan.json --bootstrap-server kafka-1:9092",
            "ballast apply plan.json --bootstrap-server kafka-1:9092 --throttle 100MiB/s --yes",
        ],
        "resume" => &["ballast resume --bootstrap-server kafka-1:9092"],
        "cancel" => &["ballast cancel --bootstrap-server kafka-1:9092"],
        "throttle" => &["ballast throttle 100MiB/s --bootstrap-server kafka-1:9092"],
        "unthrottle" => &["ballast unthrottle --bootstrap-server kafka-1:9092"],
        "verify" => &["ballast verify plan.json --bootstrap-server kafka-1:9092"],
        "run" => &[
            "ballast run --bootstrap-server kafka-1:9092 --dry-run",
            "ballast run --bootstrap-server kafka-1:9092 --state-dir /var/lib/ballast --apply",
        ],
        "serve" => &[
            "ballast serve --config /etc/ballast/ballast.toml",
            "ballast serve --bootstrap-server kafka-1:9092 --state-dir /var/lib/ballast --apply",
        ],
        "pause" => &["ballast pause --state-dir /var/lib/ballast --reason upgrade"],
        "unpause" => &["ballast unpause --state-dir /var/lib/ballast"],
        "history" => &["ballast history --state-dir /var/lib/ballast --last 5"],
        "completions" => &["ballast completions bash > ~/.local/share/bash-completion/completions/ballast"],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::grammar;

    #[test]
    fn every_command_keeps_the_rules_of_help() {
        assert_eq!(ballast_test_support::help_faults(grammar(), &groups()), [""; 0]);
    }

    #[test]
    fn headings_come_in_one_order_whichever_order_the_flags_are_declared_in() {
        for command in grammar().get_subcommands_mut().filter(|command| command.get_name() != "help") {
            let help = command.render_help().to_string();
            let places = groups().into_iter().filter_map(|(heading, _)| help.find(&format!("\n{heading}:\n")));
            assert!(places.chain(help.find("\nExamples:\n")).is_sorted(), "{help}");
        }
    }
}
