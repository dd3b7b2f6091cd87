//! What `ballast import` reads. Each file is then joined with sound copies of the other two.

use ballast_import::{Inputs, assemble, parse_brokers, parse_log_dirs, parse_topics};

use crate::accepted;

const BROKERS: &str = include_str!("../seeds/brokers/commas");
const LOG_DIRS: &str = include_str!("../seeds/log-dirs/two-brokers");
const TOPICS: &str = include_str!("../seeds/topics/moving");

thread_local! {
    static SOUND: Inputs = Inputs {
        topics: parse_topics(TOPICS).unwrap().content,
        log_dirs: parse_log_dirs(LOG_DIRS).unwrap().content,
        sheet: parse_brokers(BROKERS).unwrap().content,
        capacities: Vec::new(),
        taken_at: Default::default(),
    };
}

pub fn brokers(bytes: &[u8]) {
    let Some(read) = accepted(parse_brokers(&String::from_utf8_lossy(bytes))) else { return };
    accepted(assemble(Inputs { sheet: read.content, ..SOUND.with(Inputs::clone) }));
}

pub fn log_dirs(bytes: &[u8]) {
    let Some(read) = accepted(parse_log_dirs(&String::from_utf8_lossy(bytes))) else { return };
    accepted(assemble(Inputs { log_dirs: read.content, ..SOUND.with(Inputs::clone) }));
}

pub fn topics(bytes: &[u8]) {
    let Some(read) = accepted(parse_topics(&String::from_utf8_lossy(bytes))) else { return };
    accepted(assemble(Inputs { topics: read.content, ..SOUND.with(Inputs::clone) }));
}
