package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// Request asks for PVCs to be moved together. Its fields are those of a VolumeMove.
type Request struct {
	Namespace               string
	PVCs                    []string
	Zone, Class, Filesystem string
	// Unattended refuses what a cluster's administrator would only be warned of.
	Unattended                      bool
	FromLatestSnapshot, IgnoreNodes bool
	Owner                           *Owner
}

// RequestFor returns the request for one replica of a VolumeMove.
func RequestFor(namespace string, spec v1alpha1.VolumeMoveSpec, replica Replica) Request {
	return Request{
		Namespace: namespace, PVCs: replica.PVCs, Zone: normalKey(spec.Zone), Class: strings.TrimSpace(spec.StorageClassName), Filesystem: spec.FSType,
		Unattended: true, FromLatestSnapshot: spec.FromLatestSnapshot, IgnoreNodes: spec.IgnoreNodes,
	}
}

// Plan checks all that can be known beforehand, and changes nothing. It returns nil if every PVC is already where it
// should be, and a *Waiting if one is being moved.
func (e *Engine) Plan(ctx context.Context, request Request) (*Move, error) {
	return e.plan(ctx, request, nil)
}

// plan takes over the records that an interrupted first step has written.
func (e *Engine) plan(ctx context.Context, request Request, begun []*Record) (*Move, error) {
	m := &Move{engine: e, namespace: request.Namespace, Options: Options{Unattended: request.Unattended}}
	w, err := e.workloads(ctx, m.namespace)
	if err != nil {
		return nil, err
	}
	var volumes []*corev1.PersistentVolume
	for _, name := range slices.Sorted(slices.Values(request.PVCs)) {
		pv, err := m.planPVC(ctx, request, name, begun)
		if err != nil {
			return nil, err
		}
		if pv != nil {
			volumes = append(volumes, pv)
		}
	}
	if len(m.movers) == 0 {
		return nil, nil
	}
	if len(m.movers) > 1 {
		var group []Member
		for _, v := range m.movers {
			group = append(group, Member{v.record.ID, v.name})
		}
		for _, v := range m.movers {
			v.record.Group = group
		}
	}
	if request.FromLatestSnapshot {
		if err := m.planForOutage(ctx); err != nil {
			return nil, err
		}
	}
	if err := m.checkPods(ctx, w); err != nil {
		return nil, err
	}
	if err := m.checkPlacement(ctx, request, m.movers[0].record.To); err != nil {
		return nil, err
	}
	if err := cmp.Or(e.CheckQuota(ctx, m), m.chooseNamespace(ctx), m.checkSnapshotter(ctx)); err != nil {
		return nil, err
	}
	for i, v := range m.movers {
		if err := v.checkRequests(ctx, volumes[i]); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// planPVC adds a mover, and returns its volume, unless the PVC is already where it should be.
func (m *Move) planPVC(ctx context.Context, request Request, name string, begun []*Record) (*corev1.PersistentVolume, error) {
	pvc, pv, err := m.boundVolume(ctx, name, begun)
	if err != nil || pv == nil {
		return nil, err
	}
	volume, report, err := m.describeOld(ctx, pv)
	switch {
	case err != nil && request.FromLatestSnapshot && len(report.Volumes) > 0 && ZoneOf(pv) != "":
		volume.Zone = ZoneOf(pv)
	case errors.Is(err, errMissing):
		return nil, permanentError{err}
	case err != nil:
		return nil, err
	}
	r := &Record{
		ID: rand.String(10), From: volume.Zone, To: cmp.Or(request.Zone, volume.Zone), Volume: pv.Name, Owner: request.Owner,
		Policy: pv.Spec.PersistentVolumeReclaimPolicy, Claim: reusableFields(pvc), Filesystem: request.Filesystem,
	}
	if r.Class = request.newClass(pv.Spec.StorageClassName); r.To == r.From && r.Class == "" {
		return nil, nil
	}
	for _, earlier := range begun {
		if i := slices.IndexFunc(earlier.Group, func(member Member) bool { return member.PVC == name }); i >= 0 {
			r.ID = earlier.Group[i].ID
		}
		if earlier.Volume == pv.Name {
			r.Policy, r.Reached, r.stored = earlier.Policy, earlier.Reached, earlier.stored
		}
	}
	v := m.add(r, pv)
	if err := v.checkMovable(pvc, pv); err != nil {
		return nil, err
	}
	if r.Elsewhere, err = v.checkDestination(ctx, pv, volume, report, r.To); err != nil {
		return nil, err
	}
	return pv, v.summarize(ctx, pv, volume)
}

// newClass is empty if the class stays.
func (r Request) newClass(current string) string {
	if r.Class == current {
		return ""
	}
	return r.Class
}

// boundVolume returns no volume for a PVC that has been deleted since a VolumeMove listed it.
func (m *Move) boundVolume(ctx context.Context, name string, begun []*Record) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, error) {
	records, err := m.engine.records(ctx, m.namespace, Key)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range records {
		if r.Claim.Name == name && r.UnderWay() && !slices.ContainsFunc(begun, func(own *Record) bool { return own.ID == r.ID }) {
			return nil, nil, waitUnbounded("the move of PVC %s to %s, which is under way, to end", name, r.To)
		}
	}
	pvc, err := m.engine.Kube.CoreV1().PersistentVolumeClaims(m.namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && m.Unattended:
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case pvc.Status.Phase != corev1.ClaimBound || pvc.DeletionTimestamp != nil:
		return nil, nil, permanent("PVC %s is not bound, or is being deleted: there is no volume to move", name)
	}
	pv, err := m.engine.volume(ctx, pvc.Spec.VolumeName)
	if err == nil && metav1.HasLabel(pv.ObjectMeta, Key) && begun == nil {
		err = permanent("PVC %s is bound to PersistentVolume %s, which an earlier move has kept: remove its label and annotation %s", name, pv.Name, Key)
	}
	return pvc, pv, err
}

func (v *mover) summarize(ctx context.Context, old *corev1.PersistentVolume, volume inventory.Volume) error {
	r, m := v.record, v.move
	line := fmt.Sprintf("PVC %s (%s", v.name, v.handle)
	if volume.Type != "" {
		line += ": " + settingsOf(volume)
	}
	if line += ")"; r.To != r.From {
		line += " from " + r.From + " to " + r.To
	}
	if r.Elsewhere != nil {
		line += ", copied to " + r.Elsewhere.String() + ","
	}
	if r.Class != "" {
		line += " into the StorageClass " + r.Class
	}
	m.summary = append(m.summary, strings.TrimSuffix(line, ","))
	_, lost := parametersFor(volume)
	for _, key := range lost {
		m.warn("the tag %q of PVC %s cannot be copied", key, v.name)
	}
	if class, err := v.storageClass(ctx, r.Class); err == nil && class != nil && volume.Encrypted && AsksForNoEncryption(class) {
		m.warn("PVC %s stays encrypted, although StorageClass %s says otherwise: EBS cannot decrypt a volume", v.name, r.Class)
	}
	if isStatic(old) {
		m.warn("PersistentVolume %s was not provisioned dynamically, so the new one gets none of its labels and annotations. "+
			"Remove it, and the PVC's volumeName, from any manifest that is applied again", old.Name)
	}
	why := "is not one of the driver's topology keys"
	if r.Elsewhere != nil {
		why = "its StorageClass's allowedTopologies would have to name"
	}
	_, lost, err := v.placement(ctx, old, r.To)
	for _, key := range lost {
		m.warn("the new volume of PVC %s will not have the node affinity %s, which %s", v.name, key, why)
	}
	return err
}
