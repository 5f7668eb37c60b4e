package operator

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Names that the manifests define.
const (
	namespace      = "kube-system"
	driverName     = "ebs.csi.aws.com"
	controllerName = "ebs-csi-controller"
	nodeName       = "ebs-csi-node"
	secretName     = "aws-secret"
	pluginName     = "ebs-plugin"
	labelerName    = "metadata-labeler"

	// ownPrefix starts our annotations and finalizer.
	ownPrefix = "zonal-csi.github.io/"
)

// Kinds that need special handling.
const (
	deploymentKind    = "Deployment"
	daemonSetKind     = "DaemonSet"
	storageClassKind  = "StorageClass"
	snapshotClassKind = "VolumeSnapshotClass"
)

func managedLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": operatorName}
}
func nodePodLabels() map[string]string { return map[string]string{"app": nodeName} }

func snapshotClasses() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: snapshotClassKind}
}

// managedKinds are in the order to apply them, so that pods find what they need.
func managedKinds() []schema.GroupVersionKind {
	const rbac, storage = "rbac.authorization.k8s.io", "storage.k8s.io"
	v1 := func(group, kind string) schema.GroupVersionKind {
		return schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}
	}
	return []schema.GroupVersionKind{
		v1("", "ServiceAccount"), v1(rbac, "ClusterRole"), v1(rbac, "ClusterRoleBinding"), v1(rbac, "Role"), v1(rbac, "RoleBinding"),
		v1("", "ConfigMap"), v1("", "Service"), v1(storage, "CSIDriver"), v1("apps", deploymentKind), v1("apps", daemonSetKind),
		v1("policy", "PodDisruptionBudget"), v1(storage, storageClassKind), snapshotClasses(),
	}
}

type object = unstructured.Unstructured

// objectKey needs no namespace: every object is in kube-system or cluster-scoped.
type objectKey struct{ kind, name string }

func keyOf(o *object) objectKey { return objectKey{o.GetKind(), o.GetName()} }

func (k objectKey) String() string { return k.kind + " " + k.name }

func (k objectKey) isClass() bool    { return k.kind == storageClassKind || k.kind == snapshotClassKind }
func (k objectKey) isWorkload() bool { return k.kind == deploymentKind || k.kind == daemonSetKind }

// isOptional is true of objects that the driver can run without, and that users may create themselves under the same names.
func (k objectKey) isOptional() bool { return k.isClass() || k.kind == "Service" }

type objects []*object

func (all objects) find(kind, name string) *object {
	if i := slices.IndexFunc(all, func(o *object) bool { return keyOf(o) == objectKey{kind, name} }); i >= 0 {
		return all[i]
	}
	return nil
}

// as converts an object to its API type. Nil gives the zero value.
func as[T any](o *object) (typed T, err error) {
	if o != nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed)
	}
	return typed, err
}

// edit changes an object through its API type.
func edit[T any](o *object, change func(*T)) error {
	typed, err := as[T](o)
	if err == nil {
		change(&typed)
		o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
	}
	return err
}

func digest[T any](value T) string {
	text, _ := json.Marshal(value) // These are values that came from JSON, or are about to go there.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
