# Series are joined by Sync, so that an alert keeps its age when another replica takes over.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gitopsd
spec:
  groups:
  - name: gitopsd
    rules:
    - alert: GitopsdDown
      expr: absent(gitopsd_build_info)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "No gitopsd controller is running, so no commit is applied and no drift is noticed."
        description: "Next: kubectl get pods -A -l app.kubernetes.io/name=gitopsd"
    - alert: GitopsdSyncUnserved
      expr: |
        max by (namespace) (gitopsd_syncs)
        > (count by (namespace) (max by (namespace, sync) (gitopsd_sync_ready))
        or 0 * max by (namespace) (gitopsd_syncs))
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: "A Sync in {{ $labels.namespace }} is served by no replica."
        description: "Next: gitopsd status -n {{ $labels.namespace }}"
    - alert: GitopsdSyncFailing
      expr: max by (namespace, sync) (gitopsd_sync_failed) == 1
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: "{{ $labels.sync }} cannot apply what Git wants."
        description: "Next: gitopsd status {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdSyncUnhealthy
      expr: max by (namespace, sync) (gitopsd_sync_health{state="failed"}) == 1
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: "An object of {{ $labels.sync }} has failed."
        description: "Next: gitopsd status {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdRolloutStuck
      expr: max by (namespace, sync) (gitopsd_sync_stuck_nodes) > 0
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "A driver rollout of {{ $labels.sync }} is stuck on {{ $value }} node(s)."
        description: "Next: gitopsd status {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdRolloutFailed
      expr: max by (namespace, sync) (gitopsd_sync_rollout_phase{phase="failed"}) == 1
      for: 1m
      labels: {severity: warning}
      annotations:
        summary: "The driver rollout of {{ $labels.sync }} has failed, or was aborted."
        description: "Next: gitopsd rollout status {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdSourceDown
      expr: max by (namespace, sync) (gitopsd_sync_source_up) == 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.sync }} cannot fetch from Git."
        description: "Next: gitopsd status {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdHoldWaiting
      expr: max by (namespace, sync) (gitopsd_sync_holds) > 0
      for: 24h
      labels: {severity: warning}
      annotations:
        summary: "A change of {{ $labels.sync }} has waited a day for approval."
        description: "Next: gitopsd approve {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdDriftOpen
      expr: max by (namespace, sync) (gitopsd_sync_drifted_objects) > 0
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.sync }} has had drift for an hour."
        description: "Next: gitopsd drift {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdPausedLong
      expr: max by (namespace, sync) (gitopsd_sync_suspended + gitopsd_sync_pinned) > 0
      for: 24h
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.sync }} has not followed Git for a day."
        description: "Next: gitopsd status {{ $labels.sync }} -n {{ $labels.namespace }}"
    - alert: GitopsdNotificationsLost
      expr: sum by (namespace) (increase(gitopsd_notifications_total{result!="sent"}[30m])) > 0
      labels: {severity: warning}
      annotations:
        summary: "A notification did not reach its receiver."
        description: "Next: kubectl logs -n {{ $labels.namespace }} -l app.kubernetes.io/name=gitopsd --tail 200"
