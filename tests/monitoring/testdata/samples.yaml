# Sample data for each alert. Values are a minute apart, in promtool's notation: 5+2x3 is 5 7 9 11.
# A firing sample must fire at 70 minutes, with these labels and this summary. A silent one must not have fired by then.
ZonalOperationStuck:
  firing:
    an attach that never ends:
      series: {'zonal_pending_oldest_age_seconds{operation="attach",state="attaching"}': 0+60x70}
      labels: {operation: attach, state: attaching}
      summary: A volume has been attaching for 1h 10m 0s.
  silent:
    an attach that ends in time: {'zonal_pending_oldest_age_seconds{operation="attach",state="attaching"}': 0+60x15 0x54}
    a detach, which has its own alert: {'zonal_pending_oldest_age_seconds{operation="detach",state="busy"}': 0+60x70}
ZonalDetachStuck:
  firing:
    a detach that never ends:
      series: {'aws_ebs_csi_ec2_detach_pending_seconds_total{volume_id="vol-1",instance_id="i-1",attachment_state="busy"}': 60+60x70}
      labels: {volume_id: vol-1, instance_id: i-1, attachment_state: busy}
      summary: vol-1 is still busy on i-1.
  silent:
    a slow detach: {'aws_ebs_csi_ec2_detach_pending_seconds_total{volume_id="vol-1"}': 60+60x14 stale}
ZonalEC2Refuses:
  firing:
    retries half an hour apart:
      series: {'zonal_rpc_duration_seconds_count{method="CreateVolume",code="PermissionDenied"}': 1x9 2x29 3x30}
      labels: {method: CreateVolume, code: PermissionDenied}
      summary: CreateVolume fails with PermissionDenied.
  silent:
    old failures, and other codes:
      'zonal_rpc_duration_seconds_count{method="CreateVolume",code="PermissionDenied"}': 9x70
      'zonal_rpc_duration_seconds_count{method="CreateVolume",code="NotFound"}': 0+1x70
ZonalEC2Unreachable:
  firing:
    no answer:
      series: {'aws_ebs_csi_api_request_errors_total{request="DescribeVolumes",code="NoAnswer"}': 0+1x70}
      summary: EC2 requests get no response.
  silent:
    a short outage, and other codes:
      'aws_ebs_csi_api_request_errors_total{code="NoAnswer"}': 0+1x5 5x64
      'aws_ebs_csi_api_request_errors_total{code="IncorrectState"}': 0+1x70
ZonalEC2Throttling:
  firing:
    once a second:
      series: {'aws_ebs_csi_api_request_throttles_total{operation_name="AttachVolume"}': 0+60x70}
      labels: {operation_name: AttachVolume}
      summary: EC2 keeps throttling AttachVolume.
  silent:
    a trickle, and a burst:
      'aws_ebs_csi_api_request_throttles_total{operation_name="AttachVolume"}': 0+20x70
      'aws_ebs_csi_api_request_throttles_total{operation_name="CreateVolume"}': 0+600x5 3000x64
ZonalRequestsQueue:
  firing:
    waits of 15 to 30 s:
      series:
        'zonal_pacing_wait_seconds_bucket{request="CreateVolume",le="15"}': 0+0x70
        'zonal_pacing_wait_seconds_bucket{request="CreateVolume",le="30"}': 0+60x70
        'zonal_pacing_wait_seconds_bucket{request="CreateVolume",le="+Inf"}': 0+60x70
      labels: {request: CreateVolume}
      summary: CreateVolume requests wait 28.5s in the rate limiter.
  silent:
    one long wait in twenty:
      'zonal_pacing_wait_seconds_bucket{request="CreateVolume",le="8"}': 0+57x70
      'zonal_pacing_wait_seconds_bucket{request="CreateVolume",le="30"}': 0+60x70
      'zonal_pacing_wait_seconds_bucket{request="CreateVolume",le="+Inf"}': 0+60x70
ZonalCallsFailing:
  firing:
    half fail:
      series:
        'zonal_rpc_duration_seconds_count{method="NodeStageVolume",code="OK"}': 0+6x70
        'zonal_rpc_duration_seconds_count{method="NodeStageVolume",code="Internal"}': 0+6x70
      labels: {method: NodeStageVolume}
      summary: 50% of NodeStageVolume calls fail.
  silent:
    a fifth fail, and a method is idle:
      'zonal_rpc_duration_seconds_count{method="NodeStageVolume",code="OK"}': 0+8x70
      'zonal_rpc_duration_seconds_count{method="NodeStageVolume",code="Internal"}': 0+2x70
      'zonal_rpc_duration_seconds_count{method="CreateVolume",code="Internal"}': 5x70
