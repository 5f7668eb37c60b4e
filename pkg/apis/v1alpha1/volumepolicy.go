package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// VolumePolicyAnnotation names the VolumePolicy of a PVC, or of a StorageClass's PVCs. The PVC's wins, and its value
// can be "none".
const VolumePolicyAnnotation = "zonal-csi.github.io/volume-policy"

// VolumePolicy says what zonal-manager does for the PVCs that name it, or whose StorageClass names it, in the
// annotation zonal-csi.github.io/volume-policy.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations={"argocd.argoproj.io/sync-options=Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune=disabled"}
// +kubebuilder:validation:XValidation:rule="self.metadata.name != 'none'",message="the name none is reserved for PVCs that want no policy"
// +kubebuilder:printcolumn:name="Threshold",type=string,JSONPath=`.spec.autoExpand.threshold`
// +kubebuilder:printcolumn:name="Max-Size",type=string,JSONPath=`.spec.autoExpand.maxSize`
// +kubebuilder:printcolumn:name="Recommend-Only",type=boolean,JSONPath=`.spec.autoExpand.recommendOnly`
// +kubebuilder:printcolumn:name="PVCs",type=integer,JSONPath=`.status.autoExpand.pvcs`
// +kubebuilder:printcolumn:name="Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="AutoExpandDegraded")].status`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.snapshots.schedule`
// +kubebuilder:printcolumn:name="Snapshots-Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="SnapshotsDegraded")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="AutoExpandDegraded")].message`
// +kubebuilder:printcolumn:name="Snapshots-Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="SnapshotsDegraded")].message`
type VolumePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to do.
	Spec VolumePolicySpec `json:"spec"`
	// Status is what the manager last saw.
	// +optional
	Status VolumePolicyStatus `json:"status,omitzero"`
}

// VolumePolicyList is a list of VolumePolicies.
//
// +kubebuilder:object:root=true
type VolumePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VolumePolicy `json:"items"`
}

// VolumePolicySpec says what to do.
type VolumePolicySpec struct {
	// AutoExpand raises a PVC's request before its filesystem is full.
	// +optional
	AutoExpand *AutoExpand `json:"autoExpand,omitempty"`
	// Snapshots takes VolumeSnapshots on a schedule, and deletes those that are no longer to be kept.
	// +optional
	Snapshots *SnapshotSchedule `json:"snapshots,omitempty"`
}

// AutoExpand says when a PVC is expanded, and by how much.
type AutoExpand struct {
	// Threshold is the percentage of the filesystem's bytes in use, as df shows it, at which the PVC is expanded.
	// +optional
	// +kubebuilder:default="80%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 99 : self.matches('^ *[1-9][0-9]? *%? *$')",message="write a whole percentage from 1 to 99, such as 80%"
	Threshold *intstr.IntOrString `json:"threshold,omitempty"`
	// InodeThreshold is the same for the filesystem's inodes.
	// +optional
	// +kubebuilder:default="80%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 99 : self.matches('^ *[1-9][0-9]? *%? *$')",message="write a whole percentage from 1 to 99, such as 80%"
	InodeThreshold *intstr.IntOrString `json:"inodeThreshold,omitempty"`
	// Step is the least expansion, as a percentage of the PVC's size. An expansion is larger if the volume would
	// otherwise fill before EC2 allows the next.
	// +optional
	// +kubebuilder:default="20%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 999 : self.matches('^ *[1-9][0-9]{0,2} *%? *$')",message="write a whole percentage from 1 to 999, such as 20%; for a size, use minStep"
	Step *intstr.IntOrString `json:"step,omitempty"`
	// MinStep is the least expansion, as a size.
	// +optional
	// +kubebuilder:default="1Gi"
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^[0-9.]{1,9}[MGT]i?$')",message="write a size with its unit, such as 10Gi"
	MinStep *resource.Quantity `json:"minStep,omitempty"`
	// MaxSize is the size beyond which no PVC is expanded. It is rounded down to whole GiB. EBS cannot shrink a volume.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^[0-9.]{1,9}[MGT]i?$')",message="write a size with its unit, such as 500Gi"
	// +kubebuilder:validation:XValidation:rule="type(self) != string || double(self.find('[0-9.]+')) >= (self.endsWith('M') ? 1073.742 : self.endsWith('Mi') ? 1024.0 : self.endsWith('G') ? 1.073742 : self.endsWith('Gi') ? 1.0 : 0.001074)",message="write at least 1Gi, which is the smallest volume"
	MaxSize resource.Quantity `json:"maxSize"`
	// RecommendOnly reports the size that each PVC would be expanded to, in an event and a metric, and expands none.
	// +optional
	// +kubebuilder:default=false
	RecommendOnly bool `json:"recommendOnly,omitempty"`
}

