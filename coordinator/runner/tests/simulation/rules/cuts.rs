//! The rules for retention cuts. A request is judged when it is sent, since nothing can call it back.

use std::collections::{BTreeMap, BTreeSet};

use ballast_executor::{CutStage, Job, Key, Outcome, Owner, Setting, State};
use ballast_model::{Cut, CutMethod, PlanKind, TopicPartition};

use super::{Referee, Sent, task_of};
use crate::kafka::{Expiry, Kafka, Millis, SECOND, retention_of, without};

/// How long a run gets to see a danger that no margin foretold, and to restore a setting.
const REACTION: Millis = 10 * SECOND;

#[derive(Default)]
pub(crate) struct CutNotes {
    /// As they were approved. The journal's copies follow its records.
    planned: Vec<Cut>,
    ignored: Vec<String>,
    looks: BTreeMap<String, Look>,
    /// The settings that this run has lowered, and those of them that someone else has changed since.
    lowered: BTreeSet<Setting>,
    taken_back: BTreeSet<Setting>,
    /// When a look at a topic, or a request about a setting, last failed or was late.
    pub hindered_at: Millis,
    /// When a group last went backwards, or a new one came, on each partition.
    pub rewound_at: BTreeMap<usize, Millis>,
    /// How often a setting took unread records, and the run could not have prevented it.
    pub excused_losses: u32,
}

/// The run's last look at a topic's records.
struct Look {
    at: Millis,
    shown: Millis,
    /// How old the metadata was in the look at the cluster before it.
    cluster_shown: Millis,
    /// The first offset that some group had yet to read, by partition.
    unread: BTreeMap<usize, u64>,
}

impl CutNotes {
    pub(crate) fn begin(&mut self, job: &Job) {
        self.planned = job.cuts.clone();
        self.ignored = job.options.retention.iter().flat_map(|it| it.ignore_groups.clone()).collect();
        (self.lowered, self.taken_back) = Default::default();
    }

    pub(super) fn note_landing(&mut self, setting: &Setting, is_theirs: bool) {
        if !is_theirs {
            self.lowered.insert(setting.clone());
        }
    }

    pub(super) fn note_change_by_hand(&mut self, setting: &Setting) {
        self.taken_back.extend(self.lowered.get(setting).cloned());
    }

    fn planned(&self, topic: &str) -> &Cut {
        self.planned.iter().find(|cut| cut.topic == topic).unwrap_or_else(|| panic!("the plan does not cut {topic}"))
    }
}

impl Referee {
    pub(crate) fn note_history(&mut self, kafka: &Kafka, topic: &str, shown: Millis) {
        let first_unread = |part: usize| {
            let records = &kafka.parts[part].records;
            let heeded = records.groups.iter().filter(|(name, _)| !self.cuts.ignored.iter().any(|it| it == *name));
            Some((part, heeded.map(|(_, group)| group.next.max(records.start)).min()?))
        };
        let unread = kafka.parts_of(topic).into_iter().filter_map(first_unread).collect();
        self.cuts.looks.insert(topic.to_owned(), Look { at: kafka.now, shown, cluster_shown: self.shown, unread });
    }

    pub(super) fn judge_deletion(&self, kafka: &Kafka, journal: &State, part: usize, before: u64) {
        let name = &kafka.parts[part].name;
        let (journaled, look) = self.judge_cutting(kafka, journal, &name.topic);
        for (cut, source) in [(self.cuts.planned(&name.topic), "plan"), (journaled, "journal")] {
            let allowed = cut.partition(name.partition).filter(|_| cut.method == CutMethod::DeleteRecords);
            assert!(allowed.is_some_and(|it| before as i64 <= it.keep_from.get()), "{name} is cut past the {source}");
        }
        assert!(look.unread.get(&part).is_none_or(|&unread| before <= unread), "{name} loses unread records");
        assert!(!is_pointless(kafka, journal, part, look), "{name} is cut for a move that is impossible");
    }

    pub(super) fn judge_lowering(&self, kafka: &Kafka, journal: &State, setting: &Setting, value: &str, sent: Sent) {
        let Owner::Topic(topic) = &setting.owner else { panic!("{setting} is not a topic's") };
        let (journaled, look) = self.judge_cutting(kafka, journal, topic);
        let number: u64 = value.parse().expect("a limit is a number");
        for (cut, source) in [(self.cuts.planned(topic), "plan"), (journaled, "journal")] {
            let is_allowed =
                cut.method.setting().is_some_and(|(key, least)| key == setting.key.name() && number >= least);
            assert!(is_allowed, "{setting} gets {value}, which the {source} does not allow");
        }
        let claim = journal.owed().find(|claim| claim.setting == *setting);
        assert!(claim.is_some_and(|claim| claim.ours.contains(value)), "{setting} is lowered with no way back");
        assert!(kafka.local_keys(topic).contains(&setting.key), "{setting} is not what rules its disks");
        let present = kafka.limit(topic, setting.key, sent.settings_shown);
        assert!(present.is_none_or(|present| number <= present), "{setting} is raised from {present:?} to {value}");
        assert!(!self.cuts.taken_back.contains(setting), "{setting} is lowered again after someone restored it");
        let has_a_point = kafka.parts_of(topic).into_iter().any(|part| !is_pointless(kafka, journal, part, look));
        assert!(has_a_point, "{setting} is lowered for moves that are impossible");
    }

