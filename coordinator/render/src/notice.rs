//! What the state knows and a snapshot does not.

use ballast_model::{Site, wording};
use serde::Serialize;

/// The first line of its text is a paragraph, and any later ones are commands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Notice {
    pub(crate) text: String,
    #[serde(skip)]
    pub(crate) kind: NoticeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NoticeKind {
    NeedsALook,
    /// The run of this number, whose holder is alive.
    RunUnderWay(u32),
    Drained,
}

impl Notice {
    pub fn needing_a_look(text: String) -> Self {
        Self { text, kind: NoticeKind::NeedsALook }
    }

    pub(crate) fn of_drained(drained: &[Site]) -> Option<Self> {
        (!drained.is_empty()).then(|| Self {
            text: format!(
                "Passes put nothing on {}, and nor do the plans suggested here. To use it again, plan without \
                 --keep-empty, and apply that.",
                wording::drained(drained)
            ),
            kind: NoticeKind::Drained,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}
