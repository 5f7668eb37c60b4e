package evacuate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/movefake"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const driver = "ebs.csi.aws.com"

// cluster has the zones a to d, of which d has no node, and evacuates a.
type cluster struct {
	*testing.T
	*movefake.Server
	evacuation

	api    *fake.Clientset
	output strings.Builder
	// ec2 has each volume's zone, by handle, and replicas the PVCs that the engine finds for a source.
	ec2      map[string]string
	replicas map[string][]string
	// refused and failing hold moves, as Describe gives them.
	refused, failing []string
	// mostAtOnce is the longest list of moves that were active together.
	mostAtOnce []string
}

func inCluster(t *testing.T, name string, test func(*cluster)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{T: t, Server: movefake.New(t), api: fake.NewSimpleClientset(), ec2: map[string]string{}, replicas: map[string][]string{}}
			c.Manager = c.manage
			c.evacuation = evacuation{
				kube: c.api, client: volumemove.Client{Dynamic: c.Server}, inventory: c.describe, check: c.checkSpec, out: &c.output, driver: driver,
				zone: "a", selector: labels.Everything(), apply: func(*v1alpha1.VolumeMoveSpec) {}, maxConcurrent: 3,
			}
			for _, zone := range []string{"a", "b", "c"} {
				c.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{topology.Zone: zone}}})
			}
			test(c)
		})
	})
}

func (c *cluster) add(objects ...runtime.Object) {
	for _, object := range objects {
		testutil.NoError(c, c.api.Tracker().Add(object))
	}
}

func (c *cluster) describe(_ context.Context, request inventory.Request) (inventory.Report, error) {
	report := inventory.Report{Backends: []inventory.Backend{{Zones: []string{"a", "b", "c", "d"}}, {Zones: []string{"far"}}}}
	for _, handle := range request.Handles {
		report.Volumes = append(report.Volumes, inventory.Volume{Handle: handle, Zone: c.ec2[handle]})
	}
	return report, nil
}

func (c *cluster) pvcsOf(source v1alpha1.MoveSource) []string {
	if pvcs := c.replicas[fmt.Sprint(source.Name, source.Ordinals)]; pvcs != nil {
		return pvcs
	}
	return []string{source.Name}
}

func (c *cluster) checkSpec(_ context.Context, _ string, spec v1alpha1.VolumeMoveSpec) ([]volumemove.Plan, error) {
	plan := volumemove.Plan{Replica: move.Replica{PVCs: c.pvcsOf(spec.Source)}, Steps: []string{"Move it"}}
	if slices.Contains(c.refused, volumemove.Describe(spec)) {
		plan.Steps, plan.Refusal = nil, errors.New("no node of "+spec.Zone+" fits")
	}
	return []volumemove.Plan{plan}, nil
}

// manage takes two polls for a move.
func (c *cluster) manage(m *v1alpha1.VolumeMove) {
	if active := c.moves(volumemove.Active); len(active) > len(c.mostAtOnce) {
		c.mostAtOnce = active
	}
	switch {
	case m.Status.Phase != v1alpha1.MoveRunning:
		m.Status.Phase = v1alpha1.MoveRunning
	case slices.Contains(c.failing, volumemove.Describe(m.Spec)):
		m.Status.Phase, m.Status.Message = v1alpha1.MoveFailed, "no capacity"
	default:
		m.Status.Phase = v1alpha1.MoveSucceeded
		for _, pvc := range c.pvcsOf(m.Spec.Source) {
			c.ec2["vol-"+pvc] = m.Spec.Zone
		}
	}
}

func meta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "db", Name: name} }

func controlled(name, kind, owner string) metav1.ObjectMeta {
	m := meta(name)
	m.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: owner, Controller: new(true)}}
	return m
}

func (c *cluster) pv(name, zone string) *corev1.PersistentVolume {
	c.ec2["vol-"+name] = zone
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + name}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: "vol-" + name}
	return pv
}

func boundPVC(m metav1.ObjectMeta) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: m, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv-" + m.Name}}
}

func (c *cluster) pvcs(zone string, names ...string) {
	for _, name := range names {
		c.add(c.pv(name, zone), boundPVC(meta(name)))
	}
}

// statefulSet has a replica, with two PVCs, in each of the zones.
func (c *cluster) statefulSet(name string, zones ...string) {
	c.add(&appsv1.StatefulSet{ObjectMeta: meta(name), Spec: appsv1.StatefulSetSpec{
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: meta("data")}, {ObjectMeta: meta("wal")}},
	}})
	for i, zone := range zones {
		pvcs := []string{fmt.Sprintf("data-%s-%d", name, i), fmt.Sprintf("wal-%s-%d", name, i)}
		c.replicas[fmt.Sprint(name, []int{i})] = pvcs
		c.pvcs(zone, pvcs...)
	}
}

func mounting(pvcs ...string) (spec corev1.PodSpec) {
	for _, pvc := range pvcs {
		spec.Volumes = append(spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pvc}}})
	}
	return spec
}

func (c *cluster) moves(include func(*v1alpha1.VolumeMove) bool) (moves []string) {
	for _, m := range c.Moves() {
		if include(m) {
			moves = append(moves, volumemove.Describe(m.Spec))
		}
	}
	return moves
}

// hasMoves compares the VolumeMoves, in any order.
func (c *cluster) hasMoves(want ...string) {
	c.Helper()
	got := c.moves(func(*v1alpha1.VolumeMove) bool { return true })
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		c.Errorf("the VolumeMoves are\n%q, want\n%q\n%s", got, want, &c.output)
	}
}

func (c *cluster) empties() {
	c.Helper()
	if err := c.run(c.Context()); err != nil {
		c.Errorf("%v\n%s", err, &c.output)
	}
}

func (c *cluster) failsWith(want string) {
	c.Helper()
	if err := c.run(c.Context()); err == nil || !strings.Contains(err.Error(), want) {
		c.Errorf("the error is\n%v\nwant\n%s\n%s", err, want, &c.output)
	}
}

func (c *cluster) printed(want string) {
	c.Helper()
	if !strings.Contains(c.output.String(), want) {
		c.Errorf("the output lacks\n%s\nIt is\n%s", want, &c.output)
	}
}
