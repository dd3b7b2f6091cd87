//! Every option of a plan, declared once. Flags, help, settings and printed commands are all made from this table.

use ballast_formats::units::{BadValue, parse_count, parse_duration};

use crate::PlanKind::{Drain, Leaders, Repair, Replication, Trim};
use crate::{BrokerId, Goal, LONGEST_FORECAST, LogDir, Options, PlanKind, Site, typed_horizon};

pub struct PlanOption {
    /// The flag without its dashes, which is the key in the configuration too.
    pub name: &'static str,
    pub takes: Takes,
    pub heading: Heading,
    pub help: &'static str,
    pub scope: Scope,
    /// Whether it restricts every further plan that Ballast suggests.
    pub is_limit: bool,
    /// The kinds of plan that have no use for it, and why.
    pub unused_by: &'static [(PlanKind, &'static str)],
    /// The values that give these options, as they are typed. A switch that is on has one, which is empty.
    pub get: fn(&Options) -> Vec<String>,
    /// There is at least one value.
    pub set: fn(&mut Options, &[String]) -> Result<(), BadValue>,
}

/// Each with its value's name in the help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    One(&'static str),
    Several(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heading {
    Goal,
    Traffic,
    WhatMayMove,
    HowMuch,
}

/// What a configured value is the default for. A flag always applies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// A repair or a drain that stopped at the budget or the forecast for rebalancing would be left half done.
    Rebalances,
    /// A plan and a run keep what they were made with.
    NewPlans,
    /// New plans, and reassignment files that store no options.
    NewPlansAndForeignFiles,
}

const COPIES_NOTHING: (PlanKind, &str) = (Leaders, "a change of leaders copies nothing");
const MOVES_NOTHING: (PlanKind, &str) = (Trim, "a trim makes no moves");
const EVERY_TOPIC: (PlanKind, &str) = (Drain, "a drain takes every topic");
const ONE_TOPIC: (PlanKind, &str) = (Replication, "a change of replication factor is for the one topic named");
const ADDS_OR_DROPS: (PlanKind, &str) = (Replication, "a change of replication factor only adds or drops replicas");

