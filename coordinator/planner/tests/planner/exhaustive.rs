//! Compares plans for tiny clusters with the best of all plans that the checker accepts.

use ballast_check::{Rule, Verdict, check};
use ballast_model::{
    Band, Bytes, DiskIndex, DiskTable, Options, Partition, Plan, Reassignment, Snapshot, TopicPartition,
};
use fastrand::Rng;

use crate::random;
use crate::support::{Outcome, harm, loses_named_rack, rebalance, seeds};

/// The most placements that are listed for one cluster, which takes a moment in a debug build.
const MOST_PLACEMENTS: usize = 20_000;
/// The search is a heuristic, and it declines on purpose to copy hundreds of bytes for each one that it would bring
/// into the band. `--nocapture` shows every miss.
const MOST_PERCENT_MISSED: usize = 3;

/// The bytes above the hard limit, those outside the band and those copied, in the order in which they matter.
type Score = (Bytes, Bytes, Bytes);

/// One way to place one partition.
struct Choice {
    /// None if it stays as it is.
    entry: Option<Reassignment>,
    /// Each move's source and target.
    moves: Vec<(DiskIndex, DiskIndex)>,
    size: Bytes,
}

/// Every way to pick one of each count.
fn combinations(counts: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    counts.fold(vec![Vec::new()], |heads, count| {
        heads.iter().flat_map(|head| (0..count).map(move |next| [head, &[next][..]].concat())).collect()
    })
}

struct Search<'a> {
    snapshot: &'a Snapshot,
    options: &'a Options,
    table: DiskTable<'a>,
    band: Band,
}

impl Search<'_> {
    fn judge(&self, waves: Vec<Vec<Reassignment>>) -> Verdict {
        check(self.snapshot, &Plan { waves, info: None }, self.options)
    }

    /// The placements of a partition that break no rule, leaving aside those that other moves can mend.
    fn choices(&self, name: &TopicPartition, partition: &Partition) -> Vec<Choice> {
        let homes: Vec<DiskIndex> =
            partition.replicas.iter().filter_map(|replica| self.table.holding(replica)).collect();
        let choice = |disks: Vec<usize>| {
            let places: Vec<_> = disks.iter().map(|&disk| self.table[DiskIndex(disk)].place()).collect();
            // A replica that lands on another's broker only reorders the list.
            let reorders = |(slot, place): (usize, &ballast_model::Place)| {
                partition.brokers().position(|broker| broker == place.broker).is_some_and(|other| other != slot)
            };
            let moves: Vec<_> =
                homes.iter().copied().zip(disks.into_iter().map(DiskIndex)).filter(|(from, to)| from != to).collect();
            let entry = Reassignment {
                name: name.clone(),
                replicas: places.iter().map(|place| place.broker).collect(),
                log_dirs: places.iter().map(|place| Some(place.log_dir.clone())).collect(),
            };
            let mendable = |rule| matches!(rule, Rule::HardLimit | Rule::TopicSpread);
            let legal = !places.iter().enumerate().any(reorders)
                && !loses_named_rack(self.snapshot, &entry)
                && self.judge(vec![vec![entry.clone()]]).findings.iter().all(|finding| mendable(finding.rule));
            let size = partition.copy_bytes()?;
            legal.then(|| Choice { entry: (!moves.is_empty()).then_some(entry), moves, size })
        };
        combinations(homes.iter().map(|_| self.table.iter().len())).into_iter().filter_map(choice).collect()
    }

    fn score(&self, choices: &[&Choice]) -> Score {
        let moves = || choices.iter().flat_map(|choice| choice.moves.iter().map(|&(from, to)| (from, to, choice.size)));
        let mut score = (Bytes::ZERO, Bytes::ZERO, moves().map(|(.., size)| size).sum());
        for (disk, load) in self.table.counted(self.options) {
            let gained: Bytes = moves().filter(|&(_, to, _)| to == disk).map(|(.., size)| size).sum();
            let lost: Bytes = moves().filter(|&(from, ..)| from == disk).map(|(.., size)| size).sum();
            let used = (load.used + gained).saturating_sub(lost);
            score.0 += used.saturating_sub(self.options.hard_limit.of(load.capacity));
            score.1 += self.band.above(load, used) + self.band.below(load, used);
        }
        score
    }

    /// Whether the checker accepts the entries in some order. One entry to a wave needs the least room.
    fn can_run(&self, started: &[Vec<Reassignment>], waiting: &[&Reassignment]) -> bool {
        let findings = self.judge(started.to_vec()).findings;
        if waiting.is_empty() || findings.iter().any(|finding| finding.rule == Rule::HardLimit) {
            return findings.is_empty();
        }
        (0..waiting.len()).any(|next| {
            let mut rest = waiting.to_vec();
            let wave = vec![rest.remove(next).clone()];
            self.can_run(&[started, &[wave]].concat(), &rest)
        })
    }

    /// None if there are too many placements to try.
    fn best(&self) -> Option<Score> {
        let choices: Vec<Vec<Choice>> = (self.snapshot.partitions())
            .map(|(topic, partition)| self.choices(&TopicPartition::new(&topic.name, partition.id), partition))
            .collect();
        if choices.iter().map(Vec::len).product::<usize>() > MOST_PLACEMENTS {
            return None;
        }
        let mut placements: Vec<Vec<&Choice>> = (combinations(choices.iter().map(Vec::len)).into_iter())
            .map(|picks| choices.iter().zip(picks).map(|(choices, pick)| &choices[pick]).collect())
            .collect();
        placements.sort_by_cached_key(|placement| self.score(placement));
        let runs = |placement: &&Vec<&Choice>| {
            self.can_run(&[], &placement.iter().filter_map(|choice| choice.entry.as_ref()).collect::<Vec<_>>())
        };
        Some(self.score(placements.iter().find(runs).expect("doing nothing breaks no rule")))
    }
}

