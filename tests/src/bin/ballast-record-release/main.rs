//! Has a release's own programs write what later builds must keep reading, and lists what they must keep offering.
//! `tests/released` holds them to it.

mod live;
mod offline;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ballast_tests::Program;

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(std::path::absolute).collect::<Result<_, _>>()?;
    let [programs, folder] = arguments.as_slice() else {
        bail!("give the folder of the release's two programs, and then tests/released/VERSION");
    };
    ensure!(!folder.exists(), "{} exists, and a release is recorded only once", folder.display());
    fs::create_dir_all(folder)?;
    Program::installed_in(programs, || {
        let metrics = live::record(folder)?;
        offline::record(folder, metrics)
    })
}

fn save(folder: &Path, name: &str, text: &str) -> Result<()> {
    let file = folder.join(name);
    fs::create_dir_all(file.parent().unwrap_or(folder))?;
    Ok(fs::write(file, text)?)
}
