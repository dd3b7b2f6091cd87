//! Whatever points into the docs, or from them into the tree, points at something.

use std::fs;
use std::path::Path;

use anyhow::Result;
use ballast_tests::manual::{Page, files_in, root};

use crate::assert_none;

#[test]
fn every_relative_link_and_anchor_resolves() -> Result<()> {
    let mut faults = Vec::new();
    for page in Page::all()? {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let from_root = match link.starts_with('#') {
                true => format!("{}{link}", page.path),
                false => Path::new(&page.path).with_file_name(link).to_string_lossy().into_owned(),
            };
            if !resolves(&from_root)? {
                faults.push(format!("{}: {link}", page.path));
            }
        }
    }
    assert_none(&faults);
    assert!(resolves("README.md#limits")? && !resolves("README.md#nowhere")? && !resolves("nowhere.md")?);
    Ok(())
}

#[test]
fn the_readme_links_every_page() -> Result<()> {
    let pages = Page::all()?;
    let unlinked = pages[1..].iter().filter(|page| !pages[0].links.contains(&page.path));
    assert_none(&unlinked.map(|page| page.path.clone()).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn every_page_that_a_source_file_names_exists() -> Result<()> {
    let mut faults = Vec::new();
    for folder in ["agent", "coordinator", "deploy", "formats", "fuzz", "proto", "telemetry", "tests"] {
        for file in files_in(folder)? {
            let text = String::from_utf8_lossy(&fs::read(root().join(&file))?).into_owned();
            let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"/-_.#".contains(it));
            let named = words.filter(|word| word.starts_with("docs/") && word.contains(".md"));
            for path in named.map(|word| word.trim_end_matches('.')) {
                if !resolves(path)? {
                    faults.push(format!("{file}: {path}"));
                }
            }
        }
    }
    assert_none(&faults);
    Ok(())
}

#[test]
fn the_map_of_the_code_names_every_crate_and_only_paths_that_exist() -> Result<()> {
    let spans = Page::read("docs/architecture.md")?.spans;
    let in_map = spans.iter().filter(|span| span.heading == "Map of the code");
    let paths: Vec<_> = in_map.map(|span| span.text.as_str()).filter(|text| text.contains('/')).collect();
    let gone = paths.iter().filter(|path| !root().join(path).exists()).map(|path| format!("{path} does not exist"));
    let files = files_in("")?;
    let crates = files.iter().filter_map(|file| file.strip_suffix("Cargo.toml")).filter(|folder| !folder.is_empty());
    let unnamed = crates.filter(|folder| !paths.contains(folder)).map(|folder| format!("{folder} is not named"));
    assert_none(&gone.chain(unnamed).collect::<Vec<_>>());
    Ok(())
}

fn resolves(link: &str) -> Result<bool> {
    Ok(match link.split_once('#') {
        None => root().join(link).exists(),
        Some((path, wanted)) => {
            root().join(path).exists() && Page::read(path)?.headings.iter().any(|heading| anchor(heading) == wanted)
        }
    })
}

/// As GitHub makes them.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
}
