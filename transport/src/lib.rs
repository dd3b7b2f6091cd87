//! Opens, secures and limits connections, for both programs.

pub mod agent;
pub mod dial;
pub mod limiter;
pub mod secrets;

use std::error::Error;

/// The outer layers of a client's error say only that a request failed.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
