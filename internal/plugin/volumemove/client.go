// Package volumemove is what `move` and `evacuate` share: it creates, edits and follows VolumeMoves.
package volumemove

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	resource = "volumemoves"
	// maxPrefix keeps a generated name short enough for a label's value.
	maxPrefix = 57

	howToEnable = "An administrator turns moves on with the kustomize component volume-moves, or with manager.volumeMoves.enabled in the Helm values or the ZonalDriver"
)

// ErrNotInstalled means that the API server does not serve VolumeMoves.
var ErrNotInstalled = errors.New("the VolumeMove CRD is not installed, and this command needs it and zonal-manager. " + howToEnable)

// Client needs no permission but that for VolumeMoves.
type Client struct {
	Dynamic   dynamic.Interface
	Discovery discovery.ServerResourcesInterface
}

func (c Client) in(namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(v1alpha1.GroupVersion().WithResource(resource)).Namespace(namespace)
}

// List returns a namespace's VolumeMoves, newest first.
func (c Client) List(ctx context.Context, namespace string) ([]*v1alpha1.VolumeMove, error) {
	list, err := c.in(namespace).List(ctx, metav1.ListOptions{})
	// Without the CRD no role allows VolumeMoves, so all but a cluster's admin are told Forbidden.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && c.lacksCRD() {
		return nil, ErrNotInstalled
	} else if err != nil {
		return nil, err
	}
	moves := make([]*v1alpha1.VolumeMove, len(list.Items))
	for i := range list.Items {
		if moves[i], err = decode(&list.Items[i], nil); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(moves, func(a, b *v1alpha1.VolumeMove) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return moves, nil
}

func (c Client) lacksCRD() bool {
	served, err := c.Discovery.ServerResourcesForGroupVersion(v1alpha1.GroupVersion().String())
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource })
}

// Create names the VolumeMove after its source.
func (c Client) Create(ctx context.Context, namespace string, labels map[string]string, spec v1alpha1.VolumeMoveSpec) (*v1alpha1.VolumeMove, error) {
	prefix := spec.Source.Name
	if len(spec.Source.Ordinals) == 1 {
		prefix = fmt.Sprint(prefix, "-", spec.Source.Ordinals[0])
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.VolumeMove{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion().String(), Kind: "VolumeMove"},
		ObjectMeta: metav1.ObjectMeta{
			Name:      strings.TrimRight(prefix[:min(len(prefix), maxPrefix)], ".-") + "-" + rand.String(5),
			Namespace: namespace, Labels: labels,
		},
		Spec: spec,
	})
	if err != nil {
		return nil, err
	}
	return decode(c.in(namespace).Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{}))
}

// Edit changes the spec, if change makes any difference.
func (c Client) Edit(ctx context.Context, m *v1alpha1.VolumeMove, change func(*v1alpha1.VolumeMoveSpec)) (*v1alpha1.VolumeMove, error) {
	spec := m.Spec.DeepCopy()
	if change(spec); equality.Semantic.DeepEqual(*spec, m.Spec) {
		return m, nil
	}
	before, err := json.Marshal(v1alpha1.VolumeMove{Spec: m.Spec})
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(v1alpha1.VolumeMove{Spec: *spec})
	if err != nil {
		return nil, err
	}
	// A patch cannot conflict with the manager's writes, and keeps the fields of a later release.
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, before)
	if err != nil {
		return nil, err
	}
	return decode(c.in(m.Namespace).Patch(ctx, m.Name, types.MergePatchType, patch, metav1.PatchOptions{}))
}

// Retry is Edit, but starts a failed move again even if change makes no difference.
func (c Client) Retry(ctx context.Context, m *v1alpha1.VolumeMove, change func(*v1alpha1.VolumeMoveSpec)) (*v1alpha1.VolumeMove, error) {
	m, err := c.Edit(ctx, m, change)
	if err != nil || !Failed(m) {
		return m, err
	}
	// Only a new generation of the spec is tried again.
	for range 2 {
		if m, err = c.Edit(ctx, m, func(spec *v1alpha1.VolumeMoveSpec) { spec.Paused = !spec.Paused }); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func decode(object *unstructured.Unstructured, err error) (*v1alpha1.VolumeMove, error) {
	if err != nil {
		return nil, err
	}
	m := &v1alpha1.VolumeMove{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, m); err != nil {
		return nil, fmt.Errorf("cannot read VolumeMove %s: %w", object.GetName(), err)
	}
	return m, nil
}
