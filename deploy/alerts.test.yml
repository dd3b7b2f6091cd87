# Cases for `promtool test rules`. Time starts at 0, and a series has one value a minute.
rule_files: [alerts.yml]
tests:
  - name: a disk alerts once it has stayed past 90%
    interval: 1m
    input_series:
      - {series: 'ballast_disk_used_bytes{broker="1", log_dir="/a"}', values: 89x10 92x20}
      - {series: 'ballast_disk_capacity_bytes{broker="1", log_dir="/a"}', values: 100x30}
    alert_rule_test:
      - {alertname: BallastDiskNearlyFull, eval_time: 13m, exp_alerts: []}
      - alertname: BallastDiskNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, broker: "1", log_dir: "/a"}
            exp_annotations:
              summary: "/a on broker 1 is 92% full. See `ballast status`."
  - name: a disk alerts once it has stayed under four hours from full, and a burst does not
    interval: 1m
    input_series:
      - {series: 'ballast_disk_until_full_seconds{broker="1", log_dir="/a"}', values: 18000x10 7200x30}
      - {series: 'ballast_disk_until_full_seconds{broker="2", log_dir="/a"}', values: 18000x20 600x10 stale}
    alert_rule_test:
      - {alertname: BallastDiskFillingFast, eval_time: 20m, exp_alerts: []}
      - alertname: BallastDiskFillingFast
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: critical, broker: "1", log_dir: "/a"}
            exp_annotations:
              summary: "/a on broker 1 will be full in 2h 0m 0s. See `ballast status`."
  - name: an agent alone can tell of a full disk
    interval: 1m
    input_series:
      - {series: 'ballast_agent_disk_used_bytes{log_dir="/a"}', values: 94x10 99x20}
      - {series: 'ballast_agent_disk_capacity_bytes{log_dir="/a"}', values: 100x30}
    alert_rule_test:
      - {alertname: BallastAgentDiskNearlyFull, eval_time: 10m, exp_alerts: []}
      - alertname: BallastAgentDiskNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, log_dir: "/a"}
            exp_annotations:
              summary: "/a is 99% full. Run `ballast-agent scan` there."
  - name: a long run is stuck only once it stops getting further
    interval: 1m
    input_series:
      - {series: 'ballast_run_progress_timestamp_seconds', values: 0+60x60 3600x60}
    alert_rule_test:
      - {alertname: BallastRunStuck, eval_time: 85m, exp_alerts: []}
      - alertname: BallastRunStuck
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A run has got no further for 30 minutes. The log says what it waits for; `ballast cancel` backs out."
  - name: a failed run alerts for an hour and a cancelled one never
    interval: 1m
    input_series:
      - {series: 'ballast_last_run_timestamp_seconds{kind="repair", result="failed"}', values: 0x90}
      - {series: 'ballast_last_run_timestamp_seconds{kind="trim", result="cancelled"}', values: 0x90}
    alert_rule_test:
      - alertname: BallastRunFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, kind: "repair", result: "failed"}
            exp_annotations:
              summary: "The last run ended with work undone. See `ballast history`."
      - {alertname: BallastRunFailed, eval_time: 70m, exp_alerts: []}
  - name: failed passes alert until the next one gets to work
    interval: 1m
    input_series:
      - {series: 'ballast_last_pass_result{result="failed"}', values: 1x60}
      - {series: 'ballast_run_active', values: 0x30 1x30}
    alert_rule_test:
      - {alertname: BallastPassesFailing, eval_time: 10m, exp_alerts: []}
      - alertname: BallastPassesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, result: "failed"}
            exp_annotations:
              summary: "Passes have failed for 15 minutes. The log says why."
      - {alertname: BallastPassesFailing, eval_time: 50m, exp_alerts: []}
  - name: passes have not stopped while a run goes on
    interval: 1m
    input_series:
      - {series: 'ballast_last_pass_timestamp_seconds', values: 0x150}
      - {series: 'ballast_run_active', values: 1x100 0x50}
    alert_rule_test:
      - {alertname: BallastPassesStopped, eval_time: 100m, exp_alerts: []}
      - alertname: BallastPassesStopped
        eval_time: 120m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No passes are being made. Check ballast.service or ballast-run.timer."
  - name: passes have stopped if the first never ends
    interval: 1m
    input_series:
      - {series: 'ballast_run_active', values: 0x30}
    alert_rule_test:
      - {alertname: BallastPassesStopped, eval_time: 10m, exp_alerts: []}
      - alertname: BallastPassesStopped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No passes are being made. Check ballast.service or ballast-run.timer."
  - name: passes have stopped if nothing is scraped
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: BallastPassesStopped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No passes are being made. Check ballast.service or ballast-run.timer."
  - name: a hold that needs a person alerts
    interval: 1m
    input_series:
      - {series: 'ballast_needs_person', values: 0x20 1x20}
    alert_rule_test:
      - {alertname: BallastNeedsAPerson, eval_time: 25m, exp_alerts: []}
      - alertname: BallastNeedsAPerson
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Ballast is standing back, or may only report an emergency or a repair. Waiting will not help. See `ballast history`."
  - name: an agent is missed only on a live broker
    interval: 1m
    input_series:
      - {series: 'ballast_broker_agent_up{broker="1"}', values: 0x30}
      - {series: 'ballast_broker_up{broker="1"}', values: 1x30}
      - {series: 'ballast_broker_agent_up{broker="2"}', values: 0x30}
      - {series: 'ballast_broker_up{broker="2"}', values: 0x30}
      - {series: 'ballast_broker_agent_up{broker="3"}', values: 1x30}
      - {series: 'ballast_broker_up{broker="3"}', values: 1x30}
    alert_rule_test:
      - {alertname: BallastAgentMissing, eval_time: 10m, exp_alerts: []}
      - alertname: BallastAgentMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, broker: "1"}
            exp_annotations:
              summary: "The agent of broker 1 does not answer. Check ballast-agent.service there."
  - name: a cut alerts once no run is getting further
    interval: 1m
    input_series:
      - {series: 'ballast_cuts_in_force', values: 1x90 0x10}
      - {series: 'ballast_run_progress_timestamp_seconds', values: 0+60x60 stale}
    alert_rule_test:
      - {alertname: BallastCutStillInForce, eval_time: 60m, exp_alerts: []}
      - alertname: BallastCutStillInForce
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Retention is still lowered, and Kafka goes on deleting records. `ballast status` says how to restore it."
      - {alertname: BallastCutStillInForce, eval_time: 95m, exp_alerts: []}
