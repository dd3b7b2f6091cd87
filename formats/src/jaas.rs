//! Login modules and their options, in `sasl.jaas.config` or a JAAS file, split as Java's `StreamTokenizer` splits them.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

/// It has no `Debug`, so that a password cannot reach a log by accident.
pub struct Login {
    /// The name of a Java class.
    pub module: String,
    pub options: BTreeMap<String, String>,
}

/// Reads as the rest of a sentence that starts with the setting's name. None quotes the text, which holds passwords.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum JaasError {
    #[error("does not start with a login module; write MODULE required username=\"NAME\" password=\"PASSWORD\";")]
    NoModule,
    #[error("lacks the word `required` after the login module; add it, without a `KafkaClient {{` around it all")]
    NoFlag,
    #[error("has an option, number {0}, that is not NAME=\"VALUE\"; put each value in double quotes")]
    BadOption(usize),
    #[error("has a quote that is never closed; write a quote inside a value as \\\\\"")]
    OpenQuote,
    #[error("does not end in a semicolon; add one, and end each line but its last in a backslash")]
    NoSemicolon,
    #[error("has a login module that does not end in a semicolon; add one after its last option")]
    NoSemicolonInEntry,
    #[error("goes on after its semicolon; keep one login module only")]
    SeveralModules,
    #[error("is not a list of entries; write KafkaClient {{ MODULE required NAME=\"VALUE\"; }};")]
    NotEntries,
    #[error("has no login module in a KafkaClient entry; add one, or name the client's file")]
    NoClientEntry,
}

#[derive(PartialEq)]
enum Token {
    Text(String),
    Sign(char),
}

/// Takes the value after the properties file's own escapes have been undone.
pub fn parse(text: &str) -> Result<Login, JaasError> {
    let mut tokens = Tokens(text.chars().peekable());
    let Some(Token::Text(module)) = tokens.next()? else { return Err(JaasError::NoModule) };
    let login = login(module, &mut tokens)?;
    if tokens.next()?.is_some() { Err(JaasError::SeveralModules) } else { Ok(login) }
}

/// The modules of a JAAS file's `KafkaClient` entry. There is at least one.
pub fn parse_file(text: &str) -> Result<Vec<Login>, JaasError> {
    let (mut tokens, mut logins) = (Tokens(text.chars().peekable()), Vec::new());
    while let Some(first) = tokens.next()? {
        if first == Token::Sign(';') {
            continue;
        }
        let (Token::Text(entry), Some(Token::Sign('{'))) = (first, tokens.next()?) else {
            return Err(JaasError::NotEntries);
        };
        loop {
            let login = match tokens.next()? {
                Some(Token::Sign('}')) => break,
                Some(Token::Text(module)) => login(module, &mut tokens)?,
                _ => return Err(JaasError::NotEntries),
            };
            logins.extend((entry == "KafkaClient").then_some(login));
        }
    }
    if logins.is_empty() { Err(JaasError::NoClientEntry) } else { Ok(logins) }
}

/// Reads what follows a module's name, with the semicolon.
fn login(module: String, tokens: &mut Tokens<'_>) -> Result<Login, JaasError> {
    match tokens.next()? {
        Some(Token::Text(flag)) if FLAGS.iter().any(|known| flag.eq_ignore_ascii_case(known)) => {}
        _ => return Err(JaasError::NoFlag),
    }
    let mut options = BTreeMap::new();
    for number in 1.. {
        let name = tokens.next()?.ok_or(JaasError::NoSemicolon)?;
        match name {
            Token::Sign(';') => break,
            Token::Sign('}') => return Err(JaasError::NoSemicolonInEntry),
            _ => {}
        }
        match (name, tokens.next()?, tokens.next()?) {
            (Token::Text(name), Some(Token::Sign('=')), Some(Token::Text(value))) => options.insert(name, value),
            _ => return Err(JaasError::BadOption(number)),
        };
    }
    Ok(Login { module, options })
}

struct Tokens<'a>(Peekable<Chars<'a>>);

