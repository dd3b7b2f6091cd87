//! The executor's clock and operator: commands come from a channel, and news goes to the screen, the record and callers.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use ballast_executor::{Command, Host, Progress, Record, State, StopReason};
use ballast_render::{CommandFlags, MOST_MOVES_TOLD, News, news, progress_line};
use ballast_store::{Caller, Reply, Request, RunFolder};

use crate::screen::{PROGRESS_INTERVAL, ScreenHandle, stamped};

/// What reaches the main thread from the others.
pub(super) enum Event {
    /// From this process's flags or signals.
    Command(Command),
    Call(Request, Caller),
    /// A person has answered the prompt.
    Answered,
}

pub(super) struct RunHost<'a> {
    events: &'a Receiver<Event>,
    folder: &'a RunFolder,
    screen: ScreenHandle,
    /// For the commands in the news.
    flags: &'a CommandFlags,
    started: Instant,
    /// Each `ballast cancel` that waits for the end.
    callers: Vec<Caller>,
    callers_updated: Instant,
    /// A `ballast throttle` whose rate the loop has just been given.
    throttler: Option<Caller>,
    /// Whether the run has too many moves for a line each.
    is_large: bool,
    /// Whether it has no work but moves that were left running.
    only_guards: bool,
}

impl<'a> RunHost<'a> {
    pub(super) fn new(
        events: &'a Receiver<Event>,
        folder: &'a RunFolder,
        screen: ScreenHandle,
        flags: &'a CommandFlags,
        state: &State,
    ) -> Self {
        let started = Instant::now();
        Self {
            events,
            folder,
            screen,
            flags,
            started,
            callers: Vec::new(),
            callers_updated: started,
            throttler: None,
            is_large: state.job().tasks.len() > MOST_MOVES_TOLD,
            only_guards: state.is_finished(),
        }
    }

    pub(super) fn say(&mut self, news: News) {
        self.note([&news]);
        self.show_news(news);
    }

    fn show_news(&mut self, news: News) {
        let news = News { text: self.flags.complete(&news.text), ..news };
        self.tell_callers(&Reply::News(news.to_string()));
        self.screen.say(news);
    }

    pub(super) fn tell_callers(&mut self, reply: &Reply) {
        self.callers.iter_mut().for_each(|caller| caller.send(reply));
    }

    /// The summary says if the record could not be kept.
    fn note(&self, lines: impl IntoIterator<Item = impl ToString>) {
        let stamp = |line: String| stamped(jiff::Timestamp::now(), &self.flags.complete(&line));
        let _ = self.folder.note(&lines.into_iter().map(|line| stamp(line.to_string())).collect::<String>());
    }

    fn answer_throttler(&mut self, reply: &Reply) {
        if let Some(mut caller) = self.throttler.take() {
            caller.send(reply);
        }
    }
}

impl Host for RunHost<'_> {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&mut self, longest: Duration) -> Option<Command> {
        // The loop records a new rate before it waits again, unless it cannot.
        self.answer_throttler(&Reply::Refused(
            "the run cannot write its journal, so the rate stays; make room in the state dir, or run `ballast cancel`"
                .to_owned(),
        ));
        match self.events.recv_timeout(longest).ok()? {
            Event::Command(command) => Some(command),
            Event::Call(Request::Cancel, caller) => {
                self.callers.push(caller);
                Some(Command::Cancel(StopReason::Cancel))
            }
            Event::Call(Request::Throttle(rate), caller) => {
                self.throttler = Some(caller);
                Some(Command::Throttle(rate))
            }
            Event::Call(Request::Release, caller) if self.only_guards => {
                self.callers.push(caller);
                Some(Command::Release)
            }
            Event::Call(Request::Release, _) | Event::Answered => None,
        }
    }

    fn tell(&mut self, records: &[Record]) {
        if records.iter().any(|record| matches!(record, Record::Throttle { .. })) {
            self.answer_throttler(&Reply::Done);
        }
        self.only_guards |= records.contains(&Record::Finished);
        self.note(records.iter().map(News::from));
        news(records, self.is_large).into_iter().for_each(|news| self.show_news(news));
    }

    fn show(&mut self, progress: &Progress) {
        let waiting_for = progress.waiting_for.as_ref().map(|reason| self.flags.complete(reason));
        let progress = &Progress { waiting_for, ..progress.clone() };
        self.screen.show(progress);
        if self.callers_updated.elapsed() >= PROGRESS_INTERVAL {
            self.callers_updated = Instant::now();
            self.tell_callers(&Reply::News(progress_line(progress)));
        }
    }
}
