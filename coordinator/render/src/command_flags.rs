//! Gives each command that a message suggests the flags that it needs to run as printed.
//!
//! The executor, the checker and old journals know nothing of the command line, so they write only
//! `` `ballast resume` ``. The flags are those of whoever prints that.

use ballast_diagnose::PlanCommand;
use ballast_executor::StopReason;
use ballast_formats::text::shell_word;
use ballast_model::wording::UNKNOWN_CONNECTION;
use ballast_model::{BrokerId, NewBroker, Options, PlanKind};

const OPENING: &str = "`ballast ";
pub(crate) const SERVER: &str = "--bootstrap-server";
pub(crate) const CLIENT_FILE: &str = "--command-config";
pub(crate) const SNAPSHOT: &str = "--snapshot";

/// What a command hands on to the commands that it prints.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct CommandFlags {
    /// How the cluster, its disks and its state dir are reached.
    pub(crate) given: Vec<(&'static str, String)>,
    limits: Option<Options>,
    configured: Options,
    added: Vec<NewBroker>,
}

impl CommandFlags {
    /// Adds flags with their values. One that is there already keeps its values.
    pub fn with(mut self, flags: impl IntoIterator<Item = (&'static str, impl Into<String>)>) -> Self {
        let new = flags.into_iter().filter(|(name, _)| self.value(name).is_none());
        let new: Vec<_> = new.map(|(name, value)| (name, value.into())).collect();
        self.given.extend(new);
        self
    }

    /// Adds what a further plan must respect, so that no advice lifts an exclusion or a limit.
    pub fn with_limits_of(self, options: &Options) -> Self {
        Self { limits: self.limits.or_else(|| Some(options.clone())), ..self }
    }

    /// Adds the options that the configuration gives a bare `ballast plan`.
    pub fn with_configured(self, options: &Options) -> Self {
        Self { configured: options.clone(), ..self }
    }

    /// Adds the brokers that a plan imagines, since its fixes were tried with them.
    pub fn with_added(self, brokers: &[NewBroker]) -> Self {
        Self { added: brokers.to_vec(), ..self }
    }

    /// `command` is what follows `ballast`, quoted for a shell. The flags that it has already stay as they are.
    pub fn line(&self, command: &str) -> String {
        let words: Vec<&str> = command.split(' ').collect();
        let given = self.given.iter().filter(|(name, _)| takes(&words, name));
        let mut flags: Vec<_> = given.map(|(name, value)| vec![name.to_string(), value.clone()]).collect();
        if let Some((limits, kind)) = self.limits.as_ref().zip(kind_of_plan(&words)) {
            let limits = Options { same_rack: limits.same_rack && !words.contains(&"--racks"), ..limits.clone() };
            flags.extend(limits.limits_for(kind).flags(&Options::default()));
        }
        let names_cluster = |name| words.contains(&name) || flags.iter().any(|flag| flag[0] == name);
        let needs_address =
            !needs_only_state_dir(&words) && ![SERVER, CLIENT_FILE, SNAPSHOT].into_iter().any(names_cluster);
        let mut line = vec![format!("ballast {command}")];
        line.extend(needs_address.then(|| UNKNOWN_CONNECTION.to_owned()));
        let is_new =
            |flag: &&Vec<String>| !words.iter().any(|word| word.split('=').next() == flag[0].split('=').next());
        line.extend(flags.iter().filter(is_new).flatten().map(|word| shell_word(word)));
        line.extend((words[0] == "plan" && !words.contains(&"-o")).then(|| "-o plan.json".to_owned()));
        line.join(" ")
    }

    /// The same for a command that must see the cluster as it is then, which a snapshot cannot stand in for.
    pub(crate) fn live_line(&self, command: &str) -> String {
        let given = self.given.iter().filter(|(name, _)| *name != SNAPSHOT).cloned().collect();
        Self { given, ..self.clone() }.line(command)
    }

    pub(crate) fn plan(&self, command: &PlanCommand) -> String {
        let source = self.given.iter().map(|(name, value)| format!("{name} {}", shell_word(value)));
        let command = PlanCommand { added: [&self.added[..], &command.added].concat(), ..command.clone() };
        command.line(&self.configured, &source.collect::<Vec<_>>().join(" "))
    }

    /// How Kafka's own tools reach the cluster.
    pub(crate) fn stock(&self) -> String {
        self.stock_with(CLIENT_FILE)
    }

    /// That tool's long name for `--command-config` depends on its release, and the short one does not.
    pub(crate) fn unregister(&self, broker: BrokerId) -> String {
        format!("kafka-cluster.sh unregister {} --id {broker}", self.stock_with("-c"))
    }

    fn stock_with(&self, file_flag: &str) -> String {
        let spelled = |flag, name| self.value(name).map(|value| format!("{flag} {}", shell_word(value)));
        let server = spelled(SERVER, SERVER).unwrap_or_else(|| UNKNOWN_CONNECTION.to_owned());
        [server].into_iter().chain(spelled(file_flag, CLIENT_FILE)).collect::<Vec<_>>().join(" ")
    }

    /// Completes Ballast's commands, which stand in backticks, and those of Kafka's tools. Doing it twice changes nothing.
    pub fn complete(&self, text: &str) -> String {
        let (mut completed, mut rest) = (String::new(), text);
        while let Some((start, end)) = find_command(rest) {
            let command = &rest[start + OPENING.len()..end - 1];
            if is_whole(command) && !rest[start..].starts_with(&StopReason::Cancel.to_string()) {
                completed += &format!("{}`{}`", &rest[..start], self.line(command));
            } else {
                completed += &rest[..end];
            }
            rest = &rest[end..];
        }
        completed += rest;
        if self.value(SERVER).is_some() { completed.replace(UNKNOWN_CONNECTION, &self.stock()) } else { completed }
    }

    pub(crate) fn value(&self, flag: &str) -> Option<&str> {
        self.given.iter().find_map(|(name, value)| (*name == flag).then_some(value.as_str()))
    }
}

/// Where the first command starts and ends, with its backticks. One in a quoted word does not end it.
pub(crate) fn find_command(text: &str) -> Option<(usize, usize)> {
    let start = text.find(OPENING)?;
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (position, character) in text[start..].char_indices().skip(1) {
        match character {
            '`' if !is_quoted => return Some((start, start + position + 1)),
            '\'' if !is_escaped => is_quoted = !is_quoted,
            _ => {}
        }
        is_escaped = character == '\\' && !is_quoted;
    }
    None
}

/// Whether it lacks nothing but flags. Without its file or its rate, a command is only being named.
fn is_whole(command: &str) -> bool {
    match command.split(' ').collect::<Vec<_>>()[..] {
        ["apply" | "verify" | "throttle"] | ["plan", "move" | "trim" | "drain" | "replication"] => false,
        ["status" | "plan" | "apply" | "verify" | "resume" | "cancel" | "throttle", ..] => true,
        ref words => needs_only_state_dir(words),
    }
}

fn needs_only_state_dir(words: &[&str]) -> bool {
    matches!(words, ["pause" | "unpause" | "history", ..])
}

fn kind_of_plan(words: &[&str]) -> Option<PlanKind> {
    Some(match words.strip_prefix(&["plan"])? {
        ["drain", ..] => PlanKind::Drain,
        ["repair", ..] => PlanKind::Repair,
        ["replication", ..] => PlanKind::Replication,
        ["leaders", ..] => PlanKind::Leaders,
        ["demote", ..] => PlanKind::Demote,
        ["trim", ..] => PlanKind::Trim,
        _ => PlanKind::Rebalance,
    })
}

fn takes(words: &[&str], flag: &str) -> bool {
    match flag {
        "--config" | SERVER | CLIENT_FILE | "--timeout" | "--state-dir" => true,
        "--cluster-id" => needs_only_state_dir(words),
        SNAPSHOT => matches!(words[0], "status" | "plan" | "verify"),
        // The rest say how the disks are measured.
        _ => !needs_only_state_dir(words),
    }
}

#[cfg(test)]
mod tests {
    use ballast_model::BrokerId;

