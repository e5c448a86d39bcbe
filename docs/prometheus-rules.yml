---
# Alert rules for the metrics of hermes_alerts. Add this file to rule_files in your prometheus.yml.
groups:
  - name: hermes
    rules:
      - alert: HermesMetricsGone
        expr: max_over_time(hermes_check_timestamp_seconds[1d]) unless hermes_check_timestamp_seconds
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} no longer serves the metrics of its agent. The host may be down."
      - alert: HermesCheckStopped
        expr: time() - hermes_check_timestamp_seconds > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The health check on {{ $labels.instance }} has stopped, so its other metrics are stale."
      - alert: HermesFailure
        expr: hermes_findings{severity="fail"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.id }} fails on {{ $labels.instance }}. Run: hermes-host status HOST"
      - alert: HermesWarning
        expr: hermes_findings{id=~"model.fallback|login.lost|brain.stale|database.growing|alert.undelivered|spend.capped|backup.partial"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.id }} on {{ $labels.instance }}. Run: hermes-host status HOST"
      - alert: HermesJobFailed
        expr: hermes_job_last_run_ok == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The last run of the job {{ $labels.name }} on {{ $labels.instance }} has failed."
      - alert: HermesNearItsCap
        expr: hermes_spend_usd / hermes_spend_cap_usd >= 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has spent {{ $value | humanizePercentage }} of its {{ $labels.period }} cap."
