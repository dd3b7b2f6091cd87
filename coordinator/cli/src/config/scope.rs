//! Where a setting must not stand in for its flag. A flag is an order for one command; a setting is only a default.

use ballast_model::{PlanOption, Scope};

/// For a reassignment file that stores no options. Such a key replaces the built-in default, and overrides nothing.
pub(super) fn is_for_foreign_plans(key: &str) -> bool {
    PlanOption::named(key).is_some_and(|option| option.scope == Scope::NewPlansAndForeignFiles)
}

/// `command` is its words, such as `plan repair`, and `given` names the flags on its command line.
pub(super) fn applies(key: &str, command: &str, given: &[&str]) -> bool {
    let is_rebalance = matches!(command, "plan" | "run" | "serve");
    let reads_a_plan = matches!(command, "apply" | "check" | "report");
    let takes_over_a_run = matches!(command, "resume" | "cancel");
    match key {
        // No records are deleted on the strength of a forecast.
        "horizon" if given.contains(&"retention-topic") => false,
        // A trim would delete records to reach a level that was chosen for moves.
        "max-used" if command == "plan trim" => false,
        // These must not wait for a sick broker's offsets.
        "traffic" if matches!(command, "plan repair" | "plan demote") => false,
        // Imported files may be of any cluster.
        "capacity" if command == "import" => false,
        // A snapshot has the sizes that it was saved with, and may be of another cluster.
        "agents" | "agent" | "capacity" => !takes_over_a_run && !given.contains(&"snapshot"),
        _ => match PlanOption::named(key).map(|option| option.scope) {
            Some(Scope::Rebalances) => is_rebalance,
            Some(Scope::NewPlans | Scope::NewPlansAndForeignFiles) => !reads_a_plan && !takes_over_a_run,
            None => true,
        },
    }
}
