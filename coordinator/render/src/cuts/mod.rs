//! A plan's retention cuts. The fields of their JSON are spelled out here.

pub(crate) mod text;

use ballast_diagnose::{CutExtent, CutPreview};
use ballast_model::{Bytes, CutMethod, PartitionCut, Place};
use serde_json::{Value, json};

use crate::verdict::Judged;

pub(crate) struct Cuts<'a> {
    judged: Judged<'a>,
    pub previews: &'a [CutPreview],
}

impl<'a> Cuts<'a> {
    pub(crate) fn of(judged: Judged<'a>) -> Self {
        Self { judged, previews: &judged.assessment.cuts.each }
    }

    pub(crate) fn add_to(&self, view: &mut Value) {
        view["cuts"] = self.previews.iter().map(json).collect();
        view["saved_bytes"] = json!(self.saved_copying());
        view["saved_seconds"] = json!(self.judged.assessment.cuts.saved_time.as_secs());
    }

    fn saved_copying(&self) -> Bytes {
        self.previews.iter().map(|preview| preview.saved_copying).sum()
    }
}

/// Its name in JSON.
pub(crate) fn method_name(method: CutMethod) -> &'static str {
    match method {
        CutMethod::DeleteRecords => "delete_records",
        CutMethod::Config(_) => "config",
        CutMethod::LocalConfig(_) => "local_config",
    }
}

fn json(preview: &CutPreview) -> Value {
    let (outlook, reason) = match &preview.extent {
        CutExtent::AsPlanned => ("as_planned", None),
        CutExtent::Unchecked => ("unchecked", None),
        CutExtent::Reduced => ("reduced", None),
        CutExtent::Skipped(reason) => ("skipped", Some(format!("the topic {reason}"))),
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
    let cut = &preview.cut;
    json!({
        "topic": cut.topic,
        "method": method_name(cut.method),
        "setting": cut.method.setting().map(|(key, value)| json!({"key": key, "value": value})),
        "loses_records": cut.method.loses_records(),
        "rough": cut.rough,
        "outlook": outlook,
        "reason": reason,
        "freed_bytes": cut.freed_bytes(),
        "saved_bytes": preview.saved_copying,
        "freed": preview.freed().into_iter().map(disk).collect::<Value>(),
        "partitions": cut.partitions.iter().map(partition).collect::<Value>(),
    })
}
