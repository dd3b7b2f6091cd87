//! `ballast throttle`

use ballast_model::Rate;
use ballast_render::CommandFlags;
use ballast_store::{Reply, Request};

use crate::exit::{Exit, Failure, Result};
use crate::flags::LiveFlags;
use crate::link::Link;
use crate::output;
use crate::running::{self, Control, Reached};

#[derive(Debug, clap::Args)]
pub(crate) struct Throttle {
    /// The new copy rate of each broker, such as 100MiB/s
    #[arg(value_parser = rate_with_unit, allow_negative_numbers = true)]
    rate: Rate,

    #[command(flatten)]
    live: LiveFlags,

    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

impl Throttle {
    pub(super) fn flags(&self) -> CommandFlags {
        self.live.command_flags()
    }

    pub(super) fn run(&self) -> Result<Exit> {
        let link = self.live.connect()?;
        if matches!(link.store.folder().try_exists(), Ok(false)) {
            return Err(no_run(&link));
        }
        let is_guarded = running::reach(&link.store, Request::Throttle(self.rate), |reached| match reached {
            Reached::Nobody(control) => Some(self.retune(&link, control).map(|()| false)),
            Reached::Holder(mut call) => match call.next()? {
                Reply::Refused(why) => Some(Err(Failure::failed(why))),
                _ => Some(Ok(true)),
            },
        })?;
        if !is_guarded {
            output::warning(&format!("nothing guards the run's moves; go on with `{}`", self.flags().line("resume")));
        }
        if self.json {
            output::json(
                &serde_json::json!({"version": 1, "throttle_bytes_per_second": self.rate, "guarded": is_guarded}),
            )?;
        } else {
            output::text(&format!("The throttle is now {} a broker.\n", self.rate))?;
        }
        Ok(Exit::Done)
    }

    fn retune(&self, link: &Link, control: Control) -> Result<()> {
        let run = link.store.newest()?.filter(|run| !run.state.is_finished()).ok_or_else(|| no_run(link))?;
        let settings = self.live.agents.or(&run.gathering)?.settings(&self.live.connection);
        control.retune(run, self.rate, &mut link.cluster(settings), &self.flags())
    }
}

/// Whoever types `ballast throttle 50` does not mean 50 bytes a second, which would stall every move of a live run.
fn rate_with_unit(input: &str) -> std::result::Result<Rate, String> {
    match input.parse::<Rate>().map_err(|error| error.to_string())? {
        _ if !input.contains("/s") => Err(format!("{input:?} has no unit; write a size per second, such as 50MiB/s")),
        rate => Ok(rate),
    }
}

fn no_run(link: &Link) -> Failure {
    Failure::failed(format!(
        "no run is under way in {}, so there is nothing to throttle; give --throttle to `ballast apply`, or name the \
         run's --state-dir",
        link.store.folder().display()
    ))
}
