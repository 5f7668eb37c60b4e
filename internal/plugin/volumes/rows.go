package volumes

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
)

// row is a PVC or a PV and its volume. For an orphan, the names are those in its tags.
type row struct {
	Namespace        string `json:"namespace,omitempty"`
	Claim            string `json:"claim,omitempty"`
	PersistentVolume string `json:"persistentVolume,omitempty"`
	Status           string `json:"status"`
	// Zone and Capacity are known even where Volume cannot be read.
	Zone     string            `json:"zone,omitempty"`
	Capacity string            `json:"capacity,omitempty"`
	Nodes    []string          `json:"nodes,omitempty"`
	Move     *moveState        `json:"move,omitempty"`
	Volume   *inventory.Volume `json:"volume,omitempty"`
	// Usage or else UsageError is set for a filesystem that is attached.
	Usage      *filesystemUsage `json:"usage,omitempty"`
	UsageError string           `json:"usageError,omitempty"`
	Policy     *policyState     `json:"policy,omitempty"`

	labels labels.Set
	// bound is the PVC that is on the row's volume, or waits for one.
	bound *corev1.PersistentVolumeClaim
}

// A state is what a move is doing with a volume.
type state string

const (
	moving      state = "Moving"
	rollingBack state = "RollingBack"
	kept        state = "Kept"
	deleting    state = "Deleting"
)

type moveState struct {
	State state `json:"state"`
	// Namespace and Claim name the workload's PVC, while the PV's claimRef may name one of the move's own.
	Namespace    string       `json:"namespace"`
	Claim        string       `json:"claim"`
	ToZone       string       `json:"toZone,omitempty"`
	StorageClass string       `json:"toStorageClass,omitempty"`
	VolumeMove   string       `json:"volumeMove,omitempty"`
	KeepUntil    *metav1.Time `json:"keepUntil,omitempty"`
	Overdue      bool         `json:"overdue,omitempty"`
	// KeptBecause says why a kept volume cannot be deleted, if Kubernetes shows a reason.
	KeptBecause plugin.Obstacle `json:"keptBecause,omitempty"`
	// unfinished is set until the move has ended, and has set the time for which the volume is kept.
	unfinished bool
}

// pvc is the PVC that a user knows the row by.
func (r row) pvc() types.NamespacedName {
	if r.Move != nil {
		return types.NamespacedName{Namespace: r.Move.Namespace, Name: r.Move.Claim}
	}
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Claim}
}

func handlesOf(rows []row) (handles []string) {
	for _, r := range rows {
		if r.Volume != nil {
			handles = append(handles, r.Volume.Handle)
		}
	}
	return handles
}

// pvcRows returns what Kubernetes knows. A PVC that is moving has one row, for the volume that it is on.
func (o objects) pvcRows() []row {
	rows, arrived := []row{}, map[string]*move.Record{}
	for key, record := range o.moves.ByPVC {
		if pvc := o.pvcs[key]; pvc != nil && record.NewVolume != "" && pvc.Spec.VolumeName == record.NewVolume {
			arrived[record.NewVolume] = record
		}
	}
	for _, pv := range o.volumes {
		handle := move.HandleOf(pv, o.driver)
		if handle == "" || (arrived[pv.Name] == nil && o.moves.Restoring(pv)) {
			continue
		}
		r := o.volumeRow(pv, handle)
		if record := cmp.Or(arrived[pv.Name], o.moves.ByVolume[pv.Name]); record != nil {
			r.Move, r.labels = stateOf(pv, record, arrived[record.NewVolume] == record), record.Claim.Labels
			if pvc := o.pvcs[r.pvc()]; pvc != nil {
				r.labels = pvc.Labels
			}
			o.explainKept(r, record)
		}
		if o.namespace == metav1.NamespaceAll || r.pvc().Namespace == o.namespace {
			rows = append(rows, r)
		}
	}
	for key, pvc := range o.pvcs {
		if o.lacksRow(pvc) && o.moves.ByPVC[key] == nil && !metav1.HasLabel(pvc.ObjectMeta, move.Key) {
			rows = append(rows, pvcRow(pvc))
		}
	}
	return sorted(rows)
}

func (o objects) explainKept(r row, record *move.Record) {
	if r.Move.State != kept || r.Move.unfinished {
		return
	}
	r.Move.Overdue = isOverdue(record)
	// Until its time has come, a pod may still mount the new volume.
	if obstacle := plugin.ObstacleTo(record, o.moves, o.pvcs[r.pvc()], o.pods); obstacle != plugin.NotMounted || r.Move.Overdue && o.podsKnown {
		r.Move.KeptBecause = obstacle
	}
}