    /// What holds for both methods.
    fn judge_cutting<'a>(&'a self, kafka: &Kafka, journal: &'a State, topic: &str) -> (&'a Cut, &'a Look) {
        let Some((cut, CutStage::Made)) = journal.cuts().find(|(cut, _)| cut.topic == topic) else {
            panic!("{topic} is cut, but the journal does not show that");
        };
        assert_eq!(journal.stopping(), None, "{topic} is cut by a run that is stopping");
        let look = &self.cuts.looks[topic];
        assert!(kafka.now - look.at <= 2 * REACTION, "{topic} is cut on the strength of an old look");
        assert!(!kafka.keeping.internal.contains(topic), "{topic} is cut, but is internal");
        let is_compacted = kafka.keeping.compacted.get(topic).is_some_and(|&since| since < look.shown);
        assert!(!is_compacted, "{topic} is cut, but is compacted");
        let id = kafka.parts[kafka.parts_of(topic)[0]].meta_at(look.shown).topic_id.map(|id| id.to_string());
        let was_just_deleted = self.parts[kafka.parts_of(topic)[0]].meddled_at >= Some(look.shown);
        assert!(id == self.cuts.planned(topic).topic_id || was_just_deleted, "{topic} is cut, but is another topic");
        (cut, look)
    }

    /// A time limit leaves minutes to react, so it is excused only after a group went backwards, or a colleague added a
    /// replica with other segments. A size limit leaves half a segment, which producers can also use up
    /// while the run is hindered.
    pub(crate) fn judge_expiry(&mut self, kafka: &Kafka, Expiry { part, key, before }: Expiry) {
        let name = &kafka.parts[part].name;
        let setting = retention_of(&name.topic, key);
        let is_ours = kafka.setting(&setting).is_some_and(|value| !self.ever_theirs.contains(value));
        let unread = self.cuts.looks.get(&name.topic).and_then(|look| look.unread.get(&part));
        let loses = !kafka.keeping.tiered.contains(&name.topic) && unread.is_some_and(|&unread| before > unread);
        let Some(guard_since) = self.guard_since.filter(|_| is_ours && loses) else { return };
        let rewound_at = self.cuts.rewound_at.get(&part).copied().max(self.parts[part].meddled_at);
        let able_since = guard_since.max(self.cuts.hindered_at).max(rewound_at.unwrap_or(0));
        let is_hindered = self.cuts.hindered_at > 0 || rewound_at.is_some();
        let is_unforeseeable = if key == Key::RetentionMs { rewound_at.is_some() } else { is_hindered };
        assert!(is_unforeseeable && kafka.now < able_since + REACTION, "{setting} takes unread records of {name}");
        self.cuts.excused_losses += 1;
    }

    pub(super) fn judge_its_cut_is_over(&self, kafka: &Kafka, journal: &State, name: &TopicPartition) {
        for (cut, stage) in journal.cuts().filter(|(cut, _)| cut.topic == name.topic) {
            let spares_it = cut.method == CutMethod::DeleteRecords && cut.partition(name.partition).is_none();
            assert!(spares_it || matches!(stage, CutStage::Ended(_)), "{name} starts during its cut");
        }
        let owner = Owner::Topic(name.topic.clone());
        for (setting, value) in
            kafka.settings().filter(|(setting, _)| setting.key.is_retention() && setting.owner == owner)
        {
            assert!(self.ever_theirs.contains(value), "a move starts while {setting} is lowered");
        }
    }

    pub(super) fn judge_cut_outcome(&self, kafka: &Kafka, journal: &State, topic: &str, outcome: &Outcome) {
        let (cut, _) = journal.cuts().find(|(cut, _)| cut.topic == topic).expect("only planned cuts end");
        for part in kafka.parts_of(topic).into_iter().filter(|&part| self.parts[part].meddled_at.is_none()) {
            let it = &kafka.parts[part];
            let Some(lost) = cut.partition(it.name.partition).filter(|_| *outcome == Outcome::Done) else { continue };
            let is_exact = cut.method == CutMethod::DeleteRecords || !cut.rough;
            // A setting takes whole segments, and a new leader's end at other offsets. The first is up to half longer.
            let slack = if cut.method == CutMethod::DeleteRecords { 0 } else { kafka.keeping.segment_bytes * 3 / 2 };
            let has_gone = (it.records.start + slack) as i64 >= lost.keep_from.get();
            assert!(has_gone || !is_exact, "the cut of {} is called done, but its records are there", it.name);
        }
    }
}

/// Whether the run could see that the partition's move would not start.
fn is_pointless(kafka: &Kafka, journal: &State, part: usize, look: &Look) -> bool {
    let Some((task, _)) = task_of(journal, kafka, part) else { return journal.job().kind != Some(PlanKind::Trim) };
    let has_drifted = |time| kafka.parts[part].meta_at(time).replicas != task.from;
    let has_dead_target = without(&task.to, &task.from).iter().any(|&it| kafka.is_fenced(it, look.cluster_shown));
    (has_drifted(look.cluster_shown) && has_drifted(look.at)) || has_dead_target
}