impl Tokens<'_> {
    fn next(&mut self) -> Result<Option<Token>, JaasError> {
        while let Some(first) = self.0.next() {
            match first {
                '\0'..=' ' => {}
                '/' => self.skip_comment(),
                '"' | '\'' => return self.quoted(first).map(|text| Some(Token::Text(text))),
                _ if is_in_word(first) => {
                    let rest = std::iter::from_fn(|| self.0.next_if(|&next| is_in_word(next)));
                    return Ok(Some(Token::Text(std::iter::once(first).chain(rest).collect())));
                }
                _ => return Ok(Some(Token::Sign(first))),
            }
        }
        Ok(None)
    }

    /// To Java, even a lone slash starts a comment.
    fn skip_comment(&mut self) {
        if self.0.next_if_eq(&'*').is_none() {
            while self.0.next_if(|next| !matches!(next, '\n' | '\r')).is_some() {}
            return;
        }
        while let Some(next) = self.0.next() {
            if next == '*' && self.0.next_if_eq(&'/').is_some() {
                return;
            }
        }
    }

    fn quoted(&mut self, quote: char) -> Result<String, JaasError> {
        let mut text = String::new();
        loop {
            match self.0.next() {
                None | Some('\n' | '\r') => return Err(JaasError::OpenQuote),
                Some('\\') => text.push(self.escaped().ok_or(JaasError::OpenQuote)?),
                Some(next) if next == quote => return Ok(text),
                Some(next) => text.push(next),
            }
        }
    }

    fn escaped(&mut self) -> Option<char> {
        Some(match self.0.next()? {
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            first @ '0'..='7' => {
                let more = std::iter::from_fn(|| self.0.next_if(|next| next.is_digit(8)));
                let digits = std::iter::once(first).chain(more.take(if first <= '3' { 2 } else { 1 }));
                char::from(digits.fold(0, |code, digit| code * 8 + (digit as u8 - b'0')))
            }
            other => other,
        })
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_$.".contains(letter) || letter >= '\u{a0}'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_java_spelling_of_an_option_reads_the_same() {
        for text in [
            r#"a.B required key="p-1";"#,
            "a.B REQUIRED key = 'p-1' ; // old",
            "a.B /* x * y */ optional\n\tkey=p-1;",
            r#"a.B required key="x" key="\160\-\61";"#,
        ] {
            let login = parse(text).unwrap();
            assert_eq!((login.module.as_str(), login.options["key"].as_str()), ("a.B", "p-1"), "{text}");
        }
    }

    #[test]
    fn a_file_gives_the_modules_of_its_client_entry_alone() {
        let text =
            "KafkaServer { a.B required u=s; };\n// ours\nKafkaClient {\n c.D required\n u=\"c\";\n e.F optional; };";
        let logins = parse_file(text).unwrap();
        assert_eq!(Vec::from_iter(logins.iter().map(|it| it.module.as_str())), ["c.D", "e.F"]);
        assert_eq!(logins[0].options["u"], "c");
        for (text, error) in [
            ("Client { a.B required; };", JaasError::NoClientEntry),
            ("a.B required;", JaasError::NotEntries),
            ("KafkaClient { a.B required;", JaasError::NotEntries),
            ("KafkaClient { a.B required u=c };", JaasError::NoSemicolonInEntry),
        ] {
            assert_eq!(parse_file(text).err(), Some(error), "{text}");
        }
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, error) in [
            ("", JaasError::NoModule),
            ("KafkaClient { a.B required; };", JaasError::NoFlag),
            ("a.B required u=x p=a!b;", JaasError::BadOption(3)),
            ("a.B required p=\"x;", JaasError::OpenQuote),
            ("a.B required p=\"x\"", JaasError::NoSemicolon),
            ("a.B required; c.D required;", JaasError::SeveralModules),
        ] {
            assert_eq!(parse(text).err(), Some(error), "{text}");
        }
    }

    #[test]
    fn any_quoted_value_comes_back_and_no_part_of_a_line_passes_for_the_whole() {
        let letters: Vec<char> = "ab07 \"'\\/*;={}$ä€".chars().collect();
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let value: String = (0..random.usize(..20)).map(|_| letters[random.usize(..letters.len())]).collect();
            let text = format!("a.B required p=\"{}\";", value.replace('\\', "\\\\").replace('"', "\\\""));
            assert_eq!(parse(&text).unwrap().options["p"], value, "seed {seed}");
            assert!(text.char_indices().all(|(end, _)| parse(&text[..end]).is_err()), "seed {seed}");
        }
    }
}
