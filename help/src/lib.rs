//! Help, usage errors, shell completions and man pages, made from a program's own flags so that they cannot fall behind.

mod completions;
mod errors;
mod layout;
mod man;
mod names;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

pub use completions::Shell;
pub use errors::{or_exit, print_json_error, wants_json};
pub use layout::{Group, footer, grouped};
pub use names::likeliest;

/// The commands that describe a program. They read no configuration and reach no cluster.
#[derive(Debug, clap::Subcommand)]
pub enum Describe {
    /// Print the script that completes commands and flags in a shell
    Completions {
        /// The shell that will load the script
        shell: Shell,
    },
    /// Write a man page for the program and for each command
    #[command(hide = true)]
    ManPages {
        /// Where to write them
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write to standard output: {0}; send it somewhere else")]
    Output(io::Error),
    #[error("cannot write man pages in {}: {cause}; give a folder that you can write to", folder.display())]
    Folder { folder: PathBuf, cause: io::Error },
}

impl Describe {
    /// `program` must not have been built yet.
    pub fn run(&self, program: clap::Command) -> Result<(), Error> {
        match self {
            Self::Completions { shell } => {
                match io::stdout().write_all(completions::script(program, *shell).as_bytes()) {
                    Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::Output(error)),
                    _ => Ok(()),
                }
            }
            Self::ManPages { folder } => {
                man::write_pages(program, folder).map_err(|cause| Error::Folder { folder: folder.clone(), cause })
            }
        }
    }
}
