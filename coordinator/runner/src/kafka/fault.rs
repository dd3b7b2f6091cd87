//! The errors of reads in the executor's terms. A read is never in doubt.

use ballast_executor::RequestError;
use ballast_kafka::Error;

pub(crate) fn of_read(error: &Error) -> RequestError {
    if error.is_lasting() {
        RequestError::Refused(error.to_string())
    } else {
        RequestError::Unavailable(error.to_string())
    }
}

pub(crate) fn of_gathering(error: &ballast_gather::Error) -> RequestError {
    match error {
        ballast_gather::Error::Kafka(error) => of_read(error),
        _ => RequestError::Unavailable(error.to_string()),
    }
}
