//! Feeds libFuzzer's inputs to the target that `FUZZ_TARGET` names. A panic is a finding.
#![no_main]

mod imported;
mod stored;
mod typed;

use std::sync::LazyLock;

/// Each has a folder of the same name in `seeds`.
static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("brokers") => imported::brokers,
    Ok("jaas") => typed::jaas,
    Ok("journal") => stored::journal,
    Ok("log-dirs") => imported::log_dirs,
    Ok("plan") => stored::plan,
    Ok("properties") => typed::properties,
    Ok("references") => typed::references,
    Ok("snapshot") => stored::snapshot,
    Ok("topics") => imported::topics,
    Ok("words") => typed::words,
    other => panic!("FUZZ_TARGET is {other:?}; start this with fuzz/run"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

/// A refusal must be fit to print, whatever the input held.
fn accepted<T>(result: Result<T, impl ToString>) -> Option<T> {
    let check = |message: String| assert_eq!(ballast_formats::text::printable(&message), message);
    result.map_err(|error| check(error.to_string())).ok()
}
