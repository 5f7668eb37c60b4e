// Package v1alpha1 holds the resources of the operator and the manager. A field that is added is optional, so that an
// object of one release is valid in all later ones.
//
// +kubebuilder:object:generate=true
// +groupName=zonal-csi.github.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Name is the one name that a ZonalDriver may have.
const Name = "cluster"

// The types of a ZonalDriver's conditions.
const (
	// Available means that a controller is ready, and so is a node plugin if any is scheduled.
	Available = "Available"
	// Progressing means that a rollout or the removal is in progress.
	Progressing = "Progressing"
	// Degraded means that something needs an administrator.
	Degraded = "Degraded"
)

// GroupVersion returns this API's group and version.
func GroupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: "zonal-csi.github.io", Version: "v1alpha1"}
}

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion(), &ZonalDriver{}, &ZonalDriverList{}, &VolumeMove{}, &VolumeMoveList{}, &VolumePolicy{}, &VolumePolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion())
	return nil
}

// ZonalDriver installs Zonal, a CSI driver for Amazon EBS, into kube-system. There is one, named
// cluster. An empty spec gives a working driver. Deleting it removes the driver once no volume is
// attached or waits to be created or deleted. It deletes no volume or snapshot by itself.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="there is only one ZonalDriver, and its name must be cluster"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Progressing",type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].status`
// +kubebuilder:printcolumn:name="Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name="Controllers",type=integer,JSONPath=`.status.controller.ready`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.node.ready`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Progressing")].message`
type ZonalDriver struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired installation.
	// +optional
	Spec ZonalDriverSpec `json:"spec,omitzero"`
	// Status is what the operator last saw.
	// +optional
	Status ZonalDriverStatus `json:"status,omitzero"`
}

// ZonalDriverList is a list of ZonalDrivers.
//
// +kubebuilder:object:root=true
type ZonalDriverList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ZonalDriver `json:"items"`
}

// ZonalDriverStatus is what the operator last saw.
type ZonalDriverStatus struct {
	// ObservedGeneration is the generation of the spec that this status is for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Version is the driver's version when a rollout last finished: the operator's version, or a pinned tag.
	// +optional
	Version string `json:"version,omitempty"`
	// Controller counts the pods of the controller service.
	// +optional
	Controller ServiceStatus `json:"controller,omitzero"`
	// Node counts the pods of the node service.
	// +optional
	Node ServiceStatus `json:"node,omitzero"`
	// Conditions are Available, Progressing and Degraded.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ServiceStatus counts a service's pods.
type ServiceStatus struct {
	// Desired is how many pods there should be.
	// +optional
	Desired int32 `json:"desired"`
	// Ready is how many pods are ready.
	// +optional
	Ready int32 `json:"ready"`
	// Updated is how many pods have the current images and configuration.
	// +optional
	Updated int32 `json:"updated"`
}
