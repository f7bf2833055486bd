# promtool test rules deploy/prometheus/alerts.test.yml
# In each test, the daemon `ill` must raise the alert and the others must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart is not an outage
    interval: 1m
    input_series:
      - {series: 'up{job="ri-stream", instance="ill"}', values: 1 0x10}
      - {series: 'up{job="ri-stream", instance="restarted"}', values: 1 1 1 1 0 0 1}
      - {series: 'up{job="other", instance="other"}', values: 0x10}
    alert_rule_test:
      - alertname: RiStreamDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: ri-stream, instance: ill}
            exp_annotations: {summary: The daemon does not answer.}

  - name: a broker's short absence is not an outage
    interval: 1m
    input_series:
      - {series: 'ri_stream_source_up{instance="ill"}', values: 0x10}
      - {series: 'ri_stream_source_up{instance="brief"}', values: 1x7 0 0 0}
    alert_rule_test:
      - alertname: RiStreamSourceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations: {summary: The daemon cannot read its source.}

  - name: a quiet topic is not a stall
    interval: 1m
    input_series:
      - {series: 'ri_stream_loop_last_turn_timestamp_seconds{instance="stuck"}', values: 0x20}
      - {series: 'ri_stream_loop_last_turn_timestamp_seconds{instance="ill"}', values: 0+60x20}
      - {series: 'ri_stream_commit_last_success_timestamp_seconds{instance="ill"}', values: 0x20}
      - {series: 'ri_stream_lag_records{instance="ill", partition="0"}', values: 7x20}
      - {series: 'ri_stream_source_up{instance="ill"}', values: 1x20}
      - {series: 'ri_stream_commit_last_success_timestamp_seconds{instance="quiet"}', values: 0x20}
      - {series: 'ri_stream_lag_records{instance="quiet", partition="0"}', values: 0x20}
      - {series: 'ri_stream_source_up{instance="quiet"}', values: 1x20}
      - {series: 'ri_stream_commit_last_success_timestamp_seconds{instance="busy"}', values: 0+60x20}
      - {series: 'ri_stream_lag_records{instance="busy", partition="0"}', values: 7x20}
      - {series: 'ri_stream_source_up{instance="busy"}', values: 1x20}
    alert_rule_test:
      - alertname: RiStreamStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations: {summary: "The daemon commits nothing, though it should."}
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: "The daemon commits nothing, though it should."}

  - name: a backlog that shrinks is not lagging
    interval: 1m
    input_series:
      - {series: 'ri_stream_lag_records{instance="ill", partition="0"}', values: 6000+10x30}
      - {series: 'ri_stream_lag_records{instance="ill", partition="1"}', values: 6000+10x30}
      - {series: 'ri_stream_lag_records{instance="catching-up", partition="0"}', values: 90000-99x30}
      - {series: 'ri_stream_lag_records{instance="near", partition="0"}', values: 0+10x30}
    alert_rule_test:
      - alertname: RiStreamLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: "The daemon is behind, and is not catching up."}

  - name: rare rejects are no alert
    interval: 1m
    input_series:
      - {series: 'ri_stream_rejects_total{instance="ill", reason="json"}', values: 0+20x20}
      - {series: 'ri_stream_samples_total{instance="ill"}', values: 0+1000x20}
      - {series: 'ri_stream_rejects_total{instance="rare", reason="json"}', values: 0+1x20}
      - {series: 'ri_stream_samples_total{instance="rare"}', values: 0+1000x20}
      - {series: 'ri_stream_rejects_total{instance="quiet", reason="json"}', values: 5x20}
      - {series: 'ri_stream_samples_total{instance="quiet"}', values: 9x20}
    alert_rule_test:
      - alertname: RiStreamRejecting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: More than one record in a hundred is rejected.}

  - name: a shard needs no snapshot
    interval: 1m
    input_series:
      - {series: 'ri_stream_snapshot_current_timestamp_seconds{instance="ill"}', values: 0x60}
      - {series: 'ri_stream_snapshot_interval_seconds{instance="ill"}', values: 600x60}
      - {series: 'ri_stream_snapshot_current_timestamp_seconds{instance="well"}', values: 0+55x60}
      - {series: 'ri_stream_snapshot_interval_seconds{instance="well"}', values: 600x60}
      - {series: 'ri_stream_snapshot_current_timestamp_seconds{instance="shard"}', values: 0x60}
      - {series: 'ri_stream_snapshot_interval_seconds{instance="shard"}', values: 0x60}
    alert_rule_test:
      - alertname: RiStreamSnapshotStale
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: The newest snapshot lacks text that is three intervals old.}

  - name: an old failure is forgotten
    interval: 1m
    input_series:
      - {series: 'ri_stream_snapshot_failures_total{instance="ill", cause="killed"}', values: 0x50 1x10}
      - {series: 'ri_stream_snapshot_failures_total{instance="mended", cause="error"}', values: 0 1x60}
    alert_rule_test:
      - alertname: RiStreamSnapshotFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: "A snapshot, or its evaluation, has failed."}

  - name: backups that are off, or more frequent than scrapes, are not stale
    interval: 1m
    input_series:
      - {series: 'ri_stream_backup_current_timestamp_seconds{instance="ill"}', values: 0x60}
      - {series: 'ri_stream_backup_interval_seconds{instance="ill"}', values: 600x60}
      - {series: 'ri_stream_backup_current_timestamp_seconds{instance="off"}', values: 0x60}
      - {series: 'ri_stream_backup_interval_seconds{instance="off"}', values: 0x60}
      - {series: 'ri_stream_backup_current_timestamp_seconds{instance="shard"}', values: -30+60x60}
      - {series: 'ri_stream_backup_interval_seconds{instance="shard"}', values: 5x60}
    alert_rule_test:
      - alertname: RiStreamBackupStale
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: The newest backup lacks commits that are three intervals old.}

  - name: one failed full backup is not enough
    interval: 1m
    input_series:
      - {series: 'ri_stream_full_backup_failures_total{instance="ill", cause="error"}', values: 0+1x10}
      - {series: 'ri_stream_full_backup_failures_total{instance="once", cause="error"}', values: 0 1x9}
    alert_rule_test:
      - alertname: RiStreamFullBackupFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: A shard's full backup keeps failing, so its increments pile up.

  - name: a shard in trouble is named, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'ri_stream_shard_problem{shard="0/2", problem="duplicate"}', values: 0 1x9}
      - {series: 'ri_stream_shard_problem{shard="0/2", problem="late"}', values: 0x10}
      - {series: 'ri_stream_shard_problem{shard="1/2", problem="late"}', values: 0x4 1 0x4}
    alert_rule_test:
      - alertname: RiStreamShardProblem
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, shard: 0/2, problem: duplicate}
            exp_annotations: {summary: The merger reports shard 0/2 as duplicate.}

  - name: a score that wavers or rises is not falling
    interval: 1m
    input_series:
      - {series: 'ri_stream_evaluation_score{instance="ill", name="men"}', values: NaN 0.7x300 0.6x90}
      - {series: 'ri_stream_evaluation_score{instance="wavers", name="men"}', values: 0.7x300 0.68x90}
      - {series: 'ri_stream_evaluation_score{instance="rises", name="men"}', values: 0.3+0.001x390}
    alert_rule_test:
      - alertname: RiStreamQualityFalling
        eval_time: 380m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, name: men}
            exp_annotations: {summary: The score on men is 0.05 below the week's median.}

  - name: a disk that is roomy or level is not filling
    interval: 1m
    input_series:
      - {series: 'ri_stream_disk_free_bytes{instance="full"}', values: 500x60}
      - {series: 'ri_stream_disk_size_bytes{instance="full"}', values: 10000x60}
      - {series: 'ri_stream_disk_free_bytes{instance="ill"}', values: 3000-5x60}
      - {series: 'ri_stream_disk_size_bytes{instance="ill"}', values: 10000x60}
      - {series: 'ri_stream_disk_free_bytes{instance="level"}', values: 3000x60}
      - {series: 'ri_stream_disk_size_bytes{instance="level"}', values: 10000x60}
      - {series: 'ri_stream_disk_free_bytes{instance="roomy"}', values: 9000-10x60}
      - {series: 'ri_stream_disk_size_bytes{instance="roomy"}', values: 10000x60}
    alert_rule_test:
      - alertname: RiStreamDiskFilling
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations: &disk
              summary: The index's disk is nine tenths full, or will be full within a day.
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: *disk

  - name: the lag of several topics is added up
    interval: 1m
    input_series:
      - {series: 'ri_stream_lag_records{instance="ill", topic="a", partition="0"}', values: 6000x40}
      - {series: 'ri_stream_lag_records{instance="ill", topic="b", partition="0"}', values: 6000x40}
    alert_rule_test:
      - alertname: RiStreamLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: "The daemon is behind, and is not catching up."}

  - name: a file that is soon corrected raises nothing
    interval: 1m
    input_series:
      - {series: 'ri_stream_files_set_aside{instance="ill"}', values: 0 1x10}
      - {series: 'ri_stream_files_set_aside{instance="corrected"}', values: 0 1 1 0x8}
    alert_rule_test:
      - alertname: RiStreamFileSetAside
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: "A file is set aside, and its new text is not being read."}

  - name: a jump outlasts the next snapshot, and ends on a quiet source
    interval: 10m
    input_series:
      - {series: 'ri_stream_snapshot_movement_cosine{instance="ill"}', values: 1x6 0.7 0.99 0.99}
      - {series: 'ri_stream_snapshot_newest_timestamp_seconds{instance="ill"}', values: 0+600x9}
      - {series: 'ri_stream_snapshot_movement_cosine{instance="steady"}', values: 0.96x9}
      - {series: 'ri_stream_snapshot_newest_timestamp_seconds{instance="steady"}', values: 0+600x9}
      - {series: 'ri_stream_snapshot_movement_cosine{instance="first"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'ri_stream_snapshot_newest_timestamp_seconds{instance="first"}', values: 4000x9}
      - {series: 'ri_stream_snapshot_movement_cosine{instance="quiet"}', values: 0.7x9}
      - {series: 'ri_stream_snapshot_newest_timestamp_seconds{instance="quiet"}', values: 0x9}
    alert_rule_test:
      - alertname: RiStreamVectorsJumped
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: The vectors moved far in one snapshot, so stored ones may be out of date.

  - name: a new space is news for three hours
    interval: 1m
    input_series:
      - {series: 'ri_stream_snapshot_new_space_timestamp_seconds{instance="ill"}', values: 0 60x300}
      - {series: 'ri_stream_snapshot_new_space_timestamp_seconds{instance="never"}', values: 0x300}
    alert_rule_test:
      - alertname: RiStreamNewSpace
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations:
              summary: A snapshot began a new space, so stored vectors no longer match.
      - alertname: RiStreamNewSpace
        eval_time: 190m

  - name: either destination can be stale, unless it is off
    interval: 1m
    input_series:
      - {series: 'ri_stream_publish_topic_current_timestamp_seconds{instance="ill"}', values: 0x60}
      - {series: 'ri_stream_publish_topic_interval_seconds{instance="ill"}', values: 600x60}
      - {series: 'ri_stream_publish_to_current_timestamp_seconds{instance="bucket"}', values: 0x60}
      - {series: 'ri_stream_publish_to_interval_seconds{instance="bucket"}', values: 600x60}
      - {series: 'ri_stream_publish_to_current_timestamp_seconds{instance="off"}', values: 0x60}
      - {series: 'ri_stream_publish_to_interval_seconds{instance="off"}', values: 0x60}
      - {series: 'ri_stream_publish_to_current_timestamp_seconds{instance="well"}', values: 0+60x60}
      - {series: 'ri_stream_publish_to_interval_seconds{instance="well"}', values: 600x60}
    alert_rule_test:
      - alertname: RiStreamPublishingStale
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: &publishing
              summary: A topic or the bucket has been out of date for three intervals.
          - exp_labels: {severity: warning, instance: bucket}
            exp_annotations: *publishing

  - name: an alert that waits is reported, and an empty outbox is not
    interval: 1m
    input_series:
      - series: 'ri_stream_alerts_oldest_waiting_timestamp_seconds{instance="ill", destination="webhook"}'
        values: 60x10
      - series: 'ri_stream_alerts_oldest_waiting_timestamp_seconds{instance="ill", destination="topic"}'
        values: 0x10
      - {series: 'ri_stream_stories_restarts_total{instance="ill"}', values: 0+1x10}
      - {series: 'ri_stream_stories_restarts_total{instance="once"}', values: 0x5 1x4}
    alert_rule_test:
      - alertname: RiStreamAlertsUndelivered
        eval_time: 5m
      - alertname: RiStreamAlertsUndelivered
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, destination: webhook}
            exp_annotations:
              summary: A story's alert has waited five minutes for its topic or webhook.
      - alertname: RiStreamStoriesFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: The stories process keeps failing, so no alerts are sent.

  - name: a quiet daemon's old snapshot is not a failed merge
    interval: 1m
    input_series:
      - {series: 'ri_stream_snapshot_newest_timestamp_seconds{instance="ill"}', values: 0x300}
      - {series: 'ri_stream_snapshot_newest_timestamp_seconds{instance="fed"}', values: 0+60x300}
      - {series: 'ri_stream_snapshot_newest_timestamp_seconds{instance="quiet"}', values: 0x300}
      - {series: 'ri_stream_snapshot_interval_seconds{instance="quiet"}', values: 600x300}
    alert_rule_test:
      - alertname: RiStreamServedSnapshotOld
        eval_time: 250m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: The server has had no new snapshot for hours.}

  - name: one doubtful truncate or delete is enough, and one bad record is not
    interval: 1m
    input_series:
      - {series: 'ri_stream_rejects_total{instance="ill", reason="truncate"}', values: 0 0 1x5}
      - {series: 'ri_stream_rejects_total{instance="ill", reason="unmatched_delete"}', values: 0 0 1x5}
      - {series: 'ri_stream_rejects_total{instance="other", reason="json"}', values: 0 0 1x5}
      - {series: 'ri_stream_rejects_total{instance="long ago", reason="truncate"}', values: 1x7}
    alert_rule_test:
      - alertname: RiStreamTableTruncated
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill, reason: truncate}
            exp_annotations:
              summary: Rows were deleted from the source's table, and the index may still hold them.
          - exp_labels: {severity: critical, instance: ill, reason: unmatched_delete}
            exp_annotations:
              summary: Rows were deleted from the source's table, and the index may still hold them.