// SnapshotSchedule says when snapshots are taken, and which are kept.
type SnapshotSchedule struct {
	// Schedule is in cron format, such as "0 2 * * *", or is a macro such as @hourly or "@every 6h".
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="!self.contains('TZ=')",message="put the time zone in timeZone"
	// +kubebuilder:validation:XValidation:rule="self.matches('^[[:space:]]*(@.+|([^[:space:]]+[[:space:]]+){4}[^[:space:]]+)[[:space:]]*$')",message="write five fields (minute, hour, day of month, month, day of week), such as 0 2 * * *, or a macro such as @hourly"
	Schedule string `json:"schedule"`
	// TimeZone is that of the schedule, and of the hours, days and weeks of keep. It is a name in the tz database, such as Europe/Berlin.
	// +optional
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// VolumeSnapshotClassName is the class of the VolumeSnapshots. Without it, they get the driver's default class.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	VolumeSnapshotClassName string `json:"volumeSnapshotClassName,omitempty"`
	// VolumeGroupSnapshotClassName, if set, has the PVCs of a running pod taken together, in a VolumeGroupSnapshot of this class.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	VolumeGroupSnapshotClassName string `json:"volumeGroupSnapshotClassName,omitempty"`
	// Keep says which of a PVC's ready snapshots are kept. The others are deleted.
	Keep SnapshotRetention `json:"keep"`
}

// SnapshotRetention keeps a snapshot if any of its fields does.
//
// +kubebuilder:validation:XValidation:rule="has(self.last) && self.last > 0 || has(self.hourly) && self.hourly > 0 || has(self.daily) && self.daily > 0 || has(self.weekly) && self.weekly > 0",message="set at least one of last, hourly, daily and weekly"
type SnapshotRetention struct {
	// Last keeps this many of the newest.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Last int32 `json:"last,omitempty"`
	// Hourly keeps the newest of an hour, for this many of the latest hours that have one.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Hourly int32 `json:"hourly,omitempty"`
	// Daily is the same for days.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Daily int32 `json:"daily,omitempty"`
	// Weekly is the same for weeks, which start on Monday.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Weekly int32 `json:"weekly,omitempty"`
}

// SnapshotsDegraded is the type of a VolumePolicy's condition. It means that some PVC does not get the snapshots that the policy asks for.
const SnapshotsDegraded = "SnapshotsDegraded"

// AutoExpandDegraded is the type of a VolumePolicy's condition. It means that some PVC may fill although it has the policy.
const AutoExpandDegraded = "AutoExpandDegraded"

// VolumePolicyStatus is what the manager last saw.
type VolumePolicyStatus struct {
	// AutoExpand is set while the spec has autoExpand.
	// +optional
	AutoExpand *AutoExpandStatus `json:"autoExpand,omitempty"`
	// Snapshots is set while the spec has snapshots.
	// +optional
	Snapshots *SnapshotScheduleStatus `json:"snapshots,omitempty"`
	// Conditions has AutoExpandDegraded and SnapshotsDegraded.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AutoExpandStatus counts a policy's PVCs.
type AutoExpandStatus struct {
	// PVCs is the number that the manager watches. Raw block volumes and those of another autoscaler are not among them.
	PVCs int32 `json:"pvcs"`
}

// SnapshotScheduleStatus counts a policy's PVCs, and says when its next run is.
type SnapshotScheduleStatus struct {
	// PVCs is the number that have the policy. Those of other drivers are not among them.
	PVCs int32 `json:"pvcs"`
	// UngroupedPVCs is how many of them were last taken singly, although the policy has a group class, since no running pod had them.
	// +optional
	UngroupedPVCs int32 `json:"ungroupedPVCs,omitempty"`
	// NextScheduleTime is unset while the schedule is invalid.
	// +optional
	NextScheduleTime *metav1.Time `json:"nextScheduleTime,omitempty"`
}
