//! The flags of `run` and `serve`, and the policy that they set.

use std::time::Duration;

use ballast_autopilot::{Policy, Window, Windows};
use ballast_formats::units::{BadValue, parse_duration};
use ballast_model::{Bytes, Options, Percent, Retention, RetentionLimit, parse_glob};
use ballast_render::CommandFlags;
use ballast_runner::{Driver, Monitor, PassReport, PassSettings, Runner, Service};
use ballast_telemetry::LogFormat;
use jiff::tz::TimeZone;
use tracing::{info, warn};

use super::live::{LiveFlags, open};
use super::options::OptionFlags;
use super::pace::PaceFlags;
use super::retention::{size_limit, time_limit};
use super::webhook::WebhookFlag;
use crate::exit::{Exit, Failure, Result};
use crate::output;
use crate::terminal::signals;

#[derive(Debug, clap::Args)]
#[command(mut_arg("throttle", |flag| flag.help("The copy rate of each broker that has none already [default: 50MiB/s]")))]
pub(crate) struct PassFlags {
    /// Carry the plans out, instead of only reporting them; needs --state-dir
    #[arg(long)]
    pub apply: bool,

    /// Only report, even if the configuration says to apply
    #[arg(long, conflicts_with = "apply")]
    dry_run: bool,

    /// Let an emergency delete old records of the topics in --cut-topic, for good
    #[arg(long)]
    allow_deleting_data: bool,

    #[command(flatten)]
    pub live: LiveFlags,

    #[command(flatten)]
    pub schedule: ScheduleFlags,

    #[command(flatten)]
    options: OptionFlags,

    #[command(flatten)]
    cuts: CutFlags,

    #[command(flatten)]
    pub pace: PaceFlags,

    #[command(flatten)]
    webhook: WebhookFlag,

    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "text|json", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ScheduleFlags {
    /// Rebalance once a disk is this many points outside the band [default: 5]
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    trigger: Option<Percent>,

    /// Relieve a disk this full at once, even outside the windows [default: 85]
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    emergency: Option<Percent>,

    /// Also relieve a disk that will be full within this time, by moves alone; 0s turns it off [default: 6h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    emergency_within: Option<Duration>,

    /// When a rebalance may start, such as "Mon-Fri 22:00-06:00"; may be repeated [default: any time]
    #[arg(long, value_name = "[DAYS] [HH:MM-HH:MM]")]
    window: Vec<Window>,

    /// The time zone of the windows, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "NAME", value_parser = time_zone)]
    time_zone: Option<TimeZone>,

    /// Let rebalances copy at most this much in any 24 hours; --max-bytes limits each one
    #[arg(long, value_name = "SIZE")]
    max_bytes_per_day: Option<Bytes>,

    /// How long a broker or log dir must be down before its replicas are replaced [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    dead_after: Option<Duration>,

    /// How long to start nothing after a broker has come up [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    calm_after_restart: Option<Duration>,

    /// How long a partition that has moved stays where it is [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    cool_down: Option<Duration>,

    /// With --traffic, average rates over this long, and go by those that last for three such periods [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = super::positive_duration)]
    traffic_period: Option<Duration>,

    /// Also repair followers that are alive but not catching up
    #[arg(long)]
    repair_stuck: bool,

    /// How long to keep the records of passes and runs
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = parse_duration)]
    keep_history: Duration,
}

#[derive(Debug, clap::Args)]
struct CutFlags {
    /// Cut the topics that match in an emergency that no move relieves; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    cut_topic: Vec<String>,

    /// Keep at least the records younger than this, such as 12h
    #[arg(long, value_name = "DURATION", value_parser = time_limit, conflicts_with = "cut_keep_size")]
    cut_keep_time: Option<RetentionLimit>,

    /// Keep at least this much of each partition, such as 50GiB
    #[arg(long, value_name = "SIZE", value_parser = size_limit)]
    cut_keep_size: Option<RetentionLimit>,
}

