//! Traffic in words and rows, which the terminal and the page share.

use ballast_check::TrafficChange;
use ballast_diagnose::{BrokerLoad, Flow, TrafficCure, TrafficSurvey};
use ballast_formats::text::printable;
use ballast_model::{Direction, Side, TopicPartition, Traffic, TrafficShortfall};
use serde_json::{Value, json};

use crate::layout::{Align, Style, Table, count, section};
use crate::verdict::Judged;

/// The table fits on one screen.
pub(crate) const MOST_BROKERS: usize = 12;

/// Every row has a cell for each heading, and starts with the broker's id.
pub(crate) struct Rows {
    pub headings: Vec<String>,
    pub cells: Vec<Vec<String>>,
    pub left_out: usize,
}

impl Rows {
    /// A cap keeps those that are furthest from the mean.
    fn capped(headings: Vec<String>, mut rows: Vec<(f64, Vec<String>)>, most: usize, style: Style) -> Self {
        let left_out = style.capped(&rows, most).1;
        if left_out > 0 {
            rows.sort_by(|a, b| b.0.total_cmp(&a.0));
            rows.truncate(most);
        }
        Self { headings, cells: rows.into_iter().map(|(_, cells)| cells).collect(), left_out }
    }

    pub(crate) fn of_survey(survey: &TrafficSurvey, most: usize, style: Style) -> Self {
        let directions = survey.totals.directions().map(|it| it.to_string());
        let headings = ["broker".to_owned()].into_iter().chain(directions).chain(["busiest partition".to_owned()]);
        let row = |load: &BrokerLoad| {
            let flows = || [Some(load.inbound), load.outbound].into_iter().flatten();
            let busiest = load
                .busiest_partitions
                .first()
                .map(|it| format!("{} ({})", TopicPartition::new(&it.topic, it.partition), it.bytes_per_second));
            let cells = [load.broker.to_string()].into_iter().chain(flows().map(cell));
            (distance(flows()), cells.chain([busiest.unwrap_or_default()]).collect())
        };
        Self::capped(headings.collect(), survey.brokers.iter().map(row).collect(), most, style)
    }

    /// Names are aligned left, and figures right.
    pub(crate) fn is_name(&self, column: usize) -> bool {
        self.headings[column].ends_with("partition")
    }

    pub(crate) fn table(&self, case: fn(&str) -> String, style: Style) -> Table {
        let headings: Vec<_> = self.headings.iter().map(|it| case(it)).collect();
        let align = |column| if self.is_name(column) { Align::Left } else { Align::Right };
        let columns: Vec<_> = headings.iter().enumerate().map(|(column, it)| (it.as_str(), align(column))).collect();
        let mut table = Table::headed(style, &columns);
        self.cells.iter().for_each(|row| table.row(row.iter().cloned()));
        table
    }
}

fn cell(flow: Flow) -> String {
    format!("{} {:>4.0}%", flow.bytes_per_second, 100.0 * flow.over_mean)
}

fn distance(flows: impl Iterator<Item = Flow>) -> f64 {
    flows.map(|it| (it.over_mean - 1.0).abs()).fold(0.0, f64::max)
}

pub(crate) fn is_light(traffic: &Traffic) -> bool {
    traffic.directions().all(|direction| traffic.band(direction).is_light())
}

/// Such as `inbound 91% to 109% of the mean, outbound 90% to 104%`.
fn spread(traffic: &Traffic) -> String {
    let range = |direction: Direction| match traffic.band(direction) {
        band if band.is_light() => format!("{direction} too light to matter"),
        band => {
            let [least, most] = [band.least, band.most].map(|rate| 100.0 * band.over_mean(rate));
            format!("{direction} {least:.0}% to {most:.0}% of the mean")
        }
    };
    traffic.directions().map(range).collect::<Vec<_>>().join(", ")
}

pub(crate) fn ruling(survey: &TrafficSurvey) -> String {
    format!("{}: {}.", if survey.even { "Even" } else { "Uneven" }, spread(&survey.totals))
}

