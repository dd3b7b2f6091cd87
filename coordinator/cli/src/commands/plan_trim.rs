//! `ballast plan trim`

use super::plan::PlanFlags;
use crate::exit::{Exit, Failure, Result};

const ONLY_FOR_MOVES: [&str; 5] = ["--include-topic", "--same-rack", "--move-leaders", "--max-bytes", "--max-moves"];

#[derive(Debug, clap::Args)]
#[command(mut_args = hide_if_for_moves)]
pub(super) struct PlanTrim {
    #[command(flatten)]
    pub(super) flags: PlanFlags,
}

/// They are still parsed, so that the error can say why they do not apply.
fn hide_if_for_moves(flag: clap::Arg) -> clap::Arg {
    match flag.get_long().unwrap_or_default() {
        "tolerance" | "include-topic" | "same-rack" | "move-leaders" | "max-bytes" | "max-moves" | "throttle"
        | "split-waves" | "horizon" => flag.hide(true),
        "max-used" => flag.help("Bring every disk down to this percentage [default: the hard limit]"),
        "hard-limit" => flag.help("The most that a disk may hold, and the goal without --max-used [default: 90]"),
        "exclude-broker" => flag.help("Delete nothing for the sake of these brokers' disks"),
        _ => flag,
    }
}

impl PlanTrim {
    pub(super) fn run(&self) -> Result<Exit> {
        if self.flags.given().any(|flag| flag == "--tolerance") {
            return Err(Failure::bad_input(
                "--tolerance evens disks out, which a trim cannot do; give --max-used PERCENT, or neither",
            ));
        }
        if self.flags.given().any(|flag| flag == "--horizon") {
            return Err(Failure::bad_input(
                "--horizon does not apply, since no records are deleted on the strength of a forecast; leave it out",
            ));
        }
        if let Some(flag) = self.flags.given().find(|flag| ONLY_FOR_MOVES.contains(flag)) {
            return Err(Failure::bad_input(format!("{flag} limits moves, and a trim makes none; leave it out")));
        }
        let options = self.flags.resolve()?;
        if options.retention.is_none() {
            return Err(Failure::bad_input(
                "a trim must be told what it may delete; give --retention-topic GLOB, and --retention-time DURATION \
                 or --retention-size SIZE",
            ));
        }
        self.flags.plan_by(&options, ballast_planner::trim)
    }
}
