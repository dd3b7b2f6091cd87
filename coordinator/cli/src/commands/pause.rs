//! `ballast pause` and `ballast unpause`

use ballast_formats::text::printable;
use ballast_formats::units::BadValue;
use ballast_render::Paused;
use ballast_runner::{ClusterState, LONGEST_QUIET, PauseReach, paused};
use ballast_store::Store;
use jiff::Timestamp;

use crate::exit::{Exit, Result};
use crate::flags::{FolderFlags, quoted};
use crate::output;

/// Every pass repeats the reason in its log and in the history.
const LONGEST_REASON: usize = 500;

#[derive(Debug, clap::Args)]
pub(crate) struct Pause {
    /// Why, for whoever finds the pause later
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    #[command(flatten)]
    folder: FolderFlags,

    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Unpause {
    #[command(flatten)]
    folder: FolderFlags,

    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

impl Pause {
    pub(super) fn run(&self) -> Result<Exit> {
        let state = self.folder.state()?;
        let before = state.paused();
        let (was_paused, before) = (before.is_some(), before.unwrap_or_default());
        let (since, reason) = (before.since.or(Some(Timestamp::now())), self.reason.clone().or(before.reason));
        let reach = state.set_pause(Some(ballast_store::Pause { since, reason: reason.clone(), is_shared: false }))?;
        let flags = self.folder.command_flags(state.local.newest().ok().flatten().as_ref());
        let mut text = format!(
            "{}\nThey go on looking, but start nothing and take up no interrupted run, until:\n  {}\n",
            Paused { since, reason }.sentence(),
            flags.line("unpause"),
        );
        let run = match (
            state.live_holder(LONGEST_QUIET),
            state.newest().ok().flatten().filter(|run| !run.state.is_finished()),
        ) {
            (Some(holder), _) => Some(format!("{holder} is at work now, and its run goes on.")),
            (None, Some(run)) => Some(format!("Run {} was interrupted, and its moves go on.", run.folder.number())),
            (None, None) => None,
        };
        text += &run.map_or("No run is under way.\n".to_owned(), |run| {
            format!("{run} To stop it:\n  {}\n", flags.line("cancel"))
        });
        show(&state, was_paused, &reach, &text, self.json)?;
        warn_if_unshared(&state.local, &reach, "this probably pauses nothing");
        Ok(Exit::Done)
    }
}

impl Unpause {
    pub(super) fn run(&self) -> Result<Exit> {
        let state = self.folder.state()?;
        let (before, reach) = (state.paused(), state.set_pause(None)?);
        let stays = reach != PauseReach::Cluster && before.as_ref().is_some_and(|pause| pause.is_shared);
        let text = match before {
            _ if stays => {
                "The pause is lifted only in this state dir. The cluster's own holds again once its shared state can be \
                 read; lift that with --bootstrap-server.\n"
            }
            Some(_) => "The pause is lifted. The next pass may act again.\n",
            None => "Unattended passes were not paused.\n",
        };
        show(&state, before.is_some(), &reach, text, self.json)?;
        warn_if_unshared(&state.local, &reach, "the service may be paused elsewhere");
        Ok(if stays { Exit::Partial } else { Exit::Done })
    }
}

/// The JSON has the keys that `history` has for the same things.
fn show(state: &ClusterState<Store>, was_paused: bool, reach: &PauseReach, text: &str, as_json: bool) -> Result<()> {
    if !as_json {
        return output::text(text);
    }
    output::json(&serde_json::json!({
        "version": 1,
        "folder": state.local.folder().to_string_lossy(),
        "paused": state.paused().map(paused),
        "was_paused": was_paused,
        "shared": *reach == PauseReach::Cluster,
    }))
}

fn warn_if_unshared(store: &Store, reach: &PauseReach, consequence: &str) {
    let PauseReach::StateDir(fault) = reach else { return };
    if let Some(fault) = fault {
        output::warning(&format!("this reaches only passes that use this state dir, since {fault}"));
    }
    if !store.has_passes() {
        output::warning(&format!(
            "no pass has ever used {}, so {consequence}; give the --config or --state-dir that `ballast run` or \
             `ballast serve` is given",
            quoted(store.folder())
        ));
    }
}

fn reason(input: &str) -> std::result::Result<String, BadValue> {
    match input.trim().chars().count() {
        0 => Err(BadValue::new(input, "is empty", "a few words, or leave the flag out")),
        1..=LONGEST_REASON => Ok(printable(input.trim()).into_owned()),
        _ => Err(BadValue::new(
            &input.chars().take(20).collect::<String>(),
            "starts too long a reason",
            "at most 500 characters",
        )),
    }
}
