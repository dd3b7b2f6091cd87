//! What a cluster can lose, what it can do without, and how long its disks last. Arithmetic picks what to try, and the
//! planner and the checker give the answer.

mod losses;
mod outlook;
mod retirement;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{panic, thread};

use ballast_check::{DiskOutcome, Standing, Verdict};
use ballast_model::{Broker, BrokerId, Goal, Options, Percent, Plan, Site, Snapshot};
use ballast_planner::PlanError;

pub use self::losses::{Busiest, Loss, RepairOutcome};
pub use self::outlook::{Addition, LastingPlan, NoOutlook, Outlook, Trend};
pub use self::retirement::{Drain, NoDrain, Retirement};
use crate::Outage;
use crate::trial::USUAL_MAX_USED;

/// About how long it takes to order brokers, and to get them.
const USUAL_HORIZON: Duration = Duration::from_secs(90 * 24 * 60 * 60);
/// Besides the repairs, for the progress bar.
const USUAL_FURTHER_PLANS: usize = 3;

#[derive(Debug)]
pub struct Capacity {
    pub max_used: Percent,
    pub hard_limit: Percent,
    /// What is broken already, which every loss comes on top of.
    pub outage: Outage,
    /// One for each rack that has a live broker, by name, and then the worst single broker.
    pub losses: Vec<Loss>,
    pub retirement: Retirement,
    pub outlook: Result<Outlook, NoOutlook>,
    pub caveats: Vec<Caveat>,
}

/// What the answers could not take into account.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caveat {
    NoRacks,
    WithoutRack(Vec<BrokerId>),
    UnknownSizes(Vec<BrokerId>),
    UnknownMinIsr {
        topics: usize,
    },
    /// These hold replicas of topics that the login cannot see.
    HiddenTopics(Vec<BrokerId>),
    MovesTakenAsDone {
        partitions: usize,
    },
    SharedFilesystems(Vec<BrokerId>),
    KeptEmpty(Vec<Site>),
}

/// What every question is asked with.
struct Inquiry<'a> {
    options: &'a Options,
    max_used: Percent,
    /// The live brokers with a disk of unknown size.
    unsized_brokers: Vec<BrokerId>,
    on_plan: &'a (dyn Fn() + Sync),
}

impl Capacity {
    /// The goal of `options` is the level for retiring brokers, if it is a ceiling, and their horizon is how long the
    /// disks should last. `progress` is told how many plans are made, and about how many there will be.
    pub fn of(
        snapshot: &Snapshot,
        options: &Options,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Self, PlanError> {
        let max_used = match options.goal {
            Goal::MaxUsed(most) => most,
            Goal::Tolerance(_) => Percent(USUAL_MAX_USED.min(options.hard_limit.0)),
        };
        if let Some(&unknown) = options.exclude_brokers.iter().find(|&&id| snapshot.broker(id).is_none()) {
            return Err(PlanError::UnknownBroker(unknown));
        }
        let racks = live_racks(snapshot);
        let (made, expected) = (AtomicUsize::new(0), racks.len() + losses::BROKERS_PLANNED + USUAL_FURTHER_PLANS);
        let on_plan = || {
            let made = made.fetch_add(1, Ordering::Relaxed) + 1;
            progress(made, expected.max(made + 1));
        };
        let today = Options { horizon_seconds: None, ..options.clone() };
        let unsized_brokers =
            live_ids(snapshot, |broker| !options.exclude_brokers.contains(&broker.id) && is_unsized(broker));
        let inquiry = Inquiry { options: &today, max_used, unsized_brokers, on_plan: &on_plan };
        let outage = Outage::of(snapshot);
        let (losses, retirement, outlook) = thread::scope(|scope| {
            let losses = scope.spawn(|| inquiry.losses(snapshot, &racks));
            let retirement = inquiry.retirement(snapshot, &outage);
            let outlook = inquiry.outlook(snapshot, options.horizon().unwrap_or(USUAL_HORIZON));
            (losses.join().unwrap_or_else(|cause| panic::resume_unwind(cause)), retirement, outlook)
        });
        Ok(Self {
            max_used,
            hard_limit: options.hard_limit,
            losses: losses?,
            retirement: retirement?,
            outlook,
            caveats: inquiry.caveats(snapshot, &racks),
            outage,
        })
    }
}

impl Inquiry<'_> {
    fn check(&self, snapshot: &Snapshot, plan: &Plan) -> Verdict {
        let verdict = ballast_check::check(snapshot, plan, plan.info.as_ref().map_or(self.options, |it| &it.options));
        (self.on_plan)();
        verdict
    }

    fn caveats(&self, snapshot: &Snapshot, racks: &BTreeMap<&str, Vec<BrokerId>>) -> Vec<Caveat> {
        let some = |ids: Vec<BrokerId>| (!ids.is_empty()).then_some(ids);
        let topics = snapshot.topics.iter().filter(|topic| topic.min_isr.is_none()).count();
        let partitions = snapshot.partitions().filter(|(_, partition)| partition.is_moving()).count();
        let sharing = live_ids(snapshot, |broker| broker.disks.iter().any(|disk| !disk.shared_with.is_empty()));
        let caveats = [
            racks.is_empty().then_some(Caveat::NoRacks),
            some(snapshot.brokers_without_a_rack()).map(Caveat::WithoutRack),
            some(self.unsized_brokers.clone()).map(Caveat::UnknownSizes),
            (topics > 0).then_some(Caveat::UnknownMinIsr { topics }),
            some(live_ids(snapshot, Broker::holds_hidden_topics)).map(Caveat::HiddenTopics),
            (partitions > 0).then_some(Caveat::MovesTakenAsDone { partitions }),
            some(sharing).map(Caveat::SharedFilesystems),
            Some(self.options.keep_empty.clone()).filter(|sites| !sites.is_empty()).map(Caveat::KeptEmpty),
        ];
        caveats.into_iter().flatten().collect()
    }
}

fn live_ids(snapshot: &Snapshot, test: impl Fn(&Broker) -> bool) -> Vec<BrokerId> {
    snapshot.brokers.iter().filter(|broker| broker.alive && test(broker)).map(|broker| broker.id).collect()
}

fn live_racks(snapshot: &Snapshot) -> BTreeMap<&str, Vec<BrokerId>> {
    let mut racks = BTreeMap::<_, Vec<_>>::new();
    for broker in snapshot.brokers.iter().filter(|broker| broker.alive) {
        broker.rack.iter().for_each(|rack| racks.entry(rack.as_str()).or_default().push(broker.id));
    }
    racks
}

fn is_unsized(broker: &Broker) -> bool {
    let mut online = broker.disks.iter().filter(|disk| !disk.is_offline());
    broker.disks.is_empty() || online.any(|disk| disk.capacity_bytes.is_none() || disk.used_bytes.is_none())
}

/// Of the disks that are neither excluded nor drained, once the plan has run.
fn fullest(verdict: &Verdict) -> Option<Percent> {
    let counted = verdict.disks.iter().filter(|disk| disk.standing != Standing::Excluded);
    let used = |disk: &DiskOutcome| disk.after_bytes.percent_of(disk.capacity_bytes).0;
    counted.map(used).reduce(f64::max).map(Percent)
}
