//! `ballast apply`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use ballast_diagnose::Assessment;
use ballast_executor::{Inheritance, Limits, Preparation, prepare};
use ballast_gather::HistoryRequest;
use ballast_gather::Settings;
use ballast_model::{Options, Percent, Plan, Rate, Snapshot, wording};
use ballast_render::{CommandFlags, RunSummary, Style, preview_json, preview_text};
use ballast_runner::{ClusterLink, Driver, Fallback, LONGEST_QUIET, Runner, inheritance};

use crate::exit::{Exit, Failure, Result};
use crate::flags::{PaceFlags, Source, StateFlag, ViewFlags, WebhookFlag, warn_of};
use crate::output::named;
use crate::{drained, files, output, terminal};

/// After a longer prompt, a colleague may have started something.
const LONGEST_FRESH_PROMPT: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub(crate) struct Apply {
    /// A plan of Ballast's, or any other reassignment file
    file: PathBuf,

    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,

    /// Let the plan's retention cuts delete records for good; --yes alone does not
    #[arg(long)]
    allow_deleting_data: bool,

    /// Show what would happen, and change nothing; the only way to use --snapshot here
    #[arg(long)]
    dry_run: bool,

    /// Go ahead beside moves and throttles that are someone else's, and leave those alone
    #[arg(long)]
    additional: bool,

    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    state: StateFlag,

    #[command(flatten)]
    limits: RunLimits,

    #[command(flatten)]
    webhook: WebhookFlag,

    #[command(flatten)]
    view: ViewFlags,

    /// From the configuration, for a file that stores no options.
    #[arg(skip)]
    pub defaults: Options,
}

#[derive(Debug, clap::Args)]
struct RunLimits {
    /// The copy rate of each broker, even of one that has a rate already [default: the plan's, or 50MiB/s]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    throttle: Option<Rate>,

    /// Never fill a disk past this percentage [default: the plan's, or 90]
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    hard_limit: Option<Percent>,

    /// Move a replica even if it has become the leader
    #[arg(long)]
    move_leaders: bool,

    #[command(flatten)]
    pace: PaceFlags,
}

impl Apply {
    pub(super) fn flags(&self) -> CommandFlags {
        self.source.command_flags(&self.state)
    }

    pub(super) fn run(&self) -> Result<Exit> {
        if self.source.is_file() && !self.dry_run {
            return Err(Failure::bad_input("a snapshot cannot be changed; give --bootstrap-server, or add --dry-run"));
        }
        let plan = files::read_plan(&self.file)?;
        self.require_consent_to_cut(&plan)?;
        if self.source.is_file() {
            let snapshot = self.source.load(self.view.all)?;
            let inherited =
                Inheritance { drained: drained::sites(&self.source, &self.state, &snapshot), ..Inheritance::default() };
            return self.only_show(&snapshot, &self.prepare(&snapshot, &plan, inherited));
        }
        let open = || self.source.open(&self.state);
        let runner = if self.dry_run { open()? } else { self.webhook.add_to(Driver::Person, open)? };
        if self.dry_run || plan.is_empty() {
            if let Some(holder) = (!plan.is_empty()).then(|| runner.state.live_holder(LONGEST_QUIET)).flatten() {
                return Err(ballast_store::Error::Held(holder).into());
            }
            let owed =
                if plan.is_empty() { Inheritance::default() } else { inheritance(runner.state.newest()?.as_ref())? };
            let snapshot = self.gather(&runner, &plan)?;
            let preparation = self.prepare(&snapshot, &plan, owed);
            // Someone who may only look can still see what would happen.
            if let Err(error) = runner.cluster.require_rights(&preparation.job) {
                output::warning(&error.to_string());
            }
            if !self.dry_run
                && preparation.refusals.is_empty()
                && let Err(failure) = self.record_drain(&runner, &snapshot, &plan)
            {
                output::warning(&format!(
                    "this drain is not on record, so passes may put replicas back; apply it again once this is mended: {}",
                    failure.message
                ));
            }
            return self.only_show(&snapshot, &preparation);
        }
        self.carry_out(&runner, &plan)
    }

    /// An empty drain plan has nothing to move, but only a run can tell passes to leave its brokers empty.
    fn record_drain(&self, runner: &Runner, snapshot: &Snapshot, plan: &Plan) -> Result<()> {
        let Some(sites @ [_, ..]) = plan.info.as_ref().map(|info| &info.options.drain[..]) else { return Ok(()) };
        let known = runner.state.newest()?.map(|run| run.state.drained()).unwrap_or_default();
        if sites.iter().all(|site| known.contains(site)) {
            return Ok(());
        }
        let control = runner.state.take_control(true, Fallback::Configured)?;
        let preparation = self.prepare(snapshot, plan, inheritance(control.newest())?);
        runner.apply(control, &preparation, terminal::operator(&runner.flags)?)?;
        output::aside(&format!("From now on, passes put nothing on {}.\n", wording::sites(sites)));
        Ok(())
    }

