# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'feedrank_ready{job="f", instance="a"}', values: 0x30}
      - {series: 'feedrank_ready{job="f", instance="b"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: FeedrankNoWorkerReady, eval_time: 9m}
      - alertname: FeedrankNoWorkerReady
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: f, severity: critical}
            exp_annotations:
              summary: No worker is taking requests.
  - interval: 1m
    input_series:
      - {series: 'feedrank_store_up{job="f"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: FeedrankStoreDown, eval_time: 9m}
      - alertname: FeedrankStoreDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, severity: critical}
            exp_annotations:
              summary: Redis is away, full or read-only, so requests are held or degraded.
  - interval: 1m
    input_series:
      - {series: 'feedrank_store_emptied_at_seconds{job="f"}', values: 0x9 600x80}
    alert_rule_test:
      - {alertname: FeedrankStoreEmptied, eval_time: 80m}
      - alertname: FeedrankStoreEmptied
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: f, severity: critical}
            exp_annotations:
              summary: Redis lost its data within the last hour.
  - interval: 1m
    input_series:
      - {series: 'feedrank_stalled_seconds{job="f"}', values: 1x9 60}
    alert_rule_test:
      - {alertname: FeedrankWorkerStalled, eval_time: 9m}
      - alertname: FeedrankWorkerStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: A worker has lag and makes no progress. Its watchdog will end it.
  - interval: 1m
    input_series:
      - {series: 'feedrank_lag{job="f", topic="candidates"}', values: 50x9 20000x20}
      - {series: 'feedrank_lag{job="f", topic="items"}', values: 99999x30}
    alert_rule_test:
      - {alertname: FeedrankRequestLag, eval_time: 12m}
      - alertname: FeedrankRequestLag
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: Requests are piling up.
  - interval: 1m
    input_series:
      - {series: 'feedrank_lag{job="f", topic="events"}', values: 50x9 20000x20}
    alert_rule_test:
      - {alertname: FeedrankStateLag, eval_time: 15m}
      - alertname: FeedrankStateLag
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: Items or events are behind, so slates use old fields and history.
  - interval: 1m
    input_series:
      - {series: 'feedrank_answer_seconds_bucket{job="f", le="0.1"}', values: 0+100x14 1400x25}
      - {series: 'feedrank_answer_seconds_bucket{job="f", le="1"}', values: 0+100x40}
      - {series: 'feedrank_answer_seconds_bucket{job="f", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: FeedrankSlowAnswers, eval_time: 14m}
      - alertname: FeedrankSlowAnswers
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: More than one batch in a hundred is answered after 200 ms.
  - interval: 1m
    input_series:
      - {series: 'feedrank_refused_total{job="f", cause="invalid"}', values: 0+1x14 100+100x25}
      - {series: 'feedrank_batch_size_sum{job="f"}', values: 0+1000x40}
    alert_rule_test:
      - {alertname: FeedrankRefusals, eval_time: 14m}
      - alertname: FeedrankRefusals
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: Over 1% of messages are refused. See feedrank dead-letters list.
  - interval: 1m
    input_series:
      - {series: 'feedrank_refused_total{job="f", cause="internal"}', values: 0x9 1x5}
      - {series: 'feedrank_refused_total{job="f", cause="invalid"}', values: 0+5x15}
    alert_rule_test:
      - {alertname: FeedrankInternalErrors, eval_time: 9m}
      - alertname: FeedrankInternalErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: A message tripped a fault in feedrank. The log has the traceback.
  - interval: 1m
    input_series:
      - {series: 'feedrank_catch_up_cut_total{job="f"}', values: 0x9 1x5}
    alert_rule_test:
      - {alertname: FeedrankCatchUpCut, eval_time: 9m}
      - alertname: FeedrankCatchUpCut
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: Requests were served ahead of a backlog of impressions or item updates.
  - interval: 1m
    input_series:
      - {series: 'feedrank_rules_refused{job="f"}', values: 0x9 1x5}
    alert_rule_test:
      - {alertname: FeedrankRulesRefused, eval_time: 9m}
      - alertname: FeedrankRulesRefused
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: The newest rules cannot be loaded, so the last good ones are served.
  - interval: 1m
    input_series:
      - {series: 'feedrank_rules_info{job="f", instance="a", version="x"}', values: 1x40}
      - {series: 'feedrank_rules_info{job="f", instance="b", version="x"}', values: 1x14}
      - {series: 'feedrank_rules_info{job="f", instance="b", version="y"}', values: _x15 1x25}
    alert_rule_test:
      - {alertname: FeedrankRulesDiffer, eval_time: 14m}
      - alertname: FeedrankRulesDiffer
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: Workers are serving different rules.
  - interval: 1m
    input_series:
      - {series: 'feedrank_slates_total{job="f", kind="new"}', values: 0+1000x40}
      - {series: 'feedrank_unreadable_total{job="f", field="nsfw"}', values: 0+1x14 100+100x25}
    alert_rule_test:
      - {alertname: FeedrankUnreadableValues, eval_time: 14m}
      - alertname: FeedrankUnreadableValues
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: f, field: nsfw, severity: warning}
            exp_annotations:
              summary: Rules cannot read a field, so exclusions on it apply and other rules do not.
  - interval: 1m
    input_series:
      - {series: 'feedrank_unresolved_tombstones_total{job="f", problem="ambiguous"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: FeedrankAmbiguousTombstones, eval_time: 9m}
      - alertname: FeedrankAmbiguousTombstones
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: A tombstone could name several items, and withdrew them all. The log has its key.
  - interval: 1m
    input_series:
      - {series: 'feedrank_history_dropped_total{job="f", kind="seen"}', values: 0x9 400x70 400+50x90}
    alert_rule_test:
      - {alertname: FeedrankHistoryDropped, eval_time: 75m}
      - alertname: FeedrankHistoryDropped
        eval_time: 160m
        exp_alerts:
          - exp_labels: {job: f, kind: seen, severity: warning}
            exp_annotations:
              summary: A bound keeps dropping what rules still need. Look for an id that many people share.
  - interval: 1m
    input_series:
      - {series: 'feedrank_state_lost{job="f", part="items"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: FeedrankStateLost, eval_time: 9m}
      - alertname: FeedrankStateLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, part: items, severity: critical}
            exp_annotations:
              summary: Takedowns or mutes may be lost, so workers hold until a rebuild or state accept-loss.
  - interval: 1m
    input_series:
      - {series: 'feedrank_skipped_total{job="f", topic="candidates"}', values: 0x9 7x10}
    alert_rule_test:
      - {alertname: FeedrankRecordsSkipped, eval_time: 9m}
      - alertname: FeedrankRecordsSkipped
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, topic: candidates, severity: critical}
            exp_annotations:
              summary: Kafka deleted records before they were read.
  - interval: 1m
    input_series:
      - {series: 'feedrank_blocked_seconds{job="f", topic="items"}', values: 5x9 60+60x10}
    alert_rule_test:
      - {alertname: FeedrankPartitionBlocked, eval_time: 9m}
      - alertname: FeedrankPartitionBlocked
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, topic: items, severity: critical}
            exp_annotations:
              summary: An open transaction hides all later records of a partition, takedowns too.
  - interval: 1m
    input_series:
      - {series: 'feedrank_refused_total{job="f", topic="items", cause="invalid"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: FeedrankItemRefused, eval_time: 9m}
      - alertname: FeedrankItemRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: An item update was refused, so its flags do not apply. See feedrank dead-letters list.
  - interval: 1m
    input_series:
      - {series: 'feedrank_sends_refused{job="f"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: FeedrankSendsRefused, eval_time: 9m}
      - alertname: FeedrankSendsRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, severity: critical}
            exp_annotations:
              summary: Kafka does not take answers or dead letters. The log names the topic.
  - interval: 1m
    input_series:
      - {series: 'feedrank_topics_missing{job="f"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: FeedrankTopicMissing, eval_time: 9m}
      - alertname: FeedrankTopicMissing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, severity: critical}
            exp_annotations:
              summary: A topic has been deleted. The log names it.
  - interval: 1m
    input_series:
      - {series: 'feedrank_rule_requests_total{job="f", rule="renamed"}', values: 0+10x150}
      - {series: 'feedrank_rule_matches_total{job="f", rule="renamed"}', values: 0+10x60 600x90}
      - {series: 'feedrank_rule_requests_total{job="f", rule="ended"}', values: 0+10x60 600x90}
      - {series: 'feedrank_rule_matches_total{job="f", rule="ended"}', values: 0+10x60 600x90}
      - {series: 'feedrank_rule_requests_total{job="f", rule="rare"}', values: 0+10x150}
      - {series: 'feedrank_rule_matches_total{job="f", rule="rare"}', values: 0x30 1x120}
    alert_rule_test:
      - {alertname: FeedrankRuleStoppedMatching, eval_time: 100m}
      - alertname: FeedrankRuleStoppedMatching
        eval_time: 140m
        exp_alerts:
          - exp_labels: {job: f, rule: renamed, severity: warning}
            exp_annotations:
              summary: A rule that used to match has matched nothing for an hour. A field or a value may have been renamed.
  - interval: 1m
    input_series:
      - {series: 'feedrank_pace_behind{job="f", rule="small", instance="a"}', values: 0x9 1x50}
      - {series: 'feedrank_pace_behind{job="f", rule="small", instance="b"}', values: 0x9 1x50}
    alert_rule_test:
      - {alertname: FeedrankGoalBehind, eval_time: 35m}
      - alertname: FeedrankGoalBehind
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: f, rule: small, severity: warning}
            exp_annotations:
              summary: A pace is falling behind its min. See feedrank rules pace.
  - interval: 1m
    input_series:
      - {series: 'feedrank_registry_down{job="f"}', values: 0x9 1x20}
      - {series: 'feedrank_unused_events_total{job="f", cause="ignored"}', values: 0+100x30}
      - {series: 'feedrank_unused_events_total{job="f", cause="unknown"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: FeedrankRegistryDown, eval_time: 9m}
      - alertname: FeedrankRegistryDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, severity: critical}
            exp_annotations:
              summary: Records with a new schema wait for the schema registry, and requests wait with them.
      - {alertname: FeedrankUnknownEvents, eval_time: 9m}
      - alertname: FeedrankUnknownEvents
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: f, severity: warning}
            exp_annotations:
              summary: Events of an unknown type have no effect. The first of each type is a dead letter.
