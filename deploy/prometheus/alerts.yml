# Each alert has an entry, under its name, in docs/runbook.md.
groups:
  - name: ri-stream
    rules:
      - alert: RiStreamDown
        expr: up{job="ri-stream"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer.

      - alert: RiStreamSourceDown
        expr: ri_stream_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The daemon cannot read its source.

      - alert: RiStreamStalled
        expr: |
          time() - ri_stream_loop_last_turn_timestamp_seconds > 300
          or (
            time() - ri_stream_commit_last_success_timestamp_seconds > 300
            and sum without (partition) (ri_stream_lag_records) > 0
            and ri_stream_source_up == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The daemon commits nothing, though it should.

      - alert: RiStreamLagging
        expr: |
          sum without (partition) (ri_stream_lag_records) > 10000
          and sum without (partition) (deriv(ri_stream_lag_records[15m])) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The daemon is behind, and is not catching up.

      - alert: RiStreamRejecting
        expr: |
          sum without (reason) (rate(ri_stream_rejects_total[15m]))
          > 0.01 * rate(ri_stream_samples_total[15m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than one record in a hundred is rejected.

      - alert: RiStreamSnapshotStale
        expr: |
          time() - ri_stream_snapshot_current_timestamp_seconds
          > 3 * (ri_stream_snapshot_interval_seconds > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest snapshot lacks text that is three intervals old.

      - alert: RiStreamSnapshotFailing
        expr: sum without (cause) (increase(ri_stream_snapshot_failures_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A snapshot, or its evaluation, has failed.

      - alert: RiStreamBackupStale
        expr: |
          time() - ri_stream_backup_current_timestamp_seconds
          > 3 * (ri_stream_backup_interval_seconds > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest backup lacks commits that are three intervals old.

      - alert: RiStreamQualityFalling
        expr: |
          ri_stream_evaluation_score
          < quantile_over_time(0.5, ri_stream_evaluation_score[7d]) - 0.05
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The score on {{ $labels.name }} is 0.05 below the week's median."

      - alert: RiStreamDiskFilling
        expr: |
          ri_stream_disk_free_bytes < 0.1 * ri_stream_disk_size_bytes
          or (
            ri_stream_disk_free_bytes < 0.4 * ri_stream_disk_size_bytes
            and predict_linear(ri_stream_disk_free_bytes[6h], 86400) < 0
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The index's disk is nine tenths full, or will be full within a day.
