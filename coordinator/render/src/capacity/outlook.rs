//! How long the disks last, and what to add.

use std::time::Duration;

use ballast_diagnose::{Addition, LastingPlan, NoOutlook, Outlook, Trend};
use ballast_formats::units::rough_duration;
use ballast_model::{Bytes, typed_horizon};
use jiff::Timestamp;

use super::{CapacityView, Part, plain};
use crate::layout::{Tone, count};

impl CapacityView<'_> {
    pub(super) fn outlook_ruling(self) -> Option<(Tone, String)> {
        let (outlook, limit) = (self.capacity.outlook.as_ref().ok()?, self.capacity.hard_limit);
        let it = outlook.first_rack.as_ref().map_or("the cluster".to_owned(), |rack| format!("rack {rack}"));
        let (tone, claim) = match outlook.trend {
            Trend::OverAlready => (Tone::Bad, format!("{it} is above the hard limit of {limit} already")),
            Trend::ReachesLimit(time) => {
                let date = self.date(time).map(|date| format!(" on {}", date.strftime("%Y-%m-%d"))).unwrap_or_default();
                let tone = if Some(time) <= outlook.horizon { Tone::Warning } else { Tone::Plain };
                (tone, format!("{it} reaches the hard limit of {limit}{date}, in {}", rough_duration(time)))
            }
            Trend::LevelsOff(level) => {
                (Tone::Good, format!("{it} levels off at {level}, under the hard limit of {limit}"))
            }
            Trend::Later => (Tone::Good, format!("{it} stays under the hard limit of {limit} for over a year")),
        };
        let even = if tone == Tone::Good { "Kept in balance" } else { "Even in perfect balance" };
        if outlook.unrated_partitions == 0 || outlook.trend == Trend::OverAlready {
            return Some((tone, format!("{even}, {claim}.")));
        }
        let unrated = count(outlook.unrated_partitions, "partition");
        Some((Tone::Warning, format!("{even}, {claim}. That leaves out the growth of {unrated} with no rate.")))
    }

    pub(super) fn date(self, after: Duration) -> Option<Timestamp> {
        self.snapshot.taken_at.checked_add(after).ok()
    }

    pub(super) fn outlook_parts(self) -> Vec<Part> {
        let outlook = match &self.capacity.outlook {
            Ok(outlook) => outlook,
            &Err(why) => return vec![Part::Text(why_none(why).to_owned())],
        };
        let aim = outlook
            .horizon
            .map_or("get under the hard limit".to_owned(), |time| format!("last {}", typed_horizon(time.as_secs())));
        let mut parts = match &outlook.additions[..] {
            [] if outlook.plan.as_ref().is_some_and(|plan| plan.lasts) => {
                vec![Part::Text(format!("Nothing needs to be added to {aim}."))]
            }
            [] => vec![Part::Text(format!("In all, there is enough space to {aim}."))],
            additions => {
                let headings = &["Where", "At least", "Brokers", "Disks of each"];
                let table = Part::Table { name: "What to add", headings, rows: additions.iter().map(row).collect() };
                vec![Part::Text(format!("To {aim}, add:")), table]
            }
        };
        match &outlook.plan {
            Some(plan) if plan.lasts && plan.copied_bytes == Bytes::ZERO && outlook.additions.is_empty() => {
                parts.push(Part::Text(format!("With no move, the fullest disk is then at {}.", plan.fullest)));
            }
            Some(plan) => parts.extend([Part::Text(effect(plan)), Part::Command(self.flags.plan(&plan.command))]),
            None => parts.push(Part::Text("This is by arithmetic alone: no plan was made for it.".to_owned())),
        }
        let basis = outlook.horizon.map_or_else(|| why_none(NoOutlook::NoRates).to_owned(), |_| basis(outlook));
        parts.push(Part::Text(basis));
        parts
    }
}

fn why_none(why: NoOutlook) -> &'static str {
    match why {
        NoOutlook::UnknownSizes => "A forecast needs the size of every disk.",
        NoOutlook::LostReplicas => "Some replicas are down. Bring them back or repair them, and ask again.",
        NoOutlook::NoOpenDisk => "Every disk is down, excluded, cordoned or kept empty.",
        NoOutlook::NoRates => "A forecast needs write rates, which only the agents measure.",
    }
}

fn row(Addition { least_bytes, brokers, each }: &Addition) -> Vec<(Tone, String)> {
    let rack = each.rack.as_ref().map_or("no rack".to_owned(), |rack| format!("rack {rack}"));
    vec![plain(rack), plain(least_bytes), plain(brokers), plain(format!("{} x {}", each.disks, each.disk_bytes))]
}

fn effect(&LastingPlan { lasts, copied_bytes, fullest, .. }: &LastingPlan) -> String {
    match lasts {
        true => format!("This rebalance copies {copied_bytes}, and the fullest disk is then at {fullest}:"),
        false => format!(
            "But no plan found spreads it that well, even with more brokers: a disk would reach {fullest}. This one \
             shows how far moves help:"
        ),
    }
}

fn basis(outlook: &Outlook) -> String {
    let of = |partitions, what| (partitions > 0).then(|| format!(" {what} {}.", count(partitions, "partition")));
    let unrated = of(outlook.unrated_partitions, "For lack of a rate, it counts no growth for");
    let estimated = of(outlook.estimated_partitions, "It has only a first estimate for");
    format!(
        "A forecast, at today's rates and retention.{}{}",
        unrated.unwrap_or_default(),
        estimated.unwrap_or_default()
    )
}