func isOverdue(r *move.Record) bool { return r.KeepUntil != nil && r.KeepUntil.Time.Before(time.Now()) }

func (o objects) volumeRow(pv *corev1.PersistentVolume, handle string) row {
	r := row{
		PersistentVolume: pv.Name, Status: string(pv.Status.Phase), Zone: move.ZoneOf(pv), Capacity: capacityOf(pv.Spec.Capacity),
		Volume: &inventory.Volume{Handle: handle, Health: inventory.Unknown, Problem: "EC2 could not be asked"},
	}
	if ref := pv.Spec.ClaimRef; ref != nil {
		r.Namespace, r.Claim = ref.Namespace, ref.Name
		if pvc := o.pvcs[r.pvc()]; pvc != nil && (ref.UID == "" || ref.UID == pvc.UID) {
			r.labels, r.bound = pvc.Labels, pvc
		}
	}
	return r
}

// stateOf describes the old or the new PV of a move. arrived says that the PVC is on the new one.
func stateOf(pv *corev1.PersistentVolume, record *move.Record, arrived bool) *moveState {
	m := &moveState{
		State: moving, Namespace: record.Claim.Namespace, Claim: record.Claim.Name, ToZone: record.To, StorageClass: record.Class,
		unfinished: record.UnderWay(),
	}
	if record.Owner != nil {
		m.VolumeMove = record.Owner.Name
	}
	switch {
	case !record.UnderWay() && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		m.State = deleting
	case !record.UnderWay():
		m.State, m.KeepUntil = kept, record.KeepUntil
	case arrived && pv.Name == record.Volume:
		m.State = kept
	case record.Reached == move.RollingBack:
		m.State = rollingBack
	}
	return m
}

// lacksRow tells whether a PVC is the driver's, and has no PV that can be read.
func (o objects) lacksRow(pvc *corev1.PersistentVolumeClaim) bool {
	provisioner := cmp.Or(pvc.Annotations["pv.kubernetes.io/migrated-to"], pvc.Annotations["volume.kubernetes.io/storage-provisioner"])
	if pvc.Spec.VolumeName == "" {
		return provisioner == o.driver
	}
	// Only its PV says whose a statically provisioned PVC is.
	return o.forbidden != nil && slices.Contains([]string{o.driver, kube.InTreeProvisioner, ""}, provisioner)
}

func pvcRow(pvc *corev1.PersistentVolumeClaim) row {
	r := row{
		Namespace: pvc.Namespace, Claim: pvc.Name, PersistentVolume: pvc.Spec.VolumeName,
		Status: string(cmp.Or(pvc.Status.Phase, corev1.ClaimPending)), Capacity: capacityOf(pvc.Status.Capacity), labels: pvc.Labels, bound: pvc,
	}
	if zone := move.MovingTo(pvc); zone != "" {
		r.Move = &moveState{State: moving, Namespace: pvc.Namespace, Claim: pvc.Name, ToZone: zone}
	}
	return r
}

func capacityOf(resources corev1.ResourceList) string {
	if size := resources.Storage(); !size.IsZero() {
		return size.String()
	}
	return ""
}

// describe adds EC2's view to the rows. It expects the volumes in the order of handlesOf(rows).
func (o objects) describe(rows []row, volumes []inventory.Volume) {
	for i := range rows {
		if rows[i].Volume != nil {
			o.setVolume(&rows[i], volumes[0])
			volumes = volumes[1:]
		}
	}
}

func (o objects) setVolume(r *row, v inventory.Volume) {
	r.Volume, r.Zone = &v, cmp.Or(v.Zone, r.Zone)
	for _, a := range v.Attachments {
		r.Nodes = append(r.Nodes, cmp.Or(o.nodes[a.Instance], a.Instance))
	}
}

// sorted puts the volumes that moves have kept after their PVC's own.
func sorted(rows []row) []row {
	rank := func(r row) int {
		if r.Move == nil {
			return -1
		}
		return slices.Index([]state{kept, deleting}, r.Move.State)
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.pvc().Namespace, b.pvc().Namespace), cmp.Compare(a.pvc().Name, b.pvc().Name), cmp.Compare(rank(a), rank(b)))
	})
	return rows
}
