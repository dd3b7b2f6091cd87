//! `ballast verify`

use std::path::PathBuf;

use ballast_render::{CommandFlags, verification_json, verification_text};

use crate::exit::{Exit, Result};
use crate::flags::{Source, StateFlag, ViewFlags};
use crate::{files, output};

#[derive(Debug, clap::Args)]
#[command(mut_arg("state_dir", |flag| flag.hide(true)), mut_arg("shared_state", |flag| flag.hide(true)), mut_arg("capacity", |flag| flag.hide(true)))]
pub(crate) struct Verify {
    /// A plan of Ballast's, or any other reassignment file
    file: PathBuf,

    #[command(flatten)]
    source: Source,

    // Like --capacity it is only handed on, so that a script can give all of a run's commands the same flags.
    #[command(flatten)]
    state: StateFlag,

    #[command(flatten)]
    view: ViewFlags,
}

impl Verify {
    pub(super) fn flags(&self) -> CommandFlags {
        self.source.command_flags(&self.state)
    }

    pub(super) fn run(&self) -> Result<Exit> {
        let plan = files::read_plan(&self.file)?;
        let verification = ballast_check::verify(&*self.source.load(self.view.all)?, &plan);
        if self.view.json {
            output::json(&verification_json(&verification))?;
        } else {
            let flags = plan.info.iter().fold(self.flags(), |flags, info| flags.with_limits_of(&info.options));
            output::text(&verification_text(&verification, &flags, output::style(self.view.all)))?;
        }
        Ok(match (verification.is_done(), verification.is_running()) {
            (true, _) => Exit::Done,
            (false, true) => Exit::StillRunning,
            (false, false) => Exit::RuleBroken,
        })
    }
}
