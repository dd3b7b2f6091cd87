//! `ballast check`

use std::path::PathBuf;

use ballast_diagnose::Assessment;
use ballast_model::Options;

use crate::exit::{Exit, Result};
use crate::flags::{OptionFlags, Source, ViewFlags};
use crate::{files, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Check {
    /// A plan of Ballast's, or any other reassignment file; a plan's own flags replace the defaults below
    file: PathBuf,

    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    options: OptionFlags,

    #[command(flatten)]
    view: ViewFlags,

    /// From the configuration, for a file that stores no options.
    #[arg(skip)]
    pub defaults: Options,
}

impl Check {
    pub(super) fn run(&self) -> Result<Exit> {
        let plan = files::read_plan(&self.file)?;
        let options = self.options.over(plan.info.as_ref().map_or(&self.defaults, |info| &info.options).clone())?;
        let snapshot = self.source.load_to_judge(&plan, &options, self.view.all)?;
        self.options.require_rates(&snapshot)?;
        let verdict = ballast_check::check(&snapshot, &plan, &options);
        let assessment = Assessment::new(&snapshot, &plan, &verdict, &options);
        if self.view.json {
            output::json(&ballast_render::verdict_json(&assessment))?;
        } else {
            output::text(&ballast_render::verdict_text(&assessment, output::style(self.view.all)))?;
        }
        Ok(if verdict.has_errors() { Exit::RuleBroken } else { Exit::Done })
    }
}
