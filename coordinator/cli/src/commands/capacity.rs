//! `ballast capacity`

use ballast_diagnose::Capacity;
use ballast_model::{Options, Snapshot};
use ballast_render::CapacityView;

use crate::exit::{Exit, Failure, Result};
use crate::flags::{CapacityFlags, Source, StateFlag, ViewFlags};
use crate::{drained, output};

#[derive(Debug, clap::Args)]
pub(crate) struct ShowCapacity {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    state: StateFlag,

    #[command(flatten)]
    options: CapacityFlags,

    #[command(flatten)]
    view: ViewFlags,

    /// What the configuration gives a bare `ballast plan`, which is what a suggested command will run with.
    #[arg(skip)]
    pub configured: Options,
}

impl ShowCapacity {
    pub(super) fn run(&self) -> Result<Exit> {
        // A configured horizon is for rebalancing, and far too short to buy brokers by.
        let options = self.options.over(Options { horizon_seconds: None, ..self.configured.clone() })?;
        let mut snapshot = self.source.load_by(self.source.settings_for(&options)?, self.view.all)?;
        self.state.warn_of_recent_runs(&mut snapshot);
        self.options.require_rates(&snapshot)?;
        let options = options.keeping_empty(&drained::sites(&self.source, &self.state, &snapshot), &snapshot);
        let capacity = answer(&snapshot, options, &self.configured)?;
        let flags = self.source.command_flags(&self.state).with_configured(&self.configured);
        let view = CapacityView { snapshot: &snapshot, capacity: &capacity, flags: &flags };
        if self.view.json {
            output::json(&view.json())?;
        } else {
            output::text(&view.text(output::style(self.view.all)))?;
        }
        Ok(Exit::Done)
    }
}

/// Here `--traffic` only asks for rates, so the plans even traffic out only if every plan does.
pub(super) fn answer(snapshot: &Snapshot, options: Options, configured: &Options) -> Result<Capacity> {
    let Options { traffic, traffic_window_seconds, .. } = *configured;
    let (options, bar) = (Options { traffic, traffic_window_seconds, ..options }, output::bar("Trying plans"));
    Capacity::of(snapshot, &options, &bar).map_err(Failure::bad_input)
}
