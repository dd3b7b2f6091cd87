//! Recognises what a terminal adds around a file's text: shell prompts and log lines.

/// How the JVM, its logging libraries and `kubectl` open their remarks.
const REMARKS: [&str; 6] = ["SLF4J", "log4j:", "OpenJDK ", "Picked up ", "Defaulted container ", "Last login: "];
const LEVELS: [&str; 5] = ["DEBUG", "INFO", "WARN", "WARNING", "ERROR"];

/// A prompt, with or without a command. A bare `#` is left to be a comment.
pub fn is_prompt(line: &str) -> bool {
    let line = line.trim();
    let ends_prompt = |&(at, sign): &(usize, &str)| {
        let after = line[at + sign.len()..].chars().next();
        after.is_none_or(char::is_whitespace) || sign == ">"
    };
    let Some((at, sign)) = line.match_indices(['$', '#', '%', '>', '❯', '➜']).find(ends_prompt) else {
        return false;
    };
    let place = &line[..at];
    let names_user = place.split([' ', '\t', ':']).next().is_some_and(|word| word.contains('@'));
    let names_folder = place.starts_with(['/', '~', '(']) || place.get(1..3) == Some(":\\");
    let names_shell = ["PS ", "bash-", "sh-"].iter().any(|shell| place.starts_with(shell));
    if place.is_empty() { sign != "#" } else { !place.contains('=') && (names_user || names_folder || names_shell) }
}

/// A line that opens with a date, a time, a level or a known program's name.
pub fn is_log_line(line: &str) -> bool {
    let line = line.trim_start();
    let bare = line.strip_prefix('[').unwrap_or(line);
    let fits = |(byte, form): (u8, u8)| if form == b'0' { byte.is_ascii_digit() } else { byte == form };
    let opens_like = |form: &str| bare.len() >= form.len() && bare.bytes().zip(form.bytes()).all(fits);
    let has_level = bare.split_once([' ', ':', ']']).is_some_and(|(word, _)| LEVELS.contains(&word));
    ["0000-00-00", "0000/00/00", "00:00:00"].into_iter().any(opens_like)
        || has_level
        || REMARKS.iter().any(|remark| line.starts_with(remark))
}

/// Empties the lines that `is_added` picks above a file's first setting and below its last, so that the others keep
/// their numbers. Also gives the numbers of those that it emptied.
pub fn without_surroundings(text: &str, is_added: impl Fn(&str) -> bool) -> (String, Vec<usize>) {
    let mut lines: Vec<&str> = text.split('\n').collect();
    let is_setting = |line: &&str| !(line.trim().is_empty() || line.trim_start().starts_with('#') || is_added(line));
    let first = lines.iter().position(is_setting).unwrap_or(lines.len());
    let mut last = lines.iter().rposition(is_setting).unwrap_or(0);
    // A backslash continues a setting, whatever the next line looks like.
    while first <= last && lines.get(last).is_some_and(|line| line.trim_end_matches('\r').ends_with('\\')) {
        last += 1;
    }
    let mut emptied = Vec::new();
    for (index, line) in lines.iter_mut().enumerate() {
        if !(first..=last).contains(&index) && is_added(line) {
            *line = "";
            emptied.push(index + 1);
        }
    }
    (lines.join("\n"), emptied)
}

/// Names lines by their rising numbers: `line 3`, or `lines 1-2, 9`.
pub fn name_lines(numbers: &[usize]) -> String {
    /// More would bury the message.
    const MOST_RUNS: usize = 6;
    let runs = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let mut runs: Vec<String> = runs.take(MOST_RUNS + 1).collect();
    if let Some(extra) = runs.get_mut(MOST_RUNS) {
        *extra = "and more".to_owned();
    }
    format!("{} {}", if numbers.len() == 1 { "line" } else { "lines" }, runs.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prompts_of_common_shells_are_known() {
        let unix = ["$", "$ cat a", "me@k1:~$ cat a", "[root@k1 config]# cat a", "me@mac dir % ls", "bash-5.1$ "];
        let others = ["(venv) me@k1:~$", "/opt/kafka $ ls", r"PS C:\users\me> type a", r"C:\kafka>type a", "❯ ls"];
        for line in unix.into_iter().chain(others) {
            assert!(is_prompt(line), "{line}");
        }
    }

    #[test]
    fn settings_comments_and_sections_are_neither_prompts_nor_log_lines() {
        for line in ["password=a@b$", "password a@b$ c", "password:a@b#", "# me@k1:~$ ls", "[serve] # x", "limit 85%"] {
            assert!(!is_prompt(line) && !is_log_line(line), "{line}");
        }
    }

    #[test]
    fn only_lines_outside_the_settings_are_emptied() {
        let strip = |text| without_surroundings(text, |line| is_prompt(line) || is_log_line(line));
        let text = "$ cat a\n# c\n[2026-01-02 03:04:05,6] WARN x\na=1\n$ b\nc=2\n$ ";
        assert_eq!(strip(text), ("\n# c\n\na=1\n$ b\nc=2\n".to_owned(), vec![1, 3, 7]));
        assert_eq!(strip("a=1\\\n$ b\\\n$ c\n$").0, "a=1\\\n$ b\\\n$ c\n");
    }

    #[test]
    fn lines_are_named_in_runs() {
        assert_eq!([name_lines(&[3]), name_lines(&[1, 2, 3, 9])], ["line 3", "lines 1-3, 9"]);
        assert!(name_lines(&[1, 3, 5, 7, 9, 11, 13, 15]).ends_with("11, and more"));
    }
}