ZonalCallHung:
  firing:
    a call that never ends:
      series: {'zonal_rpc_oldest_age_seconds{method="NodeStageVolume",instance="node-1"}': 0+60x70}
      labels: {method: NodeStageVolume, instance: node-1}
      summary: A NodeStageVolume call on node-1 has run for 1h 10m 0s.
  silent:
    a slow call, and a stream:
      'zonal_rpc_oldest_age_seconds{method="NodeStageVolume"}': 0+60x15 0x54
      'zonal_rpc_oldest_age_seconds{method="GetMetadataDelta"}': 0+60x70
ZonalVolumeAtItsLimit:
  firing:
    IOPS:
      series: {'aws_ebs_csi_exceeded_iops_seconds_total{volume_id="vol-1"}': 0+40x70}
      labels: {volume_id: vol-1}
      summary: &volumeLimit vol-1 is at its IOPS or throughput limit most of the time.
    throughput:
      series: {'aws_ebs_csi_exceeded_tp_seconds_total{volume_id="vol-1"}': 0+40x70}
      labels: {volume_id: vol-1}
      summary: *volumeLimit
  silent:
    a third of the time:
      'aws_ebs_csi_exceeded_iops_seconds_total{volume_id="vol-1"}': 0+20x70
      'aws_ebs_csi_exceeded_tp_seconds_total{volume_id="vol-1"}': 0+20x70
ZonalInstanceAtItsLimit:
  firing:
    IOPS, as two volumes see it:
      series:
        'aws_ebs_csi_ec2_exceeded_iops_seconds_total{instance_id="i-1",volume_id="vol-1"}': 0+40x70
        'aws_ebs_csi_ec2_exceeded_iops_seconds_total{instance_id="i-1",volume_id="vol-2"}': 0+40x70
      labels: {instance_id: i-1}
      summary: &instanceLimit i-1 is at its EBS IOPS or throughput limit most of the time.
    throughput:
      series: {'aws_ebs_csi_ec2_exceeded_tp_seconds_total{instance_id="i-1",volume_id="vol-1"}': 0+40x70}
      labels: {instance_id: i-1}
      summary: *instanceLimit
  silent:
    a third of the time:
      'aws_ebs_csi_ec2_exceeded_iops_seconds_total{instance_id="i-1",volume_id="vol-1"}': 0+20x70
      'aws_ebs_csi_ec2_exceeded_iops_seconds_total{instance_id="i-1",volume_id="vol-2"}': 0+20x70
      'aws_ebs_csi_ec2_exceeded_tp_seconds_total{instance_id="i-1",volume_id="vol-1"}': 0+20x70
ZonalVolumeStatisticsMissing:
  firing:
    every scrape:
      series: {'aws_ebs_csi_nvme_collector_errors_total{instance_id="i-1"}': 0+1x70}
      labels: {instance_id: i-1}
      summary: Some NVMe statistics cannot be read on i-1.
  silent:
    one scrape: {'aws_ebs_csi_nvme_collector_errors_total{instance_id="i-1"}': 0x9 1x60}

ZonalVolumeNearlyFull:
  firing:
    through a restart of the node plugin:
      series:
        'zonal_volume_used_bytes{persistentvolume="pv",volume_id="vol-1",instance="old"}': 92x67 stale
        'zonal_volume_capacity_bytes{persistentvolume="pv",volume_id="vol-1",instance="old"}': 100x67 stale
        'zonal_volume_used_bytes{persistentvolume="pv",volume_id="vol-1",instance="new"}': _x68 92x2
        'zonal_volume_capacity_bytes{persistentvolume="pv",volume_id="vol-1",instance="new"}': _x68 100x2
        'zonal_volume_read_only{persistentvolume="pv",volume_id="vol-1",instance="new"}': _x68 0x2
      labels: &pv {persistentvolume: pv, volume_id: vol-1}
      summary: PV pv is 92% full.
  silent:
    at the threshold: {zonal_volume_used_bytes: 90x70, zonal_volume_capacity_bytes: 100x70}
    expanded in time: {zonal_volume_used_bytes: 95x70, zonal_volume_capacity_bytes: 100x8 120x61}
    read-only: &readOnlyBytes {zonal_volume_used_bytes: 100x70, zonal_volume_capacity_bytes: 100x70, zonal_volume_read_only: 1x70}
