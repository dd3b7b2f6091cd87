//! The throttles that no move is using, and the commands that clear them.

use ballast_diagnose::ThrottleOwner;
use ballast_formats::text::shell_word;
use ballast_model::Rate;

use super::{heading, phrases};
use crate::layout::{Style, count};
use crate::status::throttles::ThrottleStatus;
use crate::status::{Status, UNKNOWN_CONNECTION};

/// The brokers of the largest clusters. A list that is cut short leaves throttles behind, so the cap is high.
const MOST_OWNERS: usize = 300;
const ADVICE: &str = "Nothing of theirs is moving, and they can hold back a replica that must catch up. Unless they are meant to \
         stay, or a run is still at work, clear them.";

pub(super) fn left_over(status: &Status<'_>, style: Style) -> String {
    let left: Vec<_> = status.throttles.iter().filter(|throttle| throttle.found.left_over).collect();
    let (brokers, topics) =
        left.split_at(left.partition_point(|it| matches!(it.found.owner, ThrottleOwner::Broker(_))));
    let groups: Vec<_> =
        [(brokers, "broker"), (topics, "topic")].into_iter().filter(|(it, _)| !it.is_empty()).collect();
    if groups.is_empty() {
        return String::new();
    }
    let counts: Vec<_> = groups.iter().map(|(group, noun)| count(group.len(), noun)).collect();
    let mut text = heading(style, &format!("Throttles left over on {}", counts.join(" and ")));
    text += &style.wrap("  ", ADVICE);
    if left.iter().filter_map(|it| it.command.as_ref()).any(|command| command.contains(UNKNOWN_CONNECTION)) {
        text += &style.wrap("  ", "First set BOOTSTRAP_SERVER to a broker's address.");
    }
    for (group, noun) in groups {
        let (shown, left_out) = style.capped(group, MOST_OWNERS);
        for throttle in shown {
            // As a shell comment, so that the whole list can be pasted.
            text.extend(
                phrases(Style { width: style.width.saturating_sub(6), ..style }, "", &describe(throttle))
                    .lines()
                    .map(|line| format!("    # {line}\n")),
            );
            text.extend(throttle.command.iter().map(|command| format!("    {command}\n")));
        }
        text += &style.more("    ", left_out, &format!("{noun}s"));
    }
    text
}

fn describe(throttle: &ThrottleStatus<'_>) -> String {
    let setting = |(key, value): (&&str, &&str)| {
        let side = ["leader", "follower"].into_iter().find(|side| key.starts_with(side)).unwrap_or("log dir");
        match throttle.found.owner {
            ThrottleOwner::Broker(_) => {
                format!("{side} {}", value.parse().map_or("rate unknown".to_owned(), |rate| Rate(rate).to_string()))
            }
            ThrottleOwner::Topic(_) if value.trim() == "*" => format!("every {side}"),
            ThrottleOwner::Topic(_) => count(value.split(',').count(), side),
        }
    };
    let settings = throttle.found.settings.iter().map(setting).collect::<Vec<_>>().join(", ");
    match throttle.found.owner {
        ThrottleOwner::Broker(id) => format!("broker {id}: {settings}"),
        ThrottleOwner::Topic(name) => format!("topic {}: {settings}", shell_word(name)),
    }
}
