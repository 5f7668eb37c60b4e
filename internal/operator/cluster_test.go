package operator

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// cluster is a reconciler on a fake API server, which has no garbage collector and runs no pods.
type cluster struct {
	*testing.T
	// api is the test's own client, which bypasses the hooks below.
	api      client.WithWatch
	operator *reconciler
	// deleted is what the operator has deleted.
	deleted []string
	// beforeList and beforeUpdate, if set, may fail the operator's call.
	beforeList   func() error
	beforeUpdate func(client.Object) error
	// deadNode keeps a foreground deletion from ending.
	deadNode bool
}

// newCluster serves the given kinds too, as if by their CRDs.
func newCluster(t *testing.T, more ...schema.GroupVersionKind) *cluster {
	c, scheme := &cluster{T: t}, runtime.NewScheme()
	testutil.NoError(c, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	for _, kind := range []schema.GroupVersionKind{
		snapshotClasses().GroupVersion().WithKind("VolumeSnapshot"), {Group: "groupsnapshot.storage.k8s.io", Version: "v1beta2", Kind: "VolumeGroupSnapshot"},
	} {
		more = append(more, kind, kind.GroupVersion().WithKind(kind.Kind+"Content"))
	}
	for _, kind := range more {
		scheme.AddKnownTypeWithName(kind, &object{})
		scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind(kind.Kind+"List"), &unstructured.UnstructuredList{})
	}
	c.api = fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).
		WithStatusSubresource(&v1alpha1.ZonalDriver{}).Build()
	c.operator = &reconciler{
		client: interceptor.NewClient(c.api, interceptor.Funcs{List: c.onList, Update: c.onUpdate, Delete: c.onDelete}),
		cached: c.api, events: &events.FakeRecorder{}, renderer: newRenderer(nil), verified: map[objectKey]digests{},
	}
	return c
}

func (c *cluster) onList(ctx context.Context, api client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	if c.beforeList != nil {
		if err := c.beforeList(); err != nil {
			return err
		}
	}
	// The fake would filter a cluster-scoped kind by namespace.
	return api.List(ctx, list, append(options, client.InNamespace(""))...)
}

func (c *cluster) onUpdate(ctx context.Context, api client.WithWatch, o client.Object, options ...client.UpdateOption) error {
	if c.beforeUpdate != nil {
		if err := c.beforeUpdate(o); err != nil {
			return err
		}
	}
	return api.Update(ctx, o, options...)
}

func (c *cluster) onDelete(ctx context.Context, api client.WithWatch, o client.Object, options ...client.DeleteOption) error {
	kind := testutil.Must(api.GroupVersionKindFor(o)).Kind
	if c.deadNode && kind == daemonSetKind {
		c.change(kind, o.GetName(), func(o *object) { o.SetFinalizers([]string{metav1.FinalizerDeleteDependents}) })
	}
	err := api.Delete(ctx, o, options...)
	if err == nil {
		c.deleted = append(c.deleted, kind+" "+o.GetName())
	}
	return err
}

// create keeps the manifest's status. An object with a finalizer is deleted at once, and so stays terminating.
func (c *cluster) create(manifest string) *object {
	c.Helper()
	o := &object{}
	testutil.NoError(c, yaml.Unmarshal([]byte(manifest), o))
	status := o.Object["status"]
	testutil.NoError(c, c.api.Create(c.Context(), o))
	if status != nil && digest(status) != digest(o.Object["status"]) {
		o.Object["status"] = status
		testutil.NoError(c, c.api.Status().Update(c.Context(), o))
	}
	if len(o.GetFinalizers()) > 0 {
		testutil.NoError(c, c.api.Delete(c.Context(), o))
	}
	return o
}

// purge deletes an object whatever its finalizers.
func (c *cluster) purge(o *object) {
	c.Helper()
	testutil.NoError(c, c.api.Patch(c.Context(), o.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))))
	testutil.NoError(c, client.IgnoreNotFound(c.api.Delete(c.Context(), o)))
}

func (c *cluster) install() *cluster {
	c.Helper()
	c.create("{apiVersion: zonal-csi.github.io/v1alpha1, kind: ZonalDriver, metadata: {name: cluster, uid: ours}, spec: {}}")
	c.settle()
	return c
}

// get returns nil if there is no such object.
func (c *cluster) get(kind, name string) *object {
	c.Helper()
	kinds := append(managedKinds(), v1alpha1.GroupVersion().WithKind(ownerKind),
		schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, schema.GroupVersionKind{Version: "v1", Kind: "Pod"})
	o := &object{}
	o.SetGroupVersionKind(kinds[slices.IndexFunc(kinds, func(k schema.GroupVersionKind) bool { return k.Kind == kind })])
	for _, in := range []string{namespace, ""} {
		err := c.api.Get(c.Context(), client.ObjectKey{Namespace: in, Name: name}, o)
		if testutil.NoError(c, client.IgnoreNotFound(err)); err == nil {
			return o
		}
	}
	return nil
}

func (c *cluster) change(kind, name string, how func(*object)) {
	c.Helper()
	o := c.get(kind, name)
	how(o)
	testutil.NoError(c, c.api.Update(c.Context(), o))
}

func (c *cluster) setSpec(spec string) {
	c.Helper()
	var fields map[string]any
	testutil.NoError(c, yaml.Unmarshal([]byte(spec), &fields))
	c.change(ownerKind, v1alpha1.Name, func(o *object) { o.Object["spec"] = fields })
}

func (c *cluster) deleteResource() {
	c.Helper()
	testutil.NoError(c, c.api.Delete(c.Context(), c.get(ownerKind, v1alpha1.Name)))
}

// orphanAll does the garbage collector's part of --cascade=orphan.
func (c *cluster) orphanAll() {
	c.Helper()
	for _, o := range c.driverObjects() {
		c.change(o.GetKind(), o.GetName(), func(o *object) { o.SetOwnerReferences(nil) })
	}
}

func (c *cluster) driverObjects() objects {
	return testutil.Must(c.operator.listLive(c.Context(), nil))
}

func (c *cluster) reconcile() error {
	_, err := c.operator.Reconcile(c.Context(), ctrl.Request{NamespacedName: client.ObjectKey{Name: v1alpha1.Name}})
	return err
}

// settle reconciles often enough for a replacement or an uninstall.
func (c *cluster) settle() {
	c.Helper()
	for range 3 {
		testutil.NoError(c, c.reconcile())
	}
}

// expectCondition looks for want in "STATUS REASON: MESSAGE".
func (c *cluster) expectCondition(kind, want string) {
	c.Helper()
	found := meta.FindStatusCondition(testutil.Must(as[v1alpha1.ZonalDriver](c.get(ownerKind, v1alpha1.Name))).Status.Conditions, kind)
	if found == nil || !strings.Contains(string(found.Status)+" "+found.Reason+": "+found.Message, want) {
		c.Fatalf("%s is %+v, want %q", kind, found, want)
	}
}

func (c *cluster) expectDeleted(want ...string) {
	c.Helper()
	if !slices.Equal(c.deleted, want) {
		c.Fatalf("the operator deleted %q, want %q", c.deleted, want)
	}
}
