apiVersion: 1
providers:
  - name: ri-stream
    type: file
    options:
      path: /etc/grafana/dashboards
