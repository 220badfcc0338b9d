rule_files: [../../deploy/rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'telemend_alarm{entity="web"}', values: 0 0 1 0 0 0 0}
    alert_rule_test:
      - {alertname: TelemendAnomaly, eval_time: 1m, exp_alerts: []}
      - alertname: TelemendAnomaly
        eval_time: 2m
        exp_alerts:
          - exp_labels: {entity: web, severity: warning}
            exp_annotations: {summary: web is behaving unusually}
      - {alertname: TelemendAnomaly, eval_time: 6m, exp_alerts: []}
