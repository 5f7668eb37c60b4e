package volumepolicy

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// StatusAnnotation holds a PVC's Status, as JSON. Fields are only ever added.
const StatusAnnotation = "zonal-csi.github.io/auto-expand-status"

// Status is what the manager must remember of a PVC through a restart.
type Status struct {
	// Volume is the PV that the rest is about. A moved or restored PVC keeps its annotations, but has a new volume.
	Volume string `json:"volume"`
	// Modifications are the volume's latest, oldest first. EC2 lists only the last.
	Modifications []Modification `json:"modifications,omitempty"`
	// Problem is set while the manager cannot keep the volume from filling. Message explains it.
	Problem Problem `json:"problem,omitempty"`
	Message string  `json:"message,omitempty"`
	// FullAt is the forecast that came with the problem, if the volume was filling.
	FullAt time.Time `json:"fullAt,omitzero"`
	// Recommended is the size that a policy with recommendOnly would have requested.
	Recommended cloud.GiB `json:"recommendedGiB,omitempty"`
}

// Modification is one use of EC2's modification limit.
type Modification struct {
	Time time.Time `json:"time"`
	Size cloud.GiB `json:"sizeGiB"`
	// The filesystem's usage at that time is known only if the manager made the request.
	UsedBytes     int64 `json:"usedBytes,omitempty"`
	UsedInodes    int64 `json:"usedInodes,omitempty"`
	CapacityBytes int64 `json:"capacityBytes,omitempty"`
}

// Problem is why a PVC may fill although it has a policy. It is the reason of an event, and a metric's label.
type Problem string

// The problems.
const (
	// The volume has reached this limit, or will fill within a day although it is expanded to it.
	MaxSizeReached         Problem = "MaxSizeReached"
	VolumeTypeLimitReached Problem = "VolumeTypeLimitReached"
	QuotaReached           Problem = "QuotaReached"
	// ModificationLimitReached means that the volume will fill before EC2 allows its next modification.
	ModificationLimitReached Problem = "ModificationLimitReached"
	// ExpansionPending means that an earlier request has still not been met.
	ExpansionPending Problem = "ExpansionPending"
	// ExpansionNotAllowed means that the StorageClass does not allow expansion, or that the API server refused the request.
	ExpansionNotAllowed Problem = "ExpansionNotAllowed"
	// FilesystemNotExpanded means that the last expansion gave the filesystem no more room.
	FilesystemNotExpanded Problem = "FilesystemNotExpanded"
	// VolumeUnknown means that the volume could not be read from EC2.
	VolumeUnknown Problem = "VolumeUnknown"
	// UsageUnknown means that the volume's node plugin or its filesystem does not respond. It is not recorded on the PVC.
	UsageUnknown Problem = "UsageUnknown"
	// PolicyNotFound means that the annotation names no VolumePolicy. It is not recorded either.
	PolicyNotFound Problem = "PolicyNotFound"
)

var recorded = []Problem{
	MaxSizeReached, VolumeTypeLimitReached, QuotaReached, ModificationLimitReached, ExpansionPending, ExpansionNotAllowed, FilesystemNotExpanded, VolumeUnknown,
}

// StatusOf returns what is recorded for a PVC that is bound to volume. Anyone who can edit the PVC can edit the
// annotation, so one that does not parse counts as none.
func StatusOf(annotations map[string]string, volume string) Status {
	var status Status
	if json.Unmarshal([]byte(annotations[StatusAnnotation]), &status) != nil || status.Volume != volume {
		return Status{Volume: volume}
	}
	if !slices.Contains(recorded, status.Problem) {
		status.Problem, status.Message, status.FullAt = "", "", time.Time{}
	}
	return status
}

// Annotation returns the value of StatusAnnotation, or nil if there is nothing to record.
func (s Status) Annotation() *string {
	if len(s.Modifications) == 0 && s.Problem == "" && s.Recommended == 0 {
		return nil
	}
	encoded, _ := json.Marshal(s) // Its times were parsed from JSON, or are near the present.
	return new(string(encoded))
}
