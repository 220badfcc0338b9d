# Example rules for `telemend watch --listen`, scraped as the job "telemend".
groups:
  - name: telemend
    rules:
      # An alternative to --alertmanager. It cannot see incidents that come and go between two scrapes.
      - alert: TelemendAnomaly
        expr: max_over_time(telemend_alarm[2m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.entity }} is behaving unusually"
      - alert: TelemendDown
        expr: up{job="telemend"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The watcher at {{ $labels.instance }} does not answer"
      - alert: TelemendSourceDown
        expr: telemend_source_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The watcher at {{ $labels.instance }} cannot query its source"
      - alert: TelemendNoData
        expr: time() - telemend_last_rows_timestamp_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: "The watcher at {{ $labels.instance }} has had no rows for 15 minutes"
      - alert: TelemendCannotDeliver
        expr: telemend_alerts_undelivered > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Incidents are waiting at {{ $labels.instance }} for Alertmanager"
      - alert: TelemendCannotSaveOrRefit
        expr: increase(telemend_write_errors_total[30m]) > 0 or increase(telemend_refit_errors_total[30m]) > 1
        labels: {severity: warning}
        annotations:
          summary: "The watcher at {{ $labels.instance }} fails to write its checkpoint or to refit; see its log"