    use super::*;
    use crate::Style;

    fn flags() -> CommandFlags {
        let given =
            [("--bootstrap-server", "k:1"), ("--agent", "1=a:1"), ("--agent", "2=b:1"), ("--state-dir", "it's `x`")];
        let options = Options {
            exclude_brokers: [BrokerId(7)].into(),
            exclude_topics: vec!["tmp-*".to_owned()],
            same_rack: true,
            ..Options::default()
        };
        CommandFlags::default().with(given).with_limits_of(&options)
    }

    #[test]
    fn each_command_gets_the_flags_that_it_takes_and_only_once() {
        let state = r"--state-dir 'it'\''s `x`'";
        let all = format!("--bootstrap-server k:1 --agent 1=a:1 --agent 2=b:1 {state}");
        let cases = [
            ("resume", all.clone()),
            ("unpause", format!("--bootstrap-server k:1 {state}")),
            ("plan drain 3", format!("{all} --exclude-broker 7 --same-rack -o plan.json")),
            ("plan repair --racks", format!("{all} --exclude-topic 'tmp-*' --exclude-broker 7 -o plan.json")),
        ];
        for (command, added) in cases {
            let completed = flags().complete(&format!("Don't wait: `ballast {command}` does it."));
            assert_eq!(completed, format!("Don't wait: `ballast {command} {added}` does it."));
            assert_eq!(flags().complete(&completed), completed);
        }
    }

    #[test]
    fn a_command_that_is_only_named_stays_as_it_is() {
        for text in [
            &*StopReason::Cancel.to_string(),
            "`ballast apply` has not begun",
            "see `ballast serve --help`",
            "`ballast resume",
        ] {
            assert_eq!(flags().complete(text), text);
        }
    }

    #[test]
    fn a_command_with_flags_is_never_wrapped() {
        let command = format!("`{}`,", flags().line("cancel"));
        let text = Style { width: 30, ..Style::default() }.wrap("", &format!("To back out, run {command} and wait."));
        assert_eq!(text, format!("To back out, run\n{command}\nand wait.\n"));
    }
}
