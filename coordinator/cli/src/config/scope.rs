//! Where a setting must not stand in for its flag. A flag is an order for one command; a setting is only a default.

/// For a reassignment file that stores no options. They replace the built-in defaults, and override nothing.
pub(super) const FOR_FOREIGN_PLANS: [&str; 4] = ["tolerance", "max-used", "hard-limit", "throttle"];

/// `command` is its words, such as `plan repair`, and `given` names the flags on its command line.
pub(super) fn applies(key: &str, command: &str, given: &[&str]) -> bool {
    let is_rebalance = matches!(command, "plan" | "run" | "serve");
    let reads_a_plan = matches!(command, "apply" | "check" | "report");
    let takes_over_a_run = matches!(command, "resume" | "cancel");
    match key {
        // No records are deleted on the strength of a forecast.
        "horizon" if given.contains(&"retention-topic") => false,
        // A repair or a drain that stopped at the budget or the forecast for rebalancing would be left half done.
        "max-bytes" | "max-moves" | "horizon" => is_rebalance,
        // A trim would delete records to reach a level that was chosen for moves.
        "max-used" if command == "plan trim" => false,
        // A plan and a run keep what they were made with, and the flag would override a colleague's rate.
        "tolerance" | "max-used" | "hard-limit" | "throttle" | "include-topic" | "exclude-topic" | "exclude-broker"
        | "same-rack" | "move-leaders" => !reads_a_plan && !takes_over_a_run,
        // Imported files may be of any cluster.
        "capacity" if command == "import" => false,
        // A snapshot has the sizes that it was saved with, and may be of another cluster.
        "agents" | "agent" | "capacity" => !takes_over_a_run && !given.contains(&"snapshot"),
        _ => true,
    }
}
