//! Reads the stored formats, and writes files so that a reader sees the old one or the new one, never a part.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use ballast_formats::text;
use ballast_model::{Bytes, FormatError, Plan, find_json};

use crate::exit::{Failure, Result};
use crate::output;

/// Linux's own limit, past which a chain of links is a loop.
const MOST_LINKS: usize = 40;
/// More warnings than these would hide the result.
const MOST_UNKNOWN_KEYS: usize = 5;

/// The file's text is freed on return, since a large snapshot's is hundreds of megabytes.
pub(crate) fn read<T>(path: &Path, limit: Bytes, parse: fn(&str) -> std::result::Result<T, FormatError>) -> Result<T> {
    let text = text::read(path, limit).map_err(Failure::bad_input)?;
    let pasted = |_| {
        let (line, json) = find_json(&text)?;
        // The line breaks make an error's line the file's own.
        let value = parse(&("\n".repeat(line - 1) + json))?;
        output::warning(&format!("{}: read the JSON from line {line}, and passed over the rest", path.display()));
        Ok(value)
    };
    parse(&text).or_else(pasted).map_err(|error: FormatError| Failure::bad_input(format!("{} {error}", path.display())))
}

pub(crate) fn read_plan(path: &Path) -> Result<Plan> {
    let (plan, unknown) = read(path, Plan::LARGEST_FILE, Plan::from_json_with_unknown_keys)?;
    let likeliest = |key: &str| ballast_help::likeliest(&key.to_lowercase(), Plan::ENTRY_KEYS);
    let (slips, others): (Vec<_>, Vec<_>) = unknown.iter().partition(|(key, _)| likeliest(key).is_some());
    for (key, first) in slips.into_iter().chain(others).take(MOST_UNKNOWN_KEYS) {
        let cure = match likeliest(key) {
            Some(known) => format!("did you mean {known:?}?"),
            None => format!("an entry's keys are {}", Plan::ENTRY_KEYS.join(", ")),
        };
        output::warning(&format!("{} has the key {key:?}, first at {first}, which is ignored; {cure}", path.display()));
    }
    Ok(plan)
}

/// Where `-o` leads. It is settled before the work starts, so that a wrong path costs no wait.
#[derive(Debug)]
pub(crate) struct Destination {
    /// As the operator wrote it.
    path: PathBuf,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Stdout,
    /// A device or a pipe, which is written to and never replaced.
    Stream,
    /// An ordinary file, by the path that is left once links are followed.
    File(PathBuf),
}

impl Destination {
    /// Refuses to be one of the command's `inputs`.
    pub(crate) fn new(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let refuse = |problem: &str| Err(Failure::bad_input(format!("cannot write {}: {problem}", path.display())));
        let kind = match fs::metadata(path) {
            _ if path == Path::new("-") => Kind::Stdout,
            Ok(found) if found.is_dir() => return refuse("it is a folder; give -o the name of a file"),
            Ok(found) if found.is_file() && inputs.iter().any(|input| is_same(&found, fs::metadata(input))) => {
                return refuse("this command reads that file; give -o another name");
            }
            Ok(found) if path != Path::new("/dev/null") && is_same(&found, stdout_metadata()) => Kind::Stdout,
            Ok(found) if !found.is_file() => Kind::Stream,
            _ => match follow_links(path) {
                None => return refuse("its links form a loop; give -o another name"),
                Some(target) if !folder_of(&target).is_dir() => {
                    return refuse("its folder does not exist; create it, or give -o another name");
                }
                Some(target) => Kind::File(target),
            },
        };
        Ok(Self { path: path.to_owned(), kind })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_stdout(&self) -> bool {
        matches!(self.kind, Kind::Stdout)
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File(_))
    }

    pub(crate) fn write(&self, write: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<()>) -> Result<()> {
        let written = match &self.kind {
            Kind::Stdout => return output::to_stdout(write),
            Kind::Stream => File::options().write(true).open(&self.path).and_then(|file| output::buffered(file, write)),
            Kind::File(target) => replace(target, |file| output::buffered(file, write)),
        };
        written.map_err(|error| {
            let path = self.path.display();
            Failure::failed(format!("cannot write {path}: {error}; check its folder's permissions and free space"))
        })
    }
}

fn replace(target: &Path, write: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
    let file = AtomicWriteFile::open(target)?;
    write(file.as_file().try_clone()?)?;
    file.commit()
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Some(path) };
        path = folder_of(&path).join(target);
    }
    None
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn stdout_metadata() -> io::Result<Metadata> {
    File::from(io::stdout().as_fd().try_clone_to_owned()?).metadata()
}

fn is_same(file: &Metadata, other: io::Result<Metadata>) -> bool {
    other.is_ok_and(|other| (other.dev(), other.ino()) == (file.dev(), file.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("plan.json");
        fs::write(&path, "old").unwrap();
        let failure = Destination::new(&path, &[]).unwrap().write(|out| {
            out.write_all(b"half")?;
            out.flush()?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failure.unwrap_err().message.contains("free space"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
