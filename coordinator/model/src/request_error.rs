//! What became of a request that the cluster did not acknowledge.

/// Each message names the cause and is safe for a terminal.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// It did not happen, and asking again will not help.
    #[error("{0}")]
    Refused(String),
    /// It did not happen, but may if asked again: no connection could be made, or the controller has changed.
    #[error("{0}")]
    Unavailable(String),
    /// It may have happened, or may yet.
    #[error("{0}")]
    InDoubt(String),
}
