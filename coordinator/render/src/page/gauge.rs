//! The pictures. All share one scale, from an empty disk to a full one, with the band and the hard limit drawn on it.
//! Each repeats figures that stand beside it, so screen readers skip it.

use std::collections::BTreeMap;

use ballast_model::{Band, Percent};
use maud::{Markup, html};

/// Of the tallest column in a spread, in percent. One disk among thousands must still show.
const LOWEST_COLUMN: f64 = 14.0;
/// The band's label gives way to the limit's within this many points.
const LABEL_ROOM: f64 = 12.0;

#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// None where the band is not the goal.
    pub band: Option<Band>,
    pub hard_limit: Percent,
}

/// Each has a pattern and a mark of its own, so that none depends on its colour.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fill {
    Over,
    Above,
    Within,
    Below,
    /// The band does not apply: it is kept empty, draining or excluded.
    Aside,
    /// Not judged: a disk that is down, or one as it was before a plan.
    Neutral,
}

impl Fill {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Over => "over",
            Self::Above => "above",
            Self::Within => "within",
            Self::Below => "below",
            Self::Aside => "aside",
            Self::Neutral => "was",
        }
    }
}

pub(super) fn patterns() -> Markup {
    let pattern = |id: &str, shape: Markup| {
        html! {
            pattern id=(id) width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="6" height="6" {}
                (shape)
            }
        }
    };
    html! {
        svg.unseen aria-hidden="true" {
            (pattern("crossed", html! { path d="M0 0h6v1H0zM0 0h1v6H0z" {} }))
            (pattern("striped", html! { path d="M0 0h2v6H0z" {} }))
            (pattern("dotted", html! { circle cx="3" cy="3" r="1.3" {} }))
        }
    }
}

fn at(percent: f64) -> String {
    format!("{:.1}%", percent.clamp(0.0, 100.0))
}

impl Scale {
    fn picture(self, class: &str, shapes: Markup) -> Markup {
        let limit = at(self.hard_limit.0);
        html! {
            svg class=(class) aria-hidden="true" {
                @if let Some(Band { low, high, .. }) = self.band {
                    rect.band x=(at(low.0)) width=(at(high.0.min(100.0) - low.0.max(0.0))) height="100%" {}
                }
                (shapes)
                line.limit x1=(limit) x2=(limit) y2="100%" {}
            }
        }
    }

    /// `before` is drawn as a thin bar above it.
    pub(super) fn bar(self, before: Option<Percent>, used: Percent, fill: Fill) -> Markup {
        let (top, height) = if before.is_some() { (14, 13) } else { (10, 14) };
        let shapes = html! {
            @if let Some(before) = before {
                rect.was.hot[before.0 > self.hard_limit.0] y="7" width=(at(before.0)) height="4" {}
            }
            rect.track y=(top) width="100%" height=(height) {}
            rect.(fill.class()) y=(top) width=(at(used.0)) height=(height) {}
        };
        self.picture("bar", shapes)
    }

    /// How many disks stand at each whole percentage. A column has the fill of its worst disk.
    pub(super) fn spread(self, disks: impl Iterator<Item = (Percent, Fill)>) -> Markup {
        let mut columns = BTreeMap::<u8, (usize, Fill)>::new();
        for (used, fill) in disks {
            let column = columns.entry((used.0 as u8).min(99)).or_insert((0, fill));
            *column = (column.0 + 1, column.1.min(fill));
        }
        let tallest = columns.values().map(|column| column.0).max().unwrap_or(1) as f64;
        let shapes = html! {
            @for (used, (disks, fill)) in columns {
                @let height = (disks as f64 / tallest * 90.0).max(LOWEST_COLUMN);
                rect.(fill.class()) x={ (used) "%" } y=(at(100.0 - height)) width="0.85%" height=(at(height)) {}
            }
        };
        self.picture("spread", shapes)
    }

    /// The labels for a column of pictures.
    pub(super) fn axis(self) -> Markup {
        let middle = self.band.map(|band| (band.low.0.max(0.0) + band.high.0.min(100.0)) / 2.0);
        let labels = middle.filter(|middle| (middle - self.hard_limit.0).abs() >= LABEL_ROOM).map(|it| (it, "band"));
        let labels: Vec<_> = labels.into_iter().chain([(self.hard_limit.0, "limit")]).collect();
        html! {
            svg.axis aria-hidden="true" {
                @if labels.iter().all(|label| label.0 >= LABEL_ROOM) { text y="12" { "0%" } }
                @for (place, label) in labels { text x=(at(place)) y="12" text-anchor="middle" { (label) } }
            }
        }
    }

    pub(super) fn legend(self, has_before: bool) -> Markup {
        let key = |shape: Markup, text: &str| html! { li { svg.key aria-hidden="true" { (shape) } (text) } };
        html! {
            ul.legend {
                @if has_before {
                    (key(html! { rect.was y="5" width="100%" height="4" {} }, "Before"))
                    (key(html! { rect.within y="1" width="100%" height="12" {} }, "After"))
                }
                @if let Some(Band { low, high, mean }) = self.band {
                    @let text = format!("Band {low} to {high}, mean {mean}");
                    (key(html! { rect.band width="100%" height="100%" {} }, &text))
                }
                (key(html! { line.limit x1="50%" x2="50%" y2="100%" {} }, &format!("Hard limit {}", self.hard_limit)))
            }
        }
    }
}
