//! The flags of every kind of plan, and the path that each takes: load, plan, check, write, show.

use std::path::PathBuf;
use std::time::Duration;

use ballast_check::{Severity, Verdict};
use ballast_diagnose::Assessment;
use ballast_formats::units::BadValue;
use ballast_gather::{HistoryRequest, Settings};
use ballast_model::{NewBroker, Options, Plan, PlanKind, PlanOption, Snapshot, Summary};
use ballast_planner::PlanError;
use ballast_render::{PlanFiles, Style};

use crate::exit::{Exit, Failure, Result};
use crate::flags::{Listed, OptionFlags, RetentionFlags, Source, StateFlag, ViewFlags};
use crate::plan_files::PlanWriter;
use crate::{drained, output};

/// The flags of every kind of plan.
#[derive(Debug, clap::Args)]
pub(super) struct PlanFlags {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    state: StateFlag,

    #[command(flatten)]
    pub options: OptionFlags,

    #[command(flatten)]
    retention: RetentionFlags,

    #[command(flatten)]
    view: ViewFlags,

    /// The file to write, or - for standard output; without it the plan is only shown
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also write each later wave as a file of its own, since Kafka's tool runs only the first
    #[arg(long)]
    split_waves: bool,

    /// Only show the plan, as if there were one more broker, such as a:2TB, or a:6x2TB with six disks; may be repeated
    #[arg(long, value_name = "RACK:SIZE", value_parser = new_brokers, allow_hyphen_values = true)]
    add_broker: Vec<Listed<NewBroker>>,

    /// What the configuration gives a bare `ballast plan`, for the commands that a plan suggests.
    #[arg(skip)]
    pub configured: Options,
}

impl PlanFlags {
    /// A flag that the kind has no use for is still parsed, so that the error can say why.
    pub(super) fn resolve(&self, kind: PlanKind) -> Result<Options> {
        let own = [self.split_waves.then_some("split-waves"), self.add_broker.first().map(|_| "add-broker")];
        let mut given = self.options.given().chain(self.retention.given()).chain(own.into_iter().flatten());
        if let Some((flag, why)) = given.find_map(|flag| Some((flag, why_unused(flag, kind)?))) {
            return Err(Failure::bad_input(format!("--{flag} does not apply, since {why}; leave it out")));
        }
        let options = self.options.over(Options { retention: self.retention.resolve()?, ..Options::default() })?;
        if options.retention.is_some() && options.horizon().is_some() {
            return Err(Failure::bad_input(
                "--horizon and --retention-topic do not go together, since no records are deleted on the strength of \
                 a forecast; leave out --retention-topic to plan moves alone, or --horizon to cut by today's sizes",
            ));
        }
        Ok(options)
    }

    pub(super) fn plan_by(
        &self,
        options: &Options,
        planner: impl Fn(&Snapshot, &Options) -> std::result::Result<Plan, PlanError>,
    ) -> Result<Exit> {
        self.plan_watching(None, options, planner)
    }

    pub(super) fn plan_watching(
        &self,
        watch_followers: Option<Duration>,
        options: &Options,
        planner: impl Fn(&Snapshot, &Options) -> std::result::Result<Plan, PlanError>,
    ) -> Result<Exit> {
        let (writer, history) = (self.writer()?, options.retention.as_ref().map(HistoryRequest::to_plan));
        let mut snapshot = self
            .source
            .load_by(Settings { history, watch_followers, ..self.source.settings_for(options)? }, self.view.all)?;
        self.state.warn_of_recent_runs(&mut snapshot);
        self.options.require_rates(&snapshot)?;
        let added = self.add_broker.concat();
        NewBroker::check_racks(&added, &snapshot).map_err(Failure::bad_input)?;
        let imagined: Vec<_> = snapshot.add_brokers(&added).into_iter().zip(added.iter().cloned()).collect();
        let plan = ballast_diagnose::plan_with_fixes(&snapshot, options, |options| planner(&snapshot, options))
            .map_err(|error| Failure::either(!matches!(error, PlanError::Brake(_)), error))?;
        let options = plan.info.as_ref().map_or(options, |info| &info.options);
        let verdict = checked(&snapshot, &plan, options)?;
        let assessment = Assessment::new(&snapshot, &plan, &verdict, options).with_drained(&drained::sites(
            &self.source,
            &self.state,
            &snapshot,
        ));
        let assessment =
            if added.is_empty() { assessment.with_leader_cure() } else { Assessment { imagined, ..assessment } };
        let written = writer.as_ref().map(|writer| writer.write(&plan)).transpose()?.unwrap_or_default();

        let plan_is_on_stdout = writer.is_some_and(|writer| writer.is_stdout());
        let flags = self.source.command_flags(&self.state).with_configured(&self.configured).with_added(&added);
        let files = PlanFiles { written: if plan_is_on_stdout { Vec::new() } else { written }, flags };
        let text = |style| ballast_render::plan_text(&assessment, &files, style);
        if plan_is_on_stdout {
            output::aside(&text(Style { all: self.view.all, ..Style::default() }));
        } else if self.view.json {
            output::json(&ballast_render::plan_json(&assessment, &files))?;
        } else {
            output::text(&text(output::style(self.view.all)))?;
        }
        Ok(if plan.summary().is_none_or(Summary::reaches_goal) { Exit::Done } else { Exit::Partial })
    }

