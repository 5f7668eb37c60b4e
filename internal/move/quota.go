package move

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// usage is a change in what a ResourceQuota counts.
type usage corev1.ResourceList

func (u usage) add(name corev1.ResourceName, amount resource.Quantity, times int64) {
	sum := u[name]
	sum.Add(*resource.NewQuantity(amount.Value()*times, amount.Format))
	u[name] = sum
}

// addPVC counts a number of PVCs, which may be negative, of a class and with a record's size.
func (u usage) addPVC(r *Record, class string, count int64) {
	one, size := resource.MustParse("1"), *r.Claim.Spec.Resources.Requests.Storage()
	u.add("count/persistentvolumeclaims", one, count)
	for _, prefix := range []string{"", class + ".storageclass.storage.k8s.io/"} {
		u.add(corev1.ResourceName(prefix)+corev1.ResourcePersistentVolumeClaims, one, count)
		u.add(corev1.ResourceName(prefix)+corev1.ResourceRequestsStorage, size, count)
	}
}

// check fails if a quota has no room for the change. A change of zero still needs the quota not to be exceeded.
func (u usage) check(quotas []corev1.ResourceQuota) error {
	for _, quota := range quotas {
		for _, name := range slices.Sorted(maps.Keys(u)) {
			hard, limited := quota.Status.Hard[name]
			needed := u[name].DeepCopy()
			if needed.Add(quota.Status.Used[name]); limited && needed.Cmp(hard) > 0 {
				return permanent("ResourceQuota %s/%s allows %s of %s, and the move needs %s", quota.Namespace, quota.Name, hard.String(), name, needed.String())
			}
		}
	}
	return nil
}

// quotas returns none if it may not list them. The dry runs still catch most of what they would refuse.
func (e *Engine) quotas(ctx context.Context, namespace string) ([]corev1.ResourceQuota, error) {
	quotas, err := e.Kube.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return quotas.Items, nil
}

// CheckQuota fails unless the namespace's quotas admit the PVCs and pods that planned moves will replace.
func (e *Engine) CheckQuota(ctx context.Context, moves ...*Move) error {
	if len(moves) == 0 {
		return nil
	}
	namespace := moves[0].namespace
	quotas, err := e.quotas(ctx, namespace)
	if err != nil || len(quotas) == 0 {
		return err
	}
	replaced, kept := usage{}, usage{}
	for _, m := range moves {
		for _, v := range m.movers {
			replaced.addPVC(v.record, cmp.Or(v.record.Class, v.class), 1)
			replaced.addPVC(v.record, v.class, -1)
			kept.add(corev1.ResourceRequestsStorage, *v.record.Claim.Spec.Resources.Requests.Storage(), 1)
		}
	}
	maps.DeleteFunc(replaced, func(_ corev1.ResourceName, change resource.Quantity) bool { return change.Sign() < 0 })
	if err := replaced.check(quotas); err != nil || !moves[0].Unattended {
		return err
	}
	for _, quota := range quotas {
		if err := checkRoomForPods(quota); err != nil {
			return err
		}
	}
	return e.checkKept(ctx, namespace, quotas, kept)
}

// checkRoomForPods fails for a quota that was lowered below what is in use. It would refuse an evicted pod's replacement.
func checkRoomForPods(quota corev1.ResourceQuota) error {
	if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		return nil
	}
	pods := usage{}
	for name := range quota.Status.Hard {
		if base := strings.TrimPrefix(strings.TrimPrefix(string(name), "requests."), "limits."); slices.Contains([]string{"pods", "count/pods", "cpu", "memory"}, base) {
			pods[name] = resource.Quantity{}
		}
	}
	return pods.check([]corev1.ResourceQuota{quota})
}

// checkKept bounds the volumes that VolumeMoves keep, which no quota counts, by the namespace's quota for storage.
func (e *Engine) checkKept(ctx context.Context, namespace string, quotas []corev1.ResourceQuota, kept usage) error {
	records, err := e.records(ctx, namespace, Key)
	if err != nil {
		return err
	}
	for _, r := range records {
		if !r.UnderWay() && r.pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
			kept.add(corev1.ResourceRequestsStorage, *r.Claim.Spec.Resources.Requests.Storage(), 1)
		}
	}
	total := kept[corev1.ResourceRequestsStorage]
	for _, quota := range quotas {
		if hard, limited := quota.Status.Hard[corev1.ResourceRequestsStorage]; limited && total.Cmp(hard) > 0 && quota.Spec.ScopeSelector == nil {
			return permanent("moves would keep %s of old volumes, more than the %s that ResourceQuota %s allows for PVCs: "+
				"wait until those of earlier moves expire, or delete them with `kubectl zonal move PVC --drop-old`", total.String(), hard.String(), quota.Name)
		}
	}
	return nil
}

// chooseNamespace picks where the temporary PVCs and snapshots go. The manager uses the driver's namespace, out of
// the reach of a VolumeMove's author. The command does so only if the PVC's own has no room.
func (m *Move) chooseNamespace(ctx context.Context) error {
	needed := usage{}
	for _, r := range m.Records() {
		needed.addPVC(r, r.className(), 3) // The source, the fence, and the trial or the target.
		needed.add("count/volumesnapshots."+snapshotGroup, resource.MustParse("2"), 1)
	}
	candidates := []string{m.namespace, m.engine.DriverNamespace}
	if m.Unattended {
		candidates = candidates[1:]
	}
	var full error
	for _, namespace := range candidates {
		quotas, err := m.engine.quotas(ctx, namespace)
		if err != nil {
			return err
		}
		if full = needed.check(quotas); full == nil {
			for _, r := range m.Records() {
				if namespace != m.namespace {
					r.Namespace = namespace
				}
			}
			break
		}
	}
	return full
}
