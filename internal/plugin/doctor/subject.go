package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// A subject is what one run examines.
type subject struct {
	description  string
	installation bool
	pvcs         []*corev1.PersistentVolumeClaim
	pods         []*corev1.Pod
	volumeMoves  []*v1alpha1.VolumeMove
	// names are those of the PVCs, with any that a move has deleted for the moment.
	names map[types.NamespacedName]bool
	// namespace is the one that goes with the installation, or "" for all.
	namespace string
}

func (sub subject) covers(pvc types.NamespacedName) bool {
	return sub.names[pvc] || (sub.installation && (sub.namespace == metav1.NamespaceAll || sub.namespace == pvc.Namespace))
}

// includes tells whether a VolumeMove was named, or has one of the subject's PVCs or pods to move.
func (sub subject) includes(vm *v1alpha1.VolumeMove) bool {
	source := types.NamespacedName{Namespace: vm.Namespace, Name: vm.Spec.Source.Name}
	return slices.Contains(sub.volumeMoves, vm) ||
		slices.ContainsFunc(pvcsOfMove(vm), func(pvc types.NamespacedName) bool { return sub.names[pvc] }) ||
		(vm.Spec.Source.Kind == v1alpha1.MovePod && slices.ContainsFunc(sub.pods, func(pod *corev1.Pod) bool { return keyOf(pod) == source }))
}

func pvcsOfMove(vm *v1alpha1.VolumeMove) (pvcs []types.NamespacedName) {
	if vm.Spec.Source.Kind == v1alpha1.MovePVC {
		pvcs = append(pvcs, types.NamespacedName{Namespace: vm.Namespace, Name: vm.Spec.Source.Name})
	}
	for _, replica := range vm.Status.Replicas {
		for _, name := range replica.PVCs {
			pvcs = append(pvcs, types.NamespacedName{Namespace: vm.Namespace, Name: name})
		}
	}
	return pvcs
}

// A target is the argument: a name, and the kinds that it may be of.
type target struct {
	name                 string
	pvc, pod, volumeMove bool
}

// parseTarget takes NAME, KIND/NAME or KIND NAME, as kubectl does.
func parseTarget(args []string) (target, error) {
	if len(args) == 0 {
		return target{}, nil
	}
	kind, name, hasKind := strings.Cut(strings.Join(args, "/"), "/")
	t := target{name: kind, pvc: true, pod: true}
	if hasKind {
		kind = strings.ToLower(kind)
		t = target{
			name: name,
			pvc:  slices.Contains([]string{"pvc", "persistentvolumeclaim", "persistentvolumeclaims"}, kind),
			pod:  slices.Contains([]string{"po", "pod", "pods"}, kind),

			volumeMove: slices.Contains([]string{"volumemove", "volumemoves"}, kind),
		}
	}
	if t.name == "" || strings.Contains(t.name, "/") || (!t.pvc && !t.pod && !t.volumeMove) {
		return target{}, fmt.Errorf("cannot examine %q: give one NAME, pvc/NAME, pod/NAME or volumemove/NAME, and its namespace with -n", strings.Join(args, " "))
	}
	return t, nil
}

// everything is the installation, and all the PVCs and pods that were read.
func (s *state) everything(namespace string) subject {
	pvcs := filter(s.pvcs.items, func(c *corev1.PersistentVolumeClaim) bool {
		return !s.ofOtherDriver(c) && !metav1.HasLabel(c.ObjectMeta, move.Key)
	})
	sub := subject{
		description:  fmt.Sprintf("the installation, and %s in %s", counted(len(pvcs), "PVC"), describeNamespace(namespace)),
		installation: true, pvcs: pvcs, pods: s.pods.items, namespace: namespace, names: map[types.NamespacedName]bool{},
	}
	for key := range s.records.ByPVC {
		if sub.covers(key) {
			sub.names[key] = true
		}
	}
	sub.completeNames()
	return sub
}

