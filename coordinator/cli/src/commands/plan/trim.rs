//! `ballast plan trim`

use ballast_model::PlanKind;

use super::flags::{PlanFlags, hide_if_unused};
use crate::exit::{Exit, Failure, Result};

#[derive(Debug, clap::Args)]
#[command(mut_args = help_for_a_trim)]
pub(super) struct PlanTrim {
    #[command(flatten)]
    pub(super) flags: PlanFlags,
}

fn help_for_a_trim(flag: clap::Arg) -> clap::Arg {
    match flag.get_long().unwrap_or_default() {
        "throttle" | "split-waves" => flag.hide(true),
        "max-used" => flag.help("Bring every disk down to this percentage [default: the hard limit]"),
        "hard-limit" => flag.help("The most that a disk may hold, and the goal without --max-used [default: 90]"),
        "exclude-broker" => flag.help("Delete nothing for the sake of these brokers' disks"),
        _ => hide_if_unused(flag, PlanKind::Trim),
    }
}

impl PlanTrim {
    pub(super) fn run(&self) -> Result<Exit> {
        let options = self.flags.resolve(PlanKind::Trim)?;
        if options.retention.is_none() {
            return Err(Failure::bad_input(
                "a trim must be told what it may delete; give --retention-topic GLOB, and --retention-time DURATION \
                 or --retention-size SIZE",
            ));
        }
        self.flags.plan_by(&options, ballast_planner::trim)
    }
}
