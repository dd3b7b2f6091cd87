//! Why a rebalance that is due has no moves, and what a person could run instead.

use ballast_check::check;
use ballast_diagnose::{Relief, advise_on_disks};
use ballast_model::{Cause, Plan, wording};

use super::budget;
use crate::{Hold, Situation};

pub(super) fn obstacle(situation: Situation<'_>, plan: &Plan) -> (Hold, String) {
    let allowed = plan.info.as_ref().and_then(|info| info.options.max_bytes);
    // Routine work also leaves out the partitions that were only reordered, and an emergency does not.
    let resting = match plan.info.as_ref().map_or(0, |info| info.options.exclude_partitions.len()) {
        0 => String::new(),
        count => format!(" Partitions in their cool-down, which stay where they are: {count}."),
    };
    let text = match (plan.summary().and_then(|summary| summary.shortfalls.first()), allowed) {
        (Some(it), Some(allowed)) if it.cause == Cause::Budget && Some(allowed) == budget(situation) => {
            return (Hold::Budget, format!("No useful move fits in the {allowed} that the budget leaves."));
        }
        (Some(it), Some(_)) if it.cause == Cause::Budget => {
            return (Hold::Window, "No useful move would end before the window does.".to_owned());
        }
        (Some(it), _) => format!("{}{resting} {}", it.blocked_by, cure(situation).as_ref().unwrap_or(&it.remedy)),
        (None, _) => {
            let cure = cure(situation).unwrap_or_else(|| "Add capacity.".to_owned());
            format!("The other disks are about as full, so no move of a pass helps. {cure}")
        }
    };
    (Hold::OutOfReach, text + &use_of_drained(situation).unwrap_or_default())
}

/// None unless a person's plan would move replicas to what was drained.
fn use_of_drained(situation: Situation<'_>) -> Option<String> {
    let Situation { snapshot, .. } = situation;
    let drained = Some(snapshot.live_sites(situation.drained)).filter(|sites| !sites.is_empty())?;
    let command = advise_on_disks(snapshot, &situation.options_by_hand()).relief?.command;
    let verdict = check(snapshot, &command.plan(snapshot).ok()?, &command.options);
    let used = Some(verdict.receiving(&drained)).filter(|sites| !sites.is_empty())?;
    let (used, line) = (wording::drained(&used), command.bare_line());
    Some(format!(" Passes put nothing on {used}. `{line}` does, and passes then do too."))
}

/// What `status` would advise. A person's plan knows no cool-down and no window.
fn cure(situation: Situation<'_>) -> Option<String> {
    let advice = advise_on_disks(situation.snapshot, &situation.options());
    let Some(Relief { command, flags, disk, after_percent, .. }) = advice.relief else {
        return advice.stuck.map(|stuck| stuck.remedy);
    };
    let with = if flags.is_empty() { "A plan made by hand".to_owned() } else { format!("With {flags}, a plan") };
    Some(format!("{with} takes {disk} to {after_percent}: `{}`", command.bare_line()))
}
