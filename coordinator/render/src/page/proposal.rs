//! The plan that a pass has only reported, for a person to read and apply.

use ballast_diagnose::Assessment;
use maud::{Markup, html};

use super::parts::Section;
use super::plan;
use crate::cuts::Cuts;
use crate::layout::Style;
use crate::verdict::Judged;
use crate::{CommandFlags, PlanFiles};

/// Beside the page, on the same port.
const FILE: &str = "proposed.json";

#[derive(Debug)]
pub struct ProposalPage {
    pub(super) card: Markup,
    pub(super) sections: Vec<Section>,
}

impl ProposalPage {
    pub fn new(assessment: &Assessment<'_>, flags: &CommandFlags) -> Self {
        let (judged, style) = (Judged::of(assessment), Style::default());
        let (cuts, files) = (Cuts::of(judged), PlanFiles { written: vec![FILE.into()], flags: flags.clone() });
        let card = html! {
            div #proposal .notice role="note" {
                p {
                    "The plan below waits for a person. It stays the same for as long as it does the job. "
                    a href=(FILE) download { "Download " (FILE) } "."
                }
            }
            (plan::card(judged, &cuts, &files, style))
        };
        Self { card, sections: plan::sections(judged, &cuts, style) }
    }
}
