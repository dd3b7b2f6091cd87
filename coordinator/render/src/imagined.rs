//! What a plan's views say of the brokers that `--add-broker` imagines.

use std::collections::BTreeSet;

use ballast_formats::text::printable;
use ballast_model::wording::brokers;
use ballast_model::{BrokerId, NewBroker};
use serde_json::{Value, json};

use crate::headline::capitalized;
use crate::layout::{Style, count, section};
use crate::verdict::Judged;

impl Judged<'_> {
    pub(crate) fn is_imagined(self, broker: BrokerId) -> bool {
        self.assessment.imagined.iter().any(|&(id, _)| id == broker)
    }

    /// The id, marked if no broker has it.
    pub(crate) fn broker_id(self, broker: BrokerId) -> String {
        format!("{broker}{}", if self.is_imagined(broker) { " (imagined)" } else { "" })
    }

    pub(crate) fn imagined_warning(self) -> Option<String> {
        let ids: Vec<_> = self.assessment.imagined.iter().map(|&(id, _)| id).collect();
        let (verb, them) = if ids.len() == 1 { ("does", "it") } else { ("do", "them") };
        let named = (!ids.is_empty()).then(|| capitalized(&brokers(&ids)))?;
        let racks = self.assessment.imagined.iter().filter_map(|(_, new)| new.rack.as_deref());
        let racks: BTreeSet<_> = racks.filter(|rack| self.is_new_rack(rack)).collect();
        let racks: String = racks.into_iter().map(|rack| format!(" Nor does rack {}.", printable(rack))).collect();
        Some(format!("{named} {verb} not exist.{racks} This only shows what adding {them} would do."))
    }

    fn is_new_rack(self, rack: &str) -> bool {
        self.snapshot.brokers.iter().all(|it| it.rack.as_deref() != Some(rack) || self.is_imagined(it.id))
    }

    /// Takes the place of the commands that run a plan.
    pub(crate) fn imagined_section(self, style: Style) -> String {
        let line = |alike: &[(BrokerId, NewBroker)]| {
            let (ids, new) = (Vec::from_iter(alike.iter().map(|it| it.0)), &alike[0].1);
            let rack = new.rack.as_deref().map_or("no rack".to_owned(), |rack| {
                format!("rack {}{}", printable(rack), if self.is_new_rack(rack) { ", which is new" } else { "" })
            });
            style.wrap(
                "  ",
                &format!("{}: {} of {}, in {rack}", brokers(&ids), count(new.disks, "disk"), new.disk_bytes),
            )
        };
        let list: String = self.assessment.imagined.chunk_by(|a, b| a.1 == b.1).map(line).collect();
        let end = "This plan cannot be saved or applied. Once the brokers are up, plan again without --add-broker.";
        section(style, "Imagined", &(list + &style.wrap("  ", end)))
    }

    /// Lists them, and marks every object whose `broker` is one.
    pub(crate) fn add_imagined_to(self, view: &mut Value) {
        if self.assessment.imagined.is_empty() {
            return;
        }
        let described = |(id, new): &(BrokerId, NewBroker)| json!({"broker": id, "rack": new.rack, "disk_count": new.disks, "disk_bytes": new.disk_bytes});
        self.mark_imagined(view);
        view["imagined_brokers"] = self.assessment.imagined.iter().map(described).collect();
    }

    fn mark_imagined(self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.mark_imagined(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.mark_imagined(field));
                let broker = fields.get("broker").and_then(|id| i32::try_from(id.as_i64()?).ok());
                if broker.is_some_and(|id| self.is_imagined(BrokerId(id))) {
                    fields.insert("imagined".to_owned(), true.into());
                }
            }
            _ => {}
        }
    }
}
