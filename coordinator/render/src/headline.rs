//! The first lines of every view of a plan, which never let an outage or a gap pass for success.

use ballast_formats::text::shell_word;
use ballast_model::{typed_horizon, wording};

use crate::disks::share;
use crate::layout::{Style, Tone, count, headline};
use crate::outage;
use crate::verdict::Judged;

impl Judged<'_> {
    pub(crate) fn outage(self) -> Option<String> {
        outage::sentence(&self.assessment.outage)
    }

    /// What is broken now comes before anything about the plan.
    pub(crate) fn headline(self, style: Style, tone: Tone, text: &str) -> String {
        self.outage().map(|outage| headline(style, Tone::Bad, &outage)).unwrap_or_default()
            + &self.imagined_warning().map(|warning| headline(style, Tone::Warning, &warning)).unwrap_or_default()
            + &self.refill().map(|refill| headline(style, Tone::Warning, &refill)).unwrap_or_default()
            + &headline(style, tone, text)
    }

    pub(crate) fn refill(self) -> Option<String> {
        let sites = &self.assessment.refills;
        let flags: Vec<_> = sites.iter().map(|site| format!("--keep-empty {}", shell_word(&site.typed()))).collect();
        let it = if sites.len() == 1 { "it" } else { "them" };
        (!sites.is_empty()).then(|| {
            format!(
                "This plan puts replicas on {}, and passes will then use {it} again. To avoid that, plan with {}.",
                wording::drained(sites),
                flags.join(" ")
            )
        })
    }

    /// Whether the plan leaves no gap, on a cluster with no outage.
    pub(crate) fn leaves_all_well(self) -> bool {
        self.verdict.gaps.is_empty() && self.outage().is_none()
    }

    /// What a headline calls the plan. The sentence on a horizon has named it already.
    pub(crate) fn subject(self) -> &'static str {
        if self.verdict.gaps.unmet_horizon.is_some() { "It" } else { "This plan" }
    }

    /// The start of a sentence on what the plan misses. The one on a horizon has said that it falls short.
    pub(crate) fn falling_short(self, subject: &str) -> String {
        if self.verdict.gaps.unmet_horizon.is_some() {
            subject.to_owned()
        } else {
            format!("{subject} falls short: it")
        }
    }

    pub(crate) fn nothing_to_do(self, why: &str) -> String {
        match self.leaves_all_well() {
            true => format!("Nothing to do: {why}"),
            false => format!("{} is empty: {why}", self.subject()),
        }
    }

    /// `leaves`, or `is forecast to leave`.
    pub(crate) fn foresees(self, verb: &str) -> String {
        if self.options.horizon().is_some() { format!("is forecast to {verb}") } else { format!("{verb}s") }
    }

    /// What is left of the plan's own goal, for a claim that does not say so itself.
    pub(crate) fn misses(self, subject: &str) -> Option<String> {
        let gaps = &self.verdict.gaps;
        let misses = [
            (gaps.left_out > 0).then(|| format!("leaves out {}", count(gaps.left_out, "partition"))),
            (gaps.outside_band > 0)
                .then(|| format!("{} {} outside the band", self.foresees("leave"), count(gaps.outside_band, "disk"))),
            self.uneven_traffic().map(|left| format!("leaves {left}")),
        ];
        match misses.into_iter().flatten().collect::<Vec<_>>().join(" and ") {
            misses if misses.is_empty() => None,
            misses if gaps.falls_short => Some(format!("{} {misses}", self.falling_short(subject))),
            misses => Some(format!("{subject} {misses}")),
        }
    }

    pub(crate) fn uneven_traffic(self) -> Option<String> {
        let brokers = self.verdict.gaps.uneven_brokers;
        (brokers > 0).then(|| format!("the traffic of {} uneven", count(brokers, "broker")))
    }

    /// Ends `claim`, a sentence without its full stop, with all that speaks against it.
    pub(crate) fn qualified(self, tone: Tone, claim: String, misses: Option<String>) -> (Tone, String) {
        let mut caveats = misses.into_iter().chain(self.above_hard_limit());
        let but = (tone == Tone::Good).then(|| caveats.next()).flatten().map(|caveat| format!(", but {caveat}"));
        let sentences = self.unmet_horizon().into_iter().chain([claim + &but.unwrap_or_default()]).chain(caveats);
        let text = sentences.map(|sentence| capitalized(&sentence) + ".").collect::<Vec<_>>().join(" ");
        (if tone == Tone::Good && !self.leaves_all_well() { Tone::Warning } else { tone }, text)
    }

    fn unmet_horizon(self) -> Option<String> {
        let asked = typed_horizon(self.verdict.gaps.unmet_horizon?.as_secs());
        let instead = match self.options.horizon() {
            Some(time) => format!("looks only {} ahead", typed_horizon(time.as_secs())),
            None => "goes by today's sizes".to_owned(),
        };
        Some(format!("this plan falls short: a horizon of {asked} cannot be met, so it {instead}"))
    }

    fn above_hard_limit(self) -> Option<String> {
        let (fullest, others) = self.verdict.gaps.above_hard_limit.split_first()?;
        let (disk, used, limit) =
            (self.disk_name(fullest), share(fullest, fullest.after_bytes), self.options.hard_limit);
        let ends = self.foresees(if fullest.after_bytes == fullest.before_bytes { "stay" } else { "end" });
        let others = match others.len() {
            0 => String::new(),
            more => format!(", along with {}", count(more, "more disk")),
        };
        Some(format!("{disk} {ends} at {used}, above the hard limit of {limit}{others}"))
    }
}

pub(crate) fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
