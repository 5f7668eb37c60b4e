// Package doctor says why a volume is pending, stuck or full, and what to do. It only reads.
//
// Events and recorded errors outlive their causes, so they are never findings by themselves. They only explain
// a state that is wrong now, such as a PVC that is still unbound.
package doctor

import (
	"cmp"
	"slices"

	"github.com/zonal-csi/zonal/internal/volumepolicy"
)

// Severity says whether a finding needs action.
type Severity string

// The severities. Only a Fault fails the command.
const (
	// Fault keeps a volume or a pod from working now.
	Fault Severity = "fault"
	// Warning is likely to cause a failure later.
	Warning Severity = "warning"
	// Note explains a wait in which nothing is known to be wrong, or points out waste.
	Note Severity = "note"
)

// Code names a kind of finding, for scripts.
type Code string

// The codes. docs/reference/doctor.md explains each.
const (
	NotInstalled      Code = "NotInstalled"
	ControllerDown    Code = "ControllerDown"
	BackendDown       Code = "BackendDown"
	NoNodePlugin      Code = "NoNodePlugin"
	NodeDown          Code = "NodeDown"
	NoNodeInZone      Code = "NoNodeInZone"
	NoBackend         Code = "NoBackend"
	ImmediateBinding  Code = "ImmediateBinding"
	ZoneConflict      Code = "ZoneConflict"
	VolumesInTwoZones Code = "VolumesInTwoZones"
	NodeFull          Code = "NodeFull"
	AttachedElsewhere Code = "AttachedElsewhere"
	StuckDetaching    Code = "StuckDetaching"
	PermissionDenied  Code = "PermissionDenied"
	BadCredentials    Code = "BadCredentials"
	KMSKeyUnusable    Code = "KMSKeyUnusable"
	QuotaSpent        Code = "QuotaSpent"
	ZoneRefused       Code = "ZoneRefused"
	AllowanceSpent    Code = "AllowanceSpent"
	GrowthWaitsForPod Code = "GrowthWaitsForPod"
	NoClaim           Code = "NoClaim"
	NoClass           Code = "NoClass"
	VolumeMissing     Code = "VolumeMissing"
	VolumeImpaired    Code = "VolumeImpaired"
	Unschedulable     Code = "Unschedulable"
	OperationFailed   Code = "OperationFailed"
	Waiting           Code = "Waiting"

	AttributesClassIgnored Code = "AttributesClassIgnored"
	NoReadyNode            Code = "NoReadyNode"
	AttachStalled          Code = "AttachStalled"
	DeletionStalled        Code = "DeletionStalled"
	SnapshotUnusable       Code = "SnapshotUnusable"
	EarlierVolume          Code = "EarlierVolume"
	ControllerOnOneNode    Code = "ControllerOnOneNode"

	CopyFailing     Code = "CopyFailing"
	RestoreLeftover Code = "RestoreLeftover"

	Moving       Code = "Moving"
	MoveFailed   Code = "MoveFailed"
	MoveStalled  Code = "MoveStalled"
	NoManager    Code = "NoManager"
	MoveLeftover Code = "MoveLeftover"
	KeptVolumes  Code = "KeptVolumes"

	VolumeFull           Code = "VolumeFull"
	VolumeNearlyFull     Code = "VolumeNearlyFull"
	OtherAutoscaler      Code = "OtherAutoscaler"
	ExpansionRecommended Code = "ExpansionRecommended"
	// Each problem that the manager records is a code too. The doctor can find these two by itself.
	MaxSizeReached = Code(volumepolicy.MaxSizeReached)
	PolicyNotFound = Code(volumepolicy.PolicyNotFound)

	UnattachedVolumes Code = "UnattachedVolumes"
	ReleasedVolumes   Code = "ReleasedVolumes"
	GP2Volumes        Code = "GP2Volumes"
)

// Finding is one thing that is wrong, or one reason for a wait.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     Code     `json:"code"`
	Object   Object   `json:"object"`
	Problem  string   `json:"problem"`
	// Evidence quotes the driver, the scheduler or kubelet.
	Evidence string `json:"evidence,omitempty"`
	Advice   string `json:"advice"`
}

// Object is what a finding is about. Kind is spelt as kubectl takes it.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Report is the outcome of one examination.
type Report struct {
	// Checked says in words what was examined.
	Checked  string    `json:"checked"`
	Findings []Finding `json:"findings"`
	// Skipped lists what could not be read, and so was not checked.
	Skipped []string `json:"skipped,omitempty"`
}

func (r Report) count(severity Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// ordered puts faults first, and drops what was found twice, as through a PVC and through its pod.
func ordered(findings []Finding) []Finding {
	rank := []Severity{Fault, Warning, Note}
	findings = append([]Finding{}, findings...) // JSON then has a list, never null.
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(slices.Index(rank, a.Severity), slices.Index(rank, b.Severity)),
			cmp.Compare(a.Object.String(), b.Object.String()),
			cmp.Compare(a.Code, b.Code),
			cmp.Compare(a.Problem, b.Problem),
		)
	})
	return slices.Compact(findings)
}
