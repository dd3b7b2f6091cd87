//! `ballast report`

use std::io::Write;
use std::path::{Path, PathBuf};

use ballast_check::Verdict;
use ballast_diagnose::{Assessment, Capacity};
use ballast_formats::text::printable;
use ballast_model::{Options, Snapshot};
use ballast_render::{CapacityView, ClusterPage, PlanFiles, Status, report_page, verdict_json, verdict_ruling};

use super::capacity;
use super::status::Survey;
use crate::exit::{Exit, Result};
use crate::files::{self, Destination};
use crate::flags::ViewFlags;
use crate::{drained, output};

/// Up to here the plans behind the section on capacity take a few seconds at most.
const MOST_REPLICAS_UNASKED: usize = 30_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Report {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Also show this plan or reassignment file, judged as `ballast check` judges it
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,

    /// Also show what `ballast capacity` does, which a small cluster's page without a plan has anyway
    #[arg(long)]
    with_capacity: bool,

    #[command(flatten)]
    pub survey: Survey,

    #[command(flatten)]
    view: ViewFlags,

    /// From the configuration, for a file that stores no options.
    #[arg(skip)]
    pub defaults: Options,
}

impl Report {
    pub(super) fn run(&self) -> Result<Exit> {
        let Survey { source, goal, .. } = &self.survey;
        let inputs: Vec<&Path> = source.inputs().into_iter().chain(self.plan.as_deref()).collect();
        let destination = Destination::new(&self.output, &inputs)?;
        let plan = self.plan.as_deref().map(files::read_plan).transpose()?;
        let stored = plan.as_ref().and_then(|plan| plan.info.as_ref()).map(|info| &info.options);
        let mut options = goal.over(stored.unwrap_or(&self.defaults).clone())?;
        if plan.is_none() {
            let configured = goal.over(self.survey.configured.clone())?;
            (options.traffic, options.traffic_window_seconds) = (configured.traffic, configured.traffic_window_seconds);
        }
        let mut snapshot = match &plan {
            Some(plan) => source.load_to_judge(plan, &options, self.view.all)?,
            None => source.load_to_show(&options, self.view.all)?,
        };
        self.survey.state.warn_of_recent_runs(&mut snapshot);

        // The cluster is shown whole, whatever the plan leaves out.
        let goal = Options {
            goal: options.goal,
            hard_limit: options.hard_limit,
            ..goal.over(self.survey.configured.clone())?
        };
        let status = self.survey.status(&snapshot, self.survey.overview().as_ref(), &goal, ClusterPage::LARGEST);
        let verdict = plan.as_ref().map(|plan| ballast_check::check(&snapshot, plan, &options));
        let files =
            PlanFiles { written: Vec::from_iter(self.plan.clone()), flags: source.command_flags(&self.survey.state) };
        let judged = plan.as_ref().zip(verdict.as_ref());
        let assessment = judged.map(|(plan, verdict)| {
            let drained = drained::sites(source, &self.survey.state, &snapshot);
            Assessment::new(&snapshot, plan, verdict, &options).with_leader_cure().with_drained(&drained)
        });
        let capacity = self.capacity(&snapshot, goal)?;
        let flags = files.flags.clone().with_configured(&self.survey.configured);
        let capacity = capacity.as_ref().map(|capacity| CapacityView { snapshot: &snapshot, capacity, flags: &flags });
        let page = report_page(&snapshot, &status, assessment.as_ref().map(|it| (it, &files)), capacity, self.view.all);
        destination.write(|out| out.write_all(page.as_bytes()))?;
        if !destination.is_stdout() {
            self.tell(&status, assessment.as_ref())?;
        }
        Ok(if verdict.as_ref().is_some_and(Verdict::has_errors) { Exit::RuleBroken } else { Exit::Done })
    }

    /// Unless it is asked for, it neither holds the page up nor fails it.
    fn capacity(&self, snapshot: &Snapshot, options: Options) -> Result<Option<Capacity>> {
        let Survey { source, state, configured, .. } = &self.survey;
        let answer = || {
            let options = Options { horizon_seconds: None, ..options };
            capacity::answer(
                snapshot,
                options.keeping_empty(&drained::sites(source, state, snapshot), snapshot),
                configured,
            )
        };
        let is_small = snapshot.partitions().map(|(_, it)| it.replicas.len()).sum::<usize>() <= MOST_REPLICAS_UNASKED;
        match (self.with_capacity, snapshot.controller_silent) {
            (true, true) => {
                output::warning("the page has no section on capacity, since the controller does not answer");
                Ok(None)
            }
            (true, false) => answer().map(Some),
            (false, is_silent) => Ok((is_small && !is_silent && self.plan.is_none()).then(|| answer().ok()).flatten()),
        }
    }

    fn tell(&self, status: &Status<'_>, plan: Option<&Assessment<'_>>) -> Result<()> {
        let file = self.output.to_string_lossy();
        if self.view.json {
            let check = plan.map(verdict_json);
            return output::json(&serde_json::json!({"version": 1, "file": file, "status": status, "check": check}));
        }
        let mut lines = vec![format!("Wrote {file}.")];
        if let Some(plan) = plan {
            lines.push(verdict_ruling(plan));
            lines.extend(plan.verdict.errors().next().map(|first| format!("The first error: {}", first.message)));
        }
        output::text(&lines.iter().map(|line| format!("{}\n", printable(line))).collect::<String>())
    }
}
