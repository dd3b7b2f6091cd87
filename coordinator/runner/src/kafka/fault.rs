//! The client's errors in the executor's terms. Only a write can be in doubt.

use ballast_executor::Fault;
use ballast_kafka::{Error, WriteError};

pub(crate) fn of_write(error: WriteError) -> Fault {
    match error {
        WriteError::Refused(text) => Fault::Refused(text),
        WriteError::Unavailable(text) => Fault::Unavailable(text),
        WriteError::InDoubt(text) => Fault::InDoubt(text),
    }
}

pub(crate) fn of_read(error: &Error) -> Fault {
    if error.is_lasting() { Fault::Refused(error.to_string()) } else { Fault::Unavailable(error.to_string()) }
}

pub(crate) fn of_gathering(error: &ballast_gather::Error) -> Fault {
    match error {
        ballast_gather::Error::Kafka(error) => of_read(error),
        _ => Fault::Unavailable(error.to_string()),
    }
}
