//! Reads the README and the docs, so that tests can run what they show.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// The root of this checkout.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Every file in a folder, at any depth, by its path from the root. Build output and hidden files are left out.
pub fn files_in(folder: &str) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root().join(folder))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = Path::new(folder).join(&name).to_string_lossy().into_owned();
        if name.starts_with('.') || name == "target" {
            continue;
        } else if entry.file_type()?.is_dir() {
            files.extend(files_in(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// The parts of a Markdown file that can be checked.
#[derive(Default)]
pub struct Page {
    /// From the root.
    pub path: String,
    pub headings: Vec<String>,
    pub blocks: Vec<Block>,
    /// Code within a line of text.
    pub spans: Vec<Span>,
    /// Where links and images lead.
    pub links: Vec<String>,
}

/// A fenced block of code.
pub struct Block {
    /// The nearest one above it.
    pub heading: String,
    pub language: String,
    pub text: String,
}

pub struct Span {
    pub heading: String,
    pub text: String,
}

/// A line for the shell, and the lines that a `console` block shows it to print.
pub struct Step {
    pub command: String,
    pub output: Vec<String>,
}

impl Page {
    pub fn all() -> Result<Vec<Self>> {
        let docs = files_in("docs")?.into_iter().filter(|path| path.ends_with(".md"));
        std::iter::once("README.md".to_owned()).chain(docs).map(|path| Self::read(&path)).collect()
    }

    pub fn read(path: &str) -> Result<Self> {
        let markdown = fs::read_to_string(root().join(path)).with_context(|| format!("cannot read {path}"))?;
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let (mut heading, mut language, mut text) = (String::new(), String::new(), String::new());
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => {
                    heading.clone_from(&text);
                    page.headings.push(text.clone());
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    language = if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block {
                        heading: heading.clone(),
                        language: language.clone(),
                        text: text.clone(),
                    });
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Code(code) => {
                    text.push_str(&code);
                    page.spans.push(Span { heading: heading.clone(), text: code.to_string() });
                }
                Event::Text(more) => text.push_str(&more),
                _ => {}
            }
        }
        Ok(page)
    }
}

impl Block {
    /// None, unless it is an `sh` or a `console` block. Continued lines are joined, and comments dropped.
    pub fn steps(&self) -> Vec<Step> {
        let prompt = match self.language.as_str() {
            "sh" => "",
            "console" => "$ ",
            _ => return Vec::new(),
        };
        let (mut steps, mut lines) = (Vec::<Step>::new(), self.text.lines());
        while let Some(line) = lines.next() {
            if let Some(command) = line.strip_prefix(prompt) {
                let mut command = command.to_owned();
                while command.ends_with('\\') {
                    command.pop();
                    command.push_str(lines.next().unwrap_or_default());
                }
                command.truncate(command.find(" # ").unwrap_or(command.len()));
                steps.push(Step { command: command.trim().to_owned(), output: Vec::new() });
            } else if let Some(step) = steps.last_mut() {
                step.output.push(line.to_owned());
            }
        }
        steps.retain(|step| !step.command.is_empty() && !step.command.starts_with('#'));
        steps
    }
}
