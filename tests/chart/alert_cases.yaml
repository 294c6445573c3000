# For `promtool test rules`. Series have one sample a minute.
rule_files: [../../charts/boxwright/files/alerts.yaml]
tests:
  - name: A fleet at work, through a failover, raises nothing
    interval: 1m
    input_series:
      - {series: 'boxwright_leader{lease="boxwright", pod="a"}', values: 1x20 stale}
      - {series: 'boxwright_leader{lease="boxwright", pod="b"}', values: 0x21 1x100}
      - {series: 'boxwright_host_reachable{host="lab"}', values: 1x10 0x5 1x110}
      - {series: 'boxwright_boxes{reason="RestartRequired"}', values: 3x120}
      - {series: 'boxwright_boxes{reason="InvalidSize"}', values: 0x120}
      - {series: 'boxwright_resizes_total{backend="docker", outcome="Done"}', values: 0+5x120}
      - {series: 'boxwright_resizes_total{backend="docker", outcome="Failed"}', values: 0x120}
      - {series: 'boxwright_queue_depth{urgency="resync"}', values: 900x120}
      - {series: boxwright_oldest_resize_age_seconds, values: 0+60x40 0x80}
      - {series: 'boxwright_host_room_free_bytes{host="lab", node="n", part="disk"}', values: 0x120}
      - {series: 'boxwright_host_room_total_bytes{host="lab", node="n", part="disk"}', values: 0x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: No operator at all
    interval: 1m
    alert_rule_test:
      - {alertname: BoxwrightAbsent, eval_time: 4m}
      - alertname: BoxwrightAbsent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Boxwright operator is being scraped. Check its pods and the PodMonitor.

  - name: One shard only stands by, one is gone, and one leads
    interval: 1m
    input_series:
      - {series: 'boxwright_leader{lease="idle"}', values: 1x10 0x20}
      - {series: 'boxwright_leader{lease="gone"}', values: 1x10 stale}
      - {series: 'boxwright_leader{lease="well"}', values: 1x30}
    alert_rule_test:
      - {alertname: BoxwrightNoLeader, eval_time: 12m}
      - alertname: BoxwrightNoLeader
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, lease: idle}
            exp_annotations:
              summary: No operator holds the Lease idle, so its Boxes are not resized. Read the pods' logs.
          - exp_labels: {severity: critical, lease: gone}
            exp_annotations:
              summary: No operator holds the Lease gone, so its Boxes are not resized. Read the pods' logs.

  - name: Trouble that lasts
    interval: 1m
    input_series:
      - {series: 'boxwright_host_reachable{host="lab"}', values: 0x70}
      - {series: boxwright_oldest_resize_age_seconds, values: 0+60x70}
      - {series: 'boxwright_resizes_total{backend="qemu", outcome="PutBack"}', values: 0x10 1x60}
      - {series: 'boxwright_boxes{reason="DiskShrink"}', values: 1x70}
      - {series: 'boxwright_boxes{reason="NoRoom"}', values: 2x70}
      - {series: 'boxwright_host_room_free_bytes{host="lab", node="n", part="memory"}', values: 4x70}
      - {series: 'boxwright_host_room_total_bytes{host="lab", node="n", part="memory"}', values: 100x70}
      - {series: 'boxwright_queue_depth{urgency="edit"}', values: 80x70}
    alert_rule_test:
      - {alertname: BoxwrightHostUnreachable, eval_time: 9m}
      - alertname: BoxwrightHostUnreachable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, host: lab}
            exp_annotations:
              summary: The host lab does not answer. Run kubectl describe boxhost lab.
      - {alertname: BoxwrightResizeStuck, eval_time: 45m}
      - alertname: BoxwrightResizeStuck
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A resize has been in flight for over 45 minutes, and its guest may be down. Run kubectl get boxes -A -o wide.
      - {alertname: BoxwrightResizeFailed, eval_time: 10m}
      - alertname: BoxwrightResizeFailed
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, backend: qemu, outcome: PutBack}
            exp_annotations:
              summary: A resize on qemu ended as PutBack. The Box's history says why.
      - {alertname: BoxwrightResizeFailed, eval_time: 30m}
      - {alertname: BoxwrightBoxesStalled, eval_time: 29m}
      - alertname: BoxwrightBoxesStalled
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, reason: DiskShrink}
            exp_annotations:
              summary: Boxes are stalled as DiskShrink, and need a change. Run kubectl get boxes -A -o wide.
      - {alertname: BoxwrightBoxesBlocked, eval_time: 59m}
      - alertname: BoxwrightBoxesBlocked
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, reason: NoRoom}
            exp_annotations:
              summary: Boxes have waited for an hour with NoRoom. Run kubectl get boxes -A -o wide.
      - {alertname: BoxwrightHostLowOnRoom, eval_time: 29m}
      - alertname: BoxwrightHostLowOnRoom
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: info, host: lab, node: "n", part: memory}
            exp_annotations:
              summary: The host lab has under 5% of its memory free, so growth may be refused.
      - {alertname: BoxwrightQueueBacklog, eval_time: 14m}
      - alertname: BoxwrightQueueBacklog
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Edits have been queueing for 15 minutes. Look for a slow host, or split the hosts among shards.