/// In the order of the help.
pub static PLAN_OPTIONS: &[PlanOption] = &[
    PlanOption {
        name: "tolerance",
        takes: Takes::One("POINTS"),
        heading: Heading::Goal,
        help: "Keep every disk within this many points of the mean [default: 5]",
        scope: Scope::NewPlansAndForeignFiles,
        is_limit: false,
        unused_by: &[COPIES_NOTHING, (Trim, "a trim cannot even disks out, but only bring them down to --max-used")],
        get: |it| typed(if let Goal::Tolerance(points) = it.goal { Some(points.0) } else { None }),
        set: |it, values| values[0].parse().map(|points| it.goal = Goal::Tolerance(points)),
    },
    PlanOption {
        name: "max-used",
        takes: Takes::One("PERCENT"),
        heading: Heading::Goal,
        help: "Only bring disks down to this percentage, instead of evening them out",
        scope: Scope::NewPlansAndForeignFiles,
        is_limit: false,
        unused_by: &[COPIES_NOTHING],
        get: |it| typed(if let Goal::MaxUsed(most) = it.goal { Some(most.0) } else { None }),
        set: |it, values| values[0].parse().map(|most| it.goal = Goal::MaxUsed(most)),
    },
    PlanOption {
        name: "hard-limit",
        takes: Takes::One("PERCENT"),
        heading: Heading::Goal,
        help: "Never fill a disk past this percentage, even during a move [default: 90]",
        scope: Scope::NewPlansAndForeignFiles,
        is_limit: true,
        unused_by: &[COPIES_NOTHING],
        get: |it| typed([it.hard_limit.0]),
        set: |it, values| values[0].parse().map(|limit| it.hard_limit = limit),
    },
    PlanOption {
        name: "horizon",
        takes: Takes::One("DURATION"),
        heading: Heading::Goal,
        help: "Judge the disks by the sizes expected this far ahead, such as 24h; needs agents",
        scope: Scope::Rebalances,
        is_limit: false,
        unused_by: &[
            COPIES_NOTHING,
            (Repair, "a lost replica is replaced wherever there is room today"),
            (Trim, "no records are deleted on the strength of a forecast"),
        ],
        get: |it| typed(it.horizon_seconds.map(typed_horizon)),
        set: |it, values| parse_span(&values[0], "is not a horizon").map(|seconds| it.horizon_seconds = Some(seconds)),
    },
    PlanOption {
        name: "traffic",
        takes: Takes::Nothing,
        heading: Heading::Traffic,
        help: "Ask Kafka for write and read rates, and even out the brokers' traffic too",
        scope: Scope::NewPlans,
        is_limit: false,
        unused_by: &[MOVES_NOTHING],
        get: |it| typed(it.traffic.then_some("")),
        set: |it, _| turn_on(&mut it.traffic),
    },
    PlanOption {
        name: "traffic-tolerance",
        takes: Takes::One("PERCENT"),
        heading: Heading::Traffic,
        help: "Count a broker's traffic as even within this percentage of the mean [default: 10]",
        scope: Scope::NewPlans,
        is_limit: false,
        unused_by: &[MOVES_NOTHING],
        get: |it| typed([it.traffic_tolerance.0]),
        set: |it, values| values[0].parse().map(|tolerance| it.traffic_tolerance = tolerance),
    },
    PlanOption {
        name: "traffic-window",
        takes: Takes::One("DURATION"),
        heading: Heading::Traffic,
        help: "Estimate rates over this much of the past, where no agent gives them [default: 5m]",
        scope: Scope::NewPlans,
        is_limit: false,
        unused_by: &[MOVES_NOTHING],
        get: |it| typed(it.traffic_window_seconds.map(typed_horizon)),
        set: |it, values| {
            parse_span(&values[0], "is not a window").map(|seconds| it.traffic_window_seconds = Some(seconds))
        },
    },
    PlanOption {
        name: "include-topic",
        takes: Takes::Several("GLOB"),
        heading: Heading::WhatMayMove,
        help: "Move only the topics that match; may be repeated",
        scope: Scope::NewPlans,
        is_limit: true,
        unused_by: &[EVERY_TOPIC, ONE_TOPIC, MOVES_NOTHING],
        get: |it| it.include_topics.clone(),
        set: |it, values| globs(values).map(|globs| it.include_topics = globs),
    },
    PlanOption {
        name: "exclude-topic",
        takes: Takes::Several("GLOB"),
        heading: Heading::WhatMayMove,
        help: "Leave the topics that match alone; may be repeated",
        scope: Scope::NewPlans,
        is_limit: true,
        unused_by: &[EVERY_TOPIC, ONE_TOPIC],
        get: |it| it.exclude_topics.clone(),
        set: |it, values| globs(values).map(|globs| it.exclude_topics = globs),
    },
    PlanOption {
        name: "exclude-broker",
        takes: Takes::Several("ID,..."),
        heading: Heading::WhatMayMove,
        help: "Move nothing to or from these brokers, and leave their disks out of the mean; may be repeated",
        scope: Scope::NewPlans,
        is_limit: true,
        unused_by: &[],
        get: |it| typed((!it.exclude_brokers.is_empty()).then(|| BrokerId::list(&it.exclude_brokers))),
        set: |it, values| {
            let lists = values.iter().map(|list| parse_broker_ids(list));
            lists.collect::<Result<Vec<_>, _>>().map(|lists| it.exclude_brokers = lists.concat())
        },
    },
    PlanOption {
        name: "keep-empty",
        takes: Takes::Several("ID[:LOG_DIR]"),
        heading: Heading::WhatMayMove,
        help: "Move nothing to this broker or log dir, and leave it out of the mean; may be repeated",
        scope: Scope::NewPlans,
        is_limit: true,
        unused_by: &[COPIES_NOTHING, MOVES_NOTHING],
        get: |it| it.keep_empty.iter().map(Site::typed).collect(),
        set: |it, values| {
            // A log dir's name may hold commas, so only another log dir ends it.
            let opens_log_dir = |rest: &str| rest.split_once(":/").is_some_and(|(id, _)| BrokerId::parse(id).is_some());
            let words =
                values.iter().flat_map(|list| items(list, |item, rest| !item.contains(':') || opens_log_dir(rest)));
            words.map(parse_site).collect::<Result<_, _>>().map(|sites| it.keep_empty = sites)
        },
    },
    PlanOption {
        name: "same-rack",
        takes: Takes::Nothing,
        heading: Heading::WhatMayMove,
        help: "Keep each replica in its rack; its copy still comes from the leader, which may be in another",
        scope: Scope::NewPlans,
        is_limit: true,
        unused_by: &[COPIES_NOTHING, ADDS_OR_DROPS, MOVES_NOTHING],
        get: |it| typed(it.same_rack.then_some("")),
        set: |it, _| turn_on(&mut it.same_rack),
    },
    PlanOption {
        name: "copy-in-rack",
        takes: Takes::Nothing,
        heading: Heading::WhatMayMove,
        help: "Copy only into the leader's rack, so that nothing crosses racks; implies --move-leaders",
        scope: Scope::Rebalances,
        is_limit: true,
        unused_by: &[
            COPIES_NOTHING,
            MOVES_NOTHING,
            (Repair, "a lost replica must be replaced in its own rack, wherever its leader is"),
            (Drain, "a drain must move followers too, whose leaders are in other racks"),
            (Replication, "a new replica belongs in a rack that has none"),
        ],
        get: |it| typed(it.copy_in_rack.then_some("")),
        set: |it, _| turn_on(&mut it.copy_in_rack),
    },
    PlanOption {
        name: "move-leaders",
        takes: Takes::Nothing,
        heading: Heading::WhatMayMove,
        help: "Move leaders too, and partitions with a single replica",
        scope: Scope::NewPlans,
        is_limit: false,
        unused_by: &[
            COPIES_NOTHING,
            ADDS_OR_DROPS,
            MOVES_NOTHING,
            (Repair, "a repair moves whichever replicas it must"),
            (Drain, "a drain always moves leaders"),
        ],
        get: |it| typed(it.move_leaders.then_some("")),
        set: |it, _| turn_on(&mut it.move_leaders),
    },
    PlanOption {
        name: "throttle",
        takes: Takes::One("RATE"),
        heading: Heading::HowMuch,
        help: "The copy rate of each broker, for the estimate and the printed commands [default: 50MiB/s]",
        scope: Scope::NewPlansAndForeignFiles,
        is_limit: true,
        unused_by: &[COPIES_NOTHING],
        get: |it| typed([it.throttle.0]),
        set: |it, values| values[0].parse().map(|rate| it.throttle = rate),
    },
    PlanOption {
        name: "max-bytes",
        takes: Takes::One("SIZE"),
        heading: Heading::HowMuch,
        help: "Copy at most this much, such as 2TB",
        scope: Scope::Rebalances,
        is_limit: false,
        unused_by: &[COPIES_NOTHING, MOVES_NOTHING],
        get: |it| typed(it.max_bytes.map(|most| format!("{}B", most.0))),
        set: |it, values| values[0].parse().map(|most| it.max_bytes = Some(most)),
    },
    PlanOption {
        name: "max-moves",
        takes: Takes::One("N"),
        heading: Heading::HowMuch,
        help: "Move at most this many replicas",
        scope: Scope::Rebalances,
        is_limit: false,
        unused_by: &[COPIES_NOTHING, MOVES_NOTHING],
        get: |it| typed(it.max_moves),
        set: |it, values| parse_count(&values[0]).map(|most| it.max_moves = Some(most)),
    },
];

