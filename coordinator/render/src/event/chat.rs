//! Keeps names from the cluster as text in a chat tool.
//!
//! The tools share no escape. All show a code block without markup, but some still find mentions and links in one, so
//! the characters that make those are replaced by ones that look alike.

use ballast_formats::text::{printable, shell_word};

use crate::CommandFlags;

/// Together they stay under the 4,000 characters at which Slack splits a message, and with it the block.
const MOST_LINES: usize = 6;
const LONGEST_LINE: usize = 600;
const LOOK_ALIKE_DOT: char = '\u{2024}';

pub(super) fn block(lines: impl Iterator<Item = String>, flags: &CommandFlags) -> String {
    let own: Vec<String> = flags.given.iter().map(|(_, value)| shell_word(value)).collect();
    let mut lines: Vec<String> = lines.take(MOST_LINES + 1).map(|line| shortened(inert(&line, &own))).collect();
    if let Some(extra) = lines.get_mut(MOST_LINES) {
        *extra = "…".to_owned();
    }
    format!("```\n{}\n```", lines.join("\n"))
}

/// The values of the operator's `own` flags keep their dots, so that a command can be pasted.
fn inert(line: &str, own: &[String]) -> String {
    let line = printable(line);
    let is_own = |word: &str| own.iter().any(|it| it == word.trim_end_matches(['`', '.', ',']));
    let words = line.split(' ').map(|word| if is_own(word) { word.to_owned() } else { without_hosts(word) });
    let swaps = [("`", "\""), ("~~~", "˜˜˜"), ("<", "‹"), (">", "›"), ("@", "＠"), ("://", ":⁄⁄"), ("](", "] (")];
    swaps.iter().fold(words.collect::<Vec<_>>().join(" "), |text, (from, to)| text.replace(from, to))
}

/// A topic such as `shop.example.com` would become a link.
fn without_hosts(word: &str) -> String {
    let mut parts = word.split('.');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let label = part.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        text.push(if label.starts_with(char::is_alphabetic) && label != "json" { LOOK_ALIKE_DOT } else { '.' });
        text += part;
    }
    text
}

fn shortened(line: String) -> String {
    line.char_indices().nth(LONGEST_LINE).map(|(end, _)| format!("{}…", &line[..end])).unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(line: &str) -> String {
        let flags = CommandFlags::default().with([("--bootstrap-server", "kafka.example.com:9092")]);
        block([flags.complete(line)].into_iter(), &flags)
    }

    #[test]
    fn a_name_makes_no_mention_or_link_and_cannot_leave_the_block() {
        assert_eq!(
            shown("<!channel> @here\n```*b* [a](https://x.example) www.example.com <at>Bo</at> ~~~"),
            "```\n‹!channel› ＠here\\n\"\"\"*b* [a] (https:⁄⁄x․example) www․example․com ‹at›Bo‹/at› ˜˜˜\n```"
        );
    }

    #[test]
    fn figures_and_commands_stay_as_they_are() {
        assert_eq!(
            shown("It is 91.5% full. Use `ballast plan repair`, or `ballast cancel`."),
            "```\nIt is 91.5% full. Use \"ballast plan repair --bootstrap-server kafka.example.com:9092 -o plan.json\", \
             or \"ballast cancel --bootstrap-server kafka.example.com:9092\".\n```"
        );
    }

    #[test]
    fn a_long_text_is_cut_inside_the_block() {
        let text = block(std::iter::repeat_n("ä".repeat(9000), 50), &CommandFlags::default());
        assert!(text.chars().count() < 3700 && text.ends_with("ä…\n…\n```"), "{text}");
    }
}
