//! A run's summary in words.

use ballast_formats::text::{printable, shell_word};

use super::{CutResult, Ending, Move, Owed, RunSummary, freeing};
use crate::drained;
use crate::layout::{Style, Tone, count, headline, paragraphs, section};

/// For each list, so that many of one kind cannot hide one of another.
const MOST_LINES: usize = 8;

impl RunSummary {
    pub fn text(&self, style: Style) -> String {
        let Some(number) = self.run else {
            return headline(style, Tone::Good, "Nothing to do: no run is unfinished, and no setting is owed.");
        };
        let (tone, ruling) = self.ruling(number);
        let field = |lead, text: Option<&str>| text.map(|text| style.wrap(lead, &printable(text))).unwrap_or_default();
        // Never wrapped, so that it can be copied.
        let file = |lead, path: &Option<String>| path.iter().map(|it| format!("{lead}{}\n", shell_word(it))).collect();
        let tells_of_moves = !self.only_restored && !self.moves.is_empty();
        let rollback = self.rollback.clone().filter(|_| tells_of_moves);
        let files: [String; 2] = [file("  Record    ", &self.record), file("  Rollback  ", &rollback)];
        let top = headline(style, tone, &ruling)
            + &field("  Failure   ", self.failure.as_deref())
            + &field("  Stopped   ", self.stopped.as_deref().filter(|_| !self.only_restored))
            + &field("  Moves     ", tells_of_moves.then_some(&self.tally()))
            + &field("  Copied    ", tells_of_moves.then_some(&self.copied_bytes.to_string()))
            + &field("  Settings  ", self.owed.is_empty().then_some("none of this run's is left"))
            + &files.concat();
        let warnings: Vec<_> = self.warnings.iter().map(|warning| printable(warning).into_owned()).collect();
        let warnings = section(style, "Warnings", &style.bullets(&warnings, MOST_LINES, "warnings"));
        let lists = Ending::NAMES.iter().filter(|(_, _, title)| tells_of_moves && !title.is_empty());
        let lists = lists.map(|&(ending, _, title)| section(style, title, &self.list(ending, style)));
        let space = self.to_be_freed.as_deref().filter(|space| !self.only_restored || !space.is_empty());
        let space = space.map(|space| freeing::text(space, style)).unwrap_or_default();
        let end = [warnings, self.owed_settings(style), space, self.drain_text(style)];
        paragraphs([top, self.cut_list(style)].into_iter().chain(lists).chain(end))
    }

    /// What is left on the drained brokers, and whether they can be stopped. Empty for any other plan.
    pub fn drain_text(&self, style: Style) -> String {
        let Some(why) = &self.drain_unproved else { return drained::text(&self.drained, &self.flags, style) };
        let text = format!(
            "Stop no broker until `{}` shows it empty. The cluster could not be read after the run: {}",
            self.flags.line(&format!("verify {}", shell_word(&self.plan))),
            printable(why)
        );
        headline(style, Tone::Bad, &text)
    }

    /// What the run did, in a few sentences.
    pub(crate) fn facts(&self) -> Vec<String> {
        let moves = (!self.moves.is_empty()).then(|| format!("Moves: {}; {} copied.", self.tally(), self.copied_bytes));
        let cuts = self.cuts.iter().map(|cut| match cut.freed_bytes {
            Some(bytes) => format!("Cut {}, freeing about {bytes}.", cut.topic),
            None => format!("The cut of {}: {}.", cut.topic, cut.result.name()),
        });
        let stopped = self.stopped.iter().map(|why| format!("Stopped: {why}."));
        moves.into_iter().chain(cuts).chain(stopped).collect()
    }

