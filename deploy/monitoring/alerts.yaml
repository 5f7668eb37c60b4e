# A Prometheus rule file. For the Prometheus Operator, it is the spec of a PrometheusRule.
groups:
  - name: zonal-controller
    rules:
      # An operation's age can exceed ten minutes only if a retry has found it still pending.
      - alert: ZonalOperationStuck
        expr: max by (operation, state) (zonal_pending_oldest_age_seconds{operation!="detach"}) > 900
        labels: {severity: warning}
        annotations:
          summary: "A volume has been {{ $labels.state }} for {{ $value | humanizeDuration }}."
          description: The events of the PVC or VolumeAttachment name the volume. Check its status in EC2.
      - alert: ZonalDetachStuck
        expr: max by (volume_id, instance_id, attachment_state) (aws_ebs_csi_ec2_detach_pending_seconds_total) > 900
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.volume_id }} is still {{ $labels.attachment_state }} on {{ $labels.instance_id }}."
          description: No other node can use the volume. Unmount it on that instance, or stop the instance.
      - alert: ZonalEC2Refuses
        expr: |-
          sum by (method, code) (rate(zonal_rpc_duration_seconds_count{code=~"PermissionDenied|Unauthenticated"}[35m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.method }} fails with {{ $labels.code }}."
          description: Check the controller's credentials and IAM policy. Its log names the action.
      - alert: ZonalEC2Unreachable
        expr: sum(rate(aws_ebs_csi_api_request_errors_total{code="NoAnswer"}[5m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: EC2 requests get no response.
          description: Check the controller's DNS, proxy and route to the EC2 endpoint.
      - alert: ZonalEC2Throttling
        expr: sum by (operation_name) (rate(aws_ebs_csi_api_request_throttles_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "EC2 keeps throttling {{ $labels.operation_name }}."
          description: Look for other programs that share the account's API rate limits, or ask AWS to raise them.
      - alert: ZonalRequestsQueue
        expr: histogram_quantile(0.9, sum by (le, request) (rate(zonal_pacing_wait_seconds_bucket[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.request }} requests wait {{ $value | humanizeDuration }} in the rate limiter."
          description: Demand is above EC2's API rate limit. Ask AWS to raise it.
  - name: zonal-calls
    rules:
      - alert: ZonalCallsFailing
        expr: |-
          sum by (method) (rate(zonal_rpc_duration_seconds_count{code!="OK"}[10m]))
            / sum by (method) (rate(zonal_rpc_duration_seconds_count[10m])) > 0.25
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.method }} calls fail."
          description: The driver logs each failed call with its cause and remedy.
      - alert: ZonalCallHung
        expr: zonal_rpc_oldest_age_seconds{method!~"GetMetadata.*"} > 900
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.method }} call on {{ $labels.instance }} has run for {{ $value | humanizeDuration }}."
          description: On a node, look for a long filesystem check or an unresponsive block device.
  - name: zonal-volumes
    rules:
      - alert: ZonalVolumeAtItsLimit
        expr: |-
          rate(aws_ebs_csi_exceeded_iops_seconds_total[5m]) > 0.5
            or rate(aws_ebs_csi_exceeded_tp_seconds_total[5m]) > 0.5
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.volume_id }} is at its IOPS or throughput limit most of the time."
          description: Raise them with a VolumeAttributesClass.
      - alert: ZonalInstanceAtItsLimit
        expr: |-
          max by (instance_id) (rate(aws_ebs_csi_ec2_exceeded_iops_seconds_total[5m])) > 0.5
            or max by (instance_id) (rate(aws_ebs_csi_ec2_exceeded_tp_seconds_total[5m])) > 0.5
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance_id }} is at its EBS IOPS or throughput limit most of the time."
          description: Use a larger instance type, or spread the workloads.
      - alert: ZonalVolumeStatisticsMissing
        expr: rate(aws_ebs_csi_nvme_collector_errors_total[10m]) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Some NVMe statistics cannot be read on {{ $labels.instance_id }}."
          description: The node plugin's log names the volume and the cause.
  # These leave out the node's labels, so that an alert outlives a restart of the node plugin or a move of the pod.
  - name: zonal-usage
    rules:
      - alert: ZonalVolumeNearlyFull
        expr: |-
          max by (persistentvolume, volume_id) (
            zonal_volume_used_bytes / zonal_volume_capacity_bytes unless zonal_volume_read_only == 1
          ) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "PV {{ $labels.persistentvolume }} is {{ $value | humanizePercentage }} full."
          description: Expand its PVC, or free some space. kubectl zonal volumes names the PVC.
      # df shows 100% from here. Writes fail before the last block is used.
      - alert: ZonalVolumeFull
        expr: |-
          max by (persistentvolume, volume_id) (
            zonal_volume_used_bytes / zonal_volume_capacity_bytes unless zonal_volume_read_only == 1
          ) > 0.99
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "PV {{ $labels.persistentvolume }} is full."
          description: Expand its PVC, or free some space. kubectl zonal volumes names the PVC.
      - alert: ZonalVolumeLowOnInodes
        expr: |-
          max by (persistentvolume, volume_id) (
            zonal_volume_used_inodes / zonal_volume_capacity_inodes unless zonal_volume_read_only == 1
          ) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "PV {{ $labels.persistentvolume }} has used {{ $value | humanizePercentage }} of its inodes."
          description: Expand its PVC, which adds inodes, or delete files.
      - alert: ZonalVolumeOutOfInodes
        expr: |-
          max by (persistentvolume, volume_id) (
            zonal_volume_used_inodes / zonal_volume_capacity_inodes unless zonal_volume_read_only == 1
          ) > 0.99
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "PV {{ $labels.persistentvolume }} is out of inodes."
          description: Expand its PVC, which adds inodes, or delete files.
      # The rate is that of the used bytes, since an expansion would distort that of the free bytes.
      - alert: ZonalVolumeFillingFast
        expr: |-
          min by (persistentvolume, volume_id) (
            (zonal_volume_capacity_bytes - zonal_volume_used_bytes) / (deriv(zonal_volume_used_bytes[1h]) > 0)
              and zonal_volume_used_bytes / zonal_volume_capacity_bytes > 0.5
              unless zonal_volume_read_only == 1
          ) < 4 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "PV {{ $labels.persistentvolume }} will be full in {{ $value | humanizeDuration }}, at the last hour's rate."
          description: Find what writes to it, or expand its PVC by enough to last, since EC2 allows four modifications in 24 hours.
  # Other programs serve controller-runtime's metrics too. The name of the Lease tells the manager's from theirs.
  - name: zonal-manager
    rules:
      # The second half is for pods that are gone, and for a scrape configuration with other names.
      - alert: ZonalManagerDown
        expr: |-
          max(up{job="ebs-csi-controller-manager"} or up{service="ebs-csi-controller-manager"}) == 0
            or (
              max(max_over_time(leader_election_master_status{name="zonal-manager"}[1h]))
                unless max(leader_election_master_status{name="zonal-manager"})
            )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of zonal-manager can be scraped.
          description: Without it nothing is expanded, failed over or moved, and no scheduled snapshot is taken. Check the container manager in the controller's pods.
      - alert: ZonalManagerHasNoLeader
        expr: max(leader_election_master_status{name="zonal-manager"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of zonal-manager is the leader.
          description: Without one nothing is expanded, failed over or moved. Check the Lease zonal-manager, and the manager's log.
      # The range is longer than controller-runtime's longest backoff, which is 1,000 s.
      - alert: ZonalManagerReconcileErrors
        expr: |-
          sum by (controller) (
            rate(controller_runtime_reconcile_errors_total[20m])
              and on (job, instance) leader_election_master_status{name="zonal-manager"}
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The manager's controller {{ $labels.controller }} keeps failing."
          description: The manager's log names the object and the cause.
      # Automatic expansion, snapshot schedules and failover are not reconcilers, so their errors show only here.
      - alert: ZonalManagerRequestsFailing
        expr: |-
          sum by (code) (
            rate(rest_client_requests_total{code=~"401|403|5..|<error>"}[5m])
              and on (job, instance) leader_election_master_status{name="zonal-manager"}
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The manager's requests to Kubernetes keep failing with {{ $labels.code }}."
          description: The manager's log names the request. For 403, check its roles, and the namespace's quota and admission policies.
      # The value is the time left, or -1 if there is no forecast.
      - alert: ZonalAutoExpandBlocked
        expr: |-
          min by (namespace, persistentvolumeclaim, policy, reason) (
            zonal_auto_expand_problem * on (job, instance, namespace, persistentvolumeclaim) group_left zonal_auto_expand_time_left_seconds
              or -zonal_auto_expand_problem
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The manager cannot keep PVC {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} from filling:
            {{ $labels.reason }}.{{ if ge $value 0.0 }} Time left: {{ $value | humanizeDuration }}.{{ end }}
          description: The PVC's events give the details.
      # It has no reason label, since a change of reason would start the wait again.
      - alert: ZonalAutoExpandOutOfTime
        expr: min by (namespace, persistentvolumeclaim) (zonal_auto_expand_time_left_seconds) < 4 * 3600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            PVC {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} will be full in {{ $value | humanizeDuration }},
            and the manager cannot prevent it.
          description: The PVC's events say why. Raise the limit that they name, free some space, or slow the writer.
      - alert: ZonalAutoExpandUnwatchedPVCs
        expr: max by (policy, reason) (zonal_auto_expand_unwatched_pvcs) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} PVCs of the VolumePolicy {{ $labels.policy }} will not be expanded: {{ $labels.reason }}."
          description: >-
            For PolicyNotFound, create the policy or correct the annotation. For UsageUnknown, the policy's status names a
            node and the cause.
      # The hour is for a snapshot and its copies to complete.
      - alert: ZonalSnapshotTooOld
        expr: |-
          max by (namespace, persistentvolumeclaim, policy) (zonal_snapshot_age_seconds)
            > on (policy) group_left max by (policy) (zonal_snapshot_allowed_age_seconds) + 3600
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "PVC {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} has had no ready snapshot for {{ $value | humanizeDuration }}."
          description: It has none from its VolumePolicy's last two runs. The PVC's events and the policy's status give the cause.
      # It has no reason label, since a change of reason would start the wait again.
      - alert: ZonalSnapshotScheduleDegraded
        expr: max by (policy) (sum by (job, instance, policy) (zonal_snapshot_problem_pvcs)) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} PVCs do not get the snapshots that the VolumePolicy {{ $labels.policy }} asks for."
          description: The policy's condition SnapshotsDegraded gives the cause. If there is no such policy, create it or correct the annotation.
      # At the default --prune-interval, one failure is in the range for less time than the alert waits.
      - alert: ZonalSnapshotPruneFailing
        expr: sum(increase(zonal_snapshot_prune_failures_total[65m])) > 0
        for: 67m
        labels: {severity: warning}
        annotations:
          summary: The manager keeps failing to delete expired final snapshots.
          description: They cost money until they are deleted. The manager's log names the backend or the snapshot, and the cause.
      # A terminated instance's Node can be deleted before a scrape sees it tainted.
      - alert: ZonalNodeFailedOver
        expr: sum(increase(zonal_failover_taints_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: The manager has tainted a node out-of-service, since its instance is stopped or terminated.
          description: Its pods and volumes move to other nodes. The Node's events name the instance.
      - alert: ZonalNodeStillTainted
        expr: max(zonal_failover_nodes{state="tainted"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes still have the manager's out-of-service taint."
          description: Start their instances, or delete the Nodes.
      - alert: ZonalFailoverWaiting
        expr: max(zonal_failover_nodes{state="waiting"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} stopped nodes wait for failover."
          description: Their pods are down. The manager handles only so many nodes at once, so see what holds up those that it has tainted.
      - alert: ZonalNodeUnreachable
        expr: max(zonal_failover_nodes{state="unreachable"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes are not Ready, and are not known to be stopped."
          description: The manager never taints an instance that may be running. If it has hung, stop it, and failover follows.
