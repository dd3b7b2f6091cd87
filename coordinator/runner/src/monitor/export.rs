//! The metrics in Prometheus's format. Their number follows the brokers', however many partitions there are.

use ballast_autopilot::Hold;
use ballast_diagnose::{BrokerLoad, Flow, Problem, TrafficSurvey};
use ballast_model::{Broker, Bytes, Disk, DiskSource, PlanKind};
use ballast_telemetry::{Exposition, Labels};
use jiff::Timestamp;

use super::metrics::{ActiveRun, Disks, Health, LastPass, LastRun, Metrics, PassResult, RunResult, UntilFull};

const PROBLEMS: [(Problem, &str); 3] = [
    (Problem::Offline, "offline"),
    (Problem::UnderMinIsr, "under_min_isr"),
    (Problem::UnderReplicated, "under_replicated"),
];
const PASS_RESULTS: [(PassResult, &str); 3] =
    [(PassResult::Done, "done"), (PassResult::Partial, "partial"), (PassResult::Failed, "failed")];

impl Metrics {
    pub fn exposition(&self) -> Exposition {
        let mut out = Exposition::default();
        out.gauge("ballast_applying", "1 if plans are carried out, 0 if only reported.", flag(self.applies));
        out.gauge("ballast_cluster_reachable", "1 if the cluster answered the latest look.", flag(self.is_reachable));
        out.gauge(
            "ballast_state_readable",
            "1 if the newest journal can be read.",
            self.is_state_readable.map(f64::from),
        );
        out.gauge("ballast_run_active", "1 while this process drives a run.", flag(self.active_run.is_some()));
        if let Some(disks) = &self.disks {
            add_brokers(&mut out, &disks.brokers, self.expects_agents);
            add_disks(&mut out, disks);
        }
        add_forecast(&mut out, &self.until_full);
        self.traffic.iter().for_each(|survey| add_traffic(&mut out, survey));
        if let Some(Health(counts)) = &self.health {
            let series = labelled("kind", PROBLEMS, |problem| counts.get(&problem).copied().unwrap_or(0) as f64);
            out.gauges("ballast_unhealthy_partitions", "Partitions by their worst problem, at the last pass.", series);
        }
        if let Some(counts) = &self.pass_counts {
            let series = labelled("result", PASS_RESULTS, |result| counts.get(&result).copied().unwrap_or(0) as f64);
            out.counters("ballast_passes", "Passes since the process began.", series);
        }
        self.last_pass.iter().for_each(|pass| add_pass(&mut out, pass));
        self.active_run.iter().for_each(|run| add_active_run(&mut out, run));
        self.last_run.iter().for_each(|run| add_last_run(&mut out, run));
        let owed = |count: fn(&LastRun) -> usize| match &self.last_run {
            Some(run) => Some(count(run) as f64),
            None => (self.is_state_readable == Some(true)).then_some(0.0),
        };
        out.gauge("ballast_owed_settings", "Settings changed and not yet restored.", owed(|run| run.owed_settings));
        out.gauge("ballast_cuts_in_force", "Retention settings still lowered.", owed(|run| run.cuts_in_force));
        out
    }
}

fn add_brokers(out: &mut Exposition, brokers: &[Broker], expects_agents: bool) {
    let each = |is: fn(&Broker) -> bool| {
        brokers.iter().map(move |broker| (vec![("broker", broker.id.to_string())], f64::from(is(broker))))
    };
    out.gauges("ballast_broker_up", "1 if the broker is alive.", each(|broker| broker.alive));
    if expects_agents {
        let has_agent = |broker: &Broker| broker.disks.iter().any(|disk| disk.source == Some(DiskSource::Agent));
        out.gauges("ballast_broker_agent_up", "1 if the broker's agent gave its disks.", each(has_agent));
    }
}

fn add_disks(out: &mut Exposition, disks: &Disks) {
    let all = || disks.brokers.iter().flat_map(|broker| broker.disks.iter().map(move |disk| (broker, disk)));
    let each = |value: fn(&Disk) -> Option<f64>| {
        all().filter_map(move |(broker, disk)| {
            let labels = vec![("broker", broker.id.to_string()), ("log_dir", disk.log_dirs.first()?.to_string())];
            Some((labels, value(disk)?))
        })
    };
    out.gauges("ballast_disk_capacity_bytes", "The disk's size or quota.", each(|disk| bytes(disk.capacity_bytes?)));
    out.gauges("ballast_disk_used_bytes", "The capacity less what Kafka may write.", each(|it| bytes(it.used_bytes?)));
    out.gauges("ballast_disk_offline", "1 if its log dirs are offline.", each(|disk| flag(disk.is_offline())));
    out.gauge("ballast_disks_timestamp_seconds", "When the disks were last seen.", seconds(disks.seen_at));
}