    fn carry_out(&self, runner: &Runner, plan: &Plan) -> Result<Exit> {
        runner.state.require_no_unfinished_run()?;
        let mut control = runner.state.take_control(true, Fallback::of(plan.kind()))?;
        control.require_socket()?;
        let owed = inheritance(control.newest())?;
        let snapshot = self.gather(runner, plan)?;
        let preparation = self.prepare(&snapshot, plan, owed.clone());
        if !preparation.refusals.is_empty() || self.require_no_foreign_work(&preparation).is_err() {
            drop(control);
            return self.only_show(&snapshot, &preparation);
        }
        let preparation = runner.admit(&snapshot, preparation)?;

        let asked_at = Instant::now();
        if !control.await_answer(self.question(&snapshot, &preparation))?.unwrap_or(Ok(false))? {
            drop(control);
            output::aside("\nNothing was changed.\n");
            return Ok(Exit::Partial);
        }
        drop(snapshot);
        if asked_at.elapsed() > LONGEST_FRESH_PROMPT && !self.additional {
            let snapshot = runner.cluster.snapshot(&self.source.settings()?)?;
            self.require_no_foreign_work(&self.prepare(&snapshot, plan, owed))?;
        }
        let summary = runner.apply(control, &preparation, terminal::operator(&runner.flags)?)?;
        terminal::show(&summary, self.view.json, self.view.all);
        Ok(Exit::from(&summary))
    }

    fn require_consent_to_cut(&self, plan: &Plan) -> Result<()> {
        let topics: Vec<&String> = plan.cuts().iter().map(|cut| &cut.topic).collect();
        match named("cuts retention", &topics) {
            Some(cuts) if !self.allow_deleting_data && !self.dry_run => Err(Failure::bad_input(format!(
                "this plan {cuts}, which deletes old records from the brokers; see what would go with --dry-run, \
                 and then give --allow-deleting-data"
            ))),
            _ => Ok(()),
        }
    }

    fn gather(&self, runner: &Runner, plan: &Plan) -> Result<Snapshot> {
        let settings = Settings { history: HistoryRequest::to_judge(plan), ..self.source.settings()? };
        Ok(runner.cluster.snapshot(&settings).inspect(|snapshot| warn_of(snapshot, self.view.all))?)
    }

    fn prepare(&self, snapshot: &Snapshot, plan: &Plan, owed: Inheritance) -> Preparation {
        let flags = &self.limits;
        let stored = plan.info.as_ref().map_or(&self.defaults, |info| &info.options).clone();
        let options = Options {
            throttle: flags.throttle.unwrap_or(stored.throttle),
            hard_limit: flags.hard_limit.unwrap_or(stored.hard_limit),
            move_leaders: flags.move_leaders || stored.move_leaders,
            ..stored
        };
        let limits = Limits { throttle: flags.throttle, ..flags.pace.limits() };
        let mut preparation = prepare(snapshot, plan, &options, limits, owed);
        let printed = self.flags().with_limits_of(&options);
        for finding in preparation.verdict.findings.iter_mut().chain(&mut preparation.refusals) {
            finding.message = printed.complete(&finding.message);
        }
        preparation
    }

    /// For a dry run, a refusal and an empty plan.
    fn only_show(&self, snapshot: &Snapshot, preparation: &Preparation) -> Result<Exit> {
        let is_refused = !preparation.refusals.is_empty();
        let hindrance =
            if is_refused || preparation.plan.is_empty() { Ok(()) } else { self.require_no_foreign_work(preparation) };
        // An empty drain plan has run as soon as it is read, but the broker may have been given replicas since.
        let drained = if self.dry_run || is_refused || !preparation.plan.is_empty() {
            Vec::new()
        } else {
            ballast_check::remains(snapshot, &preparation.job.options.drain)
        };
        let flags = self.flags().with_limits_of(&preparation.job.options);
        let (summary, style) =
            (RunSummary::of_no_run().with_drained(drained).with_flags(&flags), output::style(self.view.all));
        match (self.view.json, &hindrance) {
            (false, _) => {
                let proof = summary.drain_text(style);
                let gap = if proof.is_empty() { "" } else { "\n" };
                output::text(&(preview_text(&assess(snapshot, preparation), preparation, style) + gap + &proof))?;
            }
            (true, Err(_)) => {}
            (true, Ok(())) if self.dry_run || is_refused => {
                output::json(&preview_json(&assess(snapshot, preparation), preparation))?
            }
            (true, Ok(())) => output::json(&summary)?,
        }
        hindrance.map(|()| if is_refused { Exit::RuleBroken } else { Exit::from(&summary) })
    }

    /// With `--json`, standard output is kept for the summary.
    fn question(&self, snapshot: &Snapshot, preparation: &Preparation) -> impl FnOnce() -> Result<bool> + use<> {
        let (ViewFlags { json, all }, yes) = (self.view, self.yes);
        let style = if json { Style { all, ..Style::default() } } else { output::style(all) };
        let preview = preview_text(&assess(snapshot, preparation), preparation, style);
        let question = if preparation.plan.cuts().iter().any(|cut| cut.method.loses_records()) {
            "Records will be deleted for good. Carry this plan out?"
        } else {
            "Carry this plan out?"
        };
        move || {
            if json {
                output::aside(&preview);
            } else {
                output::text(&(preview + if yes { "\n" } else { "" }))?;
            }
            if yes { Ok(true) } else { terminal::confirm(question, "--dry-run") }
        }
    }

    fn require_no_foreign_work(&self, preparation: &Preparation) -> Result<()> {
        let found = [named("moves", &preparation.foreign_moves), named("throttles", &preparation.foreign_throttles)];
        let found: Vec<String> = found.into_iter().flatten().collect();
        if found.is_empty() || self.additional {
            return Ok(());
        }
        Err(Failure::failed(format!(
            "the cluster has {} that no journal here explains, so a colleague may be at work; wait for them, or give \
             --additional to run beside them (`ballast unthrottle` clears throttles that are left over)",
            found.join(" and ")
        )))
    }
}

fn assess<'a>(snapshot: &'a Snapshot, preparation: &'a Preparation) -> Assessment<'a> {
    Assessment::new(snapshot, &preparation.plan, &preparation.verdict, &preparation.job.options)
        .with_drained(&preparation.job.drained)
}
