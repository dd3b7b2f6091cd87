//! `ballast status`

use ballast_formats::text::shell_word;
use ballast_model::Options;

use crate::exit::{Exit, Result};
use crate::flags::{GoalFlags, Source, ViewFlags, count};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    goal: GoalFlags,

    #[command(flatten)]
    view: ViewFlags,

    /// How many of each disk's largest partitions to list
    #[arg(long, value_name = "N", default_value = "3", value_parser = count, allow_negative_numbers = true)]
    top: usize,
}

impl Status {
    pub(super) fn run(&self) -> Result<Exit> {
        let options = self.goal.over(Options::default())?;
        let snapshot = self.source.load(self.view.all)?;
        let flags: Vec<_> = self.source.words().iter().chain(&self.goal.words()).map(|word| shell_word(word)).collect();
        let plan_command = format!("ballast plan {} -o plan.json", flags.join(" "));
        let status = ballast_render::Status::new(&snapshot, &options, self.top, plan_command);
        if self.view.json {
            output::json(&status)?;
        } else {
            output::text(&status.text(output::style(self.view.all)))?;
        }
        Ok(Exit::Done)
    }
}
