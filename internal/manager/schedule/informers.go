package schedule

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zonal-csi/zonal/internal/manager/informer"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	groupResource = "volumegroupsnapshots"
	// discoveryInterval is how soon the CRDs of group snapshots are noticed, if they are installed later.
	discoveryInterval = 30 * time.Second
	// groupSyncTimeout keeps group snapshots that cannot be listed, as when their conversion webhook is down, from stopping all others.
	groupSyncTimeout = 2 * time.Minute
)

type storageClass struct {
	name   string
	choice volumepolicy.Choice
}

type informers struct {
	pvcs      *informer.View[pvc]
	classes   *informer.Informer[storageClass]
	snapshots *informer.Informer[snapshot]
	// groups is set once it has listed them.
	groups atomic.Pointer[groupInformer]
}

type groupInformer struct {
	*informer.Informer[snapshot]

	api schema.GroupVersion
}

func viewPVCs(d Dependencies) *informer.View[pvc] {
	return informer.NewView(d.PVCs, func(p *corev1.PersistentVolumeClaim) pvc { return pvcOf(p, d.Driver) })
}

// startInformers returns nil if ctx ends first.
func startInformers(ctx context.Context, d Dependencies, pvcs *informer.View[pvc]) *informers {
	i := &informers{
		pvcs: pvcs,
		classes: informer.New(d.Kube.StorageV1().StorageClasses(), "", &storagev1.StorageClass{}, func(c *storagev1.StorageClass) storageClass {
			return storageClass{c.Name, volumepolicy.ChoiceOf(c.Annotations)}
		}),
		snapshots: informer.New(d.Dynamic.Resource(snapshotResource), policyLabel, &unstructured.Unstructured{}, snapshotOf),
	}
	if !informer.Start(ctx, i.pvcs, i.classes, i.snapshots) {
		return nil
	}
	settling, settled := context.WithTimeout(ctx, groupSyncTimeout)
	go func() {
		defer settled()
		_ = wait.PollUntilContextCancel(ctx, discoveryInterval, true, func(context.Context) (bool, error) { // It fails only when ctx ends.
			api, err := discoverGroupAPI(d)
			if api.Empty() {
				if err == nil {
					settled()
				}
				return false, nil
			}
			groups := informer.New(d.Dynamic.Resource(api.WithResource(groupResource)), policyLabel, &unstructured.Unstructured{}, snapshotOf)
			if informer.Start(ctx, groups) {
				i.groups.Store(&groupInformer{groups, api})
			}
			return true, nil
		})
	}()
	<-settling.Done()
	return i
}

// discoverGroupAPI returns the version that the API server prefers, which is empty if it has none.
func discoverGroupAPI(d Dependencies) (schema.GroupVersion, error) {
	list, err := d.Kube.Discovery().ServerGroups()
	if err != nil {
		return schema.GroupVersion{}, err
	}
	if i := slices.IndexFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == groupAPIGroup }); i >= 0 {
		return schema.GroupVersion{Group: groupAPIGroup, Version: list.Groups[i].PreferredVersion.Version}, nil
	}
	return schema.GroupVersion{}, nil
}

// version differs after any change of what cluster returns.
func (i *informers) version(policies []v1alpha1.VolumePolicy) string {
	var version strings.Builder
	fmt.Fprint(&version, i.pvcs.Changes(), i.classes.Changes(), i.snapshots.Changes())
	if groups := i.groups.Load(); groups != nil {
		fmt.Fprint(&version, " ", groups.Changes())
	}
	var versions []string
	for _, p := range policies {
		versions = append(versions, p.ResourceVersion)
	}
	slices.Sort(versions)
	fmt.Fprint(&version, versions)
	return version.String()
}

func (i *informers) cluster(policies []v1alpha1.VolumePolicy) *cluster {
	c := &cluster{pvcs: slices.Collect(i.pvcs.All()), snapshots: slices.Collect(i.snapshots.All()), policies: policies, choices: map[string]volumepolicy.Choice{}}
	if groups := i.groups.Load(); groups != nil {
		c.groupAPI, c.snapshots = groups.api, slices.AppendSeq(c.snapshots, groups.All())
	}
	for class := range i.classes.All() {
		c.choices[class.name] = class.choice
	}
	return c
}
