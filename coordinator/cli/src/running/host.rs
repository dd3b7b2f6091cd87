//! The executor's clock and operator: commands come from a channel, and news goes to the screen, the record and callers.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use ballast_executor::{Command, Host, Progress, Record, State};
use ballast_render::{CANCEL_REASON, CommandFlags, MOST_MOVES_TOLD, news, progress_line};
use ballast_store::{Caller, Reply, Request, RunFolder};

use super::Event;
use super::screen::{PROGRESS_INTERVAL, ScreenHandle, stamped};

pub(super) struct Operator<'a> {
    events: &'a Receiver<Event>,
    folder: &'a RunFolder,
    screen: ScreenHandle,
    /// For the commands in the news.
    flags: &'a CommandFlags,
    started: Instant,
    /// Each `ballast cancel` that waits for the end.
    followers: Vec<Caller>,
    followers_updated: Instant,
    /// A `ballast throttle` whose rate the loop has just been given.
    retuner: Option<Caller>,
    /// Whether the run has too many moves for a line each.
    is_large: bool,
    /// Whether it has no work but moves that were left running.
    only_guards: bool,
}

impl<'a> Operator<'a> {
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
            followers: Vec::new(),
            followers_updated: started,
            retuner: None,
            is_large: state.job().tasks.len() > MOST_MOVES_TOLD,
            only_guards: state.is_finished(),
        }
    }

    pub(super) fn say(&mut self, text: &str) {
        self.note(&[text.to_owned()]);
        self.show_news(text);
    }

    fn show_news(&mut self, text: &str) {
        let text = self.flags.complete(text);
        self.screen.say(&text);
        self.tell_followers(&Reply::News(text));
    }

    pub(super) fn tell_followers(&mut self, reply: &Reply) {
        self.followers.iter_mut().for_each(|follower| follower.send(reply));
    }

    /// The summary says if the record could not be kept.
    fn note(&self, texts: &[String]) {
        let _ = self.folder.note(&texts.iter().map(|text| stamped(&self.flags.complete(text))).collect::<String>());
    }

    fn answer_retuner(&mut self, reply: &Reply) {
        if let Some(mut caller) = self.retuner.take() {
            caller.send(reply);
        }
    }
}

impl Host for Operator<'_> {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&mut self, longest: Duration) -> Option<Command> {
        // The loop records a new rate before it waits again, unless it cannot.
        self.answer_retuner(&Reply::Refused(
            "the run cannot write its journal, so the rate stays; make room in the state dir, or run `ballast cancel`"
                .to_owned(),
        ));
        match self.events.recv_timeout(longest).ok()? {
            Event::Command(command) => Some(command),
            Event::Call(Request::Cancel, caller) => {
                self.followers.push(caller);
                Some(Command::Cancel(CANCEL_REASON.to_owned()))
            }
            Event::Call(Request::Throttle(rate), caller) => {
                self.retuner = Some(caller);
                Some(Command::Throttle(rate))
            }
            Event::Call(Request::Release, caller) if self.only_guards => {
                self.followers.push(caller);
                Some(Command::Release)
            }
            Event::Call(Request::Release, _) | Event::Answer(_) => None,
        }
    }

    fn tell(&mut self, records: &[Record]) {
        if records.iter().any(|record| matches!(record, Record::Throttle { .. })) {
            self.answer_retuner(&Reply::Done);
        }
        self.only_guards |= records.contains(&Record::Finished);
        self.note(&records.iter().map(Record::to_string).collect::<Vec<_>>());
        news(records, self.is_large).iter().for_each(|text| self.show_news(text));
    }

    fn show(&mut self, progress: &Progress) {
        let waiting_for = progress.waiting_for.as_ref().map(|reason| self.flags.complete(reason));
        let progress = &Progress { waiting_for, ..progress.clone() };
        self.screen.show(progress);
        if self.followers_updated.elapsed() >= PROGRESS_INTERVAL {
            self.followers_updated = Instant::now();
            self.tell_followers(&Reply::News(progress_line(progress)));
        }
    }
}
