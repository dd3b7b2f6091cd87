//! The flags that set a plan's goal and limits. One that is not given leaves the default, or what a plan stores.

use ballast_model::{Goal, Heading, Options, PLAN_OPTIONS, Percent, PlanKind, PlanOption, Scope, Snapshot, Takes};
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::exit::{Failure, Result};

/// Each option that was given, with its values.
#[derive(Debug)]
pub(crate) struct OptionFlags<const SET: u8 = ALL>(Vec<(&'static str, Vec<String>)>);

const ALL: u8 = 0;
const FOR_STATUS: u8 = 1;
const FOR_SNAPSHOT: u8 = 2;
const FOR_CAPACITY: u8 = 3;

/// Only those that disks and traffic are judged by.
pub(crate) type GoalFlags = OptionFlags<FOR_STATUS>;
/// Only those that say what Kafka is asked.
pub(crate) type RateFlags = OptionFlags<FOR_SNAPSHOT>;
/// Only those that bear on every plan that `capacity` tries.
pub(crate) type CapacityFlags = OptionFlags<FOR_CAPACITY>;

impl<const SET: u8> OptionFlags<SET> {
    fn options() -> impl Iterator<Item = &'static PlanOption> {
        PLAN_OPTIONS.iter().filter(|it| match (SET, it.heading) {
            (ALL, _) | (FOR_STATUS, Heading::Traffic) => true,
            (FOR_CAPACITY, Heading::Goal) => it.name != "tolerance",
            (FOR_CAPACITY, Heading::WhatMayMove | Heading::HowMuch) => {
                it.is_limit && it.why_unused_by(PlanKind::Drain).is_none()
            }
            (FOR_STATUS, Heading::Goal) => it.scope == Scope::NewPlansAndForeignFiles,
            (_, heading) => heading == Heading::Traffic && it.name != "traffic-tolerance",
        })
    }

    fn flag(option: &'static PlanOption) -> Arg {
        match option.name {
            "tolerance" => flag(option).conflicts_with("max-used"),
            "max-used" if SET == FOR_CAPACITY => {
                flag(option).help("Retire brokers only while no disk passes this percentage [default: 80]")
            }
            "horizon" if SET == FOR_CAPACITY => {
                flag(option).help("Say what to add for the disks to last this long; needs agents [default: 90d]")
            }
            "traffic" if SET != ALL => flag(option).help("Also ask Kafka for write and read rates"),
            _ => flag(option),
        }
    }

    pub(crate) fn given(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|&(name, _)| name)
    }

    pub(crate) fn over(&self, mut options: Options) -> Result<Options> {
        for (option, values) in self.0.iter().filter_map(|(name, values)| Some((PlanOption::named(name)?, values))) {
            (option.set)(&mut options, values).map_err(Failure::bad_input)?;
        }
        match options.goal {
            Goal::MaxUsed(Percent(most)) if most > options.hard_limit.0 => Err(Failure::bad_input(format!(
                "--max-used {most} is above the hard limit of {}; lower it, or give --hard-limit {most}",
                options.hard_limit.0
            ))),
            _ => Ok(options),
        }
    }

    pub(crate) fn require_rates(&self, snapshot: &Snapshot) -> Result<()> {
        if !self.given().any(|name| name == "horizon") || ballast_check::has_rates(snapshot) {
            return Ok(());
        }
        Err(Failure::bad_input(
            "--horizon needs write rates, and no partition has one; only the agents measure them, so run \
             `ballast-agent serve` on the brokers, without --rate-window off, and look again, or leave --horizon out",
        ))
    }
}

fn flag(option: &'static PlanOption) -> Arg {
    let flag = Arg::new(option.name).long(option.name).help(option.help);
    let (action, value_name) = match option.takes {
        Takes::Nothing => return flag.action(ArgAction::SetTrue),
        Takes::One(value_name) => (ArgAction::Set, value_name),
        Takes::Several(value_name) => (ArgAction::Append, value_name),
    };
    let checked = |text: &str| (option.set)(&mut Options::default(), &[text.to_owned()]).map(|()| text.to_owned());
    // So that `-5` and `-1h` get the value's own error, and are not taken for flags.
    let flag =
        flag.allow_negative_numbers(true).allow_hyphen_values(matches!(value_name, "DURATION" | "SIZE" | "RATE"));
    flag.action(action).value_name(value_name).value_parser(checked)
}

impl<const SET: u8> clap::Args for OptionFlags<SET> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::options().map(Self::flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const SET: u8> clap::FromArgMatches for OptionFlags<SET> {
    fn from_arg_matches(line: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let values = |option: &PlanOption| match option.takes {
            Takes::Nothing => line.get_flag(option.name).then(|| vec![String::new()]),
            _ => Some(line.get_many(option.name)?.cloned().collect()),
        };
        Ok(Self(Self::options().filter_map(|option| Some((option.name, values(option)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, line: &ArgMatches) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(line).map(|flags| *self = flags)
    }
}
