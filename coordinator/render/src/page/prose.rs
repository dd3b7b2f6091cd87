//! Sets the sentences and commands that were written for a terminal, and keeps ids and flags on one line.

use ballast_model::BrokerId;
use maud::{Markup, Render, html};

use crate::command_flags::find_command;

/// A longer word may not fit the narrowest phone, so it must be free to break.
const LONGEST_WHOLE: usize = 32;

/// What stands in backticks becomes code.
pub(super) fn prose(text: &str) -> Markup {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((start, end)) = find_code(rest) {
        pieces.push((&rest[..start], &rest[start + 1..end - 1]));
        rest = &rest[end..];
    }
    html! { @for (before, inside) in pieces { (words(before)) code { (words(inside)) } } (words(rest)) }
}

fn find_code(text: &str) -> Option<(usize, usize)> {
    let start = text.find('`')?;
    find_command(text).filter(|command| command.0 == start).or(Some((start, start + text[start + 1..].find('`')? + 2)))
}

/// A browser would break a flag at any hyphen and a list of ids at any digit, and part a number from its noun or unit.
pub(super) fn words(text: &str) -> Markup {
    let (mut pieces, mut words) = (Vec::new(), text.split(' ').peekable());
    while let Some(word) = words.next() {
        pieces.push(match words.next_if(|next| belong_together(word, next)) {
            Some(next) => whole_if_short(&format!("{word} {next}")),
            None if word.contains('-') => whole_if_short(word),
            None if is_list(word) => {
                html! { @for (position, id) in word.split_inclusive(',').enumerate() { @if position > 0 { wbr; } (whole(id)) } }
            }
            None => html! { (word) },
        });
    }
    html! { @for (position, piece) in pieces.iter().enumerate() { @if position > 0 { " " } (piece) } }
}

fn belong_together(word: &str, next: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    word.trim_start_matches('(').eq_ignore_ascii_case("broker") && next.starts_with(is_digit)
        || word.ends_with(is_digit) && next.get(1..3) == Some("iB")
}

fn is_list(word: &str) -> bool {
    word.len() > 1 && word.contains(',') && word.chars().all(|c| c.is_ascii_digit() || ",.;()".contains(c))
}

fn whole_if_short(text: &str) -> Markup {
    html! { @if text.len() <= LONGEST_WHOLE { (whole(text)) } @else { (text) } }
}

fn whole(text: impl Render) -> Markup {
    html! { span.whole { (text) } }
}

/// Such as `Broker 2`.
pub(super) fn broker(id: BrokerId) -> Markup {
    whole(format!("Broker {id}"))
}

/// Such as `1,2,3`.
pub(super) fn ids(brokers: &[BrokerId]) -> Markup {
    if let [only] = brokers { whole(only.to_string()) } else { words(&BrokerId::list(brokers)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_become_code_unless_they_are_quoted_or_alone() {
        let set = |text| prose(text).0.replace("<span class=\"whole\">", "[").replace("</span>", "]");
        assert_eq!(
            set("Use `sudo -u x`, or `ballast pause`."),
            "Use <code>sudo [-u] x</code>, or <code>ballast pause</code>."
        );
        assert_eq!(set("`ballast resume --state-dir 'a`b'`"), "<code>ballast resume [--state-dir] 'a`b'</code>");
        assert_eq!(set("a ` on broker 12,  <b>"), "a ` on [broker 12,]  &lt;b&gt;");
        assert_eq!(set("brokers 10,11. (broker 3) 1.5 GiB"), "brokers [10,]<wbr>[11.] [(broker 3)] [1.5 GiB]");
    }
}
