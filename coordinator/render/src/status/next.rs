//! What to do next, in words. Every command here was planned first, and comes with what it reaches.

use ballast_diagnose::{Cure, DiskState, DiskStatus, Findings, Relief, RepairAdvice};
use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::wording::about_to_be_freed;
use ballast_model::{BrokerId, Bytes, LogDir, Percent, Shortfall};
use serde::Serialize;

use super::{Status, StatusFlags};
use crate::layout::count;

#[derive(Debug, Serialize)]
pub(crate) struct Suggestion {
    pub command: String,
    /// What it is for, and what it reaches.
    pub text: String,
    pub overrides_brake: bool,
    /// None for a repair.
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
pub(crate) struct Step<'s> {
    pub text: String,
    pub command: Option<&'s str>,
}

pub(super) fn suggestions(found: &Findings<'_>, flags: &StatusFlags) -> Vec<Suggestion> {
    let repair = found.repair.as_ref().and_then(|advice| {
        let (cure, overrides_brake) = (advice.cure()?, matches!(advice, RepairAdvice::Braked(..)));
        Some(Suggestion { command: flags.plan(&cure.command), text: repair(advice)?, overrides_brake, disk: None })
    });
    let relief = found.disk_advice.relief.as_ref().map(|relief| {
        let &Relief { ref disk, before_percent, after_percent, .. } = relief;
        let disk = Reached { broker: disk.broker, log_dir: disk.log_dir.clone(), before_percent, after_percent };
        let command = flags.plan(&relief.command);
        Suggestion { command, text: rebalance(relief), overrides_brake: false, disk: Some(disk) }
    });
    repair.into_iter().chain(relief).collect()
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
        (disks, _) => format!(", and leaves {} over the hard limit", count(disks, "disk")),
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

fn stuck(Shortfall { disk, used_percent, blocked_by, remedy, .. }: &Shortfall) -> String {
    printable(&format!("No plan does better for {disk} than {used_percent}. Why: {blocked_by} Fix: {remedy}"))
        .into_owned()
}

impl Status<'_> {
    /// Never empty. `comes_first` is whether the sections that it refers to follow it.
    pub(crate) fn steps(&self, comes_first: bool) -> Vec<Step<'_>> {
        let (found, plain) = (&self.found, |text: &str| Step { text: text.to_owned(), command: None });
        let mut steps = Vec::from_iter(self.health_step(comes_first).map(plain));
        if let Some(RepairAdvice::Impossible(Some(first))) = &found.repair {
            steps.push(plain(&printable(&format!("No repair is possible now. {}: {}", first.name, first.reason))));
        }
        let is_unsized = |it: &DiskStatus<'_>| {
            it.state == DiskState::UnknownSize && !found.outage.silent_brokers.contains(&it.broker)
        };
        if found.disks.iter().any(is_unsized) {
            steps.push(plain(
                "For the disks of unknown size, run ballast-agent on their brokers or give --capacity [ID=]SIZE.",
            ));
        }
        if self.throttles.iter().any(|throttle| throttle.left_over) {
            steps.push(plain("Decide on the throttles that are left over."));
        }
        let suggested = |it: &'_ Suggestion| format!("{} This changes nothing yet:", it.text);
        let advice = &found.disk_advice;
        // A disk in danger that no plan touches comes before a plan for other disks.
        let is_untouched = |it: &&Shortfall| {
            advice
                .relief
                .as_ref()
                .is_some_and(|relief| relief.before_percent.0 <= self.hard_limit.0 && relief.disk != it.disk)
        };
        let (first, last): (Vec<_>, Vec<_>) = advice.stuck.iter().partition(is_untouched);
        steps.extend(advice.freeing.map(|bytes| plain(&about_to_be_freed(bytes))));
        steps.extend(first.into_iter().map(|it| plain(&stuck(it))));
        steps.extend(self.suggestions.iter().map(|it| Step { text: suggested(it), command: Some(&it.command) }));
        steps.extend(last.into_iter().map(|it| plain(&stuck(it))));
        if found.disk_advice == Default::default() {
            steps.extend(self.without_a_plan().map(plain));
        }
        if steps.is_empty() {
            let risks = if self.risks.is_empty() { "" } else { " for the disks' sake, but see the risks" };
            steps.push(plain(&format!("Nothing needs to move{risks}.")));
        }
        steps
    }

    fn health_step(&self, comes_first: bool) -> Option<&'static str> {
        let found = &self.found;
        Some(match () {
            () if found.outage.controller_silent => {
                "Bring the controller back. Until then no leader is elected, and no replica can move."
            }
            () if !self.recoveries.is_empty() && comes_first => {
                "Get the recovery steps from `ballast status` before you restart anything."
            }
            () if !self.recoveries.is_empty() => "Follow the recovery steps at the top before you restart anything.",
            () if found.repair.is_some() => {
                "Bring back what is down. A rebalance leaves its partitions alone until they are in sync."
            }
            () if !found.outage.silent_brokers.is_empty() => {
                "See to the brokers that do not answer. If they have died, Kafka shows that within seconds."
            }
            () if found.healthy => return None,
            () if found.unhealthy_partitions.is_empty() => "What is down holds no replica, so it needs no repair.",
            () if comes_first => "Cure the unhealthy partitions as shown below. A rebalance leaves them alone.",
            () => "Cure the unhealthy partitions as shown above. A rebalance leaves them alone.",
        })
    }

    /// Why no rebalance is suggested, where a reader would expect one.
    fn without_a_plan(&self) -> Option<&'static str> {
        let found = &self.found;
        let over: Vec<_> = found.disks.iter().filter(|disk| disk.state == DiskState::AboveHardLimit).collect();
        let comes_down = |disk: &&DiskStatus<'_>| {
            disk.used_bytes_after_moves.zip(disk.capacity_bytes).is_some_and(|(it, all)| it <= self.hard_limit.of(all))
        };
        Some(match () {
            () if found.outage.controller_silent => return None,
            () if !over.iter().all(comes_down) => {
                "No plan that the settings allow relieves the disks over the hard limit. Add capacity."
            }
            () if !found.moves.is_empty() => "Wait for the moves under way; the disks need no others.",
            () if !over.is_empty() => "Wait: Kafka frees what it has deleted after its delay, by default a minute.",
            () if !found.filling_soon().is_empty() => {
                "No move puts off the disks that are forecast to fill. Add capacity, or slow the writes."
            }
            () if !found.settled && !found.counted().is_empty() => {
                "No plan that the settings allow evens the disks out."
            }
            () => return None,
        })
    }
}
