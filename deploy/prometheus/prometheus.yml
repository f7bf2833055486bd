global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts expect this job's name. /metrics needs no token.
  - job_name: ri-stream
    static_configs:
      - targets: ["ri-stream:9464"]
