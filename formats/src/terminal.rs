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
}
