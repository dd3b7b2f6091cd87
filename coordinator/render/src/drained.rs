//! The proof that a drain has emptied its brokers and log dirs, or the list of what is left.

use ballast_check::{Evidence, LeftReplica, Presence, Remains};
use ballast_formats::text::{printable, shell_word};
use ballast_model::{Leftover, LeftoverKind};

use crate::CommandFlags;
use crate::layout::{Style, Tone, count, headline, paragraphs, section};

/// For each list, so that a broker fits on one screen.
const MOST_LINES: usize = 8;

/// Each kind of folder and what becomes of it.
const FATES: [(LeftoverKind, &str); 4] = [
    (LeftoverKind::Stray, "Stray folders, which Kafka never removes"),
    (LeftoverKind::Orphan, "Folders of replicas that are no longer assigned here"),
    (LeftoverKind::Future, "Folders of unfinished moves between log dirs"),
    (LeftoverKind::Delete, "Folders that Kafka removes by itself while the broker runs"),
];

/// It ends with whether each broker can be stopped.
pub(crate) fn text(drained: &[Remains], flags: &CommandFlags, style: Style) -> String {
    // All of them, or what is left on one might be moved to another.
    let sites = drained.iter().map(|remains| match &remains.log_dir {
        Some(log_dir) => shell_word(&format!("{}:{log_dir}", remains.broker)),
        None => remains.broker.to_string(),
    });
    let again = flags.line(&format!("plan drain {}", sites.collect::<Vec<_>>().join(" ")));
    let rulings: String = drained.iter().map(|remains| ruling(remains, &again, style)).collect();
    paragraphs(drained.iter().map(|remains| findings(remains, style)).chain([rulings]))
}

fn findings(remains: &Remains, style: Style) -> String {
    let held = match remains.replicas.len() {
        0 => "no replica".to_owned(),
        left => count(left, "replica"),
    };
    let evidence = match remains.evidence {
        Evidence::Agent => "Kafka's assignment, and the folders that its agent sees",
        Evidence::Kafka => "Kafka only; it takes an agent to see every folder",
        Evidence::Unseen => "Kafka's assignment only; the broker is down and its disks are unseen",
    };
    let replicas: Vec<String> = remains.replicas.iter().map(replica_line).collect();
    let mut body = style.wrap("  Evidence  ", evidence)
        + &style.wrap("  Holds     ", &held)
        + &style.bullets(&replicas, MOST_LINES, "replicas");
    for (kind, fate) in FATES {
        let folders: Vec<String> = remains.folders.iter().filter(|it| it.kind == kind).map(folder_line).collect();
        if !folders.is_empty() {
            body += &(style.wrap("  ", &format!("{fate}:")) + &style.bullets(&folders, MOST_LINES, "folders"));
        }
    }
    section(style, &format!("Drain of {}", remains.site()), &body)
}

fn replica_line(replica: &LeftReplica) -> String {
    let state = match replica.state {
        Presence::Staying => "is still there",
        Presence::Leaving => "is still moving away",
        Presence::Arriving => "is being copied there",
        Presence::Unlocated => "may be there: its log dir on this broker is unknown",
        Presence::Unlisted => "is there, but Kafka does not list its partition",
    };
    format!("{} {state}", replica.name)
}

fn folder_line(folder: &Leftover) -> String {
    let size = folder.bytes.map(|bytes| format!(" ({bytes})")).unwrap_or_default();
    format!("{}/{}{size}", folder.log_dir, printable(&folder.name))
}

/// `again` is the command that plans the same drain.
fn ruling(remains: &Remains, again: &str, style: Style) -> String {
    let (broker, site) = (remains.broker, remains.site());
    let (tone, text) = match (remains.is_empty(), remains.can_stop, remains.alive) {
        (false, _, alive) => {
            let refusal = if alive { "Do not stop" } else { "Do not retire" };
            let cure = if remains.replicas.iter().all(|replica| replica.state == Presence::Leaving) {
                "Wait for the moves to end.".to_owned()
            } else if remains.replicas.iter().any(|replica| replica.state == Presence::Unlisted) {
                format!(
                    "A topic that is not listed is hidden by ACLs, new or deleted. As a user who may describe every \
                     topic, run `{again}` again."
                )
            } else {
                format!("`{again}` takes up what is left.")
            };
            (Tone::Bad, format!("{refusal} broker {broker} yet: the drain is not complete. {cure}"))
        }
        (true, true, true) => (
            Tone::Good,
            format!("Broker {broker} can now be stopped. Until it is, Kafka may put new partitions on it."),
        ),
        (true, true, false) => {
            (Tone::Good, format!("Broker {broker} is down and can stay down: no partition needs it."))
        }
        (true, false, _) => (
            Tone::Good,
            format!(
                "No replica is on {site}. The broker has replicas in its other log dirs, which are \
                 under-replicated while it is stopped."
            ),
        ),
    };
    headline(style, tone, &text)
}
