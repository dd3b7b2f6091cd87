//! What to do next, in words. Every command here was planned first, and comes with what it reaches.

use ballast_diagnose::{Cure, Findings, NextStep, Relief, RepairAdvice};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::wording::about_to_be_freed;
use ballast_model::{BrokerId, Bytes, LogDir, Percent, Shortfall};
use serde::Serialize;

use crate::CommandFlags;
use crate::layout::count;

#[derive(Debug, Serialize)]
pub(crate) struct Suggestion {
    pub command: String,
    /// What it is for, and what it reaches.
    pub text: String,
    pub overrides_brake: bool,
    /// None for a repair, and for traffic.
    pub disk: Option<Reached>,
}

/// The neediest disk that a rebalance helps.
#[derive(Debug, Serialize)]
pub(crate) struct Reached {
    broker: BrokerId,
    log_dir: LogDir,
    before_percent: Percent,
    after_percent: Percent,
}

/// One paragraph, and the command that it leads up to.
#[derive(Debug)]
pub(crate) struct Paragraph {
    pub text: String,
    pub command: Option<String>,
}

pub(super) fn suggestions(found: &Findings<'_>, flags: &CommandFlags) -> Vec<Suggestion> {
    let repair = found.repair.as_ref().and_then(|advice| {
        let (cure, overrides_brake) = (advice.cure()?, matches!(advice, RepairAdvice::Braked(..)));
        Some(Suggestion { command: flags.plan(&cure.command), text: repair(advice)?, overrides_brake, disk: None })
    });
    let relief = found.relief().map(|relief| {
        let &Relief { ref disk, before_percent, after_percent, .. } = relief;
        let disk = Reached { broker: disk.broker, log_dir: disk.log_dir.clone(), before_percent, after_percent };
        let command = flags.plan(&relief.command);
        Suggestion { command, text: rebalance(relief), overrides_brake: false, disk: Some(disk) }
    });
    let traffic = found.traffic_cure.as_ref().map(|cure| Suggestion {
        command: flags.plan(&cure.command),
        text: crate::traffic::cure(cure),
        overrides_brake: false,
        disk: None,
    });
    repair.into_iter().chain(relief).chain(traffic).collect()
}

/// What a job reaches, as a sentence.
pub(super) fn reach(cure: &Cure) -> String {
    let copies = if cure.copied_bytes == Bytes::ZERO { "nothing".to_owned() } else { cure.copied_bytes.to_string() };
    let left = if cure.left_out == 0 { String::new() } else { format!(", but must leave out {}", cure.left_out) };
    format!("The plan changes {} and copies {copies}{left}.", count(cure.partitions, "partition"))
}

/// None if there is no repair to make.
pub(super) fn repair(advice: &RepairAdvice) -> Option<String> {
    let lead = match advice {
        RepairAdvice::Repair(_) => "If it will not be back soon, replace its replicas.".to_owned(),
        RepairAdvice::Braked(why, _) => format!(
            "The brake is on: {why}. They may well come back, and a repair would fill the others. Force one only if \
             they are gone for good."
        ),
        RepairAdvice::Impossible(_) => return None,
    };
    Some(format!("{lead} {}", reach(advice.cure()?)))
}

