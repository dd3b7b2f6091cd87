//! `ballast throttle`

use ballast_formats::units::BadValue;
use ballast_model::Rate;
use ballast_render::CommandFlags;

use crate::exit::{Exit, Result};
use crate::flags::LiveFlags;
use crate::{output, terminal};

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
        let is_guarded = self.live.open()?.throttle(self.rate, terminal::screen)?;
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
}

/// Whoever types `ballast throttle 50` does not mean 50 bytes a second, which would stall every move of a live run.
fn rate_with_unit(input: &str) -> std::result::Result<Rate, BadValue> {
    match input.parse()? {
        _ if !input.contains("/s") => Err(BadValue::new(input, "has no unit", "a size per second, such as 50MiB/s")),
        rate => Ok(rate),
    }
}
