package v1alpha1

import corev1 "k8s.io/api/core/v1"

// ZonalDriverSpec is the desired installation.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.region) || (has(self.region) && self.region == oldSelf.region)",message="region cannot change once set, since volume handles depend on it"
type ZonalDriverSpec struct {
	// Region is the controller's own region, which applies to volume handles that name no region. Without it the
	// controller reads its region from instance metadata, and serves only that region. Once set, it cannot change.
	// +optional
	// +kubebuilder:validation:Pattern=`^[a-z]{2,4}(-[a-z]+)+-[0-9]+$`
	Region string `json:"region,omitempty"`
	// RoleARN is an IAM role for the controller's service account, as EKS's pod identity webhook reads it.
	// +optional
	// +kubebuilder:validation:Pattern=`^arn:aws[-a-z]*:iam::[0-9]{12}:role/\S+$`
	RoleARN string `json:"roleARN,omitempty"`
	// ClusterID goes into the tags of every volume.
	// +optional
	// +kubebuilder:validation:Pattern=`^[^\x00-\x1f]{0,100}$`
	ClusterID string `json:"clusterID,omitempty"`
	// Tags go on every new volume and snapshot. A tag cannot contain a comma, and its key cannot contain an equals sign.
	// +optional
	// +kubebuilder:validation:MaxProperties=40
	Tags map[string]TagValue `json:"tags,omitempty"`
	// ClaimTags says which of a PVC's labels and annotations become tags of its new volume.
	// +optional
	ClaimTags ClaimTags `json:"claimTags,omitzero"`
	// ExpansionMode says whether a volume may be expanded while it is in use. The default is Online.
	// +optional
	ExpansionMode ExpansionMode `json:"expansionMode,omitempty"`
	// ListVolumes says which volumes the controller lists for the attacher each minute. The default is Cluster.
	// Account reads every volume in the region. With None, a volume that is detached by hand stays detached.
	// +optional
	ListVolumes ListScope `json:"listVolumes,omitempty"`
	// LogLevel is the verbosity of the driver, its sidecars and the manager. The default, 2, logs each volume call.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10
	LogLevel *int32 `json:"logLevel,omitempty"`
	// Metrics serves Prometheus metrics, behind a Service each for the controller and the node plugin.
	// +optional
	Metrics bool `json:"metrics,omitempty"`
	// VolumeGroupSnapshots serves VolumeGroupSnapshots. The cluster needs their CRDs and the snapshot CRDs and controller,
	// and the controller's role needs ec2:CreateSnapshots.
	// +optional
	VolumeGroupSnapshots bool `json:"volumeGroupSnapshots,omitempty"`
	// VolumeModifier adds the sidecar volume-modifier-for-k8s, which applies a PVC's annotations to its volume.
	// +optional
	VolumeModifier bool `json:"volumeModifier,omitempty"`
	// MetadataLabeler has the controller's pod label each Node with what is attached to its instance. A node plugin that
	// cannot reach instance metadata computes its attach limit from those labels.
	// +optional
	MetadataLabeler bool `json:"metadataLabeler,omitempty"`
	// Proxy sends the controller's AWS calls through the proxy in the ConfigMap ebs-csi-proxy, which must exist in kube-system
	// with the keys http_proxy and no_proxy. The controller also trusts the certificates in the optional ConfigMap ebs-csi-ca.
	// +optional
	Proxy bool `json:"proxy,omitempty"`
	// Adopt lets the operator take over an installation that it did not create, such as aws-ebs-csi-driver's.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// Images says where the images come from.
	// +optional
	Images Images `json:"images,omitzero"`
	// Controller configures the pods of the controller service.
	// +optional
	Controller ControllerSpec `json:"controller,omitzero"`
	// Node configures the pods of the node service.
	// +optional
	Node NodeSpec `json:"node,omitzero"`
	// Manager configures zonal-manager, a container of the controller's pod. It runs if any of its features is enabled.
	// +optional
	Manager ManagerSpec `json:"manager,omitzero"`
	// Topology is what nodes report in addition to their Availability Zone.
	// +optional
	Topology Topology `json:"topology,omitzero"`
	// Config holds the plugin's settings. For each setting, nodes wins over backends, and backends over defaults.
	// +optional
	Config Config `json:"config,omitzero"`

	// StorageClasses are created and reconciled. If omitted, there is one class, named zonal, for encrypted gp3
	// volumes. An empty list means none.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	StorageClasses []StorageClass `json:"storageClasses,omitzero"`
	// VolumeSnapshotClass is created and reconciled, if it is set. The cluster needs the snapshot CRDs and controller.
	// +optional
	VolumeSnapshotClass *VolumeSnapshotClass `json:"volumeSnapshotClass,omitempty"`
}

