//! The frame around every page, and what keeps names from acting in it.

use std::sync::LazyLock;
use std::time::Duration;

use ballast_formats::text::printable;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::gauge;
use super::parts::Section;

const STYLE: &str = include_str!("page.css");

/// The page's Content Security Policy. It allows one style sheet, by its hash, and nothing else.
pub fn page_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let hash = BASE64_STANDARD.encode(Sha256::digest(STYLE));
        format!("default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'")
    });
    &POLICY
}

pub(super) struct Document<'a> {
    pub cluster_id: Option<&'a str>,
    /// List items, for the line under the title.
    pub facts: Markup,
    pub top: Markup,
    pub sections: Vec<&'a Section>,
    pub refresh: Option<Duration>,
}

impl Document<'_> {
    pub(super) fn into_html(self) -> String {
        let title = self.cluster_id.map_or("Kafka cluster".to_owned(), |id| format!("Cluster {id}"));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(page_policy());
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if let Some(time) = self.refresh { meta http-equiv="refresh" content=(time.as_secs()); }
                    title { (printable(&title)) " · Ballast" }
                    style { (PreEscaped(STYLE)) }
                }
                // maud escapes markup. Control characters are escaped here, all at once, so that no view can forget.
                body { (PreEscaped(printable(&self.body(&title).0))) }
            }
        };
        page.into_string() + "\n"
    }

    fn body(&self, title: &str) -> Markup {
        html! {
            (gauge::patterns())
            header {
                h1 { (title) }
                ul.facts { (self.facts) li { "Ballast " (env!("CARGO_PKG_VERSION")) } }
            }
            main {
                (self.top)
                @if self.sections.len() > 1 {
                    nav aria-label="Sections" {
                        @for section in &self.sections { a href={ "#" (section.id) } { (section.title) } " " }
                    }
                }
                @for section in &self.sections {
                    section id=(section.id) { h2 { (section.title) } (section.body) }
                }
            }
        }
    }
}
