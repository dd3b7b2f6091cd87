//! Reads the brokers and log dirs that a drain is to empty.

use ballast_formats::units::BadValue;
use ballast_model::{Site, Snapshot, parse_broker_id, parse_site};

/// One word of the command line, such as `3`, `3,4` or `3:/data/1,4:/data/1`.
#[derive(Debug, Clone)]
pub(super) struct SiteList {
    pub sites: Vec<Site>,
    /// The word as one log dir, whose name may hold commas.
    whole: Option<Site>,
}

impl SiteList {
    pub(super) fn parse(input: &str) -> Result<Self, BadValue> {
        let mut words: Vec<String> = Vec::new();
        for piece in input.split(',').filter(|piece| !piece.is_empty()) {
            let starts_with_broker = piece.split(':').next().is_some_and(|id| parse_broker_id(id).is_ok());
            match words.last_mut().filter(|last| last.contains(':') && !starts_with_broker) {
                Some(log_dir) => *log_dir += &format!(",{piece}"),
                None => words.push(piece.to_owned()),
            }
        }
        let sites = match words.is_empty() {
            true => vec![parse_site(input)?],
            false => words.iter().map(|word| parse_site(word)).collect::<Result<_, _>>()?,
        };
        Ok(Self { sites, whole: parse_site(input).ok() })
    }

    /// Only the cluster can tell whether `3:/data,4` is one log dir, or a log dir and a broker.
    pub(super) fn sites_in(&self, snapshot: &Snapshot) -> &[Site] {
        let disk = self.whole.as_ref().and_then(|it| snapshot.broker(it.broker)?.disk_of(it.log_dir.as_ref()?));
        if disk.is_some() { self.whole.as_slice() } else { &self.sites }
    }
}
