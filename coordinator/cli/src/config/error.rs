//! What can be wrong with a configuration.

use std::ffi::OsString;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    File(#[from] ballast_formats::text::ReadError),
    /// `origin` is the file and line, or the variable.
    #[error("{origin}: {fault}")]
    At { origin: String, fault: Fault },
    /// Each key with its origin.
    #[error("{} ({}) and {} ({}) exclude each other; keep one", .0[0].0, .0[0].1, .0[1].0, .0[1].1)]
    Clash([(String, String); 2]),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("{key} is consent, which is never taken from a file; give --{spelled} as a flag")]
    Consent { key: String, spelled: String },
    #[error("{key} is a choice for one command, not a setting; give --{spelled} as a flag")]
    ForOneCommand { key: String, spelled: String },
    #[error("{key:?} is not a key; did you mean {known}?")]
    Mistyped { key: String, known: String },
    #[error("{key:?} is not a key; the keys are the flags in `ballast serve --help`")]
    Unknown { key: String },
    #[error("the value is empty; write one, or leave it out")]
    Empty,
    #[error("{value:?} is not a choice; write one of {choices}")]
    NoChoice { value: OsString, choices: String },
    #[error("{value:?} is not valid; see `ballast serve --help`")]
    Invalid { value: OsString },
    #[error("{0}")]
    Refused(String),
    #[error("{text:?} is neither on nor off; write true or false")]
    NotOnOrOff { text: String },
    #[error("this is a switch; write true or false, without quotes")]
    NotASwitch,
    #[error("~ would differ from user to user; write the whole path")]
    Tilde,
    #[error("{found} does not fit here; write \"{form}\"")]
    WrongType { found: &'static str, form: String },
    #[error("{key:?} is a section, and this file has none; put its keys at the top level")]
    Section { key: String },
    #[error("{0}")]
    NotToml(&'static str),
}