fn rebalance(relief: &Relief) -> String {
    let Relief { flags, disk, before_percent, after_percent, copied_bytes, .. } = relief;
    let with = if flags.is_empty() { "A plan".to_owned() } else { format!("With {flags}, a plan") };
    let left = match (relief.over_hard_limit_after, relief.unsettled_after) {
        (0, 0) => String::new(),
        (0, disks) => format!(", and leaves {} outside the band", count(disks, "disk")),
        (disks, _) => format!(", and leaves {} above the hard limit", count(disks, "disk")),
    };
    let moves = count(relief.moves, "move");
    let fullest = match relief.fullest_after_percent {
        fullest if fullest.0 > after_percent.0 + 0.1 => format!(", and the fullest disk ends at {fullest}"),
        _ => String::new(),
    };
    let sentences = [
        flags.move_leaders.then(|| "Leaders must move, which clients will notice.".to_owned()),
        Some(format!(
            "{with} takes {disk} from {before_percent} to {after_percent}{fullest}. It copies {copied_bytes} in {moves}{left}."
        )),
        flags.hard_limit_percent.map(|limit| format!("It fills other disks up to {limit}, so add capacity soon.")),
        match relief.first_full_after.map(rough_duration) {
            Some(time) => {
                Some(format!("Forecast: a disk is still full in {time}, so add capacity or slow the writes."))
            }
            None => relief.is_for_growth.then(|| "Forecast: no disk is then full within a day.".to_owned()),
        },
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Never empty.
pub(super) fn steps(found: &Findings<'_>, suggestions: &[Suggestion], comes_first: bool) -> Vec<Paragraph> {
    let mut steps = Vec::new();
    for step in found.next_steps() {
        let suggested = |it: &Suggestion| Paragraph {
            text: format!("{} This changes nothing yet:", it.text),
            command: Some(it.command.clone()),
        };
        match sentence(step, comes_first) {
            Some(text) => steps.push(Paragraph { text, command: None }),
            None => steps.extend(suggestions.iter().map(suggested)),
        }
    }
    if steps.is_empty() {
        let risks = if found.risks.is_empty() { "" } else { " for the disks' sake, but see the risks" };
        steps.push(Paragraph { text: format!("Nothing needs to move{risks}."), command: None });
    }
    steps
}

/// None for the plans, which have their own. `comes_first` is whether the sections that it refers to follow it.
fn sentence(step: NextStep<'_>, comes_first: bool) -> Option<String> {
    let text = match step {
        NextStep::RunPlans => return None,
        NextStep::BringBackController => {
            "Bring the controller back. Until then no leader is elected, and no replica can move."
        }
        NextStep::Recover if comes_first => "Get the recovery steps from `ballast status` before you restart anything.",
        NextStep::Recover => "Follow the recovery steps at the top before you restart anything.",
        NextStep::BringBackBrokers => {
            "Bring back what is down. A rebalance leaves its partitions alone until they are in sync."
        }
        NextStep::SeeToSilentBrokers => {
            "See to the brokers that do not answer. If they have died, Kafka shows that within seconds."
        }
        NextStep::NoRepairNeeded => "What is down holds no replica, so it needs no repair.",
        NextStep::CurePartitions if comes_first => {
            "Cure the unhealthy partitions as shown below. A rebalance leaves them alone."
        }
        NextStep::CurePartitions => "Cure the unhealthy partitions as shown above. A rebalance leaves them alone.",
        NextStep::NoRepairPossible(first) => &format!("No repair is possible now. {}: {}", first.name, first.reason),
        NextStep::GiveSizes => {
            "For the disks of unknown size, run ballast-agent on their brokers or give --capacity [ID=]SIZE."
        }
        NextStep::DecideOnThrottles => "Decide on the throttles that are left over.",
        NextStep::AwaitFreeing(bytes) => &about_to_be_freed(bytes),
        NextStep::Stuck(Shortfall { disk, used_percent, blocked_by, remedy, .. }) => {
            &format!("No plan does better for {disk} than {used_percent}. Why: {blocked_by} Fix: {remedy}")
        }
        NextStep::AddCapacity => {
            "No plan that the settings allow relieves the disks above the hard limit. Add capacity."
        }
        NextStep::AwaitMoves => "Wait for the moves under way; the disks need no others.",
        NextStep::AwaitDeletions => "Wait: Kafka frees what it has deleted after its delay, by default a minute.",
        NextStep::SlowWrites => {
            "No move puts off the disks that are forecast to fill. Add capacity, or slow the writes."
        }
        NextStep::NoPlanEvensOut => "No plan that the settings allow evens the disks out.",
        NextStep::NoPlanEvensTraffic => {
            "No plan that the settings allow evens the traffic out. A plan with --traffic says why."
        }
    };
    Some(printable(text).into_owned())
}