fn add_forecast(out: &mut Exposition, UntilFull(disks): &UntilFull) {
    let series = disks.iter().map(|(disk, time)| {
        (vec![("broker", disk.broker.to_string()), ("log_dir", disk.log_dir.to_string())], time.as_secs_f64())
    });
    out.gauges("ballast_disk_until_full_seconds", "The time until it is full, as the last pass expected.", series);
}

fn add_traffic(out: &mut Exposition, survey: &TrafficSurvey) {
    let each = |flow: fn(&BrokerLoad) -> Option<Flow>| {
        let series =
            move |it: &BrokerLoad| Some((vec![("broker", it.broker.to_string())], flow(it)?.bytes_per_second.0 as f64));
        survey.brokers.iter().filter_map(series)
    };
    out.gauges(
        "ballast_broker_inbound_bytes_per_second",
        "What is written to its replicas.",
        each(|it| Some(it.inbound)),
    );
    out.gauges(
        "ballast_broker_outbound_bytes_per_second",
        "What it sends to consumers and followers.",
        each(|it| it.outbound),
    );
    // The port has no login, so topics are named only for those who ask for traffic.
    let busiest = survey.brokers.iter().filter(|_| survey.was_asked_for()).flat_map(|load| {
        load.busiest_partitions.iter().map(|it| {
            let (broker, partition) = (load.broker.to_string(), it.partition.to_string());
            (
                vec![("broker", broker), ("topic", it.topic.clone()), ("partition", partition)],
                it.bytes_per_second.0 as f64,
            )
        })
    });
    out.gauges("ballast_busiest_partition_bytes_per_second", "The traffic of each broker's three busiest.", busiest);
    let unknown = Some(survey.unknown_write_partitions as f64);
    out.gauge("ballast_traffic_unknown_partitions", "Partitions that the traffic leaves out.", unknown);
}

fn add_pass(out: &mut Exposition, last: &LastPass) {
    out.gauge("ballast_last_pass_timestamp_seconds", "When the last pass ended.", seconds(last.ended_at));
    let results = labelled("result", PASS_RESULTS, |result| f64::from(result == last.result));
    out.gauges("ballast_last_pass_result", "1 for how the last pass ended.", results);
    let holds = || last.pass.notes.iter().map(|note| note.hold);
    let series = labelled("hold", Hold::ALL.map(|it| (it, it.name())), |it| f64::from(holds().any(|hold| hold == it)));
    out.gauges("ballast_hold", "1 for each reason that the last pass had to stand back.", series);
    out.gauge(
        "ballast_needs_person",
        "1 if waiting will not end a hold, or an emergency or a repair was only reported.",
        flag(last.pass.needs_a_person()),
    );
    let waits = flag(last.pass.has_proposal());
    out.gauge("ballast_proposal_waiting", "1 if the last pass only reported a plan, for a person to apply.", waits);
}

fn add_active_run(out: &mut Exposition, ActiveRun { progress, advanced_at }: &ActiveRun) {
    let moves_left = progress.total_moves.saturating_sub(progress.ended_moves);
    out.gauge("ballast_run_copied_bytes", "What the active run has copied.", bytes(progress.copied));
    out.gauge("ballast_run_planned_bytes", "What it has to copy in all.", bytes(progress.total));
    out.gauge("ballast_run_moves_left", "Its moves that have not ended.", Some(moves_left as f64));
    out.gauge("ballast_run_progress_timestamp_seconds", "When it last got any further.", seconds(*advanced_at));
}

fn add_last_run(out: &mut Exposition, run: &LastRun) {
    let kind = match run.kind {
        Some(PlanKind::Rebalance) => "rebalance",
        Some(PlanKind::Repair) => "repair",
        Some(PlanKind::Trim) => "trim",
        _ => "other",
    };
    let result = match run.result {
        RunResult::Unfinished => "unfinished",
        RunResult::Done => "done",
        RunResult::Cancelled => "cancelled",
        RunResult::Failed => "failed",
    };
    let labels = vec![("kind", kind.to_owned()), ("result", result.to_owned())];
    let series = seconds(run.written_at).map(|time| (labels, time));
    out.gauges("ballast_last_run_timestamp_seconds", "When the newest run's journal last grew.", series);
}

/// One series for every case, so that none appears only once it has happened.
fn labelled<T>(
    label: &'static str,
    cases: impl IntoIterator<Item = (T, &'static str)>,
    value: impl Fn(T) -> f64,
) -> Vec<(Labels, f64)> {
    cases.into_iter().map(|(case, name)| (vec![(label, name.to_owned())], value(case))).collect()
}

fn flag(is: bool) -> Option<f64> {
    Some(f64::from(is))
}

fn bytes(bytes: Bytes) -> Option<f64> {
    Some(bytes.0 as f64)
}

fn seconds(time: Timestamp) -> Option<f64> {
    Some(time.as_second() as f64)
}
