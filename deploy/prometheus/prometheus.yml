global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: slicing-xapp
    dns_sd_configs:
      - {names: [xapps], type: A, port: 8080, refresh_interval: 5s}
