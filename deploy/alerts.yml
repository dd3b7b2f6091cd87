# Prometheus alert rules for Ballast. docs/reference/metrics.md explains them.
groups:
  - name: ballast
    rules:
      - alert: BallastDiskNearlyFull
        expr: ballast_disk_used_bytes / ballast_disk_capacity_bytes > 0.9
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.log_dir }} on broker {{ $labels.broker }} is {{ $value | humanizePercentage }} full. See `ballast status`."

      # Below emergency-within, so that passes get their chance first. A short burst of writes does not outlast the wait.
      - alert: BallastDiskFillingFast
        expr: ballast_disk_until_full_seconds < 4 * 60 * 60
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.log_dir }} on broker {{ $labels.broker }} will be full in {{ $value | humanizeDuration }}. See `ballast status`."

      # The agent's own figure, which still comes when the whole cluster is down.
      - alert: BallastAgentDiskNearlyFull
        expr: ballast_agent_disk_used_bytes / ballast_agent_disk_capacity_bytes > 0.95
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.log_dir }} is {{ $value | humanizePercentage }} full. Run `ballast-agent scan` there."

      - alert: BallastRunStuck
        expr: time() - ballast_run_progress_timestamp_seconds > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: "A run has got no further for 30 minutes. The log says what it waits for; `ballast cancel` backs out."

      - alert: BallastRunFailed
        expr: time() - ballast_last_run_timestamp_seconds{result="failed"} < 60 * 60
        labels: {severity: warning}
        annotations:
          summary: "The last run ended with work undone. See `ballast history`."

      - alert: BallastPassesFailing
        expr: ballast_last_pass_result{result="failed"} == 1 unless ignoring (result) ballast_run_active == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Passes have failed for 15 minutes. The log says why."

      # Raise the hour if passes are further apart than 30 minutes.
      - alert: BallastPassesStopped
        expr: >-
          (time() - ballast_last_pass_timestamp_seconds > 60 * 60 unless ballast_run_active == 1)
          or (ballast_run_active == 0 unless ballast_last_pass_timestamp_seconds)
          or absent(ballast_run_active)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No passes are being made. Check ballast.service or ballast-run.timer."

      - alert: BallastNeedsAPerson
        expr: ballast_needs_person == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Ballast is standing back, or may only report an emergency or a repair. Waiting will not help. See `ballast history`."

      # Set agents to off where there are none.
      - alert: BallastAgentMissing
        expr: ballast_broker_agent_up == 0 and ballast_broker_up == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent of broker {{ $labels.broker }} does not answer. Check ballast-agent.service there."

      # A cut that a run is watching may last as long as its moves. One that outlasts them, or its run, must not.
      - alert: BallastCutStillInForce
        expr: >-
          ballast_cuts_in_force > 0
          unless time() - ballast_run_progress_timestamp_seconds < 20 * 60
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Retention is still lowered, and Kafka goes on deleting records. `ballast status` says how to restore it."
