//! Holds this build to every release, by the folder that `ballast-record-release` wrote for it. None needs a cluster.

mod files;
mod interface;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ballast_tests::interface::copy_folder;
use ballast_tests::manual::root;

/// Each check gets a copy, since some commands write.
fn for_each_release(check: impl Fn(&Path) -> Result<()>) -> Result<()> {
    let releases = Vec::from_iter(entries(&root().join("tests/released"))?.into_iter().filter(|path| path.is_dir()));
    ensure!(!releases.is_empty(), "no release is recorded");
    releases.iter().try_for_each(|release| {
        println!("{}", release.display());
        let copy = tempfile::tempdir()?;
        copy_folder(release, copy.path())?;
        check(copy.path())
    })
}

/// Never empty, so that no loop over it passes by doing nothing.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    ensure!(!paths.is_empty(), "{} is empty", folder.display());
    Ok(paths)
}
