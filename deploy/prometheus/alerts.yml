# Every `serve` reports the whole fleet, so the rules take the max over instances, never the sum.
# docs/monitoring.md says what to do about each alert.
groups:
  - name: harvester
    rules:
      - alert: HarvesterNotScraped
        expr: absent(harvester_redis_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets no metrics from harvester serve.

      - alert: HarvesterRedisDown
        expr: max(harvester_redis_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Redis does not answer.

      - alert: HarvesterRedisNearFull
        expr: max by (role) (harvester_redis_memory_used_bytes / (harvester_redis_memory_max_bytes > 0)) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis has used {{ $value | humanizePercentage }} of its maxmemory.

      - alert: HarvesterNoWorkers
        expr: max(harvester_workers) == 0 and max(harvester_scheduled_sites + harvester_active_runs) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running.

      # A paused site's run stays active.
      - alert: HarvesterStalled
        expr: |
          max(rate(harvester_fetch_duration_seconds_count[10m])) == 0
          and (max(harvester_overdue_sites) > 0 or max(harvester_active_runs - harvester_paused_sites) > 0)
          unless max(harvester_paused) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: There is work to do, and nothing is being fetched.

      - alert: HarvesterBehindSchedule
        expr: max(harvester_schedule_delay_seconds) > 1800 unless max(harvester_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A site has been due for {{ $value | humanizeDuration }}.

      - alert: HarvesterRunsFailing
        expr: |
          max(increase(harvester_runs_total{state="failed"}[30m]))
            / sum(max by (state) (increase(harvester_runs_total[30m]))) > 0.5
          and max(increase(harvester_runs_total{state="failed"}[30m])) >= 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of runs fail."

      # Its lag has neither reached zero nor shrunk.
      - alert: HarvesterConsumerBehind
        expr: |
          max by (group) (min_over_time(harvester_group_lag_events[15m])) > 0
          and max by (group) (delta(harvester_group_lag_events[15m])) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} is not catching up.

      - alert: HarvesterEventsDropped
        expr: max by (group) (harvester_group_dropped_events) > 0
        labels: {severity: critical}
        annotations:
          summary: Group {{ $labels.group }} has lost events that it had not read.

      - alert: HarvesterEventsRefused
        expr: max by (group) (harvester_group_refused_events) > 0
        labels: {severity: warning}
        annotations:
          summary: The receiver of group {{ $labels.group }} has refused events.
