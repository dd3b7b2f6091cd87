//! What the loss of each rack, and of the worst broker, would do.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use ballast_diagnose::{Busiest, Caveat, Loss};
use ballast_formats::units::rough_duration;
use ballast_model::wording::brokers;
use ballast_model::{Bytes, Direction};

use super::{CapacityView, Part, plain};
use crate::layout::{Tone, count};

impl CapacityView<'_> {
    pub(super) fn loss_ruling(self) -> Option<(Tone, String)> {
        let losses = &self.capacity.losses;
        let worst = losses.iter().min_by_key(|loss| Reverse(loss.gravity()))?;
        let stopped = match (worst.offline_partitions, worst.under_min_isr_partitions) {
            (0, 0) => None,
            (offline, 0) => Some(format!("{} offline", count(offline, "partition"))),
            (0, short) => Some(format!("{} under min ISR", count(short, "partition"))),
            (offline, short) => Some(format!("{} offline and {short} under min ISR", count(offline, "partition"))),
        };
        if let Some(stopped) = stopped {
            return Some((Tone::Bad, format!("At worst, the loss of {} leaves {stopped}.", name(worst))));
        }
        let any = if losses.len() > 1 { "any one rack or broker" } else { "any one broker" };
        let is_doubt = |caveat: &Caveat| matches!(caveat, Caveat::UnknownMinIsr { .. } | Caveat::HiddenTopics(_));
        let (best, every) = match self.capacity.caveats.iter().any(is_doubt) {
            true => (Tone::Warning, "As far as is known, every"),
            false => (Tone::Good, "Every"),
        };
        let survives = format!("{every} partition stays available after the loss of {any}");
        let unfit: Vec<_> = losses.iter().filter(|loss| loss.repair.fits == Some(false)).map(name).collect();
        Some(if !unfit.is_empty() {
            (Tone::Warning, format!("{survives}, but a full repair does not fit for {}.", unfit.join(", ")))
        } else if losses.iter().any(|loss| loss.repair.fits.is_none()) {
            (Tone::Warning, format!("{survives}. Whether each repair fits is unknown."))
        } else {
            (best, format!("{survives}, and a repair fits."))
        })
    }

    pub(super) fn loss_parts(self) -> Vec<Part> {
        let losses = &self.capacity.losses;
        if losses.is_empty() {
            return vec![Part::Text("No broker is up.".to_owned())];
        }
        let headings = &["Lost", "Offline", "Under min ISR", "Repair fits", "Copies", "Takes", "Fullest"];
        let rows = losses.iter().map(|loss| self.row(loss)).collect();
        let already = if self.capacity.outage.is_empty() { "" } else { " Each loss comes on top of what is down now." };
        let legend = format!(
            "The broker is the one whose loss is worst. A repair fits if every partition that is not offline gets its \
             replicas back, and no copy passes the hard limit of {}. The fullest disk is as the repair leaves it.{already}",
            self.capacity.hard_limit
        );
        let mut parts = vec![Part::Table { name: "Losses", headings, rows }, Part::Text(legend)];
        parts.extend(Some(remarks(losses)).filter(|remarks| !remarks.is_empty()).map(Part::Bullets));
        parts.extend(traffic(losses));
        parts
    }

    fn row(self, loss: &Loss) -> Vec<(Tone, String)> {
        let repair = &loss.repair;
        let stopped =
            |partitions: usize| (if partitions > 0 { Tone::Bad } else { Tone::Plain }, partitions.to_string());
        let (tone, fits) = match repair.fits {
            Some(true) => (Tone::Good, "yes"),
            Some(false) => (Tone::Warning, "no"),
            None => (Tone::Plain, "unknown"),
        };
        let if_copying = |cell| plain(if repair.copied_bytes > Bytes::ZERO { cell } else { "-".to_owned() });
        let fullest = repair.fullest.map_or(plain("-"), |used| {
            (if used > self.capacity.hard_limit { Tone::Bad } else { Tone::Plain }, used.to_string())
        });
        vec![
            plain(name(loss)),
            stopped(loss.offline_partitions),
            stopped(loss.under_min_isr_partitions),
            (tone, fits.to_owned()),
            if_copying(repair.copied_bytes.to_string()),
            if_copying(rough_duration(Duration::from_secs(repair.estimated_seconds))),
            fullest,
        ]
    }
}

fn name(loss: &Loss) -> String {
    loss.rack.as_ref().map_or_else(|| brokers(&loss.brokers), |rack| format!("rack {rack}"))
}

/// One for each reason, whatever the number of racks.
fn remarks(losses: &[Loss]) -> Vec<String> {
    let mut reasons = BTreeMap::<&str, BTreeMap<usize, usize>>::new();
    for (position, loss) in losses.iter().enumerate() {
        for left in &loss.repair.left_out {
            *reasons.entry(&left.reason).or_default().entry(position).or_default() += 1;
        }
    }
    let each = |counts: BTreeMap<usize, usize>| {
        let each = counts.into_iter().map(|(position, number)| format!("{number} for {}", name(&losses[position])));
        each.collect::<Vec<_>>().join(", ")
    };
    let left_out = reasons
        .into_iter()
        .map(|(why, counts)| format!("Partitions left out of the repair: {}. For each: {why}", each(counts)));
    // A lost rack leaves fewer to spread over, as is plain.
    let crowded = losses.iter().filter(|loss| loss.rack.is_none() && loss.repair.less_spread > 0).map(|loss| {
        format!(
            "The repair of {} leaves {} less well spread over the racks.",
            name(loss),
            count(loss.repair.less_spread, "partition")
        )
    });
    left_out.chain(crowded).collect()
}

fn traffic(losses: &[Loss]) -> Vec<Part> {
    let mut rows = Vec::new();
    for direction in [Direction::Outbound, Direction::Inbound] {
        for loss in losses {
            let busiest = if direction == Direction::Outbound { loss.outbound } else { loss.inbound };
            rows.extend(busiest.map(|Busiest { broker, before, after }| {
                vec![
                    plain(name(loss)),
                    plain(direction),
                    plain(format!("broker {broker}")),
                    plain(before),
                    plain(after),
                ]
            }));
        }
    }
    let unknown = losses.iter().all(|loss| loss.outbound.is_none()).then(|| {
        Part::Text("For the outbound traffic that falls on the survivors, read the cluster with --traffic.".to_owned())
    });
    if rows.is_empty() {
        return Vec::from_iter(unknown);
    }
    let intro = "The busiest survivor, outbound once others lead, and inbound once the repair has run:";
    let headings = &["Lost", "Traffic", "Busiest", "Now", "Then"];
    [Part::Text(intro.to_owned()), Part::Table { name: "The busiest survivor", headings, rows }]
        .into_iter()
        .chain(unknown)
        .collect()
}