    fn writer(&self) -> Result<Option<PlanWriter<'_>>> {
        if !self.add_broker.is_empty() && (self.output.is_some() || self.split_waves) {
            return Err(Failure::bad_input(
                "a plan for brokers that do not exist cannot be written; leave out -o and --split-waves to see it, or \
                 start the brokers and plan without --add-broker",
            ));
        }
        match &self.output {
            Some(path) => PlanWriter::new(path, self.split_waves, self.source.inputs()).map(Some),
            None if self.split_waves => {
                Err(Failure::bad_input("--split-waves writes files; name the first with -o FILE"))
            }
            None => Ok(None),
        }
    }
}

/// Commas part brokers, unless that would hide the fault of a size such as `1,5TB`.
fn new_brokers(word: &str) -> std::result::Result<Vec<NewBroker>, BadValue> {
    let is_list =
        word.split(',').all(|it| it.contains(':')) || word.split(',').all(|it| it.parse::<NewBroker>().is_ok());
    if is_list { word.split(',').map(str::parse).collect() } else { Ok(vec![word.parse()?]) }
}

pub(super) fn hide_if_unused(flag: clap::Arg, kind: PlanKind) -> clap::Arg {
    let is_unused = flag.get_long().and_then(|name| why_unused(name, kind)).is_some();
    if is_unused { flag.hide(true) } else { flag }
}

fn why_unused(flag: &str, kind: PlanKind) -> Option<&'static str> {
    match (kind, RetentionFlags::NAMES.contains(&flag)) {
        (PlanKind::Repair, true) => Some("a repair deletes no records"),
        (PlanKind::Replication, true) => Some("a change of replication factor deletes no records"),
        (PlanKind::Leaders | PlanKind::Demote, true) => Some("a change of leaders deletes no records"),
        (PlanKind::Leaders | PlanKind::Demote, _) if flag == "split-waves" => {
            Some("a change of leaders only reorders replicas")
        }
        (PlanKind::Leaders | PlanKind::Demote | PlanKind::Trim, _) if flag == "add-broker" => {
            Some("this plan copies nothing, so a new broker would stay empty")
        }
        _ => PlanOption::named(flag)?.why_unused_by(kind),
    }
}

/// A plan that breaks a rule is neither written nor shown.
fn checked(snapshot: &Snapshot, plan: &Plan, options: &Options) -> Result<Verdict> {
    let verdict = ballast_check::check(snapshot, plan, options);
    match verdict.findings.iter().find(|finding| finding.severity == Severity::Error) {
        None => Ok(verdict),
        Some(finding) => Err(Failure::failed(format!(
            "the plan failed its own check, so nothing was written ({}); this is a bug in Ballast, so please report \
             it with this command and a file from `ballast snapshot`",
            finding.message
        ))),
    }
}

#[cfg(test)]
mod tests {
    use ballast_model::{BrokerId, Reassignment, TopicPartition};
    use clap::Parser;

    use super::*;

    #[test]
    fn a_plan_that_breaks_a_rule_is_never_written() {
        #[derive(Parser)]
        struct Line {
            #[command(flatten)]
            flags: PlanFlags,
        }

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("plan.json");
        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/example-snapshot.json");
        let line = Line::parse_from(["plan", "--snapshot", example, "-o", path.to_str().unwrap()]);
        let twice = Reassignment::to_brokers(TopicPartition::new("orders", 0), vec![BrokerId(1); 3]);
        let failure = line
            .flags
            .plan_by(&Options::default(), |_, _| Ok(Plan { waves: vec![vec![twice.clone()]], info: None }))
            .unwrap_err();
        assert_eq!(failure.exit, Exit::Failed);
        assert!(failure.message.contains("a bug in Ballast"), "{}", failure.message);
        assert!(!path.exists());
    }
}
