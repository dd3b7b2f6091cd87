//! Keeps a run that was read from the topic from lowering a retention in the name of restoring it.

use ballast_executor::{Claim, Key, Record, Warning};
use ballast_store::{Entry, Run};

use crate::Result;

/// `default` gives what a topic has without an override.
pub(crate) fn spare_retention(run: &mut Run, default: impl Fn(Key) -> Result<Option<i64>>) -> Result<()> {
    for claim in lowering(run.state.owed(), default)? {
        let warning = Record::Warning(Warning::WouldLower { setting: claim.setting.clone() });
        for record in [Record::Claimed { claim: Claim { held: false, ..claim } }, warning] {
            run.apply(Entry { at: run.written_at, record });
        }
    }
    Ok(())
}

/// The claims whose restoring would lower a retention.
pub(crate) fn lowering<'a>(
    claims: impl IntoIterator<Item = &'a Claim>,
    default: impl Fn(Key) -> Result<Option<i64>>,
) -> Result<Vec<Claim>> {
    let mut found = Vec::new();
    for claim in claims.into_iter().filter(|claim| claim.setting.key.is_retention()) {
        let restored = match &claim.original {
            Some(value) => value.trim().parse().ok().or(Some(0)),
            None => default(claim.setting.key)?,
        };
        if claim.ours.iter().any(|ours| kept(restored) < kept(ours.trim().parse().ok())) {
            found.push(claim.clone());
        }
    }
    Ok(found)
}

/// A negative limit is none.
fn kept(limit: Option<i64>) -> i64 {
    limit.filter(|&limit| limit >= 0).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use ballast_executor::{Inheritance, Limits, Owner, Setting, prepare};
    use ballast_model::{Options, Plan};
    use ballast_store::{Gathering, RunFolder};
    use ballast_test_support::Sketch;

    use super::*;

    /// The brokers' default is 500.
    fn is_restored(ours: &str, original: Option<&str>) -> bool {
        let setting = Setting { owner: Owner::Topic("t".to_owned()), key: Key::RetentionMs };
        let claim =
            Claim { setting, original: original.map(str::to_owned), ours: [ours.to_owned()].into(), held: true };
        let (snapshot, plan) = (Sketch::brokers(&["a"], 100).build(), Plan { waves: Vec::new(), info: None });
        let owed = Inheritance { owed: vec![claim], ..Inheritance::default() };
        let job = prepare(&snapshot, &plan, &Options::default(), Limits::default(), owed).job;
        let mut run = Run::new(RunFolder::unstored(1), job, Gathering::default());
        spare_retention(&mut run, |_| Ok(Some(500))).unwrap();
        assert_eq!(run.state.owed().count() + run.state.warnings().len(), 1);
        run.state.warnings().is_empty()
    }

    #[test]
    fn a_retention_is_restored_only_upward() {
        for (ours, original) in [("100", Some("200")), ("100", Some("-1")), ("100", None)] {
            assert!(is_restored(ours, original), "{ours} to {original:?}");
        }
        for (ours, original) in
            [("100", Some("1")), ("-1", Some("200")), ("900", None), ("-1", None), ("100", Some("x"))]
        {
            assert!(!is_restored(ours, original), "{ours} to {original:?}");
        }
    }
}