ZonalVolumeFull:
  firing:
    a few blocks left:
      series:
        'zonal_volume_used_bytes{persistentvolume="pv",volume_id="vol-1"}': 995x70
        'zonal_volume_capacity_bytes{persistentvolume="pv",volume_id="vol-1"}': 1000x70
        'zonal_volume_read_only{persistentvolume="pv",volume_id="vol-1"}': 0+0x70
      labels: *pv
      summary: PV pv is full.
  silent:
    nearly full: {zonal_volume_used_bytes: 99x70, zonal_volume_capacity_bytes: 100x70}
    expanded at once: {zonal_volume_used_bytes: 100x70, zonal_volume_capacity_bytes: 100x3 120x66}
    read-only: *readOnlyBytes
ZonalVolumeLowOnInodes:
  firing:
    many files:
      series:
        'zonal_volume_used_inodes{persistentvolume="pv",volume_id="vol-1"}': 92x70
        'zonal_volume_capacity_inodes{persistentvolume="pv",volume_id="vol-1"}': 100x70
      labels: *pv
      summary: PV pv has used 92% of its inodes.
  silent:
    at the threshold: {zonal_volume_used_inodes: 90x70, zonal_volume_capacity_inodes: 100x70}
    no count of inodes: {zonal_volume_used_inodes: 0+0x70, zonal_volume_capacity_inodes: 0+0x70}
    read-only: &readOnlyInodes {zonal_volume_used_inodes: 100x70, zonal_volume_capacity_inodes: 100x70, zonal_volume_read_only: 1x70}
ZonalVolumeOutOfInodes:
  firing:
    none left:
      series:
        'zonal_volume_used_inodes{persistentvolume="pv",volume_id="vol-1"}': 100x70
        'zonal_volume_capacity_inodes{persistentvolume="pv",volume_id="vol-1"}': 100x70
      labels: *pv
      summary: PV pv is out of inodes.
  silent:
    a few left: {zonal_volume_used_inodes: 99x70, zonal_volume_capacity_inodes: 100x70}
    read-only: *readOnlyInodes
ZonalVolumeFillingFast:
  firing:
    a steady writer, despite a small expansion:
      series:
        'zonal_volume_used_bytes{persistentvolume="pv",volume_id="vol-1"}': 30000+60x70
        'zonal_volume_capacity_bytes{persistentvolume="pv",volume_id="vol-1"}': 36000x59 41400x10
      labels: *pv
      summary: PV pv will be full in 2h 0m 0s, at the last hour's rate.
  silent:
    a slow writer: {zonal_volume_used_bytes: 600+1x70, zonal_volume_capacity_bytes: 1000x70}
    a new volume being loaded: {zonal_volume_used_bytes: 0+7x70, zonal_volume_capacity_bytes: 1000x70}
    being emptied: {zonal_volume_used_bytes: 900-2x70, zonal_volume_capacity_bytes: 1000x70}
    read-only: {zonal_volume_used_bytes: 600+5x70, zonal_volume_capacity_bytes: 1000x70, zonal_volume_read_only: 1x70}

ZonalManagerDown:
  firing:
    never up, by job:
      series: {'up{job="ebs-csi-controller-manager",instance="a"}': 0+0x70}
      summary: &down No replica of zonal-manager can be scraped.
    never up, by service:
      series: {'up{job="endpoints",service="ebs-csi-controller-manager"}': 0+0x70}
      summary: *down
    its pods are gone:
      series: {'leader_election_master_status{name="zonal-manager"}': 1x50 stale}
      summary: *down
  silent:
    not installed: {'up{job="other"}': 0+0x70, 'leader_election_master_status{name="other"}': 1x50 stale}
    one replica of two is down:
      'up{job="ebs-csi-controller-manager",instance="a"}': 0+0x70
      'up{job="ebs-csi-controller-manager",instance="b"}': 1x70
    a rollout:
      'leader_election_master_status{name="zonal-manager",instance="a"}': 1x20 stale
      'leader_election_master_status{name="zonal-manager",instance="b"}': _x23 0 1x46
