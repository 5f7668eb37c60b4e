package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types of a VolumeMove's conditions, besides Progressing.
const (
	// Accepted means that every replica passed the checks that come before any pod is stopped.
	Accepted = "Accepted"
	// Complete means that every replica is on its new volumes.
	Complete = "Complete"
	// Failed means that the move was refused, or that a replica was rolled back.
	Failed = "Failed"
)

// VolumeMove moves the EBS volumes of a PVC, a pod or a workload to another Availability Zone, another
// StorageClass, or both. One replica is down at a time, and the workload's spec is not edited.
// It needs zonal-manager. Deleting it cancels it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations={"argocd.argoproj.io/sync-options=Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune=disabled"}
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.source.kind`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.source.name`
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.spec.zone`
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.storageClassName`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Moved",type=string,JSONPath=`.status.moved`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type VolumeMove struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to move, and where to. Editing it retries a move that has failed.
	Spec VolumeMoveSpec `json:"spec"`
	// Status is what the manager last saw.
	// +optional
	Status VolumeMoveStatus `json:"status,omitzero"`
}

// VolumeMoveList is a list of VolumeMoves.
//
// +kubebuilder:object:root=true
type VolumeMoveList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VolumeMove `json:"items"`
}

// VolumeMoveSpec says what to move, and where to.
//
// +kubebuilder:validation:XValidation:rule="has(self.zone) && size(self.zone.trim()) > 0 || has(self.storageClassName) && size(self.storageClassName.trim()) > 0",message="set zone, storageClassName or both"
type VolumeMoveSpec struct {
	// Source names the object whose volumes move. It is in the VolumeMove's namespace.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="source is immutable: create another VolumeMove"
	Source MoveSource `json:"source"`
	// Zone is the name of the Availability Zone to move to. By default each volume stays in its zone.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Zone string `json:"zone,omitempty"`
	// StorageClassName is the StorageClass to move to, whose parameters the new volumes get. By default each volume
	// keeps its class, type, performance and encryption.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	StorageClassName string `json:"storageClassName,omitempty"`
	// FSType is the filesystem of a volume whose PersistentVolume names none.
	// +optional
	// +kubebuilder:validation:Enum=ext3;ext4;xfs
	FSType string `json:"fsType,omitempty"`
	// KeepOldVolumesFor is how long a replica's old volumes are kept, such as 7d or 12h. After that they are deleted,
	// once the new volumes are healthy and a pod has mounted them.
	// +optional
	// +kubebuilder:default="7d"
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *([0-9]{1,4} *[dhms] *){1,4}$')",message="write whole days, hours, minutes or seconds, such as 7d or 1h30m"
	// +kubebuilder:validation:MaxLength=32
	KeepOldVolumesFor string `json:"keepOldVolumesFor,omitempty"`
	// ProgressDeadlineSeconds is how long a replica may make no progress before it is rolled back.
	// +optional
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=1
	ProgressDeadlineSeconds int32 `json:"progressDeadlineSeconds,omitempty"`
	// FromLatestSnapshot is for a zone that is down. A replica is restored from its newest completed snapshots, and LOSES
	// EVERY WRITE SINCE, if it has no Ready pod and its node is not Ready, its volume has failed, or no new snapshot can be
	// had. A pod on such a node is deleted by force. The old volumes are kept until they are deleted by hand.
	// +optional
	FromLatestSnapshot bool `json:"fromLatestSnapshot,omitempty"`
	// IgnoreNodes moves a replica even if no node of the zone can run its pod yet, as when an autoscaler will add one.
	// +optional
	IgnoreNodes bool `json:"ignoreNodes,omitempty"`
	// Paused stops no further pod. A replica that is already down is finished.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Cancelled rolls back the replica that is moving, unless a pod has run on its new volumes, and ends the move.
	// Replicas that have moved stay where they are.
	// +optional
	Cancelled bool `json:"cancelled,omitempty"`
}

// MoveSourceKind is the kind of object whose volumes move.
// +kubebuilder:validation:Enum=PersistentVolumeClaim;Pod;StatefulSet;Deployment
type MoveSourceKind string

// The kinds that a VolumeMove can name.
const (
	MovePVC         MoveSourceKind = "PersistentVolumeClaim"
	MovePod         MoveSourceKind = "Pod"
	MoveStatefulSet MoveSourceKind = "StatefulSet"
	MoveDeployment  MoveSourceKind = "Deployment"
)

