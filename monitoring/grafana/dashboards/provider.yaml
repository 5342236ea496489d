apiVersion: 1
providers:
  - {name: livetee, type: file, options: {path: /etc/grafana/provisioning/dashboards}}
