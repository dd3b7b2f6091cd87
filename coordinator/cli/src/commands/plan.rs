//! `ballast plan`, and the path that every kind of plan takes: load, plan, check, write, show.

use std::path::PathBuf;
use std::time::Duration;

use ballast_check::{Severity, Verdict};
use ballast_diagnose::Assessment;
use ballast_gather::Settings;
use ballast_model::{Options, Plan, Snapshot, Summary};
use ballast_planner::PlanError;
use ballast_render::Style;

use super::plan_jobs::{PlanDrain, PlanLeaders, PlanRepair, PlanReplication};
use super::plan_move::PlanMove;
use super::plan_trim::PlanTrim;
use crate::exit::{Exit, Failure, Result};
use crate::flags::{OptionFlags, RetentionFlags, Source, StateFlag, ViewFlags, history_to_plan};
use crate::output;
use crate::plan_files::PlanWriter;

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(crate) struct PlanCommand {
    #[command(subcommand)]
    kind: Option<Kind>,

    #[command(flatten)]
    flags: PlanFlags,
}

#[derive(Debug, clap::Subcommand)]
enum Kind {
    /// Plan to move hand-picked replicas off a broker, choosing their targets
    Move(PlanMove),
    /// Plan to free space by deleting old records, with no moves
    Trim(PlanTrim),
    /// Plan to replace the replicas on dead brokers and failed disks
    Repair(PlanRepair),
    /// Plan to empty brokers, or single log dirs
    Drain(PlanDrain),
    /// Plan to raise or lower a topic's replication factor
    Replication(PlanReplication),
    /// Plan to even out the leaders, copying nothing
    Leaders(PlanLeaders),
}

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

    /// What the configuration gives a bare `ballast plan`, for the commands that a plan suggests.
    #[arg(skip)]
    configured: Options,
}

impl PlanCommand {
    /// Only a rebalance and a trim suggest a further rebalance.
    pub(crate) fn set_configured(&mut self, configured: Options) {
        match &mut self.kind {
            Some(Kind::Trim(trim)) => trim.flags.configured = configured,
            _ => self.flags.configured = configured,
        }
    }

    pub(super) fn run(&self) -> Result<Exit> {
        match &self.kind {
            None => self.flags.plan_with(ballast_planner::rebalance),
            Some(Kind::Move(command)) => command.run(),
            Some(Kind::Trim(command)) => command.run(),
            Some(Kind::Repair(command)) => command.run(),
            Some(Kind::Drain(command)) => command.run(),
            Some(Kind::Replication(command)) => command.run(),
            Some(Kind::Leaders(command)) => command.run(),
        }
    }
}

impl PlanFlags {
    /// The flags given that some kind of plan has no use for.
    pub(super) fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = self.options.given().into_iter().chain(self.retention.given());
        flags.chain([("--split-waves", self.split_waves)]).filter_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub(super) fn resolve(&self) -> Result<Options> {
        let options = self.options.over(Options { retention: self.retention.resolve()?, ..Options::default() })?;
        if options.retention.is_some() && options.horizon().is_some() {
            return Err(Failure::bad_input(
                "--horizon and --retention-topic do not go together, since no records are deleted on the strength of \
                 a forecast; leave out --retention-topic to plan moves alone, or --horizon to cut by today's sizes",
            ));
        }
        Ok(options)
    }

    pub(super) fn plan_with(
        &self,
        planner: impl Fn(&Snapshot, &Options) -> std::result::Result<Plan, PlanError>,
    ) -> Result<Exit> {
        self.plan_by(&self.resolve()?, planner)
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
        let (writer, history) = (self.writer()?, options.retention.as_ref().map(history_to_plan));
        let mut snapshot =
            self.source.load_by(Settings { history, watch_followers, ..self.source.settings() }, self.view.all)?;
        crate::freeing::warn_of_recent_runs(&mut snapshot, &self.state);
        self.options.require_rates(&snapshot)?;
        let plan = ballast_diagnose::plan_with_fixes(&snapshot, options, |options| planner(&snapshot, options))
            .map_err(|error| Failure::either(!matches!(error, PlanError::Brake(_)), error))?;
        let options = plan.info.as_ref().map_or(options, |info| &info.options);
        let verdict = checked(&snapshot, &plan, options)?;
        let assessment = Assessment::new(&snapshot, &plan, &verdict, options).with_leader_cure();
        let written = writer.as_ref().map(|writer| writer.write(&plan)).transpose()?.unwrap_or_default();

        let plan_is_on_stdout = writer.is_some_and(|writer| writer.is_stdout());
        let mut files = self.source.plan_files(if plan_is_on_stdout { Vec::new() } else { written });
        files.disk_flags.extend(self.state.pair());
        files.configured = self.configured.clone();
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
        match &self.output {
            Some(path) => PlanWriter::new(path, self.split_waves, self.source.inputs()).map(Some),
            None if self.split_waves => {
                Err(Failure::bad_input("--split-waves writes files; name the first with -o FILE"))
            }
            None => Ok(None),
        }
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
        let failure =
            line.flags.plan_with(|_, _| Ok(Plan { waves: vec![vec![twice.clone()]], info: None })).unwrap_err();
        assert_eq!(failure.exit, Exit::Failed);
        assert!(failure.message.contains("a bug in Ballast"), "{}", failure.message);
        assert!(!path.exists());
    }
}
