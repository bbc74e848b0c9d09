# For `promtool test rules`. A check with no exp_alerts expects silence. Samples are a minute apart.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: Redis goes down, and later serve does
    interval: 1m
    input_series:
      - {series: harvester_redis_up, values: 1x4 0x5 stale}
    alert_rule_test:
      - {alertname: HarvesterRedisDown, eval_time: 6m}
      - alertname: HarvesterRedisDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Redis does not answer.}
      - {alertname: HarvesterNotScraped, eval_time: 10m}
      - alertname: HarvesterNotScraped
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Prometheus gets no metrics from harvester serve.}

  - name: a server with a limit fills up, and one without is never full
    interval: 1m
    input_series:
      - {series: 'harvester_redis_memory_used_bytes{role="store"}', values: 80x9 90x9}
      - {series: 'harvester_redis_memory_max_bytes{role="store"}', values: 100x19}
      - {series: 'harvester_redis_memory_used_bytes{role="queue"}', values: 90x19}
      - {series: 'harvester_redis_memory_max_bytes{role="queue"}', values: 0x19}
    alert_rule_test:
      - {alertname: HarvesterRedisNearFull, eval_time: 9m}
      - alertname: HarvesterRedisNearFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, role: store}
            exp_annotations: {summary: Redis has used 90% of its maxmemory.}

  - name: no workers matter once there are sites
    interval: 1m
    input_series:
      - {series: harvester_workers, values: 0x19 2x9}
      - {series: harvester_scheduled_sites, values: 0x9 3x19}
      - {series: harvester_active_runs, values: 0x29}
    alert_rule_test:
      - {alertname: HarvesterNoWorkers, eval_time: 9m}
      - alertname: HarvesterNoWorkers
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No worker is running.}
      - {alertname: HarvesterNoWorkers, eval_time: 21m}

  - name: idle, then busy, then stalled with sites overdue
    interval: 1m
    input_series:
      - {series: harvester_fetch_duration_seconds_count, values: 0x29 0+10x29 290x59}
      - {series: harvester_active_runs, values: 0x29 4x29 0x59}
      - {series: harvester_overdue_sites, values: 0x59 7x59}
      - {series: harvester_schedule_delay_seconds, values: 0x59 0+60x59}
    alert_rule_test:
      - {alertname: HarvesterStalled, eval_time: 29m}
      - {alertname: HarvesterStalled, eval_time: 59m}
      - alertname: HarvesterStalled
        eval_time: 85m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "There is work to do, and nothing is being fetched."}
      - {alertname: HarvesterBehindSchedule, eval_time: 95m}
      - alertname: HarvesterBehindSchedule
        eval_time: 110m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A site has been due for 50m 0s.}

  - name: a paused site is no stall, nor is a paused fleet behind, until it resumes
    interval: 1m
    input_series:
      - {series: harvester_fetch_duration_seconds_count, values: 5x120}
      - {series: harvester_active_runs, values: 1x120}
      - {series: harvester_paused_sites, values: 1x120}
      - {series: harvester_paused, values: 0x29 1x59 0x30}
      - {series: harvester_overdue_sites, values: 0x29 7x90}
      - {series: harvester_schedule_delay_seconds, values: 0x29 3000x90}
    alert_rule_test:
      - {alertname: HarvesterStalled, eval_time: 29m}
      - {alertname: HarvesterStalled, eval_time: 89m}
      - {alertname: HarvesterBehindSchedule, eval_time: 89m}
      - alertname: HarvesterStalled
        eval_time: 110m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "There is work to do, and nothing is being fetched."}
      - alertname: HarvesterBehindSchedule
        eval_time: 110m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A site has been due for 50m 0s.}

  - name: a run that is not paused stalls
    interval: 1m
    input_series:
      - {series: harvester_fetch_duration_seconds_count, values: 5x30}
      - {series: harvester_active_runs, values: 2x30}
      - {series: harvester_paused_sites, values: 1x30}
    alert_rule_test:
      - alertname: HarvesterStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "There is work to do, and nothing is being fetched."}

  - name: a few runs fail, then most; a second serve changes nothing
    interval: 1m
    input_series:
      - {series: 'harvester_runs_total{state="failed",instance="a"}', values: 0+1x59 60+30x60}
      - {series: 'harvester_runs_total{state="failed",instance="b"}', values: 0+1x59 60+30x60}
      - {series: 'harvester_runs_total{state="complete",instance="a"}', values: 0+10x120}
      - {series: 'harvester_runs_total{state="complete",instance="b"}', values: 0+10x120}
    alert_rule_test:
      - {alertname: HarvesterRunsFailing, eval_time: 59m}
      - alertname: HarvesterRunsFailing
        eval_time: 110m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 75% of runs fail.}

  - name: one failure in a quiet fleet is not an alert
    interval: 1m
    input_series:
      - {series: 'harvester_runs_total{state="failed"}', values: 0x4 1x30}
    alert_rule_test:
      - {alertname: HarvesterRunsFailing, eval_time: 25m}

  - name: only the groups that are not catching up are behind
    interval: 1m
    input_series:
      - {series: 'harvester_group_lag_events{group="idle"}', values: 0x40}
      - {series: 'harvester_group_lag_events{group="just-behind"}', values: 0x19 500x20}
      - {series: 'harvester_group_lag_events{group="catching-up"}', values: 9000-100x40}
      - {series: 'harvester_group_lag_events{group="slow"}', values: 100+100x40}
      - {series: 'harvester_group_lag_events{group="stopped"}', values: 7x40}
      - {series: 'harvester_group_dropped_events{group="slow"}', values: 0x29 50x10}
      - {series: 'harvester_group_refused_events{group="idle"}', values: 0x29 1x10}
    alert_rule_test:
      - alertname: HarvesterConsumerBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, group: slow}
            exp_annotations: {summary: Group slow is not catching up.}
          - exp_labels: {severity: warning, group: stopped}
            exp_annotations: {summary: Group stopped is not catching up.}
      - {alertname: HarvesterEventsDropped, eval_time: 29m}
      - alertname: HarvesterEventsDropped
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: critical, group: slow}
            exp_annotations: {summary: Group slow has lost events that it had not read.}
      - {alertname: HarvesterEventsRefused, eval_time: 29m}
      - alertname: HarvesterEventsRefused
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, group: idle}
            exp_annotations: {summary: The receiver of group idle has refused events.}
