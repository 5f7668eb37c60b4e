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
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="AutoExpandDegraded")].message`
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
	MaxSize resource.Quantity `json:"maxSize"`
	// RecommendOnly reports the size that each PVC would be expanded to, in an event and a metric, and expands none.
	// +optional
	// +kubebuilder:default=false
	RecommendOnly bool `json:"recommendOnly,omitempty"`
}

// AutoExpandDegraded is the type of a VolumePolicy's condition. It means that some PVC may fill although it has the policy.
const AutoExpandDegraded = "AutoExpandDegraded"

// VolumePolicyStatus is what the manager last saw.
type VolumePolicyStatus struct {
	// AutoExpand is set while the spec has autoExpand.
	// +optional
	AutoExpand *AutoExpandStatus `json:"autoExpand,omitempty"`
	// Conditions has AutoExpandDegraded.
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
