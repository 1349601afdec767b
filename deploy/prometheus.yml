global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: homefeed
    authorization:
      credentials_file: /run/secrets/metrics_key
    # Each name resolves to every container of its service.
    dns_sd_configs:
      - {names: [server, worker, ranker], type: A, port: 9464}
