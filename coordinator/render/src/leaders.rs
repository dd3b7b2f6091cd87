//! What a plan does to leadership, and the step that gives leaders to a broker with none.

use std::cmp::Reverse;

use ballast_check::{Count, Leadership, Role};
use ballast_diagnose::LeaderCure;
use ballast_model::BrokerId;
use ballast_model::PlanKind;
use ballast_model::wording::brokers;
use serde_json::{Value, json};

use crate::command_line::CommandLine;
use crate::layout::{Align, Style, Table, count, section};
use crate::stock::PlanFiles;
use crate::verdict::Judged;

/// The table fits on one screen.
const MOST_BROKERS: usize = 20;
const ROLES: [Role; 3] = [Role::OnlyReplica, Role::Leader, Role::PreferredLeader];

/// A cure that was tried, in words.
pub(crate) struct LeaderAdvice {
    cure: LeaderCure,
    pub title: String,
    pub reach: String,
    pub command: CommandLine,
}

pub(crate) fn role_name(role: Role) -> &'static str {
    match role {
        Role::OnlyReplica => "only replica",
        Role::Leader => "leader",
        Role::PreferredLeader => "preferred leader",
    }
}

impl<'a> Judged<'a> {
    /// For the top of a view, since the list of moves may be capped.
    pub(crate) fn leader_facts(self) -> Option<String> {
        let taken = ROLES.into_iter().filter_map(|role| {
            let moves = self.verdict.copies.iter().filter(|copy| copy.takes == Some(role)).count();
            let verb = if moves == 1 { "takes" } else { "take" };
            (moves > 0).then(|| format!("{} {verb} a partition's {}", count(moves, "move"), role_name(role)))
        });
        let following = self.verdict.only_following();
        let following = (!following.is_empty()).then(|| format!("{} will lead nothing", brokers(&following)));
        Some(taken.chain(following).collect::<Vec<_>>().join("; ")).filter(|facts| !facts.is_empty())
    }

    pub(crate) fn leader_line(self, style: Style) -> String {
        self.leader_facts().map(|facts| style.wrap("  Leaders  ", &facts)).unwrap_or_default()
    }

    /// By broker, and how many a cap left out. None are shown unless there is something to see.
    pub(crate) fn leader_counts(self, most: usize, style: Style) -> (Vec<&'a Leadership>, usize) {
        let verdict = self.verdict;
        if !(verdict.changes_leaders()
            || !verdict.only_following().is_empty()
            || self.job().is_some_and(PlanKind::only_reorders))
        {
            return (Vec::new(), 0);
        }
        let mut rows: Vec<_> = verdict.leaders.iter().collect();
        let change = |count: Count| count.before.abs_diff(count.after);
        rows.sort_by_key(|row| Reverse((row.only_follows, change(row.leads).max(change(row.preferred)))));
        let (_, left_out) = style.capped(&rows, most);
        rows.truncate(rows.len() - left_out);
        rows.sort_by_key(|row| row.broker);
        (rows, left_out)
    }

    pub(crate) fn leader_table(self, style: Style) -> String {
        let (rows, left_out) = self.leader_counts(MOST_BROKERS, style);
        if rows.is_empty() {
            return String::new();
        }
        let headings = ["BROKER", "BEFORE", "AFTER", "PREFERRED BEFORE", "PREFERRED AFTER"];
        let columns = &headings.map(|it| (it, Align::Right))[..if differ_from_preferred(&rows) { 5 } else { 3 }];
        let mut table = Table::headed(style, columns);
        for Leadership { broker, leads, preferred, .. } in rows {
            let counts = [leads.before, leads.after, preferred.before, preferred.after].map(|it| it.to_string());
            table.row([self.broker_id(*broker)].into_iter().chain(counts));
        }
        section(style, "Leaders", &(table.render("  ") + &style.more("  ", left_out, "brokers")))
    }

    pub(crate) fn add_leaders_to(self, view: &mut Value) {
        let all = |row: fn(&Leadership) -> Value| self.verdict.leaders.iter().map(row).collect::<Value>();
        view["leaders"] = all(|it| {
            json!({
                "broker": it.broker,
                "before": it.leads.before,
                "after": it.leads.after,
                "preferred_before": it.preferred.before,
                "preferred_after": it.preferred.after,
                "only_follows": it.only_follows,
            })
        });
        let preferred =
            |it: &Leadership| json!({"broker": it.broker, "before": it.preferred.before, "after": it.preferred.after});
        view["preferred_leaders"] = json!((self.job().is_some_and(PlanKind::only_reorders)).then(|| all(preferred)));
    }
}

pub(crate) fn differ_from_preferred(rows: &[&Leadership]) -> bool {
    rows.iter().any(|row| row.leads != row.preferred)
}

impl LeaderAdvice {
    pub(crate) fn of(Judged { plan, assessment, .. }: Judged<'_>, files: &PlanFiles) -> Option<Self> {
        let cure = assessment.leader_cure.clone()?;
        let helped: Vec<BrokerId> = cure.leads.keys().copied().collect();
        let title =
            format!("{} give {} leaders", if plan.is_empty() { "To" } else { "Afterwards, to" }, brokers(&helped));
        let leads = match (*cure.leads.values().min()?, *cure.leads.values().max()?) {
            (fewest, most) if fewest == most => count(most, "partition"),
            (fewest, most) => format!("{fewest} to {most} partitions"),
        };
        let who = if helped.len() == 1 { "It" } else { "Each" };
        let reach = format!("{who} would lead {leads} by the plan below, which copies nothing:");

        let line = CommandLine::new(&["ballast", "plan", "leaders"]);
        // After a plan has run, a saved snapshot is out of date.
        let command = if plan.is_empty() { line.reading(&files.flags) } else { line.reaching(&files.flags) }
            .options(&cure.options.limits_for(PlanKind::Leaders))
            .flags("-o", ["leaders.json"]);
        Some(Self { cure, title, reach, command })
    }

    pub(crate) fn text(&self, style: Style) -> String {
        section(style, &self.title, &(style.wrap("  ", &self.reach) + &self.command.lines("  ", style)))
    }

    pub(crate) fn json(&self) -> Value {
        let leads = self.cure.leads.iter().map(|(broker, leads)| json!({"broker": broker, "leads": leads}));
        json!({"command": self.command.words(), "reaches": leads.collect::<Value>()})
    }
}
