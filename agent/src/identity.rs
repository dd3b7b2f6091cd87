//! Which broker and cluster a log dir belongs to, by its `meta.properties`.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ballast_formats::properties::{Properties, PropertiesError};
use ballast_formats::text::ReadError;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) broker: Option<i32>,
    pub(crate) cluster: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{first} but {second}, by their meta.properties; an agent serves one broker, so give it only that broker's log dirs"
)]
pub(crate) struct Disagreement {
    first: String,
    second: String,
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum IdentityError {
    #[error(transparent)]
    Unreadable(Arc<PropertiesError>),
    #[error("{file} {flaw}; compare it with another log dir's")]
    Flawed { file: PathBuf, flaw: Flaw },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("has version {version:?} on line {line}, not 0 or 1")]
    Version { version: String, line: usize },
    #[error("has no {0}")]
    Missing(&'static str),
    #[error("has {key} {id:?} on line {line}, not a broker's id")]
    BrokerId { key: &'static str, id: String, line: usize },
}

impl Identity {
    /// A dir that Kafka has not formatted yet has no such file, and belongs to nobody.
    pub(crate) fn read(log_dir: &Path) -> Result<Self, IdentityError> {
        let file = log_dir.join("meta.properties");
        match Properties::read(&file) {
            Ok(properties) => Self::from_properties(&properties).map_err(|flaw| IdentityError::Flawed { file, flaw }),
            Err(PropertiesError::Read(ReadError::Io { cause, .. })) if cause.kind() == ErrorKind::NotFound => {
                Ok(Self::default())
            }
            Err(error) => Err(IdentityError::Unreadable(Arc::new(error))),
        }
    }

    fn from_properties(properties: &Properties) -> Result<Self, Flaw> {
        let value = |key| properties.get(key).map(|property| property.value);
        let line = |key| properties.get(key).map_or(1, |property| property.line);
        let key = match value("version") {
            None | Some("0") => "broker.id",
            Some("1") => "node.id",
            Some(other) => {
                return Err(Flaw::Version { version: other.to_owned(), line: line("version") });
            }
        };
        let id = value(key).ok_or(Flaw::Missing(key))?;
        let broker = id.parse().ok().filter(|id| *id >= 0);
        let broker = broker.ok_or_else(|| Flaw::BrokerId { key, id: id.to_owned(), line: line(key) })?;
        Ok(Self { broker: Some(broker), cluster: value("cluster.id").filter(|id| !id.is_empty()).map(str::to_owned) })
    }

    /// What all log dirs, each given with its path, agree on.
    pub(crate) fn shared_by(dirs: &[(&str, &Self)]) -> Result<Self, Disagreement> {
        Ok(Self {
            cluster: agreed("cluster", dirs.iter().filter_map(|(path, id)| Some((*path, id.cluster.clone()?))))?,
            broker: agreed("broker", dirs.iter().filter_map(|(path, id)| Some((*path, id.broker?))))?,
        })
    }
}

fn agreed<'a, T: PartialEq + Display>(
    noun: &str,
    mut claims: impl Iterator<Item = (&'a str, T)>,
) -> Result<Option<T>, Disagreement> {
    let Some(first) = claims.next() else { return Ok(None) };
    let describe = |(path, id): &(&str, T)| format!("{path} belongs to {noun} {id}");
    match claims.find(|claim| claim.1 != first.1) {
        Some(second) => Err(Disagreement { first: describe(&first), second: describe(&second) }),
        None => Ok(Some(first.1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(text: &str) -> Result<Identity, String> {
        Identity::from_properties(&Properties::parse(text.as_bytes(), Path::new("meta.properties")).unwrap())
            .map_err(|it| it.to_string())
    }

    #[test]
    fn both_versions_name_the_broker() {
        assert_eq!(identity("version=0\nbroker.id=0"), Ok(Identity { broker: Some(0), cluster: None }));
        let kraft = identity("version=1\nnode.id=7\ncluster.id=c");
        assert_eq!(kraft, Ok(Identity { broker: Some(7), cluster: Some("c".into()) }));
    }

    #[test]
    fn a_damaged_or_newer_file_is_not_guessed_at() {
        for text in ["", "version=1\nbroker.id=1", "version=2\nnode.id=1", "broker.id=x", "broker.id=-1"] {
            assert!(identity(text).is_err(), "{text}");
        }
        assert!(identity("version=1\nnode.id=x").unwrap_err().contains("on line 2"));
    }

    #[test]
    fn a_dir_with_no_cluster_id_agrees_with_any() {
        let (old, new) = (identity("broker.id=1").unwrap(), identity("broker.id=1\ncluster.id=c").unwrap());
        assert_eq!(Identity::shared_by(&[("/a", &old), ("/b", &new)]).unwrap(), new);
    }
}