impl PlanOption {
    pub fn named(name: &str) -> Option<&'static Self> {
        PLAN_OPTIONS.iter().find(|option| option.name == name)
    }

    pub fn why_unused_by(&self, kind: PlanKind) -> Option<&'static str> {
        let kind = if kind.only_reorders() { Leaders } else { kind };
        self.unused_by.iter().find_map(|&(other, why)| (other == kind).then_some(why))
    }

    /// The flag once for each of its values, not yet quoted for a shell.
    pub fn words(&self, options: &Options) -> Vec<Vec<String>> {
        let flag = || format!("--{}", self.name);
        let spelled = |value: String| match self.takes {
            Takes::Nothing => vec![flag()],
            // On its own it would be read as a flag.
            _ if value.starts_with('-') => vec![format!("{}={value}", flag())],
            _ => vec![flag(), value],
        };
        (self.get)(options).into_iter().map(spelled).collect()
    }
}

impl Options {
    /// The defaults, with those of these limits that a plan of this kind goes by.
    pub fn limits_for(&self, kind: PlanKind) -> Self {
        let mut limits = Self::default();
        for option in PLAN_OPTIONS.iter().filter(|it| it.is_limit && it.why_unused_by(kind).is_none()) {
            let values = (option.get)(self);
            // Only a file that was edited by hand can hold a value that no flag takes.
            let _ = (!values.is_empty()).then(|| (option.set)(&mut limits, &values));
        }
        limits
    }

