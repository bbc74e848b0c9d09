apiVersion: 1
providers:
  - name: harvester
    type: file
    options:
      path: /etc/grafana/dashboards
