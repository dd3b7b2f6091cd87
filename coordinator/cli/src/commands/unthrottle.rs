//! `ballast unthrottle`

use ballast_formats::text::printable;
use ballast_model::wording::count;
use ballast_render::CommandFlags;
use ballast_runner::{Fallback, ThrottleValue};
use serde_json::{Value, json};

use crate::exit::{Exit, Result};
use crate::flags::LiveFlags;
use crate::{output, terminal};

#[derive(Debug, clap::Args)]
pub(crate) struct Unthrottle {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,

    /// List them, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    live: LiveFlags,

    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

impl Unthrottle {
    pub(super) fn flags(&self) -> CommandFlags {
        self.live.command_flags()
    }

    pub(super) fn run(&self) -> Result<Exit> {
        let runner = self.live.open()?;
        let found = runner.unexplained()?;
        found.warnings.iter().for_each(|warning| output::warning(warning));
        self.say(
            &(list("Left over", &found.left_over) + &list("Kept, since a move may be using them", &found.in_use)),
        )?;
        let mut outcomes = Vec::new();
        if found.left_over.is_empty() {
            self.say("Nothing to do: no throttle is left over.\n")?;
        } else if !self.dry_run {
            // A throttle that someone means to keep looks the same.
            if !self.yes && !terminal::confirm("Remove those that are left over?", "--dry-run")? {
                output::aside("\nNothing was changed.\n");
                return Ok(Exit::Partial);
            }
            outcomes = runner.unthrottle(&runner.state.take_control(false, Fallback::Configured)?, &found.left_over)?;
        }
        let removed: Vec<_> = outcomes.iter().filter(|(_, fault)| fault.is_none()).map(|(it, _)| it).collect();
        for (throttle, fault) in outcomes.iter().filter_map(|(it, fault)| Some((it, fault.as_ref()?))) {
            output::warning(&format!("{} may still be set: {fault}; run this again", throttle.setting));
        }
        if self.json {
            output::json(&json!({
                "version": 1,
                "left_over": found.left_over.iter().map(as_json).collect::<Value>(),
                "in_use": found.in_use.iter().map(as_json).collect::<Value>(),
                "removed": removed.iter().copied().map(as_json).collect::<Value>(),
            }))?;
        } else if !outcomes.is_empty() {
            output::text(&format!("Removed {}.\n", count(removed.len(), "setting")))?;
        }
        Ok(if removed.len() == outcomes.len() { Exit::Done } else { Exit::Partial })
    }

    /// With `--json`, standard output is kept for the result.
    fn say(&self, text: &str) -> Result<()> {
        if self.json {
            output::aside(text);
            return Ok(());
        }
        output::text(text)
    }
}

/// Values are whole, so that one can be set again.
fn list(heading: &str, throttles: &[ThrottleValue]) -> String {
    let line = |ThrottleValue { setting, value }: &ThrottleValue| {
        format!("  {}: {}={}\n", setting.owner, setting.key.name(), printable(value))
    };
    let lines: String = throttles.iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("{heading}\n{lines}\n") }
}

fn as_json(ThrottleValue { setting, value }: &ThrottleValue) -> Value {
    json!({"owner": setting.owner, "key": setting.key.name(), "value": value})
}
