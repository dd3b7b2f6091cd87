//! One thread that repeats one measurement on demand, for any number of callers.
//!
//! A call into a hung mount cannot be cancelled. So callers stop waiting instead, and the thread stays the only one
//! stuck, however often they ask. When the mount answers again, the thread carries on.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::sync::watch;

#[derive(Clone)]
pub(super) struct Measured<T> {
    pub(super) began: Instant,
    pub(super) value: T,
}

/// After each run a worker rests for as long as the run took, within these limits. Callers wait meanwhile, and share
/// the next run, so their number does not add to the disk's load.
#[derive(Clone, Copy)]
pub(super) struct Rest {
    pub(super) shortest: Duration,
    pub(super) longest: Duration,
}

pub(super) struct Worker<T> {
    /// The latest `since` that any caller has asked for.
    wanted: watch::Sender<Instant>,
    wake: mpsc::SyncSender<()>,
    latest: watch::Receiver<Option<Measured<T>>>,
    heartbeat: Arc<Heartbeat>,
}

impl<T: Clone + Send + Sync + 'static> Worker<T> {
    /// `job` must renew the heartbeat as it goes. It may keep state from one run to the next.
    pub(super) fn start(
        name: &str,
        rest: Rest,
        mut job: impl FnMut(&Heartbeat) -> T + Send + 'static,
    ) -> io::Result<Self> {
        let (wanted, wish) = watch::channel(Instant::now());
        let (wake, wakings) = mpsc::sync_channel(1);
        let (publish, latest) = watch::channel(None);
        let heartbeat = Arc::new(Heartbeat::new());
        let worker = Self { wanted, wake, latest, heartbeat: Arc::clone(&heartbeat) };
        thread::Builder::new().name(name.to_owned()).spawn(move || {
            for () in wakings {
                if began_since(&publish.borrow(), *wish.borrow()) {
                    continue;
                }
                let began = Instant::now();
                heartbeat.beat();
                let value = job(&heartbeat);
                heartbeat.rest();
                publish.send_replace(Some(Measured { began, value }));
                thread::sleep(began.elapsed().clamp(rest.shortest, rest.longest));
            }
        })?;
        Ok(worker)
    }

    /// A measurement that began no earlier than `since`, or `None` once the job has been still for `stall_timeout`.
    /// A job that is already known to be stuck costs no further wait.
    pub(super) async fn measure(&self, since: Instant, stall_timeout: Duration) -> Option<Measured<T>> {
        self.wanted.send_modify(|wanted| *wanted = since.max(*wanted));
        // If the queue is full, the thread is about to look at `wanted` anyway.
        let _ = self.wake.try_send(());
        let mut latest = self.latest.clone();
        loop {
            let patience = stall_timeout.checked_sub(self.heartbeat.stillness())?;
            if let Ok(answer) = tokio::time::timeout(patience, latest.wait_for(|m| began_since(m, since))).await {
                return answer.ok()?.clone();
            }
        }
    }
}

fn began_since<T>(measured: &Option<Measured<T>>, since: Instant) -> bool {
    measured.as_ref().is_some_and(|measured| measured.began >= since)
}

/// When a job last made progress. It tells a large dir from a hung one.
pub(super) struct Heartbeat {
    origin: Instant,
    last_beat_ms: AtomicU64,
}

impl Heartbeat {
    /// A beat that is always in the future: a thread with nothing to do is not stuck.
    const RESTING: u64 = u64::MAX;

    pub(super) fn new() -> Self {
        Self { origin: Instant::now(), last_beat_ms: AtomicU64::new(Self::RESTING) }
    }

    pub(super) fn beat(&self) {
        let now_ms = self.origin.elapsed().as_millis() as u64;
        // Several threads beat for every file. A write each time would bounce this value between their cores.
        if self.last_beat_ms.load(Ordering::Relaxed) != now_ms {
            self.last_beat_ms.store(now_ms, Ordering::Relaxed);
        }
    }

    fn rest(&self) {
        self.last_beat_ms.store(Self::RESTING, Ordering::Relaxed);
    }

    fn stillness(&self) -> Duration {
        self.origin.elapsed().saturating_sub(Duration::from_millis(self.last_beat_ms.load(Ordering::Relaxed)))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;

    const PATIENT: Duration = Duration::from_secs(60);
    const REST: Rest = Rest { shortest: Duration::ZERO, longest: PATIENT };

    /// A worker that counts its runs. Each run says that it has begun, and then waits for a permit.
    fn gated() -> (Worker<u32>, mpsc::Receiver<()>, mpsc::Sender<()>) {
        let ((begin, begun), (permit, gate)) = (mpsc::channel(), mpsc::channel());
        let mut runs = 0;
        let job = move |_: &Heartbeat| {
            let _ = begin.send(());
            let _ = gate.recv();
            runs += 1;
            runs
        };
        (Worker::start("gated", REST, job).unwrap(), begun, permit)
    }

    #[tokio::test]
    async fn callers_who_arrive_during_a_run_share_the_next_one() {
        let (worker, begun, permit) = gated();
        assert!(worker.measure(Instant::now(), PATIENT).now_or_never().is_none());
        begun.recv().unwrap();
        let callers = join_all((0..20).map(|_| worker.measure(Instant::now(), PATIENT)));
        let (answers, ()) = tokio::join!(callers, async { drop(permit) });
        assert_eq!(answers.into_iter().map(|answer| answer.unwrap().value).collect::<Vec<_>>(), [2; 20]);
    }

    #[tokio::test]
    async fn a_stuck_job_is_waited_for_only_once_and_may_recover() {
        let (worker, _, permit) = gated();
        let limit = Duration::from_millis(50);
        assert!(worker.measure(Instant::now(), limit).await.is_none());
        assert!(matches!(worker.measure(Instant::now(), limit).now_or_never(), Some(None)));
        drop(permit);
        assert!(worker.measure(Instant::now(), PATIENT).await.is_some());
    }

    #[tokio::test]
    async fn a_slow_job_is_followed_by_as_long_a_rest() {
        let took = Duration::from_millis(200);
        let worker = Worker::start("slow", REST, move |_| thread::sleep(took)).unwrap();
        let first = worker.measure(Instant::now(), PATIENT).await.unwrap();
        let second = worker.measure(Instant::now(), PATIENT).await.unwrap();
        assert!(second.began - first.began >= took * 2);
    }

    #[tokio::test]
    async fn a_long_job_that_makes_progress_is_not_hung() {
        let limit = Duration::from_secs(1);
        let job = move |heartbeat: &Heartbeat| {
            for _ in 0..150 {
                thread::sleep(limit / 100);
                heartbeat.beat();
            }
        };
        assert!(Worker::start("slow", REST, job).unwrap().measure(Instant::now(), limit).await.is_some());
    }
}
