//! The unhealthy partitions by cause, the way back from a full disk, and the risks.

use ballast_diagnose::Recovery;
use ballast_diagnose::{PartitionCause, Problem};
use ballast_diagnose::{RackLoss, RiskKind};
use ballast_formats::text::printable;
use ballast_model::{BrokerId, LogDir, TopicPartition};

use super::{heading, phrases};
use crate::layout::{Align, Style, Table, Tone, count};
use crate::status::causes::CauseStatus;
use crate::status::recovery::RecoveryStatus;
use crate::status::{RiskStatus, Status, UNKNOWN_CONNECTION};

/// Enough of one cause to see a pattern, with several causes on one screen.
const MOST_LISTED: usize = 5;
/// Brokers, topics or partitions that one sentence names.
const MOST_NAMED: usize = 3;
/// The steps are alike for every broker, and are taken one broker at a time.
const MOST_RECOVERIES: usize = 2;

pub(super) fn unhealthy(status: &Status<'_>, style: Style) -> String {
    if status.found.unhealthy_partitions.is_empty() {
        return String::new();
    }
    let causes = status.causes.iter().filter(|it| it.found.cause != PartitionCause::MoveUnderWay);
    let groups: Vec<_> = causes.map(|cause| group(status, cause, style)).collect();
    heading(style, &format!("Unhealthy partitions: {}", problem_counts(status))) + &groups.join("\n")
}

/// Such as `1 offline, 3 under-replicated`.
pub(crate) fn problem_counts(status: &Status<'_>) -> String {
    let counts = [Problem::Offline, Problem::UnderMinIsr, Problem::UnderReplicated]
        .map(|problem| (status.found.partitions_with(problem), problem_name(problem)));
    let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, name)| format!("{n} {name}")).collect();
    counts.join(", ")
}

fn group(status: &Status<'_>, cause: &CauseStatus<'_>, style: Style) -> String {
    const INDENT: &str = "    ";
    let mut text =
        phrases(style, "  ", &cause_title(cause, style)) + &partitions_of(status, cause.found.cause, INDENT, style);
    text.extend(must_return(cause, style).map(|needed| phrases(style, INDENT, &needed)));
    text += &(style.wrap(INDENT, cause.cure) + &commands(&cause.commands, "      ", MOST_LISTED, style));
    text.extend(unseen(cause, style).map(|hint| phrases(style, INDENT, &hint)));
    text
}

pub(crate) fn cause_title(cause: &CauseStatus<'_>, style: Style) -> String {
    let (name, partitions) = (cause_name(cause.found.cause), count(cause.found.partition_count, "partition"));
    format!("Likely cause: {name} ({}), {partitions}", brokers(&cause.found.brokers, style))
}

pub(crate) fn must_return(cause: &CauseStatus<'_>, style: Style) -> Option<String> {
    let who = (!cause.found.must_return.is_empty()).then(|| brokers(&cause.found.must_return, style))?;
    Some(format!("The offline ones need {who} back. Forcing another leader would lose messages."))
}

pub(crate) fn unseen(cause: &CauseStatus<'_>, style: Style) -> Option<String> {
    let first = cause.found.unseen_brokers.first()?;
    Some(format!(
        "A full disk is not ruled out: no agent answered for {}. If one runs there, give --agent {first}=HOST. \
         Before Kafka 4.0, a dead broker's host is unknown.",
        brokers(&cause.found.unseen_brokers, style)
    ))
}

fn partitions_of(status: &Status<'_>, cause: PartitionCause, indent: &str, style: Style) -> String {
    let partitions: Vec<_> = status.found.unhealthy_partitions.iter().filter(|it| it.cause == cause).collect();
    let mut table =
        Table::headed(style, &["problem", "replicas", "in sync", "partition"].map(|name| (name, Align::Left)));
    let (shown, left_out) = style.capped(&partitions, MOST_LISTED);
    for partition in shown {
        let tone = if partition.problem == Problem::UnderReplicated { Tone::Warning } else { Tone::Bad };
        table.row([
            style.paint(tone, problem_name(partition.problem)),
            BrokerId::list(&partition.replicas),
            if partition.in_sync.is_empty() { "none".to_owned() } else { BrokerId::list(&partition.in_sync) },
            TopicPartition::new(partition.topic, partition.partition).to_string(),
        ]);
    }
    table.render(indent) + &style.more(indent, left_out, "partitions")
}

pub(super) fn recoveries(status: &Status<'_>, style: Style) -> String {
    let (shown, left_out) = style.capped(&status.recoveries, MOST_RECOVERIES);
    let sections: Vec<_> = shown.iter().map(|it| recovery(it, style)).collect();
    sections.join("\n") + &style.more("  ", left_out, "brokers with a full disk")
}

/// Its title, and the space that is left.
pub(crate) fn recovery_opening(recovery: &RecoveryStatus<'_>) -> (String, String) {
    let recovery @ Recovery { broker, free_bytes, .. } = &recovery.found;
    let dirs = recovery.log_dirs.iter().copied().map(LogDir::to_string).collect::<Vec<_>>().join(", ");
    let state = if recovery.alive { "has a log dir offline" } else { "is down" };
    (format!("Recovery: broker {broker} {state} with a full disk"), format!("{free_bytes} free for {dirs}"))
}

fn recovery(recovery: &RecoveryStatus<'_>, style: Style) -> String {
    let (title, space) = recovery_opening(recovery);
    let mut text = heading(style, &title) + &phrases(style, "  ", &space);
    for (number, step) in (1..).zip(&recovery.steps) {
        text += &phrases(style, &format!("  {number}. "), &step.text);
        text += &commands(&step.commands, "       ", MOST_LISTED, style);
    }
    text
}

