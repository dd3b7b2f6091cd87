//! What both programs parse or print: units, text files, Java properties and the names in a log dir.

pub mod folder;
pub mod jaas;
pub mod properties;
pub mod references;
pub mod terminal;
pub mod text;
pub mod units;
