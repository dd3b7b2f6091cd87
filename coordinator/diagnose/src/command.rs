//! A `ballast plan` command that advice may name.

use ballast_formats::text::shell_word;
use ballast_model::{BrokerId, Fix, NewBroker, Options, Plan, PlanKind, Site, Snapshot};
use ballast_planner::{PlanError, Repair};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Job {
    Rebalance,
    Repair { force: bool },
    SpreadRacks,
    Replication { topic: String, factor: usize },
    Leaders,
    Drain(Vec<BrokerId>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlanCommand {
    pub job: Job,
    /// Only those that the job takes.
    pub options: Options,
    /// With any, the plan is only shown.
    pub added: Vec<NewBroker>,
}

impl Job {
    /// Those of a rebalance's options that this job goes by.
    fn takes(&self, options: &Options) -> Options {
        match self {
            Self::Rebalance => Options { retention: None, ..options.clone() },
            Self::Repair { .. } => options.limits_for(PlanKind::Repair),
            Self::SpreadRacks => {
                Options { same_rack: false, spread_racks: true, ..options.limits_for(PlanKind::Repair) }
            }
            Self::Replication { .. } => options.limits_for(PlanKind::Replication),
            Self::Leaders => options.limits_for(PlanKind::Leaders),
            Self::Drain(brokers) => {
                let drain = brokers.iter().map(|&broker| Site { broker, log_dir: None }).collect();
                // A configured --max-used would be refused beside a lower hard limit.
                Options { drain, goal: options.goal, ..options.limits_for(PlanKind::Drain) }
            }
        }
    }

    fn words(&self) -> Vec<String> {
        let words: &[&str] = match self {
            Self::Rebalance => &[],
            Self::Repair { force: false } => &["repair"],
            Self::Repair { force: true } => &["repair", "--force"],
            Self::SpreadRacks => &["repair", "--racks"],
            Self::Replication { topic, factor } => &["replication", topic, &factor.to_string()],
            Self::Leaders => &["leaders"],
            Self::Drain(brokers) => &["drain", &BrokerId::list(brokers)],
        };
        words.iter().map(|&word| word.to_owned()).collect()
    }
}

impl PlanCommand {
    pub fn new(job: Job, options: &Options) -> Self {
        Self { options: job.takes(options), job, added: Vec::new() }
    }

    /// The rebalance that a plan's fix was tried with. None where that one cuts retention too.
    pub fn for_fix(plan: &Plan, fix: Fix) -> Option<Self> {
        let options = &plan.info.as_ref()?.options;
        let horizon_seconds = plan.summary()?.asked_horizon_seconds.or(options.horizon_seconds);
        (options.retention.is_none() || plan.kind() == Some(PlanKind::Trim))
            .then(|| Self::new(Job::Rebalance, &fix.flags.over(&Options { horizon_seconds, ..options.clone() })))
    }

    /// The plan that running it makes. The snapshot must have the added brokers already.
    pub fn plan(&self, snapshot: &Snapshot) -> Result<Plan, PlanError> {
        let options = &self.options;
        match self.job {
            Job::Rebalance => ballast_planner::rebalance(snapshot, options),
            Job::Repair { force } => ballast_planner::repair(snapshot, options, Repair { force, ..Repair::default() }),
            Job::SpreadRacks => ballast_planner::repair(snapshot, options, Repair { racks: true, ..Repair::default() }),
            Job::Replication { ref topic, factor } => ballast_planner::replication(snapshot, options, topic, factor),
            Job::Leaders => ballast_planner::even_leaders(snapshot, options),
            Job::Drain(_) => ballast_planner::drain(snapshot, options),
        }
    }

    /// For a shell. `source` is the flags that reach the cluster, quoted already.
    pub fn line(&self, configured: &Options, source: &str) -> String {
        // No flag takes a configured horizon back.
        let drops_horizon = self.job.takes(configured).horizon_seconds.is_some() && self.options.horizon().is_none();
        let program = if drops_horizon { "BALLAST_HORIZON= ballast plan" } else { "ballast plan" };
        let words: Vec<_> = self.words(configured).iter().map(|word| shell_word(word)).collect();
        [program, &words.join(" "), source, if self.added.is_empty() { "-o plan.json" } else { "" }]
            .into_iter()
            .filter(|it| !it.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// With every option spelled out, for a message whose printer adds the flags that reach the cluster.
    pub fn bare_line(&self) -> String {
        let words = self.words(&Options::default());
        ["ballast plan".to_owned()]
            .into_iter()
            .chain(words.iter().map(|it| shell_word(it)))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The job, and each option that is not the default or not as `configured`.
    fn words(&self, configured: &Options) -> Vec<String> {
        let added = self.added.iter().flat_map(|broker| ["--add-broker".to_owned(), broker.to_string()]).collect();
        [self.job.words(), added, self.options.flags(&self.job.takes(configured)).concat()].concat()
    }
}