fn case(seed: u64) -> (Snapshot, Options) {
    let mut rng = Rng::with_seed(seed);
    let (brokers, partitions) = (rng.usize(3..=4), rng.usize(5..=7));
    let snapshot = random::healthy(&mut rng, brokers, partitions, 2);
    (snapshot, Options { goal: random::goal(&mut rng), move_leaders: rng.bool(), ..Options::default() })
}

/// The planner's score and the best there is. None if the cluster is settled already, too large to search, or
/// must trade a named rack.
fn compare(seed: u64) -> Option<(Score, Score)> {
    let (snapshot, options) = &case(seed);
    let table = DiskTable::new(snapshot);
    let search = Search { snapshot, options, band: Band::new(&table, options), table };
    if search.judge(Vec::new()).is_settled() {
        return None;
    }
    let best = search.best()?;
    let Outcome { plan, verdict, .. } = rebalance(snapshot, options);
    if plan.reassignments().any(|entry| loses_named_rack(snapshot, entry)) {
        assert!(best.0 > Bytes::ZERO, "seed {seed}: a named rack was traded, though other moves would have done");
        return None;
    }
    let (above_limit, outside) = harm(snapshot, &verdict, options);
    Some(((above_limit, outside, verdict.copied_bytes), best))
}

fn describe_miss(seed: u64, planned: Score, best: Score) -> String {
    let shown = |(above_limit, outside, copied): Score| {
        format!("{above_limit} above the limit, {outside} outside, {copied} copied")
    };
    let (snapshot, options) = case(seed);
    let mut lines = vec![
        format!("seed {seed}: planned {}; best {}", shown(planned), shown(best)),
        format!("{:?}, move leaders: {}", options.goal, options.move_leaders),
    ];
    lines.extend(DiskTable::new(&snapshot).iter().filter_map(|(_, disk)| {
        Some(format!("{} in {:?}: {} of {}", disk.place(), disk.broker.rack, disk.load?.used, disk.load?.capacity))
    }));
    lines.extend(snapshot.partitions().filter_map(|(topic, partition)| {
        let places = partition.replicas.iter().filter_map(|on| Some(format!("{}:{}", on.broker, on.log_dir.as_ref()?)));
        Some(format!("{} {} on {}", topic.name, partition.copy_bytes()?, places.collect::<Vec<_>>().join(" ")))
    }));
    lines.join("\n  ")
}

#[test]
fn on_nearly_all_tiny_clusters_a_plan_leaves_what_the_best_leaves_and_copies_within_one_percent_of_it() {
    let compared: Vec<_> = seeds(150).filter_map(|seed| Some((seed, compare(seed)?))).collect();
    assert!(!compared.is_empty(), "no seed gave a cluster to compare");
    let mut misses = 0;
    for &(seed, (planned, best)) in &compared {
        assert!(best <= planned, "seed {seed}: the exhaustive search overlooked the planner's plan");
        if (planned.0, planned.1) != (best.0, best.1) || planned.2.0 as f64 > 1.01 * best.2.0 as f64 {
            println!("{}", describe_miss(seed, planned, best));
            misses += 1;
        }
    }
    println!("missed {misses} of {}", compared.len());
    assert!(100 * misses <= MOST_PERCENT_MISSED * compared.len());
}
