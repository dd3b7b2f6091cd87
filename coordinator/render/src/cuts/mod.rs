//! What a plan's retention cuts would do to the cluster as it is now. The fields of their JSON are spelled out here.

pub(crate) mod text;

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_model::{Bytes, Cut, CutMethod, PartitionCut, Place, Topic};
use ballast_retention::{Objection, review};
use serde_json::{Value, json};

use crate::verdict::Judged;

pub(crate) struct Cuts<'a> {
    judged: Judged<'a>,
    pub outlooks: Vec<Outlook>,
    /// By all of them together: a run takes as long as its busiest broker, so their shares would not add up.
    saved_time: Duration,
}

pub(crate) struct Outlook {
    /// With fresh figures, since a time limit takes more by the minute. One that is skipped has no partitions.
    pub cut: Cut,
    pub fate: Fate,
    pub saved_copying: Bytes,
}

#[derive(PartialEq)]
pub(crate) enum Fate {
    AsPlanned,
    /// The snapshot has no history for it, so the figures are the plan's.
    Unchecked,
    Reduced,
    /// It reads on from the topic's name.
    Skipped(String),
}

impl<'a> Cuts<'a> {
    pub(crate) fn of(judged: Judged<'a>) -> Self {
        let Judged { snapshot, plan, verdict, options } = judged;
        let (saved, saved_time) = if plan.cuts().is_empty() { Default::default() } else { savings(judged) };
        let ignored = options.ignored_groups();
        let outlook = |planned: &Cut| {
            let (cut, fate) = foresee(planned, snapshot.topic(&planned.topic), ignored);
            Outlook { saved_copying: saved.get(&cut.topic).copied().unwrap_or_default(), cut, fate }
        };
        let is_elsewhere = verdict.errors().any(|finding| finding.rule == ballast_check::Rule::OtherCluster);
        Self { judged, outlooks: plan.cuts().iter().filter(|_| !is_elsewhere).map(outlook).collect(), saved_time }
    }

    pub(crate) fn add_to(&self, view: &mut Value) {
        view["cuts"] = self.outlooks.iter().map(Outlook::json).collect();
        view["saved_bytes"] = json!(self.saved_copying());
        view["saved_seconds"] = json!(self.saved_time.as_secs());
    }

    fn saved_copying(&self) -> Bytes {
        self.outlooks.iter().map(|outlook| outlook.saved_copying).sum()
    }
}

/// Against the same moves with no cut: the copying saved on each topic, and the time.
fn savings(Judged { snapshot, plan, verdict, options }: Judged<'_>) -> (BTreeMap<String, Bytes>, Duration) {
    let mut uncut = plan.clone();
    uncut.info.iter_mut().for_each(|info| info.cuts.clear());
    let full = ballast_check::check(snapshot, &uncut, options);
    let mut saved = BTreeMap::<String, Bytes>::new();
    for (full, cut) in full.copies.iter().zip(&verdict.copies) {
        *saved.entry(cut.partition.topic.clone()).or_default() +=
            full.bytes.unwrap_or_default().saturating_sub(cut.bytes.unwrap_or_default());
    }
    // The verdict in hand may be for a run with other limits than `full` is.
    let with_cuts = ballast_check::check(snapshot, plan, options);
    (saved, Duration::from_secs(full.estimated_seconds.saturating_sub(with_cuts.estimated_seconds)))
}

/// By the review that `apply` makes just before it cuts.
fn foresee(planned: &Cut, topic: Option<&Topic>, ignored_groups: &[String]) -> (Cut, Fate) {
    let skipped = |reason: String| (Cut { partitions: Vec::new(), ..planned.clone() }, Fate::Skipped(reason));
    let Some(topic) = topic else { return skipped("does not exist".to_owned()) };
    let Some(history) = &topic.history else {
        return if topic.internal { skipped("is internal".to_owned()) } else { (planned.clone(), Fate::Unchecked) };
    };
    let fresh = match review(planned, topic, ignored_groups) {
        Ok(fresh) => fresh,
        Err(Objection::Unsafe(reason)) => return skipped(reason),
        Err(objection @ Objection::NothingLeft) => return skipped(objection.to_string()),
    };
    let falls_short = |lost: &PartitionCut| {
        let start = history.partition(lost.partition).map(|it| it.start_offset);
        fresh.partition(lost.partition).map(|it| it.keep_from.get()).or(start) < Some(lost.keep_from.get())
    };
    let is_reduced = match planned.method {
        CutMethod::DeleteRecords => planned.partitions.iter().any(falls_short),
        setting => fresh.method != setting,
    };
    (fresh, if is_reduced { Fate::Reduced } else { Fate::AsPlanned })
}

/// Its name in JSON.
pub(crate) fn method_name(method: CutMethod) -> &'static str {
    match method {
        CutMethod::DeleteRecords => "delete_records",
        CutMethod::Config(_) => "config",
        CutMethod::LocalConfig(_) => "local_config",
    }
}

impl Outlook {
    /// Largest first.
    pub(crate) fn freed(&self) -> Vec<(&Place, Bytes)> {
        let mut places = BTreeMap::<&Place, Bytes>::new();
        self.cut.freed().for_each(|freed| *places.entry(&freed.place).or_default() += freed.bytes);
        let mut places = Vec::from_iter(places);
        places.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        places
    }

    fn json(&self) -> Value {
        let (outlook, reason) = match &self.fate {
            Fate::AsPlanned => ("as_planned", None),
            Fate::Unchecked => ("unchecked", None),
            Fate::Reduced => ("reduced", None),
            Fate::Skipped(reason) => ("skipped", Some(format!("the topic {reason}"))),
        };
        let disk =
            |(place, bytes): (&Place, Bytes)| json!({"broker": place.broker, "log_dir": place.log_dir, "bytes": bytes});
        let partition = |lost: &PartitionCut| {
            json!({
                "partition": lost.partition,
                "start_offset": lost.start_offset,
                "keep_from": lost.keep_from,
                "oldest": lost.oldest,
                "newest": lost.newest,
                "bytes": lost.saved_bytes,
            })
        };
        let cut = &self.cut;
        json!({
            "topic": cut.topic,
            "method": method_name(cut.method),
            "setting": cut.method.setting().map(|(key, value)| json!({"key": key, "value": value})),
            "loses_records": cut.method.loses_records(),
            "rough": cut.rough,
            "outlook": outlook,
            "reason": reason,
            "freed_bytes": cut.freed_bytes(),
            "saved_bytes": self.saved_copying,
            "freed": self.freed().into_iter().map(disk).collect::<Value>(),
            "partitions": cut.partitions.iter().map(partition).collect::<Value>(),
        })
    }
}
