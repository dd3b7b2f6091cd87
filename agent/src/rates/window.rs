//! The span of time that rates cover, and a sum over it in constant memory.

use std::str::FromStr;
use std::time::Duration;

use ballast_formats::units::parse_duration;

pub(super) const LOOKS_PER_WINDOW: usize = 30;
/// A third of a second between looks is about as fast as a log dir is ever walked.
const SHORTEST: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Window(pub(super) Duration);

/// `--rate-window`, which may be `off`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WindowFlag(pub(crate) Option<Window>);

impl Window {
    pub(crate) const DEFAULT: Self = Self(Duration::from_secs(15 * 60));

    pub(super) fn seconds(self) -> f64 {
        self.0.as_secs_f64()
    }

    pub(super) fn between_looks(self) -> Duration {
        self.0 / LOOKS_PER_WINDOW as u32
    }
}

#[derive(Debug, thiserror::Error)]
#[error("write a duration from 10s to 24h, such as 15m, or off")]
pub(crate) struct NotAWindow;

impl FromStr for WindowFlag {
    type Err = NotAWindow;

    fn from_str(input: &str) -> Result<Self, NotAWindow> {
        if input == "off" {
            return Ok(Self(None));
        }
        let window = parse_duration(input).ok().filter(|window| (SHORTEST..=LONGEST).contains(window));
        let window = window.ok_or(NotAWindow)?;
        Ok(Self(Some(Window(window))))
    }
}

/// Bytes over time, in `N` parts of a window. The oldest part goes as a new one begins.
#[derive(Clone)]
pub(super) struct Meter<const N: usize> {
    /// Newest first.
    parts: [Part; N],
}

/// Seven digits are plenty for a rate, and a broker may have tens of thousands of meters.
#[derive(Default, Clone, Copy)]
struct Part {
    bytes: f32,
    seconds: f32,
}

impl<const N: usize> Default for Meter<N> {
    fn default() -> Self {
        Self { parts: [Part::default(); N] }
    }
}

impl<const N: usize> Meter<N> {
    pub(super) fn add(&mut self, bytes: f64, seconds: f64, window: Window) {
        // A look that comes a little early must not make its part last for another.
        let full = window.seconds() / N as f64 - window.between_looks().as_secs_f64() / 2.0;
        if f64::from(self.parts[0].seconds) >= full {
            self.parts.rotate_right(1);
            self.parts[0] = Part::default();
        }
        self.parts[0].bytes += bytes as f32;
        self.parts[0].seconds += seconds as f32;
    }

    pub(super) fn bytes(&self) -> f64 {
        self.parts.iter().map(|part| f64::from(part.bytes)).sum()
    }

    pub(super) fn seconds(&self) -> f64 {
        self.parts.iter().map(|part| f64::from(part.seconds)).sum()
    }

    /// Bytes a second in each part that has begun.
    pub(super) fn rates(&self) -> impl Iterator<Item = f64> {
        self.parts.iter().filter(|part| part.seconds > 0.0).map(|part| f64::from(part.bytes / part.seconds))
    }
}
