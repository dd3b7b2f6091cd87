//! Sizes, rates, percentages and durations, as people write and read them.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Something that a person typed, and what to type instead.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{input:?} {fault}; write {form}")]
pub struct BadValue {
    input: String,
    fault: &'static str,
    form: &'static str,
}

impl BadValue {
    /// `fault` follows the input: "is not a count".
    pub fn new(input: &str, fault: &'static str, form: &'static str) -> Self {
        Self { input: input.to_owned(), fault, form }
    }
}

pub fn parse_count(input: &str) -> Result<usize, BadValue> {
    input.trim().parse().map_err(|_| BadValue::new(input, "is not a count", "a whole number, such as 10"))
}

/// A size. Sums saturate, since the figures come from files and brokers.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const ZERO: Self = Self(0);

    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub const fn gib(count: u64) -> Self {
        Self(count << 30)
    }

    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// How much of `whole` this is. Nothing fits in an empty whole, so that counts as full.
    pub fn percent_of(self, whole: Self) -> Percent {
        Percent(if whole.0 == 0 { 100.0 } else { 100.0 * self.0 as f64 / whole.0 as f64 })
    }
}

impl Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&bytesize::ByteSize(self.0).display().iec().to_string())
    }
}

impl FromStr for Bytes {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        let (fault, form) = match size_with_unit(input) {
            Some(size) => return Ok(size),
            None if input.trim_end().ends_with(char::is_alphabetic)
                && size_with_unit(&format!("{}iB", input.trim_end())).is_some() =>
            {
                (
                    "is not a size, since `df -h` counts that unit in 1024s, and Kubernetes and vendors in 1000s",
                    "the whole unit, such as 500GiB for df's 500G, or else 500GB",
                )
            }
            None if input.contains(',') => ("is not a size", "it with a decimal point and no commas, such as 1.5TB"),
            None => ("is not a size", "a number and a unit, such as 500GiB or 2TB"),
        };
        Err(BadValue::new(input, fault, form))
    }
}

/// Takes Kubernetes' `Gi`. A lone `G` is refused: `df` means 2^30 by it and disk vendors 10^9.
fn size_with_unit(input: &str) -> Option<Bytes> {
    let input = input.trim();
    let size = input.ends_with(['B', 'b', 'I', 'i']).then(|| input.parse::<bytesize::ByteSize>().ok())??;
    (size.0 < 1 << 62).then_some(Bytes(size.0))
}

/// Bytes a second. One that is typed must be above zero.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Rate(pub u64);

impl Rate {
    pub fn time_to_copy(self, size: Bytes) -> Duration {
        Duration::from_secs(size.0.div_ceil(self.0.max(1)))
    }

    pub fn bytes_in(self, time: Duration) -> Bytes {
        Bytes((self.0 as f64 * time.as_secs_f64()) as u64)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/s", Bytes(self.0)))
    }
}

impl FromStr for Rate {
    type Err = BadValue;

    /// A bare number is bytes a second, as it is for Kafka's own tool.
    fn from_str(input: &str) -> Result<Self, BadValue> {
        let text = input.trim();
        let per_second = text.parse().ok().or_else(|| Some(size_with_unit(text.strip_suffix("/s")?)?.0));
        per_second.filter(|rate| (1..1 << 62).contains(rate)).map(Self).ok_or_else(|| BadValue {
            input: input.to_owned(),
            fault: "is not a rate",
            form: "a size per second above zero, such as 50MiB/s",
        })
    }
}

/// A share of a disk, where 100 is all of it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Percent(pub f64);

impl Percent {
    pub fn of(self, whole: Bytes) -> Bytes {
        Bytes((self.0 / 100.0 * whole.0 as f64) as u64)
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.1}%", self.0))
    }
}

impl FromStr for Percent {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        let number = input.trim().trim_end_matches('%').parse().ok();
        number.filter(|points| (0.0..=100.0).contains(points)).map(Self).ok_or_else(|| BadValue {
            input: input.to_owned(),
            fault: "is not a percentage",
            form: "a number from 0 to 100, such as 85",
        })
    }
}

/// Longer than any setting needs, and short enough to add to a clock without overflow.
const LONGEST_DURATION: Duration = Duration::from_secs(100 * 366 * 86_400);

/// Reads `90s`, `1h30m` or `7d`. A day is 24 hours.
pub fn parse_duration(input: &str) -> Result<Duration, BadValue> {
    let span = input.trim().parse::<jiff::Span>().ok();
    let signed = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    let duration = signed.and_then(|signed| Duration::try_from(signed).ok());
    duration.filter(|duration| *duration <= LONGEST_DURATION).ok_or_else(|| BadValue {
        input: input.to_owned(),
        fault: "is not a duration",
        form: "a number and a unit, such as 30s, 12h or 7d",
    })
}

/// A duration in its two largest units, such as `2h 5m`.
pub fn rough_duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{}ms", duration.as_millis()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_whole_unit() {
        assert_eq!("2TB".parse(), Ok(Bytes(2_000_000_000_000)));
        assert_eq!("1.5 GiB".parse(), Ok(Bytes::mib(1536)));
        assert_eq!(["500Gi", "2 Ti"].map(str::parse), [Ok(Bytes::gib(500)), Ok(Bytes::gib(2048))]);
        assert!("1.8T".parse::<Bytes>().unwrap_err().to_string().contains("`df -h` counts that unit in 1024s"));
        for input in ["100", "5G", "-1GB", "GB", "", "1e400GB", "99999999EiB"] {
            assert!(input.parse::<Bytes>().is_err(), "{input}");
        }
    }

    #[test]
    fn rates_take_a_unit_or_bare_bytes() {
        assert_eq!("50MiB/s".parse(), Ok(Rate(50 << 20)));
        assert_eq!("1000000".parse(), Ok(Rate(1_000_000)));
        assert!("0".parse::<Rate>().is_err());
        assert_eq!(
            "50x".parse::<Rate>().unwrap_err().to_string(),
            "\"50x\" is not a rate; write a size per second above zero, such as 50MiB/s"
        );
    }

    #[test]
    fn percentages_stay_in_range() {
        assert_eq!("82.5%".parse(), Ok(Percent(82.5)));
        for input in ["101", "-1", "NaN", "inf", ""] {
            assert!(input.parse::<Percent>().is_err(), "{input}");
        }
    }

    #[test]
    fn durations_need_a_unit() {
        assert_eq!(parse_duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(parse_duration("7d"), Ok(Duration::from_secs(7 * 86_400)));
        assert!(parse_duration("30").is_err() && parse_duration("-1h").is_err());
        assert_eq!(rough_duration(Duration::from_secs(7510)), "2h 5m");
    }
}
