# A Prometheus rule file as it stands. The chart wraps it in a PrometheusRule.
groups:
  - name: boxwright
    rules:
      - alert: BoxwrightAbsent
        expr: absent(boxwright_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Boxwright operator is being scraped. Check its pods and the PodMonitor.

      # Looking back finds a shard whose pods are all gone, while other shards still report.
      - alert: BoxwrightNoLeader
        expr: |
          group by (lease) (last_over_time(boxwright_leader[1h]))
            unless max by (lease) (boxwright_leader) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No operator holds the Lease {{ $labels.lease }}, so its Boxes are not resized. Read the pods' logs.

      - alert: BoxwrightHostUnreachable
        expr: max by (host) (boxwright_host_reachable) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The host {{ $labels.host }} does not answer. Run kubectl describe boxhost {{ $labels.host }}.

      # A guest that will not shut down keeps its record for 30 minutes, and a boot may take 10.
      - alert: BoxwrightResizeStuck
        expr: max(boxwright_oldest_resize_age_seconds) > 45 * 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A resize has been in flight for over 45 minutes, and its guest may be down. Run kubectl get boxes -A -o wide.

      - alert: BoxwrightResizeFailed
        expr: sum by (backend, outcome) (increase(boxwright_resizes_total{outcome=~"PutBack|Failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A resize on {{ $labels.backend }} ended as {{ $labels.outcome }}. The Box's history says why.

      - alert: BoxwrightBoxesStalled
        expr: |
          sum by (reason) (
            boxwright_boxes{reason=~"InvalidSize|DiskShrink|NotResizable|Forbidden|GuestClaimed|GuestReplaced|ResizeFailed"}
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Boxes are stalled as {{ $labels.reason }}, and need a change. Run kubectl get boxes -A -o wide.

      # HostUnreachable too: calls for one guest can fail while its host answers probes.
      - alert: BoxwrightBoxesBlocked
        expr: |
          sum by (reason) (
            boxwright_boxes{reason=~"NoRoom|MemoryInUse|GuestBusy|HostUnreachable|HostNotFound|ClassNotFound|GuestNotFound"}
          ) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Boxes have waited for an hour with {{ $labels.reason }}. Run kubectl get boxes -A -o wide.

      - alert: BoxwrightHostLowOnRoom
        expr: |
          max by (host, node, part) (boxwright_host_room_free_bytes)
            / max by (host, node, part) (boxwright_host_room_total_bytes > 0) < 0.05
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The host {{ $labels.host }} has under 5% of its {{ $labels.part }} free, so growth may be refused.

      - alert: BoxwrightQueueBacklog
        expr: sum(boxwright_queue_depth{urgency!="resync"}) > 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Edits have been queueing for 15 minutes. Look for a slow host, or split the hosts among shards.
