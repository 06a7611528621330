# Every key of a pipeline file, for test_schema.py. It is parsed, and never run.
name: every_key
tags: [daily]
vars: {least: 1}
sources:
  table: {table: raw.t, mode: full, identifier: [id]}
  files:
    files: in/*.csv
    columns: {id: long}
    on_error: quarantine
    on_rewrite: replace
    on_delete: keep
    encoding: UTF-8
    separator: tab
    header_line: 2
    decimal: comma
    date_order: dmy
    null_values: [n/a, "NULL"]
    as_is: true
  within:
    kafka:
      brokers: [127.0.0.1:1]
      topic: events
      format: avro
      columns: {id: long}
      on_error: fail
      properties: {client.id: floeline}
      schema_registry: http://127.0.0.1:1
      start: latest
      commit_every: 10s
      commit_bytes: 64MB
      max_record_bytes: 1MB
  beside:
    kafka: {brokers: 127.0.0.1:1, topic: others}
    properties: {client.id: floeline}
    schema_registry: http://127.0.0.1:1
    start: earliest
    commit_every: ${EVERY:-1s}
    commit_bytes: 64MB
    max_record_bytes: 1MB
targets:
  - table: a.first
    sql: FROM files
    identifier: id
    write: upsert
    sequence_by: at
    on_update: patch
    keep_tombstones: 7d
    on_schema_change: ignore
    max_quarantine: 10%
    staging: none
    partition_by: ["day(at)"]
    sort_by: [id desc]
    stats_columns: [id]
    properties: {write.target-file-size-bytes: 1000000}
    format_version: 3
    maintenance:
      {only: [manifests], top: 10, manifest_per_partition: true, stats_columns: [id], expire_older_than: 5d, interval: 1m}
    audits:
      - {name: present, not_null: [id], on_fail: warn, rows: changed}
      - unique: [id]
      - accepted_values: {column: id, values: [1, 2]}
      - check: id > 0
      - row_count: {min: 1, max: 10, max_drop: 10%}
      - freshness: {column: at, max_age: 2h}
      - references: {columns: [id], table: table, to: [id]}
      - sql: FROM target WHERE false
    sinks:
      - kafka:
          brokers: 127.0.0.1:1
          topic: out
          format: debezium
          properties: {acks: all}
          partitions: 3
          position_topic: positions
          name: topic
          columns: [id]
          start: now
          chunk_rows: 1000
      - opensearch:
          url: http://127.0.0.1:1
          index: first
          auth: {username: user, password: "${PASSWORD:-none}"}
          ca_bundle: ca.pem
          mapping: {dynamic: false}
          settings: {number_of_shards: 1}
          parallel_requests: 2
          position_index: positions
          on_error: skip
          name: index
          columns: [id]
          start: beginning
          chunk_rows: 1000
      - opensearch: {url: "http://127.0.0.1:1", index: second, auth: {api_key: none}}
      - opensearch: {url: "http://127.0.0.1:1", index: third, auth: {sigv4: {region: eu-west-1, profile: search}}}
  - table: a.second
    sql_file: query.sql
    maintenance: true
  - {table: a.third, python: "scoring:score", version: 2}
  - {table: a.fourth, cpp: score}
  - {table: a.fifth, sql: FROM files, identifier: id, write: history, track: [at]}
spark:
  conf: {spark.master: "local[2]"}
  scratch: s3://bucket/scratch
  task_memory: 1GB
  rows_per_task: 1000000
tests:
  - name: several runs
    steps:
      - given: {files: {file: rows.csv, columns: {id: long}}, table: {rows: [{id: 1}]}}
        expect: {a.first: [{id: 1}]}
      - given: {files: rows.csv}
        expect_audit_failure: present
  - {name: one run, given: {table: [{id: 1}]}, expect: {a.first: []}}
  - {name: a failure, given: {table: [{id: 1}]}, expect_audit_failure: present}