impl PassFlags {
    /// Starts the log and catches signals too.
    pub(crate) fn service(&self) -> Result<Service> {
        let (policy, applies) = (self.policy()?, self.apply);
        self.log_format.install();
        if !applies {
            info!("only planning and reporting; set apply in the configuration, or give --apply, to carry plans out");
        } else if self.lacks_consent_to_cut() {
            warn!("no records will be deleted, since cut-topic needs --allow-deleting-data on the command line too");
        }
        let monitor = Monitor::new(applies, &self.live.agents.access(&self.live.connection).settings()?);
        let settings =
            PassSettings { policy, applies, limits: self.pace.limits(), keep_history: self.schedule.keep_history };
        Ok(Service { settings, monitor, stop: signals::for_a_service()? })
    }

    /// A cluster that does not answer makes a pass that failed. Only bad input is an error.
    pub(crate) fn open(&self, service: &Service) -> Result<std::result::Result<Runner, PassReport>> {
        let LiveFlags { connection, agents, state } = &self.live;
        let connect = || {
            open(connection, agents, state, (output::no_bar, ballast_runner::log_news), || self.command_flags(service))
        };
        match self.webhook.add_to(Driver::Passes, connect) {
            Err(failure) if failure.exit != Exit::BadInput => {
                Ok(Err(service.miss(failure.message, state.root().ok().as_deref())))
            }
            runner => runner.map(Ok),
        }
    }

    pub(crate) fn command_flags(&self, service: &Service) -> CommandFlags {
        self.live.command_flags_for_log().with_limits_of(&service.settings.policy.options)
    }

    fn policy(&self) -> Result<Policy> {
        let (flags, defaults) = (&self.schedule, Policy::default());
        if self.apply && !self.live.state.is_named() {
            return Err(Failure::bad_input(
                "--apply needs a state dir that outlives this process and that `ballast cancel` can find; \
                 give --state-dir DIR, or state-dir in the configuration",
            ));
        }
        let trigger = flags.trigger.unwrap_or(defaults.trigger);
        if trigger.0 < 1.0 {
            return Err(Failure::bad_input(format!(
                "a --trigger of {} would start a rebalance as soon as the last one had ended; write 1 or more",
                trigger.0
            )));
        }
        Ok(Policy {
            options: self.options.over(Options::default())?,
            repairs_stuck: flags.repair_stuck,
            trigger,
            emergency: flags.emergency.unwrap_or(defaults.emergency),
            emergency_within: flags.emergency_within.unwrap_or(defaults.emergency_within),
            windows: Windows {
                windows: flags.window.clone(),
                time_zone: flags.time_zone.clone().unwrap_or(defaults.windows.time_zone),
            },
            bytes_per_day: flags.max_bytes_per_day,
            dead_after: flags.dead_after.unwrap_or(defaults.dead_after),
            calm_after_restart: flags.calm_after_restart.unwrap_or(defaults.calm_after_restart),
            cool_down: flags.cool_down.unwrap_or(defaults.cool_down),
            traffic_period: flags.traffic_period.unwrap_or(defaults.traffic_period),
            cuts: self.cuts.resolve()?.filter(|_| !self.lacks_consent_to_cut()),
        })
    }

    /// Naming topics is not consent to delete their records. A pass that only reports needs none.
    pub(crate) fn lacks_consent_to_cut(&self) -> bool {
        self.apply && !self.allow_deleting_data && !self.cuts.cut_topic.is_empty()
    }
}

impl CutFlags {
    fn resolve(&self) -> Result<Option<Retention>> {
        match self.cut_keep_time.or(self.cut_keep_size) {
            _ if self.cut_topic.is_empty() => Ok(None),
            Some(limit) => {
                Ok(Some(Retention { limit, topics: self.cut_topic.clone(), ignore_groups: vec![], by_config: false }))
            }
            None => Err(Failure::bad_input(
                "--cut-topic needs a limit; add --cut-keep-time DURATION or --cut-keep-size SIZE",
            )),
        }
    }
}

fn time_zone(name: &str) -> std::result::Result<TimeZone, BadValue> {
    let form = "one such as Europe/Berlin, and see that tzdata is installed";
    TimeZone::get(name).map_err(|_| BadValue::new(name, "is not a time zone known here", form))
}
