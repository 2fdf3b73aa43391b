# Prometheus alert rules. Tune the thresholds of lag and latency to your traffic.
groups:
  - name: feedrank
    rules:
      - alert: FeedrankNoWorkerReady
        expr: max by (job) (feedrank_ready) == 0 or absent(feedrank_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is taking requests.
      - alert: FeedrankStoreDown
        expr: min by (job) (feedrank_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis is away, full or read-only, so requests are held or degraded.
      - alert: FeedrankStoreEmptied
        expr: max by (job) (max_over_time(feedrank_store_emptied_at_seconds[1h]) > 0) > time() - 3600
        labels: {severity: critical}
        annotations:
          summary: Redis lost its data within the last hour.
      - alert: FeedrankWorkerStalled
        expr: max by (job) (feedrank_stalled_seconds) > 45
        labels: {severity: warning}
        annotations:
          summary: A worker has lag and makes no progress. Its watchdog will end it.
      - alert: FeedrankRequestLag
        expr: sum by (job) (feedrank_lag{topic="candidates"}) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests are piling up.
      - alert: FeedrankStateLag
        expr: sum by (job) (feedrank_lag{topic!="candidates"}) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Items or events are behind, so slates use old fields and history.
      - alert: FeedrankSlowAnswers
        expr: histogram_quantile(0.99, sum by (job, le) (rate(feedrank_answer_seconds_bucket[5m]))) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one batch in a hundred is answered after 200 ms.
      - alert: FeedrankRefusals
        expr: sum by (job) (rate(feedrank_refused_total[5m]))
          > 0.01 * sum by (job) (rate(feedrank_batch_size_sum[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of messages are refused. See feedrank dead-letters list.
      - alert: FeedrankInternalErrors
        expr: sum by (job) (increase(feedrank_refused_total{cause="internal"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A message tripped a fault in feedrank. The log has the traceback.
      - alert: FeedrankCatchUpCut
        expr: sum by (job) (increase(feedrank_catch_up_cut_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Requests were served ahead of a backlog of impressions or item updates.
      - alert: FeedrankRulesRefused
        expr: max by (job) (feedrank_rules_refused) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The newest rules cannot be loaded, so the last good ones are served.
      - alert: FeedrankRulesDiffer
        expr: count by (job) (count by (job, version) (feedrank_rules_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers are serving different rules.
      - alert: FeedrankUnreadableValues
        expr: sum by (job, field) (rate(feedrank_unreadable_total[5m]))
          > on (job) group_left 0.01 * sum by (job) (rate(feedrank_slates_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Rules cannot read a field, so exclusions on it apply and other rules do not.
      - alert: FeedrankAmbiguousTombstones
        expr: sum by (job) (increase(feedrank_unresolved_tombstones_total{problem="ambiguous"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A tombstone could name several items, and withdrew them all. The log has its key.
      - alert: FeedrankHistoryDropped
        expr: sum by (job, kind) (rate(feedrank_history_dropped_total[15m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A bound keeps dropping what rules still need. Look for an id that many people share.
      - alert: FeedrankStateLost
        expr: max by (job, part) (feedrank_state_lost) == 1
        labels: {severity: critical}
        annotations:
          summary: Takedowns or mutes may be lost, so workers hold until a rebuild or state accept-loss.
      - alert: FeedrankRecordsSkipped
        expr: sum by (job, topic) (increase(feedrank_skipped_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted records before they were read.
      - alert: FeedrankPartitionBlocked
        expr: max by (job, topic) (feedrank_blocked_seconds) > 60
        labels: {severity: critical}
        annotations:
          summary: An open transaction hides all later records of a partition, takedowns too.
      - alert: FeedrankItemRefused
        expr: sum by (job) (increase(feedrank_refused_total{topic="items"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An item update was refused, so its flags do not apply. See feedrank dead-letters list.
      - alert: FeedrankSendsRefused
        expr: max by (job) (feedrank_sends_refused) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Kafka does not take answers or dead letters. The log names the topic.
      - alert: FeedrankTopicMissing
        expr: max by (job) (feedrank_topics_missing) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A topic has been deleted. The log names it.
      - alert: FeedrankRuleStoppedMatching
        expr: >-
          sum by (job, rule) (increase(feedrank_rule_matches_total[1h])) == 0
          and sum by (job, rule) (increase(feedrank_rule_requests_total[1h])) > 100
          and sum by (job, rule) (increase(feedrank_rule_matches_total[1d] offset 1h)) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A rule that used to match has matched nothing for an hour. A field or a value may have been renamed.
      - alert: FeedrankGoalBehind
        expr: avg by (job, rule) (feedrank_pace_behind) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A pace is falling behind its min. See feedrank rules pace.
      - alert: FeedrankRegistryDown
        expr: max by (job) (feedrank_registry_down) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Records with a new schema wait for the schema registry, and requests wait with them.
      - alert: FeedrankUnknownEvents
        expr: sum by (job) (increase(feedrank_unused_events_total{cause="unknown"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events of an unknown type have no effect. The first of each type is a dead letter.