pub(super) fn risks(status: &Status<'_>, style: Style) -> String {
    if status.risks.is_empty() {
        return String::new();
    }
    let item =
        |it: &RiskStatus<'_>| phrases(style, "  - ", &risk(it, style)) + &commands(&it.commands, "      ", 1, style);
    heading(style, "Risks") + &status.risks.iter().map(item).collect::<String>()
}

pub(crate) fn risk(risk: &RiskStatus<'_>, style: Style) -> String {
    let otherwise = |advice| if risk.commands.is_empty() { advice } else { "" };
    let finding = match &risk.kind {
        RiskKind::SingleReplica { topics } => format!(
            "{} with a single replica, lost with its disk: {}.{}",
            count(topics.len(), "topic"),
            some_of(topics, style),
            otherwise(" Add a broker, or make room.")
        ),
        RiskKind::MinIsrTooHigh { topics } => format!(
            "{} whose min.insync.replicas lets no replica fail before acks=all writes stop: {}.{}",
            count(topics.len(), "topic"),
            some_of(topics, style),
            otherwise(" Lower it, or add a broker.")
        ),
        RiskKind::SharedRack { partitions } => format!(
            "{} with replicas that share a rack while another rack has none: {}.",
            count(partitions.len(), "partition"),
            some_of(partitions, style)
        ),
        RiskKind::RackLoss { racks } => {
            let each = racks.iter().map(|RackLoss { rack, partitions }| {
                format!("rack {rack} for {} such as {}", count(partitions.len(), "partition"), partitions[0])
            });
            format!(
                "Losing one rack stops acks=all writes, since too few replicas are elsewhere: {}.{}",
                some_of(&each.collect::<Vec<_>>(), style),
                otherwise(" Add brokers in another rack, or spread each partition evenly over the racks.")
            )
        }
        RiskKind::MissingRack { broker_ids } => format!(
            "No rack is set on {}, though others have one. Their replicas may share a zone with any other; set \
             broker.rack there.",
            brokers(broker_ids, style)
        ),
        RiskKind::ExtraReplica { partitions } => format!(
            "{} with more replicas than the rest of its topic, as after a cancelled move: {}.",
            count(partitions.len(), "partition"),
            some_of(partitions, style)
        ),
        RiskKind::SkewedLeadership { brokers } => {
            let each = brokers
                .iter()
                .map(|it| format!("broker {} leads {} (fair: {})", it.broker, it.leader_count, it.fair_count));
            format!("Leadership is skewed: {}.", some_of(&each.collect::<Vec<_>>(), style))
        }
    };
    [finding].into_iter().chain(risk.reaches.clone()).collect::<Vec<_>>().join(" ")
}

pub(crate) fn retired_sentence(status: &Status<'_>, style: Style) -> Option<String> {
    let who = Some(&status.found.retired_brokers).filter(|ids| !ids.is_empty()).map(|ids| brokers(ids, style))?;
    Some(format!("Down, with no replica left: {who}. Kafka keeps listing a broker until it is unregistered."))
}

pub(super) fn retired(status: &Status<'_>, style: Style) -> String {
    let Some(sentence) = retired_sentence(status, style) else { return String::new() };
    heading(style, "Retired brokers")
        + &phrases(style, "  ", &format!("{sentence} For one that is gone for good:"))
        + &commands(&status.unregister_commands, "    ", MOST_LISTED, style)
}

/// Each gets a line of its own, so that it can be copied whole.
fn commands(commands: &[String], indent: &str, most: usize, style: Style) -> String {
    let (shown, left_out) = style.capped(commands, most);
    let mut text = String::new();
    if shown.iter().any(|command| command.contains(UNKNOWN_CONNECTION)) {
        text += &format!("{indent}# First set BOOTSTRAP_SERVER to a broker's address.\n");
    }
    text.extend(shown.iter().map(|command| format!("{indent}{command}\n")));
    text + &style.more(indent, left_out, "commands")
}

fn brokers<'a>(ids: impl IntoIterator<Item = &'a BrokerId>, style: Style) -> String {
    let ids: Vec<_> = ids.into_iter().map(BrokerId::to_string).collect();
    format!("{} {}", if ids.len() == 1 { "broker" } else { "brokers" }, some_of(&ids, style))
}

fn some_of(names: &[impl AsRef<str>], style: Style) -> String {
    let (shown, left_out) = style.capped(names, MOST_NAMED);
    let shown = shown.iter().map(|name| printable(name.as_ref())).collect::<Vec<_>>().join(", ");
    if left_out == 0 { shown } else { format!("{shown} and {left_out} more") }
}

pub(crate) fn problem_name(problem: Problem) -> &'static str {
    match problem {
        Problem::Offline => "offline",
        Problem::UnderMinIsr => "under min ISR",
        Problem::UnderReplicated => "under-replicated",
    }
}

fn cause_name(cause: PartitionCause) -> &'static str {
    match cause {
        PartitionCause::FullDisk => "full disk",
        PartitionCause::DeadBroker => "dead broker",
        PartitionCause::OfflineLogDir => "offline log dir",
        PartitionCause::LeftoverThrottle => "leftover throttle",
        PartitionCause::NoElection => "no leader elected yet",
        PartitionCause::StuckFollower => "stuck follower",
        PartitionCause::LaggingFollower => "lagging follower",
        PartitionCause::MoveUnderWay => "move under way",
    }
}
