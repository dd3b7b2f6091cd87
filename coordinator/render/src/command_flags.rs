//! Gives each command that a message suggests the flags that it needs to run as printed.
//!
//! The executor, the checker and old journals know nothing of the command line, so they write only
//! `` `ballast resume` ``. The flags are those of whoever prints that.

use ballast_formats::text::shell_word;
use ballast_model::Options;

use crate::progress::connected;
use crate::status::UNKNOWN_CONNECTION;

/// Why a run stopped, as its journal stores it. It tells of a command, and suggests none.
pub const CANCEL_REASON: &str = "`ballast cancel` was run";
const OPENING: &str = "`ballast ";

/// Each flag with its value, if it takes one.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct CommandFlags(Vec<(String, Option<String>)>);

impl CommandFlags {
    /// Adds flags with their values. One that is there already keeps its values.
    pub fn with(mut self, flags: impl IntoIterator<Item = (impl Into<String>, String)>) -> Self {
        let flags = flags.into_iter().map(|(name, value)| (name.into(), Some(value)));
        let new: Vec<_> = flags.filter(|(name, _)| !self.has(name)).collect();
        self.0.extend(new);
        self
    }

    /// Adds what a further plan must respect, so that no advice lifts an exclusion or a limit.
    pub fn with_limits_of(self, options: &Options) -> Self {
        let defaults = Options::default();
        let mut limits = Vec::new();
        limits.extend(options.include_topics.iter().map(|glob| ("--include-topic", glob.clone())));
        limits.extend(options.exclude_topics.iter().map(|glob| ("--exclude-topic", glob.clone())));
        limits.extend(options.exclude_brokers.iter().map(|broker| ("--exclude-broker", broker.to_string())));
        if options.hard_limit != defaults.hard_limit {
            limits.push(("--hard-limit", options.hard_limit.0.to_string()));
        }
        if options.throttle != defaults.throttle {
            limits.push(("--throttle", options.throttle.0.to_string()));
        }
        let mut flags = self.with(limits);
        flags.0.extend(options.same_rack.then(|| ("--same-rack".to_owned(), None)));
        flags
    }

    /// `command` is what follows `ballast`, quoted for a shell. The flags that it has already stay as they are.
    pub fn line(&self, command: &str) -> String {
        let words: Vec<&str> = command.split(' ').collect();
        let missing = self.0.iter().filter(|(name, _)| takes(&words, name) && !words.contains(&name.as_str()));
        let mut line: Vec<String> = [format!("ballast {command}")].into_iter().chain(missing.map(spelled)).collect();
        let names_cluster = |name: &&str| self.has(name) || words.contains(name);
        if !needs_only_state_dir(&words)
            && !["--bootstrap-server", "--command-config", "--snapshot"].iter().any(names_cluster)
        {
            line.insert(1, UNKNOWN_CONNECTION.to_owned());
        }
        if words[0] == "plan" && !words.contains(&"-o") {
            line.push("-o plan.json".to_owned());
        }
        line.join(" ")
    }

    /// Completes Ballast's commands, which stand in backticks, and those of Kafka's tools. Doing it twice changes nothing.
    pub fn complete(&self, text: &str) -> String {
        let (mut completed, mut rest) = (String::new(), text);
        while let Some((start, end)) = find_command(rest) {
            let command = &rest[start + OPENING.len()..end - 1];
            if is_whole(command) && !rest[start..].starts_with(CANCEL_REASON) {
                completed += &format!("{}`{}`", &rest[..start], self.line(command));
            } else {
                completed += &rest[..end];
            }
            rest = &rest[end..];
        }
        completed += rest;
        if !self.has("--bootstrap-server") {
            return completed;
        }
        let stock = self.0.iter().filter(|(name, _)| name == "--bootstrap-server" || name == "--command-config");
        connected(&completed, &stock.map(spelled).collect::<Vec<_>>().join(" "))
    }

    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|(name, _)| name == flag)
    }
}

fn spelled((name, value): &(String, Option<String>)) -> String {
    value.as_ref().map_or_else(|| name.clone(), |value| format!("{name} {}", shell_word(value)))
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

fn takes(words: &[&str], flag: &str) -> bool {
    let job = match words {
        ["plan", rest @ ..] => Some(rest.first().copied().unwrap_or_default()),
        _ => None,
    };
    match flag {
        "--config" | "--bootstrap-server" | "--command-config" | "--timeout" | "--state-dir" => true,
        "--cluster-id" => needs_only_state_dir(words),
        "--exclude-broker" => job.is_some(),
        "--include-topic" | "--exclude-topic" => !matches!(job, None | Some("drain" | "replication")),
        "--hard-limit" | "--throttle" => !matches!(job, None | Some("leaders")),
        "--same-rack" => !matches!(job, None | Some("leaders" | "replication")) && !words.contains(&"--racks"),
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
        CommandFlags::default().with(given.map(|(name, value)| (name, value.to_owned()))).with_limits_of(&options)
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
        for text in [CANCEL_REASON, "`ballast apply` has not begun", "see `ballast serve --help`", "`ballast resume"] {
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
