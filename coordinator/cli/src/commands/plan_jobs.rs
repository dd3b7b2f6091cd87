//! `ballast plan repair`, `drain`, `replication` and `leaders`: the plans whose goal is not the band.

use ballast_model::{LogDir, Options, Site, Snapshot};
use ballast_planner::Repair;

use super::plan::PlanFlags;
use crate::exit::{Exit, Failure, Result};
use crate::flags::{StuckFlags, broker_id, count};

/// Flags that a job has no use for, and why. They are still parsed, so that the error can say so.
struct Unused(&'static [(&'static [&'static str], &'static str)]);

const RETENTION: &[&str] =
    &["--retention-topic", "--retention-time", "--retention-size", "--ignore-group", "--retention-by-config"];
const TOPICS: &[&str] = &["--include-topic", "--exclude-topic"];
const COPYING: &[&str] = &[
    "--tolerance",
    "--max-used",
    "--hard-limit",
    "--horizon",
    "--same-rack",
    "--max-bytes",
    "--max-moves",
    "--throttle",
];

const BY_REPAIR: Unused = Unused(&[
    (RETENTION, "a repair deletes no records"),
    (&["--horizon"], "a lost replica is replaced wherever there is room today"),
    (&["--move-leaders"], "a repair moves whichever replicas it must"),
]);
const BY_DRAIN: Unused =
    Unused(&[(TOPICS, "a drain takes every topic"), (&["--move-leaders"], "a drain always moves leaders")]);
const BY_REPLICATION: Unused = Unused(&[
    (RETENTION, "a change of replication factor deletes no records"),
    (TOPICS, "a change of replication factor is for the one topic named"),
    (&["--same-rack", "--move-leaders"], "a change of replication factor only adds or drops replicas"),
]);
const BY_LEADERS: Unused = Unused(&[
    (RETENTION, "evening out leaders deletes no records"),
    (COPYING, "evening out leaders copies nothing"),
    (&["--move-leaders", "--split-waves"], "evening out leaders only reorders replicas"),
]);

impl Unused {
    fn why(&self, flag: &str) -> Option<&'static str> {
        self.0.iter().find_map(|(flags, why)| flags.contains(&flag).then_some(*why))
    }

    fn hide(&self, flag: clap::Arg) -> clap::Arg {
        let is_unused = flag.get_long().is_some_and(|long| self.why(&format!("--{long}")).is_some());
        if is_unused { flag.hide(true) } else { flag }
    }

    fn options(&self, flags: &PlanFlags) -> Result<Options> {
        match flags.given().find_map(|flag| Some((flag, self.why(flag)?))) {
            Some((flag, why)) => Err(Failure::bad_input(format!("{flag} does not apply, since {why}; leave it out"))),
            None => flags.resolve(),
        }
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| BY_REPAIR.hide(flag))]
pub(super) struct PlanRepair {
    /// Go ahead even if more than a third of the brokers, or a whole rack, are down
    #[arg(long)]
    force: bool,

    /// Also spread out the replicas that share a rack, as after a rack has come back
    #[arg(long, conflicts_with = "same_rack")]
    racks: bool,

    #[command(flatten)]
    stuck: StuckFlags,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanRepair {
    pub(super) fn run(&self) -> Result<Exit> {
        let scope = Repair { force: self.force, racks: self.racks, stuck: self.stuck.stuck };
        let options = Options { spread_racks: self.racks, ..BY_REPAIR.options(&self.flags)? };
        self.flags.plan_watching(self.stuck.watch(), &options, |snapshot, options| {
            ballast_planner::repair(snapshot, options, scope)
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| BY_DRAIN.hide(flag))]
pub(super) struct PlanDrain {
    /// The brokers to empty, such as 3 or 3,4, or single log dirs, such as 3:/data/1
    #[arg(value_name = "ID[:LOG_DIR]", required = true, value_parser = SiteList::parse)]
    sites: Vec<SiteList>,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanDrain {
    pub(super) fn run(&self) -> Result<Exit> {
        let options = BY_DRAIN.options(&self.flags)?;
        let mut brokers = self.sites.iter().flat_map(|list| &list.sites).map(|site| site.broker);
        if let Some(broker) = brokers.find(|broker| options.exclude_brokers.contains(broker)) {
            return Err(Failure::bad_input(format!(
                "broker {broker} cannot be both drained and excluded; take it out of --exclude-broker"
            )));
        }
        self.flags.plan_by(&options, |snapshot, options| {
            let mut options = options.clone();
            for site in self.sites.iter().flat_map(|list| list.sites_in(snapshot)) {
                if !options.drain.contains(site) {
                    options.drain.push(site.clone());
                }
            }
            ballast_planner::drain(snapshot, &options)
        })
    }
}

/// One word of the command line, such as `3`, `3,4` or `3:/data/1,4:/data/1`.
#[derive(Debug, Clone)]
struct SiteList {
    sites: Vec<Site>,
    /// The word as one log dir, whose name may hold commas.
    whole: Option<Site>,
}

impl SiteList {
    fn parse(input: &str) -> std::result::Result<Self, String> {
        let mut words: Vec<String> = Vec::new();
        for piece in input.split(',').filter(|piece| !piece.is_empty()) {
            let starts_with_broker = piece.split(':').next().is_some_and(|id| broker_id(id).is_ok());
            match words.last_mut().filter(|last| last.contains(':') && !starts_with_broker) {
                Some(log_dir) => *log_dir += &format!(",{piece}"),
                None => words.push(piece.to_owned()),
            }
        }
        let sites = match words.is_empty() {
            true => vec![site(input)?],
            false => words.iter().map(|word| site(word)).collect::<std::result::Result<_, _>>()?,
        };
        Ok(Self { sites, whole: site(input).ok() })
    }

    /// Only the cluster can tell whether `3:/data,4` is one log dir, or a log dir and a broker.
    fn sites_in(&self, snapshot: &Snapshot) -> &[Site] {
        let disk = self.whole.as_ref().and_then(|it| snapshot.broker(it.broker)?.disk_of(it.log_dir.as_ref()?));
        if disk.is_some() { self.whole.as_slice() } else { &self.sites }
    }
}

fn site(input: &str) -> std::result::Result<Site, String> {
    match input.split_once(':') {
        None => Ok(Site { broker: broker_id(input)?, log_dir: None }),
        Some((_, "")) => Err(format!("{input:?} names no log dir; write a broker, such as 3, or 3:/data/1")),
        Some((broker, path)) => Ok(Site { broker: broker_id(broker)?, log_dir: Some(LogDir::from(path)) }),
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| BY_REPLICATION.hide(flag))]
pub(super) struct PlanReplication {
    /// The topic's exact name
    topic: String,

    /// How many replicas each of its partitions should have
    #[arg(value_name = "N", value_parser = count, allow_negative_numbers = true)]
    factor: usize,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanReplication {
    pub(super) fn run(&self) -> Result<Exit> {
        self.flags.plan_by(&BY_REPLICATION.options(&self.flags)?, |snapshot, options| {
            ballast_planner::replication(snapshot, options, &self.topic, self.factor)
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| BY_LEADERS.hide(flag))]
pub(super) struct PlanLeaders {
    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanLeaders {
    pub(super) fn run(&self) -> Result<Exit> {
        self.flags.plan_by(&BY_LEADERS.options(&self.flags)?, ballast_planner::even_leaders)
    }
}