// ClaimTags is an allow-list. Each entry is KEY, KEY=TAG or PREFIX*.
type ClaimTags struct {
	// Labels are the entries for a PVC's labels.
	// +optional
	// +listType=set
	Labels []string `json:"labels,omitempty"`
	// Annotations are the entries for a PVC's annotations.
	// +optional
	// +listType=set
	Annotations []string `json:"annotations,omitempty"`
}

// TagValue is the value of an EC2 tag.
//
// +kubebuilder:validation:MaxLength=256
// +kubebuilder:validation:Pattern=`^[^,]*$`
type TagValue string

// ExpansionMode says whether a volume may be expanded while it is in use.
//
// +kubebuilder:validation:Enum=Online;Offline;online;offline
type ExpansionMode string

// ListScope says which volumes the controller lists.
//
// +kubebuilder:validation:Enum=Cluster;Account;None;cluster;account;none
type ListScope string

// Images says where the images come from.
type Images struct {
	// Mirror replaces the registry of every image whose repository is not overridden, for a cluster with
	// no internet access. It may have a path, as in mirror.example.com/csi.
	// +optional
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*/?$`
	Mirror string `json:"mirror,omitempty"`
	// PullSecrets name Secrets in kube-system.
	// +optional
	// +listType=atomic
	PullSecrets []corev1.LocalObjectReference `json:"pullSecrets,omitempty"`
	// PullPolicy applies to every container. The default is IfNotPresent.
	// +optional
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	PullPolicy corev1.PullPolicy `json:"pullPolicy,omitempty"`

	// Driver is Zonal's own image. With its tag pinned, an upgrade of the operator leaves it as it is.
	// +optional
	Driver Image `json:"driver,omitzero"`
	// Provisioner is the image of csi-provisioner.
	// +optional
	Provisioner Image `json:"provisioner,omitzero"`
	// Attacher is the image of csi-attacher.
	// +optional
	Attacher Image `json:"attacher,omitzero"`
	// Resizer is the image of csi-resizer.
	// +optional
	Resizer Image `json:"resizer,omitzero"`
	// Snapshotter is the image of csi-snapshotter.
	// +optional
	Snapshotter Image `json:"snapshotter,omitzero"`
	// VolumeModifier is the image of volume-modifier-for-k8s.
	// +optional
	VolumeModifier Image `json:"volumeModifier,omitzero"`
	// Registrar is the image of csi-node-driver-registrar.
	// +optional
	Registrar Image `json:"registrar,omitzero"`
	// LivenessProbe is the image of livenessprobe.
	// +optional
	LivenessProbe Image `json:"livenessProbe,omitzero"`
}

// Image overrides either part of an image's name.
type Image struct {
	// Repository is the name with its registry and without a tag.
	// +optional
	// +kubebuilder:validation:Pattern=`^([a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$`
	Repository string `json:"repository,omitempty"`
	// Tag is a tag, or a digest that starts with sha256:.
	// +optional
	// +kubebuilder:validation:Pattern=`^([a-zA-Z0-9_][-a-zA-Z0-9_.]{0,127}|sha256:[0-9a-f]{64})$`
	Tag string `json:"tag,omitempty"`
}

// Pods holds the settings that the controller and the node plugin have in common.
type Pods struct {
	// NodeAffinity replaces the default, which avoids Fargate, Auto Mode and hybrid nodes.
	// +optional
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`
	// Tolerations replace the default: CriticalAddonsOnly for the controller, and every taint for the node service.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitzero"`
	// Resources replace those of the driver's container.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// SidecarResources replace those of every sidecar.
	// +optional
	SidecarResources *corev1.ResourceRequirements `json:"sidecarResources,omitempty"`
	// Env sets environment variables of the driver's container, such as HTTPS_PROXY.
	// +optional
	// +listType=map
	// +listMapKey=name
	Env []corev1.EnvVar `json:"env,omitempty"`
}

// ControllerSpec configures the pods of the controller service.
type ControllerSpec struct {
	Pods `json:",inline"`

	// Replicas is how many pods run. One is the leader at a time. The default is 2.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10
	Replicas *int32 `json:"replicas,omitempty"`
}

// NodeSpec configures the pods of the node service.
type NodeSpec struct {
	Pods `json:",inline"`

	// KubeletDir is kubelet's root directory on the nodes. The default is /var/lib/kubelet.
	// +optional
	// +kubebuilder:validation:Pattern=`^(/[-a-zA-Z0-9_.@+]+)+/?$`
	KubeletDir string `json:"kubeletDir,omitempty"`
	// SELinux lets kubelet label a volume with a mount option, instead of relabelling every file. Every node must have
	// SELinux, or its plugin does not start.
	// +optional
	SELinux bool `json:"selinux,omitempty"`
}

// ManagerSpec configures zonal-manager.
type ManagerSpec struct {
	// VolumeMoves has the manager carry out VolumeMoves. The cluster needs the snapshot CRDs and controller.
	// +optional
	VolumeMoves ManagerFeature `json:"volumeMoves,omitzero"`
	// AutoExpand has the manager expand the PVCs whose VolumePolicy has autoExpand. The node plugin then serves its
	// filesystems' usage on port 3310.
	// +optional
	AutoExpand ManagerFeature `json:"autoExpand,omitzero"`
	// SnapshotSchedules has the manager take and delete the snapshots of the PVCs whose VolumePolicy has snapshots, and
	// delete expired final snapshots. The cluster needs the snapshot CRDs and controller.
	// +optional
	SnapshotSchedules ManagerFeature `json:"snapshotSchedules,omitzero"`
	// Failover has the manager taint a node out-of-service when it is not Ready and its instance is stopped or terminated.
	// +optional
	Failover ManagerFailover `json:"failover,omitzero"`
	// Resources replace those of the manager's container.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// ManagerFeature is one thing that the manager can do.
type ManagerFeature struct {
	// Enabled turns the feature on, and grants the permissions that it needs.
	// +optional
	Enabled bool `json:"enabled,omitempty"`
}

// ManagerFailover configures the failover from a dead node.
type ManagerFailover struct {
	ManagerFeature `json:",inline"`

	// MaxNodes is how many nodes may be failing over at once. The default is 3.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxNodes *int32 `json:"maxNodes,omitempty"`
}

// Topology is what nodes report in addition to their Availability Zone.
type Topology struct {
	// Keys come from instance metadata. A cluster with nodes in several AWS accounts needs the key account.
	// +optional
	// +listType=set
	// +kubebuilder:validation:items:Enum=region;zone-id;account
	Keys []string `json:"keys,omitempty"`
	// Labels are keys of Node labels, which every node must have.
	// +optional
	// +listType=set
	// +kubebuilder:validation:items:Pattern=`^([A-Za-z0-9][-A-Za-z0-9_.]{0,62}/)?[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$`
	Labels []string `json:"labels,omitempty"`
}
