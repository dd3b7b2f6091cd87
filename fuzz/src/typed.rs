//! What a person types: settings files, and the values of flags.

use std::path::Path;

use ballast_autopilot::Window;
use ballast_formats::folder::FolderName;
use ballast_formats::properties::Properties;
use ballast_formats::units::{Bytes, Percent, Rate, parse_duration, rough_duration};
use ballast_model::{Options, PLAN_OPTIONS, TopicPartition, parse_broker_ids};

use crate::accepted;

pub fn properties(bytes: &[u8]) {
    let Some(properties) = accepted(Properties::parse(bytes, Path::new("file"))) else { return };
    for key in properties.keys() {
        assert!((1..=bytes.len()).contains(&properties.get(key).unwrap().line));
    }
}

pub fn jaas(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Some(login) = accepted(ballast_formats::jaas::parse(&text)) {
        assert!(text.contains(';') && login.options.len() <= text.matches('=').count());
    }
    if let Some(logins) = accepted(ballast_formats::jaas::parse_file(&text)) {
        assert!((1..=text.matches(';').count()).contains(&logins.len()));
    }
}

pub fn references(bytes: &[u8]) {
    use ballast_formats::references::replace;
    let text = String::from_utf8_lossy(bytes);
    assert_eq!(replace(&text, |_| Ok::<_, ()>(None)).unwrap(), text);
    let keys = replace(&text, |reference| Ok::<_, ()>(Some(reference.key.to_owned()))).unwrap();
    assert!(keys == text || keys.len() + "${:}".len() <= text.len());
}

pub fn words(bytes: &[u8]) {
    let word = &*String::from_utf8_lossy(bytes);
    if let Some(size) = accepted(word.parse::<Bytes>()) {
        assert!(size.to_string().ends_with('B'));
    }
    assert_ne!(accepted(word.parse::<Rate>()), Some(Rate(0)));
    assert!(accepted(word.parse::<Percent>()).is_none_or(|share| (0.0..=100.0).contains(&share.0)));
    if let Some(duration) = accepted(parse_duration(word)) {
        assert!(parse_duration(&rough_duration(duration)).unwrap() <= duration);
    }
    if let Some(window) = accepted(word.parse::<Window>()) {
        assert_eq!(window.to_string().parse().ok(), Some(window));
    }
    assert!(accepted(parse_broker_ids(word)).is_none_or(|ids| !ids.is_empty()));
    for option in PLAN_OPTIONS {
        accepted((option.set)(&mut Options::default(), &[word.to_owned()]));
    }
    let name = accepted(word.parse::<TopicPartition>());
    if let FolderName::Partition { topic, partition } = FolderName::parse(word) {
        assert_eq!(name, Some(TopicPartition::new(topic, partition)));
    }
}
