//! Decides between the state dir's newest run and the topic's.

use ballast_executor::{Claim, Record};
use ballast_model::Site;
use ballast_store::{Entry, Run};
use jiff::Timestamp;

use crate::Result;
use crate::shared::RunCopy;

pub(super) struct Newest {
    pub run: Option<Run>,
    /// False while the topic has another run with work left, which must not be overwritten.
    pub may_publish: bool,
    /// A local journal that another process has gone on from.
    pub stale: Option<Run>,
}

impl Newest {
    /// `earlier` gives the state dir's runs since a time.
    pub(super) fn choose(
        local: Option<Run>,
        copy: Option<&RunCopy>,
        earlier: impl FnOnce(Timestamp) -> Result<Vec<Run>>,
    ) -> Result<Self> {
        let of = |run| Self { run, may_publish: true, stale: None };
        let (local, copy) = match (local, copy) {
            (Some(local), Some(copy)) if !copy.is_continued_by(&local) => (local, copy),
            (Some(local), Some(copy)) => return Ok(of(Some(with_drains_of(local, &copy.run.state.job().drained)))),
            (None, Some(copy)) => return Ok(of(Some(copy.run.clone()))),
            (local, _) => return Ok(of(local)),
        };
        if copy.knows(local.state.job().started_at) {
            if local.state.is_unshared() && local.state.owed().next().is_some() {
                return Ok(of(Some(with_debts_of(copy.run.clone(), &local))));
            }
            return Ok(Self { stale: Some(local).filter(Run::has_work_or_moves_left), ..of(Some(copy.run.clone())) });
        }
        // The local run was made without the topic. It may have followed the topic's run on this very machine.
        let began_at = copy.run.state.job().started_at;
        let was_followed = earlier(began_at)?.iter().any(|run| copy.is_continued_by(run));
        let local = with_drains_of(local, &copy.run.state.drained());
        Ok(if was_followed {
            of(Some(local))
        } else if !copy.run.has_work_or_moves_left() {
            let is_newer = local.has_work_or_moves_left() || local.state.job().started_at > began_at;
            of(Some(if is_newer { local } else { copy.run.clone() }))
        } else if local.state.is_finished() {
            of(Some(with_debts_of(with_drains_of(copy.run.clone(), &local.state.drained()), &local)))
        } else {
            Self { may_publish: false, ..of(Some(local)) }
        })
    }
}

/// A run that was made without the topic did not know what had been drained from elsewhere.
fn with_drains_of(mut run: Run, sites: &[Site]) -> Run {
    run.state.inherit_drained(sites);
    run
}

fn with_debts_of(mut run: Run, other: &Run) -> Run {
    for owed in other.state.owed() {
        let own = run.state.owed().find(|claim| claim.setting == owed.setting);
        let claim: Claim = own.map_or_else(|| owed.clone(), |own| own.joined_with(owed));
        run.apply(Entry { at: run.written_at, record: Record::Claimed { claim } });
    }
    run
}

#[cfg(test)]
mod tests {
    use ballast_executor::{Inheritance, Job, Key, Limits, Owner, Setting, prepare};
    use ballast_model::{BrokerId, Options, Plan};
    use ballast_store::{Gathering, RunFolder};
    use ballast_test_support::Sketch;

    use super::*;
    use crate::shared::Checkpoint;

    fn run(second: i64, records: &[Record]) -> Run {
        let (snapshot, plan) = (Sketch::brokers(&["a"], 100).build(), Plan { waves: Vec::new(), info: None });
        let job = prepare(&snapshot, &plan, &Options::default(), Limits::default(), Inheritance::default()).job;
        let at = Timestamp::from_second(second).unwrap();
        let mut run = Run::new(RunFolder::unstored(1), Job { started_at: at, ..job }, Gathering::default());
        records.iter().for_each(|record| run.apply(Entry { at, record: record.clone() }));
        run
    }

    fn claimed(original: Option<&str>, ours: &str) -> Record {
        let setting = Setting { owner: Owner::Broker(BrokerId(1)), key: Key::LeaderRate };
        let claim =
            Claim { setting, original: original.map(str::to_owned), ours: [ours.to_owned()].into(), held: true };
        Record::Claimed { claim }
    }

    fn choose(local: &Run, shared: &Run) -> Newest {
        Newest::choose(Some(local.clone()), Some(&Checkpoint::of(shared, None).replay()), |_| Ok(Vec::new())).unwrap()
    }

    fn is_stale(local: &[Record], shared: &[Record]) -> bool {
        choose(&run(1, local), &run(1, shared)).run.unwrap().is_from_topic
    }

    #[test]
    fn a_journal_counts_only_while_it_has_all_that_the_topic_has() {
        let (one, two) = (claimed(None, "1"), claimed(None, "2"));
        assert!(!is_stale(&[one.clone(), two.clone()], std::slice::from_ref(&one)));
        assert!(is_stale(&[], std::slice::from_ref(&one)));
        assert!(is_stale(&[two, Record::Finished], std::slice::from_ref(&one)));
        assert!(is_stale(&[one.clone(), Record::HandedOver], &[one]));
    }

    #[test]
    fn what_a_stale_journal_changed_without_the_topic_is_still_owed() {
        let owes =
            |records: &[Record]| choose(&run(1, records), &run(1, &[Record::Finished])).run.unwrap().has_work_left();
        assert!(owes(&[Record::Sharing { shared: false }, claimed(None, "1")]) && !owes(&[claimed(None, "1")]));
    }

    #[test]
    fn a_run_made_without_the_topic_overwrites_no_unfinished_one_and_leaves_it_its_debts() {
        let shared = run(1, &[claimed(Some("7"), "1")]);
        let first = choose(&run(2, &[]), &shared);
        assert!(!first.may_publish && !first.run.unwrap().is_from_topic);
        let then = choose(&run(2, &[claimed(Some("1"), "2"), Record::Finished]), &shared).run.unwrap();
        let owed: Vec<_> = then.state.owed().map(|it| (it.original.as_deref(), it.ours.len())).collect();
        assert_eq!((then.state.is_finished(), owed), (false, vec![(Some("7"), 2)]));
    }
}