func (sub subject) completeNames() {
	for _, pvc := range sub.pvcs {
		sub.names[keyOf(pvc)] = true
	}
	for _, pod := range sub.pods {
		for _, name := range pvcNames(pod) {
			sub.names[types.NamespacedName{Namespace: pod.Namespace, Name: name}] = true
		}
	}
}

func describeNamespace(namespace string) string {
	if namespace == "" {
		return "all namespaces"
	}
	return "namespace " + namespace
}

// find selects a PVC with its pods, or a pod with its PVCs, since either may be why the other waits.
func (s *state) find(t target, namespace string) (sub subject, err error) {
	sub.names = map[types.NamespacedName]bool{}
	found := s.findMoves(&sub, t, namespace)
	for _, pvc := range s.pvcs.items {
		if !t.pvc || pvc.Name != t.name {
			continue
		}
		if s.ofOtherDriver(pvc) {
			err = fmt.Errorf("PVC %s is not served by %s", keyOf(pvc), s.driver)
			continue
		}
		found = append(found, about("pvc", pvc).String())
		s.add(&sub, keyOf(pvc))
	}
	for _, pod := range s.pods.items {
		if t.pod && pod.Name == t.name {
			found, sub.pods = append(found, about("pod", pod).String()), append(sub.pods, pod)
		}
	}
	if len(found) == 0 {
		if err == nil {
			err = fmt.Errorf("found no %s named %s in %s", t.kinds(), t.name, describeNamespace(namespace))
		}
		return subject{}, err
	}
	for _, pod := range sub.pods {
		pvcs, _ := s.pvcsOf(pod)
		sub.pvcs = append(sub.pvcs, pvcs...)
	}
	sub.description = inWords(found)
	sub.completeNames()
	return sub, nil
}

// findMoves selects a VolumeMove with its PVCs, or a PVC that a move has deleted for the moment.
func (s *state) findMoves(sub *subject, t target, namespace string) (found []string) {
	for key := range s.records.ByPVC {
		if t.pvc && key.Name == t.name && s.pvcs.index[key] == nil && (namespace == metav1.NamespaceAll || key.Namespace == namespace) {
			found = append(found, "pvc "+key.String())
			s.add(sub, key)
		}
	}
	sub.volumeMoves = filter(s.volumeMoves.items, func(vm *v1alpha1.VolumeMove) bool { return t.volumeMove && vm.Name == t.name })
	for _, vm := range sub.volumeMoves {
		found = append(found, about("volumemove", vm).String())
		for _, key := range pvcsOfMove(vm) {
			s.add(sub, key)
		}
	}
	return found
}

// add selects a PVC, which need not exist, and its pods.
func (s *state) add(sub *subject, key types.NamespacedName) {
	sub.names[key], sub.pods = true, append(sub.pods, s.users[key]...)
	if pvc := s.pvcs.index[key]; pvc != nil && !s.ofOtherDriver(pvc) {
		sub.pvcs = append(sub.pvcs, pvc)
	}
}

func (t target) kinds() string {
	switch {
	case t.volumeMove:
		return "VolumeMove"
	case !t.pod:
		return "PVC"
	case !t.pvc:
		return "pod"
	}
	return "PVC or pod"
}

func (s *state) check(sub subject) (findings []Finding) {
	findings = s.checkMoves(sub)
	for _, pvc := range sub.pvcs {
		findings = append(findings, s.checkPVC(pvc)...)
	}
	for _, pod := range sub.pods {
		findings = append(findings, s.checkPod(pod)...)
	}
	switch {
	case sub.installation:
		findings = slices.Concat(findings, s.checkInstallation(), s.checkLeftovers(sub.namespace), s.checkCopies(), s.checkImports())
	case len(findings) > 0:
		// A controller that is down reports no failure, and would leave only the advice to wait.
		findings = append(findings, s.checkController()...)
	}
	return append(findings, s.checkWaste(sub)...)
}