    /// The flags that give these options, less those that neither the defaults nor `configured` call for.
    pub fn flags(&self, configured: &Self) -> Vec<Vec<String>> {
        let is_implied = |it: &PlanOption| [&Self::default(), configured].map(it.get) == [self, self].map(it.get);
        PLAN_OPTIONS.iter().filter(|option| !is_implied(option)).flat_map(|option| option.words(self)).collect()
    }
}

pub fn parse_glob(input: &str) -> Result<String, BadValue> {
    let fault = |_| BadValue::new(input, "is not a pattern", "a glob with its brackets closed, such as 'logs-*'");
    globset::Glob::new(input).map(|_| input.to_owned()).map_err(fault)
}

pub fn parse_broker_id(input: &str) -> Result<BrokerId, BadValue> {
    BrokerId::parse(input).ok_or_else(|| BadValue::new(input, "is not a broker id", "its number, such as 3"))
}

pub fn parse_broker_ids(input: &str) -> Result<Vec<BrokerId>, BadValue> {
    items(input, |_, _| true).into_iter().map(parse_broker_id).collect()
}

/// A list's items, of which there is at least one. `ends` is given the item before a comma, and all after it.
fn items(list: &str, ends: impl Fn(&str, &str) -> bool) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (at, _) in list.match_indices(',') {
        if ends(&list[start..at], &list[at + 1..]) {
            items.push(list[start..at].trim());
            start = at + 1;
        }
    }
    items.push(list[start..].trim());
    items.retain(|item| !item.is_empty());
    if items.is_empty() { vec![list] } else { items }
}

pub fn parse_site(input: &str) -> Result<Site, BadValue> {
    match input.split_once(':') {
        None => Ok(Site { broker: parse_broker_id(input)?, log_dir: None }),
        Some((_, "")) => Err(BadValue::new(input, "names no log dir", "a broker, such as 3, or 3:/data/1")),
        Some((broker, path)) => Ok(Site { broker: parse_broker_id(broker)?, log_dir: Some(LogDir::from(path)) }),
    }
}

fn parse_span(input: &str, fault: &'static str) -> Result<u64, BadValue> {
    match parse_duration(input)? {
        time if time.as_secs() > 0 && time <= LONGEST_FORECAST => Ok(time.as_secs()),
        _ => Err(BadValue::new(input, fault, "a time from 1s to 365d, such as 24h")),
    }
}

fn globs(values: &[String]) -> Result<Vec<String>, BadValue> {
    // No topic's name holds a comma, so only one inside brackets is part of a pattern.
    let is_closed = |item: &str, _: &str| item.matches(['{', '[']).count() <= item.matches(['}', ']']).count();
    values.iter().flat_map(|list| items(list, is_closed)).map(parse_glob).collect()
}

fn typed(values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

fn turn_on(switch: &mut bool) -> Result<(), BadValue> {
    *switch = true;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_option_prints_values_that_set_it_again() {
        for option in PLAN_OPTIONS {
            let value = match option.takes {
                Takes::One("DURATION") => "90m",
                Takes::One("SIZE" | "RATE") => "3MiB",
                _ => "7",
            };
            let value = if option.takes == Takes::One("RATE") { format!("{value}/s") } else { value.to_owned() };
            let (mut given, mut again) = (Options::default(), Options::default());
            (option.set)(&mut given, &[value]).unwrap();
            (option.set)(&mut again, &(option.get)(&given)).unwrap();
            assert!(given == again && given != Options::default(), "{}", option.name);
            assert_eq!(given.flags(&Options::default()), option.words(&given));
        }
    }
}
