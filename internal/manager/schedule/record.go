package schedule

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	// policyLabel is on each snapshot that the manager makes. Without it, the manager does not see the snapshot.
	policyLabel      = v1alpha1.VolumePolicyAnnotation
	recordAnnotation = "zonal-csi.github.io/scheduled-snapshot"
	// groupLabel is on PVCs. The snapshot controller can select a group's only by equal labels.
	groupLabel = "zonal-csi.github.io/snapshot-group"

	// maxPrefixLength keeps a snapshot's name short enough for a label's value, where backup tools put it.
	maxPrefixLength = 36
)

// record is the value of recordAnnotation, as JSON. Fields are only ever added, and name must not change.
type record struct {
	Policy string `json:"policy"`
	// PVCs are sorted by name. A VolumeSnapshot has one.
	PVCs []pvcRef `json:"pvcs"`
	// Run is the time in the schedule that the snapshot is for. Retry counts the failed snapshots of that run.
	Run   time.Time `json:"run"`
	Retry int       `json:"retry,omitempty"`
	// Class is the one that the policy named.
	Class string `json:"class,omitempty"`
	// Ungrouped is set if the policy has a group class, but no running pod had the PVC.
	Ungrouped bool `json:"ungrouped,omitempty"`
	// UID is the snapshot's own, added after its creation. A copied or restored object has another.
	UID types.UID `json:"uid,omitempty"`
}

type pvcRef struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// name is the same for every process that takes the run, so the API server refuses a duplicate.
func (r *record) name(namespace string) string {
	return fmt.Sprintf("%s-%s-%s", shorten(r.PVCs[0].Name, maxPrefixLength), r.Run.UTC().Format("20060102-150405"),
		hash(fmt.Sprintf("%s %s %s %d", namespace, r.Policy, r.group(), r.Retry)))
}

// group is the value of groupLabel for exactly these PVCs.
func (r *record) group() string {
	var text strings.Builder
	for _, p := range r.PVCs {
		fmt.Fprintf(&text, "%s %s ", p.Name, p.UID)
	}
	return hash(text.String())
}

func (r *record) labels() map[string]string {
	return map[string]string{policyLabel: shorten(r.Policy, validation.LabelValueMaxLength)}
}

func (r *record) annotations() map[string]string {
	encoded, _ := json.Marshal(r) // Its time was parsed from JSON, or is near the present.
	return map[string]string{recordAnnotation: string(encoded)}
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:5])
}

func shorten(name string, length int) string {
	return strings.TrimRight(name[:min(len(name), length)], "-.")
}