ZonalManagerHasNoLeader:
  firing:
    only another program has one:
      series: {'leader_election_master_status{name="zonal-manager"}': 0+0x70, 'leader_election_master_status{name="other"}': 1x70}
      summary: No replica of zonal-manager is the leader.
  silent:
    a change of leader:
      'leader_election_master_status{name="zonal-manager",instance="a"}': 1x20 0x49
      'leader_election_master_status{name="zonal-manager",instance="b"}': 0x22 1x47
ZonalManagerReconcileErrors:
  firing:
    retries at the longest backoff:
      series:
        'controller_runtime_reconcile_errors_total{controller="volumemove",instance="a"}': 1x16 2x16 3x16 4x16 5x2
        'leader_election_master_status{name="zonal-manager",instance="a"}': 1x70
      labels: {controller: volumemove}
      summary: The manager's controller volumemove keeps failing.
  silent:
    one error, and another program's:
      'controller_runtime_reconcile_errors_total{controller="volumemove",instance="a"}': 0x9 1x60
      'leader_election_master_status{name="zonal-manager",instance="a"}': 1x70
      'controller_runtime_reconcile_errors_total{controller="other",instance="b"}': 0+1x70
      'leader_election_master_status{name="other",instance="b"}': 1x70
ZonalManagerRequestsFailing:
  firing:
    a missing role:
      series:
        'rest_client_requests_total{code="403",instance="a"}': 0+1x70
        'leader_election_master_status{name="zonal-manager",instance="a"}': 1x70
      labels: {code: "403"}
      summary: The manager's requests to Kubernetes keep failing with 403.
  silent:
    conflicts, a short outage, and another program's:
      'rest_client_requests_total{code="409",instance="a"}': 0+1x70
      'rest_client_requests_total{code="503",instance="a"}': 0+9x5 45x64
      'leader_election_master_status{name="zonal-manager",instance="a"}': 1x70
      'rest_client_requests_total{code="403",instance="b"}': 0+1x70
ZonalAutoExpandBlocked:
  firing:
    with a forecast:
      series:
        'zonal_auto_expand_problem{namespace="db",persistentvolumeclaim="data",policy="p",reason="MaxSizeReached"}': 1x70
        'zonal_auto_expand_time_left_seconds{namespace="db",persistentvolumeclaim="data"}': 40200-60x70
      labels: &blocked {namespace: db, persistentvolumeclaim: data, policy: p, reason: MaxSizeReached}
      summary: "The manager cannot keep PVC db/data from filling: MaxSizeReached. Time left: 10h 0m 0s."
    with none:
      series: {'zonal_auto_expand_problem{namespace="db",persistentvolumeclaim="data",policy="p",reason="MaxSizeReached"}': 1x70}
      labels: *blocked
      summary: "The manager cannot keep PVC db/data from filling: MaxSizeReached."
    full, while two replicas report it:
      series:
        'zonal_auto_expand_problem{namespace="db",persistentvolumeclaim="data",policy="p",reason="MaxSizeReached",instance="a"}': 1x67
        'zonal_auto_expand_time_left_seconds{namespace="db",persistentvolumeclaim="data",instance="a"}': 0+0x67
        'zonal_auto_expand_problem{namespace="db",persistentvolumeclaim="data",policy="p",reason="MaxSizeReached",instance="b"}': _x68 1x2
        'zonal_auto_expand_time_left_seconds{namespace="db",persistentvolumeclaim="data",instance="b"}': _x68 0x2
      labels: *blocked
      summary: "The manager cannot keep PVC db/data from filling: MaxSizeReached. Time left: 0s."
  silent:
    a problem that passes: {'zonal_auto_expand_problem{reason="ExpansionPending"}': 1x8 stale}
ZonalAutoExpandOutOfTime:
  firing:
    three hours left:
      series: {'zonal_auto_expand_time_left_seconds{namespace="db",persistentvolumeclaim="data"}': 15000-60x70}
      labels: {namespace: db, persistentvolumeclaim: data}
      summary: PVC db/data will be full in 3h 0m 0s, and the manager cannot prevent it.
  silent:
    ten hours left, but for one burst: {zonal_auto_expand_time_left_seconds: 36000x9 600 36000x59}
