# For Compose and Kubernetes alike: the services have the same names in both.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: harvester
    static_configs:
      - targets: ["serve:8180"]
