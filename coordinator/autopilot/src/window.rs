//! Maintenance windows: the hours of the week, by a local clock, in which a rebalance may start.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// `Mon-Fri 22:00-06:00`, `Sat,Sun` or `01:00-05:00`. The days are those on which it opens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    days: [bool; 7],
    opens: Time,
    /// On the next day, unless it is later than `opens`.
    closes: Time,
    text: String,
}

/// With no windows, any time will do.
#[derive(Debug, Clone)]
pub struct Windows {
    pub windows: Vec<Window>,
    pub time_zone: TimeZone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opening {
    /// None if that is over a week away.
    OpenUntil(Option<Timestamp>),
    ClosedUntil(Timestamp),
}

impl Default for Windows {
    fn default() -> Self {
        Self { windows: Vec::new(), time_zone: TimeZone::UTC }
    }
}

impl Windows {
    pub(crate) fn at(&self, now: Timestamp) -> Opening {
        if self.windows.is_empty() {
            return Opening::OpenUntil(None);
        }
        let today = self.time_zone.to_datetime(now).date();
        // Two weeks, since a change of the clocks can swallow a short window whole.
        let days = (-1..=15).filter_map(|offset: i32| today.checked_add(offset.days()).ok());
        let spans = days.flat_map(|day| self.windows.iter().filter_map(move |it| it.on(day, &self.time_zone)));
        let mut spans: Vec<_> = spans.filter(|span| span.end > now && !span.is_empty()).collect();
        spans.sort_by_key(|span| span.start);
        match spans.first() {
            Some(first) if first.start <= now => {
                let end = spans.iter().fold(now, |end, span| if span.start <= end { end.max(span.end) } else { end });
                Opening::OpenUntil(Some(end).filter(|end| end.duration_since(now).as_hours() < 7 * 24))
            }
            first => Opening::ClosedUntil(first.map_or(Timestamp::MAX, |span| span.start)),
        }
    }

    pub(crate) fn local(&self, time: Timestamp) -> String {
        time.to_zoned_datetime(self.time_zone.clone()).strftime("%a %H:%M %Z").to_string()
    }
}

impl Window {
    fn on(&self, day: Date, zone: &TimeZone) -> Option<Range<Timestamp>> {
        let last_day = if self.closes > self.opens { day } else { day.tomorrow().ok()? };
        let instant = |day: Date, time| zone.to_timestamp(day.to_datetime(time)).ok();
        let span = instant(day, self.opens)?..instant(last_day, self.closes)?;
        self.days[day.weekday().to_monday_zero_offset() as usize].then_some(span)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{input:?} is not a window, since {cause}; write days, hours or both, such as \"Mon-Fri 22:00-06:00\"")]
pub struct NotAWindow {
    input: String,
    cause: &'static str,
}

impl FromStr for Window {
    type Err = NotAWindow;

    fn from_str(input: &str) -> Result<Self, NotAWindow> {
        let fault = |cause| NotAWindow { input: input.to_owned(), cause };
        let (days, hours) = input.split_at(input.find(|letter: char| letter.is_ascii_digit()).unwrap_or(input.len()));
        let (days, hours) = (days.trim(), hours.trim());
        if days.is_empty() && hours.is_empty() {
            return Err(fault("it is empty"));
        }
        let days = if days.is_empty() { Some([true; 7]) } else { parse_days(days) };
        let hours = if hours.is_empty() { Some((Time::midnight(), Time::midnight())) } else { parse_hours(hours) };
        let days = days.ok_or_else(|| fault("its days are not from Mon to Sun"))?;
        let (opens, closes) = hours.ok_or_else(|| fault("its hours are not two different times of day"))?;
        Ok(Self { days, opens, closes, text: input.trim().to_owned() })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

fn parse_days(list: &str) -> Option<[bool; 7]> {
    let day = |name: &str| {
        let name = name.trim().to_ascii_lowercase();
        DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name))
    };
    let mut days = [false; 7];
    for item in list.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (day(first)?, day(last)?);
        (0..=(last + 7 - first) % 7).for_each(|offset| days[(first + offset) % 7] = true);
    }
    Some(days)
}

fn parse_hours(range: &str) -> Option<(Time, Time)> {
    let time = |text: &str| Time::strptime("%H:%M", text).ok();
    let (opens, closes) = range.split_once('-')?;
    match (time(opens.trim())?, closes.trim()) {
        (opens, "24:00") => Some((opens, Time::midnight())),
        (opens, closes) => Some((opens, time(closes).filter(|&closes| closes != opens)?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_days_and_hours_reads_as_it_was_meant() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (first, count) = (rng.usize(..7), rng.usize(1..=7));
            let [from, to] = [first, first + count - 1].map(|day| &DAYS[day % 7][..rng.usize(3..=6)]);
            let [opens, closes] = [(); 2].map(|()| jiff::civil::time(rng.i8(0..24), 30 * rng.i8(0..2), 0, 0));
            let dash = rng.choice(["-", " - "]).unwrap();
            let hours = format!("{}{dash}{}", opens.strftime("%H:%M"), closes.strftime("%H:%M"));
            let text = format!("{}{dash}{to} {hours}", from.to_uppercase());
            let days = std::array::from_fn(|day| (day + 7 - first) % 7 < count);
            let expected = (opens != closes).then(|| Window { days, opens, closes, text: text.clone() });
            assert_eq!(text.parse().ok(), expected, "seed {seed}");
        }
    }
}