/// What the figures rest on, and what they leave out.
pub(crate) fn caveats(survey: &TrafficSurvey) -> String {
    let (unknown, elsewhere) = (survey.unknown_write_partitions, survey.led_elsewhere_partitions);
    let sentences = [
        Some(match survey.was_asked_for() {
            true => "Estimated: each group is taken to keep up, and a reader with no group is unseen.".to_owned(),
            false => "Outbound traffic is unknown; --traffic asks Kafka for it.".to_owned(),
        }),
        (unknown > 0).then(|| format!("Unknown, and left out: {}.", count(unknown, "partition"))),
        (survey.was_asked_for() && elsewhere > 0).then(|| {
            let counted = count(elsewhere, "partition");
            format!("Counted for the preferred leader, though another replica leads for now: {counted}.")
        }),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

pub(crate) fn cure(cure: &TrafficCure) -> String {
    let disks = match cure.unsettled_disks {
        0 => "every disk settled".to_owned(),
        left => format!("{} outside the band", count(left, "disk")),
    };
    format!(
        "With --traffic, a plan leaves {disks}, and traffic {}: {}. It copies {} in {}, and changes {}.",
        if cure.after.uneven().next().is_none() { "even" } else { "more even" },
        spread(&cure.after),
        cure.copied_bytes,
        count(cure.moves, "move"),
        count(cure.elections, "leader"),
    )
}

pub(crate) fn shortfall(it: &TrafficShortfall) -> String {
    let side = if it.side == Side::Above { "above" } else { "below" };
    format!("broker {} ends with {} {}, {side} what is even", it.broker, it.rate, it.direction)
}

impl<'a> Judged<'a> {
    /// None unless there is something to see.
    fn traffic(self) -> Option<&'a TrafficChange> {
        let matters = |it: &&TrafficChange| it.before != it.after && !(is_light(&it.before) && is_light(&it.after));
        self.verdict.traffic.as_ref().filter(|it| self.options.traffic || matters(it))
    }

    pub(crate) fn traffic_facts(self) -> Option<String> {
        let TrafficChange { before, after } = self.traffic()?;
        Some(match before == after {
            true => spread(before),
            false => format!("before, {}; after, {}", spread(before), spread(after)),
        })
    }

    pub(crate) fn traffic_line(self, style: Style) -> String {
        self.traffic_facts().map(|facts| style.wrap("  Traffic  ", &facts)).unwrap_or_default()
    }

    pub(crate) fn traffic_rows(self, most: usize, style: Style) -> Option<Rows> {
        let TrafficChange { before, after } = self.traffic().filter(|it| it.before != it.after)?;
        let headings = after.directions().flat_map(|it| [format!("{it} before"), "after".to_owned()]);
        let live = self.snapshot.brokers.iter().enumerate().filter(|(_, broker)| broker.alive);
        let rows = live.map(|(position, broker)| {
            let flows = |direction| [before, after].map(|traffic| Flow::of(traffic, position, direction));
            let flows: Vec<_> = after.directions().flat_map(flows).flatten().collect();
            let rates = flows.iter().map(|it| it.bytes_per_second.to_string());
            (distance(flows.iter().copied()), [self.broker_id(broker.id)].into_iter().chain(rates).collect())
        });
        Some(Rows::capped(["broker".to_owned()].into_iter().chain(headings).collect(), rows.collect(), most, style))
    }

    pub(crate) fn traffic_table(self, style: Style) -> String {
        let Some(rows) = self.traffic_rows(MOST_BROKERS, style) else { return String::new() };
        let table = rows.table(str::to_uppercase, style);
        section(style, "Traffic", &(table.render("  ") + &style.more("  ", rows.left_out, "brokers")))
    }

    pub(crate) fn traffic_shortfalls(self, style: Style) -> String {
        let mut left: Vec<_> = self.plan.summary().iter().flat_map(|it| &it.traffic_shortfalls).collect();
        left.sort_by_key(|it| &it.blocked_by);
        let group = |group: &[&TrafficShortfall]| {
            let (shown, left_out) = style.capped(group, MOST_BROKERS / 3);
            shown.iter().map(|it| style.wrap("  ", &shortfall(it))).collect::<String>()
                + &style.more("  ", left_out, "brokers")
                + &style.wrap("    Why:  ", &printable(&group[0].blocked_by))
                + &style.wrap("    Fix:  ", &printable(&group[0].remedy))
        };
        let groups = left.chunk_by(|a, b| a.blocked_by == b.blocked_by).map(group);
        section(style, "Traffic left uneven", &crate::layout::paragraphs(groups))
    }

    pub(crate) fn traffic_json(self) -> Value {
        let Some(TrafficChange { before, after }) = &self.verdict.traffic else { return Value::Null };
        let broker = |(position, broker): (usize, &ballast_model::Broker)| {
            let change = |direction| {
                let [before, after] = [before, after].map(|traffic| Flow::of(traffic, position, direction));
                before.zip(after).map(|(before, after)| json!({"before": before, "after": after}))
            };
            json!({"broker": broker.id, "inbound": change(Direction::Inbound), "outbound": change(Direction::Outbound)})
        };
        let live = self.snapshot.brokers.iter().enumerate().filter(|(_, broker)| broker.alive);
        json!({
            "even": after.uneven().next().is_none(),
            "tolerance_percent": self.options.traffic_tolerance,
            "unknown_write_partitions": after.unknown_writes,
            "unknown_read_partitions": after.unknown_reads,
            "brokers": live.map(broker).collect::<Value>(),
        })
    }
}
