global: {scrape_interval: 10s, evaluation_interval: 10s}
rule_files: [rules.yml]
scrape_configs:
  - job_name: livetee
    authorization: {credentials_file: /run/secrets/token}
    static_configs: [{targets: ["app:8000"]}]