ZonalAutoExpandUnwatchedPVCs:
  firing:
    a mistyped name:
      series: {'zonal_auto_expand_unwatched_pvcs{policy="p",reason="PolicyNotFound"}': 3x70}
      labels: {policy: p, reason: PolicyNotFound}
      summary: "3 PVCs of the VolumePolicy p will not be expanded: PolicyNotFound."
  silent:
    a restart of a node plugin: {'zonal_auto_expand_unwatched_pvcs{policy="p",reason="UsageUnknown"}': 0x9 3x4 0x55}
ZonalSnapshotTooOld:
  firing:
    one PVC of an hourly policy:
      series:
        'zonal_snapshot_age_seconds{namespace="db",persistentvolumeclaim="data",policy="p"}': 10200+60x70
        'zonal_snapshot_age_seconds{namespace="db",persistentvolumeclaim="wal",policy="p"}': 0+60x59 0+60x10
        'zonal_snapshot_allowed_age_seconds{policy="p"}': 3600+60x59 3600+60x10
      labels: {namespace: db, persistentvolumeclaim: data, policy: p}
      summary: PVC db/data has had no ready snapshot for 4h 0m 0s.
  silent:
    a daily policy beside an hourly one:
      'zonal_snapshot_age_seconds{namespace="db",persistentvolumeclaim="data",policy="daily"}': 80000+60x70
      'zonal_snapshot_allowed_age_seconds{policy="daily"}': 166400+60x70
      'zonal_snapshot_allowed_age_seconds{policy="p"}': 3600x70
    copies that take longer than two runs:
      'zonal_snapshot_age_seconds{namespace="db",persistentvolumeclaim="data",policy="p"}': 1800x70
      'zonal_snapshot_allowed_age_seconds{policy="p"}': 600x70
    an old PVC that has just been given the policy:
      'zonal_snapshot_age_seconds{namespace="db",persistentvolumeclaim="data",policy="p"}': 9000000x20 1200+60x49
      'zonal_snapshot_allowed_age_seconds{policy="p"}': 90000+60x70
    a policy that has not had two runs: {'zonal_snapshot_age_seconds{namespace="db",persistentvolumeclaim="data",policy="p"}': 9000000x70}
ZonalSnapshotScheduleDegraded:
  firing:
    a problem whose reason changes:
      series:
        'zonal_snapshot_problem_pvcs{policy="p",reason="SnapshotError"}': _x30 2x20 stale
        'zonal_snapshot_problem_pvcs{policy="p",reason="SnapshotsPending"}': _x51 2x19
      labels: {policy: p}
      summary: 2 PVCs do not get the snapshots that the VolumePolicy p asks for.
  silent:
    a retry that succeeds: {'zonal_snapshot_problem_pvcs{policy="p",reason="SnapshotFailed"}': 1x15 stale}
ZonalSnapshotPruneFailing:
  firing:
    two prunes in a row:
      series: {zonal_snapshot_prune_failures_total: 0 1x59 2x9}
      summary: The manager keeps failing to delete expired final snapshots.
  silent:
    one prune: {zonal_snapshot_prune_failures_total: 0 1x69}
ZonalNodeFailedOver:
  firing:
    the first taint:
      series: {zonal_failover_taints_total: 0x64 1x5}
      summary: The manager has tainted a node out-of-service, since its instance is stopped or terminated.
  silent:
    old taints, and a restart: {zonal_failover_taints_total: 2x30 0x39}
ZonalNodeStillTainted:
  firing:
    instances that stay stopped:
      series: {'zonal_failover_nodes{state="tainted"}': 2x70}
      summary: 2 nodes still have the manager's out-of-service taint.
  silent:
    an instance that is started again: {'zonal_failover_nodes{state="tainted"}': 1x50 0x19, 'zonal_failover_nodes{state="unreachable"}': 1x70}
ZonalFailoverWaiting:
  firing:
    more nodes than the limit:
      series: {'zonal_failover_nodes{state="waiting"}': 0x60 4x9}
      summary: 4 stopped nodes wait for failover.
  silent:
    a short wait: {'zonal_failover_nodes{state="waiting"}': 4x3 0x66, 'zonal_failover_nodes{state="tainted"}': 1x70}
ZonalNodeUnreachable:
  firing:
    instances that are cut off:
      series: {'zonal_failover_nodes{state="unreachable"}': 2x70}
      summary: 2 nodes are not Ready, and are not known to be stopped.
  silent:
    a reboot: {'zonal_failover_nodes{state="unreachable"}': 1x8 0x61, 'zonal_failover_nodes{state="tainted"}': 1x70}