    pub(crate) fn ruling(&self, number: u32) -> (Tone, String) {
        let (tone, ruling) = match () {
            () if self.has_failed() && self.finished => (Tone::Bad, "has ended, but could not record that."),
            () if self.has_failed() => (Tone::Bad, "could not go on."),
            () if self.only_restored && self.success => (Tone::Good, "owes nothing more: its settings are restored."),
            () if self.only_restored => (Tone::Bad, "still has settings to restore."),
            () if self.success && self.moves.is_empty() && !self.cuts.is_empty() => {
                (Tone::Good, "is done: every cut is made.")
            }
            () if self.success => (Tone::Good, "is done: every partition is in place and in sync."),
            () if !self.is_clean() => (Tone::Bad, "has ended, but left something that needs a look."),
            () if self.stopped.is_some() && self.cuts.iter().any(|cut| cut.result == Ending::Done) => {
                (Tone::Warning, "has backed out cleanly. Cuts and moves that were done stay done.")
            }
            () if self.stopped.is_some() => (Tone::Warning, "has backed out cleanly. Moves that were done stay done."),
            () if self.drain_unproved.is_some() => (Tone::Warning, "has ended, but the drain is not proved."),
            () => (Tone::Warning, "is done in part. A new plan takes up what is left."),
        };
        (tone, format!("Run {number} {ruling}"))
    }

    pub(crate) fn way_on(&self) -> String {
        self.flags.complete("Use `ballast resume`, or `ballast cancel`.")
    }

    fn tally(&self) -> String {
        let counts = Ending::NAMES.iter().map(|&(ending, name, _)| (self.ended_as(ending).count(), name));
        counts.filter(|(count, _)| *count > 0).map(|(n, name)| format!("{n} {name}")).collect::<Vec<_>>().join(", ")
    }

    fn list(&self, ending: Ending, style: Style) -> String {
        let line = |it: &Move| {
            let reason = it.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            printable(&format!("{}-{}{reason}", it.topic, it.partition)).into_owned()
        };
        // Of those that are done, only a stuck follower has more to say: which remedy worked.
        let listed = self.ended_as(ending).filter(|it| ending != Ending::Done || it.reason.is_some());
        style.bullets(&listed.map(line).collect::<Vec<_>>(), MOST_LINES, "moves")
    }

    /// In full, since each is a topic that may have lost records.
    fn cut_list(&self, style: Style) -> String {
        let line = |cut: &CutResult| {
            let result = match cut.result {
                Ending::InPlace => "nothing was left to delete",
                ending => ending.name(),
            };
            let freed = cut.freed_bytes.map(|bytes| match cut.rough {
                true => format!(", {bytes} was the rough estimate of what it frees; `ballast status` shows the disks"),
                false => format!(", about {bytes} freed"),
            });
            let detail = freed.or(cut.reason.as_ref().map(|reason| format!(": {reason}"))).unwrap_or_default();
            style.wrap("  - ", &printable(&format!("{}: {result}{detail}", cut.topic)))
        };
        section(style, "Cuts", &self.cuts.iter().filter(|_| !self.only_restored).map(line).collect::<String>())
    }

    fn owed_settings(&self, style: Style) -> String {
        if self.owed.is_empty() {
            return String::new();
        }
        let line = |Owed { owner, key, original, .. }: &Owed| {
            printable(&format!("{key} of {owner}, which was {}", original.as_deref().unwrap_or("unset"))).into_owned()
        };
        let mut body = style.bullets(&self.owed.iter().map(line).collect::<Vec<_>>(), MOST_LINES, "settings")
            + &style.wrap(
                "  ",
                &format!("Once the brokers answer, `{}` restores what is owed.", self.flags.line("resume")),
            );
        let commands = self.owed.iter().filter_map(|owed| owed.restore_command.as_deref());
        let commands: String = commands.map(|command| format!("    {}\n", printable(command))).collect();
        if !commands.is_empty() {
            let alarm = "RETENTION IS STILL CUT, and Kafka goes on deleting. To restore it by hand:";
            body += &(style.wrap("  ", &style.paint(Tone::Bad, alarm)) + &commands);
        }
        section(style, &format!("Still to restore: {}", count(self.owed.len(), "setting")), &body)
    }
}
