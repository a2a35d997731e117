# Scrapes hwtallyd on every node. VictoriaMetrics takes this file too, with
# -promscrape.config=FILE -promscrape.config.strictParse=false.
# Scrape a node or let it push, never both: the two count from different starts under one name.
rule_files: [rules.yml]

# For "hwtally push", together with the flag --web.enable-remote-write-receiver.
storage:
  tsdb:
    out_of_order_time_window: 24h

scrape_configs:
  - job_name: hwtally
    scrape_interval: 15s
    # The nodes' [http] read_token_file. Add "scheme: https" where they have a tls_cert.
    authorization:
      credentials_file: hwtally-read-token
    file_sd_configs:
      - files: [nodes.yml]
    # The host alone, as push has it.
    relabel_configs:
      - source_labels: [__address__]
        regex: '(.+):\d+'
        target_label: instance