// MoveSource names the object whose volumes move.
//
// +kubebuilder:validation:XValidation:rule="!has(self.ordinals) || self.kind == 'StatefulSet'",message="only a StatefulSet has ordinals"
type MoveSource struct {
	// Kind is the object's kind. A PVC that changes its zone takes the other PVCs of its pods with it.
	Kind MoveSourceKind `json:"kind"`
	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Ordinals picks replicas of a StatefulSet. By default every replica that has PVCs moves.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:Minimum=0
	Ordinals []int32 `json:"ordinals,omitempty"`
}

// MovePhase is a VolumeMove's state in a word.
type MovePhase string

// MoveSucceeded and MoveCancelled are final. MoveFailed lasts until the spec is edited.
const (
	MovePending   MovePhase = "Pending"
	MoveRunning   MovePhase = "Running"
	MovePaused    MovePhase = "Paused"
	MoveSucceeded MovePhase = "Succeeded"
	MoveFailed    MovePhase = "Failed"
	MoveCancelled MovePhase = "Cancelled"
)

// VolumeMoveStatus is what the manager last saw.
type VolumeMoveStatus struct {
	// ObservedGeneration is the generation of the spec that this status is for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is Pending, Running, Paused, Succeeded, Failed or Cancelled.
	// +optional
	Phase MovePhase `json:"phase,omitempty"`
	// Message says what the move is waiting for, or why it ended.
	// +optional
	Message string `json:"message,omitempty"`
	// Moved counts the replicas that are where the spec wants them, as in 1/3.
	// +optional
	Moved string `json:"moved,omitempty"`
	// Replicas are in the order in which they move.
	// +optional
	// +listType=atomic
	Replicas []ReplicaMove `json:"replicas,omitempty"`
	// Conditions are Accepted, Progressing, Complete and Failed.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ReplicaPhase is a replica's state in a word.
type ReplicaPhase string

// A replica's pod is down while it is ReplicaMoving, ReplicaStarting or ReplicaRollingBack.
const (
	ReplicaPending     ReplicaPhase = "Pending"
	ReplicaPreparing   ReplicaPhase = "Preparing"
	ReplicaMoving      ReplicaPhase = "Moving"
	ReplicaStarting    ReplicaPhase = "Starting"
	ReplicaMoved       ReplicaPhase = "Moved"
	ReplicaUnchanged   ReplicaPhase = "Unchanged"
	ReplicaRollingBack ReplicaPhase = "RollingBack"
	ReplicaRolledBack  ReplicaPhase = "RolledBack"
)

// ReplicaMove is the progress of PVCs that move together.
type ReplicaMove struct {
	// Name is that of the pod, the Deployment or the PVC.
	Name string `json:"name"`
	// PVCs are the replica's PVCs.
	// +listType=atomic
	PVCs []string `json:"pvcs"`
	// Phase is Pending, Preparing, Moving, Starting, Moved, Unchanged, RollingBack or RolledBack.
	Phase ReplicaPhase `json:"phase"`
	// FromZone is the zone of the old volumes.
	// +optional
	FromZone string `json:"fromZone,omitempty"`
	// OldPersistentVolumes are those that the PVCs had when this replica's move began.
	// +optional
	// +listType=atomic
	OldPersistentVolumes []string `json:"oldPersistentVolumes,omitempty"`
	// Step is the step that is under way.
	// +optional
	Step string `json:"step,omitempty"`
	// Message says what the step is waiting for.
	// +optional
	Message string `json:"message,omitempty"`
	// SnapshotPercent is EC2's progress with the snapshot that the step is waiting for.
	// +optional
	SnapshotPercent *int32 `json:"snapshotPercent,omitempty"`
	// Failure is why the replica is, or was, rolled back.
	// +optional
	Failure string `json:"failure,omitempty"`
	// Warnings are what the move cannot keep or check.
	// +optional
	// +listType=atomic
	Warnings []string `json:"warnings,omitempty"`
	// RecoveryPoint is set with fromLatestSnapshot: writes after this time are not on the new volumes.
	// +optional
	RecoveryPoint *metav1.Time `json:"recoveryPoint,omitempty"`
	// LastProgressTime is the time from which progressDeadlineSeconds counts.
	// +optional
	LastProgressTime *metav1.Time `json:"lastProgressTime,omitempty"`
	// StopTime is when the replica's pods were evicted.
	// +optional
	StopTime *metav1.Time `json:"stopTime,omitempty"`
	// CompletionTime is when the replica had moved, or was rolled back.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}
