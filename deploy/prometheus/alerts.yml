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
            and sum without (topic, partition) (ri_stream_lag_records) > 0
            and ri_stream_source_up == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The daemon commits nothing, though it should.

      - alert: RiStreamLagging
        expr: |
          sum without (topic, partition) (ri_stream_lag_records) > 10000
          and sum without (topic, partition) (deriv(ri_stream_lag_records[15m])) >= 0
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

      - alert: RiStreamTableTruncated
        expr: increase(ri_stream_rejects_total{reason=~"truncate|unmatched_delete"}[3h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Rows were deleted from the source's table, and the index may still hold them.

      - alert: RiStreamFileSetAside
        expr: ri_stream_files_set_aside > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A file is set aside, and its new text is not being read.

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

      - alert: RiStreamVectorsJumped
        expr: |
          min_over_time(ri_stream_snapshot_movement_cosine[1h]) < 0.9
          and time() - ri_stream_snapshot_newest_timestamp_seconds < 3600
        labels: {severity: warning}
        annotations:
          summary: The vectors moved far in one snapshot, so stored ones may be out of date.

      - alert: RiStreamNewSpace
        expr: |
          time() - (ri_stream_snapshot_new_space_timestamp_seconds > 0) < 3 * 3600
        labels: {severity: critical}
        annotations:
          summary: A snapshot began a new space, so stored vectors no longer match.

      - alert: RiStreamPublishingStale
        expr: |
          time() - ri_stream_publish_topic_current_timestamp_seconds
          > 3 * (ri_stream_publish_topic_interval_seconds > 0)
          or
          time() - ri_stream_publish_to_current_timestamp_seconds
          > 3 * (ri_stream_publish_to_interval_seconds > 0)
          or
          time() - ri_stream_publish_documents_current_timestamp_seconds
          > 3 * (ri_stream_publish_documents_interval_seconds > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A topic or the bucket has been out of date for three intervals.

      - alert: RiStreamAlertsUndelivered
        expr: time() - (ri_stream_alerts_oldest_waiting_timestamp_seconds > 0) > 300
        labels: {severity: warning}
        annotations:
          summary: A story's alert has waited five minutes for its topic or webhook.

      - alert: RiStreamStoriesFailing
        expr: increase(ri_stream_stories_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The stories process keeps failing, so no alerts are sent.

      # Only a daemon has an interval, so this is for `serve`.
      - alert: RiStreamServedSnapshotOld
        expr: |
          time() - ri_stream_snapshot_newest_timestamp_seconds > 3 * 3600
          unless ri_stream_snapshot_interval_seconds
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The server has had no new snapshot for hours.

      # A shard's interval may be shorter than the time between two scrapes.
      - alert: RiStreamBackupStale
        expr: |
          time() - ri_stream_backup_current_timestamp_seconds
          > clamp_min(3 * (ri_stream_backup_interval_seconds > 0), 120)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest backup lacks commits that are three intervals old.

      - alert: RiStreamFullBackupFailing
        expr: sum without (cause) (increase(ri_stream_full_backup_failures_total[3h])) > 2
        labels: {severity: warning}
        annotations:
          summary: A shard's full backup keeps failing, so its increments pile up.

      - alert: RiStreamShardProblem
        expr: ri_stream_shard_problem == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The merger reports shard {{ $labels.shard }} as {{ $labels.problem }}."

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
